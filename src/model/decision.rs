//! A person's word on a finding.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Decision {
    pub ruling: Ruling,
    /// Of observations. Except in a split, one stands for its whole family.
    pub ids: Vec<String>,
    /// An approval covers only these scripts, by their digests. Without a list it covers all of the findings'.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub scripts: Option<BTreeSet<String>>,
    pub time: Timestamp,
    /// The reason for a dismissal, where a known bug is tracked, or what a duplicate repeats.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Ruling {
    /// For publication. It also takes back the three that close a finding.
    Approve,
    Upstream,
    Invalid,
    Duplicate,
    Known,
    Split,
    /// Takes back the last split, or the last that closed the finding.
    Undo,
}

impl Ruling {
    pub(crate) fn closes(self) -> bool {
        matches!(self, Self::Invalid | Self::Duplicate | Self::Known)
    }
}

impl Decision {
    pub(crate) fn now(ruling: Ruling, ids: Vec<String>, note: Option<String>) -> Self {
        Self { ruling, ids, scripts: None, time: Timestamp::now(), note }
    }
}
