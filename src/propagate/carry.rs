//! Carries a check to the culprit's siblings. The report's numbers stay behind.

use anyhow::Result;

use super::rewrite::{Pair, Source};
use super::siblings::{Attempt, Family, concluded};
use super::{Search, vary};
use crate::model::{
    Api, BugKind, Call, Check, Claim, Form, Setup, Symptom, Trial, Value, Verdict, Witness, folded, leaf,
};
use crate::reproduce::plain;
use crate::synthesis::search::Effort;
use crate::synthesis::trigger::Trigger;
use crate::witness::{Opinion, fitted, screen};

/// Each costs a compilation of the report's whole script.
const MOST_IN_SCRIPT: usize = 4;
const MOST_READINGS: usize = 3;
const MOST_SEEDS: usize = 2;
const LARGE_OPERAND: i64 = 10_000;
/// How many of a sibling's tests each wave runs. A compiled or measured test costs far more.
const WAVES: [usize; 3] = [1, 3, 8];
const STEPPED_WAVES: [usize; 3] = [2, 4, 24];
const MEASURED_WAVES: [usize; 3] = [1, 1, 2];
const DEAR_WAVES: [usize; 3] = [1, 2, 4];

/// A sibling's call under the check, and the harmless trial that the check must accept.
struct Test {
    sibling: usize,
    trial: Trial,
    control: Trial,
}

/// What goes from the culprit to each sibling.
struct Carried<'c> {
    trial: &'c Trial,
    check: &'c Check,
    sources: Vec<Source<'c>>,
    symptom: Option<&'c Symptom>,
}

impl<'a> Search<'a> {
    /// `trial` is the culprit's. `symptom` is what its check objects to, if it still does.
    pub(super) fn carry(&self, trial: &Trial, symptom: Option<&Symptom>) -> Result<Family> {
        let (Some(check), Some(api)) = (&trial.check, self.index.catalogue.find(&trial.focus.api)) else {
            return Ok(Family::default());
        };
        let is_alone = trial.setup == Setup::Values;
        let mut controls: Vec<Call> = match is_alone {
            true => self.checked_controls(trial)?.into_iter().map(|control| control.focus).collect(),
            false => Vec::new(),
        };
        controls.extend(controls.is_empty().then(|| trial.focus.clone()));
        let source = |control: Call| Source {
            api,
            triggers: Trigger::between(&control, &trial.focus),
            bad: trial.focus.clone(),
            control,
        };
        let sources: Vec<Source> = controls.into_iter().take(MOST_READINGS).map(source).collect();
        let carried = Carried { trial, check, sources, symptom };
        let entered = self.index.trace(self.lab, &plain(trial), &carried.sources[0].control)?;
        let ranked = self.applicable(&carried, self.ranked(&[api], Some(&entered), self.config.siblings), &[]);
        let takes_arguments = |api: &&Api| self.can_rewrite(&carried.sources, api);
        if !is_alone {
            let others = ranked.into_iter().filter(|other| other.form == api.form && is_unlike(other, api));
            let others: Vec<&Api> =
                others.filter(takes_arguments).take(MOST_IN_SCRIPT.min(self.config.siblings)).collect();
            return Ok(concluded(with_sound_sibling(self.try_siblings(&carried, &others, &[])?)));
        }
        let share = dearness(trial);
        let near: Vec<&Api> =
            ranked.iter().copied().filter(takes_arguments).take(self.config.siblings / share).collect();
        let is_distant = |api: &&Api| is_plain(api) && !near.contains(api) && !self.index.seeds(&api.name).is_empty();
        // With the culprit sound, few distant APIs are worth their compilations.
        let most_distant = self.config.distant / if trial.compiles() && symptom.is_none() { 16 } else { share };
        let distant: Vec<&Api> = ranked.iter().copied().filter(is_distant).take(most_distant).collect();
        let mut attempts = self.try_siblings(&carried, &near, &distant)?;

        let affected: Vec<&Api> =
            attempts.iter().filter(|attempt| attempt.hit.is_some()).map(|attempt| attempt.api).collect();
        if !affected.is_empty() {
            let mut around = self.applicable(&carried, self.ranked(&affected, None, 0), &attempts);
            around.retain(|api| !api.private && !self.index.seeds(&api.name).is_empty());
            around.truncate(self.config.siblings / share);
            attempts.extend(self.try_siblings(&carried, &[], &around)?);
        }
        // A distant API that could not be judged is no news.
        attempts.retain(|attempt| attempt.verdict.is_some() || near.contains(&attempt.api));
        Ok(concluded(attempts))
    }

    /// Those of `apis` that the check can judge and that are not `tried` yet.
    fn applicable(&self, carried: &Carried, mut apis: Vec<&'a Api>, tried: &[Attempt]) -> Vec<&'a Api> {
        let Carried { trial, check, .. } = carried;
        apis.retain(|api| {
            let renamed = Call { api: api.name.clone(), form: api.form, args: trial.focus.args.clone() };
            api.name != trial.focus.api
                && tried.iter().all(|attempt| attempt.api.name != api.name)
                && (trial.setup != Setup::Values || fitted(&trial.around(renamed), check).is_some())
        });
        apis
    }

    /// The report's arguments are repaired until they suit each of `near`. `distant` ones get them
    /// as they are, and their seeds.
    fn try_siblings(&self, carried: &Carried, near: &[&'a Api], distant: &[&'a Api]) -> Result<Vec<Attempt<'a>>> {
        let Carried { trial, check, sources, symptom } = carried;
        let started = std::time::Instant::now();
        let mut rewritten = self.rewritten(&plain(trial), sources, near, Effort { rounds: 2, width: 12 })?;
        rewritten.extend(self.rewritten(&plain(trial), sources, distant, Effort { rounds: 0, width: 0 })?);
        let mut attempts = Vec::new();
        let mut pairs: Vec<(usize, Pair)> = Vec::new();
        for (api, rewritten) in near.iter().chain(distant).zip(rewritten) {
            let (own, detail) =
                rewritten.map_or_else(|why| (Vec::new(), why), |pairs| (pairs, "the check does not apply".to_owned()));
            let seeds =
                self.index.seeds(&api.name).iter().map(|seed| &seed.call).filter(|seed| !runs_another_api(seed));
            let seeds: Vec<&Call> = seeds.take(if trial.setup == Setup::Values { MOST_SEEDS } else { 0 }).collect();
            let own = own.into_iter().filter(|pair| !runs_another_api(&pair.test)).collect();
            pairs.extend(vary::pairs(&sources[0], check, own, &seeds).into_iter().map(|pair| (attempts.len(), pair)));
            attempts.push(Attempt::new(api, Vec::new(), detail));
        }
        tracing::debug!(api = trial.focus.api, siblings = attempts.len(), pairs = pairs.len(), after = ?started.elapsed(), "rewritten");
        let tests = self.controlled(trial, pairs, &mut attempts)?;
        tracing::debug!(api = trial.focus.api, tests = tests.len(), after = ?started.elapsed(), "controlled");
        self.judge_tests(&tests, *symptom, &mut attempts)?;
        tracing::debug!(api = trial.focus.api, after = ?started.elapsed(), "judged");
        Ok(attempts)
    }

    /// The tests whose control the check accepts.
    fn controlled(&self, model: &Trial, pairs: Vec<(usize, Pair)>, attempts: &mut [Attempt]) -> Result<Vec<Test>> {
        let mut distinct: Vec<(usize, &Call)> = Vec::new();
        let mut places = Vec::new();
        for (sibling, Pair { control, .. }) in &pairs {
            places.push(distinct.iter().position(|known| *known == (*sibling, control)).unwrap_or_else(|| {
                distinct.push((*sibling, control));
                distinct.len() - 1
            }));
        }
        let mut controls = self.as_controls(model, &distinct.iter().map(|(_, call)| *call).collect::<Vec<_>>())?;
        let opinions = screen(self.lab, &controls.iter().flatten().cloned().collect::<Vec<_>>())?;
        for ((slot, (sibling, _)), opinion) in
            controls.iter_mut().zip(&distinct).filter(|(slot, _)| slot.is_some()).zip(opinions)
        {
            if opinion != Opinion::Accepts {
                attempts[*sibling].detail = format!("its control fails: {}", opinion.detail());
                *slot = None;
            }
        }
        let sound: Vec<(usize, &Pair, &Trial)> = pairs
            .iter()
            .zip(places)
            .filter_map(|((sibling, pair), at)| Some((*sibling, pair, controls[at].as_ref()?)))
            .collect();
        let trials =
            self.tests_under(model, &sound.iter().map(|(_, pair, _)| (&pair.test, &pair.control)).collect::<Vec<_>>())?;
        let test = |((sibling, _, control), trial): ((usize, &Pair, &Trial), Option<Trial>)| {
            Some(Test { sibling, trial: trial?, control: control.clone() })
        };
        Ok(sound.into_iter().zip(trials).filter_map(test).collect())
    }

    fn judge_tests(&self, tests: &[Test], known: Option<&Symptom>, attempts: &mut [Attempt]) -> Result<()> {
        let Some(Test { trial: model, .. }) = tests.first() else { return Ok(()) };
        let is_the_fault = |symptom: &Symptom| match (known, self.case.claim) {
            (Some(known), _) => symptom == known,
            (None, Claim::MissingCheck) => matches!(symptom, Symptom::Wrong { kind: BugKind::Status, .. }),
            (None, _) => matches!(symptom, Symptom::Wrong { kind: BugKind::Value | BugKind::Performance, .. }),
        };
        let waves = match dearness(model) {
            _ if matches!(model.check, Some(Check::Shape | Check::Emptiness)) => STEPPED_WAVES,
            _ if model.check.as_ref().is_some_and(|check| check.witness() == Witness::Cost) => MEASURED_WAVES,
            1 => WAVES,
            _ => DEAR_WAVES,
        };
        let mut queues: Vec<&[Test]> = tests.chunk_by(|a, b| a.sibling == b.sibling).collect();
        let mut objected: Vec<(&Test, Symptom, String)> = Vec::new();
        for width in waves {
            queues.retain(|queue| {
                queue.first().is_some_and(|next| objected.iter().all(|(test, ..)| test.sibling != next.sibling))
            });
            let due: Vec<&Test> = queues
                .iter_mut()
                .flat_map(|queue| queue.split_off(..width.min(queue.len())).unwrap_or_default())
                .collect();
            let opinions = screen(self.lab, &due.iter().map(|test| test.trial.clone()).collect::<Vec<_>>())?;
            for (test, opinion) in due.into_iter().zip(opinions) {
                let attempt = &mut attempts[test.sibling];
                attempt.tests += 1;
                match opinion {
                    Opinion::Objects(symptom, detail) if is_the_fault(&symptom) => {
                        attempt.objections += 1;
                        let is_first = objected.iter().all(|(earlier, ..)| earlier.sibling != test.sibling);
                        objected.extend(is_first.then_some((test, symptom, detail)));
                    }
                    // Its other tests are as large.
                    Opinion::Stopped(_) => {
                        queues.retain(|queue| queue.first().is_some_and(|next| next.sibling != test.sibling));
                        attempt.detail = opinion.detail();
                    }
                    _ if attempt.verdict == Some(Verdict::Unaffected) => {}
                    Opinion::Accepts | Opinion::Rejected(_) => {
                        (attempt.verdict, attempt.detail) = (Some(Verdict::Unaffected), opinion.detail())
                    }
                    Opinion::Objects(_, detail) => {
                        (attempt.verdict, attempt.detail) =
                            (Some(Verdict::Inconclusive), format!("another fault: {detail}"))
                    }
                    Opinion::Undecided(why) => attempt.detail = why,
                }
            }
        }
        let raw =
            objected.iter().map(|(test, symptom, _)| (test.trial.clone(), Some(test.control.clone()), symptom.clone()));
        for ((test, _, detail), hit) in objected.iter().zip(self.confirmed_checks(raw.collect())?) {
            let attempt = &mut attempts[test.sibling];
            (attempt.verdict, attempt.detail) = match hit {
                Some(_) => (Some(Verdict::Affected), detail.clone()),
                None => (Some(Verdict::Inconclusive), format!("{detail}, but not in new interpreters")),
            };
            attempt.hit = hit;
        }
        Ok(())
    }
}

/// What the number of siblings is divided by, since such a test costs tens of ordinary ones.
fn dearness(trial: &Trial) -> usize {
    let is_large = trial.focus.operands().iter().any(|tensor| tensor.size() > LARGE_OPERAND);
    let is_measured = trial.check.as_ref().is_some_and(|check| check.witness() == Witness::Cost);
    if is_large || is_measured { 4 } else { 1 + usize::from(trial.compiles()) }
}

/// An operator's main form. The others are tried once it is affected.
fn is_plain(api: &Api) -> bool {
    let is_variant = crate::pattern!(r"_$|\._\w+$|\.(ops|raw_ops|ao|compat|masked|keras)\.").is_match(&api.name);
    api.form == Form::Function && !is_variant
}

fn is_unlike(api: &Api, culprit: &Api) -> bool {
    folded(leaf(&api.name)) != folded(leaf(&culprit.name))
}

/// The fault of such a call may be that of the other API which it runs.
fn runs_another_api(call: &Call) -> bool {
    let is_function =
        |name: &str| !crate::pattern!(r"^np\.|_format$|channels_last|^torch\.(strided|sparse_|per_)").is_match(name);
    call.args.iter().any(|arg| {
        matches!(&arg.value, Value::Made(..)) || matches!(&arg.value, Value::Constant(name) if is_function(name))
    })
}

/// If the script fails whatever stands in the culprit's place, the fault lies elsewhere in it.
fn with_sound_sibling(mut attempts: Vec<Attempt>) -> Vec<Attempt> {
    if attempts.iter().all(|attempt| attempt.verdict != Some(Verdict::Unaffected)) {
        for attempt in attempts.iter_mut().filter(|attempt| attempt.hit.is_some()) {
            (attempt.verdict, attempt.hit) = (Some(Verdict::Inconclusive), None);
            attempt.detail = "the script fails with every API in this place".to_owned();
        }
    }
    attempts
}
