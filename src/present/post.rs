//! What the bot says on GitHub.

use minijinja::{Value, context};
use serde::Serialize;

use super::table::Table;
use crate::model::{Affected, Finding, Repository, Symptom, Thread};
use crate::text::markdown::{code, inert};
use crate::text::plain;
use crate::text::template::fill;
use crate::triage::verify::{Change, Row};

/// This leaves room for the marker in GitHub's 65,536 characters.
const MOST_CHARACTERS: usize = 36_000;
const MOST_ROWS: usize = 64;
const MOST_COLUMNS: usize = 4;

#[derive(Clone, Copy)]
pub(crate) enum Audience<'a> {
    /// An issue of ours. A dry run may have no repository.
    Home(Option<&'a Repository>),
    /// A comment on the report itself. `standing` is Markdown.
    Report {
        thread: &'a Thread,
        standing: &'a str,
    },
    Upstream(&'a Repository),
}

/// A finding as one row of a list.
#[derive(Serialize)]
pub(crate) struct Listed {
    id: String,
    severity: String,
    title: String,
    issue: Option<u64>,
}

impl Listed {
    pub(crate) fn of(finding: &Finding, issue: Option<u64>) -> Self {
        Self { id: finding.id.clone(), severity: finding.severity.to_string(), title: finding.headline(), issue }
    }
}

/// `render` with as many rows as fit.
fn fitted(render: impl Fn(usize) -> String) -> String {
    let mut texts = std::iter::successors(Some(MOST_ROWS), |rows| (*rows > 0).then_some(rows / 2)).map(render);
    texts.find(|text| text.len() <= MOST_CHARACTERS).unwrap_or_else(|| "This is too long to show here.".to_owned())
}

pub(crate) fn title(finding: &Finding) -> String {
    inert(&finding.headline(), 180)
}

/// A link that leaves no trace in another repository's timeline.
fn link(url: &str, here: Option<&Repository>) -> Option<String> {
    let Thread { repository, number } = Thread::parse(url, None)?;
    Some(match url.starts_with("https://github.com/") {
        _ if Some(&repository) == here => format!("#{number}"),
        true => format!(
            "[{} {number}](https://redirect.github.com/{repository}/issues/{number})",
            code(&repository.to_string())
        ),
        false => code(url),
    })
}

/// A public API that still fails, if there is one.
pub(super) fn example(finding: &Finding) -> Option<&Affected> {
    let all = finding.affected.iter().filter(|affected| !affected.reproducer.is_empty());
    all.min_by_key(|affected| (affected.set_aside.is_some(), affected.is_fixed(), affected.private))
}

/// The framework's issue for all memory faults from invalid arguments, if this may be one of them.
pub(crate) fn collecting_issue(finding: &Finding) -> Option<String> {
    let is_eager =
        finding.each_observation().all(|it| it.stage.is_none() && it.trial.as_ref().is_none_or(|it| !it.compiles()));
    let issue = finding.framework.profile().invalid_arguments_issue;
    link(issue.filter(|_| finding.symptom == Symptom::MemoryFault && is_eager)?, None)
}

pub(super) fn section(finding: &Finding, sources: Vec<String>, rows: usize) -> Value {
    let example = example(finding);
    let script = plain::script(example.map_or("", |affected| &affected.reproducer));
    let most = 400 * rows;
    let seen = example
        .and_then(|affected| affected.history.iter().filter(|seen| !seen.clean).max_by_key(|seen| seen.version()));
    let count = finding.counted().count();
    context! {
        id => finding.id, title => finding.headline(), symptom => finding.symptom.to_string(), expected => finding.expected,
        severity => finding.severity.to_string(), witness => finding.witness, sources, seen,
        table => Value::from_serialize(Table::new(finding, finding.counted().take(rows), MOST_COLUMNS)),
        more => count.saturating_sub(rows), only_private => finding.counted().all(|affected| affected.private),
        collecting_issue => collecting_issue(finding),
        detail => example.map(|affected| &affected.detail),
        api => example.map(|affected| &affected.api), stack => example.map(|affected| affected.stack.join("\n")),
        script => format!("{script:.most$}"), is_cut => script.chars().count() > most,
        spec => seen.map(|seen| seen.release.replacen(' ', "==", 1)),
    }
}

/// `elsewhere` are the issues that already show the report's other findings; `related` are URLs.
pub(crate) fn findings(entries: &[&Finding], elsewhere: &[u64], related: &[String], audience: Audience) -> String {
    let (here, report) = match audience {
        Audience::Home(repository) => (repository, None),
        Audience::Report { thread, .. } => (Some(&thread.repository), Some(thread)),
        Audience::Upstream(repository) => (Some(repository), None),
    };
    let related: Vec<String> = related.iter().filter_map(|url| link(url, here)).collect();
    let dismissed: Vec<&str> = entries.iter().filter(|entry| entry.is_dismissed()).map(|entry| &*entry.id).collect();
    let open = || entries.iter().copied().filter(|entry| !entry.is_dismissed());
    let (is_upstream, is_reply) = (matches!(audience, Audience::Upstream(_)), report.is_some());
    let standing = if let Audience::Report { standing, .. } = audience { standing } else { "" };
    fitted(|rows| {
        let section = |finding: &Finding| {
            let others = finding.reports.iter().filter(|source| Thread::parse(source, None).as_ref() != report);
            section(finding, others.filter_map(|source| link(source, here)).take(8).collect(), rows)
        };
        let sections: Vec<Value> = open().take(rows.max(1)).map(section).collect();
        let version = env!("CARGO_PKG_VERSION");
        fill(
            "posts/findings.md",
            context! { standing, sections, dismissed, elsewhere, related, is_upstream, is_reply, version },
        )
    })
}

pub(crate) fn status(release: &str, is_fixed: bool) -> String {
    fill("posts/status.md", context! { release, is_fixed })
}

/// `text` is Markdown.
pub(crate) fn reply(command: &str, text: &str) -> String {
    format!("> {}\n\n{text}", code(&format!("/kinfuzz {command}")))
}

/// `lead` is Markdown, here and below.
pub(crate) fn help(lead: &str, commands: &[(String, String)]) -> String {
    fill("posts/help.md", context! { lead, commands })
}

pub(crate) fn listing(lead: &str, groups: &[(&str, Vec<Listed>)], held: usize) -> String {
    fitted(|rows| fill("posts/listing.md", context! { lead, groups, held, rows }))
}

/// Such as "fixes 3 of 5 affected APIs".
pub(crate) fn fixes(rows: &[Row]) -> String {
    let count = |change| rows.iter().filter(|row| row.verdict == change).count();
    let notes = [
        (Change::New, "newly failing"),
        (Change::NotReproduced, "not failing on the base"),
        (Change::Inconclusive, "inconclusive"),
    ];
    let notes = notes.into_iter().filter(|(change, _)| count(*change) > 0);
    let notes: String = notes.map(|(change, words)| format!(", with {} {words}", count(change))).collect();
    format!("fixes {} of {} affected APIs{notes}", count(Change::Fixed), rows.len())
}

pub(crate) fn verified(lead: &str, columns: &[&str], all: &[Row]) -> String {
    let row = |row: &Row| context! { verdict => row.verdict.to_string(), ..Value::from_serialize(row) };
    fitted(|most| {
        let rows: Vec<Value> = all.iter().take(2 * most).map(row).collect();
        fill("posts/verified.md", context! { lead, columns, more => all.len() - rows.len(), rows })
    })
}
