//! A result against what another release or back end gave.

use minijinja::context;

use super::definition::Definition;
use crate::model::{Answer, Check, Value, Witness};
use crate::text::python::string;
use crate::text::template::template;

pub(super) static DEFINITION: Definition = Definition {
    values: |check, _, literals| {
        let Check::Answered { witness, by, answer } = check else { return context! {} };
        let (size, sample) = match answer {
            Answer::Rejected => (0, None),
            Answer::Sample(size, elements) => {
                let number = |text: &String| Value::Float(text.parse().unwrap_or(f64::NAN));
                (*size, Some(literals.value(&Value::List(elements.iter().map(number).collect()))))
            }
        };
        let other = if *witness == Witness::Release { "release" } else { "back end" };
        context! { size, sample, other, by => string(by) }
    },
    // As with a device, the other side is the control.
    for_control: |check| Some(if check.is_against_stock() { Check::Repeatable } else { check.clone() }),
    is_tailored: true,
    ..Definition::new(template!("answered.py.j2"), Witness::Release, |check| {
        let by = if let Check::Answered { by, .. } = check { by } else { "" };
        let why = if check.is_against_stock() {
            "a replacement must not change behaviour"
        } else {
            "the two agree on ordinary input"
        };
        format!("What {by} does, because {why}.")
    })
};
