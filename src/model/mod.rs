//! The project's words as plain types. Nothing here does I/O.

mod api;
mod call;
mod case;
mod check;
mod finding;
mod framework;
mod hunt;
mod outcome;
mod record;
mod report;
mod repository;
mod symptom;
mod tensor;
mod trial;
mod value;

pub use api::{Api, Form, Kind, Param, Passing, Signature};
pub use call::{Arg, Call, Pass};
pub use case::{Case, Claim, Mined, Skip, SkipReason};
pub use check::{Answer, Baseline, Check};
pub use finding::{Affected, Finding, Reliability, Severity, Sighting};
pub use framework::Framework;
pub use hunt::{BugKind, Hunt, Sibling, Status, Verdict};
pub use outcome::{Exception, Limit, Outcome, reads_as_a_check};
pub use record::{Coverage, Family, Funnel, Member, RunRecord};
pub use report::Report;
pub use repository::{Repository, Thread};
pub use symptom::{Symptom, Witness};
pub use tensor::{Holder, Layout, Precision, Tensor};
pub use trial::{Follow, Mode, Settings, Setup, Trial};
pub use value::Value;

/// The last part of a dotted name.
pub fn leaf(name: &str) -> &str {
    name.rsplit('.').next().unwrap_or(name)
}

/// A name without case or underscores, so that `LSTMCell` meets `lstm_cell`.
pub fn folded(name: &str) -> String {
    name.chars().filter(|c| *c != '_').flat_map(char::to_lowercase).collect()
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
