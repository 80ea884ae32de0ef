//! One root cause, with the APIs that it affects.

use std::fmt;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::{BugKind, Check, Framework, Symptom, Thread, Trial, Witness, is_default};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Finding {
    /// Derived when the finding is first seen, then kept however its table grows.
    pub id: String,
    /// Those of the findings that were merged into it, which still lead here.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub other_ids: Vec<String>,
    pub framework: Framework,
    pub witness: Witness,
    pub symptom: Symptom,
    /// What was expected, and why.
    #[serde(default)]
    pub expected: String,
    #[serde(default)]
    pub severity: Severity,
    /// Where the reports that led here came from.
    pub reports: Vec<String>,
    pub affected: Vec<Affected>,
}

/// The gravest comes first.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Severity {
    Critical,
    High,
    #[default]
    Medium,
    Low,
    SetAside,
}

impl fmt::Display for Severity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase().replace("setaside", "set aside"))
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Affected {
    pub api: String,
    pub aliases: Vec<String>,
    pub private: bool,
    pub reproducer: String,
    pub reliability: Reliability,
    /// A crash's native frames inside the framework, the innermost first.
    pub stack: Vec<String>,
    /// Why the behaviour counts as expected, where it does.
    pub set_aside: Option<String>,
    /// Absent where only the report's whole script shows the bug.
    pub trial: Option<Trial>,
    /// The harmless trial that the witness accepted.
    pub control: Option<Trial>,
    pub history: Vec<Sighting>,
    /// It came from a script or a build that no entry of `watch` names, so it may be private.
    #[serde(skip_serializing_if = "is_default")]
    pub local: bool,
}

/// In how many new interpreters the reproducer showed the bug.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Reliability {
    pub shown: u64,
    pub runs: u64,
}

impl fmt::Display for Reliability {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} of {}", self.shown, self.runs)
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Sighting {
    pub release: String,
    pub build: String,
    pub device: String,
    pub driver: Option<String>,
    /// The CPU's maker and vector instructions, by which a framework chooses its kernels.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub processor: Option<String>,
    pub time: String,
    /// The release behaved.
    #[serde(default)]
    pub clean: bool,
}

impl Sighting {
    /// Orders releases, with 2.5 before 2.16 and a candidate or nightly before its final release.
    pub(crate) fn version(&self) -> (Vec<u64>, bool) {
        let version = self.release.rsplit(' ').next().unwrap_or_default().split('+').next().unwrap_or_default();
        let numbers = version.split(|c: char| !c.is_ascii_digit()).take(3).filter_map(|part| part.parse().ok());
        (numbers.collect(), !version.contains(char::is_alphabetic))
    }
}

impl Affected {
    pub(crate) const CRASH_SITE_FRAMES: usize = 3;

    fn is(&self, other: &Self) -> bool {
        self.api == other.api || self.aliases.contains(&other.api) || other.aliases.contains(&self.api)
    }

    /// Whether both crashed, and in code that has nothing in common.
    fn crashes_apart_from(&self, other: &Self) -> bool {
        !self.stack.is_empty() && !other.stack.is_empty() && !self.stack.iter().any(|frame| other.stack.contains(frame))
    }

    /// The innermost frames, which tell one crash from another.
    pub(crate) fn crash_site(&self) -> Option<&[String]> {
        self.stack.get(..Self::CRASH_SITE_FRAMES)
    }

    fn crashes_with(&self, other: &Self) -> bool {
        self.crash_site().is_some_and(|ours| Some(ours) == other.crash_site())
    }

    /// Whether it passes on the newest release that it has run on.
    pub(crate) fn is_fixed(&self) -> bool {
        self.history
            .iter()
            .max_by_key(|seen| (seen.version(), &seen.time, !seen.clean))
            .is_some_and(|seen| seen.clean && self.may_fail_on(&seen.processor))
    }

    /// False if it is known to fail only on other processors, whose kernels this one may never run.
    pub(crate) fn may_fail_on(&self, processor: &Option<String>) -> bool {
        let mut failures = self.history.iter().filter(|seen| !seen.clean).peekable();
        failures.peek().is_none() || failures.any(|seen| seen.processor.is_none() || seen.processor == *processor)
    }

    /// Keeps the latest sighting for each build, device, driver and processor.
    pub(crate) fn note(&mut self, sighting: Sighting) {
        let place =
            |seen: &Sighting| (seen.build.clone(), seen.device.clone(), seen.driver.clone(), seen.processor.clone());
        match self.history.iter_mut().find(|seen| place(seen) == place(&sighting)) {
            Some(seen) if seen.time > sighting.time => {}
            Some(seen) => *seen = sighting,
            None => self.history.push(sighting),
        }
    }
}

fn id_of(identity: String) -> String {
    format!("{:.10x}", Sha256::digest(identity))
}

impl Finding {
    /// `origin` is the API that the search began at. It makes the id the same on a release where
    /// that API is fixed and only siblings are left.
    pub(crate) fn new(
        framework: Framework,
        symptom: Symptom,
        origin: &str,
        report: &str,
        affected: Vec<Affected>,
    ) -> Self {
        let witness = symptom.witness();
        let mut finding = Self {
            id: id_of(format!("{witness}\n{symptom}\n{origin}")),
            other_ids: Vec::new(),
            expected: symptom.expectation().to_owned(),
            severity: Severity::default(),
            reports: vec![report.to_owned()],
            framework,
            witness,
            symptom,
            affected,
        };
        finding.rank();
        finding
    }

    pub(crate) fn marked(mut self, is_local: bool) -> Self {
        self.affected.iter_mut().for_each(|affected| affected.local |= is_local);
        self
    }

    pub(crate) fn ids(&self) -> impl Iterator<Item = &String> {
        std::iter::once(&self.id).chain(&self.other_ids)
    }

    /// The APIs that are not set aside.
    pub(crate) fn counted(&self) -> impl Iterator<Item = &Affected> {
        self.affected.iter().filter(|affected| affected.set_aside.is_none())
    }

    /// Its first API and its symptom.
    pub(crate) fn headline(&self) -> String {
        let first = self.counted().min_by_key(|affected| affected.private).or(self.affected.first());
        let others = match self.counted().count() {
            0 | 1 => String::new(),
            2 => " and 1 more API".to_owned(),
            count => format!(" and {} more APIs", count - 1),
        };
        format!("{}{others}: {}", first.map_or("", |affected| &affected.api), self.symptom)
    }

    /// The issues among its reports.
    pub(crate) fn threads(&self) -> impl Iterator<Item = Thread> {
        self.reports.iter().filter(|source| source.starts_with("http")).filter_map(|url| Thread::parse(url, None))
    }

    pub(crate) fn is_fixed(&self) -> bool {
        self.severity != Severity::SetAside && self.counted().all(Affected::is_fixed)
    }

    pub(crate) fn is_open(&self) -> bool {
        self.severity != Severity::SetAside && !self.is_fixed()
    }

    /// Whether it may read or write memory that is not its own.
    pub(crate) fn may_be_memory_unsafety(&self) -> bool {
        let checks = self.affected.iter().filter_map(|affected| affected.trial.as_ref()?.check.as_ref());
        // An allocator may abort in words that we do not know, or in none.
        self.symptom == Symptom::MemoryFault
            || self.symptom == Symptom::Signal("SIGABRT".into())
            || checks.into_iter().any(|check| matches!(check, Check::Initialised | Check::Repeatable))
    }

    /// Takes another id, because a finding with another cause has this one.
    pub(crate) fn renumber(&mut self) {
        self.id = id_of(self.id.clone());
    }

    /// The finding with only the APIs that are `wanted`, if that leaves any.
    pub(crate) fn part(&self, wanted: impl Fn(&Affected) -> bool) -> Option<Self> {
        let mut part = self.clone();
        part.affected.retain(wanted);
        if part.affected.len() < self.affected.len() {
            part.affected.first()?;
            part.rank();
        }
        Some(part)
    }

    fn rank(&mut self) {
        let is_public = self.counted().any(|affected| !affected.private);
        let is_silent = self.symptom == Symptom::MemoryFault || self.symptom.kind() == BugKind::Value;
        self.severity = match (is_silent, self.witness, is_public) {
            _ if self.counted().next().is_none() => Severity::SetAside,
            (true, _, true) => Severity::Critical,
            (_, Witness::Survival, true) => Severity::High,
            (true, _, false) => Severity::Medium,
            (_, Witness::Cost, _) | (_, _, false) => Severity::Low,
            _ => Severity::Medium,
        };
    }

    /// Whether the two have one root cause: the same symptom, through a common API, from the same
    /// origin or at the same place, and not in unrelated native code.
    pub(crate) fn matches(&self, other: &Self) -> bool {
        if self.framework != other.framework || self.symptom != other.symptom {
            return false;
        }
        let pairs = self.affected.iter().flat_map(|ours| other.affected.iter().map(move |theirs| (ours, theirs)));
        let common: Vec<_> = pairs.filter(|(ours, theirs)| ours.is(theirs)).collect();
        match &common[..] {
            [] => {
                self.ids().any(|id| other.ids().any(|theirs| id == theirs))
                    || self.affected.iter().any(|ours| other.affected.iter().any(|theirs| ours.crashes_with(theirs)))
            }
            _ => common.iter().any(|(ours, theirs)| !ours.crashes_apart_from(theirs)),
        }
    }

    /// As `absorb`, for a finding whose ids people may already know.
    pub(crate) fn unite(&mut self, other: Self) {
        let new: Vec<String> = other.ids().filter(|id| self.ids().all(|own| own != *id)).cloned().collect();
        self.other_ids.extend(new);
        self.absorb(other);
    }

    /// Adds what a matching finding knows. Each API keeps its first reproducer, unless only a later one may be posted.
    pub(crate) fn absorb(&mut self, other: Self) {
        for report in other.reports {
            if !self.reports.contains(&report) {
                self.reports.push(report);
            }
        }
        for theirs in other.affected {
            let Some(ours) = self.affected.iter_mut().find(|ours| ours.is(&theirs)) else {
                self.affected.push(theirs);
                continue;
            };
            if ours.reproducer.is_empty() || (ours.local && !theirs.local && !theirs.reproducer.is_empty()) {
                ours.local = theirs.local;
                (ours.reproducer, ours.trial, ours.control) = (theirs.reproducer, theirs.trial, theirs.control);
            }
            // The rules may have changed since.
            ours.set_aside = theirs.set_aside;
            theirs.history.into_iter().for_each(|sighting| ours.note(sighting));
        }
        self.rank();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn finding(symptom: Symptom, affected: Affected) -> Finding {
        Finding::new(Framework::Torch, symptom, "torch.a", "report", vec![affected])
    }

    #[test]
    fn silent_faults_through_public_apis_rank_first() {
        let wrong = |witness, kind| Symptom::Wrong { witness, kind, fault: "x".into() };
        let rank = |symptom, private, set_aside| {
            finding(symptom, Affected { private, set_aside, ..Affected::default() }).severity
        };
        assert_eq!(rank(wrong(Witness::Nan, BugKind::Value), false, None), Severity::Critical);
        assert_eq!(rank(Symptom::MemoryFault, false, None), Severity::Critical);
        assert_eq!(rank(Symptom::Signal("SIGFPE".into()), false, None), Severity::High);
        assert_eq!(rank(Symptom::MemoryFault, true, None), Severity::Medium);
        assert_eq!(rank(wrong(Witness::Sanity, BugKind::Status), false, None), Severity::Medium);
        assert_eq!(rank(wrong(Witness::Cost, BugKind::Performance), false, None), Severity::Low);
        assert_eq!(rank(Symptom::MemoryFault, false, Some("documented".into())), Severity::SetAside);
    }

    #[test]
    fn a_pass_on_another_processor_is_a_fix_only_once_the_old_release_has_failed_there() {
        let seen = |release: &str, processor: &str, clean| Sighting {
            release: format!("torch {release}"),
            build: release.into(),
            device: "cpu".into(),
            driver: None,
            processor: Some(processor.into()),
            time: String::new(),
            clean,
        };
        let mut affected = Affected::default();
        affected.note(seen("2.5.1", "avx512f", false));
        affected.note(seen("2.6.0", "avx2", true));
        assert!(!affected.is_fixed());
        affected.note(seen("2.5.1", "avx2", true));
        assert!(!affected.is_fixed());
        affected.note(seen("2.5.1", "avx2", false));
        assert!(affected.is_fixed());
    }

    #[test]
    fn one_api_that_crashes_in_unrelated_code_has_two_causes() {
        let crash = |api: &str, stack: &[&str]| {
            let stack = stack.iter().map(|frame| (*frame).to_owned()).collect();
            finding(Symptom::MemoryFault, Affected { api: api.into(), stack, ..Affected::default() })
        };
        assert!(crash("a", &["f", "g"]).matches(&crash("a", &["g"])));
        assert!(crash("a", &["f"]).matches(&crash("a", &[])));
        assert!(!crash("a", &["f"]).matches(&crash("a", &["h"])));
        assert!(crash("a", &["f"]).matches(&crash("sibling", &["h"])));
    }
}
