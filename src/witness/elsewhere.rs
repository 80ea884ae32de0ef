//! What a call gives where its own process cannot ask: on another release, or under settings that
//! are read at import. The answer becomes part of the check, so the reproducer stands alone.

use anyhow::Result;

use super::{Opinion, consult};
use crate::lab::{Lab, STOCK};
use crate::model::{Answer, Baseline, Check, Settings, Trial, Witness};

#[derive(Clone)]
pub(crate) struct Elsewhere<'a> {
    lab: &'a Lab,
    /// What changes there.
    settings: Settings,
    witness: Witness,
    name: String,
}

impl<'a> Elsewhere<'a> {
    pub(crate) fn release(lab: &'a Lab) -> Self {
        Self { lab, settings: Settings::new(), witness: Witness::Release, name: lab.release.to_string() }
    }

    /// The CPU's other kernels: torch's default ones for its vector ones, or oneDNN switched over.
    pub(crate) fn back_end(lab: &'a Lab, current: &Settings) -> Self {
        let framework = lab.release.framework;
        let switch = framework.kernel_switch().and_then(|switch| current.get(switch));
        let (name, value) = (framework.profile().other_kernels)(switch.map(String::as_str));
        let settings = Settings::from([(name.to_owned(), value.to_owned())]);
        Self { lab, settings, witness: Witness::Device, name: format!("a run with {name}={value}") }
    }

    /// The same release without its plugins.
    pub(crate) fn stock(lab: &'a Lab) -> Self {
        Self {
            lab,
            settings: Settings::from([(STOCK.into(), "1".into())]),
            witness: Witness::Device,
            name: Check::STOCK.into(),
        }
    }

    /// For each trial, the check that holds it to the answer from there, if there is one.
    pub(crate) fn checks(&self, trials: &[Trial]) -> Result<Vec<Option<Check>>> {
        let moved = |trial: &Trial| {
            let mut trial = trial.clone();
            trial.mode.settings.extend(self.settings.clone());
            trial.mode.plugins.retain(|_| !self.settings.contains_key(STOCK));
            (trial, None)
        };
        let check = |answer| Check::Answered { witness: self.witness, by: self.name.clone(), answer };
        Ok(answers(self.lab, trials.iter().map(moved))?.into_iter().map(|answer| answer.map(check)).collect())
    }
}

/// What each trial's call gives, or the baseline beside it on the same operands.
pub(crate) fn answers(
    lab: &Lab,
    asked: impl Iterator<Item = (Trial, Option<Baseline>)>,
) -> Result<Vec<Option<Answer>>> {
    let trials: Vec<Trial> =
        asked.map(|(trial, baseline)| Trial { check: Some(Check::Ask(baseline)), ..trial }).collect();
    let answer = |opinion| match opinion {
        Opinion::Rejected(error) if error.name == "Answer" => serde_json::from_str(&error.message).ok(),
        _ => None,
    };
    Ok(consult(lab, &trials)?.into_iter().map(answer).collect())
}
