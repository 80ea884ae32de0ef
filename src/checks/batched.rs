//! A call under `vmap` against a loop. A script that uses `vmap` gets a twin run.

use super::definition::Definition;
use super::sides::Sides;
use super::sketch::Sketch;
use crate::frameworks::operators::Trait;
use crate::model::{Check, Stage, Witness};
use crate::text::template::template;

pub(super) static DEFINITION: Definition = Definition {
    prepare: |_, call| (!call.operands().is_empty()).then_some(call),
    exemption: |call| Trait::DependsOnPrecision.of(&call.api).or(Trait::ReadsStrides.of(&call.api)),
    stage: |_| Some(Stage::Func),
    starts_slowly: true,
    brief,
    ..Definition::with_own_control(template!("batched.py.j2"), Witness::Mode, |_| {
        "What a loop over the batch gives, because that is what vectorising means.".into()
    })
};

/// With each operand in turn as a batch of two.
fn brief(_: &Check, sketch: &Sketch) -> Vec<Sides> {
    let batched = |name: String| {
        let actual = (sketch.idioms().batched)(&format!("lambda {name}: {}", sketch.result()), &name);
        sketch.complaint.between(&sketch.result(), &format!("{actual}[1]")).into_iter().next()
    };
    sketch.set_up(sketch.variables().into_iter().filter_map(batched).collect(), false)
}
