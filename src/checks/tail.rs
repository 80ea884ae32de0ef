//! Equal elements get equal results, in the vector body and in the scalar tail.

use super::definition::Definition;
use crate::frameworks::operators::gradient_kernel;
use crate::model::{Call, Change, Check, Layout, Tensor, Value, Witness};
use crate::pattern;
use crate::text::template::template;

pub(super) static DEFINITION: Definition = Definition {
    prepare: |_, call| spread_out(&call),
    exemption: |call| gradient_kernel(&call.api),
    for_report: |report| {
        report.want_in_each_pass(
            true,
            Check::Tail,
            report.says(pattern!(r"(?i)\bsimd|\bavx|vectori[sz]ed|scalar (tail|path|loop)")),
        )
    },
    for_mutant: |mutant| {
        Vec::from_iter(
            mutant
                .has_data(&[Change::Nan, Change::Infinite, Change::NearOverflow, Change::Large, Change::Subnormal])
                .then_some(Check::Tail),
        )
    },
    is_tailored: true,
    brief: |_, sketch| sketch.compared(&format!("{}[0]", sketch.result()), &format!("{}[-1]", sketch.result())),
    ..Definition::new(template!("tail.py.j2"), Witness::Layout, |_| {
        "Equal results for equal elements, because the operation is elementwise.".into()
    })
};

/// A whole number of vectors on every processor, and three elements more.
const BODY_AND_TAIL: i64 = 67;

/// Each operand of the lead's shape as a row of one of its own elements, the furthest in magnitude from 1.
fn spread_out(call: &Call) -> Option<Call> {
    let shape = &call.lead()?.shape;
    Some(call.map_tensors(&|tensor| {
        let oddness = |value: &&Value| value.number().filter(|it| *it != 0.0).map_or(0.0, |it| it.abs().ln().abs());
        let oddest = tensor.values.iter().rev().max_by(|a, b| oddness(a).total_cmp(&oddness(b)));
        match oddest.filter(|_| tensor.shape == *shape && tensor.is_operand()) {
            Some(value) => {
                Tensor { shape: vec![BODY_AND_TAIL], layout: Layout::Dense, ..tensor.holding(vec![value.clone()]) }
            }
            None => tensor.clone(),
        }
    }))
}
