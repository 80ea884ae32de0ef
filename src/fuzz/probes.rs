//! Which single-API checks are worth their cost on a valid mutant.

use super::mutate::{Change, Input};
use crate::model::{Check, Framework, Value};
use crate::pattern;
use crate::witness::reference_of;

/// The checks that the input's last move makes telling. Its other moves must be mild, so that an
/// objection has one cause.
pub(super) fn checks(input: &Input, framework: Framework) -> Vec<Check> {
    let Some((last, earlier)) = input.moves.split_last() else { return Vec::new() };
    if earlier.iter().any(|made| !matches!(made.change, Change::AllDtypes | Change::AllSizes | Change::Ordinary)) {
        return Vec::new();
    }
    let call = &input.call;
    let value = call.value(&last.argument).unwrap_or(&Value::None);
    let is_data = value.tensors().iter().any(|tensor| tensor.is_floating() && !tensor.dtype.contains("complex"));
    // Labels have a domain of their own, which these changes leave.
    let is_data = is_data && !pattern!(r"label|target|y_true").is_match(&last.argument);
    let is_whole_number = value.scalars().iter().any(|scalar| matches!(scalar, Value::Int(_)));
    let wider = if call.precision().epsilon < 1e-10 { Check::Rescaled } else { Check::Wider };
    let mut checks = match last.change {
        Change::Nan if is_data => vec![Check::LostNan, Check::Tail],
        Change::Infinite if is_data => vec![Check::Tail],
        Change::NearOverflow if is_data => vec![wider, Check::Tail],
        Change::Large if is_data => vec![wider, Check::Tail, Check::ReverseMode],
        Change::Zero if is_data => vec![Check::IsolatedNan, Check::ReverseMode],
        Change::Negative if is_data => vec![Check::ReverseMode, Check::ForwardMode, Check::Unchanged],
        Change::Strided => vec![Check::Strides],
        Change::AllSizes if framework == Framework::Torch => vec![Check::Out { strided: true }],
        Change::Empty | Change::AllEmpty => vec![Check::Initialised],
        Change::Negative | Change::Zero | Change::Large | Change::Size if is_whole_number => {
            vec![Check::Repeatable, Check::Initialised]
        }
        _ => Vec::new(),
    };
    let imitates = pattern!(r"\.(numpy|special)\.").is_match(&call.api);
    if imitates && matches!(last.change, Change::Negative | Change::Zero | Change::Large) && earlier.is_empty() {
        checks.push(reference_of(&call.api));
    }
    checks
}
