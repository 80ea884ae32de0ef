//! The options that turn findings into an exit status.

use std::path::PathBuf;

use anyhow::{Result, bail};
use clap::{Args, ValueEnum};

use crate::error::{BadInput, Exit};
use crate::group::share_a_cause;
use crate::model::{Finding, Severity};
use crate::store::read_export;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(super) enum FailOn {
    Any,
    New,
}

#[derive(Args)]
pub(super) struct GateOptions {
    /// Exit with status 1 if there are such findings, or else with 3 if something could not be judged
    #[arg(long, value_name = "WHICH")]
    fail_on: Option<FailOn>,
    /// An export whose findings are not new
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
}

pub(super) struct Gate {
    fail_on: Option<FailOn>,
    baseline: Vec<Finding>,
}

impl GateOptions {
    /// `has_base` is whether an earlier release will say what is new.
    pub(crate) fn open(&self, has_base: bool) -> Result<Gate> {
        if self.fail_on == Some(FailOn::New) && self.baseline.is_none() && !has_base {
            bail!(BadInput("--fail-on new needs something to compare with, such as --baseline FILE".into()));
        }
        let baseline = self.baseline.as_deref().map(read_export).transpose()?.unwrap_or_default();
        Ok(Gate { fail_on: self.fail_on, baseline })
    }
}

impl FailOn {
    /// The exit status. `unjudged` says what could not be judged, if anything.
    pub(crate) fn exit(which: Option<Self>, fails: bool, unjudged: Option<String>) -> Exit {
        match (which, unjudged) {
            (Some(_), _) if fails => Exit::Findings,
            (Some(_), Some(what)) => {
                super::complain(&format!("--fail-on cannot pass: {what}"));
                Exit::CouldNotRun
            }
            _ => Exit::Done,
        }
    }
}

impl Gate {
    pub(crate) fn is_on(&self) -> bool {
        self.fail_on.is_some()
    }

    pub(crate) fn exit(&self, fails: bool, unjudged: Option<String>) -> Exit {
        FailOn::exit(self.fail_on, fails, unjudged)
    }

    /// Whether `finding` fails the run. `may_be_new` is false if an earlier release has it too.
    pub(crate) fn stops(&self, finding: &Finding, may_be_new: bool) -> bool {
        let is_new = || {
            may_be_new && finding.decision.is_none() && !self.baseline.iter().any(|known| share_a_cause(known, finding))
        };
        finding.severity != Severity::SetAside && self.fail_on.is_some_and(|which| which == FailOn::Any || is_new())
    }
}
