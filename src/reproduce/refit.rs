//! Fits one call's check to other calls: its controls, and its siblings' tests.

use anyhow::Result;

use super::Examiner;
use crate::checks::fitted;
use crate::model::{Baseline, BugKind, Call, Check, Follow, Mode, Setup, Trial, Witness};
use crate::witness::elsewhere::Elsewhere;
use crate::witness::{Opinion, consult, ordinary};

impl Examiner<'_> {
    /// Harmless trials near `trial` that its check accepts, the closest first.
    pub(crate) fn checked_controls(&self, trial: &Trial) -> Result<Vec<Trial>> {
        let Some(check) = &trial.check else { return Ok(Vec::new()) };
        let calls = match check {
            Check::Compiled => {
                return Ok(self.compiled_controls(trial)?.into_iter().map(|call| trial.around(call)).collect());
            }
            Check::Time { baseline: Baseline::Twin(twin), .. }
            | Check::Peak { baseline: Some(Baseline::Twin(twin)), .. } => vec![twin.clone()],
            _ if check.for_control().as_ref() != Some(check) => vec![trial.focus.clone()],
            _ => ordinary::variants(&trial.focus, check),
        };
        let candidates: Vec<Trial> =
            self.as_controls(trial, &calls.iter().collect::<Vec<_>>())?.into_iter().flatten().collect();
        let opinions = consult(self.lab, &candidates)?;
        let accepted: Vec<Trial> = candidates
            .into_iter()
            .zip(opinions)
            .filter(|(_, opinion)| *opinion == Opinion::Accepts)
            .map(|(trial, _)| trial)
            .collect();
        if accepted.is_empty() && check.kind("") == BugKind::Status {
            // The trigger is an option with an ordinary value, which only a search finds.
            return Ok(self.controls(trial)?.into_iter().map(|call| trial.around(call)).collect());
        }
        // A plugin's own operator may well be wrong on every input.
        if accepted.is_empty() && self.lab.plugins()?.operators.contains_key(&trial.focus.api) {
            return Ok(vec![plain(trial)]);
        }
        Ok(accepted)
    }

    pub(crate) fn as_controls(&self, model: &Trial, calls: &[&Call]) -> Result<Vec<Option<Trial>>> {
        let check = model.check.as_ref().and_then(Check::for_control);
        match check.filter(|check| !matches!(check, Check::OptionNan(_))) {
            // Compiling a control is worth its cost only once the test has failed.
            Some(Check::Compiled) => {
                Ok(calls.iter().map(|call| Some(model.around((*call).clone()).checked_by(None))).collect())
            }
            Some(check) => self
                .refitted(&model.checked_by(Some(check)), &calls.iter().map(|call| (*call, *call)).collect::<Vec<_>>()),
            // These checks hold a harmless twin of their own, so it is enough that the call works.
            None => Ok(calls.iter().map(|call| Some(plain(model).around((*call).clone()))).collect()),
        }
    }

    /// Each test under `model`'s check, with the check's twin or reference rewritten for it.
    /// Beside each test is its control.
    pub(crate) fn refitted(&self, model: &Trial, calls: &[(&Call, &Call)]) -> Result<Vec<Option<Trial>>> {
        let Some(check) = &model.check else {
            return Ok(calls.iter().map(|(test, _)| Some(model.around((*test).clone()))).collect());
        };
        let fit = |(test, control): &(&Call, &Call)| {
            let check = (check.definition().for_other_call)(check, &model.focus, test, control);
            fitted(&model.around((*test).clone()), &check)
        };
        let mut trials: Vec<Option<Trial>> = calls.iter().map(fit).collect();
        let present: Vec<Trial> = trials.iter().flatten().cloned().collect();
        let checks = match (check, self.base) {
            (Check::Answered { witness: Witness::Release, .. }, Some(base)) => {
                Elsewhere::release(base).checks(&present)?
            }
            _ if check.is_against_stock() => Elsewhere::stock(self.lab).checks(&present)?,
            (Check::Answered { .. }, _) => Elsewhere::back_end(self.lab, &model.mode.settings).checks(&present)?,
            _ => return Ok(trials),
        };
        for (slot, check) in trials.iter_mut().filter(|slot| slot.is_some()).zip(checks) {
            *slot = slot.as_ref().zip(check).map(|(trial, check)| trial.checked_by(Some(check)));
        }
        Ok(trials)
    }
}

/// The call alone: eager, with nothing after it and no check.
pub(crate) fn plain(trial: &Trial) -> Trial {
    let mode = Mode { compiled: false, ..trial.mode.clone() };
    Trial { setup: Setup::Values, follow: Follow::Nothing, check: None, mode, ..trial.clone() }
}
