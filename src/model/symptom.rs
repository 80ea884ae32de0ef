//! Who objects to an outcome, and to what.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::BugKind;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Witness {
    Survival,
    Sanity,
    Script,
    Relation,
    Precision,
    Layout,
    Nan,
    Gradient,
    Mode,
    Device,
    Reference,
    Release,
    Cost,
}

impl fmt::Display for Witness {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

/// What a witness objects to. Messages are held without numbers and paths.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Symptom {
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
    /// Only in findings that 0.1.0 stored: the script prints these lines, which its report quotes as wrong.
    Printed(Vec<String>),
    /// Only in findings that 0.1.0 stored: the script's own comparison makes it exit with status 1.
    OwnVerdict,
    /// A check's objection.
    Wrong {
        witness: Witness,
        kind: BugKind,
        fault: String,
    },
}

impl Symptom {
    /// How an accelerator tells of a memory fault, in an exception. A device-side assert is none: it is
    /// how a kernel refuses an index.
    pub(crate) const DEVICE_MEMORY_FAULTS: [&str; 2] = ["error: an illegal memory access", "error: misaligned address"];

    pub(crate) fn witness(&self) -> Witness {
        match self {
            Self::Exception { .. } | Self::Printed(_) | Self::OwnVerdict => Witness::Script,
            Self::Wrong { witness, .. } => *witness,
            _ => Witness::Survival,
        }
    }

    /// Whether the script's own assertion failed. What it asserts is true of its own API only.
    pub(crate) fn is_own_check(&self) -> bool {
        match self {
            Self::Exception { name, message } => name == "AssertionError" || message.contains("to be true"),
            _ => *self == Self::OwnVerdict,
        }
    }

    pub(crate) fn kind(&self) -> BugKind {
        match self {
            Self::Wrong { kind, .. } => *kind,
            Self::Printed(_) => BugKind::Value,
            _ if self.is_own_check() => BugKind::Value,
            _ => BugKind::Status,
        }
    }

    /// What was expected and why, where no check says so.
    pub(crate) fn expectation(&self) -> &'static str {
        match self {
            Self::Hang => "A result or an error, because a call on input of this size must end.",
            Self::InternalAssert(_) => "A result or an ordinary error, because no input may reach an internal assert.",
            Self::Printed(_) => "Other output, because the report quotes this as wrong against a second computation.",
            _ if self.is_own_check() => "That the script's own comparison holds, because its two sides should agree.",
            Self::Exception { .. } => "A result, because the report gives this input as valid.",
            _ => "A result or a Python error, because no input may kill the process.",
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
            Self::Printed(_) => f.write_str("prints the wrong output that the report quotes"),
            Self::OwnVerdict => f.write_str("fails its own comparison"),
            Self::Wrong { fault, .. } => f.write_str(fault),
        }
    }
}
