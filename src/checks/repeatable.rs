//! A result does not depend on what lies around its operands.

use super::definition::Definition;
use crate::frameworks::operators::Trait;
use crate::model::{Check, Witness};
use crate::text::template::template;

pub(super) static DEFINITION: Definition = Definition {
    exemption: |call| {
        let is_on_device = call.tensors().iter().any(|tensor| tensor.device.is_some());
        Trait::ExposesStorage.of(&call.api).or(Trait::AddsAtomically.of(&call.api).filter(|_| is_on_device))
    },
    for_mutant: |mutant| Vec::from_iter(mutant.has_odd_whole_number().then_some(Check::Repeatable)),
    ..Definition::new(template!("repeatable.py.j2"), Witness::Sanity, |_| {
        "The same result on every call, because it may depend on the operands alone.".into()
    })
};
