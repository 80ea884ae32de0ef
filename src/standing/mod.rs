//! The whole answer to a report: whether it is a bug, on which releases, and which others have its cause.

mod bisect;
mod decide;
mod linking;

use std::fmt;

use anyhow::Result;
use serde::Serialize;

pub(crate) use bisect::Bisection;
pub(crate) use linking::{Links, answers};

use crate::error::BadInput;
use crate::lab::Lab;
use crate::model::{Finding, Hunt, Report, Stage, Status, Symptom};
use crate::reproduce::REPORTERS_WORD;
use crate::session::{Depth, Session};
use crate::triage::verify::{self, State};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Standing {
    Regression,
    Live,
    Fixed,
    NotABug,
    Unknown,
}

impl fmt::Display for Standing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase().replace("notabug", "not a bug"))
    }
}

/// How a report fares on one release.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub(crate) struct OnRelease {
    pub release: String,
    pub commit: Option<String>,
    pub state: State,
    pub detail: String,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub(crate) struct Duplicate {
    pub number: Option<u64>,
    pub source: String,
    pub why: String,
}

/// Its JSON is a contract.
#[derive(Debug, Clone, Serialize)]
pub(crate) struct Answer {
    pub number: Option<u64>,
    pub source: String,
    pub title: String,
    pub standing: Standing,
    /// What goes wrong, why the library is right, or what is missing.
    pub reason: String,
    pub recurs: Option<bool>,
    pub api: Option<String>,
    pub stage: Option<Stage>,
    pub stage_pass: Option<String>,
    /// The oldest release that is known to fail, and the first after the failures that is known to pass.
    pub first_bad: Option<String>,
    pub first_fixed: Option<String>,
    /// The oldest first.
    pub releases: Vec<OnRelease>,
    pub duplicates: Vec<Duplicate>,
    pub reproducer: Option<String>,
    pub findings: Vec<String>,
    pub comment: String,
    pub seconds: f64,
}

/// What has been seen of a report so far. Its releases are given from the newest to the oldest.
#[derive(Default)]
pub(crate) struct Inquiry {
    /// The newest first.
    hunts: Vec<(Hunt, OnRelease)>,
    /// The place of the hunt that confirmed the bug, and its finding.
    confirmed: Option<(usize, Finding)>,
    bisected: Vec<OnRelease>,
    seconds: f64,
}

fn on_release(lab: &Lab, state: State, detail: String) -> OnRelease {
    OnRelease { release: lab.release.to_string(), commit: lab.release.commit(), state, detail }
}

pub(crate) fn check_comparable<'l>(labs: impl Iterator<Item = &'l Lab>) -> Result<(), BadInput> {
    let releases = Vec::from_iter(labs.map(|lab| &lab.release));
    let unlike = releases.windows(2).find(|pair| pair[0].framework != pair[1].framework);
    unlike.map_or(Ok(()), |pair| Err(BadInput(format!("{} cannot be compared with {}", pair[0], pair[1]))))
}

impl Inquiry {
    /// Runs the report on a release that is older than those before. Its bug is confirmed once.
    pub(crate) fn look(&mut self, session: &Session, report: &Report, tell: impl Fn(&Hunt)) -> Result<()> {
        let depth = if self.confirmed.is_some() { Depth::FirstVerdict } else { Depth::Confirmed };
        let (hunt, findings) = session.judge(report, depth, tell)?;
        self.take_in(&session.lab, hunt, findings.into_iter().next());
        Ok(())
    }

    /// The same for a hunt that has been made, with its first finding.
    pub(crate) fn take_in(&mut self, lab: &Lab, hunt: Hunt, finding: Option<Finding>) {
        let state = decide::state(&hunt);
        if state == State::Fails && self.confirmed.is_none() {
            self.confirmed = finding.map(|finding| (self.hunts.len(), finding));
        }
        self.seconds += hunt.seconds;
        let seen = on_release(lab, state, hunt.detail.clone().unwrap_or_default());
        self.hunts.push((hunt, seen));
    }

    /// Asks the reproducer where the report's own script gave no answer on `lab`'s release, unless the bug may recur there.
    pub(crate) fn settle(&mut self, lab: &Lab) -> Result<()> {
        let Some((_, Finding { affected, symptom, .. })) = &mut self.confirmed else { return Ok(()) };
        let is_open = |(hunt, seen): &&mut (Hunt, OnRelease)| {
            let is_silent = hunt.status == Status::Inconclusive && hunt.recurs != Some(true);
            // A report quotes eager execution's error too, which a mended compiler then raises as well.
            let only_raises =
                hunt.set_aside.as_deref() == Some(REPORTERS_WORD) && matches!(symptom, Symptom::Wrong { .. });
            seen.release == lab.release.to_string() && seen.state == State::Unknown && (is_silent || only_raises)
        };
        if let Some((_, seen)) = self.hunts.iter_mut().find(is_open) {
            let started = std::time::Instant::now();
            let observed = verify::observe_one(lab, &mut affected[0], symptom)?;
            if observed.state != State::Unknown {
                (seen.state, seen.detail) = (observed.state, format!("by the reproducer: {}", observed.detail));
            }
            self.seconds += started.elapsed().as_secs_f64();
        }
        // The finding's history must not call a bug live that the newest release has fixed.
        if let Some((_, seen)) = self.hunts.iter().find(|(_, seen)| seen.release == lab.release.to_string()) {
            verify::note(lab, &mut affected[0], seen.state);
        }
        Ok(())
    }

    /// Whether the report has a script that could run.
    pub(crate) fn has_run(&self) -> bool {
        self.hunts
            .iter()
            .any(|(hunt, _)| hunt.status != Status::Skipped || hunt.reason.as_deref() == Some("missing_api"))
    }

    pub(crate) fn finding(&self) -> Option<&Finding> {
        self.confirmed.as_ref().map(|(_, finding)| finding)
    }

    /// Without its duplicates, its findings' ids and its comment. At least one release must have been looked at.
    pub(crate) fn answer(&self) -> Answer {
        let (hunts, mut releases): (Vec<Hunt>, Vec<OnRelease>) = self.hunts.iter().rev().cloned().unzip();
        releases.extend(self.bisected.iter().cloned());
        if !self.bisected.is_empty() {
            releases.sort_by_key(|seen| bisect::version(&seen.release));
        }
        let hunt = &self.hunts[self.confirmed.as_ref().map_or(0, |(at, _)| *at)].0;
        let states: Vec<State> = self.hunts.iter().rev().map(|(_, seen)| seen.state).collect();
        let (standing, reason) = decide::standing(&hunts, &states);
        let (first_bad, first_fixed) = decide::edges(&releases);
        Answer {
            number: hunt.number,
            source: hunt.source.clone(),
            title: hunt.title.clone(),
            standing,
            reason: reason.or(hunt.detail.clone()).unwrap_or_default(),
            recurs: self.hunts[0].0.recurs,
            api: hunt.api.clone(),
            stage: hunt.stage,
            stage_pass: hunt.pass.clone(),
            first_bad,
            first_fixed,
            releases,
            duplicates: Vec::new(),
            reproducer: self.confirmed.as_ref().and(hunt.reproducer.clone()),
            findings: Vec::new(),
            comment: String::new(),
            seconds: (self.seconds * 10.0).round() / 10.0,
        }
    }
}
