//! One API of a release, with its aliases and signatures.

use serde::{Deserialize, Serialize};

use super::{Value, is_default};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Api {
    pub name: String,
    /// Other names for the same implementation.
    #[serde(default, skip_serializing_if = "is_default")]
    pub aliases: Vec<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub form: Form,
    #[serde(default, skip_serializing_if = "is_default")]
    pub private: bool,
    /// One for each overload.
    pub signatures: Vec<Signature>,
    /// The first sentence of the docstring.
    #[serde(default, skip_serializing_if = "is_default")]
    pub summary: String,
}

impl Api {
    pub(crate) fn names(&self) -> impl Iterator<Item = &str> {
        std::iter::once(&self.name).chain(&self.aliases).map(String::as_str)
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Form {
    /// A function, or a class whose instances are not called.
    #[default]
    Function,
    Method,
    /// A class that is constructed, then called: a module, a layer or a loss.
    Module,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct Signature {
    pub params: Vec<Param>,
}

impl Signature {
    pub(crate) fn param(&self, name: &str) -> Option<&Param> {
        self.params.iter().find(|param| param.name == name)
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Param {
    pub name: String,
    #[serde(skip_serializing_if = "is_default")]
    pub kind: Kind,
    #[serde(skip_serializing_if = "is_default")]
    pub passing: Passing,
    #[serde(skip_serializing_if = "is_default")]
    pub optional: bool,
    /// The default, where it is data other than `None`.
    #[serde(skip_serializing_if = "is_default")]
    pub default: Option<Value>,
    /// Belongs to a module's constructor.
    #[serde(skip_serializing_if = "is_default")]
    pub init: bool,
    /// The only strings or dtypes that it takes, where the release says so.
    #[serde(skip_serializing_if = "is_default")]
    pub choices: Vec<String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Passing {
    #[default]
    Either,
    Position,
    Keyword,
    /// `*args`.
    Rest,
}

/// The sort of value that a parameter takes.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Kind {
    #[default]
    Any,
    Tensor,
    Tensors,
    Int,
    Ints,
    Float,
    Floats,
    Bool,
    Text,
    Dtype,
    Dtypes,
    /// A function, a generator, a layout: something that numbers cannot stand in for.
    Object,
}

impl Kind {
    pub(crate) fn of(value: &Value) -> Self {
        match value {
            Value::None => Self::Any,
            Value::Bool(_) => Self::Bool,
            Value::Int(_) => Self::Int,
            Value::Float(_) | Value::Complex(..) => Self::Float,
            Value::Text(_) | Value::Bytes(_) => Self::Text,
            Value::Dtype(_) => Self::Dtype,
            Value::Tensor(_) => Self::Tensor,
            Value::List(items) | Value::Tuple(items) => match items.first().map(Self::of) {
                Some(Self::Tensor | Self::Tensors) => Self::Tensors,
                None | Some(Self::Int | Self::Ints) => Self::Ints,
                Some(Self::Float | Self::Floats) => Self::Floats,
                Some(Self::Dtype) => Self::Dtypes,
                Some(_) => Self::Object,
            },
            Value::Dict(_) | Value::Constant(_) | Value::Made(..) | Value::Weight(..) | Value::Opaque(_) => {
                Self::Object
            }
        }
    }
}
