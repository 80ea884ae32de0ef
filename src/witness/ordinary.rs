//! A call without what is unusual about it: the candidates for a check's control.

use crate::model::{Call, Check, Layout, Tensor, Value};

/// Beyond this a dimension is taken to be chosen for its length.
const LONG: i64 = 2000;

/// Positive and below 1, which nearly every domain holds.
const IN_EVERY_DOMAIN: [f64; 5] = [0.9, 0.2, 0.3, 0.8, 0.6];
/// Two different functions rarely agree on all of these.
const TELLING: [f64; 5] = [0.9, -2.2, 0.3, 7.8, -0.6];

/// With one argument made ordinary, then with all of them, then in another precision.
pub(crate) fn variants(call: &Call, check: &Check) -> Vec<Call> {
    let numbers = if matches!(check, Check::Partner(_)) { TELLING } else { IN_EVERY_DOMAIN };
    let is_data = |tensor: &&Tensor| tensor.is_floating();
    let is_compared = matches!(check, Check::Partner(_) | Check::Reference(_)) && !call.operands().iter().any(is_data);
    let tamed = |value: &Value, always: bool| match value {
        _ if !value.tensors().is_empty() => {
            value.map_tensors(&|tensor| tamed_tensor(tensor, &numbers, always, is_compared))
        }
        _ => value.map_scalars(&mut |scalar| match scalar {
            Value::Int(..0) => Value::Int(0),
            Value::Float(number) if !(*number > 0.0 && *number < 1e4) => Value::Float(0.5),
            _ => scalar.clone(),
        }),
    };
    let is_partner = matches!(check, Check::Partner(_));
    let one_by_one =
        call.args.iter().filter(|_| !is_partner).map(|arg| call.with(&arg.name, Some(tamed(&arg.value, false))));
    let operands =
        call.map_values(|arg| if arg.value.tensors().is_empty() { arg.value.clone() } else { tamed(&arg.value, true) });
    let dtype = if call.precision().epsilon > 1e-6 { "float32" } else { "float64" };
    let all = [operands.clone(), call.map_values(|arg| tamed(&arg.value, true)), retyped(&operands, dtype)];
    let mut variants: Vec<Call> = Vec::new();
    let asked = call.args.iter().filter(|arg| matches!(arg.value, Value::Dtype(_)) && call.tensors().is_empty());
    for variant in one_by_one.chain(all).chain(asked.map(|arg| call.with(&arg.name, None))) {
        variants.extend((variant != *call && !variants.contains(&variant)).then_some(variant));
    }
    variants
}

/// Every floating operand in `dtype`.
pub(crate) fn retyped(call: &Call, dtype: &str) -> Call {
    call.map_tensors(&|tensor| {
        if tensor.is_operand() && tensor.is_floating() { tensor.cast(dtype) } else { tensor.clone() }
    })
}

fn tamed_tensor(tensor: &Tensor, numbers: &[f64], always: bool, is_compared: bool) -> Tensor {
    if !tensor.is_operand() || tensor.dtype == "bool" {
        return tensor.clone();
    }
    let is_usual = |value: &Value| value.number().is_some_and(|number| (1e-4..5.0).contains(&number.abs()));
    let values = match tensor.is_floating() {
        // Zeros would let any two functions agree.
        false if is_compared => [1, 0, 2, 0, 5].map(Value::Int).into(),
        // Zero is the one index that is always in range.
        false => vec![Value::Int(0)],
        true if !always && tensor.values.iter().all(is_usual) => tensor.values.clone(),
        true => numbers.iter().copied().map(Value::Float).collect(),
    };
    let shape = tensor.shape.iter().map(|size| if *size > LONG { 8 } else { *size }).collect();
    Tensor { layout: Layout::Dense, ..tensor.holding(values) }.reshaped(shape)
}
