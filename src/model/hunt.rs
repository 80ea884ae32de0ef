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
    /// Whether the script does what the report describes, be that a bug or not.
    pub recurs: Option<bool>,
    /// How the script that ran differs from the report's.
    #[serde(default)]
    pub edits: Vec<String>,
    /// The compiler's first stage that shows the bug.
    pub stage: Option<Stage>,
    /// The pass, decomposition or lowering without which the bug is gone, or in which it is raised.
    #[serde(rename = "stage_pass")]
    pub pass: Option<String>,
    /// The end of what the script printed.
    pub output: Option<String>,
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
    /// The ids of the findings that this report made or added to, its own first.
    pub findings: Vec<String>,
    /// The tests that were made for siblings, and those of them that a witness objected to.
    pub tests: usize,
    pub tests_objected: usize,
    pub seconds: f64,
    /// Until the first verdict, which comes before its confirmation and the siblings.
    #[serde(default)]
    pub verdict_seconds: f64,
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
            recurs: None,
            edits: Vec::new(),
            stage: None,
            pass: None,
            output: None,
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
            verdict_seconds: 0.0,
        }
    }

    /// The APIs that got a verdict.
    pub(crate) fn tested(&self) -> impl Iterator<Item = &str> {
        let culprit = self.api.as_deref().filter(|_| matches!(self.status, Status::Reproduced | Status::NotReproduced));
        let judged = self.siblings.iter().filter(|sibling| sibling.verdict != Verdict::Inconclusive);
        culprit.into_iter().chain(judged.map(|sibling| &*sibling.api))
    }

    /// `recurs`, the stage and the edits, each with its name, for a person to read.
    pub(crate) fn notes(&self) -> Vec<(&'static str, String)> {
        let recurs = self.recurs.map_or("cannot tell", |recurs| if recurs { "yes" } else { "no" });
        let pass = self.pass.as_ref().map(|pass| format!(", {pass}")).unwrap_or_default();
        let mut notes = Vec::from_iter((self.status != Status::Skipped).then(|| ("recurs", recurs.to_owned())));
        notes.extend(self.stage.map(|stage| ("stage", format!("{stage}{pass}"))));
        notes.extend(self.edits.iter().map(|edit| ("edit", edit.clone())));
        notes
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

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Stage {
    Dynamo,
    /// Fake tensors, which Dynamo computes shapes with.
    Meta,
    Aot,
    Inductor,
    Export,
    /// A function transform, such as `vmap` or `jvp`.
    Func,
    /// TensorFlow's graphs, with Grappler.
    Graph,
    Xla,
    Tflite,
}

impl fmt::Display for Stage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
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
