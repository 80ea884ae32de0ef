//! One API invocation as plain data.

use serde::{Deserialize, Serialize};

use super::{Form, Precision, Tensor, Value, is_default};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Call {
    pub api: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub form: Form,
    /// A method's receiver comes first. A module's constructor and forward arguments share this
    /// list, so that either kind can move to a function.
    pub args: Vec<Arg>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Arg {
    /// Empty for a positional argument until the call is bound to a signature.
    #[serde(default)]
    pub name: String,
    pub value: Value,
    #[serde(default, skip_serializing_if = "is_default")]
    pub pass: Pass,
    /// Goes to a module's constructor.
    #[serde(default, skip_serializing_if = "is_default")]
    pub init: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Pass {
    #[default]
    Position,
    Keyword,
    /// A sequence passed as `*args`.
    Spread,
}

impl Call {
    pub(crate) fn value(&self, name: &str) -> Option<&Value> {
        self.args.iter().find(|arg| arg.name == name).map(|arg| &arg.value)
    }

    /// This call with one argument changed or, for `None`, left out.
    pub(crate) fn with(&self, name: &str, value: Option<Value>) -> Self {
        let mut call = self.clone();
        match (call.args.iter().position(|arg| arg.name == name), value) {
            (Some(at), Some(value)) => call.args[at].value = value,
            (Some(at), None) => drop(call.args.remove(at)),
            (None, _) => {}
        }
        call
    }

    pub(crate) fn map_values(&self, change: impl Fn(&Arg) -> Value) -> Self {
        let args = self.args.iter().map(|arg| Arg { value: change(arg), ..arg.clone() });
        Self { args: args.collect(), api: self.api.clone(), form: self.form }
    }

    pub(crate) fn tensors(&self) -> Vec<&Tensor> {
        self.args.iter().flat_map(|arg| arg.value.tensors()).collect()
    }

    pub(crate) fn map_tensors(&self, change: &dyn Fn(&Tensor) -> Tensor) -> Self {
        self.map_values(|arg| arg.value.map_tensors(change))
    }

    /// The tensors that a check passes to the call, and may change.
    pub(crate) fn operands(&self) -> Vec<&Tensor> {
        let passed = self.args.iter().filter(|arg| !arg.init);
        passed.flat_map(|arg| arg.value.tensors()).filter(|tensor| tensor.is_operand()).collect()
    }

    /// The operand that gradients are taken for: a floating one, tracked if any is.
    pub(crate) fn lead(&self) -> Option<&Tensor> {
        self.operands().into_iter().filter(|tensor| tensor.is_floating()).min_by_key(|tensor| !tensor.requires_grad)
    }

    /// That of the coarsest floating operand, or of a coarser dtype that it asks for.
    pub(crate) fn precision(&self) -> Precision {
        let floating = self.operands().into_iter().filter(|tensor| tensor.is_floating());
        let all = floating.map(|tensor| Precision::of(&tensor.dtype));
        let coarsest = all.max_by(|a, b| a.epsilon.total_cmp(&b.epsilon)).unwrap_or(Precision::of("float32"));
        self.asked_precision().filter(|asked| asked.epsilon > coarsest.epsilon).unwrap_or(coarsest)
    }

    /// The coarsest 16-bit dtype that an argument asks for.
    pub(crate) fn asked_precision(&self) -> Option<Precision> {
        let asked = self.args.iter().filter_map(|arg| match &arg.value {
            Value::Dtype(name) if name.ends_with("float16") => Some(Precision::of(name)),
            _ => None,
        });
        asked.max_by(|a, b| a.epsilon.total_cmp(&b.epsilon))
    }

    /// The dtype that it computes in: its lead's, or the one that it asks for, or its first operand's.
    pub(crate) fn dtype(&self) -> Option<&str> {
        let asked =
            self.args.iter().find_map(|arg| if let Value::Dtype(name) = &arg.value { Some(name) } else { None });
        let first = self.operands().first().map(|first| &first.dtype);
        self.lead().map(|lead| &lead.dtype).or(asked).or(first).map(String::as_str)
    }

    pub(crate) fn is_16_bit(&self) -> bool {
        self.lead().is_some_and(|lead| lead.dtype.ends_with("float16"))
    }

    pub(crate) fn is_in_place(&self) -> bool {
        let is_set = |name| self.value(name) == Some(&Value::Bool(true));
        (self.api.ends_with('_') && !self.api.ends_with("__")) || is_set("inplace")
    }

    /// A module's constructor alone.
    pub(crate) fn constructor(&self) -> Self {
        let args = self.args.iter().filter(|arg| arg.init).map(|arg| Arg { init: false, ..arg.clone() });
        Self { api: self.api.clone(), form: Form::Function, args: args.collect() }
    }

    /// With a sample in place of each large tensor's elements.
    pub(crate) fn sampled(&self) -> Self {
        self.map_tensors(&|tensor| tensor.holding(tensor.values.clone()))
    }

    /// Without its place in a program.
    /// Without the devices that its tensors and its options name.
    pub(crate) fn unplaced(&self) -> Self {
        let mut call = self.map_tensors(&|tensor| Tensor { device: None, ..tensor.clone() });
        call.args.retain(|arg| arg.name != "device" || arg.pass != Pass::Keyword);
        call
    }

    pub(crate) fn unlinked(&self) -> Self {
        self.map_tensors(&|tensor| Tensor { link: None, ..tensor.clone() })
    }

    pub(crate) fn is_portable(&self) -> bool {
        self.args.iter().all(|arg| arg.value.is_portable())
    }
}
