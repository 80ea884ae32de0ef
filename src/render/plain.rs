//! Text for a terminal or a log.

use crate::model::Finding;

/// Text from a report, without the control characters that would drive the terminal.
pub fn safe(text: &str) -> String {
    text.chars().filter(|c| !c.is_control() || matches!(c, '\n' | '\t')).collect()
}

pub fn finding_row(finding: &Finding) -> String {
    let first = finding.affected.first().map_or("", |affected| &affected.api);
    let apis = match finding.affected.len() {
        0 | 1 => first.to_owned(),
        count => format!("{first} and {} more", count - 1),
    };
    safe(&format!(
        "{}  {:9}  {:9}  {apis}: {:.70}",
        finding.id,
        finding.severity,
        finding.witness,
        finding.symptom.to_string()
    ))
}
