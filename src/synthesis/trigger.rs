//! What makes a call fail, as a change that can be made to another API's harmless argument.

use crate::model::{Call, Layout, Tensor, Value};

/// The most elements that are spelled out to change some of them.
const MOST_ELEMENTS: usize = 1024;

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Trigger {
    pub argument: String,
    /// `None` if the harmless call leaves the argument out.
    pub harmless: Option<Value>,
    pub harmful: Value,
}

impl Trigger {
    pub(crate) fn between(control: &Call, bad: &Call) -> Vec<Self> {
        let differing = bad.args.iter().filter(|arg| control.value(&arg.name) != Some(&arg.value));
        differing
            .map(|arg| Self {
                argument: arg.name.clone(),
                harmless: control.value(&arg.name).cloned(),
                harmful: arg.value.clone(),
            })
            .collect()
    }

    /// The dtype, if that is what is wrong.
    pub(crate) fn dtype(&self) -> Option<&str> {
        let (good, bad) = (self.harmless.as_ref()?.tensor()?, self.harmful.tensor()?);
        (good.dtype != bad.dtype).then_some(&bad.dtype)
    }

    /// `value`, made wrong in the way that the report's argument is wrong.
    pub(crate) fn applied_to(&self, value: Option<&Value>) -> Value {
        match (&self.harmless, value) {
            (Some(good), Some(value)) => transplant(good, &self.harmful, value),
            _ => self.harmful.clone(),
        }
    }
}

fn transplant(good: &Value, bad: &Value, onto: &Value) -> Value {
    if onto == good {
        return bad.clone();
    }
    if let (Some(good), Some(bad), false) = (good.tensors().first(), bad.tensors().first(), onto.tensors().is_empty()) {
        return onto.map_tensors(&|tensor| transplant_tensor(good, bad, tensor));
    }
    let is_sequence =
        |value: &Value| value.items().is_some() || value.tensor().is_some_and(|tensor| !tensor.shape.is_empty());
    let owned = |value: &Value| value.scalars().into_iter().cloned().collect::<Vec<_>>();
    let (goods, bads) = (owned(good), owned(bad));
    if is_sequence(good) != is_sequence(bad) || bads.is_empty() || bad.number().is_none() && !is_sequence(bad) {
        return bad.clone();
    }
    match onto {
        Value::List(items) | Value::Tuple(items) if good.items().is_some() && goods.len() != bads.len() => {
            let length = (items.len() + bads.len()).saturating_sub(goods.len());
            onto.with_items(items.iter().cycle().take(length).cloned().collect())
        }
        Value::Tensor(tensor) => with_elements(&goods, &bads, tensor).into(),
        _ => {
            let mut changed = overwritten(&goods, &bads, owned(onto)).into_iter();
            onto.map_scalars(&mut |scalar| changed.next().unwrap_or_else(|| scalar.clone()))
        }
    }
}

fn transplant_tensor(good: &Tensor, bad: &Tensor, onto: &Tensor) -> Tensor {
    let mut tensor = onto.clone();
    if good.dtype != bad.dtype {
        // If it has the harmful dtype already and works, what hurts is a mismatch.
        tensor = tensor.cast(if onto.dtype == bad.dtype { &good.dtype } else { &bad.dtype });
    } else if good.shape == bad.shape && good.values != bad.values {
        tensor = with_elements(&good.values, &bad.values, &tensor);
    }
    if good.layout != bad.layout && good.shape == bad.shape {
        tensor = match &bad.layout {
            // Another shape's strides could make elements overlap.
            Layout::Strided(_) if onto.shape != bad.shape => tensor.strided(),
            layout => Tensor { layout: layout.clone(), ..tensor },
        };
    }
    tensor.requires_grad |= bad.requires_grad && !good.requires_grad && tensor.is_floating();
    tensor.reshaped(transplant_shape(&good.shape, &bad.shape, &onto.shape))
}

fn transplant_shape(good: &[i64], bad: &[i64], onto: &[i64]) -> Vec<i64> {
    let mut shape = onto.to_vec();
    if good.len() < bad.len() {
        let at = onto.len().saturating_sub(good.len());
        shape.splice(at..at, bad[..bad.len() - good.len()].iter().copied());
    } else if good.len() > bad.len() && bad.len() < 2 {
        shape = bad.to_vec();
    } else if good.len() > bad.len() {
        shape.drain(..(good.len() - bad.len()).min(onto.len()));
    } else {
        for (at, (good, bad)) in good.iter().zip(bad).enumerate().filter(|(_, (good, bad))| good != bad) {
            match shape.get_mut(at.min(onto.len().saturating_sub(1))) {
                Some(size) if *bad != 0 => *size = (*size - good).saturating_add(*bad).max(1),
                Some(size) => *size = 0,
                None => shape.push(*bad),
            }
        }
    }
    shape
}

fn with_elements(good: &[Value], bad: &[Value], onto: &Tensor) -> Tensor {
    let values = overwritten(good, bad, onto.elements(MOST_ELEMENTS).unwrap_or_else(|| onto.values.clone()));
    let overflows = values.iter().any(|value| matches!(value, Value::Int(int) if i32::try_from(*int).is_err()));
    let dtype = if overflows && onto.dtype == "int32" { "int64" } else { &onto.dtype };
    onto.holding(values).cast(dtype)
}

/// `onto`, with the harmful elements where the harmless call differs from them.
fn overwritten(good: &[Value], bad: &[Value], mut onto: Vec<Value>) -> Vec<Value> {
    let differs = |at: &usize| good.is_empty() || good[at % good.len()] != bad[*at];
    let places: Vec<usize> = (0..bad.len()).filter(differs).collect();
    if places.len() == bad.len() && !bad.is_empty() {
        return bad.iter().cycle().take(onto.len()).cloned().collect();
    }
    let last = onto.len().saturating_sub(1);
    for at in places {
        if let Some(slot) = onto.get_mut(if at + 1 == bad.len() { last } else { at.min(last) }) {
            *slot = bad[at].clone();
        }
    }
    onto
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ones(dtype: &str, shape: &[i64]) -> Value {
        Tensor::filled(dtype, shape.into(), Value::Int(1)).into()
    }

    #[test]
    fn an_odd_number_keeps_its_place_in_a_longer_list() {
        let (good, bad) = (Value::ints([2, 8, 3]), Value::ints([-2, 8, 3]));
        assert_eq!(transplant(&good, &bad, &Value::ints([1, 5, 5, 4])), Value::ints([-2, 5, 5, 4]));
        assert_eq!(transplant(&Value::Int(1), &Value::Int(0), &Value::ints([2, 2])), Value::ints([0, 0]));
    }

    #[test]
    fn emptiness_rank_and_dtype_carry_to_other_shapes() {
        let carried = |good, bad, onto| {
            transplant(&good, &bad, &onto).tensor().map(|tensor| (tensor.dtype.clone(), tensor.shape.clone())).unwrap()
        };
        let float = |shape: &[i64]| ones("float32", shape);
        assert_eq!(carried(float(&[3]), float(&[0]), float(&[5, 2])).1, [0, 2]);
        assert_eq!(carried(float(&[2]), float(&[3, 2]), float(&[1, 4])).1, [1, 3, 4]);
        assert_eq!(carried(float(&[2, 2]), float(&[]), float(&[1, 4, 4])).1, [0i64; 0]);
        assert_eq!(carried(float(&[2]), ones("float64", &[2]), float(&[7])), ("float64".into(), vec![7]));
    }
}
