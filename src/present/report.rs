//! A state as one document: a page, Markdown, JUnit or SARIF.

use anyhow::Result;
use minijinja::{Value, context};
use serde_json::{Value as Json, json};

use super::post;
use super::table::Table;
use crate::model::{Family, Finding, RunRecord, Severity, Thread};
use crate::render::template::fill;
use crate::store::Store;

/// An Actions step summary holds 1 MiB.
const MOST_MARKDOWN_BYTES: usize = 900_000;
const MOST_RUNS: usize = 200;
const MOST_COLUMNS: usize = 12;

pub struct Contents {
    /// The gravest first.
    findings: Vec<(Finding, Option<Family>)>,
    /// The latest first.
    runs: Vec<RunRecord>,
    held: usize,
}

impl Contents {
    /// All but the findings whose ids are `held`.
    pub fn of(store: &Store, held: &[String]) -> Result<Self> {
        let (held, open): (Vec<_>, Vec<_>) = store.ranked_findings()?.into_iter().partition(|it| held.contains(&it.id));
        let with_family = |finding| store.family(&finding).map(|family| (finding, family));
        let runs = store.runs("")?.into_iter().rev().take(MOST_RUNS).collect();
        Ok(Self { findings: open.into_iter().map(with_family).collect::<Result<_>>()?, runs, held: held.len() })
    }

    fn all(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().map(|(finding, _)| finding)
    }
}

pub fn html(contents: &Contents) -> String {
    let finding = |(finding, family): &(Finding, Option<Family>)| {
        let source = |source: &String| match Thread::parse(source, None).filter(|_| source.starts_with("http")) {
            Some(thread) => json!({"name": thread.to_string(), "url": source}),
            None => json!({"name": source}),
        };
        json!({
            "id": finding.id, "title": finding.headline(), "framework": finding.framework, "witness": finding.witness,
            "severity": finding.severity.to_string(), "symptom": finding.symptom.to_string(), "expected": finding.expected,
            "is_fixed": finding.is_fixed(), "sources": finding.reports.iter().map(source).collect::<Json>(),
            "table": Table::new(finding, finding.affected.iter(), MOST_COLUMNS), "family": family,
            "scripts": finding.affected.iter().map(|affected| &*affected.reproducer).collect::<Json>(),
            "example": post::example(finding).map(|affected| &affected.api),
            "stack": post::example(finding).map(|affected| &affected.stack),
        })
    };
    let findings: Json = contents.findings.iter().map(finding).collect();
    let data = json!({"findings": findings, "runs": contents.runs, "held": contents.held}).to_string();
    // Nothing else can end the element that holds it.
    fill("report/page.html", context! { data => data.replace('<', "\\u003c") })
}

pub fn markdown(contents: &Contents) -> String {
    let counted: Vec<&Finding> = contents.all().filter(|finding| finding.severity != Severity::SetAside).collect();
    let aside = contents.findings.len() - counted.len();
    let run = contents.runs.first();
    let mut text = fill("report/head.md", context! { count => counted.len(), aside, held => contents.held, run });
    for (at, finding) in counted.iter().enumerate() {
        let section = fill("report/finding.md", context! { section => post::section(finding, Vec::new(), 32) });
        if text.len() + section.len() > MOST_MARKDOWN_BYTES {
            return format!("{text}\n{} more are in `kinfuzz report --html`.\n", counted.len() - at);
        }
        text += &section;
    }
    text
}

/// A suite for each finding, and a case for each API.
pub fn junit(contents: &Contents) -> String {
    let suite = |finding: &Finding| {
        let case = |affected: &crate::model::Affected| {
            let fails = affected.set_aside.is_none() && !affected.is_fixed();
            context! { api => affected.api, script => affected.reproducer, set_aside => affected.set_aside, fails }
        };
        let cases: Vec<Value> = finding.affected.iter().map(case).collect();
        context! { id => finding.id, symptom => finding.symptom.to_string(), expected => finding.expected, witness => finding.witness, cases }
    };
    fill("report/junit.xml", context! { suites => contents.all().map(suite).collect::<Vec<_>>() })
}

/// SARIF 2.1.0. `script_of` gives the path of an API's reproducer, which stands for its location.
pub fn sarif(contents: &Contents, script_of: impl Fn(&Finding, &str) -> String) -> String {
    let open = || contents.all().filter(|finding| !finding.is_fixed());
    let result = |finding: &Finding| {
        let location = |affected: &crate::model::Affected| {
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
        let reason = finding.affected.iter().find_map(|affected| affected.set_aside.as_ref());
        let suppression = reason.filter(|_| finding.severity == Severity::SetAside);
        // Even plain text has links in brackets, and placeholders in braces.
        let text = format!("{}. Expected: {}", finding.headline(), finding.expected);
        let text = crate::pattern!(r"[\\\[\]]").replace_all(&text, r"\$0").replace('{', "{{").replace('}', "}}");
        json!({
            "ruleId": finding.witness, "level": level, "message": {"text": text},
            "locations": post::example(finding).into_iter().map(location).collect::<Json>(),
            "partialFingerprints": {"kinfuzz/v1": finding.id},
            "suppressions": suppression.iter().map(|why| json!({"kind": "external", "justification": why})).collect::<Json>(),
            "properties": {"apis": finding.affected.iter().map(|affected| &*affected.api).collect::<Json>()},
        })
    };
    let witnesses = std::collections::BTreeSet::from_iter(open().map(|finding| finding.witness.to_string()));
    let rule =
        |id: &String| json!({"id": id, "shortDescription": {"text": format!("The {id} witness objects to a call")}});
    let driver = json!({"name": "kinfuzz", "version": env!("CARGO_PKG_VERSION"), "rules": witnesses.iter().map(rule).collect::<Json>()});
    let runs = [json!({"tool": {"driver": driver}, "results": open().map(result).collect::<Json>()})];
    format!(
        "{:#}\n",
        json!({"$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0", "runs": runs})
    )
}
