//! Rewrites the culprit's trial for each sibling, and judges it against a control.

use anyhow::Result;

use super::control::effort;
use super::trigger::Trigger;
use super::{Chase, Hit};
use crate::lab::{Care, parallel_map};
use crate::model::{Api, Call, Claim, Follow, Kind, Outcome, Setup, Sibling, Symptom, Trial, Value, Verdict};
use crate::synthesis::search::{Problem, solve};
use crate::synthesis::{Draft, drafts};

/// Each costs a run of the report's whole script, or several.
const MOST_IN_PLACE: usize = 8;
/// Tests run for one sibling.
const MOST_TESTS: usize = 8;
/// With this many siblings raising the report's exception, and most of them, it is a rule.
const CONVENTION: usize = 6;

#[derive(Default)]
pub(super) struct Family {
    pub siblings: Vec<Sibling>,
    pub hits: Vec<Hit>,
    /// The culprit's own.
    pub control: Option<Trial>,
}

/// A failing call, and one reading of what is wrong with it.
struct Source<'a> {
    api: &'a Api,
    bad: Call,
    control: Call,
    triggers: Vec<Trigger>,
}

/// A sibling's harmless call, which returned, and the same with the trigger.
#[derive(Clone, PartialEq)]
struct Pair {
    control: Call,
    test: Call,
}

struct Attempt<'a> {
    api: &'a Api,
    pairs: Vec<Pair>,
    /// Why there is no pair, or how the first test ended.
    detail: String,
    is_judged: bool,
    hit: Option<Hit>,
}

impl Chase<'_> {
    pub(super) fn family(&self, trial: &Trial) -> Result<Family> {
        let sources = self.sources(trial)?;
        let Some(first) = sources.first() else { return Ok(Family::default()) };
        let usable = |api: &Api| {
            let example = self.index.seeds(&api.name).first();
            sources.iter().any(|source| !drafts(&source.bad, source.api, api, example).is_empty())
        };
        let mut candidates: Vec<&Api> =
            sources.iter().map(|source| source.api).filter(|api| api.name != first.api.name).collect();
        candidates.dedup_by_key(|api| &api.name);
        for api in self.index.siblings(first.api, usable) {
            candidates.extend((!candidates.contains(&api)).then_some(api));
        }
        candidates.truncate(if trial.setup == Setup::Values {
            self.config.siblings
        } else {
            self.config.siblings.min(MOST_IN_PLACE)
        });
        let attempts = self.attempt(trial, &sources, &candidates)?;

        let raising = attempts
            .iter()
            .filter(|attempt| matches!(attempt.hit, Some(Hit { symptom: Symptom::Exception { .. }, .. })))
            .count();
        let is_convention =
            raising >= CONVENTION && 2 * raising > attempts.iter().filter(|attempt| attempt.is_judged).count();
        let control = (!first.triggers.is_empty()).then(|| trial.around(first.control.clone()));
        let mut family = Family { control, ..Family::default() };
        for Attempt { api, detail, is_judged, hit, .. } in attempts {
            let is_expected = is_convention && matches!(hit, Some(Hit { symptom: Symptom::Exception { .. }, .. }));
            family.siblings.push(Sibling {
                api: api.name.clone(),
                aliases: api.aliases.clone(),
                private: api.private,
                verdict: match (&hit, is_judged) {
                    (Some(_), _) => Verdict::Affected,
                    (None, true) => Verdict::Unaffected,
                    (None, false) => Verdict::Inconclusive,
                },
                detail,
                set_aside: is_expected.then(|| "most similar APIs reject this input in the same words".to_owned()),
                reproducer: hit.as_ref().map(|hit| hit.affected.reproducer.clone()),
            });
            family.hits.extend(hit.filter(|_| !is_expected));
        }
        family.siblings.sort_by_key(|sibling| sibling.verdict);
        Ok(family)
    }

    /// The culprit's call, and the call inside it that fails: the raw op under a wrapper, or the
    /// function under a module. The inner one has the arguments that its own kind of API takes.
    fn sources(&self, trial: &Trial) -> Result<Vec<Source<'_>>> {
        let catalogue = &self.index.catalogue;
        let mut trials = vec![trial.clone()];
        if trial.setup == Setup::Values && !trial.mode.compiled {
            let once = Trial { repeated: false, ..trial.clone() };
            let ran = self.lab.trials(&[once], Care::Test, Some(&catalogue.recording(4)))?.remove(0);
            let inner = ran.calls.iter().filter(|seen| !seen.returned).filter_map(|seen| catalogue.bind(&seen.call));
            let takes_all =
                |call: &Call| call.api != trial.focus.api && call.is_portable() && !call.tensors().is_empty();
            trials.extend(inner.filter(takes_all).next_back().map(|call| trial.around(call)));
        }
        let mut sources = Vec::new();
        for trial in trials {
            let Some(api) = catalogue.find(&trial.focus.api) else { continue };
            let mut controls = self.controls(&trial)?;
            tracing::debug!(call = ?crate::lab::snippet(&trial), controls = controls.len(), "source");
            if controls.is_empty() {
                controls.push(trial.focus.clone());
            }
            for control in controls {
                sources.push(Source {
                    api,
                    triggers: Trigger::between(&control, &trial.focus),
                    bad: trial.focus.clone(),
                    control,
                });
            }
        }
        Ok(sources)
    }

    fn attempt<'a>(&self, trial: &Trial, sources: &[Source], candidates: &[&'a Api]) -> Result<Vec<Attempt<'a>>> {
        let new = |api: &&'a Api| Attempt {
            api,
            pairs: Vec::new(),
            detail: "it takes nothing like the trigger".into(),
            is_judged: false,
            hit: None,
        };
        let mut attempts: Vec<Attempt> = candidates.iter().map(new).collect();
        self.pair(trial, sources, &mut attempts)?;
        // In waves, since a test that crashes costs a child and the first is usually enough.
        for wave in 0..MOST_TESTS {
            let mut due: Vec<&mut Attempt> =
                attempts.iter_mut().filter(|attempt| attempt.hit.is_none() && wave < attempt.pairs.len()).collect();
            let tests: Vec<Trial> = due.iter().map(|attempt| trial.around(attempt.pairs[wave].test.clone())).collect();
            let outcomes =
                self.lab.outcomes(&tests, if self.case.claim == Claim::Hang { Care::Patient } else { Care::Test })?;
            parallel_map(due.iter_mut().zip(tests).zip(outcomes), self.lab.workers(), |((attempt, test), outcome)| {
                tracing::debug!(call = ?crate::lab::snippet(&test), %outcome, "test");
                self.judge_test(attempt, wave, &test, &outcome)
            })?;
        }
        Ok(attempts)
    }

    fn judge_test(&self, attempt: &mut Attempt, wave: usize, test: &Trial, outcome: &Outcome) -> Result<()> {
        let Some(symptom) = self.judge.objection(outcome) else {
            if !attempt.is_judged && !attempt.detail.ends_with("interpreters") {
                attempt.is_judged = matches!(outcome, Outcome::Returned | Outcome::Raised(_));
                attempt.detail = outcome.to_string();
            }
            return Ok(());
        };
        if matches!(symptom, Symptom::Exception { .. }) && test.follow == Follow::Backward {
            // The report is about a gradient; refusing the input outright is another matter.
            let forward = Trial { follow: Follow::Nothing, ..test.clone() };
            if self.lab.outcomes(&[forward], Care::Search)? != [Outcome::Returned] {
                (attempt.is_judged, attempt.detail) = (true, outcome.to_string());
                return Ok(());
            }
        }
        attempt.hit = self.confirmed(&attempt.api.name, Some(test), &symptom)?;
        attempt.is_judged = attempt.hit.is_some();
        match &mut attempt.hit {
            Some(hit) => {
                hit.affected.control = Some(test.around(attempt.pairs[wave].control.clone()));
                attempt.detail = symptom.to_string();
            }
            None => attempt.detail = format!("{symptom}, but not in new interpreters"),
        }
        Ok(())
    }

    /// Gives each attempt its controls and tests: from the report's own arguments first, and from
    /// the sibling's seed where those cannot be made to work.
    fn pair(&self, trial: &Trial, sources: &[Source], attempts: &mut [Attempt]) -> Result<()> {
        let mut rewrites: Vec<(usize, &Source, Draft, Call)> = Vec::new();
        for (at, attempt) in attempts.iter().enumerate() {
            let example = self.index.seeds(&attempt.api.name).first();
            for source in sources {
                let harmless = drafts(&source.control, source.api, attempt.api, example);
                for draft in drafts(&source.bad, source.api, attempt.api, example) {
                    let control = harmless.iter().find(|control| std::ptr::eq(control.signature, draft.signature));
                    if let Some(control) =
                        control.filter(|_| source.triggers.is_empty() || !tests(source, &draft, &draft.call).is_empty())
                    {
                        rewrites.push((at, source, draft, control.call.clone()));
                    }
                }
            }
        }
        let problems: Vec<Problem> = (rewrites.iter())
            .map(|(_, source, draft, control)| {
                let keep =
                    source.triggers.iter().filter_map(|trigger| Some(draft.route(&trigger.argument)?.name.clone()));
                Problem { start: control.clone(), signature: Some(draft.signature), keep: keep.collect() }
            })
            .collect();
        let solved = solve(self.lab, trial, &problems, effort(trial))?;
        for ((at, source, draft, _), control) in rewrites.iter().zip(&solved) {
            let attempt = &mut attempts[*at];
            match control {
                Ok(control) => attempt.add(control, tests(source, draft, control)),
                Err(outcome) => attempt.detail = format!("its control fails: {outcome}"),
            }
        }
        // Repair may have removed something that the bug needs, so the plain rewrite is tried too.
        for (at, _, draft, _) in &rewrites {
            if let Some(control) =
                rewrites.iter().zip(&solved).find_map(|((of, ..), control)| control.as_ref().ok().filter(|_| of == at))
            {
                attempts[*at].add(control, vec![draft.call.clone()]);
            }
        }
        Ok(())
    }
}

impl Attempt<'_> {
    fn add(&mut self, control: &Call, tests: Vec<Call>) {
        for test in tests {
            if !self.pairs.iter().any(|pair| pair.test == test) {
                self.pairs.push(Pair { control: control.clone(), test });
            }
        }
    }
}

/// `control` with the source's triggers on the parameters that `draft` sends them to.
fn tests(source: &Source, draft: &Draft, control: &Call) -> Vec<Call> {
    let mut test = None;
    for trigger in &source.triggers {
        let current = test.as_ref().unwrap_or(control);
        if let Some(param) = draft.route(&trigger.argument) {
            // Without a harmless value to compare with, the draft's is at least of the right rank.
            let value = match (&trigger.harmless, draft.call.value(&param.name)) {
                (None, Some(fitted)) => fitted.clone(),
                _ => trigger.applied_to(current.value(&param.name)),
            };
            test = Some(draft.with(current, param, value));
        } else if let Some((dtype, param)) = trigger.dtype().zip(draft.params_of_kind(Kind::Dtype).next()) {
            test = Some(draft.with(current, param, Value::Dtype(dtype.to_owned())));
        }
    }
    Vec::from_iter(test)
}
