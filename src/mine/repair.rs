//! Finds the Python statements in text that also holds output, prose or a shell session.

use super::transcript;
use crate::pattern;
use crate::syntax::{Script, logical_line_end};

/// Lines that one compound statement may lose before it is given up.
const MOST_CUTS: usize = 4;

/// Each top-level statement that parses, in order.
pub(super) fn statements(text: &str) -> Vec<Script> {
    // In a sound script, a prompt or a traceback is inside a docstring.
    let is_sound =
        pattern!(r#""""|'''"#).is_match(text) && text.contains("import ") && Script::parse(text).error_line.is_none();
    let mut lines = if is_sound { text.lines().map(str::to_owned).collect() } else { transcript::typed_lines(text) };
    for line in &mut lines {
        mend_line(line);
    }
    let mut found = Vec::new();
    let mut at = 0;
    while at < lines.len() {
        let end = may_start_statement(&lines[at]).then(|| statement_end(&mut lines, at)).flatten();
        match end.and_then(|end| Some((end, parse(&lines[at..end])?))) {
            Some((end, statement)) => {
                found.extend((!statement.is_inert).then_some(statement));
                at = end;
            }
            None => at += 1,
        }
    }
    found
}

fn mend_line(line: &mut String) {
    if !line.is_ascii() && !line.contains(['"', '\'']) {
        *line = line.replace(['“', '”'], "\"").replace(['‘', '’'], "'");
    }
    // Single backticks around one line, or around several.
    if line.starts_with('`') || line.trim_end().ends_with('`') {
        *line = line.trim_end().trim_matches('`').to_owned();
    }
    if let Some(found) = pattern!(r#"^(\s*)print +([\w"'][^#]*)$"#).captures(line) {
        *line = format!("{}print({})", &found[1], found[2].trim_end());
    }
}

/// A cheap test that spares the parser most prose and logs, where its error recovery is slow.
fn may_start_statement(line: &str) -> bool {
    pattern!(
        r"(?x)^\s*(
            (import|from|def|class|for|while|with|if|assert|del|raise|async)\b | try\s*: | @\w | r?(\x22{3}|'{3})
          | [\w.]+\s*(\(|\[|(//|\*\*|[-+*/%@|&])?=[^=]) | [\w.]+\s*(//|\*\*|[-+*/%@])\s*[\w.(]+\s*($|\#)
          | \w+\s*:\s*[\w.\[\],\ ]+= | [(\[]?\*?[\w.]+\s*,[\w\s,.*()\[\]]*=[^=] | \([a-z_].*\)\.\w+\(
        )"
    )
    .is_match(line)
        && !pattern!(r"^\s*(tensor|array|tf\.Tensor|torch\.Size|torch\.return_types\.\w+|TensorShape|Tensor|Segmentation|Aborted|Killed)\s*\(")
            .is_match(line)
}

fn indent(line: &str) -> usize {
    line.len() - line.trim_start().len()
}

fn is_blank(line: &str) -> bool {
    line.trim_start().is_empty() || line.trim_start().starts_with('#')
}

/// The line after the statement at `start`, with its blocks.
fn statement_end(lines: &mut [String], start: usize) -> Option<usize> {
    let margin = indent(&lines[start]);
    let (mut end, mut in_block) = logical_line_end(lines, start)?;
    let mut decorating = lines[start].trim_start().starts_with('@');
    if in_block {
        restore_indent(lines, end, margin);
        if lines[start].trim_start().starts_with("try") {
            gather_strays(lines, end, margin);
        }
    }
    let continues = pattern!(r"^\s*(else|elif|except|finally)\b");
    while let Some(next) = (end..lines.len()).find(|at| !is_blank(&lines[*at])) {
        let deeper = indent(&lines[next]) > margin;
        if !(decorating || (in_block && deeper) || (indent(&lines[next]) == margin && continues.is_match(&lines[next])))
        {
            break;
        }
        decorating &= lines[next].trim_start().starts_with('@');
        let (after, opens) = logical_line_end(lines, next).unwrap_or((next + 1, false));
        (end, in_block) = (after, in_block || opens);
    }
    Some(end)
}

/// Pasting outside a fence can flatten a block. Its body is taken to run to the next blank line.
fn restore_indent(lines: &mut [String], body: usize, margin: usize) {
    if lines[body..].iter().find(|line| !is_blank(line)).is_some_and(|line| indent(line) <= margin) {
        for line in lines[body..].iter_mut().take_while(|line| !line.trim().is_empty()).take(50) {
            line.insert_str(0, "    ");
        }
    }
}

/// Whatever stands between `try` and its handler belongs to its body, even if it has lost its indent.
fn gather_strays(lines: &mut [String], body: usize, margin: usize) {
    let is_clause = |line: &String| indent(line) <= margin && pattern!(r"^\s*(try|except|finally)\b").is_match(line);
    let handler = lines[body..].iter().take(200).position(is_clause);
    let Some(length) = handler.filter(|at| !lines[body + at].trim_start().starts_with("try")) else { return };
    let lines = &mut lines[body..body + length];
    let depth = lines.iter().find(|line| !is_blank(line)).map_or(0, |line| indent(line));
    let mut at = 0;
    while at < lines.len() {
        if !is_blank(&lines[at]) && indent(&lines[at]) <= margin {
            lines[at] = format!("{}{}", " ".repeat(depth), lines[at].trim_start());
        }
        at = logical_line_end(lines, at).map_or(at + 1, |(end, _)| end);
    }
}

fn parse(lines: &[String]) -> Option<Script> {
    let margin = indent(&lines[0]);
    let mut lines: Vec<&str> = lines.iter().map(|line| line.get(margin.min(indent(line))..).unwrap_or(line)).collect();
    let compound = logical_line_end(&lines, 0).is_some_and(|(end, _)| end < lines.len());
    for _ in 0..=MOST_CUTS {
        let script = Script::parse(lines.join("\n").trim_end());
        match script.error_line {
            None => return Some(script),
            Some(line) if compound && line > 0 && line < lines.len() => lines.remove(line),
            Some(_) => return None,
        };
    }
    None
}

/// Removes the margin that all lines after the first share, as in a docstring or a block's body.
pub(super) fn dedent(text: &str) -> String {
    let margin = text.lines().skip(1).filter(|line| !line.trim().is_empty()).map(indent).min().unwrap_or(0);
    let lines: Vec<&str> = text.lines().map(|line| line.get(margin.min(indent(line))..).unwrap_or(line)).collect();
    lines.join("\n")
}
