//! A state as one page that needs no other file.

use std::io::Write;

use anyhow::Result;
use minijinja::context;
use serde_json::{Value as Json, json};

use super::post;
use super::report::Contents;
use super::table::Table;
use crate::group::Causes;
use crate::literal::Literals;
use crate::model::{Affected, BugKind, Finding, Symptom, Thread, Witness};
use crate::text::plain;
use crate::text::template::fill;

const MOST_COLUMNS: usize = 12;
/// Stands where the page's findings go, so that they can be written one at a time.
const GAP: &str = "\0";

/// In a maintainer's words.
fn kind(symptom: &Symptom) -> &'static str {
    match (symptom, symptom.witness(), symptom.kind()) {
        (Symptom::Hang, ..) => "hang",
        (Symptom::InternalAssert(_), ..) => "internal assert",
        (_, Witness::Survival, _) => "crash",
        (_, _, BugKind::Performance) => "slow or wasteful",
        (Symptom::Wrong { fault, .. }, ..) if fault.contains("gradient") || fault.contains("derivative") => {
            "wrong gradient"
        }
        (_, _, BugKind::Value) => "wrong value",
        (Symptom::Wrong { fault, .. }, ..) if !fault.starts_with("rejects") => "missing check",
        _ => "wrong error",
    }
}

fn source(source: &String) -> Json {
    match Thread::parse(source, None).filter(|_| source.starts_with("http")) {
        Some(thread) => json!({"name": thread.to_string(), "url": source}),
        None => json!({"name": source}),
    }
}

/// One observation: what went in, what came out, and its script.
fn case(finding: &Finding, affected: &Affected) -> Json {
    let literals = Literals { framework: finding.framework, device: None };
    let program = affected.trial.as_ref().and_then(|trial| trial.program());
    let call = program.map(|program| format!("{:.600}", literals.call(&program.steps[program.focus].call.sampled())));
    json!({
        "api": affected.api, "names": Vec::from_iter(affected.names()), "script": plain::script(&affected.reproducer), "stack": affected.stack,
        "call": call, "detail": affected.detail, "reports": affected.provenance.reports.iter().map(source).collect::<Json>(),
        "trigger": affected.trial.as_ref().map(|trial| trial.oddities()),
    })
}

pub(crate) fn html(contents: &Contents, to: &mut dyn Write) -> Result<()> {
    let mut causes = Causes::new();
    for finding in contents.all() {
        let finding = finding?;
        finding
            .counted()
            .for_each(|affected| causes.add(finding.id.clone(), &finding, affected, Some(!finding.is_fixed())));
    }
    let shown = |finding: &Finding| {
        json!({
            "id": finding.id, "other_ids": finding.other_ids, "title": finding.headline(), "framework": finding.framework,
            "kind": kind(&finding.symptom), "severity": finding.severity.to_string(), "symptom": finding.symptom.to_string(),
            "expected": finding.expected, "standing": finding.phase().to_string(),
            "note": finding.decision.as_ref().map(|closing| &closing.note),
            "stage": finding.stage().map(|(stage, _)| stage), "pass": finding.stage().map(|(_, pass)| pass),
            "sources": finding.reports.iter().map(source).collect::<Json>(),
            "table": Table::new(finding, finding.affected.iter(), MOST_COLUMNS),
            "family": contents.store.family(finding).map(|family| contents.held.family(family)),
            "cases": finding.each_observation().map(|affected| case(finding, affected)).collect::<Json>(),
            "example": post::example(finding).map(|affected| &affected.api),
            "duplicates": causes.duplicates(&finding.id, finding, Some(!finding.is_fixed())),
        })
    };
    // Nothing else can end the element that holds it.
    let embedded = |data: Json| plain::safe(&data.to_string()).replace('<', "\\u003c");
    let page = fill("report/page.html", context! { data => GAP });
    let (head, tail) = page.split_once(GAP).expect("the page has its data");
    write!(
        to,
        "{head}{{\"held\":{},\"runs\":{},\"findings\":[",
        contents.held.count(),
        embedded(json!(contents.runs))
    )?;
    for (at, finding) in contents.all().enumerate() {
        write!(to, "{}{}", if at == 0 { "" } else { "," }, embedded(shown(&finding?)))?;
    }
    Ok(write!(to, "]}}{tail}")?)
}
