//! Extreme float64 operands give what scaled ones give, scaled back.

use super::definition::{Definition, with_real_lead};
use crate::model::{Check, Witness};
use crate::text::template::template;

pub(super) static DEFINITION: Definition = Definition {
    prepare: |_, call| with_real_lead(call),
    for_report: |report| {
        let is_extreme = report.has(|size| size > 1e130 || (size > 0.0 && size < 1e-130));
        report.want(report.call.precision().epsilon < 1e-10 && is_extreme, Check::Rescaled, report.says_range())
    },
    ..Definition::new(template!("rescaled.py.j2"), Witness::Precision, |_| {
        "The result for scaled operands, scaled back, because it is representable.".into()
    })
};
