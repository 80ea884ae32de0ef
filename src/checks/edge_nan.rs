//! A result is NaN at the edge of the domain if it is so just inside, and NumPy or SciPy agrees.

use super::definition::Definition;
use super::reference::in_numpy;
use super::{lost_nan, namesakes};
use crate::model::{Baseline, Change, Check, Follow, Witness};
use crate::text::template::template;

pub(super) static DEFINITION: Definition = Definition {
    prepare: |_, call| {
        let is_elementwise = namesakes::of(&call.api).is_some_and(|namesake| !namesake.reduces);
        (is_elementwise && !call.lead()?.dtype.contains("complex")).then_some(call)
    },
    exemption: |call| (lost_nan::DEFINITION.exemption)(call),
    for_report: |report| {
        let is_at_an_edge = report.has(|size| !size.is_finite() || size == 0.0 || (size - 1.0).abs() < 1e-3);
        report.want(is_at_an_edge, Check::EdgeNan, report.says_nan() && report.own_pass() == Follow::Nothing)
    },
    for_mutant: |mutant| Vec::from_iter(mutant.has_data(&[Change::Nan]).then_some(Check::EdgeNan)),
    baseline: |_, call| Some(Baseline::Partner(in_numpy(call))),
    clears: false,
    accepts_a_refusal: true,
    brief: |check, sketch| sketch.against((DEFINITION.baseline)(check, sketch.call)),
    ..Definition::new(template!("edge_nan.py.j2"), Witness::Nan, |_| {
        "NaN, because the call gives it right beside this input, and NumPy or SciPy gives it here.".into()
    })
};
