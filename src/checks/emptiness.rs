//! A window leaves something of an input that is not empty. A slice or a search may well leave nothing.

use super::definition::Definition;
use crate::frameworks::operators::Trait;
use crate::model::{Arg, BugKind, Check, Value, Witness};
use crate::pattern;
use crate::text::template::template;

pub(super) static DEFINITION: Definition = Definition {
    kind: BugKind::Status,
    prepare: |_, call| {
        let asks_for_it =
            |arg: &Arg| pattern!(r"size|shape").is_match(&arg.name) && arg.value.scalars().contains(&&Value::Int(0));
        let is_full = call.tensors().iter().all(|tensor| tensor.size() > 0) && !call.args.iter().any(asks_for_it);
        (is_full && Trait::Window.of(&call.api).is_some()).then_some(call)
    },
    for_report: |report| {
        let words = pattern!(r"(?i)\bempty\b|zero[- ]siz|(size|height|width|length|dimension)( of)? (0|zero)\b");
        report.want(true, Check::Emptiness, report.says(words))
    },
    needs_a_complaint: true,
    brief: |_, sketch| sketch.refused(),
    ..Definition::new(template!("emptiness.py.j2"), Witness::Sanity, |_| {
        "An error, because the options leave nothing of an input that is not empty.".into()
    })
};
