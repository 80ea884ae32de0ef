//! One root cause, with the APIs that it affects.

use std::fmt;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::{BugKind, Check, Framework, Symptom, Thread, Trial, Witness};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Finding {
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
pub enum Severity {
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
pub struct Affected {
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
}

/// In how many new interpreters the reproducer showed the bug.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Reliability {
    pub shown: u64,
    pub runs: u64,
}

impl fmt::Display for Reliability {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} of {}", self.shown, self.runs)
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Sighting {
    pub release: String,
    pub build: String,
    pub device: String,
    pub driver: Option<String>,
    pub time: String,
    /// The release behaved.
    #[serde(default)]
    pub clean: bool,
}

impl Sighting {
    /// Orders releases, with 2.5 before 2.16 and a candidate or nightly before its final release.
    pub fn version(&self) -> (Vec<u64>, bool) {
        let version = self.release.rsplit(' ').next().unwrap_or_default().split('+').next().unwrap_or_default();
        let numbers = version.split(|c: char| !c.is_ascii_digit()).take(3).filter_map(|part| part.parse().ok());
        (numbers.collect(), !version.contains(char::is_alphabetic))
    }
}

impl Affected {
    pub const CRASH_SITE_FRAMES: usize = 3;

    fn is(&self, other: &Self) -> bool {
        self.api == other.api || self.aliases.contains(&other.api) || other.aliases.contains(&self.api)
    }

    /// Whether both crashed, and in code that has nothing in common.
    fn crashes_apart_from(&self, other: &Self) -> bool {
        !self.stack.is_empty() && !other.stack.is_empty() && !self.stack.iter().any(|frame| other.stack.contains(frame))
    }

    /// The innermost frames, which tell one crash from another.
    pub fn crash_site(&self) -> Option<&[String]> {
        self.stack.get(..Self::CRASH_SITE_FRAMES)
    }

    fn crashes_with(&self, other: &Self) -> bool {
        self.crash_site().is_some_and(|ours| Some(ours) == other.crash_site())
    }

    /// Whether it passes on the newest release that it has run on.
    pub fn is_fixed(&self) -> bool {
        self.history.iter().max_by_key(|seen| (seen.version(), &seen.time, !seen.clean)).is_some_and(|seen| seen.clean)
    }

    /// Keeps the latest sighting for each build, device and driver.
    pub fn note(&mut self, sighting: Sighting) {
        let place = |seen: &Sighting| (seen.build.clone(), seen.device.clone(), seen.driver.clone());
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
    pub fn new(framework: Framework, symptom: Symptom, origin: &str, report: &str, affected: Vec<Affected>) -> Self {
        let witness = symptom.witness();
        let check = affected.first().and_then(|affected| affected.trial.as_ref()?.check.as_ref());
        let mut finding = Self {
            id: id_of(format!("{witness}\n{symptom}\n{origin}")),
            other_ids: Vec::new(),
            expected: check.map_or(symptom.expectation().to_owned(), Check::expectation),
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

    pub fn ids(&self) -> impl Iterator<Item = &String> {
        std::iter::once(&self.id).chain(&self.other_ids)
    }

    /// The APIs that are not set aside.
    pub fn counted(&self) -> impl Iterator<Item = &Affected> {
        self.affected.iter().filter(|affected| affected.set_aside.is_none())
    }

    /// Its first API and its symptom.
    pub fn headline(&self) -> String {
        let first = self.counted().min_by_key(|affected| affected.private).or(self.affected.first());
        let others = match self.counted().count() {
            0 | 1 => String::new(),
            2 => " and 1 more API".to_owned(),
            count => format!(" and {} more APIs", count - 1),
        };
        format!("{}{others}: {}", first.map_or("", |affected| &affected.api), self.symptom)
    }

    /// The issues among its reports.
    pub fn threads(&self) -> impl Iterator<Item = Thread> {
        self.reports.iter().filter(|source| source.starts_with("http")).filter_map(|url| Thread::parse(url, None))
    }

    pub fn is_fixed(&self) -> bool {
        self.severity != Severity::SetAside && self.counted().all(Affected::is_fixed)
    }

    /// Whether it may read or write memory that is not its own.
    pub fn may_be_memory_unsafety(&self) -> bool {
        let checks = self.affected.iter().filter_map(|affected| affected.trial.as_ref()?.check.as_ref());
        self.symptom == Symptom::MemoryFault
            || checks.into_iter().any(|check| matches!(check, Check::Initialised | Check::Repeatable))
    }

    /// Takes another id, because a finding with another cause has this one.
    pub fn renumber(&mut self) {
        self.id = id_of(self.id.clone());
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
    pub fn matches(&self, other: &Self) -> bool {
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
    pub fn unite(&mut self, other: Self) {
        let new: Vec<String> = other.ids().filter(|id| self.ids().all(|own| own != *id)).cloned().collect();
        self.other_ids.extend(new);
        self.absorb(other);
    }

    /// Adds what a matching finding knows. Each API keeps its first reproducer.
    pub fn absorb(&mut self, other: Self) {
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
            if ours.reproducer.is_empty() {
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
