//! The result of hunting from one report. Its JSON is a contract.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Framework, Member, Report, Witness};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Hunt {
    pub number: Option<u64>,
    pub source: String,
    pub title: String,
    pub framework: Option<Framework>,
    pub status: Status,
    /// A fixed name for why the report did not reproduce.
    pub reason: Option<String>,
    /// What happened, in words.
    pub detail: Option<String>,
    pub api: Option<String>,
    pub aliases: Vec<String>,
    pub kind: Option<BugKind>,
    pub witness: Option<Witness>,
    /// What was expected, and why.
    pub expected: Option<String>,
    /// Why the culprit's behaviour counts as expected, where it does.
    pub set_aside: Option<String>,
    pub reproducer: Option<String>,
    pub siblings: Vec<Sibling>,
    /// The ids of the findings that this report made or added to.
    pub findings: Vec<String>,
    /// The tests that were made for siblings, and those of them that a witness objected to.
    pub tests: usize,
    pub tests_objected: usize,
    pub seconds: f64,
}

impl Hunt {
    pub(crate) fn of(report: &Report) -> Self {
        Self {
            number: report.number,
            source: report.source.clone(),
            title: report.title.clone(),
            framework: None,
            status: Status::Inconclusive,
            reason: None,
            detail: None,
            api: None,
            aliases: Vec::new(),
            kind: None,
            witness: None,
            expected: None,
            set_aside: None,
            reproducer: None,
            siblings: Vec::new(),
            findings: Vec::new(),
            tests: 0,
            tests_objected: 0,
            seconds: 0.0,
        }
    }

    /// The APIs that got a verdict.
    pub(crate) fn tested(&self) -> impl Iterator<Item = &str> {
        let culprit = self.api.as_deref().filter(|_| matches!(self.status, Status::Reproduced | Status::NotReproduced));
        let judged = self.siblings.iter().filter(|sibling| sibling.verdict != Verdict::Inconclusive);
        culprit.into_iter().chain(judged.map(|sibling| &*sibling.api))
    }

    pub(crate) fn conclude(&mut self, status: Status, reason: impl ToString, detail: impl ToString) {
        (self.status, self.reason, self.detail) = (status, Some(reason.to_string()), Some(detail.to_string()));
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Status {
    Reproduced,
    NotReproduced,
    Inconclusive,
    Skipped,
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Reproduced => "reproduced",
            Self::NotReproduced => "not reproduced",
            Self::Inconclusive => "inconclusive",
            Self::Skipped => "skipped",
        })
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum BugKind {
    Status,
    Value,
    Performance,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Sibling {
    pub api: String,
    pub aliases: Vec<String>,
    pub private: bool,
    /// To the culprit, from 0 to 1.
    pub similarity: f32,
    pub verdict: Verdict,
    pub detail: String,
    /// Why the behaviour counts as expected, where it does.
    pub set_aside: Option<String>,
    pub reproducer: Option<String>,
}

impl Sibling {
    pub(crate) fn member(&self) -> Member {
        Member { api: self.api.clone(), verdict: self.verdict, similarity: self.similarity }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Verdict {
    Affected,
    Unaffected,
    Inconclusive,
}
