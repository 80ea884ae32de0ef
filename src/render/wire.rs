//! Calls as the data that the worker's `calls` module reads. Plain tensors go into a table, so that
//! the calls of one input share them; anything rarer goes as the Python that a reproducer would hold.

use std::fmt::Write;

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::literal::Literals;
use crate::model::{Call, Form, Framework, Holder, Layout, Pass, Tensor, Value};
use crate::text::python::string;

const FEWEST_PACKED: usize = 6;

/// One call of a case.
#[derive(Debug, Clone)]
pub(crate) struct Step {
    pub call: Call,
    /// Compare its result with that of the case's first call.
    pub compared: bool,
    pub backward: bool,
    pub device: Option<String>,
}

impl From<Call> for Step {
    fn from(call: Call) -> Self {
        Self { call, compared: false, backward: false, device: None }
    }
}

/// One case as a line: its steps, then each of its tensors after a tab. Each part is JSON, with `NaN` and `Infinity` as Python reads them.
pub(crate) fn case(framework: Framework, steps: &[Step]) -> String {
    let mut writer =
        Writer { literals: Literals { framework, device: None }, table: Vec::new(), text: String::with_capacity(512) };
    writer.each(steps, Writer::step);
    for tensor in std::mem::take(&mut writer.table) {
        writer.text.push('\t');
        writer.tensor(tensor);
    }
    writer.text
}

struct Writer<'a> {
    literals: Literals<'a>,
    table: Vec<&'a Tensor>,
    text: String,
}

impl<'a> Writer<'a> {
    fn put(&mut self, text: std::fmt::Arguments) {
        self.text.write_fmt(text).expect("a string takes any text");
    }

    fn string(&mut self, text: &str) {
        match text.bytes().all(|byte| matches!(byte, b' '..=b'~') && byte != b'"' && byte != b'\\') {
            true => self.text.extend(["\"", text, "\""]),
            false => self.text.push_str(&string(text)),
        }
    }

    fn each<T>(&mut self, items: impl IntoIterator<Item = T>, write: impl Fn(&mut Self, T)) {
        self.text.push('[');
        for (at, item) in items.into_iter().enumerate() {
            self.text.push_str(if at == 0 { "" } else { "," });
            write(self, item);
        }
        self.text.push(']');
    }

    fn step(&mut self, Step { call, compared, backward, device }: &'a Step) {
        self.literals.device = device.as_deref();
        self.text.push_str("{\"api\":");
        self.string(&call.api);
        self.text.push_str(",\"args\":");
        self.arguments(call, false);
        if call.form == Form::Module {
            self.text.push_str(",\"init\":");
            self.arguments(call, true);
        }
        if *compared {
            self.put(format_args!(",\"tolerance\":{}", call.precision().tolerance));
        }
        if let Some(device) = device {
            self.put(format_args!(",\"device\":{}", string(device)));
        }
        self.text.push_str(if *backward { ",\"backward\":1" } else { "" });
        self.text.push('}');
    }

    fn arguments(&mut self, call: &'a Call, init: bool) {
        let args = || call.args.iter().filter(move |arg| arg.init == init);
        let positional = args().flat_map(|arg| match arg.pass {
            Pass::Keyword => &[],
            Pass::Spread => arg.value.items().unwrap_or(std::slice::from_ref(&arg.value)),
            Pass::Position => std::slice::from_ref(&arg.value),
        });
        self.text.push('[');
        self.each(positional, Self::value);
        self.text.push_str(",{");
        for (at, arg) in args().filter(|arg| arg.pass == Pass::Keyword).enumerate() {
            self.text.push_str(if at == 0 { "" } else { "," });
            self.string(&arg.name);
            self.text.push(':');
            self.value(&arg.value);
        }
        self.text.push_str("}]");
    }

    fn value(&mut self, value: &'a Value) {
        match value {
            Value::None => self.text.push_str("null"),
            Value::Bool(flag) => self.put(format_args!("{flag}")),
            Value::Int(int) => self.put(format_args!("{int}")),
            Value::Float(float) if float.is_infinite() => {
                self.text.push_str(if *float < 0.0 { "-Infinity" } else { "Infinity" });
            }
            Value::Float(float) => self.put(format_args!("{float:?}")),
            Value::Text(text) => self.string(text),
            Value::List(items) => self.each(items, Self::value),
            Value::Tuple(items) => {
                self.text.push_str("{\"tuple\":");
                self.each(items, Self::value);
                self.text.push('}');
            }
            Value::Tensor(tensor) if is_plain(tensor) => {
                let at = self.table.iter().position(|known| *known == &**tensor).unwrap_or_else(|| {
                    self.table.push(tensor);
                    self.table.len() - 1
                });
                self.put(format_args!("{{\"tensor\":{at}}}"));
            }
            _ => {
                self.text.push_str("{\"code\":");
                self.string(&self.literals.value(value));
                self.text.push('}');
            }
        }
    }

    fn tensor(&mut self, tensor: &'a Tensor) {
        self.text.push('[');
        self.string(&tensor.dtype);
        self.put(format_args!(",{:?},", tensor.shape));
        match packed(tensor) {
            Some(doubles) => self.put(format_args!("\"{doubles}\"")),
            None => self.each(&tensor.values, Self::value),
        }
        self.put(format_args!(",{}]", tensor.requires_grad));
    }
}

/// Many floats as the Base64 of their bytes, since writing and reading digits costs more than most calls.
fn packed(tensor: &Tensor) -> Option<String> {
    let double = |value: &Value| if let Value::Float(float) = value { Some(float.to_le_bytes()) } else { None };
    let is_worth_it = tensor.is_floating() && !tensor.dtype.contains("complex") && tensor.values.len() >= FEWEST_PACKED;
    let doubles: Vec<[u8; 8]> = is_worth_it.then(|| tensor.values.iter().map(double).collect::<Option<_>>())??;
    Some(BASE64_STANDARD.encode(doubles.as_flattened()))
}

fn is_plain(tensor: &Tensor) -> bool {
    (tensor.holder, &tensor.layout, &tensor.device) == (Holder::Tensor, &Layout::Dense, &None)
        && tensor.is_operand()
        && !tensor.values.is_empty()
        && !tensor.values.iter().any(|value| matches!(value, Value::Complex(..)))
}
