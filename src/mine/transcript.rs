//! Takes out of pasted text what a terminal put in: prompts, output, magics and tracebacks.

use crate::pattern;

pub(super) fn has_prompts(text: &str) -> bool {
    text.lines().any(|line| prompt().is_match(line))
}

/// Python's, with a mark too few, or IPython's.
fn prompt() -> &'static regex::Regex {
    pattern!(r"^(\s*)(?:>>>|In ?\[[\d ]*\]:|^>>)(?: |$)?(.*)")
}

pub(super) fn typed_lines(text: &str) -> Vec<String> {
    let mut lines = Vec::new();
    let mut state = State::Code;
    for line in text.lines().take_while(|_| !crate::syntax::is_over_limit()) {
        if let Some(found) = prompt().captures(line) {
            let typed = found[2].to_owned();
            state = State::Typing { margin: found[1].len(), start: lines.len() };
            lines.push(typed);
        } else if pattern!(r"Traceback \(most recent call last\)|^\s*File .*, line \d+").is_match(line)
            && state == State::Code
        {
            state = State::Traceback;
        } else {
            match state {
                State::Typing { margin, start } => match continuation(line, margin, &lines[start..]) {
                    Some(typed) => lines.push(typed.to_owned()),
                    None => state = State::Output,
                },
                State::Traceback if pattern!(r"^[\w.]*(Error|Exception|Interrupt)\b").is_match(line) => {
                    state = State::Code
                }
                State::Code => lines.push(line.to_owned()),
                State::Traceback | State::Output if line.starts_with("import ") => {
                    state = State::Code;
                    lines.push(line.to_owned());
                }
                State::Traceback | State::Output => {}
            }
        }
    }
    lines.retain(|line| !pattern!(r"^\s*(![\w./]|\$ |%%?[a-z]+\b( [^=]|$)|`{3,}|~{3,})").is_match(&untimed(line)));
    lines.iter().map(|line| untimed(line)).collect()
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Code,
    /// After a prompt at `margin`, whose statement is at `start` in the result.
    Typing {
        margin: usize,
        start: usize,
    },
    Output,
    Traceback,
}

fn continuation<'l>(line: &'l str, margin: usize, typed: &[String]) -> Option<&'l str> {
    if let Some(dots) = pattern!(r"^\s*\.\.\.:?( |$)").find(line) {
        return Some(&line[dots.end()..]);
    }
    // Docstrings often leave the dots out.
    let unfinished = match crate::syntax::logical_line_end(typed, 0) {
        None => true,
        Some((_, opens_block)) => opens_block && line.len() - line.trim_start().len() > margin,
    };
    (unfinished && !line.trim().is_empty()).then_some(line)
}

/// `%timeit f(x)` still calls `f`.
fn untimed(line: &str) -> String {
    pattern!(r"^(\s*)%time(it)? +(-\w ?\d+ +)*").replace(line, "$1").into_owned()
}
