//! `verify` on a pull request. Its builds run in another job, which holds no write token; this plans
//! that job and answers with what it found.

use anyhow::{Result, bail};
use jiff::Timestamp;
use serde_json::json;

use super::Bot;
use super::caps::Write;
use super::command::Subject;
use super::order::Order;
use super::posting::{CheckRun, Draft};
use super::run_command::Mistake;
use crate::github::{Error, Pull};
use crate::model::Finding;
use crate::pattern;
use crate::present::post;
use crate::text::markdown::code;
use crate::triage::verify::{self, Change, Observed, Row, State};

const CHECK_NAME: &str = "kinfuzz verify";

pub(super) struct Comparison {
    pub base: String,
    pub head: String,
    pub findings: Vec<Finding>,
}

/// The findings that a pull request names, and the issues that it says it fixes.
fn claims(pull: &Pull) -> Vec<Subject> {
    let claim = pattern!(
        r"(?i)\b(?:fix(?:e[sd])?|close[sd]?|resolve[sd]?):?\s+((?:[\w.-]+/[\w.-]+)?#\d+|https?://\S+/issues/\d+)|\b([0-9a-f]{10})\b"
    );
    let text = format!("{}\n{}", pull.title, pull.body);
    claim.captures_iter(&text).filter_map(|found| found.get(1).or(found.get(2))?.as_str().parse().ok()).collect()
}

fn conclusion(rows: &[Row]) -> &'static str {
    let count = |change| rows.iter().filter(|row| row.verdict == change).count();
    match (count(Change::Fixed), count(Change::StillFailing), count(Change::New)) {
        (_, _, 1..) | (0, 1.., _) => "failure",
        (1.., 0, _) if count(Change::Inconclusive) == 0 => "success",
        // A part of a fix, or a base that does not fail and so proves nothing.
        _ => "neutral",
    }
}

impl Bot<'_> {
    pub(super) fn pull_of(&self, order: &Order) -> Result<Option<Pull>> {
        match self.github.issue(&order.thread)? {
            Some(issue) if !issue.is_pull() => Ok(None),
            _ => self.github.pull(&order.thread),
        }
    }

    pub(super) fn comparison(&self, order: &Order, pull: &Pull, subjects: &[Subject]) -> Result<Comparison> {
        let findings =
            self.open_findings_of(order, &if subjects.is_empty() { claims(pull) } else { subjects.to_vec() })?;
        // Otherwise its author could push other code between a maintainer's word and the build.
        let head =
            self.github.head_before(pull, order.time)?.filter(|head| pattern!("^[0-9a-f]{40,64}$").is_match(head));
        let Some(head) = head else {
            bail!(Mistake(
                "The branch has changed since that comment. Look at it again, and repeat the command.".into()
            ));
        };
        // The base branch's tip may hold fixes that this branch lacks, which it would then seem to break.
        Ok(Comparison {
            base: self.github.merge_base(&order.thread.repository, &pull.base.sha, &head)?,
            head,
            findings,
        })
    }

    /// `reported` comes from beside the pull request's code. Only its states are believed, and only
    /// for the APIs that were asked about.
    pub(super) fn verdict(
        &self,
        order: &Order,
        Comparison { base, head, findings }: Comparison,
        reported: &[Row],
    ) -> Draft {
        let unknown = Observed { release: String::new(), state: State::Unknown, detail: "it was not run".into() };
        let mut rows = Vec::new();
        for (finding, affected) in findings.iter().flat_map(|finding| finding.counted().map(move |it| (finding, it))) {
            let is_its = |row: &&Row| finding.ids().any(|id| *id == row.finding) && row.api == affected.api;
            let pair = reported.iter().find(is_its).map(|row| row.releases.clone()).filter(|pair| pair.len() == 2);
            rows.push(verify::row(&finding.id, affected, pair.unwrap_or_else(|| vec![unknown.clone(); 2])));
        }
        let title = post::fixes(&rows);
        let (base_name, head_name) = (format!("{base:.10}"), format!("{head:.10}"));
        let lead = match reported {
            [] => "The builds could not be run; see the workflow's log.".to_owned(),
            _ => format!("At {}, this pull request {title}.", code(&head_name)),
        };
        let mut draft =
            order.reply(&post::verified(&lead, &[&format!("base {base_name}"), &format!("head {head_name}")], &rows));
        draft.marker.has_check = true;
        draft.check = Some(CheckRun { commit: head, conclusion: conclusion(&rows).to_owned(), title });
        draft
    }

    /// Whether the draft's check run, if it has one, needs no more attempts.
    pub(super) fn send_check(&self, draft: &Draft) -> Result<bool> {
        let (Some(CheckRun { commit, conclusion, title }), Some(home)) = (&draft.check, self.home()) else {
            return Ok(true);
        };
        let key = &draft.marker.key;
        let fields = json!({
            "name": CHECK_NAME, "head_sha": commit, "external_id": key, "status": "completed", "conclusion": conclusion,
            "output": {"title": title, "summary": draft.text},
        });
        let send = || match self.github.has_check(home, commit, CHECK_NAME, key)? {
            true => Ok(true),
            false if !self.may(Write::Checks)? => Ok(false),
            false => {
                self.counted(Write::Checks, Timestamp::now(), || self.github.create_check(home, fields)).map(|()| true)
            }
        };
        match send() {
            // A personal token can never make one, and the comment says as much.
            Err(error) if Error::status(&error).is_some() => {
                tracing::warn!("no check run: {error}");
                Ok(true)
            }
            sent => sent,
        }
    }
}
