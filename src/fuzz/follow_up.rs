//! Turns a campaign's suspects into findings, and carries those to siblings, until a time.

use std::collections::HashSet;
use std::io::IsTerminal;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Instant;

use anyhow::Result;

use super::Fuzzer;
use super::campaign::{Campaign, fault, faulting_api};
use super::difference::Difference;
use crate::index::operator;
use crate::lab::parallel_map;
use crate::model::{Affected, Check, Finding, Severity, Symptom, Trial};
use crate::propagate::Suspect;
use crate::text::plain;

/// Suspects that share one new interpreter.
const CHECKS_TOGETHER: usize = 30;
const CRASHES_TOGETHER: usize = 10;
pub(super) const SOURCE: &str = "fuzz";
/// From this rank on, a suspect is of little worth: a private API's, a missing check or the sign of a zero.
const MINOR: u8 = 2;
/// What those get, as a share of the search's time.
const MINOR_SHARE: f64 = 0.15;

/// What one worker confirms at a time.
enum Unit<'a> {
    Eager(Vec<&'a (String, Suspect)>),
    Compiled(&'a str, &'a Difference),
}

impl Fuzzer<'_> {
    /// The most valuable first. Unless `is_final`, those of little worth get only their share of the search's time.
    /// Returns how many of the most valuable still wait.
    pub(super) fn triage(&self, campaign: &Mutex<Campaign>, until: Instant, is_final: bool) -> Result<usize> {
        let lock = || campaign.lock().expect("no holder panics");
        let (mut pending, mut differences) = {
            let campaign = lock();
            (Vec::from_iter(campaign.pending.clone()), Vec::from_iter(campaign.differences.clone()))
        };
        // One form of each operator before a second.
        let mut seen = HashSet::new();
        pending.sort_by_cached_key(|(key, suspect)| {
            !seen.insert((operator(&suspect.trial.focus.api), key.split_once(' ').map(|(_, fault)| fault.to_owned())))
        });
        let has_public = self.apis.iter().any(|api| !api.private);
        let mut units: Vec<(u8, Unit)> = Vec::new();
        for is_private in [false, true] {
            let own = pending.iter().filter(|(_, it)| self.is_private(&it.trial.focus.api) == is_private);
            let (checks, crashes): (Vec<_>, Vec<_>) = own.partition(|(_, suspect)| suspect.trial.check.is_some());
            // A memory fault needs an interpreter of its own.
            let is_alone = |(key, _): &&(String, Suspect)| faulting_api(key).is_some();
            let (alone, crashes): (Vec<_>, Vec<_>) = crashes.into_iter().partition(is_alone);
            let rank = |own: u8| if is_private && has_public { MINOR + own } else { own };
            units.extend(checks.chunks(CHECKS_TOGETHER).map(|unit| (rank(0), Unit::Eager(unit.to_vec()))));
            units.extend(
                crashes
                    .chunks(CRASHES_TOGETHER)
                    .chain(alone.chunks(1))
                    .map(|unit| (rank(1), Unit::Eager(unit.to_vec()))),
            );
        }
        // One call costs less to reduce than a program, and may explain it. So may shared memory.
        differences.sort_by_key(|(_, it)| (it.is_program(), !it.said.starts_with("shares")));
        units.extend(differences.iter().map(|(key, difference)| (difference.rank(), Unit::Compiled(key, difference))));
        units.sort_by_key(|(rank, _)| *rank);
        let has_room = || {
            let campaign = lock();
            is_final
                || campaign.minor_seconds <= MINOR_SHARE * campaign.modes.values().map(|it| it.seconds).sum::<f64>()
        };
        let (major, settled) = (units.iter().filter(|(rank, _)| *rank == 0).count(), AtomicUsize::new(0));
        let settle = |(rank, unit): (u8, Unit)| {
            let started = Instant::now();
            match unit {
                Unit::Eager(suspects) => self.settle(campaign, &suspects)?,
                Unit::Compiled(key, difference) => self.settle_compiled(campaign, key, difference)?,
            }
            settled.fetch_add(1, Ordering::Relaxed);
            lock().minor_seconds += if rank >= MINOR { started.elapsed().as_secs_f64() } else { 0.0 };
            Ok(())
        };
        let due = units.into_iter().take_while(|(rank, _)| Instant::now() < until && (*rank < MINOR || has_room()));
        parallel_map(due, self.lab.workers(), settle)?;
        Ok(major.saturating_sub(settled.into_inner()))
    }

    fn settle(&self, campaign: &Mutex<Campaign>, unit: &[&(String, Suspect)]) -> Result<()> {
        let lock = || campaign.lock().expect("no holder panics");
        let suspects: Vec<&Suspect> = unit.iter().map(|(_, suspect)| suspect).collect();
        for ((key, _), hit) in unit.iter().zip(self.hunter.confirm(&suspects)?) {
            let is_confirmed = hit.is_some();
            if let Some((symptom, mut affected)) = hit {
                let (trial, is_aside) = (affected.trial.clone(), affected.set_aside.is_some());
                let check = trial.as_ref().and_then(|trial| trial.check.as_ref());
                affected.stage = check.and_then(|check| (check.definition().stage)(check));
                // A partner belongs to one API, and a transform reaches every operator by itself.
                let spreads = check.is_none_or(|it| !matches!(it, Check::Related { .. }) && it.for_control().is_some());
                let (id, is_new) = self.record(campaign, self.finding(symptom.clone(), affected))?;
                lock()
                    .unspread
                    .extend(trial.filter(|_| is_new && !is_aside && spreads).map(|trial| (id, (trial, symptom))));
            }
            lock().settle(key, is_confirmed);
        }
        Ok(())
    }

    fn settle_compiled(&self, campaign: &Mutex<Campaign>, key: &str, difference: &Difference) -> Result<()> {
        let lock = || campaign.lock().expect("no holder panics");
        let (is_explained, started) =
            (lock().causes.iter().any(|known| difference.is_explained_by(known)), Instant::now());
        let counts = |trial: &Trial, said: &str, is_reduced: bool| {
            let seen = Difference { trial: trial.clone(), said: said.into() };
            seen.is_promised() && !(is_reduced && seen.is_magnified_rounding())
        };
        let hit = if is_explained { None } else { self.hunter.confirm_compiled(&difference.trials(), counts)? };
        tracing::debug!(key, is_explained, is_confirmed = hit.is_some(), time = ?started.elapsed(), "settled");
        lock().settle(key, hit.is_some() || is_explained);
        if let Some((symptom, affected)) = hit {
            lock().causes.extend(affected.trial.as_ref().map(|trial| difference.cause(trial)));
            self.record_under(campaign, difference.error(), symptom, affected)?;
        }
        Ok(())
    }

    /// Operators that one `error` stops are one finding.
    fn record_under(
        &self,
        campaign: &Mutex<Campaign>,
        error: Option<String>,
        symptom: Symptom,
        affected: Affected,
    ) -> Result<()> {
        static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
        let _turn = ONE_AT_A_TIME.lock().expect("no holder panics");
        let lock = || campaign.lock().expect("no holder panics");
        let error = error.filter(|_| affected.set_aside.is_none());
        let first = error.as_ref().and_then(|error| lock().errors.get(error)?.finding.clone());
        match first.map(|id| self.store.find(&id)).transpose()?.flatten().filter(|it| it.symptom == symptom) {
            Some(mut finding) => {
                let culprit = finding.affected[0].provenance.clone();
                finding.add_sibling(&culprit, Affected { local: self.plan.is_local, ..affected });
                self.store.add(&finding)?;
            }
            None => {
                let (id, _) = self.record(campaign, self.finding(symptom, affected))?;
                error.into_iter().for_each(|error| lock().errors.entry(error).or_default().finding = Some(id.clone()));
            }
        }
        Ok(())
    }

    /// Propagates findings as a report would be, the gravest first.
    pub(super) fn spread(&self, campaign: &Mutex<Campaign>, until: Instant) -> Result<()> {
        let lock = || campaign.lock().expect("no holder panics");
        let waiting = lock().unspread.clone();
        let mut due = Vec::new();
        for (id, (trial, symptom)) in waiting {
            match self.store.find(&id)? {
                Some(finding) => due.push((finding, id, trial, symptom)),
                None => drop(lock().unspread.remove(&id)),
            }
        }
        due.sort_by_key(|(finding, ..)| finding.severity);
        let spread = |(finding, id, trial, symptom): (Finding, String, _, _)| {
            let known: Vec<String> = finding.affected.iter().map(|affected| affected.api.clone()).collect();
            let (hits, siblings) = self.hunter.spread(&trial, &symptom, &known)?;
            self.store.keep_family(&finding.id, &trial.focus.api, &siblings)?;
            let culprit = finding.each_observation().find(|affected| affected.trial.as_ref() == Some(&trial));
            let culprit = culprit.unwrap_or(&finding.affected[0]).provenance.clone();
            // One trigger may read bad memory in one sibling, and die of it in another.
            let mut families = vec![(finding, culprit)];
            for (seen, affected) in hits {
                let key = format!("{} {}", affected.api, fault(&seen));
                let own = families.iter_mut().find(|(it, _)| it.symptom == seen);
                if let Some((finding, culprit)) = own {
                    finding.add_sibling(culprit, Affected { local: self.plan.is_local, ..affected });
                    self.store.add(finding)?;
                } else {
                    let is_aside = affected.set_aside.is_some();
                    let other = self.finding(seen, affected);
                    self.record(campaign, other.clone())?;
                    families.extend((!is_aside).then(|| (other.clone(), other.affected[0].provenance.clone())));
                }
                lock().settle(&key, true);
            }
            lock().unspread.remove(&id);
            Ok(())
        };
        parallel_map(due.into_iter().take_while(|_| Instant::now() < until), self.lab.workers(), spread).map(drop)
    }

    fn finding(&self, symptom: Symptom, affected: Affected) -> Finding {
        crate::triage::finding(self.lab.release.framework, symptom, SOURCE, affected).marked(self.plan.is_local)
    }

    /// Stores a hit under its root cause. Returns that finding's id, and whether it is new to the campaign.
    fn record(&self, campaign: &Mutex<Campaign>, mut finding: Finding) -> Result<(String, bool)> {
        finding.id = self.store.add(&finding)?;
        let is_new = campaign.lock().expect("no holder panics").findings.insert(finding.id.clone());
        // A log that is not on a terminal may be public.
        let may_be_told = !finding.may_be_memory_unsafety() || std::io::stderr().is_terminal();
        if is_new && may_be_told && finding.severity != Severity::SetAside {
            tracing::info!("{}", plain::finding_row(&finding));
        }
        Ok((finding.id, is_new))
    }

    fn is_private(&self, api: &str) -> bool {
        self.index.catalogue.find(api).is_some_and(|api| api.private)
    }
}
