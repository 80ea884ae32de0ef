//! A gradient that decays smoothly does not jump to zero.

use super::definition::{Definition, with_real_lead};
use crate::frameworks::operators::{Trait, gradient_kernel};
use crate::model::{Check, Witness};
use crate::text::template::template;

pub(super) static DEFINITION: Definition = Definition {
    prepare: |_, call| with_real_lead(call).filter(|call| call.precision().epsilon < 1e-6),
    exemption: |call| Trait::OwnGradient.of(&call.api).or(gradient_kernel(&call.api)),
    for_report: |report| {
        report.want(
            report.differentiates() && report.has(|size| size > 5.0),
            Check::FlushedSlope,
            report.says_gradient() && report.says_flushed(),
        )
    },
    varies_the_lead: true,
    ..Definition::new(template!("flushed_slope.py.j2"), Witness::Gradient, |_| {
        "A tiny slope and not 0, because it decays smoothly and is far from underflow.".into()
    })
};
