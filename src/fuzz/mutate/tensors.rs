//! Changes to a tensor's elements, dtype, shape and layout.

use fastrand::Rng;

use super::{Change, numbers};
use crate::model::{Call, Framework, Holder, Layout, Precision, Tensor, Value};

const MOST_ELEMENTS: i64 = 20_000;
/// Elements that are spelled out; the rest repeat them.
const SPELLED: usize = 13;
/// Beside small ones, sizes that leave a tail after whole vectors.
const SIZES: [i64; 9] = [1, 1, 2, 3, 4, 5, 9, 17, 67];
pub(crate) const DTYPES: [&str; 15] = [
    "float64",
    "float64",
    "float16",
    "float16",
    "bfloat16",
    "float32",
    "complex64",
    "complex128",
    "int64",
    "int64",
    "int32",
    "int16",
    "int8",
    "uint8",
    "bool",
];

pub(super) fn dtype(framework: Framework, choices: &[String], rng: &mut Rng) -> String {
    let rare = if framework == Framework::Tensorflow { ["uint32", "uint64", "string"] } else { ["complex32"; 3] };
    let usual = if rng.u8(..12) == 0 { rng.choice(rare) } else { rng.choice(DTYPES) };
    rng.choice(choices).map_or(usual.unwrap_or("float32"), String::as_str).to_owned()
}

/// The tensor under `dtype`, with each element in its range.
pub(in crate::fuzz) fn cast(tensor: &Tensor, dtype: &str) -> Tensor {
    let mut tensor = tensor.cast(dtype);
    let bits: u32 = dtype.trim_start_matches(char::is_alphabetic).parse().unwrap_or(64).clamp(8, 64);
    let (least, most) =
        if dtype.contains("uint") { (0, (1 << bits) - 1) } else { (-1 << (bits - 1), (1 << (bits - 1)) - 1) };
    let largest = Precision::of(dtype).largest;
    for value in &mut tensor.values {
        match value {
            Value::Int(int) => *int = (*int).clamp(least, most),
            Value::Float(float) if float.is_finite() => *float = float.clamp(-largest, largest),
            _ => {}
        }
    }
    tensor
}

pub(super) fn changed(
    tensor: &Tensor,
    change: Change,
    framework: Framework,
    choices: &[String],
    rng: &mut Rng,
) -> Option<Tensor> {
    let mut shape = tensor.shape.clone();
    let axis = rng.usize(..shape.len().max(1));
    let has_layouts =
        framework.profile().has_strides && tensor.holder == Holder::Tensor && tensor.layout == Layout::Dense;
    match change {
        Change::Dtype => {
            let cast = cast(tensor, &dtype(framework, choices, rng));
            // A release that hardly supports this dtype can still make zeros of it.
            return Some(if cast.dtype == "complex32" && rng.bool() { cast.holding(Vec::new()) } else { cast });
        }
        Change::Strided => return has_layouts.then(|| tensor.strided()),
        Change::Sparse => {
            let format = if shape.len() == 2 && rng.bool() { "csr" } else { "coo" };
            return has_layouts.then(|| Tensor { layout: Layout::Sparse(format.into()), ..tensor.clone() });
        }
        Change::Empty if shape.is_empty() || rng.u8(..5) == 0 => shape = vec![0],
        Change::Empty => {
            // With no elements, another size costs nothing however large it is.
            let other = rng.usize(..shape.len());
            shape[other] = if rng.u8(..6) == 0 { 1 << rng.choice([31, 40])? } else { shape[other] };
            shape[axis] = 0;
        }
        Change::ZeroDim => shape.clear(),
        Change::Rank if shape.is_empty() || rng.bool() => shape.insert(rng.usize(..=shape.len()), rng.i64(1..=2)),
        Change::Rank => drop(shape.remove(axis)),
        Change::Size => *shape.get_mut(axis)? = rng.choice(SIZES)?,
        _ => return refilled(tensor, change, rng),
    }
    resized(tensor, shape)
}

fn resized(tensor: &Tensor, shape: Vec<i64>) -> Option<Tensor> {
    Some(tensor.reshaped(shape)).filter(|resized| resized.size() <= MOST_ELEMENTS && resized.shape.len() < 9)
}

/// One element, or all of them, from the class that `change` names.
fn refilled(tensor: &Tensor, change: Change, rng: &mut Rng) -> Option<Tensor> {
    let size = usize::try_from(tensor.size()).ok().filter(|size| *size > 0)?;
    let is_whole = change == Change::Ordinary || rng.u8(..3) == 0;
    let count = size.min(if is_whole { SPELLED } else { SPELLED.max(tensor.values.len()) });
    let mut values: Vec<Value> = tensor.values.iter().cycle().take(count).cloned().collect();
    let only = rng.usize(..values.len().max(1));
    let limits = Precision::of(&tensor.dtype);
    for (_, value) in values.iter_mut().enumerate().filter(|(at, _)| is_whole || *at == only) {
        *value = match value {
            Value::Int(int) => Value::Int(numbers::integer(*int, change, rng)?),
            Value::Bool(_) => Value::Bool(rng.bool()),
            Value::Text(_) | Value::Bytes(_) => Value::Text(rng.choice(["", "-1", "a b", "\u{e9}"])?.to_owned()),
            _ if tensor.dtype.contains("complex") => {
                let other = rng.choice([change, Change::Ordinary, Change::Zero])?;
                Value::Complex(numbers::float(change, limits, rng)?, numbers::float(other, limits, rng)?)
            }
            _ => Value::Float(numbers::float(change, limits, rng)?),
        };
    }
    Some(cast(&tensor.holding(values), &tensor.dtype))
}

/// Every dimension of one size to another size, since equal sizes often must stay equal. Half the
/// time the whole numbers of that size go along.
pub(super) fn all_resized(call: &Call, emptied: bool, rng: &mut Rng) -> Option<Call> {
    let sizes: Vec<i64> = call.tensors().iter().flat_map(|tensor| tensor.shape.clone()).collect();
    let (from, to) = (rng.choice(sizes)?, if emptied { 0 } else { rng.choice(SIZES)? });
    with_size(call, from, to, rng.bool())
}

pub(in crate::fuzz) fn with_size(call: &Call, from: i64, to: i64, with_options: bool) -> Option<Call> {
    let changed = call.map_values(|arg| match arg.value.tensors().is_empty() {
        true => arg.value.map_scalars(&mut |scalar| {
            if with_options && *scalar == Value::Int(from.into()) { Value::Int(to.into()) } else { scalar.clone() }
        }),
        false => arg.value.map_tensors(&|tensor| {
            tensor.reshaped(tensor.shape.iter().map(|size| if *size == from { to } else { *size }).collect())
        }),
    });
    changed.tensors().iter().all(|tensor| tensor.size() <= MOST_ELEMENTS).then_some(changed.clone())
}
