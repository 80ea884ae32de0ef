//! Second opinions on an outcome. Each is a pure function that names a symptom or stays silent.

pub mod script;
pub mod survival;

use crate::model::{Case, Claim, Outcome, Symptom};
use crate::pattern;

/// The witnesses that apply to one report.
pub struct Judge {
    expects_hang: bool,
    quoted: script::Quoted,
}

impl Judge {
    pub fn of(case: &Case) -> Self {
        // Beside a crash or a missing check, a quoted error is the proper one from somewhere else.
        let quoted =
            if matches!(case.claim, Claim::Crash | Claim::Hang | Claim::MissingCheck) { "" } else { &case.quoted };
        Self { expects_hang: case.claim == Claim::Hang, quoted: script::Quoted::new(quoted) }
    }

    pub fn objection(&self, outcome: &Outcome) -> Option<Symptom> {
        survival::objection(outcome, self.expects_hang).or_else(|| self.quoted.objection(outcome))
    }
}

/// A message with `#` for each number, shape, path and operator tag, which vary within one bug.
fn normalised(message: &str) -> String {
    let varying = pattern!(
        r#"\{\{[^}]*\}\}|\[Op:\w+\].*|"?(\.\.|\w+)?(/[\w.+-]+){2,}"?|0x[0-9a-f]+|-?\b\d[\d.e+]*(, ?-?\d+)*\b"#
    );
    varying.replace_all(message, "#").trim_matches(|c: char| c == '#' || c.is_whitespace()).to_owned()
}
