//! A call needs about as much memory as its baseline, or as its operands and its result.

use minijinja::context;

use super::definition::Definition;
use crate::model::Check;
use crate::text::template::template;

pub(super) static DEFINITION: Definition = Definition {
    for_other_call: |check, culprit, test, control| match check {
        Check::Peak { baseline: Some(baseline), margin } => {
            Check::Peak { baseline: Some(super::time::baseline_for(baseline, culprit, test, control)), margin: *margin }
        }
        _ => check.clone(),
    },
    values: |check, call, _| {
        let margin = if let Check::Peak { margin, .. } = check { *margin } else { 1.0 };
        context! { margin, element_bytes => if call.precision().epsilon < 1e-10 { 8 } else { 4 } }
    },
    baseline: |check, _| if let Check::Peak { baseline, .. } = check { baseline.clone() } else { None },
    ..Definition::of_cost(template!("peak.py.j2"), |check| match check {
        Check::Peak { margin, .. } if *margin < 1.0 => {
            "Less memory than the baseline, because it works in place.".into()
        }
        Check::Peak { baseline: Some(_), .. } => "About the baseline's memory, because it does the same work.".into(),
        _ => "Memory in proportion to operands and result, because nothing more must be held.".into(),
    })
};
