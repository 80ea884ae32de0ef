//! Chooses how a trial is written.

use super::source::Source;
use super::{call, check, program, twin};
use crate::model::{Check, Setup, Trial};

/// How often a repeated trial makes its call.
pub(crate) const REPEATS: usize = 20;

pub(crate) fn source(trial: &Trial) -> Source {
    match (&trial.check, &trial.setup) {
        (Some(Check::Compiled), Setup::Values | Setup::Program(_) | Setup::Whole(_)) => {
            twin::of(trial, twin::Task::Judge(None))
        }
        (Some(check), Setup::Whole(_)) if trial.framework.profile().harnesses.iter().any(|it| it.check == *check) => {
            twin::of(trial, twin::Task::Judge(None))
        }
        (Some(check), Setup::Values | Setup::Whole(_)) => check::checked(trial, check),
        (_, Setup::Values) => call::alone(trial),
        (_, Setup::Program(_)) => program::source(std::slice::from_ref(trial), false),
        (_, Setup::Script { before, after, expressions }) => call::in_script(trial, before, after, expressions),
        (_, Setup::Whole(script)) => Source::Whole(script.clone()),
    }
}
