//! Brings the home repository into line with the findings: one post for each root cause.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use super::caps::Write;
use super::ledger::Post;
use super::marker::{Fate, MOST_PACKED_APIS, Marker};
use super::posting::{Draft, Place, Sent};
use super::release_job::Checked;
use super::triage::{STANDINGS, Said};
use super::{Bot, Decisions, Faults, digest};
use crate::model::{Finding, Ruling, Severity, Thread};
use crate::present::post::{self, Audience};

/// What our one comment on a report says.
#[derive(Default)]
struct Answer<'f> {
    own: Vec<&'f Finding>,
    /// The homes of its other findings.
    elsewhere: Vec<u64>,
    /// Absent where the state does not know it, and a comment keeps what it has said.
    standing: Option<String>,
}

/// What a post says of a finding. It leaves out what a lost state could not restore.
fn substance(finding: &Finding) -> String {
    let row = |affected: &crate::model::Affected| {
        let mut seen: Vec<_> = affected.history.iter().map(|seen| (&seen.release, &seen.device, seen.clean)).collect();
        seen.sort();
        digest((&affected.api, seen))
    };
    digest(finding.counted().take(MOST_PACKED_APIS).map(row).collect::<BTreeSet<_>>())
}

impl Bot<'_> {
    pub(super) fn publish(&self) -> Result<()> {
        self.home().map(|home| self.check_privacy(home)).transpose()?;
        let mut faults = Faults::default();
        faults.note(self.send_outbox(""))?;
        faults.note(self.publish_findings())?;
        faults.note(self.publish_upstream())?;
        faults.finish()
    }

    pub(super) fn home_posts(&self) -> Result<Vec<Post>> {
        Ok(self.posts()?.into_iter().filter(|post| Some(&post.thread.repository) == self.home()).collect())
    }

    fn publish_findings(&self) -> Result<()> {
        let (decisions, posts) = (self.decisions()?, self.home_posts()?);
        let (mut findings, mut held, mut waiting) = (Vec::new(), 0, 0);
        for finding in self.store.ranked_findings()? {
            let part = decisions.public_part(&finding);
            let is_held = part.as_ref().is_none_or(|part| part.affected.len() < finding.affected.len());
            held += u64::from(is_held && self.is_worth_posting(&finding, &decisions)?);
            findings.extend(part);
        }
        let (mut answers, mut faults) = (BTreeMap::<Thread, Answer>::new(), Faults::default());
        for finding in &findings {
            let name = format!("finding/{}", finding.id);
            let mut reports = Vec::new();
            for thread in finding.threads().filter(|thread| Some(&thread.repository) == self.home()) {
                reports.extend(self.is_reachable(&thread)?.then_some(thread));
            }
            let number = match posts.iter().find(|post| post.is_home_of(finding)) {
                Some(post) if post.is_over => continue,
                Some(post) if post.comment.is_none() => {
                    self.attempt(&name, &mut faults, || self.refresh_issue(post, finding, &decisions))?;
                    post.thread.number
                }
                Some(post) => {
                    answers.entry(post.thread.clone()).or_default().own.push(finding);
                    post.thread.number
                }
                None if !self.is_worth_posting(finding, &decisions)? => continue,
                None if reports.is_empty() => {
                    waiting += u64::from(self.attempt(&name, &mut faults, || self.file(finding))? != Some(Sent::Done));
                    continue;
                }
                None => {
                    answers.entry(reports[0].clone()).or_default().own.push(finding);
                    reports[0].number
                }
            };
            for report in reports.into_iter().filter(|report| report.number != number) {
                answers.entry(report).or_default().elsewhere.push(number);
            }
        }
        for note in self.store.notes::<Said>(STANDINGS) {
            let (key, said) = note?;
            let Some(thread) = Thread::parse(&key[STANDINGS.len()..], None) else { continue };
            // A comment that holds only a standing must follow the report's edits.
            let post = self.post(&thread.repository, &format!("report/{}", thread.number))?;
            let is_outdated = post.is_some_and(|post| post.marker.ids.is_empty() && !post.marker.standing.is_empty());
            let is_due = answers.contains_key(&thread) || said.stands_alone || is_outdated;
            if is_due
                && Some(&thread.repository) == self.home()
                && self.is_reachable(&thread)?
                && self.may_say(&said, &decisions)?
            {
                answers.entry(thread).or_default().standing = Some(said.text);
            }
        }
        for (thread, answer) in &answers {
            match self.attempt(&format!("report/{}", thread.number), &mut faults, || self.answer(thread, answer))? {
                Some(Sent::Done) => {}
                Some(Sent::Later) | None => waiting += 1,
                // What it was to say now needs issues of its own.
                Some(Sent::Never) => return self.mark_unreachable(thread).and_then(|()| self.publish_findings()),
            }
        }
        self.meter.count(|totals| (totals.findings_held, totals.posts_waiting) = (held, waiting));
        faults.finish()
    }

    pub(super) fn is_reachable(&self, thread: &Thread) -> Result<bool> {
        Ok(!self.store.has_note(&format!("unreachable/{thread}"))?)
    }

    pub(super) fn mark_unreachable(&self, thread: &Thread) -> Result<()> {
        self.store.set_note(&format!("unreachable/{thread}"), &true)
    }

    fn is_worth_posting(&self, finding: &Finding, decisions: &Decisions) -> Result<bool> {
        let is_grave = finding.severity <= self.config.publish.least_severity
            || decisions.latest(finding, &[Ruling::Approve]).is_some();
        Ok(is_grave
            && finding.severity != Severity::SetAside
            && finding.decision.is_none()
            && !finding.is_fixed()
            && !Checked::of(&self.store, finding)?.is_some_and(|checked| checked.is_fixed))
    }

    fn file(&self, finding: &Finding) -> Result<Sent> {
        if !self.is_dry_run() && !self.may(Write::Issues)? {
            return Ok(Sent::Later);
        }
        let marker = Marker {
            ids: vec![finding.id.clone()],
            digest: substance(finding),
            related: self.related(finding)?,
            ..Marker::new(format!("finding/{}", finding.id))
        };
        let text = post::findings(&[finding], &[], &marker.related, Audience::Home(self.home()));
        let place = Place::Issue { title: post::title(finding), repository: None };
        self.create(&Draft { findings: vec![finding.clone()], ..Draft::new(place, marker, text) })
    }

    fn refresh_issue(&self, post: &Post, finding: &Finding, decisions: &Decisions) -> Result<()> {
        let checked = Checked::of(&self.store, finding)?;
        let fate = match (finding.decision.as_ref().map(|it| it.ruling).filter(|_| finding.is_dismissed()), &checked) {
            (Some(Ruling::Duplicate), _) => Fate::Duplicate,
            (Some(_), _) => Fate::Invalid,
            (None, Some(Checked { is_fixed: true, .. })) => Fate::Fixed,
            (None, Some(_)) => Fate::Open,
            (None, None)
                if decisions.latest(finding, &[Ruling::Approve, Ruling::Undo]).is_some()
                    && post.marker.fate != Fate::Fixed =>
            {
                Fate::Open
            }
            (None, None) => post.marker.fate.clone(),
        };
        let marker = Marker { digest: substance(finding), fate, ..post.marker.clone() };
        if marker == post.marker || finding.severity == Severity::SetAside {
            return Ok(());
        }
        let turn = (&post.marker.fate, &marker.fate);
        if let (Some(checked), (Fate::Open, Fate::Fixed) | (Fate::Fixed, Fate::Open)) = (checked, turn) {
            let key = format!("status/{}/{}", post.thread.number, checked.release);
            let text = post::status(&checked.release, checked.is_fixed);
            // A locked issue is still closed.
            if self.create(&Draft::new(Place::Comment(post.thread.clone()), Marker::new(key), text))? == Sent::Later {
                return Ok(());
            }
        }
        let text = post::findings(&[finding], &[], &marker.related, Audience::Home(self.home()));
        self.edit(post, marker, text, std::slice::from_ref(finding)).map(drop)
    }

    fn answer(&self, thread: &Thread, Answer { own, elsewhere, standing }: &Answer) -> Result<Sent> {
        let mut entries = own.clone();
        entries.sort_by_key(|finding| (finding.severity, &finding.id));
        let mut elsewhere = elsewhere.clone();
        elsewhere.sort();
        elsewhere.dedup();
        let said: Vec<_> = entries.iter().map(|entry| (substance(entry), entry.is_dismissed())).collect();
        let mut marker = Marker::new(format!("report/{}", thread.number));
        let post = self.post(&thread.repository, &marker.key)?;
        marker.standing =
            standing.clone().or(post.as_ref().map(|post| post.marker.standing.clone())).unwrap_or_default();
        marker.digest = digest((said, &elsewhere))
            + &if marker.standing.is_empty() { String::new() } else { digest(&marker.standing) };
        marker.ids = own.iter().map(|finding| finding.id.clone()).collect();
        let findings: Vec<Finding> = own.iter().copied().cloned().collect();
        let text = |Marker { related, standing, .. }: &Marker| {
            let is_withdrawn = standing.is_empty() && entries.is_empty() && elsewhere.is_empty();
            let standing =
                if is_withdrawn { "This report has changed, and can no longer be judged." } else { standing };
            post::findings(&entries, &elsewhere, related, Audience::Report { thread, standing })
        };
        match post {
            Some(post) if post.is_over => Ok(Sent::Never),
            Some(post) if post.marker.digest == marker.digest => Ok(Sent::Done),
            Some(post) => {
                marker.related.clone_from(&post.marker.related);
                self.edit(&post, marker.clone(), text(&marker), &findings)
            }
            None if !self.is_dry_run() && !self.may(Write::Comments)? => Ok(Sent::Later),
            None => {
                marker.related = own.first().map(|finding| self.related(finding)).transpose()?.unwrap_or_default();
                self.create(&Draft {
                    findings,
                    ..Draft::new(Place::Comment(thread.clone()), marker.clone(), text(&marker))
                })
            }
        }
    }
}
