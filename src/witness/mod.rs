//! Second opinions on an outcome. Each is a pure function that names a symptom or stays silent.

pub mod script;
pub mod survival;

use crate::model::{Case, Claim, Outcome, Symptom};
use crate::pattern;

/// The witnesses that apply to one report.
pub struct Judge {
    claim: Claim,
    quoted: script::Quoted,
}

impl Judge {
    pub fn of(case: &Case) -> Self {
        // Beside a crash or a missing check, a quoted error is the proper one from somewhere else.
        let quoted =
            if matches!(case.claim, Claim::Crash | Claim::Hang | Claim::MissingCheck) { "" } else { &case.quoted };
        Self { claim: case.claim, quoted: script::Quoted::new(quoted) }
    }

    pub fn objection(&self, outcome: &Outcome) -> Option<Symptom> {
        let is_the_complaint = |symptom: &Symptom| self.claim == Claim::Exception || !script::is_deliberate(symptom);
        survival::objection(outcome, self.claim == Claim::Hang)
            .or_else(|| self.quoted.objection(outcome).filter(is_the_complaint))
    }
}

/// A message with `#` for each number, shape, path and operator tag, which vary within one bug.
fn normalised(message: &str) -> String {
    let varying = pattern!(
        r#"\{\{[^}]*\}\}|\[Op:\w+\].*|"?(\.\.|\w+)?(/[\w.+-]+){2,}"?|0x[0-9a-f]+|-?\b\d[\d.e+]*(, ?-?\d+)*\b"#
    );
    varying.replace_all(message, "#").trim_matches(|c: char| c == '#' || c.is_whitespace()).to_owned()
}
