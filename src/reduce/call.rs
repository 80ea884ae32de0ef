//! The ways to make one call smaller.

use super::Cut;
use crate::model::{Pass, Setup, Tensor, Trial, Value};

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum CallCut {
    /// A few round numbers in place of long runs of ordinary ones.
    Round,
    /// Every dimension of one size to another, since equal sizes often must stay equal.
    Resize(i64, i64),
    Drop(String),
}

/// A small overrun of a buffer often goes unnoticed, so not every fault lets `shapes` shrink.
pub(crate) fn cuts(trial: &Trial, shapes: bool) -> Vec<CallCut> {
    if trial.setup != Setup::Values || trial.check.as_ref().is_some_and(|check| check.definition().is_tailored) {
        return Vec::new();
    }
    let call = &trial.focus;
    let mut sizes: Vec<i64> =
        call.tensors().iter().flat_map(|tensor| tensor.shape.clone()).filter(|size| shapes && *size > 2).collect();
    sizes.sort_by_key(|size| -size);
    sizes.dedup();
    let options = call.args.iter().filter(|arg| arg.pass == Pass::Keyword).map(|arg| CallCut::Drop(arg.name.clone()));
    let to_two = sizes.iter().map(|size| CallCut::Resize(*size, 2));
    let halved = sizes.iter().filter(|size| **size > 5).map(|size| CallCut::Resize(*size, size / 2));
    [CallCut::Round].into_iter().chain(to_two).chain(options).chain(halved).collect()
}

impl Cut<Trial> for CallCut {
    fn applied_to(&self, trial: &Trial) -> Option<Trial> {
        Some(trial.around(match self {
            Self::Round => trial.focus.map_tensors(&rounded),
            Self::Resize(from, to) => trial.focus.map_tensors(&|tensor| {
                tensor.reshaped(tensor.shape.iter().map(|size| if size == from { *to } else { *size }).collect())
            }),
            Self::Drop(name) => trial.focus.with(name, None),
        }))
    }
}

fn rounded(tensor: &Tensor) -> Tensor {
    let is_ordinary = |value: &Value| matches!(value, Value::Float(number) if number.abs() < 1e4 && (number.abs() > 1e-6 || *number == 0.0));
    let round = |value: &Value| Value::Float((value.number().unwrap_or(0.0) * 100.0).round() / 100.0);
    match tensor.values.iter().all(is_ordinary) {
        true => tensor.holding(tensor.values.iter().take(7).map(round).collect()),
        false => tensor.clone(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Arg, Call, Form, Framework};
    use crate::reduce::{Budget, minimise};

    #[test]
    fn options_go_and_sizes_shrink_while_the_predicate_holds() {
        let arg = |name: &str, value, pass| Arg { name: name.into(), value, pass, init: false };
        let args = vec![
            arg("x", Tensor::filled("float32", vec![64, 9, 64], Value::Int(1)).into(), Pass::Position),
            arg("needed", Value::Int(1), Pass::Keyword),
            arg("idle", Value::Int(1), Pass::Keyword),
        ];
        let mut trials = [Trial::new(Framework::Torch, Call { api: "torch.f".into(), form: Form::Function, args })];
        let fails = |call: &Call| call.value("needed").is_some() && call.tensors()[0].shape[0] >= 16;
        let budget = Budget { rounds: 20, width: 1 };
        minimise(
            &mut trials,
            budget,
            |it| cuts(it, true),
            |_, trials| Ok(trials.iter().map(|trial| fails(&trial.focus)).collect()),
        )
        .unwrap();
        assert_eq!(trials[0].focus.tensors()[0].shape, [16, 2, 16]);
        assert_eq!(trials[0].focus.args.len(), 2);
    }
}
