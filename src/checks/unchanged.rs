//! A call that is not an in-place one leaves its operands as they were.

use super::definition::Definition;
use crate::frameworks::operators::Trait;
use crate::model::{Change, Check, Witness};
use crate::pattern;
use crate::text::template::template;

pub(super) static DEFINITION: Definition = Definition {
    prepare: |_, call| (!call.is_in_place()).then_some(call),
    exemption: |call| Trait::Updates.of(&call.api),
    for_report: |report| {
        report.want(
            true,
            Check::Unchanged,
            report.says(pattern!(r"(?i)(modif|mutat|overwrit|chang)\w+ (its|the|their) (input|argument|operand)")),
        )
    },
    // Nothing else shows that a call is not meant to change its operands.
    for_mutant: |mutant| {
        Vec::from_iter((mutant.has_in_place_form && mutant.change == Change::Negative).then_some(Check::Unchanged))
    },
    ..Definition::new(template!("unchanged.py.j2"), Witness::Sanity, |_| {
        "Operands as they were, because the call is not an in-place one.".into()
    })
};
