//! The errors that choose an exit status.

/// The process's exit status.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Exit {
    Done = 0,
    /// Findings, under `--fail-on`.
    Findings = 1,
    BadInput = 2,
    CouldNotRun = 3,
    Interrupted = 130,
}

/// Something that the user handed in is wrong. The message names it and the cause.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[error("{0}")]
pub(crate) struct BadInput(pub String);

#[derive(Debug, thiserror::Error)]
#[error("interrupted; finished results are kept")]
pub(crate) struct Interrupted;

impl Exit {
    pub(crate) fn of(error: &anyhow::Error) -> Self {
        if error.is::<Interrupted>() {
            Self::Interrupted
        } else if error.is::<BadInput>() {
            Self::BadInput
        } else {
            Self::CouldNotRun
        }
    }
}
