//! A state as one document: Markdown, JUnit or SARIF.

use std::collections::BTreeSet;
use std::io::Write;

use anyhow::Result;
use minijinja::{Value, context};
use serde_json::{Value as Json, json};

use super::post;
use crate::model::{Affected, Finding, RunRecord, Severity};
use crate::store::{Redaction, Store};
use crate::text::plain;
use crate::text::template::fill;

/// An Actions step summary holds 1 MiB.
const MOST_MARKDOWN_BYTES: usize = 900_000;
const MOST_RUNS: usize = 200;

pub(crate) struct Contents<'a> {
    pub(super) store: &'a Store,
    /// The gravest first.
    ids: Vec<String>,
    /// The latest first.
    pub(super) runs: Vec<RunRecord>,
    pub(super) held: Redaction,
}

impl<'a> Contents<'a> {
    pub(crate) fn of(store: &'a Store, held: Redaction) -> Result<Self> {
        let mut runs: Vec<RunRecord> = store.runs("").into_iter().rev().take(MOST_RUNS).collect();
        runs.iter_mut().for_each(|run| run.findings.retain(|id| !held.hides(id)));
        Ok(Self { store, ids: store.ranked_ids()?, runs, held })
    }

    pub(crate) fn all(&self) -> impl Iterator<Item = Result<Finding>> {
        self.store.each_of(&self.ids).filter_map(|finding| finding.map(|it| self.held.finding(it)).transpose())
    }

    /// Why a finding counts as no bug, if it does not.
    fn excuse<'f>(&self, finding: &Finding, affected: &'f Affected) -> Option<&'f str> {
        affected.set_aside.as_deref().or(finding.is_dismissed().then_some("A maintainer dismissed it"))
    }
}

pub(crate) fn markdown(contents: &Contents, to: &mut dyn Write) -> Result<()> {
    let (mut sections, mut count, mut left_out, mut aside, mut dismissed) = (String::new(), 0, 0, 0, 0);
    for finding in contents.all() {
        let finding = finding?;
        if finding.severity == Severity::SetAside {
            aside += 1;
            continue;
        } else if finding.is_dismissed() {
            dismissed += 1;
            continue;
        }
        count += 1;
        let section = || fill("report/finding.md", context! { section => post::section(&finding, Vec::new(), 32) });
        match (left_out == 0).then(section).filter(|section| sections.len() + section.len() <= MOST_MARKDOWN_BYTES) {
            Some(section) => sections += &section,
            None => left_out += 1,
        }
    }
    let (held, run) = (contents.held.count(), contents.runs.first());
    write!(to, "{}{sections}", fill("report/head.md", context! { count, aside, dismissed, held, run }))?;
    if left_out > 0 {
        writeln!(to, "\n{left_out} more are in `kinfuzz report --html`.")?;
    }
    Ok(())
}

/// A suite for each finding, and a case for each API.
pub(crate) fn junit(contents: &Contents, to: &mut dyn Write) -> Result<()> {
    let suite = |finding: &Finding| {
        let case = |affected: &Affected| {
            let set_aside = contents.excuse(finding, affected);
            let fails = set_aside.is_none() && !affected.is_fixed();
            context! { api => affected.api, script => plain::script(&affected.reproducer), set_aside, fails }
        };
        let cases: Vec<Value> = finding.affected.iter().map(case).collect();
        context! { id => finding.id, symptom => finding.symptom.to_string(), expected => finding.expected, witness => finding.witness, cases }
    };
    writeln!(to, "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"kinfuzz\">")?;
    for finding in contents.all() {
        to.write_all(fill("report/suite.xml", context! { suite => suite(&finding?) }).as_bytes())?;
    }
    let run = contents.runs.first().map_or("state".to_owned(), |run| format!("{} on {}", run.command, run.subject));
    Ok(writeln!(to, "{}</testsuites>", fill("report/run.xml", context! { run, held => contents.held.open }))?)
}

/// SARIF 2.1.0. `script_of` gives the path of an API's reproducer, which stands for its location.
pub(crate) fn sarif(
    contents: &Contents,
    script_of: impl Fn(&Finding, &str) -> String,
    to: &mut dyn Write,
) -> Result<()> {
    let result = |finding: &Finding| {
        let location = |affected: &Affected| {
            json!({
                "physicalLocation": {"artifactLocation": {"uri": script_of(finding, &affected.api)}, "region": {"startLine": 1}},
                "logicalLocations": [{"fullyQualifiedName": affected.api, "kind": "function"}],
            })
        };
        let level = match finding.severity {
            Severity::Critical | Severity::High => "error",
            Severity::Medium => "warning",
            Severity::Low | Severity::SetAside => "note",
        };
        let excuses: Option<Vec<&str>> = finding.affected.iter().map(|it| contents.excuse(finding, it)).collect();
        let suppression = excuses.and_then(|excuses| excuses.into_iter().next());
        // Even plain text has links in brackets, and placeholders in braces.
        let text = format!("{}. Expected: {}", finding.headline(), finding.expected);
        let text = crate::pattern!(r"[\\\[\]]").replace_all(&text, r"\$0").replace('{', "{{").replace('}', "}}");
        json!({
            "ruleId": finding.witness, "level": level, "message": {"text": text},
            "locations": post::example(finding).into_iter().map(location).collect::<Json>(),
            "partialFingerprints": {"kinfuzz/v1": finding.id, "primaryLocationLineHash": format!("{}:1", finding.id)},
            "suppressions": suppression.iter().map(|why| json!({"kind": "external", "justification": why})).collect::<Json>(),
            "properties": {"apis": finding.affected.iter().map(|affected| &*affected.api).collect::<Json>()},
        })
    };
    let (mut witnesses, mut results) = (BTreeSet::new(), Vec::new());
    for finding in contents.all() {
        let finding = finding?;
        if !finding.is_fixed() {
            witnesses.insert(finding.witness.to_string());
            results.push(result(&finding));
        }
    }
    let rule =
        |id: &String| json!({"id": id, "shortDescription": {"text": format!("The {id} witness objects to a call")}});
    let driver = json!({"name": "kinfuzz", "version": env!("CARGO_PKG_VERSION"), "rules": witnesses.iter().map(rule).collect::<Json>()});
    let mut log = json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0", "runs": [{"tool": {"driver": driver}}],
    });
    // Inside the macro they would be copied.
    log["runs"][0]["results"] = results.into();
    Ok(writeln!(to, "{log:#}")?)
}
