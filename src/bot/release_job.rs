//! A new release: fuzzed, compared with the one before, and asked about every open finding. The work
//! goes in slices, between which commands get their turn.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::Bot;
use super::marker::Marker;
use super::posting::{Draft, Place};
use super::sessions::Target;
use crate::config::Watch;
use crate::fuzz::compare::{self, Standing};
use crate::fuzz::{self, Plan};
use crate::interrupt;
use crate::lab::{Lab, Release, Source, parallel_map, processor};
use crate::model::{Affected, Finding, Repository, Severity};
use crate::present::post;
use crate::store::Store;
use crate::text::markdown::prose;
use crate::triage::verify;

const SLICE: Duration = Duration::from_secs(240);
/// Some tags never get a wheel.
const LONGEST_WAIT: SignedDuration = SignedDuration::from_hours(30 * 24);

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct ReleaseJob {
    tracker: Repository,
    spec: String,
    /// The open spec that `spec` comes from, for a nightly build.
    nightly: Option<String>,
    /// A candidate's, which its wheel must be built from.
    #[serde(default)]
    pub commit: Option<String>,
    /// When the index first had that wheel.
    #[serde(default)]
    installed_on: Option<String>,
    base: Option<String>,
    /// Only the newest final release closes and reopens issues.
    is_newest: bool,
    noticed: Timestamp,
    fuzzed: Duration,
    tests: u64,
    /// What the campaign found, and how each stands once that is known.
    found: BTreeMap<String, Option<Standing>>,
    verified: BTreeSet<String>,
    fixed: BTreeSet<String>,
}

pub(super) enum Progress {
    Done,
    /// It has given way to more urgent work, and goes on as this.
    More(Box<ReleaseJob>),
    /// What it needs is not there yet.
    Waiting,
}

/// How a finding fared on the newest release that could judge it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Checked {
    pub release: String,
    pub is_fixed: bool,
}

impl Checked {
    pub(crate) fn of(store: &Store, finding: &Finding) -> Result<Option<Self>> {
        let noted: Option<Self> =
            finding.ids().find_map(|id| store.note(&format!("checked/{id}")).transpose()).transpose()?;
        // A later hunt may have found a sibling that the fix missed.
        let fails = |checked: &Self| {
            finding
                .counted()
                .flat_map(|affected| &affected.history)
                .any(|seen| seen.release == checked.release && !seen.clean)
        };
        Ok(noted.map(|checked| Self { is_fixed: checked.is_fixed && !fails(&checked), ..checked }))
    }
}

pub(super) fn today() -> String {
    format!("{:.10}", Timestamp::now().to_string())
}

impl ReleaseJob {
    pub(crate) fn new(tracker: &Repository, spec: &str, base: Option<String>, is_newest: bool) -> Self {
        Self {
            tracker: tracker.clone(),
            spec: spec.to_owned(),
            nightly: None,
            commit: None,
            installed_on: None,
            base,
            is_newest,
            noticed: Timestamp::now(),
            fuzzed: Duration::ZERO,
            tests: 0,
            found: BTreeMap::new(),
            verified: BTreeSet::new(),
            fixed: BTreeSet::new(),
        }
    }

    pub(crate) fn nightly(tracker: &Repository, spec: &str) -> Self {
        Self { nightly: Some(spec.to_owned()), ..Self::new(tracker, spec, None, false) }
    }

    pub(crate) fn name(&self) -> &str {
        self.nightly.as_deref().unwrap_or(&self.spec)
    }

    fn source(&self, watch: &Watch) -> Option<Source> {
        let (index, label) = match (&self.nightly, &self.commit) {
            (Some(_), _) => (&watch.nightly_index, String::new()),
            (_, Some(commit)) => {
                (&watch.candidate_index, format!("{commit} {}", self.installed_on.clone().unwrap_or_else(today)))
            }
            _ => return None,
        };
        Some(Source { index: index.clone()?, label })
    }

    fn install(&mut self, spec: &str, watch: &Watch) -> Result<Release> {
        let (day, source) = (today(), self.source(watch));
        let release = Release::install_from(spec, source.as_ref())?;
        if let (Some(wanted), Some(found)) = (&self.commit, release.commit()) {
            ensure!(wanted.starts_with(&found), "the index still has the wheel of commit {found:.10}");
        }
        self.installed_on.get_or_insert(day);
        Ok(release)
    }

    fn summary_key(&self) -> String {
        format!("release/{}", self.spec)
    }
}

impl Bot<'_> {
    pub(super) fn run_release_job(&self, mut job: ReleaseJob) -> Result<Progress> {
        let Some(watch) = self.watch_of(&job.tracker) else { return Ok(Progress::Done) };
        if self.is_written(&job.summary_key())? {
            return Ok(Progress::Done);
        }
        let release = match job.install(&self.sessions.fitted(&job.spec), watch) {
            Ok(release) => release,
            Err(error) => {
                interrupt::check()?;
                let is_hopeless = job.noticed < Timestamp::now() - LONGEST_WAIT;
                tracing::warn!("{} {}: {error:#}", if is_hopeless { "giving up on" } else { "waiting for" }, job.spec);
                return Ok(if is_hopeless { Progress::Done } else { Progress::Waiting });
            }
        };
        let last_nightly = format!("nightly/{}", job.tracker);
        if job.nightly.as_ref() == Some(&job.spec) {
            let package = job.spec.split(['<', '>', '=', '~', '!', ' ']).next().unwrap_or_default();
            (job.spec, job.nightly) = (format!("{package}=={}", release.version), job.nightly.take());
            job.base = self.store.note(&last_nightly)?.filter(|last| *last != job.spec);
            if job.nightly.as_ref() != Some(&job.spec) {
                return Ok(Progress::More(job.into()));
            }
        }
        let target = Target { spec: job.spec.clone(), python: None, source: job.source(watch), ..watch.into() };
        let until = Instant::now() + SLICE;
        if job.fuzzed < self.config.fuzz.release_time {
            self.fuzz_release(&mut job, &target)?;
        } else if job.base.is_some() && job.found.values().any(Option::is_none) {
            self.compare_release(&mut job, &target, until)?;
        } else if self.sessions.running(&target, |lab| self.verify_open_findings(&mut job, &target, lab, until))? {
            job.nightly.iter().try_for_each(|_| self.store.jot(&last_nightly, &job.spec))?;
            return self.summarise_release(&job, &release.to_string()).map(|()| Progress::Done);
        }
        Ok(Progress::More(job.into()))
    }

    fn fuzz_release(&self, job: &mut ReleaseJob, target: &Target) -> Result<()> {
        self.config.publish.check_held_are_kept()?;
        let time = SLICE.min(self.config.fuzz.release_time - job.fuzzed);
        let plan = Plan::of(time);
        let (findings, summary) = self
            .sessions
            .hunting(target, |hunter| fuzz::campaign(hunter, self.config.fuzz.siblings, &self.store, plan))?;
        (job.fuzzed, job.tests) = (job.fuzzed + time, summary.tally.tests);
        let counted = findings.into_iter().filter(|finding| finding.severity != Severity::SetAside);
        job.found = counted.map(|finding| (finding.id, None)).collect();
        Ok(())
    }

    fn compare_release(&self, job: &mut ReleaseJob, target: &Target, until: Instant) -> Result<()> {
        let (spec, source) =
            (job.base.clone().unwrap_or_default(), target.source.clone().filter(|_| job.nightly.is_some()));
        let base = match self.sessions.open(&Target { spec, source, ..target.clone() }) {
            Ok(base) => base,
            Err(error) => {
                interrupt::check()?;
                tracing::warn!("{} is compared with nothing: {error:#}", job.spec);
                job.base = None;
                return Ok(());
            }
        };
        let due =
            job.found.iter_mut().filter(|(_, standing)| standing.is_none()).take_while(|_| Instant::now() < until);
        let judge = |(id, standing): (&String, &mut Option<Standing>)| {
            // A state that was saved without what is held back no longer has it.
            let judged = self.store.find(id)?.map(|mut finding| compare::standing(&base, &self.store, &mut finding));
            *standing = Some(judged.unwrap_or(Ok(Standing::Inconclusive))?);
            Ok(())
        };
        parallel_map(due, base.workers(), judge).map(drop)
    }

    /// Returns whether all have been verified.
    fn verify_open_findings(&self, job: &mut ReleaseJob, target: &Target, lab: &Lab, until: Instant) -> Result<bool> {
        for mut finding in self.store.findings()? {
            let is_open = finding.severity != Severity::SetAside && !finding.is_dismissed();
            if !is_open || finding.framework != lab.release.framework || job.verified.contains(&finding.id) {
                continue;
            } else if Instant::now() > until {
                return Ok(false);
            }
            let here = |affected: &Affected| {
                let seen = affected.history.iter().filter(|seen| seen.build == lab.release.build);
                seen.map(|seen| seen.clean).reduce(|a, b| a && b)
            };
            let symptom = finding.symptom.clone();
            let due =
                finding.affected.iter_mut().filter(|affected| affected.set_aside.is_none() && here(affected).is_none());
            parallel_map(due, lab.workers(), |affected| verify::observe_one(lab, affected, &symptom))?;
            let passes = finding.counted().all(|affected| here(affected) == Some(true));
            if passes {
                self.try_failing_releases(&mut finding, target)?;
            }
            self.store.add(&finding)?;
            let is_fixed = passes && finding.counted().all(|affected| affected.may_fail_on(&processor()));
            if is_fixed && !Checked::of(&self.store, &finding)?.is_some_and(|earlier| earlier.is_fixed) {
                job.fixed.insert(finding.id.clone());
            }
            if job.is_newest && (is_fixed || finding.counted().any(|affected| here(affected) == Some(false))) {
                let checked = Checked { release: lab.release.to_string(), is_fixed };
                self.store.set_note(&format!("checked/{}", finding.id), &checked)?;
            }
            job.verified.insert(finding.id);
        }
        Ok(true)
    }

    /// Runs each API that has failed only on other processors here, on the last release that it failed on.
    fn try_failing_releases(&self, finding: &mut Finding, target: &Target) -> Result<()> {
        let package = target.spec.split("==").next().unwrap_or_default();
        let mut labs = BTreeMap::new();
        let unproven = |affected: &&mut Affected| affected.set_aside.is_none() && !affected.may_fail_on(&processor());
        for affected in finding.affected.iter_mut().filter(unproven) {
            let failure = affected.history.iter().filter(|seen| !seen.clean).max_by_key(|seen| seen.version());
            let Some((_, version)) = failure.and_then(|seen| seen.release.split_once(' ')) else { continue };
            let lab = labs.entry(format!("{package}=={version}")).or_insert_with_key(|spec| {
                let lab = self.sessions.open(&Target { spec: spec.clone(), source: None, ..target.clone() });
                lab.inspect_err(|error| tracing::warn!("a finding stays open without {spec}: {error:#}")).ok()
            });
            interrupt::check()?;
            lab.as_ref().map(|lab| verify::observe_one(lab, affected, &finding.symptom)).transpose()?;
        }
        Ok(())
    }

    fn summarise_release(&self, job: &ReleaseJob, release: &str) -> Result<()> {
        let is_new = |(_, standing): &(&String, &Option<Standing>)| **standing == Some(Standing::New);
        let (new, others): (Vec<_>, Vec<_>) = job.found.iter().partition(is_new);
        let (new, held_new) = self.listed(new.into_iter().map(|(id, _)| id))?;
        let (others, held) = self.listed(others.into_iter().map(|(id, _)| id))?;
        let against =
            job.base.as_deref().map(|base| format!(" It was compared with {}.", prose(base))).unwrap_or_default();
        let lead = format!(
            "kinfuzz ran {} tests on {}, and verified {} findings there.{against}",
            job.tests,
            prose(release),
            job.verified.len()
        );
        let rest = if job.base.is_some() { "Found, and not known to be new" } else { "Found" };
        let groups = [("New", new), ("Fixed", self.listed(job.fixed.iter())?.0), (rest, others)];
        let place = Place::Issue { title: format!("kinfuzz summary of {release}"), repository: None };
        self.put_in_outbox(&Draft::new(
            place,
            Marker::new(job.summary_key()),
            post::listing(&lead, &groups, held_new + held),
        ))
    }
}
