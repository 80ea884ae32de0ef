//! Citadel's method: reproduce a report, then carry its trigger to similar APIs.

mod baseline;
mod carry;
mod control;
mod examine;
mod hits;
mod locate;
mod opening;
mod refit;
mod reproduce;
mod rewrite;
mod second_side;
mod siblings;
mod suspects;
mod trigger;
mod vary;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Instant;

use anyhow::Result;

pub(crate) use suspects::Suspect;

use crate::config::HuntConfig;
use crate::index::Index;
use crate::lab::protocol::Job;
use crate::lab::{Lab, Run, side_by_side};
use crate::mine::{self, Abilities};
use crate::model::{BugKind, Case, Claim, Finding, Hunt, Mined, Report, Sibling, SkipReason, Status, Symptom, Trial};
use crate::triage::Rules;
use crate::witness::Judge;
use hits::Hit;
use reproduce::Reproduction;
use second_side::{REPORTERS_WORD, states_a_limit};
use siblings::Family;

pub(crate) struct Hunter<'a> {
    pub lab: &'a Lab,
    /// An earlier release, for the `release` witness.
    pub base: Option<&'a Lab>,
    pub index: &'a Index,
    pub rules: &'a Rules,
    pub config: &'a HuntConfig,
}

/// One report being hunted.
struct Chase<'a> {
    lab: &'a Lab,
    base: Option<&'a Lab>,
    index: &'a Index,
    rules: &'a Rules,
    config: &'a HuntConfig,
    case: &'a Case,
    judge: Judge,
    /// APIs that are known to have the fault, and so are not tried.
    known: &'a [String],
}

pub(crate) fn abilities(lab: &Lab) -> Abilities {
    Abilities {
        accelerators: lab.options.devices.iter().map(|device| device.kind.clone()).collect(),
        packages: lab.release.packages.clone(),
    }
}

impl Hunter<'_> {
    /// As `hunt`, but a fault of ours with one report is that report's answer. It is an error only
    /// if nothing else could run either.
    pub(crate) fn hunt_or_excuse(&self, report: &Report) -> Result<(Hunt, Vec<Finding>)> {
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
    pub(crate) fn hunt(&self, report: &Report) -> Result<(Hunt, Vec<Finding>)> {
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
                    let Self { lab, base, index, rules, config } = *self;
                    let judge = Judge::of(&case);
                    let run = opening::first_run(lab, &judge, &mut case, &config.settings)?;
                    hits = Chase { lab, base, index, rules, config, case: &case, judge, known: &[] }
                        .run(&mut hunt, &run)?;
                } else {
                    hunt.conclude(Status::Skipped, SkipReason::OtherFramework, format!("it needs {}", case.framework));
                }
            }
        }
        if let Some(api) = hunt.api.as_deref().and_then(|name| self.index.catalogue.find(name)) {
            (hunt.api, hunt.aliases) = (Some(api.name.clone()), api.aliases.clone());
        }
        self.rate(hunt.api.as_deref().unwrap_or_default(), &mut hunt.siblings);
        let mut findings: Vec<Finding> = Vec::new();
        for Hit { symptom, affected, .. } in hits {
            let origin = hunt.api.as_deref().unwrap_or_default();
            let finding = Finding::new(self.lab.release.framework, symptom, origin, &report.source, vec![affected]);
            match findings.iter_mut().find(|known| known.matches(&finding)) {
                Some(known) => known.absorb(finding),
                None => findings.push(finding),
            }
        }
        hunt.expected = findings.first().map(|finding| finding.expected.clone());
        hunt.seconds = (started.elapsed().as_secs_f64() * 10.0).round() / 10.0;
        Ok((hunt, findings))
    }

    /// Gives each sibling its similarity to `culprit`.
    fn rate(&self, culprit: &str, siblings: &mut [Sibling]) {
        let catalogue = &self.index.catalogue;
        let Some(culprit) = catalogue.find(culprit).filter(|_| !siblings.is_empty()) else { return };
        let apis: Vec<_> = siblings.iter().filter_map(|sibling| catalogue.find(&sibling.api)).collect();
        let neighbours = self.index.neighbours_among(culprit, &apis);
        for sibling in siblings {
            let score = neighbours.iter().find(|near| near.api.name == sibling.api).map_or(1.0, |near| near.score);
            sibling.similarity = (score.min(1.0) * 100.0).round() / 100.0;
        }
    }
}

impl Chase<'_> {
    fn run(&self, hunt: &mut Hunt, run: &Run) -> Result<Vec<Hit>> {
        hunt.kind = Some(match self.case.claim {
            Claim::Value => BugKind::Value,
            Claim::Performance => BugKind::Performance,
            _ => BugKind::Status,
        });
        let Reproduction { hit, failure, trial } = self.reproduce(hunt, run)?;
        let symptom = hit.as_ref().filter(|own| own.affected.trial.is_some()).map(|own| &own.symptom);
        let spread =
            |trial: &Trial| if trial.check.is_some() { self.carry(trial, symptom) } else { self.family(trial) };
        // Confirming keeps only one worker busy, and the siblings do not wait for its answer.
        let (confirmed, family) = side_by_side(
            || failure.map(|failure| self.confirmed_failure(&failure, trial.as_ref())).transpose(),
            || trial.as_ref().map(spread).transpose(),
        );
        let mut hits = Vec::from_iter(hit.or(confirmed?.flatten()));
        let mut family = family?;
        let is_unbacked = match hits.first().map(|own| &own.symptom) {
            Some(raised @ Symptom::Exception { .. }) if !raised.is_own_check() => {
                !self.exception_has_second_side(raised, trial.as_ref())?
            }
            // The culprit takes the input now, but a sibling may say that it never will.
            None => match family.iter().flat_map(|family| &family.hits).find(|hit| hit.raises()) {
                Some(hit) if states_a_limit(&hit.symptom) => !self.exception_has_second_side(&hit.symptom, None)?,
                _ => false,
            },
            _ => false,
        };
        if is_unbacked {
            let Family { hits: others, siblings, .. } = family.get_or_insert_default();
            for Hit { affected, .. } in hits.iter_mut().chain(others).filter(|hit| hit.raises()) {
                affected.set_aside.get_or_insert_with(|| REPORTERS_WORD.to_owned());
                let row = siblings.iter_mut().filter(|sibling| sibling.api == affected.api);
                row.for_each(|sibling| sibling.set_aside.clone_from(&affected.set_aside));
            }
        }
        if let Some(Hit { symptom, detail, affected }) = hits.first() {
            (hunt.status, hunt.reason, hunt.detail) = (Status::Reproduced, None, Some(detail.clone()));
            (hunt.kind, hunt.set_aside) = (Some(symptom.kind()), affected.set_aside.clone());
            hunt.reproducer = Some(affected.reproducer.clone());
        }
        if let Some(family) = family {
            for own in &mut hits {
                own.affected.control = own.affected.control.take().or(family.control.clone());
            }
            (hunt.siblings, hunt.tests, hunt.tests_objected) = (family.siblings, family.tests, family.objections);
            hits.extend(family.hits);
        }
        hunt.witness = hits.first().map(|hit| hit.symptom.witness());
        Ok(hits)
    }
}
