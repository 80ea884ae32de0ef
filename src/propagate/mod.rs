//! Citadel's method: reproduce a report, then carry its trigger to similar APIs.

mod control;
mod locate;
mod reproduce;
mod rewrite;
mod siblings;
mod trigger;

use std::mem::discriminant;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Instant;

use anyhow::Result;

use crate::config::HuntConfig;
use crate::index::Index;
use crate::lab::protocol::Job;
use crate::lab::{Care, Lab};
use crate::mine::{self, Abilities};
use crate::model::{
    Affected, BugKind, Case, Claim, Finding, Hunt, Mined, Outcome, Report, Setup, SkipReason, Status, Symptom, Trial,
};
use crate::render::reproducer;
use crate::triage;
use crate::witness::Judge;

pub struct Hunter<'a> {
    pub lab: &'a Lab,
    pub index: &'a Index,
    pub config: &'a HuntConfig,
}

/// One report being hunted.
struct Chase<'a> {
    lab: &'a Lab,
    index: &'a Index,
    config: &'a HuntConfig,
    case: &'a Case,
    judge: Judge,
}

/// A bug that new interpreters confirmed.
struct Hit {
    symptom: Symptom,
    affected: Affected,
}

pub fn abilities(lab: &Lab) -> Abilities {
    Abilities {
        accelerators: lab.options.devices.iter().map(|device| device.kind.clone()).collect(),
        packages: lab.release.packages.clone(),
    }
}

impl Hunter<'_> {
    /// As `hunt`, but a fault of ours with one report is that report's answer. It is an error only
    /// if nothing else could run either.
    pub fn hunt_or_excuse(&self, report: &Report) -> Result<(Hunt, Vec<Finding>)> {
        let fault = match catch_unwind(AssertUnwindSafe(|| self.hunt(report))) {
            Ok(Ok(done)) => return Ok(done),
            Ok(Err(error)) => format!("{error:#}"),
            Err(_) => "kinfuzz panicked".to_owned(),
        };
        self.lab.run(&Job::script(""), &self.lab.release.framework.settings(), self.lab.time_limit(false))?;
        let mut hunt = Hunt::of(report);
        hunt.conclude(Status::Inconclusive, "internal_error", fault);
        Ok((hunt, Vec::new()))
    }

    /// The answer for `report`, and the findings that it led to.
    pub fn hunt(&self, report: &Report) -> Result<(Hunt, Vec<Finding>)> {
        let started = Instant::now();
        let mut hunt = Hunt::of(report);
        let mut hits = Vec::new();
        match mine::extract(report, &abilities(self.lab)) {
            Mined::Skip(skip) => {
                (hunt.framework, hunt.api) = (skip.framework, skip.api);
                hunt.conclude(Status::Skipped, skip.reason, skip.detail);
            }
            Mined::Run(mut case) => {
                (hunt.framework, hunt.api) = (Some(case.framework), case.api.clone());
                if case.framework == self.lab.release.framework {
                    let Self { lab, index, config } = *self;
                    let judge = Judge::of(&case);
                    let outcome = reproduce::first_run(lab, &judge, &mut case, &config.settings)?;
                    hits = Chase { lab, index, config, case: &case, judge }.run(&mut hunt, outcome)?;
                } else {
                    hunt.conclude(Status::Skipped, SkipReason::OtherFramework, format!("it needs {}", case.framework));
                }
            }
        }
        if let Some(api) = hunt.api.as_deref().and_then(|name| self.index.catalogue.find(name)) {
            (hunt.api, hunt.aliases) = (Some(api.name.clone()), api.aliases.clone());
        }
        let mut findings: Vec<Finding> = Vec::new();
        for Hit { symptom, affected } in hits {
            match findings.iter_mut().find(|finding| finding.symptom == symptom) {
                Some(finding) => finding.affected.push(affected),
                None => {
                    findings.push(Finding::new(self.lab.release.framework, symptom, &report.source, vec![affected]))
                }
            }
        }
        hunt.seconds = (started.elapsed().as_secs_f64() * 10.0).round() / 10.0;
        Ok((hunt, findings))
    }
}

impl Chase<'_> {
    fn run(&self, hunt: &mut Hunt, outcome: Outcome) -> Result<Vec<Hit>> {
        hunt.kind = Some(match self.case.claim {
            Claim::Value => BugKind::Value,
            Claim::Performance => BugKind::Performance,
            _ => BugKind::Status,
        });
        let reproduction = self.reproduce(hunt, outcome)?;
        let mut hits = Vec::from_iter(reproduction.hit);
        if let Some(trial) = reproduction.trial {
            let family = self.family(&trial)?;
            hits.iter_mut().for_each(|own| own.affected.control.clone_from(&family.control));
            hunt.siblings = family.siblings;
            hits.extend(family.hits);
        }
        hunt.witness = hits.first().map(|hit| hit.symptom.witness());
        Ok(hits)
    }

    /// Whether `trial` shows that kind of symptom in a child of its own.
    fn shows(&self, trial: &Trial, symptom: &Symptom) -> Result<bool> {
        let outcome = self.lab.outcomes(std::slice::from_ref(trial), Care::Patient)?.remove(0);
        Ok(self.judge.objection(&outcome).is_some_and(|seen| discriminant(&seen) == discriminant(symptom)))
    }

    /// The hit, if new interpreters show `symptom` too: with `trial`, or else with the whole script.
    fn confirmed(
        &self,
        api: &str,
        trial: Option<&Trial>,
        symptom: &Symptom,
        confirmations: u64,
    ) -> Result<Option<Hit>> {
        let mut trial = trial.map(|trial| Trial { repeated: *symptom == Symptom::MemoryFault, ..trial.clone() });
        if let Some(trial) = trial.as_mut().filter(|trial| trial.setup == Setup::Values && *symptom != Symptom::Hang) {
            let short = trial.around(triage::shortened(&trial.focus));
            if short != *trial && self.shows(&short, symptom)? {
                *trial = short;
            }
        }
        let patience = self.lab.time_limit(false);
        let reproducer = match &trial {
            Some(trial) => reproducer::of_trial(trial, symptom, patience),
            None => reproducer::of_script(&self.case.code, &self.case.settings, symptom, patience),
        };
        let is_confirmed = triage::confirm(self.lab, &reproducer, symptom, &self.script_mode(), confirmations)?;
        let affected = || triage::affected(self.lab, api, self.index.catalogue.find(api), reproducer, trial);
        Ok(is_confirmed.then(|| Hit { symptom: symptom.clone(), affected: affected() }))
    }
}
