//! What is kept of a run and of a finding's search, for the report.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Hunt, Status, Verdict};

/// One command's work on one release, or one day of the bot's.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct RunRecord {
    pub command: String,
    /// A release, or the tracker that the bot read.
    pub subject: String,
    pub started: String,
    pub funnel: Funnel,
    pub tests: u64,
    pub findings: Vec<String>,
    /// By namespace.
    pub coverage: BTreeMap<String, Coverage>,
}

/// How many reports got how far.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Funnel {
    pub read: u64,
    pub run: u64,
    pub reproduced: u64,
    pub with_findings: u64,
    /// Why the others stopped.
    pub reasons: BTreeMap<String, u64>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Coverage {
    pub apis: usize,
    /// Those with a valid call.
    pub seeded: usize,
    pub tested: usize,
}

/// The APIs that were tried on the way to a finding.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Family {
    pub culprit: String,
    pub members: Vec<Member>,
    /// How many more got each verdict.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub unlisted: BTreeMap<Verdict, usize>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Member {
    pub api: String,
    pub verdict: Verdict,
    pub similarity: f32,
}

impl RunRecord {
    pub(crate) fn begin(command: &str, subject: impl ToString) -> Self {
        let started = format!("{:.3}", jiff::Timestamp::now());
        Self { command: command.to_owned(), subject: subject.to_string(), started, ..Self::default() }
    }

    /// A report that never ran.
    pub(crate) fn count_skipped(&mut self, reason: &str) {
        self.funnel.read += 1;
        *self.funnel.reasons.entry(reason.to_owned()).or_default() += 1;
    }

    pub(crate) fn count(&mut self, hunt: &Hunt) {
        self.funnel.read += 1;
        self.funnel.run += u64::from(hunt.status != Status::Skipped);
        self.funnel.reproduced += u64::from(hunt.status == Status::Reproduced);
        self.funnel.with_findings += u64::from(!hunt.findings.is_empty());
        if let Some(reason) = &hunt.reason {
            *self.funnel.reasons.entry(reason.clone()).or_default() += 1;
        }
        self.tests += hunt.tests as u64;
        for id in &hunt.findings {
            self.findings.extend((!self.findings.contains(id)).then(|| id.clone()));
        }
    }
}

/// Enough for a picture. The rest are only counted.
const MOST_MEMBERS: usize = 80;

impl Family {
    /// The affected come first, and then the most similar.
    pub(crate) fn new(culprit: &str, mut members: Vec<Member>) -> Self {
        let is_affected = |member: &Member| member.verdict == Verdict::Affected;
        members.sort_by(|a, b| is_affected(b).cmp(&is_affected(a)).then(b.similarity.total_cmp(&a.similarity)));
        let mut unlisted = BTreeMap::new();
        for member in members.split_off(members.len().min(MOST_MEMBERS)) {
            *unlisted.entry(member.verdict).or_default() += 1;
        }
        Self { culprit: culprit.to_owned(), members, unlisted }
    }
}
