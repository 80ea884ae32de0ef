//! Results for a person to read.

use std::collections::BTreeMap;

use crate::bot::{Action, News};
use crate::config::ContextKind;
use crate::fuzz::{self, compare::Standing};
use crate::index::{Neighbour, Signals, Summary};
use crate::model::{Finding, Hunt, Mined, Provenance, Report, Sibling, Status, Verdict};
use crate::relate::{Counts, Relation};
use crate::text::plain::{self, finding_row, safe};
use crate::triage::verify::{Change, Row};

fn indented(text: &str, margin: &str) -> String {
    text.lines().map(|line| format!("{margin}{line}").trim_end().to_owned()).collect::<Vec<_>>().join("\n")
}

fn heading(number: Option<u64>, source: &str, title: &str) -> String {
    let name = number.map_or(source.to_owned(), |number| format!("#{number}"));
    plain::line(format!("{name}  {title:.100}").trim_end())
}

pub(crate) fn mined(report: &Report, mined: &Mined) -> String {
    let body = match mined {
        Mined::Skip(skip) => format!("  skip: {} ({})", skip.reason, skip.detail),
        Mined::Run(case) => {
            let edits: String = case.edits.iter().map(|edit| format!("  edit: {edit}\n")).collect();
            format!("  run: {}\n{edits}{}", case.api.as_deref().unwrap_or("no API named"), indented(&case.code, "    "))
        }
    };
    safe(&format!("{}\n{body}", heading(report.number, &report.source, &report.title)))
}

fn status(hunt: &Hunt) -> String {
    let reason = hunt.reason.as_ref().map(|reason| format!(" [{reason}]")).unwrap_or_default();
    format!("{}{reason}: {}", hunt.status, hunt.detail.as_deref().unwrap_or(""))
}

/// One line, for as soon as the script has been judged.
pub(crate) fn first_verdict(hunt: &Hunt) -> String {
    let caveat = match (hunt.status, &hunt.set_aside) {
        (_, Some(_)) => " (set aside)",
        (Status::Reproduced, _) => " (to be confirmed)",
        _ => "",
    };
    safe(&format!(
        "{} after {} s{caveat}: {}",
        heading(hunt.number, &hunt.source, ""),
        hunt.verdict_seconds,
        status(hunt)
    ))
}

/// `script_of` names the file that holds an API's reproducer.
pub(crate) fn hunt(hunt: &Hunt, script_of: impl Fn(&str) -> Option<String>) -> String {
    let mut lines = vec![heading(hunt.number, &hunt.source, &hunt.title), format!("  {}", status(hunt))];
    lines.extend(hunt.notes().into_iter().map(|(name, words)| format!("  {name}: {words}")));
    let output = hunt.output.as_deref().filter(|_| hunt.status == Status::Inconclusive);
    lines.extend(output.map(|output| format!("  it printed:\n{}", indented(output, "    | "))));
    lines.extend(hunt.expected.iter().map(|expected| format!("  expected: {expected}")));
    let mut rows: Vec<(&str, &str, &str)> = Vec::new();
    let own = hunt.set_aside.as_deref().unwrap_or("");
    rows.extend(hunt.api.as_deref().filter(|_| hunt.status != Status::Skipped).map(|api| ("culprit", api, own)));
    for Sibling { api, detail, set_aside, .. } in
        hunt.siblings.iter().filter(|sibling| sibling.verdict == Verdict::Affected)
    {
        rows.push(set_aside.as_ref().map_or(("affected", api, detail), |why| ("set aside", api, why)));
    }
    let width = rows.iter().map(|(_, api, _)| api.len()).max().unwrap_or(0);
    for (role, api, detail) in rows {
        lines.push(format!("  {role:9} {api:width$}  {:.70}", detail).trim_end().to_owned());
        lines.extend(script_of(api).map(|path| format!("            {path}")));
    }
    if !hunt.siblings.is_empty() {
        let count = |verdict| hunt.siblings.iter().filter(|sibling| sibling.verdict == verdict).count();
        lines.push(format!(
            "  {} siblings: {} affected, {} unaffected, {} inconclusive",
            hunt.siblings.len(),
            count(Verdict::Affected),
            count(Verdict::Unaffected),
            count(Verdict::Inconclusive)
        ));
    }
    lines.extend(hunt.findings.iter().map(|id| format!("  finding {id}")));
    safe(&lines.join("\n"))
}

/// How many reports ended with each status and reason.
pub(crate) fn tally(counts: &BTreeMap<(Status, Option<String>), usize>) -> String {
    let row = |((status, reason), count): (&(Status, Option<String>), &usize)| {
        format!("{count:6}  {status}  {}", reason.as_deref().unwrap_or("")).trim_end().to_owned()
    };
    counts.iter().map(row).collect::<Vec<_>>().join("\n")
}

pub(crate) fn index(release: &str, summary: &Summary, findings: usize) -> String {
    let origins: Vec<String> =
        summary.origins.iter().map(|(origin, count)| format!("{count} {origin:?}").to_lowercase()).collect();
    let context = match summary.context {
        ContextKind::Native => format!("{} native functions in {} groups", summary.functions, summary.function_groups),
        ContextKind::Operator => format!("{} operator events, in place of native functions", summary.functions),
    };
    [
        format!("release       {release}"),
        format!("APIs          {} under {} names", summary.apis, summary.names),
        format!(
            "invoked       {} under {} names ({})",
            summary.apis_invoked,
            summary.names_invoked,
            origins.join(", ")
        ),
        format!("traced        {}, entering {context}", summary.apis_traced),
        format!("descriptions  {}", if summary.descriptions { "encoded" } else { "none" }),
        format!("crashes       {findings}, listed by `kinfuzz findings`"),
        format!("folder        {}", summary.folder.display()),
    ]
    .join("\n")
}

pub(crate) const NEIGHBOUR_HEADING: &str = "score  context  signature   doc  API, and native functions in common";

pub(crate) fn neighbour(Neighbour { api, score, signals, .. }: &Neighbour, functions: &[String]) -> String {
    let Signals { context, signature, doc } = signals;
    let row = format!(
        "{score:5.2}  {context:7.2}  {signature:9.2}  {doc:4.2}  {}{}",
        api.name,
        if api.private { " (private)" } else { "" }
    );
    let reasons = functions.iter().take(3).map(|function| format!("\n{:35}{function}", ""));
    row + &reasons.collect::<String>()
}

pub(crate) fn finding(finding: &Finding) -> String {
    let mut lines = vec![
        format!("finding  {}", finding.id),
        format!("symptom  {}", finding.symptom),
        format!("expected {}", finding.expected),
        format!("witness  {}", finding.witness),
        format!("severity {}", finding.severity),
        format!("standing {}", plain::phase(finding)),
        format!("from     {}", finding.reports.join(", ")),
    ];
    lines.extend(
        finding
            .stage()
            .map(|(stage, pass)| format!("stage    {stage}{}", pass.map(|it| format!(", {it}")).unwrap_or_default())),
    );
    for affected in &finding.affected {
        lines.extend([String::new(), affected.api.clone()]);
        lines.extend((!affected.aliases.is_empty()).then(|| format!("  also named {}", affected.aliases.join(", "))));
        lines.extend(affected.set_aside.iter().map(|why| format!("  set aside: {why}")));
        lines.extend((!affected.detail.is_empty()).then(|| format!("  {}", affected.detail)));
        for Provenance { id, reports, .. } in affected.others.iter().map(|other| &other.provenance) {
            lines.push(format!("  also seen from {}, as observation {id}", reports.join(", ")));
        }
        lines.push(format!("  shown in {} new interpreters", affected.reliability));
        for seen in &affected.history {
            let state = if seen.clean { "clean" } else { "seen" };
            lines.push(format!("  {state} on {} ({}) at {}", seen.release, seen.device, seen.time));
        }
        lines.extend(affected.stack.iter().map(|frame| format!("  in {frame}")));
        lines.push(String::new());
        lines.extend(indented(&plain::script(&affected.reproducer), "    ").lines().map(str::to_owned));
    }
    Vec::from_iter(lines.iter().map(|line| plain::line(line))).join("\n")
}

/// `width` is that of the longest API name.
pub(crate) fn verified(row: &Row, width: usize) -> String {
    let mut notes = Vec::new();
    if row.releases.len() > 2 {
        notes.extend(row.first_bad.iter().map(|release| format!("first bad: {release}")));
        notes.extend(row.first_fixed.iter().map(|release| format!("first fixed: {release}")));
    }
    if row.verdict == Change::Inconclusive {
        notes.extend(row.releases.iter().map(|observed| format!("{}: {}", observed.release, observed.detail)));
    }
    safe(format!("{:width$}  {:13}  {}", row.api, row.verdict, notes.join("; ")).trim_end())
}

pub(crate) fn relation(relation: &Relation, calls: Option<&[String; 2]>) -> String {
    let Relation { target, equivalence, ground, inputs, .. } = relation;
    let pair = calls.map_or(target.clone(), |calls| calls.join("  ~  "));
    format!("{:6}  {:13}  {inputs:3} inputs  ", format!("{equivalence:?}"), format!("{ground:?}")).to_lowercase()
        + &safe(&pair)
}

pub(crate) fn relation_counts(Counts { pairs, value_pairs, name_pairs, apis_reached }: &Counts) -> String {
    format!(
        "{pairs} verified pairs, {value_pairs} of them in value; {name_pairs} by names; {apis_reached} more APIs reached"
    )
}

pub(crate) fn fuzzed(finding: &Finding, standing: Option<Standing>) -> String {
    standing.map(|standing| format!("{:12}  ", format!("{standing:?}").to_lowercase())).unwrap_or_default()
        + &finding_row(finding)
}

pub(crate) fn change(apis: usize, tested: usize, failing: usize, has_base: bool) -> String {
    let now = if has_base { " now" } else { "" };
    let outcome = match failing {
        0 => format!("none was seen to fail{}", if has_base { " anew" } else { "" }),
        1 => format!("one{now} fails"),
        _ => format!("{failing}{now} fail"),
    };
    format!(
        "this change reaches {apis} API{}, of which {tested} could be tested; {outcome}",
        if apis == 1 { "" } else { "s" }
    )
}

pub(crate) fn campaign(summary: &fuzz::Summary) -> String {
    let fuzz::Summary { tally, relations, relations_demoted, apis, apis_tested, untriaged, unpropagated, .. } = summary;
    let mut text = format!(
        "{} tests ({}% valid) and {} checks on {apis_tested} of {apis} APIs in {:.0} CPU seconds; {relations} relations, {relations_demoted} demoted",
        tally.tests,
        100 * tally.tests_valid / tally.tests.max(1),
        tally.checks,
        tally.cpu_seconds
    );
    let modes = summary.modes.iter().filter(|(mode, _)| **mode != fuzz::Mode::Pairs);
    let modes = Vec::from_iter(modes.map(|(mode, progress)| format!("{mode} {}", progress.operators)));
    if !modes.is_empty() {
        text += &format!("\noperators under each transform: {}", modes.join(", "));
    }
    if untriaged + unpropagated > 0 {
        text += &format!(
            "\n{untriaged} suspects await triage and {unpropagated} findings propagation; the same command goes on with them"
        );
    }
    text
}

pub(crate) fn news(news: &News) -> String {
    safe(&match news {
        News::Report { source, status, reason, findings, .. } => {
            format!("{source}  {status}  {}{}", reason.as_deref().unwrap_or(""), findings.join(" "))
                .trim_end()
                .to_owned()
        }
        News::Post { action: Action::Created, place, .. } => format!("posted {place}"),
        News::Post { action: Action::Edited, place, .. } => format!("edited {place}"),
        News::Post { action, place, title, body } => {
            let verb = if *action == Action::WouldEdit { "edit its post" } else { "post" };
            let title = title.as_deref().map(|title| format!(" {title}")).unwrap_or_default();
            format!("would {verb} in {place}:{title}\n\n{}\n", indented(body, "    "))
        }
        News::Plan { base, head, findings } => format!("to verify on {base} and {head}: {}", findings.join(" ")),
        News::Summary(totals) => format!(
            "issues read {}, jobs done {}, writes {}; waiting: jobs {}, posts {}, held back {}",
            totals.issues_read,
            totals.jobs_done,
            totals.writes,
            totals.jobs_waiting,
            totals.posts_waiting,
            totals.findings_held
        ),
    })
}
