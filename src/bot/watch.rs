//! Reads a tracker's new and edited issues, and hunts from those that hold a script.

use anyhow::Result;
use jiff::Timestamp;
use rayon::prelude::*;

use super::filter::Filter;
use super::health::Duty;
use super::marker::Marker;
use super::queue::Job;
use super::{Bot, News, digest};
use crate::config::{Closed, Watch};
use crate::github::{Cursor, Issue};
use crate::mine;
use crate::model::{Hunt, Mined, Report, Repository, RunRecord, Status, Thread};
use crate::standing::Answer;

impl<'a> Bot<'a> {
    pub(super) fn watch_of(&self, repository: &Repository) -> Option<&'a Watch> {
        self.config.watch.iter().find(|watch| watch.repository == *repository)
    }

    pub(super) fn watch_issues(&self, watch: &Watch, since: Option<Timestamp>) -> Result<()> {
        let key = format!("cursor/issues/{}", watch.repository);
        let cursor = match (since, self.store.note::<Cursor>(&key)?) {
            (Some(since), Some(cursor)) => since.min(cursor.since).into(),
            (None, Some(cursor)) => cursor,
            (Some(since), None) => since.into(),
            (None, None) => self.beginning()?.into(),
        };
        self.github.follow_issues(&watch.repository, None, cursor, &mut |issues, cursor| {
            self.consider(watch, &issues)?;
            self.meter.health.progress(Duty::Watching);
            self.store.set_note(&key, cursor)
        })
    }

    /// Queues the issues that have changed in a way that matters, and could run.
    pub(super) fn consider(&self, watch: &Watch, issues: &[Issue]) -> Result<()> {
        let filter = Filter::of(watch);
        let abilities = &self.options.abilities;
        let reports = issues.par_iter().filter(|issue| !issue.is_pull() && Marker::of(&issue.body).is_none());
        let mined: Vec<_> = reports
            .map(|issue| (issue, filter.passes(issue).then(|| mine::extract(&issue.report(), abilities))))
            .collect();
        let mut skipped = Vec::new();
        let mut seen = Vec::new();
        for (issue, mined) in mined {
            let thread = watch.repository.thread(issue.number);
            // Any new or edited comment may bring the missing script.
            let talk = mined.as_ref().is_some_and(|mined| issue.may_hold_more(mined)).then_some(issue.updated_at);
            let state = digest((issue.report(), issue.is_closed(), mined.is_some(), talk));
            let key = format!("seen/{thread}");
            if self.store.note(&key)? == Some(state.clone()) {
                continue;
            }
            match mined {
                None => skipped.push("filtered".to_owned()),
                Some(Mined::Skip(skip)) if talk.is_none() => skipped.push(skip.reason.to_string()),
                Some(_) => self.enqueue(Job::Report(thread))?,
            }
            seen.push((key, state));
        }
        if seen.is_empty() {
            return Ok(());
        }
        self.record_today(&watch.repository, |run| skipped.iter().for_each(|reason| run.count_skipped(reason)))?;
        self.meter.count(|totals| totals.issues_read += seen.len() as u64);
        seen.iter().try_for_each(|(key, state)| self.store.jot(key, state))
    }

    pub(super) fn run_report_job(&self, thread: &Thread) -> Result<()> {
        let (Some(watch), Some(issue)) = (self.watch_of(&thread.repository), self.github.issue(thread)?) else {
            return Ok(());
        };
        if issue.is_closed() && Filter::of(watch).closed == Closed::Fixed && !self.github.has_linked_fix(thread)? {
            return self.record_today(&thread.repository, |run| run.count_skipped("filtered"));
        }
        let report = self.github.report(thread, &issue, &self.options.abilities)?;
        if self.hunted_script(thread)? != Some(self.script_digest(&report)) {
            let (_, answer) = self.hunt(thread, &report, false)?;
            if !issue.is_closed() {
                self.note_standing(thread, answer.as_ref())?;
            }
        }
        Ok(())
    }

    /// The same for new words around the same script, which are not worth another hunt.
    fn script_digest(&self, report: &Report) -> String {
        digest(match mine::extract(report, &self.options.abilities) {
            Mined::Run(case) => Some((case.code, case.settings, case.api, case.claim)),
            Mined::Skip(_) => None,
        })
    }

    /// The digest of the script that the last hunt from `thread` ran.
    pub(super) fn hunted_script(&self, thread: &Thread) -> Result<Option<String>> {
        self.store.note(&format!("hunted/{thread}"))
    }

    /// Hunts on the release that is watched for the report's framework, and stores the result.
    pub(super) fn hunt(&self, thread: &Thread, report: &Report, bisects: bool) -> Result<(Hunt, Option<Answer>)> {
        let (mut hunt, mut answer) = (Hunt::of(report), None);
        match mine::extract(report, &self.options.abilities) {
            Mined::Skip(skip) => hunt.conclude(Status::Skipped, skip.reason, skip.detail),
            Mined::Run(case) => match self.watch_for(case.framework, Some(&thread.repository)) {
                None => hunt.conclude(Status::Skipped, "other_framework", format!("it needs {}", case.framework)),
                Some(watch) => (hunt, answer) = self.triage(watch, report, bisects)?,
            },
        }
        self.record_today(&thread.repository, |run| run.count(&hunt))?;
        self.store.jot(&format!("hunted/{thread}"), &self.script_digest(report))?;
        let held = self.decisions()?.redaction(&self.store)?;
        let findings = hunt.findings.iter().filter(|id| !held.hides(id)).cloned().collect();
        self.tell(News::Report {
            source: hunt.source.clone(),
            status: hunt.status,
            reason: hunt.reason.clone(),
            findings,
            standing: answer.as_ref().map(|answer| answer.standing),
        });
        Ok((hunt, answer))
    }

    fn record_today(&self, tracker: &Repository, change: impl FnOnce(&mut RunRecord)) -> Result<()> {
        let _queueing = self.queueing.lock().expect("no holder panics");
        let mut fresh = RunRecord::begin("poll", tracker);
        fresh.started.truncate("yyyy-mm-dd".len());
        let is_same = |run: &RunRecord| run.command == fresh.command && run.subject == fresh.subject;
        let mut run = self.store.runs(&fresh.started).into_iter().find(is_same).unwrap_or(fresh);
        change(&mut run);
        self.store.keep_run(&run)
    }
}
