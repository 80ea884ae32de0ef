//! One Actions event.

use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::Result;
use serde::Deserialize;

use super::command::{self, Command};
use super::order::Order;
use super::pull::Comparison;
use super::queue::{COMMANDS, Job};
use super::{Bot, Faults, News};
use crate::error::BadInput;
use crate::github::{Comment, Issue};
use crate::model::Repository;
use crate::store::write_findings;
use crate::triage::verify::Row;

pub(crate) enum Event {
    Comment(Repository, Comment),
    Issue(Repository, Issue),
    /// A schedule, a release or a person has asked for a cycle.
    Cycle,
    Other,
}

/// Which side of a pull request's build this run is on.
pub(crate) enum PullStage {
    /// No build follows.
    None,
    /// Writes the findings to verify to this file.
    Before(PathBuf),
    /// Answers with the rows that `verify --json` wrote there.
    After(PathBuf),
}

impl Event {
    pub(crate) fn read(name: &str, path: &Path) -> Result<Self, BadInput> {
        #[derive(Deserialize)]
        struct Payload {
            action: Option<String>,
            repository: Option<Named>,
            issue: Option<Issue>,
            comment: Option<Comment>,
        }
        #[derive(Deserialize)]
        struct Named {
            full_name: Repository,
        }
        let bad = |cause: String| BadInput(format!("{}: {cause}", path.display()));
        let text =
            std::fs::File::open(path).map_err(|error| error.to_string()).and_then(crate::file::text).map_err(bad)?;
        let Payload { action, repository, issue, comment } =
            serde_json::from_str(&text).map_err(|error| bad(format!("not an event's payload: {error}")))?;
        Ok(match (name, repository, issue, comment) {
            ("schedule" | "workflow_dispatch" | "repository_dispatch" | "release", ..) => Self::Cycle,
            _ if action.as_deref() == Some("deleted") => Self::Other,
            ("issue_comment", Some(named), _, Some(comment)) => Self::Comment(named.full_name, comment),
            ("issues", Some(named), Some(issue), _) => Self::Issue(named.full_name, issue),
            ("issue_comment" | "issues", ..) => return Err(bad(format!("not the payload of an `{name}` event"))),
            _ => Self::Other,
        })
    }
}

impl Bot<'_> {
    pub(crate) fn handle(&self, event: Event, stage: &PullStage, until: Option<Instant>) -> Result<()> {
        let kind = match event {
            Event::Cycle => return self.poll(None, until),
            Event::Comment(repository, comment) if !command::lines(&comment.body).is_empty() => {
                if repository != *self.needed_home()? {
                    tracing::warn!("commands are taken only in `publish.repository`, and this is {repository}");
                    return self.summarise();
                }
                self.sync()?;
                self.read_comment(&repository, &comment)?;
                let prefix = Order::prefix(comment.id);
                self.admit_commands(&prefix)?;
                self.handle_pull(&prefix, stage)?;
                format!("{COMMANDS}{prefix}")
            }
            Event::Issue(repository, issue) => {
                let Some(watch) = self.watch_of(&repository) else { return self.summarise() };
                self.sync()?;
                self.consider(watch, std::slice::from_ref(&issue))?;
                format!("3-report/{}", repository.thread(issue.number))
            }
            _ => return self.summarise(),
        };
        let mut faults = Faults::default();
        faults.note(self.work(&kind, until))?;
        faults.note(self.publish())?;
        self.summarise()?;
        faults.finish()
    }

    /// Takes the comment's `verify` commands out of the queue, if it is on a pull request.
    fn handle_pull(&self, prefix: &str, stage: &PullStage) -> Result<()> {
        let mut plan: Option<Comparison> = None;
        for order in self.orders(prefix)?.into_iter().filter(|_| !matches!(stage, PullStage::None)) {
            let Ok(Command::Verify { subjects }) = Command::of(&order.line) else { continue };
            let Some(pull) = self.pull_of(&order)? else { continue };
            let reply = self.comparison(&order, &pull, &subjects).map(|comparison| match (stage, &mut plan) {
                (PullStage::After(rows), _) => Some(self.verdict(&order, comparison, &read_rows(rows))),
                (_, Some(plan)) => {
                    plan.findings.extend(comparison.findings);
                    None
                }
                (_, plan) => {
                    *plan = Some(comparison);
                    None
                }
            });
            self.answer_with(&order, reply)?;
            self.dequeue(&Job::Command(order))?;
        }
        if let (Some(Comparison { base, head, mut findings }), PullStage::Before(file)) = (plan, stage) {
            findings.sort_by(|a, b| a.id.cmp(&b.id));
            findings.dedup_by(|a, b| a.id == b.id);
            crate::file::replace(file, |to| write_findings(&findings, to))?;
            self.tell(News::Plan { base, head, findings: findings.into_iter().map(|finding| finding.id).collect() });
        }
        Ok(())
    }
}

/// A build that failed leaves no file, or a part of one.
fn read_rows(path: &Path) -> Vec<Row> {
    let text = std::fs::File::open(path).ok().and_then(|file| crate::file::text(file).ok()).unwrap_or_default();
    text.lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
}
