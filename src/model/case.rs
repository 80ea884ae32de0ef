//! What mining makes of a report: a case to run, or the reason to skip it.

use std::fmt;

use serde::Serialize;

use super::{Framework, Settings};

/// A report's runnable script, with its culprit API and claimed symptom.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Case {
    pub framework: Framework,
    pub code: String,
    pub api: Option<String>,
    /// The APIs that the report's words blame, which may include siblings.
    pub named: Vec<String>,
    pub claim: Claim,
    /// The report's words and logs about what goes wrong, where a raised message is looked up.
    pub quoted: String,
    pub settings: Settings,
    /// Maintainers have labelled it as a wrong result.
    pub is_acknowledged: bool,
    /// The script asked for CUDA and now runs on the CPU, so a clean run clears nothing.
    pub moved_to_cpu: bool,
}

/// What the report says goes wrong.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Claim {
    Crash,
    Hang,
    Exception,
    MissingCheck,
    Value,
    Performance,
    /// A script with no words around it.
    Unstated,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Skip {
    pub reason: SkipReason,
    pub detail: String,
    pub framework: Option<Framework>,
    pub api: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum SkipReason {
    NoCode,
    IncompleteCode,
    NotABug,
    NeedsHardware,
    MissingFile,
    MissingPackage,
    MissingApi,
    NeedsNetwork,
    OtherFramework,
}

impl fmt::Display for SkipReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::NoCode => "no_code",
            Self::IncompleteCode => "incomplete_code",
            Self::NotABug => "not_a_bug",
            Self::NeedsHardware => "needs_hardware",
            Self::MissingFile => "missing_file",
            Self::MissingPackage => "missing_package",
            Self::MissingApi => "missing_api",
            Self::NeedsNetwork => "needs_network",
            Self::OtherFramework => "other_framework",
        })
    }
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Mined {
    Run(Case),
    Skip(Skip),
}
