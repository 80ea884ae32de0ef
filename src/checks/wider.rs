//! A result is near the float64 result, where that fits its dtype.

use super::definition::{Definition, negative_magnitude};
use crate::frameworks::operators::Trait;
use crate::model::{Arg, Change, Check, Follow, Witness};
use crate::pattern;
use crate::text::template::template;

pub(super) static DEFINITION: Definition = Definition {
    prepare: |_, call| call.lead().is_some().then_some(call),
    exemption: |call| Trait::DependsOnPrecision.of(&call.api).or(negative_magnitude(call)),
    for_report: |report| {
        let epsilon = report.call.precision().epsilon;
        let is_nan_gradient = report.own_pass() == Follow::Backward && report.says_nan();
        let describes = report.says_range() && !is_nan_gradient && (epsilon > 1e-6 || report.has(|size| size > 1e15));
        let mut wanted = report.want(epsilon > 1e-10, Check::Wider, describes);
        wanted.extend(report.want_in(
            Follow::Backward,
            epsilon > 1e-10 && report.differentiates(),
            Check::Wider,
            false,
        ));
        wanted
    },
    for_mutant: |mutant| {
        // Half precision overflows at large values, and so does a high power, which frameworks allow.
        let is_high_power = |arg: &Arg| {
            pattern!(r"^(p|ord|norm_type|exponent|power)$").is_match(&arg.name)
                && arg.value.number().is_some_and(|power| power.abs() > 2.0)
        };
        let is_single = mutant.call.precision() == crate::model::Precision::of("float32");
        Vec::from_iter(
            (mutant.has_data(&[Change::Large]) && is_single && !mutant.call.args.iter().any(is_high_power))
                .then_some(Check::Wider),
        )
    },
    brief: |_, sketch| sketch.compared(&sketch.result(), &sketch.result_with(&|name, it| sketch.widened(name, it))),
    ..Definition::new(template!("wider.py.j2"), Witness::Precision, |_| {
        "The float64 result, because it fits the dtype and rounding does not explain the gap.".into()
    })
};
