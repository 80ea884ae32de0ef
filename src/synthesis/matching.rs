//! Which argument goes to which parameter: a maximum-weight matching on name, kind and position.

use pathfinding::kuhn_munkres::kuhn_munkres;
use pathfinding::matrix::Matrix;

use super::binding;
use crate::model::{Api, Call, Framework, Holder, Kind, Param, Passing, Signature, Tensor, Value};

/// An option takes an argument only if their names agree this well.
const OPTION_NEEDS: f64 = 0.6;

/// Names that the frameworks use for the same thing.
const SYNONYMS: [&str; 11] = [
    "input self x a value tensor data features images logits input1 x1 params",
    "other y b x2 input2 mat2",
    "dim axis axes reduction_indices",
    "kernel_size ksize pool_size window_shape",
    "weight filter kernel",
    "dilation dilation_rate rate",
    "indices index ids segment_ids",
    "resource ref var",
    "keepdim keep_dim",
    "target label y_true",
    "output_shape input_size output_size shape size",
];

/// A value that the source call can give.
pub(super) struct Donor<'a> {
    pub name: &'a str,
    pub value: &'a Value,
    /// False for a default of the source API, which only a required parameter takes.
    pub given: bool,
    /// An option means what its name says, and nothing else.
    is_option: bool,
    /// Its place among the tensors, or among the rest.
    place: usize,
}

pub(super) fn donors<'a>(call: &'a Call, api: &'a Api) -> Vec<Donor<'a>> {
    let signature = binding::signature_of(call, api);
    let params = signature.into_iter().flat_map(|signature| &signature.params);
    let unset = params.filter(|param| call.value(&param.name).is_none());
    let defaults = unset.filter_map(|param| Some((param.name.as_str(), param.default.as_ref()?, false)));
    let mut counts = [0, 0];
    let donor = |(name, value, given): (&'a str, &'a Value, bool)| {
        let count = &mut counts[usize::from(value.tensors().is_empty())];
        *count += 1;
        let is_option =
            value.tensors().is_empty() && signature.and_then(|it| it.param(name)).is_some_and(|param| param.optional);
        Donor { name, value, given, is_option, place: *count - 1 }
    };
    call.args.iter().map(|arg| (arg.name.as_str(), &arg.value, true)).chain(defaults).map(donor).collect()
}

/// The best pairs and their total weight. `usual` gives a parameter's ordinary value, if known.
pub(super) fn assign<'d, 's>(
    donors: &'d [Donor<'d>],
    signature: &'s Signature,
    usual: &dyn Fn(&Param) -> Option<Value>,
) -> (i64, Vec<(&'d Donor<'d>, &'s Param)>) {
    let size = donors.len().max(signature.params.len());
    if size == 0 {
        return (0, Vec::new());
    }
    let mut weights = Matrix::new(size, size, 0i64);
    let mut counts = [0, 0];
    for (column, param) in signature.params.iter().enumerate() {
        let usual = usual(param);
        let count = &mut counts[usize::from(usual.as_ref().is_none_or(|usual| usual.tensors().is_empty()))];
        for (row, donor) in donors.iter().enumerate() {
            weights[(row, column)] = (100.0 * weight(donor, param, usual.as_ref(), *count)) as i64;
        }
        *count += 1;
    }
    let (total, columns) = kuhn_munkres(&weights);
    let pairs = columns.into_iter().enumerate().filter(|at| weights[*at] > 0);
    (total, pairs.map(|(row, column)| (&donors[row], &signature.params[column])).collect())
}

fn weight(donor: &Donor, param: &Param, usual: Option<&Value>, place: usize) -> f64 {
    let name = name_likeness(donor.name, &param.name);
    let fit = kind_fit(donor.value, param, usual);
    let is_option = param.optional && param.passing != Passing::Rest;
    // Under another name, only a value of just the right kind is worth a try.
    let needed = if is_option || donor.is_option || !donor.given || fit < 0.5 { OPTION_NEEDS } else { 0.0 };
    if fit == 0.0 || name < needed || (is_option && !donor.given) {
        return 0.0;
    }
    let nearness = 1.0 / (1 + donor.place.abs_diff(place)) as f64;
    2.0 * name + 2.0 * fit + 0.5 * nearness + f64::from(!is_option) - 0.5 * f64::from(!donor.given)
}

pub(crate) fn means_the_same(a: &str, b: &str) -> bool {
    name_likeness(a, b) >= OPTION_NEEDS
}

pub(super) fn name_likeness(a: &str, b: &str) -> f64 {
    let plain = |name: &str| name.trim_matches('_').trim_end_matches('s').to_lowercase();
    let (a, b) = (plain(a), plain(b));
    if a == b {
        return 1.0;
    }
    let has = |group: &str, name: &str| group.split(' ').any(|word| word.trim_end_matches('s') == name);
    if SYNONYMS.iter().any(|group| has(group, &a) && has(group, &b)) {
        return 0.8;
    }
    let (ours, theirs): (Vec<&str>, Vec<&str>) = (a.split('_').collect(), b.split('_').collect());
    let shared = ours.iter().filter(|word| theirs.contains(word)).count() as f64;
    (0.95 * shared / ours.len().max(theirs.len()) as f64).max(0.58 * strsim::normalized_levenshtein(&a, &b))
}

/// From 0, where the value cannot be passed, to 1.
fn kind_fit(value: &Value, param: &Param, usual: Option<&Value>) -> f64 {
    use Kind::*;
    let wanted = match (param.kind, usual) {
        (Any, Some(usual)) => Kind::of(usual),
        (kind, _) => kind,
    };
    let takes_floats = usual.and_then(Value::tensor).is_none_or(|tensor| tensor.is_floating());
    match (Kind::of(value), wanted) {
        // One of the script's own objects may be anything, a tensor's subclass too.
        _ if !value.is_portable() => 0.45,
        (Float | Floats, Tensor) if !takes_floats => 0.0,
        // A window or a count is never a whole tensor of floats.
        (Tensor, Int | Ints | Bool | Text | Object) if value.tensor().is_some_and(|tensor| tensor.is_floating()) => 0.0,
        (Any, _) => 0.3 * f64::from(matches!(wanted, Tensor | Float | Any)),
        (_, Any) => 0.45,
        (Tensor, Tensor) => match (value.tensor(), usual.and_then(Value::tensor)) {
            (Some(ours), Some(theirs)) if (ours.holder == Holder::Handle) != (theirs.holder == Holder::Handle) => 0.2,
            (Some(ours), Some(theirs)) if ours.is_floating() != theirs.is_floating() => 0.5,
            _ => 1.0,
        },
        (Text, Text) if matches!(value, Value::Text(text) if !param.choices.is_empty() && !param.choices.contains(&text.to_uppercase())) => {
            0.0
        }
        (Object, Object) | (Bool, Bool) | (Text, Text) => 0.45,
        (given, wanted) if given == wanted => 0.7,
        (Int, Ints | Float | Floats | Tensor) | (Ints, Int | Floats) | (Float, Floats | Tensor) | (Tensor, Tensors) => {
            0.5
        }
        (Ints | Floats | Text | Bool, Tensor) | (Tensors, Tensor) | (Floats, Float) => 0.3,
        (Tensor, Int | Ints | Float)
            if value.tensor().is_some_and(|tensor| tensor.shape.len() < 2 && tensor.size() < 9) =>
        {
            0.3
        }
        _ => 0.3 * f64::from(param.kind == Any),
    }
}

/// `value` in the form that `param` takes.
pub(super) fn coerced(value: &Value, param: &Param, usual: Option<&Value>, api: &Api) -> Value {
    let is_strict = Framework::of_api(&api.name).is_some_and(|framework| !framework.profile().converts_arguments);
    let wanted = if param.passing == Passing::Rest { Kind::Tensors } else { param.kind };
    if let (Value::Tensor(tensor), Some(Value::Tensor(usual))) = (value, usual) {
        // Integers of another width say the same; other kinds of number are left to repair.
        let is_refused = !param.choices.is_empty() && !param.choices.contains(&tensor.dtype);
        if is_refused && tensor.is_integer() == usual.is_integer() {
            return tensor.cast(&usual.dtype).into();
        }
    }
    let scalars = || value.scalars().into_iter().cloned().collect::<Vec<_>>();
    match (Kind::of(value), wanted, value) {
        (Kind::Tensor, Kind::Tensors, _) => Value::List(vec![value.clone()]),
        (Kind::Tensors, Kind::Tensor, _) => {
            value.tensors().first().map_or(value.clone(), |first| (*first).clone().into())
        }
        (Kind::Tensor, Kind::Ints, Value::Tensor(tensor)) => Value::List(tensor.elements(8).unwrap_or_default()),
        (Kind::Tensor | Kind::Ints | Kind::Floats, Kind::Int | Kind::Float, _)
            if is_strict || param.passing == Passing::Keyword =>
        {
            scalars().into_iter().next().unwrap_or_else(|| value.clone())
        }
        (Kind::Int, Kind::Ints, _) if !is_strict && param.passing == Passing::Keyword => {
            // A raw op's window also spans the batch and the channels.
            let length = usual.and_then(Value::items).map_or(1, <[Value]>::len);
            let is_outer = |at: usize| length > 3 && (at == 0 || at + 1 == length);
            Value::List((0..length).map(|at| if is_outer(at) { Value::Int(1) } else { value.clone() }).collect())
        }
        (given @ (Kind::Int | Kind::Ints | Kind::Float | Kind::Floats), Kind::Tensor, _) if is_strict => {
            let dtype = if matches!(given, Kind::Int | Kind::Ints) { "int64" } else { "float32" };
            let shape = value.items().map(|_| vec![scalars().len() as i64]).unwrap_or_default();
            Tensor::filled(dtype, shape, Value::Int(0)).holding(scalars()).into()
        }
        (_, _, Value::Text(text)) if !param.choices.is_empty() => Value::Text(text.to_uppercase()),
        _ => value.clone(),
    }
}
