//! A result does not depend on what new memory held.

use super::definition::Definition;
use crate::frameworks::operators::Trait;
use crate::model::{Change, Check, Witness};
use crate::pattern;
use crate::text::template::template;

pub(super) static DEFINITION: Definition = Definition {
    exemption: |call| Trait::ExposesStorage.of(&call.api),
    for_report: |report| report.want(true, Check::Initialised, report.says(pattern!(r"(?i)uninitiali"))),
    for_mutant: |mutant| {
        Vec::from_iter(
            (matches!(mutant.change, Change::Empty | Change::AllEmpty) || mutant.has_odd_whole_number())
                .then_some(Check::Initialised),
        )
    },
    ..Definition::new(template!("initialised.py.j2"), Witness::Sanity, |_| {
        "The same result on every call, because it may depend on the operands alone.".into()
    })
};
