//! A result against an API that a verified relation ties it to.

use minijinja::context;

use super::definition::Definition;
use super::reference::reference_of;
use crate::model::{Baseline, Call, Check, Witness};
use crate::text::template::template;

pub(super) static DEFINITION: Definition = Definition {
    for_other_call: |check, culprit, test, _| {
        if test.api == culprit.api { check.clone() } else { reference_of(&test.api) }
    },
    values: |check, _, _| context! { in_value => matches!(check, Check::Related { in_value: true, .. }) },
    baseline: |check, _| partner(check).cloned().map(Baseline::Twin),
    is_tailored: true,
    allows_chance: true,
    brief: |check, sketch| sketch.against((DEFINITION.baseline)(check, sketch.call)),
    ..Definition::new(template!("related.py.j2"), Witness::Relation, |check| super::partner::agreement(partner(check)))
};

fn partner(check: &Check) -> Option<&Call> {
    if let Check::Related { partner, .. } = check { Some(partner) } else { None }
}
