//! Which single-API checks are worth their cost on a valid mutant.

use super::mutate::{Change, Input};
use crate::model::{Arg, Check, Framework, Precision, Value, Witness};
use crate::pattern;
use crate::witness::reference_of;

/// The checks that the input's last move makes telling. Its other moves must be mild, so that an
/// objection has one cause.
pub(super) fn checks(input: &Input, framework: Framework, has_in_place_form: bool) -> Vec<Check> {
    let Some((last, earlier)) = input.moves.split_last() else { return Vec::new() };
    if earlier.iter().any(|made| !matches!(made.change, Change::AllDtypes | Change::AllSizes | Change::Ordinary)) {
        return Vec::new();
    }
    // Labels have a domain of their own, which a change leaves.
    if input.moves.iter().any(|made| pattern!(r"label|y_true|^target$").is_match(&made.argument)) {
        return Vec::new();
    }
    let call = &input.call;
    let value = call.value(&last.argument).unwrap_or(&Value::None);
    let is_data = value.tensors().iter().any(|tensor| tensor.is_floating() && !tensor.dtype.contains("complex"));
    let is_whole_number = value.scalars().iter().any(|scalar| matches!(scalar, Value::Int(_)));
    let mut checks = match last.change {
        Change::Nan if is_data => vec![Check::LostNan, Check::Tail],
        // Near overflow, frameworks promise nothing about intermediates.
        Change::Infinite | Change::NearOverflow if is_data => vec![Check::Tail],
        Change::Large if is_data => vec![Check::Wider, Check::Tail, Check::ReverseMode],
        Change::Zero if is_data => vec![Check::IsolatedNan, Check::ReverseMode],
        Change::Negative if is_data => vec![Check::ReverseMode, Check::ForwardMode],
        Change::Strided => vec![Check::Strides],
        Change::AllSizes if framework == Framework::Torch => vec![Check::Out { strided: true }],
        Change::Empty | Change::AllEmpty => vec![Check::Initialised],
        Change::Negative | Change::Zero | Change::Large | Change::Size if is_whole_number => {
            vec![Check::Initialised, Check::Repeatable]
        }
        _ => Vec::new(),
    };
    // Nothing else shows that a call is not meant to change its operands.
    checks.extend((has_in_place_form && last.change == Change::Negative).then_some(Check::Unchanged));
    let is_finite = |value: &Value| value.number().is_none_or(f64::is_finite);
    if !call.args.iter().flat_map(|arg| arg.value.scalars()).all(is_finite) {
        checks.retain(|check| check.witness() != Witness::Gradient);
    }
    // Half precision overflows at large values, and float64 has nothing wider.
    checks.retain(|check| *check != Check::Wider || call.precision() == Precision::of("float32"));
    // A high power overflows in between, which frameworks allow.
    let is_high_power = |arg: &Arg| {
        pattern!(r"^(p|ord|norm_type|exponent|power)$").is_match(&arg.name)
            && arg.value.number().is_some_and(|power| power.abs() > 2.0)
    };
    checks.retain(|check| *check != Check::Wider || !call.args.iter().any(is_high_power));
    let imitates = pattern!(r"\.(numpy|special)\.").is_match(&call.api);
    if imitates && matches!(last.change, Change::Negative | Change::Zero | Change::Large) && earlier.is_empty() {
        checks.push(reference_of(&call.api));
    }
    checks
}
