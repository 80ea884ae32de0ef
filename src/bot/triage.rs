//! A report on the watched release and the one before it: its family, its standing, and what may be said of that.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::Bot;
use super::sessions::Target;
use crate::config::Watch;
use crate::interrupt;
use crate::lab::{self, Release};
use crate::model::{Hunt, Report, Thread};
use crate::present::standing::comment;
use crate::standing::{Answer, Bisection, Inquiry, Links, Standing};

pub(super) const STANDINGS: &str = "standing/";

/// What our comment on a report opens with.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Said {
    pub text: String,
    /// It is said only while these may be public.
    pub findings: Vec<String>,
    /// The report can be closed, which is worth a comment even without a finding to show.
    pub stands_alone: bool,
}

impl Said {
    pub(super) fn of(answer: &Answer) -> Self {
        let stands_alone = matches!(answer.standing, Standing::Fixed | Standing::NotABug);
        Self { text: answer.comment.clone(), findings: answer.findings.clone(), stands_alone }
    }
}

impl Bot<'_> {
    /// Stores the report's findings. The answer is absent if nothing could run.
    pub(super) fn triage(&self, watch: &Watch, report: &Report, bisects: bool) -> Result<(Hunt, Option<Answer>)> {
        let (target, mut inquiry) = (Target::from(watch), Inquiry::default());
        let (mut hunt, findings, version) = self.sessions.with(&target, |session| {
            let (hunt, findings) = session.hunt(report, |_| {})?;
            inquiry.take_in(&session.lab, hunt.clone(), findings.first().cloned());
            Ok((hunt, findings, session.lab.release.version.clone()))
        })?;
        self.store.keep_hunt(&mut hunt, findings)?;
        if !inquiry.has_run() {
            return Ok((hunt, None));
        }
        let compared = self.sessions.base_of(watch, &version).and_then(|base| {
            let Some(spec) = base else { return Ok(()) };
            self.sessions.with(&Target { spec, python: None, ..target.clone() }, |session| {
                inquiry.look(session, report, |_| {}).and_then(|()| inquiry.settle(&session.lab))
            })
        });
        if let Err(error) = compared {
            interrupt::check()?;
            tracing::warn!("going on without the release before {version}: {error:#}");
        }
        self.sessions.running(&target, |lab| inquiry.settle(lab))?;
        if let Some(package) = watch.package().filter(|_| bisects) {
            let open = |spec: &str| self.sessions.lab(Release::borrow(&self.sessions.fitted(spec))?, &target);
            Bisection { versions: lab::versions(lab::package_of(package), None, false)?, open: &open }
                .run(&mut inquiry)?;
        }
        let mut answer = inquiry.answer();
        if let Some(finding) = inquiry.finding() {
            // A bug that only the base is known to have would be filed as if it were live.
            let id = if answer.standing == Standing::Unknown { finding.id.clone() } else { self.store.add(finding)? };
            answer.findings.push(id);
            let decisions = self.decisions()?;
            let public = self.store.each_finding().filter_map(|it| it.map(|it| decisions.public_part(&it)).transpose());
            Links::among(public, &[&report.source])?.link(finding, &mut answer);
        }
        answer.comment = comment(&answer);
        Ok((hunt, Some(answer)))
    }

    /// Keeps the standing of an open report of the home repository, for the next round of posts.
    pub(super) fn note_standing(&self, thread: &Thread, answer: Option<&Answer>) -> Result<()> {
        match answer.filter(|answer| answer.standing != Standing::Unknown) {
            _ if Some(&thread.repository) != self.home() => Ok(()),
            Some(answer) => self.store.set_note(&format!("{STANDINGS}{thread}"), &Said::of(answer)),
            // An edit may have outdated what was said.
            None => {
                let nothing = Said { text: String::new(), findings: Vec::new(), stands_alone: false };
                self.store.set_note(&format!("{STANDINGS}{thread}"), &nothing)
            }
        }
    }

    /// Whether nothing that `said` rests on is held back.
    pub(super) fn may_say(&self, said: &Said, decisions: &super::Decisions) -> Result<bool> {
        for id in &said.findings {
            if self.store.find(id)?.and_then(|finding| decisions.public_part(&finding)).is_none() {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
