//! The JSON of `extract`, `findings` and `similar`, which is a contract.

use serde_json::{Value as Json, json};

use crate::index::{Index, Neighbour};
use crate::model::{Api, Finding, Mined, Phase, Report};

/// Enough to explain a pair; two APIs can share hundreds.
const FUNCTIONS_SHOWN: usize = 8;

pub(crate) fn mined(report: &Report, mined: &Mined) -> Json {
    let Report { number, source, title, .. } = report;
    match mined {
        Mined::Run(case) => json!({
            "number": number, "source": source, "title": title, "action": "run", "reason": null, "detail": null,
            "framework": case.framework, "api": case.api, "code": case.code, "claim": case.claim, "settings": case.settings,
            "edits": case.edits.iter().map(ToString::to_string).collect::<Vec<_>>(),
        }),
        Mined::Skip(skip) => json!({
            "number": number, "source": source, "title": title, "action": "skip", "reason": skip.reason.to_string(), "detail": skip.detail,
            "framework": skip.framework, "api": skip.api, "code": null, "claim": null, "settings": null, "edits": [],
        }),
    }
}

#[derive(serde::Serialize)]
pub(crate) struct Listed<'f> {
    #[serde(flatten)]
    finding: &'f Finding,
    standing: Phase,
}

pub(crate) fn finding(finding: &Finding) -> Listed<'_> {
    Listed { finding, standing: finding.phase() }
}

pub(crate) fn neighbour(index: &Index, of: &Api, neighbour: &Neighbour) -> Json {
    let mut functions = index.shared_functions(of, neighbour.api);
    functions.truncate(FUNCTIONS_SHOWN);
    json!({
        "api": neighbour.api.name, "aliases": neighbour.api.aliases, "private": neighbour.api.private, "score": neighbour.score,
        "signals": neighbour.signals, "same_operator": neighbour.is_form, "of": of.names().collect::<Vec<_>>(), "shared_functions": functions,
    })
}
