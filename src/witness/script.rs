//! Objects when the exception that the report quotes is raised again.

use super::normalised;
use crate::model::{Exception, Outcome, Symptom, reads_as_a_check};
use crate::pattern;

/// Reporters cut long messages short, so only the start is compared.
const COMPARED_CHARACTERS: usize = 70;
/// Anything shorter could be in the report by chance.
const FEWEST_LETTERS: usize = 12;

pub(super) struct Quoted(String);

impl Quoted {
    pub(crate) fn new(report: &str) -> Self {
        Self(report.lines().map(|line| letters(&normalised(line))).collect())
    }

    pub(crate) fn objection(&self, outcome: &Outcome) -> Option<Symptom> {
        let Outcome::Raised(Exception { name, message }) = outcome else { return None };
        let message = normalised(gist(message));
        let start: String = letters(&message).chars().take(COMPARED_CHARACTERS).collect();
        let start = if start.len() < FEWEST_LETTERS { letters(name) + &start } else { start };
        let is_quoted = !message.is_empty() && self.0.contains(&start);
        is_quoted.then(|| Symptom::Exception { name: name.clone(), message: format!("{message:.200}") })
    }
}

/// Reports often quote an argument check as the behaviour that they want, and it is rarely a bug in a second API.
pub(crate) fn is_deliberate(symptom: &Symptom) -> bool {
    matches!(symptom, Symptom::Exception { message, .. } if reads_as_a_check(message)) && !symptom.is_own_check()
}

/// Whether `report` holds the last line of a traceback.
pub(crate) fn quotes_an_error(report: &str) -> bool {
    pattern!(r"\b[A-Z]\w*(Error|Exception|Failed|Unsupported)`?: \S|Unsupported: ").is_match(report)
}

/// Whether an assertion of the script's own ended it.
pub(crate) fn is_own_check(outcome: &Outcome) -> bool {
    matches!(outcome, Outcome::Raised(error) if symptom_of(error).is_own_check())
}

fn symptom_of(Exception { name, message }: &Exception) -> Symptom {
    Symptom::Exception { name: name.clone(), message: format!("{:.200}", normalised(gist(message))) }
}

/// Whether the script fails unless two results agree.
pub(crate) fn compares(code: &str) -> bool {
    let agreement = pattern!(
        r"assert_?(all)?[cC]lose\(|assert_(near|array_equal|equal|\w*almost_equal)\(|(assert |exit\(0 if )[\w.]*(allclose|isclose|equal)\("
    );
    agreement.is_match(code)
}

/// The line that says what went wrong, past the wrappers of Keras, AutoGraph and TorchScript.
fn gist(message: &str) -> &str {
    let lines = || message.lines().map(str::trim).filter(|line| !line.is_empty());
    let first = lines().next().unwrap_or("");
    if first.starts_with("Exception encountered") {
        lines().nth(1).unwrap_or(first).trim_start_matches("\x1b[1m").trim_end_matches("\x1b[0m")
    } else if ["in user code", "Graph execution error", "The following operation failed"]
        .iter()
        .any(|start| first.starts_with(start))
    {
        let is_error = |line: &&str| line.split_once(": ").is_some_and(|(name, _)| name.ends_with("Error"));
        let before_node =
            lines().zip(lines().skip(1)).filter(|(_, next)| next.starts_with("[[")).map(|(line, _)| line).last();
        lines().rfind(is_error).or(before_node).unwrap_or("")
    } else {
        first
    }
}

fn letters(text: &str) -> String {
    text.chars().filter(|c| c.is_alphabetic()).flat_map(char::to_lowercase).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn recurs(report: &str, message: &str) -> bool {
        let raised = Outcome::Raised(Exception { name: "RuntimeError".into(), message: message.into() });
        Quoted::new(report).objection(&raised).is_some()
    }

    #[test]
    fn a_message_recurs_with_other_numbers_and_line_breaks() {
        assert!(recurs("It stops with `size 3 is not\ndivisible by 2`.", "size 14 is not divisible by 4"));
        assert!(recurs(
            "rank must be below 8 [Op:Tile]",
            "{{function_node __wrapped__Pad}} rank must be below 6 [Op:Pad] name: "
        ));
    }

    #[test]
    fn the_same_type_with_another_message_does_not() {
        assert!(!recurs("RuntimeError: size 3 is not divisible by 2", "expected a 2-D tensor"));
        assert!(!recurs("a RuntimeError comes up", ""));
        assert!(!recurs(
            "ValueError: in user code:\n  ValueError: one thing",
            "in user code:\n  ValueError: quite another"
        ));
    }
}
