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

impl Exception {
    /// Whether the code that raised it is broken.
    pub(crate) fn is_script_fault(&self) -> bool {
        crate::pattern!(r"^(Name|Import|ModuleNotFound|Syntax|Indentation|Tab)Error$").is_match(&self.name)
            || (self.name == "AttributeError" && self.message.starts_with("module "))
    }

    /// Whether the framework has looked at the input and refused it, as opposed to the call's form or its dtype.
    pub(crate) fn is_refusal(&self) -> bool {
        let is_call_error =
            self.name == "TypeError" && crate::pattern!(r"argument|signature|takes |callable").is_match(&self.message);
        !is_call_error
            && !self.is_script_fault()
            && !crate::pattern!(r"^(Attribute|NotImplemented|Unimplemented|Key|Assertion)Error$").is_match(&self.name)
    }

    /// Whether it refuses sizes or elements, and not a dtype, a layout or the memory that the call would take.
    pub(crate) fn refuses_values(&self) -> bool {
        let is_unsupported = crate::pattern!(
            r"(?i)implemented|support|kernel|allowed values|type|cast|broadcast shape|in-?place|leaf|single memory|sparse|layout|backend|alloc|memory|overflow|complex|\b(b?float|double|half|bool|long|byte)(ing|\d+)?\b"
        );
        matches!(&*self.name, "RuntimeError" | "ValueError" | "IndexError" | "InvalidArgumentError" | "AssertionError")
            && !is_unsupported.is_match(&self.message)
    }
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
