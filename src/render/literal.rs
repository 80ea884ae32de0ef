//! Values as Python expressions.

use super::plain::{escaped, is_unprintable};
use super::python::invocation;
use crate::model::{Framework, Holder, Layout, Tensor, Value};
use crate::pattern;

#[derive(Clone, Copy)]
pub(super) struct Literals<'a> {
    pub framework: Framework,
    /// Where tensors that name no device go.
    pub device: Option<&'a str>,
}

pub(crate) fn string(text: &str) -> String {
    // JSON's escapes are all Python's too.
    let json = serde_json::Value::from(text).to_string();
    match json.contains(is_unprintable) {
        true => json.chars().map(|c| if is_unprintable(c) { escaped(c) } else { c.to_string() }).collect(),
        false => json,
    }
}

/// Text of several lines, readable as it is where Python allows that.
pub(super) fn block(text: &str) -> String {
    let is_plain = !text.contains("'''") && !text.contains(is_unprintable);
    if is_plain { format!("r'''\n{}\n'''", text.trim_end()) } else { string(text) }
}

/// A name from recorded data, which must not bring code with it.
pub(super) fn dotted(name: &str) -> &str {
    if pattern!(r"^[A-Za-z_]\w*(\.[A-Za-z_]\w*)*$").is_match(name) { name } else { "None" }
}

fn float(number: f64) -> String {
    if number.is_finite() { format!("{number:?}") } else { format!("float(\"{}\")", number.to_string().to_lowercase()) }
}

fn tuple(items: &[String]) -> String {
    format!("({}{})", items.join(", "), if items.len() == 1 { "," } else { "" })
}

fn sizes(shape: &[i64]) -> String {
    format!("{shape:?}")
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
            Value::Dtype(name) => self.dtype(name),
            Value::Constant(name) => dotted(name).into(),
            Value::Tensor(tensor) => match (tensor.holder, self.framework) {
                (Holder::Array, _) => self.array(tensor),
                (_, Framework::Torch) => self.torch(tensor),
                (_, Framework::Tensorflow) => self.tensorflow(tensor),
            },
            Value::Weight(constructor, name) => {
                let module = invocation(constructor, self, &mut |arg| self.value(&arg.value));
                format!("(torch.manual_seed(0) and {module}).{}", dotted(name))
            }
            Value::Made(call, item) => {
                let made = invocation(call, self, &mut |arg| self.value(&arg.value));
                item.map_or(made.clone(), |item| format!("{made}[{item}]"))
            }
        }
    }

    fn dtype(self, name: &str) -> String {
        format!("{}.{}", self.framework.prefix(), dotted(name))
    }

    /// The elements as one scalar if they are all the same, or else as a flat list.
    fn elements(self, tensor: &Tensor) -> Elements {
        let values = &tensor.values[..tensor.values.len().min(tensor.size().max(0) as usize)];
        match values {
            [] => Elements::None,
            [first, rest @ ..] if rest.iter().all(|value| value == first) => Elements::Same(self.value(first)),
            _ if values.len() as i64 == tensor.size() => Elements::All(self.value(&Value::List(values.into()))),
            _ => Elements::Cycle(self.value(&Value::List(values.into())), values.len()),
        }
    }

    fn array(self, tensor: &Tensor) -> String {
        let (dtype, shape) = (string(&tensor.dtype), sizes(&tensor.shape));
        match self.elements(tensor) {
            Elements::None => format!("np.zeros({shape}, dtype={dtype})"),
            Elements::Same(value) => format!("np.full({shape}, {value}, dtype={dtype})"),
            Elements::All(list) if tensor.shape.len() == 1 => format!("np.array({list}, dtype={dtype})"),
            Elements::All(list) | Elements::Cycle(list, _) => {
                format!("np.resize(np.array({list}, dtype={dtype}), {shape})")
            }
        }
    }

    fn torch(self, tensor: &Tensor) -> String {
        let quantized = matches!(tensor.layout, Layout::Quantized { .. });
        let (dtype, shape) = (self.dtype(if quantized { "float32" } else { &tensor.dtype }), sizes(&tensor.shape));
        let options = match tensor.device.as_deref().or(self.device) {
            Some(device) => format!("dtype={dtype}, device={}", string(device)),
            None => format!("dtype={dtype}"),
        };
        let dense = match self.elements(tensor) {
            Elements::None => format!("torch.zeros({shape}, {options})"),
            Elements::Same(value) if tensor.shape.is_empty() => format!("torch.tensor({value}, {options})"),
            Elements::Same(value) => format!("torch.full({shape}, {value}, {options})"),
            Elements::All(list) if tensor.shape.len() == 1 => format!("torch.tensor({list}, {options})"),
            Elements::All(list) => format!("torch.tensor({list}, {options}).reshape({shape})"),
            Elements::Cycle(list, count) => {
                let size = tensor.size();
                format!("torch.tensor({list}, {options}).repeat({})[:{size}].reshape({shape})", size / count as i64 + 1)
            }
        };
        let laid_out = match &tensor.layout {
            Layout::Dense => dense,
            Layout::Strided(strides) => {
                format!("torch.empty_strided({shape}, {}, {options}).copy_({dense})", sizes(strides))
            }
            Layout::Mkldnn => format!("{dense}.to_mkldnn()"),
            Layout::Sparse(format) if format == "coo" => format!("{dense}.to_sparse()"),
            Layout::Sparse(format) => format!("{dense}.to_sparse_{}()", dotted(format)),
            Layout::Quantized { scale, zero_point } => {
                format!(
                    "torch.quantize_per_tensor({dense}, {}, {zero_point}, {})",
                    float(*scale),
                    self.dtype(&tensor.dtype)
                )
            }
        };
        match (tensor.holder, tensor.requires_grad) {
            (Holder::Variable, true) => format!("torch.nn.Parameter({laid_out})"),
            (Holder::Variable, false) => format!("torch.nn.Parameter({laid_out}, requires_grad=False)"),
            (_, true) => format!("{laid_out}.requires_grad_()"),
            (_, false) => laid_out,
        }
    }

    fn tensorflow(self, tensor: &Tensor) -> String {
        let plain = tensor.dtype.strip_prefix('q');
        let (dtype, shape) = (self.dtype(plain.unwrap_or(&tensor.dtype)), sizes(&tensor.shape));
        let dense = match self.elements(tensor) {
            Elements::None => format!("tf.zeros({shape}, {dtype})"),
            Elements::Same(value) if tensor.shape.is_empty() => format!("tf.constant({value}, {dtype})"),
            Elements::All(list) if tensor.shape.len() == 1 => format!("tf.constant({list}, {dtype})"),
            Elements::Same(values) | Elements::All(values) => format!("tf.constant({values}, {dtype}, shape={shape})"),
            Elements::Cycle(list, _) => {
                format!("tf.constant(np.resize(tf.constant({list}, {dtype}).numpy(), {shape}))")
            }
        };
        let typed = if plain.is_some() { format!("tf.bitcast({dense}, {})", self.dtype(&tensor.dtype)) } else { dense };
        match tensor.holder {
            Holder::Variable => format!("tf.Variable({typed})"),
            Holder::Handle => format!("tf.Variable({typed}).handle"),
            Holder::Tensor | Holder::Array => typed,
        }
    }
}

enum Elements {
    None,
    Same(String),
    All(String),
    /// With the number of elements that repeat.
    Cycle(String, usize),
}
