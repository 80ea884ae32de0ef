//! The commands that a report runs its script with, and the scripts that stand inside commands.

use super::imports;
use super::markdown::Document;
use crate::model::Settings;
use crate::pattern;

/// Each costs a verdict of its own.
const MOST_COMMANDS: usize = 3;
/// The lines over which a quoted argument may run.
const MOST_LINES: usize = 400;

#[derive(Debug, Clone, Default, PartialEq)]
pub(super) struct Command {
    pub settings: Settings,
    /// Variables that the script may read itself.
    pub variables: Settings,
    /// What follows the script's name.
    pub arguments: Vec<String>,
    /// Variables and options of the interpreter that we do not pass on.
    pub ignored: Vec<String>,
}

fn python() -> &'static regex::Regex {
    pattern!(
        r#"(?m)(?:^|[`$!>]|&&)[ \t]*(?:env +)?((?:\w+=(?:"[^"\n]*"|'[^'\n]*'|\S*)\s+(?:\\\n\s*)?)*)(?:[\w./-]*/)?(python[\d.]*|pytest) +"#
    )
}

/// The argument of `python -c`, or a here-document.
pub(super) fn script_in(text: &str) -> Option<String> {
    if let Some(start) =
        pattern!(r#"(?m)^[^#\n]*\b(?:python[\d.]*|cat)\b.*<<-? *["']?([A-Za-z_]\w*)["']?.*\n"#).captures(text)
    {
        let body = text[start.get_match().end()..].lines().take_while(|line| line.trim() != &start[1]);
        return Some(body.flat_map(|line| [line, "\n"]).collect());
    }
    python().find_iter(text).take(MOST_COMMANDS).find_map(|found| {
        let rest = &text[found.end()..];
        let ends = rest.match_indices(['\n', '`']).map(|(at, _)| at).chain([rest.len()]).take(MOST_LINES);
        let words = ends.filter_map(|end| shlex::split(&rest[..end])).next()?;
        words.into_iter().skip_while(|word| word != "-c").nth(1)
    })
}

/// Each different way in which the report runs Python; at least one.
pub(super) fn commands(document: &Document) -> Vec<Command> {
    let (mut commands, mut exported) = (Vec::new(), Vec::new());
    for segment in document.relevant().filter(|segment| !segment.is_contrast()) {
        let exports = pattern!(r"(?m)(?:^|[`$] ?|; )export +(\w+=[^`\n;&#]*)").captures_iter(&segment.text);
        exported.extend(exports.filter_map(|found| shlex::split(&found[1])).flatten().take(20));
        for found in python().captures_iter(&segment.text).take(20) {
            let line = segment.text[found.get_match().end()..].split(['\n', '`', '|', '>', '<', ';', '&']).next();
            let words = shlex::split(line.unwrap_or("")).unwrap_or_else(|| vec!["-c".into()]);
            let is_program = |word: &String| word.ends_with(".py") || word == "-c" || word == "-";
            let Some(at) =
                words.iter().position(is_program).filter(|_| !words.iter().any(|word| word.contains("collect_env")))
            else {
                continue;
            };
            let mut command = of_variables(exported.iter().cloned().chain(shlex::split(&found[1]).unwrap_or_default()));
            if &found[2] != "pytest" && !words.contains(&"-m".to_owned()) {
                command.ignored.extend(words[..at].iter().filter(|flag| pattern!(r"^-[OW]").is_match(flag)).cloned());
                command.arguments.extend(words[at + 1..].iter().filter(|_| words[at] != "-c").cloned());
            }
            commands.extend((!commands.contains(&command) && commands.len() < MOST_COMMANDS).then_some(command));
        }
    }
    if commands.is_empty() { vec![of_variables(exported)] } else { commands }
}

fn of_variables(assignments: impl IntoIterator<Item = String>) -> Command {
    let read_at_start =
        pattern!(r"^(LD_|PYTHON|MALLOC|GLIBC|ASAN|G?OMP|KMP|TF|XLA|ATEN|(PY)?TORCH|ONEDNN|DNNL|MKL|OPENBLAS|NPY)");
    let mut command = Command::default();
    for assignment in assignments {
        match assignment.split_once('=') {
            Some((name, value)) if imports::is_setting(name, value) => {
                drop(command.settings.insert(name.into(), value.into()))
            }
            Some((name, _))
                if pattern!(r"LOG|VISIBLE_DEVICES|PATH$|FAULTHANDLER|UNBUFFERED|VERBOSE|TRACE").is_match(name) => {}
            Some((name, value)) if !read_at_start.is_match(name) && !value.contains('$') => {
                drop(command.variables.insert(name.into(), value.into()))
            }
            _ => command.ignored.push(assignment),
        }
    }
    command
}
