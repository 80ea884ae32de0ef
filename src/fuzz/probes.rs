//! Which single-API checks are worth their cost on a valid mutant.

use super::mutate::Input;
use crate::checks::{self, Mutant};
use crate::model::{Change, Check, Framework, Value};
use crate::pattern;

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
    let (call, value) = (&input.call, input.call.value(&last.argument).unwrap_or(&Value::None));
    let mutant =
        Mutant { call, change: last.change, value, is_only_change: earlier.is_empty(), has_in_place_form, framework };
    checks::ALL.iter().flat_map(|definition| (definition.for_mutant)(&mutant)).collect()
}

/// What a plugin must get right about an operator of its own, beside its values.
pub(super) fn for_own_operator(input: &Input, framework: Framework) -> Vec<Check> {
    let is_mild = |change| matches!(change, Change::AllDtypes | Change::AllSizes | Change::Ordinary | Change::Strided);
    let fake = (framework == Framework::Torch).then_some(Check::Meta { strides: true });
    let all = fake.into_iter().chain([Check::ReverseMode]);
    all.filter(|_| input.moves.iter().all(|made| is_mild(made.change))).collect()
}
