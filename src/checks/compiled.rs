//! A twin run: a program or a script under its compiler, against the same without.

use super::definition::Definition;
use crate::model::Witness;
use crate::text::template::template;

pub(super) static DEFINITION: Definition = Definition {
    allows_chance: true,
    ..Definition::new(template!("../../templates/twin/compare.py.j2"), Witness::Mode, |_| {
        "What eager execution does, because compiling must not change behaviour.".into()
    })
};
