//! Changes to one argument's value, whatever its type.

use fastrand::Rng;

use super::{Change, numbers, tensors};
use crate::model::{Framework, Precision, Tensor, Value};

/// `choices` are the only strings or dtypes that the argument takes, if that is known.
pub(super) fn changed(
    value: &Value,
    change: Change,
    framework: Framework,
    choices: &[String],
    rng: &mut Rng,
) -> Option<Value> {
    Some(match (value, change) {
        (_, Change::Type) => retyped(value, rng)?,
        (Value::Tensor(tensor), _) => tensors::changed(tensor, change, framework, choices, rng)?.into(),
        (Value::List(items) | Value::Tuple(items), Change::Length) => {
            let length =
                rng.choice([0, items.len().saturating_sub(1), items.len() + 1, items.len() + 1, items.len() + 3])?;
            let filler = [Value::Int(1)];
            value.with_items(
                if items.is_empty() { &filler[..] } else { items }.iter().cycle().take(length).cloned().collect(),
            )
        }
        (Value::List(items) | Value::Tuple(items), _) => {
            let only = (change != Change::Scrambled && rng.u8(..4) > 0).then(|| rng.usize(..items.len().max(1)));
            let item = |(at, item): (usize, &Value)| match only.is_none_or(|only| only == at) {
                true => changed(item, change, framework, choices, rng),
                false => Some(item.clone()),
            };
            value.with_items(items.iter().enumerate().map(item).collect::<Option<_>>()?)
        }
        (Value::Bool(flag), _) => Value::Bool(!flag),
        (Value::Int(int), _) => Value::Int(numbers::integer(*int, change, rng)?),
        (Value::Float(_) | Value::Complex(..), _) => {
            Value::Float(numbers::float(change, Precision::of(rng.choice(["float32", "float64"])?), rng)?)
        }
        // Few operators compute in these, but results can be asked for in them.
        (Value::Dtype(_), _) if framework == Framework::Torch && rng.u8(..4) == 0 => {
            Value::Dtype(rng.choice(["float8_e4m3fn", "float8_e5m2", "uint16", "uint32"])?.into())
        }
        (Value::Dtype(_), _) => Value::Dtype(tensors::dtype(framework, choices, rng)),
        (Value::Text(_), _) => Value::Text(rng.choice(choices).cloned().unwrap_or_default()),
        // The parts of a sparse or ragged tensor, or of whatever else an earlier call builds.
        (Value::Made(call, item), _) => {
            let arg = rng.choice(&call.args)?;
            let part = changed(&arg.value, change, framework, &[], rng)?;
            let changed =
                call.map_values(|other| if std::ptr::eq(arg, other) { part.clone() } else { other.value.clone() });
            Value::Made(Box::new(changed), *item)
        }
        _ => return None,
    })
}

/// About the same thing, as another type.
fn retyped(value: &Value, rng: &mut Rng) -> Option<Value> {
    let first = value.scalars().first().map(|first| (*first).clone())?;
    let number = first.number().filter(|number| number.is_finite()).unwrap_or(1.0);
    let dtype = if matches!(first, Value::Int(_)) { "int64" } else { "float32" };
    Some(match (value, rng.u8(..6)) {
        (Value::List(items) | Value::Tuple(items), 0..3) => items.first()?.clone(),
        (_, 0) => Value::Int(number as i64 as i128),
        (_, 1) => Value::Float(number + 0.5),
        (_, 2) => Value::Complex(number, 1.0),
        (_, 3) => Value::Bool(true),
        (Value::Tensor(_), _) => first,
        (_, 4) => Value::List(vec![value.clone()]),
        _ => tensors::cast(&Tensor::filled(dtype, vec![], first), dtype).into(),
    })
}
