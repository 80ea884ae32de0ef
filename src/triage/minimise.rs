//! Makes trials and scripts smaller for as long as a predicate holds. It knows nothing of bugs.

use anyhow::Result;

use crate::model::{Call, Check, Pass, Setup, Tensor, Trial, Value};
use crate::syntax::Script;

/// Scripts that are run to shorten one.
const MOST_STATEMENT_TRIES: usize = 30;

#[derive(Debug, Clone, Copy)]
pub(crate) struct Budget {
    pub rounds: usize,
    /// Candidates for each trial in each round.
    pub width: usize,
    /// Whether shapes may shrink. A small overrun of a buffer often goes unnoticed.
    pub shapes: bool,
}

/// Shrinks all `trials` in step, so that they share children. `holds` is given each candidate with
/// the place of its trial.
pub(crate) fn minimise(
    trials: &mut [Trial],
    budget: Budget,
    holds: impl Fn(&[usize], &[Trial]) -> Result<Vec<bool>>,
) -> Result<()> {
    let mut refused: Vec<Vec<Step>> = vec![Vec::new(); trials.len()];
    for _ in 0..budget.rounds {
        let mut proposed: Vec<(usize, Step, Call)> = Vec::new();
        for (at, trial) in trials
            .iter()
            .enumerate()
            .filter(|(_, trial)| trial.setup == Setup::Values && !trial.check.as_ref().is_some_and(Check::is_tailored))
        {
            let untried = steps(&trial.focus, budget.shapes).into_iter().filter(|step| !refused[at].contains(step));
            let calls = untried.map(|step| (at, step.applied_to(&trial.focus), step));
            proposed.extend(
                calls
                    .filter(|(_, call, _)| *call != trial.focus)
                    .take(budget.width)
                    .map(|(at, call, step)| (at, step, call)),
            );
        }
        let (places, candidates): (Vec<usize>, Vec<Trial>) =
            proposed.iter().map(|(at, _, call)| (*at, trials[*at].around(call.clone()))).unzip();
        let mut changed = Vec::new();
        for ((at, step, call), holds) in proposed.into_iter().zip(holds(&places, &candidates)?) {
            if !holds {
                refused[at].push(step);
            } else if !changed.contains(&at) {
                trials[at].focus = call;
                changed.push(at);
            }
        }
    }
    Ok(())
}

#[derive(Debug, Clone, PartialEq)]
enum Step {
    /// A few round numbers in place of long runs of ordinary ones.
    Round,
    /// Every dimension of one size to another, since equal sizes often must stay equal.
    Resize(i64, i64),
    Drop(String),
}

/// The largest gains first.
fn steps(call: &Call, shapes: bool) -> Vec<Step> {
    let mut sizes: Vec<i64> =
        call.tensors().iter().flat_map(|tensor| tensor.shape.clone()).filter(|size| shapes && *size > 2).collect();
    sizes.sort_by_key(|size| -size);
    sizes.dedup();
    let options = call.args.iter().filter(|arg| arg.pass == Pass::Keyword).map(|arg| Step::Drop(arg.name.clone()));
    let to_two = sizes.iter().map(|size| Step::Resize(*size, 2));
    let halved = sizes.iter().filter(|size| **size > 5).map(|size| Step::Resize(*size, size / 2));
    [Step::Round].into_iter().chain(to_two).chain(options).chain(halved).collect()
}

impl Step {
    fn applied_to(&self, call: &Call) -> Call {
        match self {
            Self::Round => call.map_tensors(&rounded),
            Self::Resize(from, to) => call.map_tensors(&|tensor| {
                tensor.reshaped(tensor.shape.iter().map(|size| if size == from { *to } else { *size }).collect())
            }),
            Self::Drop(name) => call.with(name, None),
        }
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

/// `source` without the top-level statements that `holds` does not need, tried from the last.
pub(crate) fn minimise_statements(source: &str, holds: impl Fn(&str) -> Result<bool>) -> Result<String> {
    let mut kept = source.to_owned();
    for span in Script::parse(source).statements.into_iter().rev().take(MOST_STATEMENT_TRIES) {
        let shorter = format!("{}{}", &kept[..span.start], kept[span.end..].trim_start_matches([';', ' ', '\n']));
        if holds(&shorter)? {
            kept = shorter;
        }
    }
    Ok(kept)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Arg, Form, Framework};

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
        let budget = Budget { rounds: 20, width: 1, shapes: true };
        minimise(&mut trials, budget, |_, trials| Ok(trials.iter().map(|trial| fails(&trial.focus)).collect()))
            .unwrap();
        assert_eq!(trials[0].focus.tensors()[0].shape, [16, 2, 16]);
        assert_eq!(trials[0].focus.args.len(), 2);
    }

    #[test]
    fn statements_that_the_predicate_does_not_need_go() {
        let holds = |source: &str| Ok(source.contains("a = 1") && source.contains("die(a)"));
        assert_eq!(
            minimise_statements("a = 1\nb = 2\nif b:\n    f()\ndie(a)\nprint(b)\n", holds).unwrap(),
            "a = 1\ndie(a)\n"
        );
    }
}
