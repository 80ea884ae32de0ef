//! Small changes that may turn a rejected call into a valid one, the likeliest first.

use crate::model::{Arg, Call, Holder, Kind, Layout, Param, Pass, Signature, Tensor, Value};
use crate::pattern;

/// Nothing that repair makes is larger.
const MOST_ELEMENTS: i64 = 1 << 22;

/// What the error message says about the fault.
struct Hints<'m> {
    message: &'m str,
    numbers: Vec<i64>,
    ranks: Vec<usize>,
    dtypes: Vec<&'static str>,
}

impl<'m> Hints<'m> {
    fn of(message: &'m str) -> Self {
        let message = message.split("; NodeDef").next().unwrap_or(message);
        let message = message.split_once("}} ").map_or(message, |(_, rest)| rest);
        let mut numbers: Vec<i64> = Vec::new();
        for number in pattern!(r"\b\d{1,4}\b").find_iter(message).filter_map(|number| number.as_str().parse().ok()) {
            numbers.extend((!numbers.contains(&number) && numbers.len() < 4).then_some(number));
        }
        let stated = pattern!(
            r"(?i)\b(\d)[- ]?(?:d\b|dim)|rank(?: of| at least)? (\d)|(\d) or \d|dim\w*(?:\(\))? ?(?:==|>=|must be|of) ?(\d)"
        );
        let mut ranks: Vec<usize> = stated
            .captures_iter(message)
            .filter_map(|found| found.iter().skip(1).flatten().next()?.as_str().parse().ok())
            .collect();
        let words = [("scalar", 0), ("vector", 1), ("matri", 2)];
        ranks.extend(words.iter().filter(|(word, _)| message.contains(word)).map(|(_, rank)| rank));
        ranks.retain(|rank| *rank <= 6);
        let spellings = [
            ("int64", pattern!(r"(?i)long|int64")),
            ("int32", pattern!(r"(?i)int32|\bint\b|integ")),
            ("float32", pattern!(r"(?i)float")),
            ("float64", pattern!(r"(?i)double|float64")),
            ("bool", pattern!(r"(?i)bool")),
            ("complex64", pattern!(r"(?i)complex")),
            ("uint8", pattern!(r"(?i)\bbyte\b|\buint8")),
            ("string", pattern!(r"string")),
        ];
        let dtypes =
            spellings.into_iter().filter(|(_, spelled)| spelled.is_match(message)).map(|(dtype, _)| dtype).collect();
        Self { message, numbers, ranks, dtypes }
    }

    fn names(&self, argument: &str) -> bool {
        let words = || self.message.split(|c: char| !c.is_alphanumeric() && c != '_');
        let name = argument.trim_end_matches('s');
        words().any(|word| word.trim_end_matches('s').eq_ignore_ascii_case(name))
            || (name.contains('_') && self.message.contains(&name.replace('_', " ")))
    }
}

/// Calls that differ from `call` in one respect. `keep` names arguments that must not be dropped.
pub(crate) fn variants(
    call: &Call,
    signature: Option<&Signature>,
    message: &str,
    keep: &[String],
) -> impl Iterator<Item = Call> + use<> {
    let hints = Hints::of(message);
    let param = |arg: &Arg| signature.and_then(|signature| signature.param(&arg.name));
    let mut ranked: Vec<(u8, Call)> = Vec::new();
    for (at, arg) in call.args.iter().enumerate() {
        let distance = if hints.names(&arg.name) { 0 } else { 2 };
        for (doubt, value) in values(arg, param(arg), call, &hints) {
            ranked.push((doubt + distance, call.with(&arg.name, Some(value))));
        }
        let is_last_position =
            call.args[at + 1..].iter().all(|later| later.pass == Pass::Keyword || later.init != arg.init);
        let is_optional = param(arg).map_or(arg.pass == Pass::Keyword, |param| param.optional);
        if is_optional && (arg.pass == Pass::Keyword || is_last_position) && !keep.contains(&arg.name) {
            ranked.push((distance, call.with(&arg.name, None)));
        }
    }
    let unset =
        signature.iter().flat_map(|signature| &signature.params).filter(|param| call.value(&param.name).is_none());
    for param in unset.filter(|param| hints.names(&param.name)) {
        let value = match (param.kind, &param.default) {
            (Kind::Int | Kind::Ints, _) => Value::Int(1),
            (Kind::Float, _) => Value::Float(0.5),
            (_, Some(Value::Bool(flag))) => Value::Bool(!flag),
            _ => continue,
        };
        let mut with_option = call.clone();
        with_option.args.push(Arg { name: param.name.clone(), value, pass: Pass::Keyword, init: param.init });
        ranked.push((1, with_option));
    }
    // Operands that must agree with each other change together.
    if let Some(lead) = call.tensors().first() {
        for (doubt, change) in tensor_changes(lead, &hints) {
            for only_alike in [true, false] {
                let applies = |tensor: &Tensor| {
                    !only_alike || (tensor.dtype == lead.dtype && tensor.shape.len() == lead.shape.len())
                };
                let apply = |tensor: &Tensor| if applies(tensor) { change(tensor) } else { tensor.clone() };
                ranked.push((doubt + 1, call.map_values(|arg| arg.value.map_tensors(&apply))));
            }
        }
    }
    ranked.sort_by_key(|(doubt, _)| *doubt);
    let largest = call.tensors().iter().map(|tensor| tensor.size()).fold(MOST_ELEMENTS, i64::max);
    let mut seen = vec![call.clone()];
    ranked.into_iter().map(|(_, variant)| variant).filter(move |variant| {
        let is_new = variant.tensors().iter().all(|tensor| tensor.size() <= largest) && !seen.contains(variant);
        seen.extend(is_new.then(|| variant.clone()));
        is_new
    })
}

type Reshape = Box<dyn Fn(&[i64]) -> Vec<i64>>;
type Change = Box<dyn Fn(&Tensor) -> Tensor>;

/// Each with how much to doubt it: 0 if the message asks for it.
fn tensor_changes(like: &Tensor, hints: &Hints) -> Vec<(u8, Change)> {
    let shape = |change: Reshape| -> Change { Box::new(move |tensor| tensor.reshaped(change(&tensor.shape))) };
    let mut changes: Vec<(u8, Change)> = Vec::new();
    for rank in hints.ranks.iter().copied().chain([0, 1]) {
        let doubt = if hints.ranks.contains(&rank) { 0 } else { 2 };
        let with_rank =
            move |sizes: &[i64]| std::iter::repeat_n(2, rank).chain(sizes.iter().copied()).skip(sizes.len()).collect();
        changes.push((doubt, shape(Box::new(with_rank))));
    }
    changes.push((1, shape(Box::new(|sizes| [&[1], sizes].concat()))));
    changes.push((1, shape(Box::new(|sizes| [sizes, &[1]].concat()))));
    changes.push((1, shape(Box::new(|sizes| sizes.iter().skip(1).copied().collect()))));
    changes.push((2, shape(Box::new(|sizes| sizes[..sizes.len().saturating_sub(1)].to_vec()))));
    changes.push((3, shape(Box::new(|sizes| vec![4; sizes.len()]))));
    for (at, size) in like.shape.iter().enumerate() {
        for number in hints.numbers.iter().copied().filter(|number| *number > 0) {
            let doubt = if hints.numbers.contains(size) { 1 } else { 3 };
            changes.push((
                doubt,
                shape(Box::new(move |sizes| {
                    (sizes.iter().enumerate()).map(|(i, size)| if i == at { number } else { *size }).collect()
                })),
            ));
        }
    }
    for dtype in hints.dtypes.iter().copied().chain(["float32", "int64"]) {
        changes.push((if hints.dtypes.contains(&dtype) { 0 } else { 3 }, Box::new(move |tensor| tensor.cast(dtype))));
    }
    changes.push((0, Box::new(|tensor| plain(tensor, Holder::Tensor))));
    let message = hints.message.to_lowercase();
    if message.replace('-', "").contains("mkldnn") {
        changes.push((0, Box::new(|tensor| Tensor { layout: Layout::Mkldnn, ..tensor.cast("float32") })));
    }
    if message.contains("quantize") || message.contains("qtensor") {
        let layout = Layout::Quantized { scale: 0.1, zero_point: 2 };
        changes.push((
            0,
            Box::new(move |tensor| Tensor {
                layout: layout.clone(),
                dtype: "quint8".into(),
                requires_grad: false,
                ..tensor.cast("float32")
            }),
        ));
    }
    if message.contains("sparse") {
        changes.push((0, Box::new(|tensor| Tensor { layout: Layout::Sparse("coo".into()), ..tensor.clone() })));
    }
    if message.contains("resource") || message.contains("variable") {
        changes.push((0, Box::new(|tensor| plain(tensor, Holder::Handle))));
        changes.push((1, Box::new(|tensor| plain(tensor, Holder::Variable))));
    }
    for fill in [0, 1] {
        changes.push((
            if like.is_floating() { 3 } else { 1 },
            Box::new(move |tensor| tensor.holding(vec![Value::Int(fill)]).cast(&tensor.dtype)),
        ));
    }
    changes
}

/// A dense tensor that tracks no gradient.
fn plain(tensor: &Tensor, holder: Holder) -> Tensor {
    let tensor =
        if matches!(tensor.layout, Layout::Quantized { .. }) { tensor.cast("float32") } else { tensor.clone() };
    Tensor { layout: Layout::Dense, requires_grad: false, holder, ..tensor }
}

fn values(arg: &Arg, param: Option<&Param>, call: &Call, hints: &Hints) -> Vec<(u8, Value)> {
    let value = &arg.value;
    let mut found: Vec<(u8, Value)> = Vec::new();
    let hinted = hints.numbers.iter().map(|number| (1, *number));
    let choices = param.map_or(&[][..], |param| &param.choices);
    if let Some(tensor) = value.tensors().first() {
        found.extend(
            tensor_changes(tensor, hints).into_iter().map(|(doubt, change)| (doubt, value.map_tensors(&*change))),
        );
        for other in call.tensors() {
            found.push((1, value.map_tensors(&|tensor| tensor.reshaped(other.shape.clone()))));
            found.push((1, value.map_tensors(&|tensor| tensor.cast(&other.dtype))));
        }
        if !choices.is_empty() && !choices.contains(&tensor.dtype) {
            found.push((0, value.map_tensors(&|tensor| tensor.cast(&choices[0]))));
        }
        if param.is_none_or(|param| param.kind != Kind::Tensor) && value.tensor().is_some() {
            found.extend([(2, Value::Int(1)), (2, Value::List(vec![value.clone(); 2])), (3, Value::Float(0.5))]);
        } else if hints.message.contains("None") || call.api.starts_with("torch") {
            found.push((3, Value::None));
        }
    }
    match value {
        Value::Int(_) => {
            let sizes = call.tensors().into_iter().flat_map(|tensor| tensor.shape.clone()).map(|size| (2, size));
            found.extend(
                hinted
                    .chain([(1, 1), (1, 0), (2, 2), (3, 8)])
                    .chain(sizes)
                    .map(|(doubt, int)| (doubt, Value::Int(int.into()))),
            );
            found.extend([(2, Value::List(vec![value.clone()])), (2, Value::List(vec![value.clone(); 2]))]);
        }
        Value::Float(_) => {
            found.extend([(1, Value::Float(1.0)), (2, Value::Float(0.5)), (2, Value::Float(0.0)), (2, Value::Int(2))])
        }
        Value::Bool(flag) => found.push((2, Value::Bool(!flag))),
        Value::Text(_) => {
            let quoted =
                pattern!(r#"['"`](\w{2,20})['"`]"#).captures_iter(hints.message).map(|word| word[1].to_owned());
            found.extend(choices.iter().cloned().chain(quoted).take(4).map(|text| (1, Value::Text(text))));
        }
        Value::Dtype(_) => {
            let present = call.tensors().into_iter().map(|tensor| tensor.dtype.as_str());
            found.extend(present.chain(hints.dtypes.iter().copied()).map(|dtype| (1, Value::Dtype(dtype.to_owned()))));
        }
        Value::List(items) | Value::Tuple(items) => {
            let first = items.first().cloned().unwrap_or(Value::Int(1));
            let lengths = hinted.chain([(2, 1), (2, 2), (2, items.len() as i64 + 1), (2, items.len() as i64 - 1)]);
            for (doubt, length) in lengths.filter(|(_, length)| (1..=8).contains(length)) {
                let padded = items.iter().cloned().chain(std::iter::repeat(first.clone()));
                found.push((doubt, value.with_items(padded.take(length as usize).collect())));
            }
            found.push((1, first));
            if value.tensors().is_empty() {
                found.extend([1, 0, 2].map(|fill| (1, value.map_scalars(&mut |_| Value::Int(fill)))));
                found.extend(call.tensors().iter().map(|tensor| (2, Value::ints(tensor.shape.clone()))));
            }
        }
        _ => {}
    }
    found
}
