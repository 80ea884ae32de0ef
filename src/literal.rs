//! Values and calls as Python expressions.

use crate::frameworks::Elements;
use crate::model::{Arg, Call, Form, Framework, Holder, Packed, Pass, Tensor, Value, leaf};
use crate::text::python::{dotted, float, is_identifier, string};

#[derive(Clone, Copy)]
pub(crate) struct Literals<'a> {
    pub framework: Framework,
    /// Where tensors that name no device go.
    pub device: Option<&'a str>,
}

pub(crate) fn tuple(items: &[String]) -> String {
    format!("({}{})", items.join(", "), if items.len() == 1 { "," } else { "" })
}

impl Literals<'_> {
    pub(crate) fn value(self, value: &Value) -> String {
        let all = |items: &[Value]| items.iter().map(|item| self.value(item)).collect::<Vec<_>>();
        match value {
            Value::None | Value::Opaque(_) => "None".into(),
            Value::Bool(flag) => if *flag { "True" } else { "False" }.into(),
            Value::Int(int) => int.to_string(),
            Value::Float(number) => float(*number),
            Value::Complex(real, imag) => format!("complex({}, {})", float(*real), float(*imag)),
            Value::Text(text) => string(text),
            Value::Bytes(bytes) => {
                format!("b\"{}\"", bytes.chars().map(|c| c as u8).collect::<Vec<_>>().escape_ascii())
            }
            Value::List(items) => format!("[{}]", all(items).join(", ")),
            Value::Tuple(items) => tuple(&all(items)),
            Value::Dict(pairs) => {
                let pairs: Vec<String> =
                    pairs.iter().map(|(key, item)| format!("{}: {}", self.value(key), self.value(item))).collect();
                format!("{{{}}}", pairs.join(", "))
            }
            Value::Dtype(name) => format!("{}.{}", self.framework.prefix(), dotted(name)),
            Value::Constant(name) => dotted(name).into(),
            Value::Tensor(tensor) if tensor.holder == Holder::Array => self.array(tensor),
            Value::Tensor(tensor) => (self.framework.profile().tensor)(
                tensor,
                self.elements(tensor),
                tensor.device.as_deref().or(self.device),
            ),
            Value::Weight(constructor, name) => {
                let module = self.call(constructor);
                format!("(torch.manual_seed(0) and {module}).{}", dotted(name))
            }
            Value::Made(call, item) => {
                let made = self.call(call);
                item.map_or(made.clone(), |item| format!("{made}[{item}]"))
            }
        }
    }

    fn elements(self, tensor: &Tensor) -> Elements {
        if let Some(Packed { format, bytes, .. }) = tensor.all_elements() {
            let (format, bytes) = (string(format), string(&bytes.0));
            return Elements::Array(format!("np.frombuffer(zlib.decompress(base64.b64decode({bytes})), {format})"));
        }
        let values = &tensor.values[..tensor.values.len().min(tensor.size().max(0) as usize)];
        match values {
            [] => Elements::None,
            [first, rest @ ..] if rest.iter().all(|value| value == first) => Elements::Same(self.value(first)),
            _ if values.len() as i64 == tensor.size() => Elements::All(self.value(&Value::List(values.into()))),
            _ => Elements::Cycle(self.value(&Value::List(values.into())), values.len()),
        }
    }

    fn array(self, tensor: &Tensor) -> String {
        let (dtype, shape) = (string(&tensor.dtype), format!("{:?}", tensor.shape));
        match self.elements(tensor) {
            Elements::None => format!("np.zeros({shape}, dtype={dtype})"),
            Elements::Same(value) => format!("np.full({shape}, {value}, dtype={dtype})"),
            Elements::All(list) if tensor.shape.len() == 1 => format!("np.array({list}, dtype={dtype})"),
            Elements::All(list) | Elements::Cycle(list, _) | Elements::Array(list) => {
                format!("np.resize(np.array({list}, dtype={dtype}), {shape})")
            }
        }
    }

    pub(crate) fn call(self, call: &Call) -> String {
        invocation(call, self, &mut |arg| self.value(&arg.value))
    }
}

/// The call as one expression, with each argument spelled by `spell`.
pub(crate) fn invocation<'c>(call: &'c Call, literals: Literals, spell: &mut dyn FnMut(&'c Arg) -> String) -> String {
    let mut lists: [Vec<String>; 2] = Default::default();
    for arg in &call.args {
        let value = spell(arg);
        lists[usize::from(!arg.init)].push(match arg.pass {
            Pass::Position => value,
            Pass::Keyword if is_identifier(&arg.name) => format!("{}={value}", arg.name),
            // Such as the `from` of `Tensor.uniform_`.
            Pass::Keyword => format!("**{{{}: {value}}}", string(&arg.name)),
            Pass::Spread => format!("*{value}"),
        });
    }
    let [init, args] = lists;
    let api = dotted(&call.api);
    match (call.form, args.split_first()) {
        (Form::Method, Some((receiver, [index]))) if leaf(api) == "__getitem__" => format!("{receiver}[{index}]"),
        (Form::Method, Some((receiver, rest))) => {
            let is_simple = receiver.ends_with(')') || dotted(receiver) == receiver;
            let receiver = if is_simple { receiver.clone() } else { format!("({receiver})") };
            format!("{receiver}.{}({})", leaf(api), rest.join(", "))
        }
        (Form::Module, _) => {
            let device = call.tensors().iter().find_map(|tensor| tensor.device.as_deref()).or(literals.device);
            let moved = device
                .filter(|_| !literals.framework.profile().places_by_itself)
                .map(|device| format!(".to({})", string(device)));
            format!("{api}({}){}({})", init.join(", "), moved.unwrap_or_default(), args.join(", "))
        }
        _ => format!("{api}({})", args.join(", ")),
    }
}

/// Two calls in short, with the first one's argument names for the tensors of both.
pub(crate) fn sketch(source: &Call, target: &Call, framework: Framework) -> [String; 2] {
    fn spelled(call: &Call, source: &Call, literals: Literals) -> String {
        invocation(call, literals, &mut |arg| {
            let named = source.args.iter().filter(|own| own.value == arg.value).max_by_key(|own| own.name == arg.name);
            match (named, &arg.value) {
                (Some(own), _) => own.name.clone(),
                (_, Value::Made(inner, _)) => spelled(inner, source, literals),
                (_, Value::Weight(_, name)) => format!("module.{name}"),
                _ if !arg.value.tensors().is_empty() => arg.name.clone(),
                _ => literals.value(&arg.value),
            }
        })
    }
    [source, target].map(|call| spelled(call, source, Literals { framework, device: None }))
}
