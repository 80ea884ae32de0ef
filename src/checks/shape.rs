//! No result has a negative size or stride.

use super::definition::Definition;
use crate::model::{BugKind, Check, Witness};
use crate::pattern;
use crate::text::template::template;

pub(super) static DEFINITION: Definition = Definition {
    kind: BugKind::Status,
    for_report: |report| {
        report.want(true, Check::Shape, report.says(pattern!(r"(?i)negative (output )?(size|dim|extent|shape|length)")))
    },
    ..Definition::new(template!("shape.py.j2"), Witness::Sanity, |_| {
        "An error, because no tensor can have a negative size or stride.".into()
    })
};
