//! `kinfuzz dismiss`, `known`, `duplicate`, `split` and `undo`

use anyhow::{Result, bail};
use clap::Subcommand;

use super::Shared;
use crate::error::{BadInput, Exit};
use crate::group::in_force;
use crate::model::{Affected, Decision, Finding, Phase, Ruling, Thread};
use crate::present::rows;
use crate::store::{Changes, Store, decision_key};
use crate::text::plain;

#[derive(Subcommand)]
pub(super) enum Decide {
    /// Close findings as no bug
    Dismiss {
        /// A finding's id, or the start of it
        #[arg(required = true, value_name = "FINDING")]
        findings: Vec<String>,
        #[arg(long, value_name = "TEXT")]
        reason: Option<String>,
    },
    /// Mark a finding as a bug that is tracked elsewhere
    Known {
        finding: String,
        /// A URL, or owner/repo#N
        link: String,
    },
    /// Close a finding as a duplicate
    Duplicate {
        finding: String,
        /// Another finding, a URL, or owner/repo#N
        original: String,
    },
    /// Make a finding of its own out of some of a finding's APIs or reports
    Split {
        finding: String,
        /// An API, a report as `show` names it, or an observation's id
        #[arg(required = true, value_name = "PART")]
        parts: Vec<String>,
    },
    /// Take back the last of those decisions on a finding
    Undo { finding: String },
}

fn is_link(text: &str) -> bool {
    crate::pattern!(r"^https?://[[:graph:]]+$").is_match(text) || Thread::parse(text, None).is_some()
}

fn closing(ruling: Ruling, findings: &[Finding], note: Option<String>) -> Vec<Decision> {
    findings.iter().map(|finding| Decision::now(ruling, finding.ids().cloned().collect(), note.clone())).collect()
}

fn split(finding: &Finding, parts: &[String]) -> Result<Decision> {
    let is_named = |affected: &Affected, part: &String| {
        let is_same = |report: &String| {
            report == part || Thread::parse(part, None).is_some_and(|it| Some(it) == Thread::parse(report, None))
        };
        affected.provenance.id == *part
            || affected.names().any(|name| name == part)
            || affected.provenance.reports.iter().any(is_same)
    };
    if let Some(part) = parts.iter().find(|part| !finding.each_observation().any(|affected| is_named(affected, part))) {
        bail!(BadInput(format!("finding {} has no API, report or observation {part}", finding.id)));
    } else if finding.decision.is_some() {
        bail!(BadInput(format!("finding {0} is closed; `kinfuzz undo {0}` opens it", finding.id)));
    }
    let is_chosen = |affected: &Affected| parts.iter().any(|part| is_named(affected, part));
    // The id stays with the oldest observation, so it is the other side that moves.
    let oldest = finding.each_observation().min_by_key(|affected| affected.provenance.order());
    let moved = finding.each_observation().filter(|affected| Some(is_chosen(affected)) != oldest.map(is_chosen));
    match Vec::from_iter(moved.map(|affected| affected.provenance.id.clone())) {
        ids if ids.is_empty() => bail!(BadInput(format!("that is all of finding {}", finding.id))),
        ids => Ok(Decision::now(Ruling::Split, ids, None)),
    }
}

fn undo(finding: &Finding, store: &Store) -> Result<Decision> {
    let own: Vec<&String> = finding.ids().chain(finding.each_observation().map(|it| &it.provenance.id)).collect();
    let is_meant = |it: &&Decision| it.ruling != Ruling::Approve && it.ids.iter().any(|id| own.contains(&id));
    match in_force(&store.decisions()?).into_iter().rfind(is_meant) {
        Some(last) => Ok(Decision::now(Ruling::Undo, last.ids.clone(), None)),
        None => bail!(BadInput(format!("no decision on finding {} is left to undo", finding.id))),
    }
}

impl Decide {
    pub(crate) fn run(self, shared: &Shared) -> Result<Exit> {
        let store = Store::for_reading(&shared.state)?;
        let names = match &self {
            Self::Dismiss { findings, .. } => findings.clone(),
            Self::Known { finding, .. }
            | Self::Duplicate { finding, .. }
            | Self::Split { finding, .. }
            | Self::Undo { finding } => vec![finding.clone()],
        };
        let findings = names.iter().map(|name| store.finding(name)).collect::<Result<Vec<_>>>()?;
        let decisions = match self {
            Self::Dismiss { reason, .. } => closing(Ruling::Invalid, &findings, reason),
            Self::Known { link, .. } if is_link(&link) => closing(Ruling::Known, &findings, Some(link)),
            Self::Known { link, .. } => bail!(BadInput(format!("{link}: expected a URL, or owner/repo#N"))),
            Self::Duplicate { original, .. } if is_link(&original) => {
                closing(Ruling::Duplicate, &findings, Some(original))
            }
            Self::Duplicate { original, .. } => match store.finding(&original)? {
                it if it.id == findings[0].id => bail!(BadInput("a finding cannot be its own duplicate".into())),
                it if it.phase() == Phase::Duplicate => {
                    bail!(BadInput(format!("finding {} is a duplicate itself", it.id)))
                }
                it => closing(Ruling::Duplicate, &findings, Some(it.id)),
            },
            Self::Split { parts, .. } => vec![split(&findings[0], &parts)?],
            Self::Undo { .. } => vec![undo(&findings[0], &store)?],
        };
        let mut changes = Changes::default();
        for (decision, finding) in decisions.iter().zip(&findings) {
            changes.set(
                &decision_key(decision, &format!("{}-{}", finding.id, decision.time.subsec_nanosecond())),
                decision,
            );
        }
        let Some(store) = changes.submit(&shared.state)? else { return Ok(Exit::Done) };
        let mut shown = std::collections::HashSet::new();
        for (decision, finding) in decisions.iter().zip(&findings) {
            for id in [&finding.id, &decision.ids[0]] {
                let now = store.finding(id)?;
                if shown.insert(now.id.clone()) {
                    shared.print(&rows::finding(&now), || plain::finding_row(&now))?;
                }
            }
        }
        Ok(Exit::Done)
    }
}
