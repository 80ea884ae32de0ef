//! Finds the Python statements in text that also holds output, prose or a shell session.

use super::{markdown, transcript};
use crate::model::Edit;
use crate::pattern;
use crate::syntax::{Script, is_over_limit, logical_line_end, map_code};

/// Lines that one compound statement may lose before it is given up.
const MOST_CUTS: usize = 4;

#[derive(Default)]
pub(super) struct Repaired {
    /// Each top-level statement that parses, in order.
    pub statements: Vec<Script>,
    /// The first line of each piece that does not.
    pub dropped: Vec<String>,
    pub edits: Vec<Edit>,
}

/// `text` as it is, if it is Python.
pub(super) fn whole(text: &str) -> Option<Script> {
    let margin = text.lines().find(|line| !is_blank(line)).map_or("", |line| &line[..indent(line)]);
    let text: String = text.lines().flat_map(|line| [line.strip_prefix(margin).unwrap_or(line), "\n"]).collect();
    let script = Script::parse(&format!("{}\n", text.trim_matches('\n')));
    // The grammar takes some of these for white space, and backticks for quotes. Python does not.
    let stray = |sign| if sign == '`' { Some("") } else { plain_sign(sign).filter(|plain| plain.trim().is_empty()) };
    let has_strays = || map_code(&text, stray) != text;
    (script.error_line.is_none() && !has_strays()).then_some(script)
}

/// What a word processor or a web page has made of a character.
fn plain_sign(sign: char) -> Option<&'static str> {
    Some(match sign {
        '−' | '–' | '—' | '‐' | '‑' => "-",
        '×' | '∗' => "*",
        '“' | '”' | '„' => "\"",
        '‘' | '’' => "'",
        '…' => "...",
        '，' => ",",
        '（' => "(",
        '）' => ")",
        '：' => ":",
        '\u{a0}' | '\u{2002}'..='\u{200a}' | '\u{202f}' | '\u{3000}' => " ",
        '\u{200b}' | '\u{2060}' | '\u{feff}' => "",
        _ => return None,
    })
}

pub(super) fn statements(written: &str) -> Repaired {
    let mut repaired = Repaired::default();
    let mut note = |is_so: bool, words: &str| repaired.edits.extend(is_so.then(|| Edit::Harmless(words.to_owned())));
    let text = map_code(&markdown::unescaped(written), plain_sign);
    // In a sound script, a prompt or a traceback is inside a docstring.
    let is_sound = pattern!(r#""""|'''"#).is_match(&text) && text.contains("import ") && whole(&text).is_some();
    let typed = if is_sound { text.lines().map(str::to_owned).collect() } else { transcript::typed_lines(&text) };
    note(!typed.iter().eq(text.lines()), "took out a terminal's prompts, commands and output");
    let mut lines: Vec<String> = typed.iter().map(|line| mended(line)).collect();
    note(lines != typed, "respelled a print statement, or took off backticks");
    if !transcript::has_prompts(&text) && !is_sound {
        let magics = text.lines().filter(|line| pattern!(r"^\s*%(env|set_env|run)\b").is_match(line));
        repaired.edits.extend(magics.map(|line| Edit::Loss(format!("dropped `{:.80}`", line.trim()))));
    }
    let margins: Vec<usize> = lines.iter().map(|line| indent(line)).collect();
    let mut at = 0;
    while at < lines.len() && !is_over_limit() {
        let end = may_start_statement(&lines[at]).then(|| statement_end(&mut lines, at)).flatten();
        match end.and_then(|end| Some((end, parse(&lines[at..end])?))) {
            Some((end, (statement, cut))) => {
                repaired.statements.push(statement);
                repaired.dropped.extend(cut);
                at = end;
            }
            None => {
                repaired.dropped.extend((!is_blank(&lines[at])).then(|| lines[at].trim().to_owned()));
                // Without its first line, a body would do something else.
                let is_header =
                    pattern!(r"^\s*(@|(async|def|class|for|while|with|if|try)\b.*[:(,]\s*(#|$))").is_match(&lines[at]);
                at = end.filter(|_| is_header).unwrap_or(at + 1);
            }
        }
    }
    let original: std::collections::HashSet<&str> = written.lines().collect();
    let respelled = text.lines().filter(|line| !original.contains(line)).take(50);
    if respelled
        .map(|line| line.trim_start_matches(['>', ' ']))
        .any(|line| repaired.statements.iter().any(|it| it.source.contains(line)))
    {
        repaired.edits.push(Edit::Harmless("replaced typographic signs or HTML entities".into()));
    }
    if !lines.iter().map(|line| indent(line)).eq(margins) {
        repaired.edits.push(Edit::Loss("guessed the indentation of a block".into()));
    }
    repaired
}

fn mended(line: &str) -> String {
    // Single backticks around one line, or around several.
    let line =
        if line.starts_with('`') || line.trim_end().ends_with('`') { line.trim_end().trim_matches('`') } else { line };
    match pattern!(r#"^(\s*)print +([\w"'][^#]*)$"#).captures(line) {
        Some(found) => format!("{}print({})", &found[1], found[2].trim_end()),
        None => line.to_owned(),
    }
}

/// A cheap test that spares the parser most prose and logs, where its error recovery is slow.
fn may_start_statement(line: &str) -> bool {
    let keyword =
        pattern!(r"^\s*(import|from|def|class|for|while|with|if|assert|del|raise|async|match|global|not|type)\b");
    let prose = pattern!(r"^\s*([\w.]+:? +\w+( |$|[.,:])|[^\w\s@(\[{'\x22~]|\d|\[\w+\]\(|@ *\w+ +\w)");
    let operator = pattern!(r"^\s*[\w.]+( +(if|and|or|is|in|not)\b|:.*=)");
    !is_blank(line) && (keyword.is_match(line) || operator.is_match(line) || !prose.is_match(line))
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

/// The statement, and the lines that it had to lose.
fn parse(lines: &[String]) -> Option<(Script, Vec<String>)> {
    let margin = indent(&lines[0]);
    let mut lines: Vec<&str> = lines.iter().map(|line| line.get(margin.min(indent(line))..).unwrap_or(line)).collect();
    let compound = logical_line_end(&lines, 0).is_some_and(|(end, _)| end < lines.len());
    let mut cut = Vec::new();
    for _ in 0..=MOST_CUTS {
        let script = Script::parse(lines.join("\n").trim_end());
        match script.error_line {
            None => return Some((script, cut)),
            Some(line) if compound && line > 0 && line < lines.len() && !lines[line].trim_end().ends_with(':') => {
                cut.push(lines.remove(line).trim().to_owned());
            }
            Some(_) => return None,
        }
    }
    None
}

/// Removes the margin that all lines after the first share, as in a docstring or a block's body.
pub(super) fn dedent(text: &str) -> String {
    let margin = text.lines().skip(1).filter(|line| !line.trim().is_empty()).map(indent).min().unwrap_or(0);
    let lines: Vec<&str> = text.lines().map(|line| line.get(margin.min(indent(line))..).unwrap_or(line)).collect();
    lines.join("\n")
}
