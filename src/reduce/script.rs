//! The ways to make a script smaller, for a fault that no program of calls shows.

use super::Cut;
use crate::syntax::{Script, Span};

/// A statement at any depth, by its text and by how many like it come before.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Statement(String, usize);

/// The top-level ones from the last, since a later one may need an earlier one, and then the inner ones.
fn statements(script: &Script) -> impl Iterator<Item = (&Span, Statement)> {
    let all = move || script.statements.iter().chain(&script.inner_statements);
    script.statements.iter().rev().chain(script.inner_statements.iter().rev()).map(move |span| {
        let earlier = all().filter(|other| other.start < span.start && script.text(other) == script.text(span));
        (span, Statement(script.text(span).to_owned(), earlier.count()))
    })
}

/// Beyond this, few of a script's statements could be tried anyway.
const MOST_STATEMENTS: usize = 200;

#[allow(clippy::ptr_arg, reason = "the minimiser holds owned items")]
pub(crate) fn cuts(source: &String) -> Vec<Statement> {
    let script = Script::parse(source);
    let is_used =
        |span: &Span| script.imports.iter().any(|it| it.statement == *span && script.used().contains(&*it.binding));
    let all = statements(&script).take(MOST_STATEMENTS);
    all.filter(|(span, Statement(text, _))| text != "pass" && !is_used(span)).map(|(_, cut)| cut).collect()
}

impl Cut<String> for Statement {
    fn applied_to(&self, source: &String) -> Option<String> {
        let script = Script::parse(source);
        let (span, _) = statements(&script).take(MOST_STATEMENTS).find(|(_, cut)| cut == self)?;
        let (before, after) = (&source[..span.start], &source[span.end..]);
        let without = match after.trim_start_matches(' ').strip_prefix(';') {
            Some(rest) => format!("{before}{}", rest.trim_start_matches(' ')),
            None => match before.trim_end_matches(' ').strip_suffix(';') {
                Some(line) => format!("{line}{after}"),
                None => format!("{}{}", before.trim_end_matches(' '), after.strip_prefix('\n').unwrap_or(after)),
            },
        };
        [without, format!("{before}pass{after}")].into_iter().find(|it| Script::parse(it).error_line.is_none())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::reduce::{Budget, smallest};

    #[test]
    fn statements_that_the_predicate_does_not_need_go_at_any_depth() {
        let is_needed =
            |source: &String| ["a = 1", "def f", "die(a)", "class B"].iter().all(|part| source.contains(part));
        let source = "a = 1\nb = 2; c = 3\nclass B:\n    x = 1\ndef f():\n    g()\n    die(a)\n    g()\nprint(b)\n";
        let holds = |all: &[String]| Ok(all.iter().map(is_needed).collect());
        let kept = smallest(source.to_owned(), Budget { rounds: 30, width: 1 }, cuts, holds).unwrap();
        assert_eq!(kept, "a = 1\nclass B:\n    pass\ndef f():\n    die(a)\n");
    }
}
