//! A result is not NaN at one point whose neighbours all agree.

use super::definition::{Definition, negative_magnitude};
use crate::model::{Change, Check, Witness};
use crate::text::template::template;

pub(super) static DEFINITION: Definition = Definition {
    exemption: negative_magnitude,
    for_report: |report| report.want(!report.has(f64::is_nan), Check::IsolatedNan, false),
    for_mutant: |mutant| Vec::from_iter(mutant.has_data(&[Change::Zero]).then_some(Check::IsolatedNan)),
    varies_the_lead: true,
    needs_a_complaint: true,
    brief: |_, sketch| sketch.such_that("not np.isnan(actual).any()", "no NaN"),
    ..Definition::new(template!("isolated_nan.py.j2"), Witness::Nan, |_| {
        "A finite result, because the results on both sides of this input agree on one.".into()
    })
};
