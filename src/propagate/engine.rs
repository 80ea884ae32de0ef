//! The sibling engine: puts each sibling in the culprit's place, and judges it against its control.

use anyhow::Result;

use super::candidates::{MOST_CONSIDERED, Seen, is_main_form, one_form_each};
use super::carried::{Carried, Objection, Test};
use super::family::{Attempt, Family, concluded, need_a_sound_one};
use super::plan::Plan;
use super::rewrite::Pair;
use super::weigh::{Sought, Weight};
use super::{Search, vary};
use crate::checks::fitted;
use crate::lab::Purpose;
use crate::model::{Api, Call, Claim, Follow, Outcome, Setup, Symptom, Trial, Verdict};
use crate::reproduce::{Hit, Role, plain};
use crate::synthesis::search::Effort;
use crate::witness::{Opinion, screen};

/// A heap fault that new interpreters do not show gets one more of its sibling's tests.
const CONFIRMATION_ROUNDS: usize = 2;

impl<'a> Search<'a> {
    pub(super) fn family(&self, trial: &Trial, fault: Option<(&Symptom, &str)>) -> Result<Family> {
        let (started, symptom) = (std::time::Instant::now(), fault.map(|(symptom, _)| symptom));
        let trial = &self.lightened(trial, symptom)?;
        let sources = self.sources(trial)?;
        let Some(culprit) = sources.first().filter(|source| source.bad == trial.focus) else {
            return Ok(Family::default());
        };
        let control =
            (!culprit.triggers.is_empty() && trial.check.is_none()).then(|| trial.around(culprit.control.clone()));
        let needed = symptom.map(|symptom| self.needed_options(trial, symptom)).transpose()?.unwrap_or_default();
        let (seen, plan) = (self.seen(trial, culprit)?, Plan::of(trial, symptom, self.config));
        tracing::debug!(api = trial.focus.api, ?needed, after = ?started.elapsed(), "found the trigger");
        let centres: Vec<&Api> = sources.iter().map(|source| source.api).collect();
        let ranked = self.ranked(&centres, &seen, plan.near / 4);
        let carried = Carried { sought: Sought { case: self.case, culprit: trial, fault, needed }, sources, plan };

        let ranked = self.untried(&carried, ranked, &[]);
        let near = self.near(
            &carried,
            &if trial.compiles() { one_form_each(&ranked, &trial.focus.api) } else { ranked.clone() },
            plan.near,
        );
        let is_distant =
            |api: &&Api| is_main_form(api) && !near.contains(api) && !self.index.seeds(&api.name).is_empty();
        let distant: Vec<&Api> = ranked.iter().copied().filter(is_distant).take(plan.distant).collect();
        let mut attempts = self.attempts(&carried, &near, &distant, Role::Sibling)?;
        let mut last = 0;
        loop {
            let affected = attempts[last..].iter().filter(|attempt| attempt.is_promising()).count();
            let count = plan.more(attempts.len(), attempts.len() - last, affected);
            if count == 0 {
                break;
            }
            let centres: Vec<&Api> =
                attempts.iter().filter(|attempt| attempt.is_promising()).map(|attempt| attempt.api).collect();
            let mut around = self.untried(&carried, self.ranked(&centres, &Seen::default(), 0), &attempts);
            last = attempts.len();
            attempts.extend(if plan.distant == 0 || trial.check.is_none() {
                self.attempts(&carried, &self.near(&carried, &around, count), &[], Role::Straggler)?
            } else {
                around.retain(|api| !api.private && !self.index.seeds(&api.name).is_empty());
                self.attempts(&carried, &[], &around[..count.min(around.len())], Role::Straggler)?
            });
        }
        // A distant API that could not be judged is no news.
        attempts.retain(|attempt| attempt.verdict.is_some() || plan.distant == 0 || near.contains(&attempt.api));
        if matches!(&trial.setup, Setup::Program(program) if program.steps.len() > 1) {
            need_a_sound_one(&mut attempts);
        }
        tracing::debug!(api = trial.focus.api, siblings = attempts.len(), after = ?started.elapsed(), "found the family");
        Ok(Family { control, ..concluded(attempts) })
    }

    /// Those of `apis` that the culprit's check can judge and that are not `tried` yet.
    fn untried(&self, carried: &Carried, mut apis: Vec<&'a Api>, tried: &[Attempt]) -> Vec<&'a Api> {
        let trial = carried.sought.culprit;
        apis.retain(|api| {
            let renamed =
                || trial.around(Call { api: api.name.clone(), form: api.form, args: trial.focus.args.clone() });
            api.name != trial.focus.api
                && tried.iter().all(|attempt| attempt.api.name != api.name)
                && match &trial.check {
                    // Compilers promise nothing for private APIs.
                    _ if trial.compiles() => !api.private && !self.index.seeds(&api.name).is_empty(),
                    check => check.as_ref().is_none_or(|check| fitted(&renamed(), check).is_some()),
                }
        });
        apis
    }

    /// The first `count` of `ranked` that can take the culprit's arguments.
    fn near(&self, carried: &Carried, ranked: &[&'a Api], count: usize) -> Vec<&'a Api> {
        ranked
            .iter()
            .copied()
            .take(MOST_CONSIDERED)
            .filter(|api| self.can_rewrite(&carried.sources, api))
            .take(count)
            .collect()
    }

    fn attempts(
        &self,
        carried: &Carried,
        near: &[&'a Api],
        distant: &[&'a Api],
        role: Role,
    ) -> Result<Vec<Attempt<'a>>> {
        let (Carried { sought, sources, plan }, started) = (carried, std::time::Instant::now());
        let trial = sought.culprit;
        let model = if trial.check.is_some() { plain(trial) } else { trial.clone() };
        let mut rewritten = self.rewritten(&model, sources, near, plan.effort)?;
        rewritten.extend(self.rewritten(&model, sources, distant, Effort { rounds: 0, width: 0 })?);
        let (mut attempts, mut pairs) = (Vec::new(), Vec::new());
        let controls =
            rewritten.iter().map(|own| Some(&own.as_ref().ok()?.first()?.control).filter(|_| trial.compiles()));
        let modes = self.in_other_modes(&model, &Vec::from_iter(near.iter().chain(distant).copied().zip(controls)))?;
        for ((api, rewritten), modes) in near.iter().chain(distant).zip(rewritten).zip(&modes) {
            let (own, detail) =
                rewritten.map_or_else(|why| (Vec::new(), why), |own| (own, "the check does not apply".to_owned()));
            let seeds: Vec<&Call> = self.index.seeds(&api.name).iter().map(|seed| &seed.call).chain(modes).collect();
            let own = vary::pairs(&sources[0], trial, api, own, &seeds)
                .into_iter()
                .take(plan.most_tests(attempts.len() < near.len() || role == Role::Straggler));
            pairs.extend(own.map(|pair| (attempts.len(), pair)));
            attempts.push(Attempt::new(api, detail));
        }
        tracing::debug!(siblings = attempts.len(), pairs = pairs.len(), after = ?started.elapsed(), "rewritten");
        let tests = self.controlled(carried, pairs, &mut attempts)?;
        tracing::debug!(tests = tests.len(), after = ?started.elapsed(), "controlled");
        let mut queues: Vec<&[Test]> = tests.chunk_by(|a, b| a.sibling == b.sibling).collect();
        for _ in 0..if trial.repeated { CONFIRMATION_ROUNDS } else { 1 } {
            let objections = self.objections(carried, &mut queues, &mut attempts)?;
            tracing::debug!(objections = objections.len(), after = ?started.elapsed(), "tested");
            for ((test, _, detail), hit) in objections.iter().zip(self.confirmed_hits(carried, &objections, role)?) {
                let attempt = &mut attempts[test.sibling];
                match hit {
                    Ok(mut hit) => {
                        hit.affected.control = Some(test.control.clone());
                        let detail = if test.trial.check.is_some() { detail.clone() } else { hit.symptom.to_string() };
                        (attempt.verdict, attempt.detail, attempt.hit) = (Some(Verdict::Affected), detail, Some(hit));
                    }
                    Err(why) => attempt.doubt(format!("{detail}, but {why}")),
                }
            }
            let is_unconfirmed =
                |next: &Test| attempts[next.sibling].hit.is_none() && attempts[next.sibling].objections > 0;
            queues.retain(|queue| queue.first().is_some_and(is_unconfirmed));
        }
        tracing::debug!(after = ?started.elapsed(), "confirmed");
        Ok(attempts)
    }

    /// The tests whose control the check accepts. Without a check, a control is there because it has returned.
    fn controlled(&self, carried: &Carried, pairs: Vec<(usize, Pair)>, attempts: &mut [Attempt]) -> Result<Vec<Test>> {
        let model = carried.sought.culprit;
        let mut distinct: Vec<(usize, &Call)> = Vec::new();
        let mut places = Vec::new();
        for (sibling, Pair { control, .. }) in &pairs {
            places.push(distinct.iter().position(|known| *known == (*sibling, control)).unwrap_or_else(|| {
                distinct.push((*sibling, control));
                distinct.len() - 1
            }));
        }
        let mut controls: Vec<Option<Trial>> =
            distinct.iter().map(|(_, call)| Some(model.around((*call).clone()))).collect();
        if model.check.is_some() {
            controls = self.as_controls(model, &distinct.iter().map(|(_, call)| *call).collect::<Vec<_>>())?;
            let opinions = screen(self.lab, &controls.iter().flatten().cloned().collect::<Vec<_>>())?;
            for ((slot, (sibling, _)), opinion) in
                controls.iter_mut().zip(&distinct).filter(|(it, _)| it.is_some()).zip(opinions)
            {
                if opinion != Opinion::Accepts {
                    attempts[*sibling].detail = format!("its control fails: {}", opinion.detail());
                    *slot = None;
                }
            }
        }
        let sound: Vec<(usize, &Pair, &Trial)> = pairs
            .iter()
            .zip(places)
            .filter_map(|((sibling, pair), at)| Some((*sibling, pair, controls[at].as_ref()?)))
            .collect();
        let trials =
            self.refitted(model, &sound.iter().map(|(_, pair, _)| (&pair.test, &pair.control)).collect::<Vec<_>>())?;
        let test = |((sibling, pair, control), trial): ((usize, &Pair, &Trial), Option<Trial>)| {
            // Each source is one reading of the trigger, and one that has reached the sibling is enough.
            let lacks = carried
                .sources
                .iter()
                .map(|source| carried.sought.lacking(&source.triggers, &pair.test, &pair.control));
            Some(Test { sibling, trial: trial?, control: control.clone(), lacks: lacks.min().flatten() })
        };
        let tests = sound.into_iter().zip(trials).filter_map(test).collect();
        if model.compiles() { self.worth_compiling(carried, tests, attempts) } else { Ok(tests) }
    }

    /// Runs the tests in waves, and gives each sibling's first that shows the fault.
    fn objections<'t>(
        &self,
        carried: &Carried,
        queues: &mut [&'t [Test]],
        attempts: &mut [Attempt],
    ) -> Result<Vec<Objection<'t>>> {
        let (mut objections, mut settled): (Vec<Objection>, Vec<usize>) = Default::default();
        for width in carried.plan.waves {
            let is_due = |next: &Test| !settled.contains(&next.sibling);
            let open = queues.iter_mut().filter(|queue| queue.first().is_some_and(is_due));
            let due: Vec<&Test> =
                open.flat_map(|queue| queue.split_off(..(*width).min(queue.len())).unwrap_or_default()).collect();
            let opinions = self.test_opinions(&carried.sought, due.iter().map(|test| test.trial.clone()).collect())?;
            for (test, opinion) in due.into_iter().zip(opinions) {
                let weight = match opinion {
                    Opinion::Rejected(_) if !carried.differs_by_the_trigger(test) => {
                        Weight::Untested(format!("it may refuse something else than the trigger: {}", opinion.detail()))
                    }
                    _ => carried.sought.weigh(&test.trial, opinion, test.lacks.as_deref()),
                };
                tracing::trace!(api = test.trial.focus.api, ?weight, "tested");
                attempts[test.sibling].note(&weight);
                match weight {
                    _ if settled.contains(&test.sibling) => continue,
                    Weight::Affected(symptom, detail) => objections.push((test, symptom, detail)),
                    Weight::TooSlow(_) => {}
                    _ => continue,
                }
                settled.push(test.sibling);
            }
        }
        Ok(objections)
    }

    /// Without a check, what counts is how a call ends, and which exception the report quotes.
    pub(super) fn opinions(&self, trials: &[Trial]) -> Result<Vec<Opinion>> {
        if trials.iter().any(|trial| trial.check.is_some()) {
            return screen(self.lab, trials);
        }
        let outcomes =
            self.lab.outcomes(trials, if self.case.claim == Claim::Hang { Purpose::Patient } else { Purpose::Test })?;
        let opinion = |(trial, outcome): (&Trial, Outcome)| {
            let Some(symptom) = self.judge.objection(&outcome) else { return Ok(Opinion::of(trial, &outcome)) };
            // The report is about a gradient; refusing the input outright is another matter.
            let forward = [Trial { follow: Follow::Nothing, ..trial.clone() }];
            let is_of_gradient = matches!(symptom, Symptom::Exception { .. }) && trial.follow == Follow::Backward;
            Ok(match is_of_gradient && self.lab.outcomes(&forward, Purpose::Search)? != [Outcome::Returned] {
                true => Opinion::of(trial, &outcome),
                false => Opinion::Objects(symptom, outcome.to_string()),
            })
        };
        trials.iter().zip(outcomes).map(opinion).collect()
    }

    /// For each objection its hit, or why it does not stand.
    fn confirmed_hits(
        &self,
        carried: &Carried,
        objections: &[Objection],
        role: Role,
    ) -> Result<Vec<Result<Hit, &'static str>>> {
        let raw = objections.iter().map(|(test, symptom, _)| (test.trial.clone(), symptom.clone()));
        let hits = match carried.sought.culprit {
            culprit if culprit.compiles() => return self.compiled_hits(carried, objections),
            Trial { check: None, .. } => self.confirmed_all(&raw.collect::<Vec<_>>(), role)?,
            _ => self.confirmed_checks(raw.map(|(trial, symptom)| (trial, None, symptom)).collect())?,
        };
        Ok(hits.into_iter().map(|hit| hit.ok_or("not in new interpreters")).collect())
    }
}
