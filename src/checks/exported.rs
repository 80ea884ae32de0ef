//! A call that is exported, decomposed, saved and loaded, against the call. A script that exports gets a twin run.

use super::definition::Definition;
use crate::frameworks::operators::Trait;
use crate::model::{Stage, Witness};
use crate::text::template::template;

pub(super) static DEFINITION: Definition = Definition {
    exemption: |call| Trait::DependsOnPrecision.of(&call.api),
    stage: |_| Some(Stage::Export),
    starts_slowly: true,
    ..Definition::with_own_control(template!("exported.py.j2"), Witness::Mode, |_| {
        "What the module does, because exporting must not change behaviour.".into()
    })
};
