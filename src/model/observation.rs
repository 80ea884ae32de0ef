//! One API seen to fail. Findings are made of these.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::{Brief, Framework, Stage, Symptom, Trial, is_default};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Observation {
    pub framework: Framework,
    pub symptom: Symptom,
    pub expected: String,
    pub affected: Affected,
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
    /// What came out, and what should have.
    #[serde(skip_serializing_if = "is_default")]
    pub detail: String,
    #[serde(skip_serializing_if = "is_default")]
    pub stage: Option<Stage>,
    #[serde(rename = "stage_pass", skip_serializing_if = "is_default")]
    pub pass: Option<String>,
    /// The parts of `reproducer`, if that is shorter than the trial's own script.
    #[serde(skip_serializing_if = "is_default")]
    pub brief: Option<Brief>,
    /// Absent in format 1.
    #[serde(rename = "observation", skip_serializing_if = "is_default")]
    pub provenance: Provenance,
    /// In a finding, its other observations of this API.
    #[serde(skip_serializing_if = "is_default")]
    pub others: Vec<Affected>,
}

/// Which observation a row is, and how it came about.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Provenance {
    pub id: String,
    /// Shared by a culprit and the siblings that its trigger was carried to.
    pub family: String,
    /// The ids of findings that lead here.
    #[serde(skip_serializing_if = "is_default")]
    pub findings: Vec<String>,
    pub reports: Vec<String>,
    pub time: Timestamp,
    /// Among those of one time.
    #[serde(skip_serializing_if = "is_default")]
    pub place: usize,
}

/// In how many new interpreters the reproducer showed the bug.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Reliability {
    pub shown: u64,
    pub runs: u64,
}

impl std::fmt::Display for Reliability {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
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
    /// As PEP 440 orders releases. A build without a version comes first.
    pub(crate) fn version(&self) -> Option<pep440_rs::Version> {
        self.release.rsplit(' ').next()?.split('+').next()?.parse().ok()
    }
}

/// Ten digits that are the same on every machine.
pub(super) fn id_of(parts: &impl Serialize) -> String {
    format!("{:.10x}", Sha256::digest(serde_json::to_vec(parts).expect("plain data")))
}

pub(super) fn extend_with_new(list: &mut Vec<String>, more: impl IntoIterator<Item = String>) {
    let mut known: std::collections::HashSet<String> = list.iter().cloned().collect();
    list.extend(more.into_iter().filter(|item| known.insert(item.clone())));
}

impl Provenance {
    /// The oldest comes first.
    pub(crate) fn order(&self) -> (Timestamp, &str, usize, &str) {
        (self.time, &self.family, self.place, &self.id)
    }
}

impl Affected {
    pub(crate) const CRASH_SITE_FRAMES: usize = 3;

    pub(crate) fn names(&self) -> impl Iterator<Item = &String> {
        std::iter::once(&self.api).chain(&self.aliases)
    }

    /// This observation, and the finding's others of its API.
    pub(crate) fn with_others(&self) -> impl Iterator<Item = &Self> {
        std::iter::once(self).chain(&self.others)
    }

    /// The innermost frames, which tell one crash from another.
    pub(crate) fn crash_site(&self) -> Option<&[String]> {
        self.stack.get(..Self::CRASH_SITE_FRAMES)
    }

    /// The same when one report shows one fault of this API again, on any release.
    pub(super) fn id_in(&self, symptom: &Symptom, origin: &str) -> String {
        let program = self.trial.as_ref().filter(|trial| trial.setup.is_data());
        let script = program.is_none().then_some(&self.reproducer);
        id_of(&(symptom, origin, &self.api, self.stack.first(), program.map(Trial::oddities), script))
    }

    /// Whether it passes on the newest release that it has run on. Of two builds of one version, either may be the later.
    pub(crate) fn is_fixed(&self) -> bool {
        self.history
            .iter()
            .max_by_key(|seen| (seen.version(), !seen.clean))
            .is_some_and(|seen| seen.clean && self.may_fail_on(&seen.processor))
    }

    /// Whether a release before one that fails has passed, on the same kind of machine.
    pub(crate) fn has_regressed(&self) -> bool {
        let failures = || self.history.iter().filter(|seen| !seen.clean);
        let is_before = |pass: &Sighting, failure: &Sighting| {
            pass.version() < failure.version()
                && (&pass.device, &pass.processor) == (&failure.device, &failure.processor)
        };
        self.history.iter().any(|pass| pass.clean && failures().any(|failure| is_before(pass, failure)))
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

    /// Takes in another copy of the same observation. The script stays, unless a post had to leave it out or
    /// only the copy's may be posted.
    pub(crate) fn learn(&mut self, copy: Self) {
        let is_lacking = self.reproducer.is_empty() || (self.local && !copy.local);
        let is_completed = self.reproducer == copy.reproducer && self.trial.is_none() && copy.trial.is_some();
        if (is_lacking && !copy.reproducer.is_empty()) || is_completed {
            (self.reproducer, self.brief, self.local) = (copy.reproducer, copy.brief, copy.local && self.local);
            (self.trial, self.control) = (copy.trial, copy.control);
        }
        // The rules may have changed since, but an old copy must not hide it.
        if copy.provenance.time >= self.provenance.time {
            self.set_aside = copy.set_aside;
        }
        copy.history.into_iter().for_each(|sighting| self.note(sighting));
        extend_with_new(&mut self.provenance.reports, copy.provenance.reports);
        extend_with_new(&mut self.provenance.findings, copy.provenance.findings);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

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
        affected.note(seen("2.16.0", "avx2", true));
        assert!(!affected.is_fixed());
        affected.note(seen("2.5.1", "avx2", true));
        assert!(!affected.is_fixed());
        affected.note(seen("2.5.1", "avx2", false));
        assert!(affected.is_fixed() && !affected.has_regressed());
        affected.note(seen("2.17.0rc1", "avx2", false));
        assert!(!affected.is_fixed() && affected.has_regressed());
    }
}
