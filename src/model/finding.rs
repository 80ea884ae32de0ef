//! One root cause, with the APIs that it affects.

use std::fmt;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::{Framework, Trial};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Witness {
    Survival,
    Script,
}

impl fmt::Display for Witness {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Survival => "survival",
            Self::Script => "script",
        })
    }
}

/// What a witness objects to. Messages are held without numbers and paths.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Symptom {
    /// A segfault or a corrupted heap; which of them shows is chance.
    MemoryFault,
    CheckFailure(String),
    Signal(String),
    InternalAssert(String),
    Hang,
    Exception {
        name: String,
        message: String,
    },
}

impl Symptom {
    pub fn witness(&self) -> Witness {
        match self {
            Self::Exception { .. } => Witness::Script,
            _ => Witness::Survival,
        }
    }
}

impl fmt::Display for Symptom {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::MemoryFault => f.write_str("segfault or heap corruption"),
            Self::CheckFailure(check) => write!(f, "CHECK failed: {check}"),
            Self::Signal(name) => f.write_str(name),
            Self::InternalAssert(message) => write!(f, "internal assert: {message}"),
            Self::Hang => f.write_str("hang"),
            Self::Exception { name, message } => write!(f, "{name}: {message}"),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    /// Derived when the finding is first seen, then kept however its table grows.
    pub id: String,
    pub framework: Framework,
    pub witness: Witness,
    pub symptom: Symptom,
    /// Where the reports that led here came from.
    pub reports: Vec<String>,
    pub affected: Vec<Affected>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Affected {
    pub api: String,
    pub aliases: Vec<String>,
    pub reproducer: String,
    /// Absent where only the report's whole script shows the bug.
    pub trial: Option<Trial>,
    /// The harmless trial that the witness accepted.
    pub control: Option<Trial>,
    pub history: Vec<Sighting>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Sighting {
    pub release: String,
    pub build: String,
    pub device: String,
    pub driver: Option<String>,
    pub time: String,
}

impl Affected {
    fn is(&self, other: &Self) -> bool {
        self.api == other.api || self.aliases.contains(&other.api) || other.aliases.contains(&self.api)
    }
}

impl Finding {
    pub fn new(framework: Framework, symptom: Symptom, report: &str, affected: Vec<Affected>) -> Self {
        let witness = symptom.witness();
        let first = affected.first().map_or("", |affected| &affected.api);
        let digest = Sha256::digest(format!("{witness}\n{symptom}\n{first}"));
        let id = format!("{digest:.10x}");
        Self { id, framework, witness, symptom, reports: vec![report.to_owned()], affected }
    }

    /// Whether the two show the same symptom through at least one common API.
    pub fn matches(&self, other: &Self) -> bool {
        self.symptom == other.symptom
            && self.affected.iter().any(|ours| other.affected.iter().any(|theirs| ours.is(theirs)))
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
            for sighting in theirs.history {
                let place = |seen: &Sighting| (seen.build.clone(), seen.device.clone(), seen.driver.clone());
                ours.history.retain(|seen| place(seen) != place(&sighting));
                ours.history.push(sighting);
            }
        }
    }
}
