//! Valid calls with empty operands. Kernels return early for those, and a compiler's rules must do so too.

use anyhow::Result;
use fastrand::Rng;

use super::Fuzzer;
use super::mutate::with_size;
use crate::model::{Call, Tensor, Value};

const MOST_ARGUMENTS: usize = 3;

impl Fuzzer<'_> {
    /// The empty forms of `calls` for which eager execution returns.
    pub(super) fn emptied<'c>(&self, calls: impl Iterator<Item = &'c Call>, rng: &mut Rng) -> Result<Vec<Call>> {
        self.telling(calls.flat_map(|call| empty_forms(call, rng)).collect(), false)
    }
}

/// With one size 0 wherever it stands. Among several operands, also with each alone empty: in its own dtype, and
/// as an empty list becomes a tensor.
fn empty_forms(call: &Call, rng: &mut Rng) -> Vec<Call> {
    let sizes = Vec::from_iter(call.operands().iter().flat_map(|tensor| tensor.shape.clone()));
    let mut forms = Vec::from_iter(rng.choice(sizes).and_then(|size| with_size(call, size, 0, false)));
    let operands =
        call.args.iter().filter_map(|arg| Some((&arg.name, arg.value.tensor().filter(|it| it.is_operand())?)));
    for (name, tensor) in operands.take(if call.operands().len() > 1 { MOST_ARGUMENTS } else { 0 }) {
        let shape = [0].iter().chain(tensor.shape.iter().skip(1)).copied().collect();
        let plain = Tensor::filled("float32", vec![0], Value::Float(0.0));
        forms.extend([tensor.reshaped(shape), plain].map(|empty| call.with(name, Some(empty.into()))));
    }
    forms.dedup();
    forms
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn every_form_has_an_empty_operand_and_each_operand_is_empty_alone() {
        let arg =
            |name, dtype| json!({"name": name, "value": {"tensor": {"dtype": dtype, "shape": [2, 3], "values": [1]}}});
        let args = [arg("input", "float64"), arg("index", "int64")];
        let call: Call = serde_json::from_value(json!({"api": "torch.f", "args": args})).unwrap();
        let outline = |call: &Call| Vec::from_iter(call.tensors().iter().map(|it| (it.dtype.clone(), it.size())));
        let forms = Vec::from_iter(empty_forms(&call, &mut Rng::with_seed(0)).iter().map(outline));
        assert!(forms.iter().all(|form| form.iter().any(|(_, size)| *size == 0)));
        for index in ["int64", "float32"] {
            assert!(forms.contains(&vec![("float64".into(), 6), (index.into(), 0)]), "{forms:?}");
        }
    }
}
