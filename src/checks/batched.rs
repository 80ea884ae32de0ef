//! A call under `vmap` against a loop. A script that uses `vmap` gets a twin run.

use super::definition::Definition;
use crate::frameworks::operators::Trait;
use crate::model::{Stage, Witness};
use crate::text::template::template;

pub(super) static DEFINITION: Definition = Definition {
    prepare: |_, call| (!call.operands().is_empty()).then_some(call),
    exemption: |call| Trait::DependsOnPrecision.of(&call.api).or(Trait::ReadsStrides.of(&call.api)),
    stage: |_| Some(Stage::Func),
    starts_slowly: true,
    ..Definition::with_own_control(template!("batched.py.j2"), Witness::Mode, |_| {
        "What a loop over the batch gives, because that is what vectorising means.".into()
    })
};
