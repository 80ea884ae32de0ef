//! A bug as a person would write it down: a few statements and one test.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Brief {
    pub imports: String,
    /// Definitions and inputs.
    pub setup: String,
    /// They set `actual`, and `expected` where the test needs it.
    pub steps: Vec<String>,
    pub test: Test,
    /// It changes a global setting, and so must not share a process with other tests.
    pub is_alone: bool,
}

/// What a sound release does. The fields are Python.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Test {
    /// `shown` is the method, if any, that makes one line of each value.
    Holds { condition: String, shown: String },
    /// It raises one of these.
    Refuses(String),
    /// It does not raise an error of this name with these words.
    Accepts { name: String, words: String },
    /// It returns or raises one of these, and does not die.
    Survives(String),
}
