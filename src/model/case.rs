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
    /// How `code` differs from what the report wrote.
    pub edits: Vec<Edit>,
    /// The label or form that marks the report as something other than a bug.
    pub filed_as: Option<String>,
    /// The same script under the report's other commands.
    pub others: Vec<Case>,
}

impl Case {
    pub(crate) fn new(framework: Framework, code: String, claim: Claim) -> Self {
        Self {
            framework,
            code,
            api: None,
            named: Vec::new(),
            claim,
            quoted: String::new(),
            settings: Settings::new(),
            edits: Vec::new(),
            filed_as: None,
            others: Vec::new(),
        }
    }

    /// Whether the script itself asks for `torch.compile`, `tf.function` or the TFLite converter.
    pub(crate) fn compiles(&self) -> bool {
        let asks = match self.framework {
            Framework::Torch => crate::pattern!(
                r"(?m)^[^#\n]*(\btorch\.compile\b|[^e]\.compile\(|[^r]e\.compile\(|dynamo\.optimize|import.*\bcompile\b)"
            ),
            Framework::Tensorflow => {
                crate::pattern!(r"(?m)^[^#\n]*(\.\s*function\b|jit_compile|TFLiteConverter|import.*\bfunction\b)")
            }
        };
        asks.is_match(&self.code)
    }
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Edit {
    /// It cannot hide a bug, as an added import cannot.
    Harmless(String),
    /// Something that may matter to the bug is gone, so a clean run clears nothing.
    Loss(String),
    /// The report is about CUDA, and runs on the CPU.
    MovedToCpu,
}

impl fmt::Display for Edit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Harmless(words) | Self::Loss(words) => f.write_str(words),
            Self::MovedToCpu => f.write_str("ran on the CPU what was written for CUDA"),
        }
    }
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
    /// No word names a symptom, or there are no words.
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
    TooComplex,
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
            Self::TooComplex => "too_complex",
        })
    }
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Mined {
    Run(Case),
    Skip(Skip),
}
