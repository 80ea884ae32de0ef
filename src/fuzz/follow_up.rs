//! Turns a campaign's suspects into findings, and carries those to siblings, until a time.

use std::collections::HashSet;
use std::io::IsTerminal;
use std::sync::Mutex;
use std::time::Instant;

use anyhow::Result;

use super::Fuzzer;
use super::campaign::{Campaign, fault};
use crate::index::operator;
use crate::lab::parallel_map;
use crate::model::{Affected, Check, Finding, Severity, Symptom};
use crate::propagate::Suspect;
use crate::text::plain;

/// Suspects that share one new interpreter.
const CHECKS_TOGETHER: usize = 30;
const CRASHES_TOGETHER: usize = 10;
pub(super) const SOURCE: &str = "fuzz";

impl Fuzzer<'_> {
    pub(super) fn triage(&self, campaign: &Mutex<Campaign>, until: Instant) -> Result<()> {
        let lock = || campaign.lock().expect("no holder panics");
        let mut pending: Vec<(String, Suspect)> = lock().pending.clone().into_iter().collect();
        // Public APIs first, and one form of each operator before a second.
        let mut seen = HashSet::new();
        pending.sort_by_key(|(_, suspect)| self.is_private(&suspect.trial.focus.api));
        pending.sort_by_cached_key(|(key, suspect)| {
            let api = &suspect.trial.focus.api;
            let is_repeat = !seen.insert((operator(api), key[api.len()..].to_owned()));
            (self.is_private(api), is_repeat)
        });
        let (checks, crashes): (Vec<_>, Vec<_>) =
            pending.iter().partition(|(_, suspect)| suspect.trial.check.is_some());
        // A memory fault needs an interpreter of its own.
        let is_alone = |(key, _): &&(String, Suspect)| key.ends_with(&fault(&Symptom::MemoryFault));
        let (alone, crashes): (Vec<_>, Vec<_>) = crashes.into_iter().partition(is_alone);
        let mut units: Vec<_> =
            checks.chunks(CHECKS_TOGETHER).chain(crashes.chunks(CRASHES_TOGETHER)).chain(alone.chunks(1)).collect();
        units.sort_by_key(|unit| self.is_private(&unit[0].1.trial.focus.api));
        let settle = |unit: &[&(String, Suspect)]| {
            let suspects: Vec<&Suspect> = unit.iter().map(|(_, suspect)| suspect).collect();
            for ((key, _), hit) in unit.iter().zip(self.hunter.confirm(&suspects)?) {
                let is_confirmed = hit.is_some();
                if let Some((symptom, affected)) = hit {
                    let (trial, is_aside) = (affected.trial.clone(), affected.set_aside.is_some());
                    let (id, is_new) = self.record(campaign, self.finding(symptom.clone(), affected))?;
                    // A partner belongs to one API, and each sibling has its own.
                    let trial = trial
                        .filter(|trial| is_new && !is_aside && !matches!(trial.check, Some(Check::Related { .. })));
                    lock().unspread.extend(trial.map(|trial| (id, (trial, symptom))));
                }
                lock().settle(key, is_confirmed);
            }
            Ok(())
        };
        parallel_map(units.into_iter().take_while(|_| Instant::now() < until), self.lab.workers(), settle).map(drop)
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
        let spread = |(mut finding, id, trial, symptom): (Finding, String, _, _)| {
            let known: Vec<String> = finding.affected.iter().map(|affected| affected.api.clone()).collect();
            let (hits, siblings) = self.hunter.spread(&trial, &symptom, &known)?;
            self.store.keep_family(&finding.id, &trial.focus.api, &siblings)?;
            let culprit = finding.each_observation().find(|affected| affected.trial.as_ref() == Some(&trial));
            let culprit = culprit.unwrap_or(&finding.affected[0]).provenance.clone();
            for (seen, affected) in hits {
                let key = format!("{} {}", affected.api, fault(&seen));
                if seen == symptom {
                    finding.add_sibling(&culprit, Affected { local: self.plan.is_local, ..affected });
                    self.store.add(&finding)?;
                } else {
                    self.record(campaign, self.finding(seen, affected))?;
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
