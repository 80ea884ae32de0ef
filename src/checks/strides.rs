//! A result does not depend on its operands' strides.

use super::definition::Definition;
use crate::frameworks::operators::Trait;
use crate::model::{Change, Check, Layout, Witness};
use crate::pattern;
use crate::text::template::template;

pub(super) static DEFINITION: Definition = Definition {
    exemption: |call| Trait::ReadsStrides.of(&call.api),
    for_report: |report| {
        let mut tensors = report.call.args.iter().filter(|arg| arg.name != "out").flat_map(|arg| arg.value.tensors());
        let describes = report.says(pattern!(r"(?i)contiguous|stride|transpos|channels.last|permut|\bview|slice"));
        report.want_in_each_pass(
            tensors.any(|tensor| matches!(tensor.layout, Layout::Strided(_))),
            Check::Strides,
            describes,
        )
    },
    for_mutant: |mutant| Vec::from_iter((mutant.change == Change::Strided).then_some(Check::Strides)),
    brief: |_, sketch| {
        sketch.compared(&sketch.result(), &sketch.result_with(&|name, _| format!("{name}.contiguous()")))
    },
    ..Definition::new(template!("strides.py.j2"), Witness::Layout, |_| {
        "The result for contiguous operands, because strides are no part of a value.".into()
    })
};
