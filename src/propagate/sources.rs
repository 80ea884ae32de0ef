//! Finds what the trigger of the culprit's fault is.

use anyhow::Result;

use super::Search;
use super::rewrite::Source;
use crate::lab::Purpose;
use crate::model::{Call, Pass, Setup, Symptom, Trial, Value};
use crate::synthesis::trigger::Trigger;

const MOST_READINGS: usize = 3;
const MOST_OPTIONS: usize = 4;

impl Search<'_> {
    /// The culprit's call, and the call inside it that fails: the raw op under a wrapper, or the
    /// function under a module. The inner one has the arguments that its own kind of API takes.
    pub(super) fn sources(&self, trial: &Trial) -> Result<Vec<Source<'_>>> {
        let controls = match trial.check {
            Some(_) => {
                self.checked_controls(trial)?.into_iter().take(MOST_READINGS).map(|control| control.focus).collect()
            }
            None => self.controls(trial)?,
        };
        let mut readings = vec![(trial.focus.clone(), controls)];
        if let Some(inner) = self.inner_calls(trial, false)?.pop() {
            // What the culprit's controls pass down is the surest control for the inner call.
            let mut controls = Vec::new();
            for control in &readings[0].1 {
                let passed_down = self.inner_calls(&trial.around(control.clone()), true)?;
                controls.extend(passed_down.into_iter().find(|call| call.api == inner.api));
            }
            if controls.is_empty() {
                controls = self.controls(&trial.around(inner.clone()))?;
            }
            readings.push((inner, controls));
        }
        let mut sources = Vec::new();
        for (bad, mut controls) in readings {
            let Some(api) = self.index.catalogue.find(&bad.api) else { continue };
            controls.extend(controls.is_empty().then(|| bad.clone()));
            for control in controls {
                let triggers = Trigger::between(&control, &bad);
                tracing::debug!(api = api.name, triggers = ?triggers.iter().map(|trigger| &trigger.argument).collect::<Vec<_>>(), "source");
                sources.push(Source { api, triggers, bad: bad.clone(), control });
            }
        }
        Ok(sources)
    }

    /// The other APIs that `trial`'s call calls and that return, or that do not; outermost first.
    fn inner_calls(&self, trial: &Trial, returned: bool) -> Result<Vec<Call>> {
        if trial.setup != Setup::Values || trial.check.is_some() {
            return Ok(Vec::new());
        }
        let catalogue = &self.index.catalogue;
        let once = Trial { repeated: false, ..trial.clone() };
        let ran = self.lab.trials(&[once], Purpose::Test, Some(&catalogue.recording(4)), &[])?.remove(0);
        let calls =
            ran.calls.iter().filter(|seen| seen.returned == returned).filter_map(|seen| catalogue.bind(&seen.call));
        Ok(calls
            .filter(|call| call.api != trial.focus.api && call.is_portable() && !call.tensors().is_empty())
            .collect())
    }

    /// The culprit's options without which `symptom` is gone.
    pub(super) fn needed_options(&self, trial: &Trial, symptom: &Symptom) -> Result<Vec<String>> {
        let signatures = self.index.catalogue.find(&trial.focus.api).map_or(&[][..], |api| &api.signatures);
        let is_optional = |name: &str| signatures.iter().any(|it| it.param(name).is_none_or(|param| param.optional));
        let options = trial.focus.args.iter().filter(|arg| arg.pass == Pass::Keyword && arg.value.tensors().is_empty());
        let options = options.filter(|arg| arg.value != Value::Text("cpu".into()));
        let names: Vec<String> =
            options.map(|arg| arg.name.clone()).filter(|name| is_optional(name)).take(MOST_OPTIONS).collect();
        // A program has been reduced already, and the others are too dear to ask.
        if trial.setup != Setup::Values
            || trial.check.as_ref().is_some_and(|it| it.definition().is_tailored)
            || *symptom == Symptom::Hang
        {
            return Ok(names);
        }
        let without: Vec<Trial> = names.iter().map(|name| trial.around(trial.focus.with(name, None))).collect();
        let opinions = names.into_iter().zip(self.opinions(&without)?);
        Ok(opinions.filter(|(_, opinion)| opinion.symptom() != Some(symptom)).map(|(name, _)| name).collect())
    }

    /// `trial` with samples of its large tensors, unless `symptom` needs every element.
    pub(super) fn lightened(&self, trial: &Trial, symptom: Option<&Symptom>) -> Result<Trial> {
        let light = trial.around(trial.focus.sampled());
        let Some(symptom) = symptom.filter(|_| light != *trial) else { return Ok(light) };
        let is_enough = self.opinions(std::slice::from_ref(&light))?[0].symptom() == Some(symptom);
        Ok(if is_enough { light } else { trial.clone() })
    }
}
