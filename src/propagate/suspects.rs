//! Takes a fuzzer's suspects through the triage and the propagation that a report gets.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::Hunter;
use crate::lab::Purpose;
use crate::model::{Affected, BugKind, Case, Check, Claim, Setup, Sibling, Stage, Symptom, Trial};
use crate::render::program;
use crate::reproduce::{Evidence, Examiner, Fault, Hit, Role};
use crate::witness::{Opinion, consult, shares_graphs, survival};

/// A trial that a witness may object to, and a harmless one that it should accept.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Suspect {
    pub trial: Trial,
    pub control: Trial,
}

type Confirmed = (Symptom, Affected);

impl Hunter<'_> {
    /// For each suspect, the bug that new interpreters show, if its control passes.
    pub(crate) fn confirm(&self, suspects: &[&Suspect]) -> Result<Vec<Option<Confirmed>>> {
        let controls = consult(self.lab, &suspects.iter().map(|suspect| suspect.control.clone()).collect::<Vec<_>>())?;
        let sound = (0..suspects.len()).filter(|at| controls[*at] == Opinion::Accepts);
        let (checked, crashes): (Vec<usize>, Vec<usize>) = sound.partition(|at| suspects[*at].trial.check.is_some());
        let mut hits: Vec<Option<Hit>> = suspects.iter().map(|_| None).collect();
        let case = self.without_report(Claim::Crash);
        let search = self.search(&case, &[]);
        let (mut places, mut raw) = (Vec::new(), Vec::new());
        for at in crashes {
            if let Some(symptom) = self.crash_alone(&suspects[at].trial)? {
                places.push(at);
                raw.push((suspects[at].trial.clone(), symptom));
            }
        }
        for (at, mut hit) in places.into_iter().zip(search.confirmed_all(&raw, Role::Straggler)?) {
            hit.iter_mut().for_each(|hit| hit.affected.control = Some(suspects[at].control.clone()));
            hits[at] = hit;
        }
        let opinions = consult(self.lab, &checked.iter().map(|at| suspects[*at].trial.clone()).collect::<Vec<_>>())?;
        let (places, raw): (Vec<usize>, Vec<_>) = (checked.iter().zip(opinions))
            .filter_map(|(at, opinion)| match opinion {
                Opinion::Objects(symptom @ Symptom::Wrong { .. }, _) => {
                    Some((*at, (suspects[*at].trial.clone(), Some(suspects[*at].control.clone()), symptom)))
                }
                _ => None,
            })
            .unzip();
        places.into_iter().zip(search.confirmed_checks(raw)?).for_each(|(at, hit)| hits[at] = hit);
        Ok(hits.into_iter().map(|hit| hit.map(|hit| (hit.symptom, hit.affected))).collect())
    }

    /// The bug in the first of `trials` whose twin run objects, reduced and with its stage. A simpler trial may
    /// differ in another way, so `counts` is asked about each objection, and told whether the trial is reduced.
    pub(crate) fn confirm_compiled(
        &self,
        trials: &[Trial],
        counts: impl Fn(&Trial, &str, bool) -> bool,
    ) -> Result<Option<Confirmed>> {
        for trial in trials {
            let code = program::source(std::slice::from_ref(trial), true).into_script();
            let opinion = consult(self.lab, std::slice::from_ref(trial))?.remove(0);
            tracing::debug!(?opinion, code, "run alone");
            let Opinion::Objects(symptom, detail) = opinion else { continue };
            if !counts(trial, &detail, false) {
                continue;
            }
            let case = Case { code, ..self.without_report(Claim::Value) };
            let examiner = Examiner { starts_compilers: false, ..self.search(&case, &[]).examiner };
            let (api, evidence) = (trial.focus.api.clone(), Evidence::Check { trial: trial.clone(), control: None });
            let fault = Fault { api, symptom, detail, evidence, twin: Some(Check::Compiled), set_aside: None };
            // A generated program's intermediate values are made up. Only with the true ones can a step be left out.
            let has_links = trial.program().is_some_and(|program| program.steps.len() > 1);
            let recorded = if has_links { examiner.fault_in_program(&fault)? } else { None };
            let (fault, quickest) = recorded.map_or_else(|| examiner.narrowed(trial.clone(), &fault), Ok)?;
            if !counts(&quickest, &fault.detail, true) {
                continue;
            }
            let Some(Hit { symptom, mut affected, .. }) = examiner.confirmed_fault(&fault)? else { return Ok(None) };
            let is_one_call = quickest.program().is_some_and(|program| program.steps.len() == 1);
            // Finding the pass takes many compilations, and one call's wrong value already names the place.
            let is_placed = is_one_call && symptom.kind() != BugKind::Status && !fault.detail.starts_with("shares");
            (affected.stage, affected.pass) = match is_placed && shares_graphs(&quickest) {
                true => (Some(Stage::Inductor), None),
                false => examiner.stage(&fault)?,
            };
            if is_one_call && affected.set_aside.is_none() {
                let alone = Affected { trial: Some(Trial { setup: Setup::Values, ..quickest }), ..affected.clone() };
                affected.set_aside = self.rules.reason(trial.framework, &symptom, &alone);
            }
            return Ok(Some((symptom, affected)));
        }
        Ok(None)
    }

    /// The siblings that a confirmed trial's fault carries to, beside the `known` ones, and all that were tried.
    pub(crate) fn spread(
        &self,
        trial: &Trial,
        symptom: &Symptom,
        known: &[String],
    ) -> Result<(Vec<Confirmed>, Vec<Sibling>)> {
        let claim = match (&trial.check, symptom.kind()) {
            (None, _) => Claim::Crash,
            (_, BugKind::Status) => Claim::MissingCheck,
            _ => Claim::Value,
        };
        let family = self.family(&self.without_report(claim), trial, Some((symptom, "")), known)?;
        Ok((family.hits.into_iter().map(|hit| (hit.symptom, hit.affected)).collect(), family.siblings))
    }

    /// It died among other calls, perhaps of their damage, so it must first die alone.
    fn crash_alone(&self, trial: &Trial) -> Result<Option<Symptom>> {
        let outcome = self.lab.outcomes(&[Trial { repeated: true, ..trial.clone() }], Purpose::Test)?.remove(0);
        tracing::debug!(api = trial.focus.api, %outcome, "run alone");
        Ok(survival::objection(&outcome, false))
    }

    fn without_report(&self, claim: Claim) -> Case {
        let framework = self.lab.release.framework;
        Case { settings: framework.settings(), ..Case::new(framework, String::new(), claim) }
    }
}
