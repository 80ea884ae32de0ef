//! Text for a terminal or a log.

use crate::model::Finding;
use crate::syntax::{Literal, Script};

/// Text from a report, without the control characters that would drive the terminal.
pub(crate) fn safe(text: &str) -> String {
    text.replace(is_unprintable, "")
}

/// For a field, which must not pass for the next one.
pub(crate) fn line(text: &str) -> String {
    safe(text).replace('\n', " ")
}

/// The same JSON, with escapes for what `safe` would remove.
pub(crate) fn json(json: String) -> String {
    match json.contains(is_unprintable) {
        true => json.chars().map(|c| if is_unprintable(c) { escaped(c) } else { c.to_string() }).collect(),
        false => json,
    }
}

pub(super) fn is_unprintable(c: char) -> bool {
    let reorders_or_breaks = matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let is_beyond_xml = matches!(c, '\u{fffe}' | '\u{ffff}');
    (c.is_control() && !matches!(c, '\n' | '\t')) || reorders_or_breaks || is_beyond_xml
}

/// As both Python and JSON spell it in a string.
pub(super) fn escaped(c: char) -> String {
    format!("\\u{:04x}", c as u32)
}

/// Python that does what `source` does, and that `safe` leaves as it is.
pub(crate) fn script(source: &str) -> String {
    if !source.contains(is_unprintable) {
        return source.to_owned();
    }
    let script = Script::parse(&source.replace("\r\n", "\n").replace('\r', "\n"));
    let mut edits = Vec::new();
    for Literal { prefix, contents } in &script.literals {
        if contents.iter().any(|span| script.text(span).contains(is_unprintable)) {
            let is_raw = script.text(prefix).contains(['r', 'R']);
            edits.push((prefix.clone(), script.text(prefix).replace(['r', 'R'], "")));
            edits.extend(contents.iter().map(|span| (span.clone(), with_escapes(script.text(span), is_raw))));
        }
    }
    // What is left stands in a comment, or is a form feed, which Python passes over.
    safe(&script.edited(edits))
}

/// A string literal's text, for a literal that is not raw.
fn with_escapes(text: &str, was_raw: bool) -> String {
    let spelled = |found: &regex::Captures| {
        let (is_escaped, c) = (!found[1].is_empty(), found[2].chars().next().expect("one character"));
        // Before anything else, and in a raw literal, a backslash stands for itself.
        let backslash = if is_escaped { "\\\\" } else { "" };
        match c {
            _ if is_unprintable(c) && c <= '\u{ff}' => format!("{backslash}\\x{:02x}", c as u32),
            _ if is_unprintable(c) => format!("{backslash}{}", escaped(c)),
            '\\' | '\'' | '"' | '\n' if is_escaped && was_raw => format!("{backslash}{}", c.escape_default()),
            _ if was_raw => format!("{backslash}{c}"),
            _ => found[0].to_owned(),
        }
    };
    crate::pattern!(r"(?s)(\\?)(.)").replace_all(text, spelled).into_owned()
}

/// With what the person said, if one has decided it.
pub(crate) fn phase(finding: &Finding) -> String {
    let note = finding.decision.as_ref().and_then(|closing| closing.note.as_ref());
    format!("{}{}", finding.phase(), note.map(|note| format!(": {}", note.replace('\n', " "))).unwrap_or_default())
}

pub(crate) fn finding_row(finding: &Finding) -> String {
    let first = finding.affected.first().map_or("", |affected| &affected.api);
    let apis = match finding.affected.len() {
        0 | 1 => first.to_owned(),
        count => format!("{first} and {} more", count - 1),
    };
    line(&format!(
        "{}  {:9}  {:10}  {:9}  {apis}: {:.70}",
        finding.id,
        finding.severity,
        finding.phase(),
        finding.witness,
        finding.symptom.to_string()
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_printable_script_has_the_syntax_tree_of_the_stored_one() {
        let mut rng = fastrand::Rng::with_seed(0);
        let pieces =
            ["a", "\x1b", "\x07", "\x7f", "\x0c", "\\\x1b", "\\\\", "\\n", "\\'", "\\\"", "\\\n", "{x}", "\\d", "1"];
        let mut script = |_| {
            let prefix = rng.choice(["", "r", "b", "Rb", "f", "rf"]).unwrap();
            let quote = rng.choice(["'", "\"", "'''"]).unwrap();
            let text: String = (0..rng.usize(1..6)).map(|_| rng.choice(pieces).unwrap()).collect();
            format!("\x0cs = {prefix}{quote}{text}{quote}, '\u{85}\u{202e}\u{ffff}'  # \x1b\r\nt = 1\n")
        };
        let pairs: Vec<[String; 2]> = (0..2000).map(&mut script).map(|it| [super::script(&it), it]).collect();
        assert!(pairs.iter().all(|[printed, _]| safe(printed) == *printed));
        let compare = "import ast, json, sys\nfor pair in json.load(sys.stdin):\n    \
            assert len({ast.dump(ast.parse(source)) for source in pair}) == 1, pair";
        crate::tests::run_python(compare, &serde_json::to_string(&pairs).unwrap());
    }
}
