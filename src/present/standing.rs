//! A report's standing as a comment, and many reports' as a table.

use crate::model::Thread;
use crate::standing::{Answer, Duplicate, Standing};
use crate::text::markdown::{code, fenced, prose};
use crate::text::plain::safe;
use crate::triage::verify::State;

fn name(number: Option<u64>, source: &str) -> String {
    number.map_or(source.to_owned(), |number| format!("#{number}"))
}

/// A few lines of Markdown for the report's own thread.
pub(crate) fn comment(answer: &Answer) -> String {
    let release = |name: &Option<String>| {
        let seen = answer.releases.iter().find(|seen| Some(&seen.release) == name.as_ref());
        let commit = seen.and_then(|seen| seen.commit.as_ref()).map(|commit| format!(" (commit {commit:.10})"));
        prose(&format!("{}{}", name.as_deref().unwrap_or_default(), commit.unwrap_or_default()))
    };
    let newest = prose(answer.releases.last().map_or("", |seen| &seen.release));
    let lead = match answer.standing {
        Standing::Live => format!("This reproduces on {newest}."),
        Standing::Regression => format!("This is a regression: it shows from {} on.", release(&answer.first_bad)),
        Standing::Fixed => format!("This is fixed in {}.", release(&answer.first_fixed)),
        Standing::NotABug => format!("This is not a bug: {}.", prose(&answer.reason)),
        Standing::Unknown => format!("This could not be judged: {}.", prose(&answer.reason)),
    };
    let mut lines = Vec::new();
    if answer.reproducer.is_some() && answer.standing != Standing::Unknown {
        lines.push(format!("Fault: {}: {}", code(answer.api.as_deref().unwrap_or_default()), prose(&answer.reason)));
    }
    let pass = answer.stage_pass.as_deref().map(|pass| format!(", in {}", code(pass))).unwrap_or_default();
    lines.extend(answer.stage.map(|stage| format!("Stage: {stage}{pass}")));
    for (state, word) in [(State::Fails, "Fails"), (State::Passes, "Passes")] {
        let names: Vec<&str> = answer.releases.iter().filter(|it| it.state == state).map(|it| &*it.release).collect();
        lines.extend((!names.is_empty()).then(|| format!("{word} on {}", prose(&names.join(", ")))));
    }
    let tracker = |source: &str| Thread::parse(source, None).map(|thread| thread.repository);
    // A file's name, or another tracker's number, means nothing in this thread.
    let is_here = |it: &&Duplicate| it.number.is_some() && tracker(&it.source) == tracker(&answer.source);
    let duplicates = answer.duplicates.iter().filter(is_here).take(3);
    lines.extend(duplicates.map(|it| format!("Same cause as {}: {}", name(it.number, ""), prose(&it.why))));
    format!("{lead}\n{}", lines.iter().map(|line| format!("\n- {line}")).collect::<String>()).trim_end().to_owned()
}

/// For a terminal: the comment, and then the script that shows the bug.
pub(crate) fn with_reproducer(answer: &Answer) -> String {
    let script = answer.reproducer.as_deref().map(|script| format!("\n\n{}", fenced(script, "python")));
    safe(&answer.comment) + &script.unwrap_or_default()
}

/// For a terminal: a section for each standing.
pub(crate) fn table(answers: &[Answer]) -> String {
    let sections = [
        (Standing::Regression, "Regressions"),
        (Standing::Live, "Live"),
        (Standing::Fixed, "Fixed, and can be closed"),
        (Standing::NotABug, "No bug, and can be closed"),
        (Standing::Unknown, "Not judged"),
    ];
    let width = answers.iter().map(|answer| name(answer.number, &answer.source).len()).max().unwrap_or(0);
    let row = |answer: &Answer| {
        let others: Vec<String> = answer.duplicates.iter().map(|it| name(it.number, &it.source)).collect();
        let others = if others.is_empty() { String::new() } else { format!("  [with {}]", others.join(", ")) };
        let api = answer.reproducer.as_ref().and(answer.api.as_ref()).map(|api| format!("{api}: ")).unwrap_or_default();
        let line = format!("  {:width$}  {api}{:.90}{others}", name(answer.number, &answer.source), answer.reason);
        line.replace('\n', " ")
    };
    let section = |(standing, heading): (Standing, &str)| {
        let rows: Vec<String> = answers.iter().filter(|answer| answer.standing == standing).map(row).collect();
        (!rows.is_empty()).then(|| format!("{heading} ({})\n{}", rows.len(), rows.join("\n")))
    };
    safe(&sections.into_iter().filter_map(section).collect::<Vec<_>>().join("\n\n"))
}
