//! Finds harmless calls next to a failing one. Where they differ from it is the bug's trigger.

use anyhow::Result;

use super::Examiner;
use crate::lab::Purpose;
use crate::model::{Arg, Call, Check, Outcome, Tensor, Trial, Value};
use crate::synthesis::search::{Effort, Problem, solve};
use crate::synthesis::trigger::Trigger;
use crate::synthesis::{binding, repair};
use crate::witness::{Opinion, ordinary, screen};

/// Each is a different reading of what the trigger is.
const MOST_CONTROLS: usize = 3;
const MOST_COMPILED: usize = 4;
/// Beyond this a number is taken to be chosen to overflow something.
const HUGE: f64 = 1e4;

impl Examiner<'_> {
    /// Calls near `trial`'s that return, the closest first.
    pub(crate) fn controls(&self, trial: &Trial) -> Result<Vec<Call>> {
        let bad = &trial.focus;
        let signature = self.catalogue.find(&bad.api).and_then(|api| binding::signature_of(bad, api));
        let outcome = self.lab.outcomes(std::slice::from_ref(trial), Purpose::Search)?.remove(0);
        let message = match &outcome {
            Outcome::Raised(error) => error.message.clone(),
            Outcome::Killed { log, .. } => log.lines().rfind(|line| line.contains("failed")).unwrap_or("").to_owned(),
            _ => String::new(),
        };
        let effort = effort(trial);
        let one_by_one =
            bad.args.iter().flat_map(|arg| defused(arg, bad).into_iter().map(|value| bad.with(&arg.name, Some(value))));
        let all_at_once =
            bad.map_values(|arg| defused(arg, bad).into_iter().next().unwrap_or_else(|| arg.value.clone()));
        // Any change to a call that returns would pass for a control, and name a false trigger.
        let repairs = if outcome == Outcome::Returned {
            Vec::new()
        } else {
            repair::variants(bad, signature, &message, &[]).take(60).collect()
        };
        let mut controls = self.returning(trial, one_by_one.take(effort.width).collect())?;
        for candidates in [&[all_at_once.clone()][..]].into_iter().chain(repairs.chunks(12).take(effort.rounds + 1)) {
            if controls.is_empty() {
                controls = self.returning(trial, candidates.to_vec())?;
            }
        }
        if controls.is_empty() {
            let problem = Problem { start: all_at_once, signature, keep: Vec::new() };
            controls.extend(
                solve(self.lab, trial, &[problem], effort)?.into_iter().filter_map(|solution| solution.result.ok()),
            );
        }
        let mut blamed: Vec<Vec<String>> = Vec::new();
        controls.retain(|control| {
            let names: Vec<String> =
                Trigger::between(control, bad).into_iter().map(|trigger| trigger.argument).collect();
            let is_new = !blamed.contains(&names);
            blamed.push(names);
            is_new
        });
        controls.truncate(MOST_CONTROLS);
        Ok(controls)
    }

    /// Calls near a compiled program's culprit that work, with and without the compiler.
    pub(super) fn compiled_controls(&self, trial: &Trial) -> Result<Vec<Call>> {
        let (bad, eager) = (&trial.focus, trial.checked_by(None));
        if self.returning(&eager, vec![bad.clone()])?.is_empty() {
            return self.controls(&eager);
        }
        let defused =
            bad.args.iter().filter_map(|arg| Some(bad.with(&arg.name, Some(defused(arg, bad).into_iter().next()?))));
        let mut calls = self.returning(&eager, defused.chain(ordinary::variants(bad, &Check::Compiled)).collect())?;
        calls.truncate(MOST_COMPILED);
        let opinions = screen(self.lab, &calls.iter().map(|call| trial.around(call.clone())).collect::<Vec<_>>())?;
        Ok(calls
            .into_iter()
            .zip(opinions)
            .filter(|(_, opinion)| *opinion == Opinion::Accepts)
            .map(|(call, _)| call)
            .collect())
    }

    fn returning(&self, trial: &Trial, calls: Vec<Call>) -> Result<Vec<Call>> {
        let trials: Vec<Trial> = calls.into_iter().map(|call| trial.around(call)).collect();
        let outcomes = self.lab.outcomes(&trials, Purpose::Search)?;
        Ok(trials
            .into_iter()
            .zip(outcomes)
            .filter(|(_, outcome)| *outcome == Outcome::Returned)
            .map(|(trial, _)| trial.focus)
            .collect())
    }
}

/// A whole script costs a thousand times a bare call.
pub(crate) fn effort(trial: &Trial) -> Effort {
    if trial.setup.is_data() { Effort { rounds: 4, width: 32 } } else { Effort { rounds: 0, width: 4 } }
}

/// Ordinary values for an argument that holds an extreme one.
fn defused(arg: &Arg, call: &Call) -> Vec<Value> {
    let value = &arg.value;
    let is_extreme = |scalar: &Value| scalar.number().is_some_and(|number| number.is_nan() || number.abs() >= HUGE);
    let is_odd = |scalar: &Value| {
        let is_plain_zero = *scalar == Value::Int(0) && value.tensors().is_empty();
        is_extreme(scalar)
            || is_plain_zero
            || matches!(scalar, Value::Int(..0))
            || (value.tensors().is_empty() && scalar.number().is_some_and(|number| number < 0.0))
    };
    let replaced = |which: &dyn Fn(&Value) -> bool, by: &dyn Fn(&Value) -> f64| {
        value.map_scalars(&mut |scalar| match scalar {
            Value::Int(_) if which(scalar) => Value::Int(by(scalar) as i128),
            Value::Float(_) | Value::Complex(..) if which(scalar) => Value::Float(by(scalar)),
            _ => scalar.clone(),
        })
    };
    let mut found = Vec::new();
    for which in [&is_extreme as &dyn Fn(&Value) -> bool, &is_odd] {
        found.push(replaced(which, &|_| 1.0));
        found.push(replaced(which, &|scalar| {
            scalar.number().map(f64::abs).filter(|size| *size > 0.0 && *size < HUGE).unwrap_or(2.0)
        }));
        found.push(replaced(which, &|_| 0.0));
    }
    if value.items().is_some_and(<[Value]>::is_empty) {
        found.extend([1, 2].map(|length| value.with_items(vec![Value::Int(1); length])));
    }
    let is_odd_size = |size: i64| size == 0 || size as f64 >= HUGE;
    if value.tensors().iter().any(|tensor| tensor.shape.iter().copied().any(is_odd_size)) {
        let sizes =
            call.tensors().into_iter().flat_map(|tensor| tensor.shape.clone()).filter(|size| !is_odd_size(*size));
        for ordinary in [1, 2].into_iter().chain(sizes).take(6) {
            let resized = |tensor: &Tensor| {
                tensor.reshaped(
                    tensor.shape.iter().map(|size| if is_odd_size(*size) { ordinary } else { *size }).collect(),
                )
            };
            found.push(value.map_tensors(&resized));
        }
    }
    let mut distinct: Vec<Value> = Vec::new();
    for candidate in found {
        distinct.extend((candidate != *value && !distinct.contains(&candidate)).then_some(candidate));
    }
    distinct
}
