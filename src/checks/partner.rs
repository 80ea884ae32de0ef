//! A result against another API that the report calls on the same operands.

use super::definition::{Definition, Wanted};
use super::reference::reference_of;
use crate::frameworks::operators::key;
use crate::model::{Baseline, Call, Check, Follow, Witness, leaf};
use crate::text::template::template;

pub(super) static DEFINITION: Definition = Definition {
    for_report: |report| {
        let want = |partner: &Call| {
            let is_named = report.case.named.iter().any(|name| leaf(name) == leaf(&partner.api));
            let is_apt = is_named && (report.is_about_a_value() || report.is_about_a_check());
            Wanted { check: Check::Partner(partner.clone()), follow: Follow::Nothing, is_apt }
        };
        report.partners.iter().map(want).collect()
    },
    // The partner is the culprit's. Another operator never equalled it, and needs a second side of its own.
    for_other_call: |check, culprit, test, _| {
        if key(&test.api) == key(&culprit.api) { check.clone() } else { reference_of(&test.api) }
    },
    baseline: |check, _| partner(check).cloned().map(Baseline::Partner),
    is_tailored: true,
    needs_a_complaint: true,
    brief: |check, sketch| sketch.against((DEFINITION.baseline)(check, sketch.call)),
    ..Definition::new(template!("partner.py.j2"), Witness::Relation, |check| agreement(partner(check)))
};

fn partner(check: &Check) -> Option<&Call> {
    if let Check::Partner(partner) = check { Some(partner) } else { None }
}

pub(super) fn agreement(partner: Option<&Call>) -> String {
    format!("What `{}` does, because the two agree on ordinary input.", partner.map_or("", |partner| &partner.api))
}
