//! A result that depends on an element is NaN where that element is.

use super::definition::Definition;
use crate::frameworks::operators::{Trait, gradient_kernel};
use crate::model::{Change, Check, Follow, Value, Witness};
use crate::text::template::template;

pub(super) static DEFINITION: Definition = Definition {
    exemption: |call| {
        let is_quantised = call.api.contains(".quantized.").then_some("it rounds to a grid on purpose");
        let is_whole = |value: &Value| matches!(value, Value::Dtype(name) if name.contains("int") || name == "bool");
        let is_cast =
            call.args.iter().any(|arg| is_whole(&arg.value)).then_some("the dtype that it asks for has no NaN");
        Trait::MayDropNan.of(&call.api).or(gradient_kernel(&call.api)).or(is_quantised).or(is_cast)
    },
    for_report: |report| {
        report.want(report.has(f64::is_nan), Check::LostNan, report.says_nan() && report.own_pass() == Follow::Nothing)
    },
    for_mutant: |mutant| Vec::from_iter(mutant.has_data(&[Change::Nan]).then_some(Check::LostNan)),
    accepts_a_refusal: true,
    brief: |_, sketch| sketch.such_that("np.isnan(actual).any()", "a NaN"),
    ..Definition::new(template!("lost_nan.py.j2"), Witness::Nan, |_| {
        "NaN or an error, because the result depends on an element that is NaN.".into()
    })
};
