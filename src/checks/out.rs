//! A strided `out` gets the result that the call returns.

use minijinja::context;

use super::definition::Definition;
use crate::model::{Change, Check, Form, Layout, Witness};
use crate::text::template::template;

pub(super) static DEFINITION: Definition = Definition {
    prepare: |_, call| (call.form == Form::Function && !call.is_in_place()).then_some(call),
    for_report: |report| {
        let out = report.call.value("out");
        let is_strided =
            out.iter().flat_map(|out| out.tensors()).any(|tensor| matches!(tensor.layout, Layout::Strided(_)));
        report.want(out.is_some(), Check::Out { strided: true }, is_strided)
    },
    for_mutant: |mutant| {
        Vec::from_iter(
            (mutant.change == Change::AllSizes && mutant.framework.profile().has_strides)
                .then_some(Check::Out { strided: true }),
        )
    },
    for_control: |_| Some(Check::Out { strided: false }),
    values: |check, _, _| context! { strided => *check == Check::Out { strided: true } },
    ..Definition::new(template!("out.py.j2"), Witness::Layout, |_| {
        "The returned result in `out` too, because strides are no part of a value.".into()
    })
};
