//! Judges nothing, and gives a sample of the result for `answered`.

use super::definition::Definition;
use crate::model::{Check, Witness};
use crate::text::template::template;

pub(super) static DEFINITION: Definition = Definition {
    baseline: |check, _| if let Check::Ask(baseline) = check { baseline.clone() } else { None },
    ..Definition::new(template!("ask.py.j2"), Witness::Relation, |_| "Nothing.".into())
};
