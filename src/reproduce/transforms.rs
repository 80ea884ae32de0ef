//! Faults under transforms that compile nothing: from a script to the call that shows them, where one does.

use anyhow::Result;

use super::{Evidence, Examiner, Fault};
use crate::checks::{fitted, nesting};
use crate::model::{Check, Claim, Nesting, Symptom, Trial};
use crate::witness::{Opinion, consult};

/// The script's calls that are put under its transform, one by one.
const MOST_CALLS: usize = 24;

impl Examiner<'_> {
    /// A twin run's fault in one of the script's calls, under the same transform.
    pub(crate) fn fault_in_call(&self, whole: &Fault, check: &Check) -> Result<Option<Fault>> {
        let trace = self.trace()?;
        let mut trials: Vec<Trial> = Vec::new();
        for trial in trace.named.iter().chain(&trace.calls).filter_map(|seen| fitted(&self.lifted(&seen.call)?, check))
        {
            trials.extend((!trials.contains(&trial) && trials.len() < MOST_CALLS).then_some(trial));
        }
        for (trial, opinion) in trials.iter().zip(consult(self.lab, &trials)?) {
            if opinion.is_like(&whole.symptom, &whole.detail)
                && let Ok(fault) = self.fault(trial, &whole.symptom, &opinion.detail())?
            {
                return Ok(Some(Fault { twin: whole.twin.clone(), ..fault }));
            }
        }
        Ok(None)
    }

    /// A wrong derivative of one of the script's functions, where that of each call in it is right.
    pub(super) fn fault_in_differentiated_function(&self) -> Result<Option<Fault>> {
        let is_about_values = matches!(self.case.claim, Claim::Value | Claim::Unstated) && !self.case.compiles();
        let Some(nesting @ Nesting { functional: true, .. }) = nesting(self.case).filter(|_| is_about_values) else {
            return Ok(None);
        };
        let trial = self.whole_script(Check::Derivatives(nesting));
        Ok(match consult(self.lab, std::slice::from_ref(&trial))?.remove(0) {
            Opinion::Objects(symptom @ Symptom::Wrong { .. }, detail) => {
                let evidence = Evidence::Check { trial, control: None };
                Some(Fault { api: self.guessed_api(), symptom, detail, evidence, twin: None, set_aside: None })
            }
            _ => None,
        })
    }
}
