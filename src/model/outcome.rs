//! How a piece of Python ended.

use std::fmt;

use serde::Deserialize;

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Outcome {
    Returned,
    Raised(Exception),
    /// Left through `exit` with a status other than 0.
    Exited(i32),
    /// Death by a signal, with the end of what it wrote to standard error.
    Killed {
        signal: i32,
        log: String,
    },
    /// We stopped it.
    Stopped(Limit),
    /// Building the arguments failed, so the call itself was never made.
    Unbuilt(String),
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
pub(crate) struct Exception {
    pub name: String,
    pub message: String,
}

/// Whether a message reads as an argument check that someone wrote on purpose.
pub(crate) fn reads_as_a_check(message: &str) -> bool {
    crate::pattern!(
        r"(?i)\b(must|should|expect(ed|s)?|requires?|invalid|incompatible|is not in|out of (range|bounds|memory)|overflow(s|ed)?|too (large|big|many)|OOM)\b"
    )
    .is_match(message)
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Limit {
    Time,
    Memory,
    Processes,
    Output,
    Disk,
}

impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Time => "time",
            Self::Memory => "memory",
            Self::Processes => "process",
            Self::Output => "output",
            Self::Disk => "disk",
        })
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Returned => f.write_str("returned"),
            Self::Raised(Exception { name, message }) => {
                let line = message.lines().find(|line| !line.trim().is_empty()).unwrap_or("");
                write!(f, "{name}: {:.200}", line.trim())
            }
            Self::Exited(status) => write!(f, "exited with status {status}"),
            Self::Killed { signal, .. } => match nix::sys::signal::Signal::try_from(*signal) {
                Ok(signal) => write!(f, "{signal}"),
                Err(_) => write!(f, "signal {signal}"),
            },
            Self::Stopped(limit) => write!(f, "reached the {limit} limit"),
            Self::Unbuilt(why) => write!(f, "its arguments could not be built: {why}"),
        }
    }
}
