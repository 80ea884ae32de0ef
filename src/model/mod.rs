//! The project's words as plain types. Nothing here does I/O.

mod api;
mod brief;
mod call;
mod case;
mod change;
mod check;
mod decision;
mod finding;
mod framework;
mod hunt;
mod observation;
mod outcome;
mod program;
mod record;
mod report;
mod repository;
mod symptom;
mod tensor;
mod trial;
mod value;

pub(crate) use api::{Api, Form, Kind, Param, Passing, Signature};
pub(crate) use brief::{Brief, Test};
pub(crate) use call::{Arg, Call, Pass};
pub(crate) use case::{Case, Claim, Edit, Mined, Skip, SkipReason};
pub(crate) use change::Change;
pub(crate) use check::{Answer, Baseline, Check, Nesting};
pub(crate) use decision::{Decision, Ruling};
pub(crate) use finding::{Closing, Finding, Phase, Severity};
pub(crate) use framework::Framework;
pub(crate) use hunt::{BugKind, Hunt, Sibling, Stage, Status, Verdict};
pub(crate) use observation::{Affected, Observation, Provenance, Reliability, Sighting};
pub(crate) use outcome::{Exception, Limit, Outcome, reads_as_a_check};
pub(crate) use program::{Program, Step, Transform};
pub(crate) use record::{Coverage, Family, Member, RunRecord};
pub(crate) use report::Report;
pub(crate) use repository::{Repository, Thread};
pub(crate) use symptom::{Symptom, Witness};
pub(crate) use tensor::{Holder, Layout, Link, Packed, Precision, Tensor};
pub(crate) use trial::{Follow, Mode, Settings, Setup, Trial};
pub(crate) use value::Value;

/// The last part of a dotted name.
pub(crate) fn leaf(name: &str) -> &str {
    name.rsplit('.').next().unwrap_or(name)
}

/// A name without case or underscores, so that `LSTMCell` meets `lstm_cell`.
pub(crate) fn folded(name: &str) -> String {
    name.chars().filter(|c| *c != '_').flat_map(char::to_lowercase).collect()
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
