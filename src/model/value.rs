//! An argument as plain data, and its JSON form.
//!
//! What JSON has is written as JSON. The rest is an object with one key, such as
//! `{"dtype": "float32"}` or `{"float": "nan"}`.

use std::fmt;

use serde::de::{self, MapAccess, SeqAccess, Visitor};
use serde::ser::SerializeMap;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{Call, Tensor};

#[derive(Debug, Clone)]
pub(crate) enum Value {
    None,
    Bool(bool),
    Int(i128),
    Float(f64),
    Complex(f64, f64),
    Text(String),
    /// One character a byte.
    Bytes(String),
    List(Vec<Value>),
    Tuple(Vec<Value>),
    Dict(Vec<(Value, Value)>),
    Dtype(String),
    /// Something that a dotted name stands for, such as `torch.channels_last`.
    Constant(String),
    Tensor(Box<Tensor>),
    /// The result of an earlier call, or one item of it.
    Made(Box<Call>, Option<usize>),
    /// An attribute of the torch module that this constructor builds from seed 0.
    Weight(Box<Call>, String),
    /// An object that only the report's own script can build.
    Opaque(String),
}

impl Value {
    pub(crate) fn ints(items: impl IntoIterator<Item = i64>) -> Self {
        Self::List(items.into_iter().map(|item| Self::Int(item.into())).collect())
    }

    pub(crate) fn tensor(&self) -> Option<&Tensor> {
        match self {
            Self::Tensor(tensor) => Some(tensor),
            _ => None,
        }
    }

    /// The members of a list or tuple.
    pub(crate) fn items(&self) -> Option<&[Value]> {
        match self {
            Self::List(items) | Self::Tuple(items) => Some(items),
            _ => None,
        }
    }

    /// A list or tuple, whichever this is, with other members.
    pub(crate) fn with_items(&self, items: Vec<Value>) -> Self {
        match self {
            Self::Tuple(_) => Self::Tuple(items),
            _ => Self::List(items),
        }
    }

    pub(crate) fn number(&self) -> Option<f64> {
        match self {
            Self::Int(int) => Some(*int as f64),
            Self::Float(float) | Self::Complex(float, _) => Some(*float),
            _ => None,
        }
    }

    /// Every tensor in this value, through lists and tuples.
    pub(crate) fn tensors(&self) -> Vec<&Tensor> {
        match self {
            Self::Tensor(tensor) => vec![tensor],
            _ => self.items().unwrap_or_default().iter().flat_map(Self::tensors).collect(),
        }
    }

    pub(crate) fn map_tensors(&self, change: &dyn Fn(&Tensor) -> Tensor) -> Self {
        match (self, self.items()) {
            (Self::Tensor(tensor), _) => change(tensor).into(),
            (_, Some(items)) => self.with_items(items.iter().map(|item| item.map_tensors(change)).collect()),
            _ => self.clone(),
        }
    }

    /// Every scalar in this value, through lists, tuples and tensors.
    pub(crate) fn scalars(&self) -> Vec<&Value> {
        match self {
            Self::Tensor(tensor) => tensor.values.iter().collect(),
            Self::List(items) | Self::Tuple(items) => items.iter().flat_map(Self::scalars).collect(),
            _ => vec![self],
        }
    }

    pub(crate) fn map_scalars(&self, change: &mut dyn FnMut(&Value) -> Value) -> Self {
        match self {
            Self::Tensor(tensor) => tensor.holding(tensor.values.iter().map(&mut *change).collect()).into(),
            Self::List(items) | Self::Tuple(items) => {
                self.with_items(items.iter().map(|item| item.map_scalars(change)).collect())
            }
            _ => change(self),
        }
    }

    /// Whether a script can build this value from the data alone.
    pub(crate) fn is_portable(&self) -> bool {
        match self {
            Self::Opaque(_) => false,
            Self::List(items) | Self::Tuple(items) => items.iter().all(Self::is_portable),
            Self::Dict(pairs) => pairs.iter().all(|(key, value)| key.is_portable() && value.is_portable()),
            Self::Made(call, _) | Self::Weight(call, _) => call.is_portable(),
            _ => true,
        }
    }
}

impl From<Tensor> for Value {
    fn from(tensor: Tensor) -> Self {
        Self::Tensor(Box::new(tensor))
    }
}

/// Equality of data: NaN equals NaN, and -0.0 is not 0.0.
impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        let same = |a: &f64, b: &f64| a.to_bits() == b.to_bits() || (a.is_nan() && b.is_nan());
        match (self, other) {
            (Self::None, Self::None) => true,
            (Self::Bool(a), Self::Bool(b)) => a == b,
            (Self::Int(a), Self::Int(b)) => a == b,
            (Self::Float(a), Self::Float(b)) => same(a, b),
            (Self::Complex(a, i), Self::Complex(b, j)) => same(a, b) && same(i, j),
            (Self::Text(a), Self::Text(b))
            | (Self::Bytes(a), Self::Bytes(b))
            | (Self::Dtype(a), Self::Dtype(b))
            | (Self::Constant(a), Self::Constant(b))
            | (Self::Opaque(a), Self::Opaque(b)) => a == b,
            (Self::List(a), Self::List(b)) | (Self::Tuple(a), Self::Tuple(b)) => a == b,
            (Self::Dict(a), Self::Dict(b)) => a == b,
            (Self::Tensor(a), Self::Tensor(b)) => a == b,
            (Self::Made(a, i), Self::Made(b, j)) => a == b && i == j,
            (Self::Weight(a, i), Self::Weight(b, j)) => a == b && i == j,
            _ => false,
        }
    }
}

impl Serialize for Value {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        fn tagged<S: Serializer>(out: S, tag: &str, body: &impl Serialize) -> Result<S::Ok, S::Error> {
            let mut map = out.serialize_map(Some(1))?;
            map.serialize_entry(tag, body)?;
            map.end()
        }
        match self {
            Self::None => out.serialize_unit(),
            Self::Bool(flag) => out.serialize_bool(*flag),
            Self::Int(int) => match i64::try_from(*int) {
                Ok(small) => out.serialize_i64(small),
                Err(_) => tagged(out, "int", &int.to_string()),
            },
            Self::Float(float) if float.is_finite() => out.serialize_f64(*float),
            Self::Float(float) => tagged(out, "float", &float.to_string()),
            Self::Complex(real, imag) => tagged(out, "complex", &(Self::Float(*real), Self::Float(*imag))),
            Self::Text(text) => out.serialize_str(text),
            Self::Bytes(bytes) => tagged(out, "bytes", bytes),
            Self::List(items) => items.serialize(out),
            Self::Tuple(items) => tagged(out, "tuple", items),
            Self::Dict(pairs) => tagged(out, "dict", pairs),
            Self::Dtype(name) => tagged(out, "dtype", name),
            Self::Constant(name) => tagged(out, "constant", name),
            Self::Tensor(tensor) => tagged(out, "tensor", tensor),
            Self::Made(call, item) => tagged(out, "made", &(call, item)),
            Self::Weight(call, name) => tagged(out, "weight", &(call, name)),
            Self::Opaque(label) => tagged(out, "opaque", label),
        }
    }
}

impl<'de> Deserialize<'de> for Value {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_any(ValueVisitor)
    }
}

struct ValueVisitor;

impl<'de> Visitor<'de> for ValueVisitor {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an argument value")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::None)
    }

    fn visit_bool<E>(self, flag: bool) -> Result<Value, E> {
        Ok(Value::Bool(flag))
    }

    fn visit_i64<E>(self, int: i64) -> Result<Value, E> {
        Ok(Value::Int(int.into()))
    }

    fn visit_u64<E>(self, int: u64) -> Result<Value, E> {
        Ok(Value::Int(int.into()))
    }

    fn visit_f64<E>(self, float: f64) -> Result<Value, E> {
        Ok(Value::Float(float))
    }

    fn visit_str<E>(self, text: &str) -> Result<Value, E> {
        Ok(Value::Text(text.to_owned()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<Value, A::Error> {
        Vec::deserialize(de::value::SeqAccessDeserializer::new(items)).map(Value::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Value, A::Error> {
        let tag: String = map.next_key()?.ok_or_else(|| de::Error::custom("an empty object"))?;
        Ok(match tag.as_str() {
            "int" => Value::Int(map.next_value::<String>()?.parse().map_err(de::Error::custom)?),
            "float" => Value::Float(map.next_value::<String>()?.parse().map_err(de::Error::custom)?),
            "complex" => {
                let (real, imag): (Value, Value) = map.next_value()?;
                Value::Complex(real.number().unwrap_or(0.0), imag.number().unwrap_or(0.0))
            }
            "bytes" => Value::Bytes(map.next_value()?),
            "tuple" => Value::Tuple(map.next_value()?),
            "dict" => Value::Dict(map.next_value()?),
            "dtype" => Value::Dtype(map.next_value()?),
            "constant" => Value::Constant(map.next_value()?),
            "tensor" => Value::Tensor(map.next_value()?),
            "made" => {
                let (call, item) = map.next_value()?;
                Value::Made(call, item)
            }
            "weight" => map.next_value().map(|(call, name)| Value::Weight(call, name))?,
            "opaque" => Value::Opaque(map.next_value()?),
            _ => return Err(de::Error::custom(format!("unknown value tag `{tag}`"))),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_that_json_lacks_survive_a_round_trip() {
        let value = Value::Tuple(vec![
            Value::Float(f64::NAN),
            Value::Float(f64::NEG_INFINITY),
            Value::Float(2.0),
            Value::Int(1 << 100),
            Value::Complex(f64::INFINITY, -0.5),
            Value::Bytes("\u{ff}".into()),
            Tensor::filled("int64", vec![2, 0], Value::Int(3)).into(),
        ]);
        let json = serde_json::to_string(&value).unwrap();
        assert_eq!(serde_json::from_str::<Value>(&json).unwrap(), value);
    }
}
