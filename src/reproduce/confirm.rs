//! Takes raw objections through triage: minimised, confirmed, and set aside where a rule says so.

use std::mem::discriminant;

use anyhow::Result;

use super::blame::unsafe_tool;
use super::{Evidence, Examiner, Fault};
use crate::lab::protocol::Job;
use crate::lab::{Purpose, parallel_map};
use crate::model::{Affected, Check, Reliability, Symptom, Trial};
use crate::reduce::{self, Budget};
use crate::render::reproducer;
use crate::syntax::Script;
use crate::triage;
use crate::witness::{Opinion, screen};

/// A slowdown just above its margin would show on some runs only, so its reproducer asks for less.
const PUBLISHED_MARGIN: f64 = 0.75;
const CRASHES_TOGETHER: usize = 20;

/// A bug that new interpreters confirmed.
pub(crate) struct Hit {
    pub symptom: Symptom,
    /// The symptom with its particulars.
    pub detail: String,
    pub affected: Affected,
}

impl Hit {
    pub(crate) fn raises(&self) -> bool {
        matches!(self.symptom, Symptom::Exception { .. })
    }
}

/// How much care a hit gets. Each try at a smaller crash costs a child.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Role {
    Culprit,
    Sibling,
    /// Found after many siblings have shown the same fault.
    Straggler,
}

impl Examiner<'_> {
    /// Whether `trial` shows that kind of symptom in a child of its own.
    pub(crate) fn shows(&self, trial: &Trial, symptom: &Symptom) -> Result<bool> {
        let outcome = self.lab.outcomes(std::slice::from_ref(trial), Purpose::Patient)?.remove(0);
        Ok(self.judge.objection(&outcome).is_some_and(|seen| discriminant(&seen) == discriminant(symptom)))
    }

    /// The hit, if new interpreters show `symptom` with `trial` too.
    pub(crate) fn confirmed(&self, trial: &Trial, symptom: &Symptom, role: Role) -> Result<Option<Hit>> {
        let is_memory_fault = *symptom == Symptom::MemoryFault;
        let is_thorough = role == Role::Culprit || (is_memory_fault && role == Role::Sibling);
        let replay = |trial: Trial| {
            let script = reproducer::of_trial(&trial, symptom, self.lab.time_limit(false));
            self.replayed(&trial.focus.api.clone(), Some(trial), script, symptom, is_thorough)
        };
        let smaller = self.minimised(trial, symptom, role)?;
        let is_cut = smaller.focus != trial.focus;
        match replay(smaller)? {
            // A smaller call damages less, and a new interpreter's heap may bear that.
            None if is_memory_fault && is_cut => replay(Trial { repeated: true, ..trial.clone() }),
            hit => Ok(hit),
        }
    }

    /// The same for many siblings. Those that do not depend on the heap or the clock share an import.
    pub(crate) fn confirmed_all(&self, raw: &[(Trial, Symptom)], role: Role) -> Result<Vec<Option<Hit>>> {
        let (shared, alone): (Vec<usize>, Vec<usize>) = (0..raw.len()).partition(|at| {
            let (trial, symptom) = &raw[*at];
            trial.setup.is_data() && !trial.compiles() && !matches!(symptom, Symptom::MemoryFault | Symptom::Hang)
        });
        let confirm = |unit: &[usize]| {
            if let [at] = unit {
                return Ok(vec![(*at, self.confirmed(&raw[*at].0, &raw[*at].1, role)?)]);
            }
            let prepare = |at: &usize| {
                let trial = self.minimised(&raw[*at].0, &raw[*at].1, role)?;
                Ok((*at, reproducer::of_trial(&trial, &raw[*at].1, self.lab.time_limit(false)), trial))
            };
            let prepared = parallel_map(unit, self.lab.workers(), prepare)?;
            let scripts: Vec<&str> = prepared.iter().map(|(_, script, _)| script.as_str()).collect();
            let seen = triage::confirm_together(self.lab, &scripts, &prepared[0].2, 1)?;
            parallel_map(prepared.into_iter().zip(seen), self.lab.workers(), |((at, script, trial), reliability)| {
                let hit = |seen| self.with_stack(&trial.focus.api.clone(), Some(trial), script, &raw[at].1, seen);
                Ok((at, reliability.map(hit).transpose()?))
            })
        };
        let units = shared.chunks(CRASHES_TOGETHER).chain(alone.chunks(1));
        let mut hits: Vec<_> = parallel_map(units, self.lab.workers(), confirm)?.into_iter().flatten().collect();
        hits.sort_by_key(|(at, _)| *at);
        Ok(hits.into_iter().map(|(_, hit)| hit).collect())
    }

    fn minimised(&self, trial: &Trial, symptom: &Symptom, role: Role) -> Result<Trial> {
        let is_memory_fault = *symptom == Symptom::MemoryFault;
        let mut trials = [Trial { repeated: is_memory_fault, ..trial.clone() }];
        let rounds = match symptom {
            Symptom::Hang => 0,
            // Any smaller call that is invalid may raise the same words, and rightly.
            Symptom::Exception { .. } => 1,
            _ if role == Role::Culprit => 12,
            _ => 2,
        };
        let cuts = |trial: &Trial| reduce::call::cuts(trial, !is_memory_fault);
        reduce::minimise(&mut trials, Budget { rounds, width: 1 }, cuts, |_, smaller| {
            let outcomes = self.lab.outcomes(smaller, Purpose::Test)?;
            Ok(outcomes.iter().map(|outcome| self.judge.objection(outcome).as_ref() == Some(symptom)).collect())
        })?;
        let [trial] = trials;
        Ok(trial)
    }

    /// The hit, if new interpreters show `fault` too.
    pub(crate) fn confirmed_fault(&self, fault: &Fault) -> Result<Option<Hit>> {
        let Fault { api, symptom, .. } = fault;
        let mut hit = match &fault.evidence {
            Evidence::Call(trial) => match self.confirmed(trial, symptom, Role::Culprit)? {
                Some(hit) => Some(hit),
                // What a damaged heap does depends on all that ran before.
                None if *symptom == Symptom::MemoryFault => match self.script_to_blame(symptom)? {
                    Ok(source) => self.confirmed_script(api, &source, symptom, false)?,
                    Err(_) => None,
                },
                None => None,
            },
            Evidence::Script { source, is_caught } => self.confirmed_script(api, source, symptom, *is_caught)?,
            Evidence::Check { trial, .. } if trial.compiles() || !trial.setup.is_data() => {
                self.confirmed_twin(api, trial, symptom)?
            }
            Evidence::Check { trial, control } => {
                self.confirmed_checks(vec![(trial.clone(), control.as_deref().cloned(), symptom.clone())])?.remove(0)
            }
        };
        if let Some(hit) = &mut hit {
            hit.detail.clone_from(&fault.detail);
            if hit.affected.detail.is_empty() {
                hit.affected.detail.clone_from(&fault.detail);
            }
            hit.affected.set_aside = hit.affected.set_aside.take().or(fault.set_aside.map(str::to_owned));
        }
        Ok(hit)
    }

    /// For `source`, a part of the report's script, or else for all of it.
    fn confirmed_script(&self, api: &str, source: &str, symptom: &Symptom, is_caught: bool) -> Result<Option<Hit>> {
        let (case, patience) = (self.case, self.lab.time_limit(false));
        let whole = Some(&*case.code).filter(|whole| *whole != source && unsafe_tool(&Script::parse(whole)).is_none());
        for source in [source].into_iter().chain(whole) {
            let wait = reproducer::wait(case.framework, self.lab.device_of(source).map(|device| &*device.kind));
            let script = reproducer::of_script(source, &self.script_mode(), wait, symptom, patience, is_caught);
            if let Some(hit) = self.replayed(api, None, script, symptom, true)? {
                return Ok(Some(hit));
            }
        }
        Ok(None)
    }

    fn replayed(
        &self,
        api: &str,
        trial: Option<Trial>,
        script: String,
        symptom: &Symptom,
        is_thorough: bool,
    ) -> Result<Option<Hit>> {
        let mode = self.script_mode();
        let is_slow = mode.compiled || *symptom == Symptom::Hang;
        let needed = if is_thorough && !is_slow { self.config.confirmations } else { 1 };
        let seen = triage::confirm(self.lab, &script, symptom, &mode, needed)?;
        seen.map(|reliability| self.with_stack(api, trial, script, symptom, reliability)).transpose()
    }

    fn with_stack(
        &self,
        api: &str,
        trial: Option<Trial>,
        script: String,
        symptom: &Symptom,
        seen: Reliability,
    ) -> Result<Hit> {
        let stack = triage::stack(self.lab, &script, symptom, &self.script_mode())?;
        let mut hit = self.hit(api, trial, script, symptom, seen);
        hit.affected.stack = stack.frames;
        Ok(hit)
    }

    /// A hit for each objection of one check that stands. Beside each trial is its control.
    pub(crate) fn confirmed_checks(&self, raw: Vec<(Trial, Option<Trial>, Symptom)>) -> Result<Vec<Option<Hit>>> {
        let mut trials: Vec<Trial> = raw.iter().map(|(trial, ..)| trial.clone()).collect();
        let Some(model) = trials.first().cloned() else { return Ok(Vec::new()) };
        let cuts = |trial: &Trial| reduce::call::cuts(trial, true);
        reduce::minimise(&mut trials, Budget { rounds: 4, width: 3 }, cuts, |places, smaller| {
            let holds = |((at, trial), opinion): ((&usize, &Trial), Opinion)| {
                let (whole, _, symptom) = &raw[*at];
                // A smaller call may have ties, for one, which a rule would take for the cause.
                opinion.symptom() == Some(symptom)
                    && self.is_expected(trial, symptom) == self.is_expected(whole, symptom)
            };
            Ok(places.iter().zip(smaller).zip(screen(self.lab, smaller)?).map(holds).collect())
        })?;
        let patience = self.lab.time_limit(false);
        let scripts: Vec<String> = trials
            .iter()
            .zip(&raw)
            .map(|(trial, (.., symptom))| reproducer::of_trial(trial, symptom, patience))
            .collect();
        let needed = self.config.confirmations;
        let seen = triage::confirm_together(
            self.lab,
            &scripts.iter().map(String::as_str).collect::<Vec<_>>(),
            &model,
            needed,
        )?;
        let hit =
            |((mut trial, reliability), (_, control, symptom)): ((Trial, Option<Reliability>), (_, _, Symptom))| {
                if let Some(Check::Time { margin, .. }) = &mut trial.check {
                    *margin = (*margin * PUBLISHED_MARGIN).round();
                }
                let script = reproducer::of_trial(&trial, &symptom, patience);
                let mut hit = self.hit(&trial.focus.api.clone(), Some(trial), script, &symptom, reliability?);
                hit.affected.control = control;
                Some(hit)
            };
        parallel_map(trials.into_iter().zip(seen).zip(raw).map(hit), self.lab.workers(), |mut hit: Option<Hit>| {
            hit.iter_mut().try_for_each(|hit| self.shorten(hit).map(drop)).map(|()| hit)
        })
    }

    fn is_expected(&self, trial: &Trial, symptom: &Symptom) -> bool {
        let affected = Affected { api: trial.focus.api.clone(), trial: Some(trial.clone()), ..Affected::default() };
        self.rules.reason(self.case.framework, symptom, &affected).is_some()
    }

    /// The hit, if a new interpreter shows a twin run's fault too.
    pub(crate) fn confirmed_twin(&self, api: &str, trial: &Trial, symptom: &Symptom) -> Result<Option<Hit>> {
        let mut hit = self.unconfirmed(api, trial, symptom);
        let whole = hit.affected.reproducer.clone();
        if self.shorten(&mut hit)? {
            let Affected { reproducer, brief, detail, .. } = hit.affected;
            let seen = match self.starts_compilers || !trial.compiles() {
                true => self.replayed(api, Some(trial.clone()), reproducer, symptom, false)?,
                false => {
                    Some(self.with_stack(api, Some(trial.clone()), reproducer, symptom, hit.affected.reliability)?)
                }
            };
            if let Some(hit) = seen {
                return Ok(Some(Hit { affected: Affected { brief, detail, ..hit.affected }, ..hit }));
            }
        }
        if self.starts_compilers || !trial.compiles() || !trial.setup.is_data() {
            return self.replayed(api, Some(trial.clone()), whole, symptom, false);
        }
        let settings = self.lab.for_compiling(&trial.mode.settings);
        let run = self.lab.run(&Job::script(whole.clone()), &settings, self.lab.time_limit(true))?;
        let hit = || self.with_stack(api, Some(trial.clone()), whole, symptom, Reliability { shown: 1, runs: 1 });
        triage::shows(&run, symptom).then(hit).transpose()
    }

    /// A sibling whose twin run has failed on its own. Starting a compiler anew takes long, and is done once for a family.
    pub(crate) fn compiled_sibling(&self, trial: &Trial, symptom: &Symptom) -> Result<Hit> {
        let mut hit = self.unconfirmed(&trial.focus.api, trial, symptom);
        self.shorten(&mut hit).map(|_| hit)
    }

    fn unconfirmed(&self, api: &str, trial: &Trial, symptom: &Symptom) -> Hit {
        let script = reproducer::of_trial(trial, symptom, self.lab.time_limit(false));
        self.hit(api, Some(trial.clone()), script, symptom, Reliability { shown: 1, runs: 1 })
    }

    fn hit(&self, api: &str, trial: Option<Trial>, script: String, symptom: &Symptom, reliability: Reliability) -> Hit {
        let mut affected = triage::affected(self.lab, api, self.catalogue.find(api), script, reliability);
        affected.trial = trial;
        affected.set_aside = self.rules.reason(self.case.framework, symptom, &affected);
        Hit { symptom: symptom.clone(), detail: symptom.to_string(), affected }
    }
}
