//! Repeated calls leave no memory behind.

use minijinja::context;

use super::definition::Definition;
use crate::model::Check;
use crate::text::template::template;

pub(super) static DEFINITION: Definition = Definition {
    values: |check, _, literals| {
        let switches = if let Check::Growth(switches) = check { &switches[..] } else { &[] };
        context! { switches => switches.iter().map(|call| literals.call(call)).collect::<Vec<_>>() }
    },
    ..Definition::of_cost(template!("growth.py.j2"), |_| {
        "Flat memory over repeated calls, because every result is dropped.".into()
    })
};
