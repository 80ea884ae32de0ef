//! Writes each post exactly once, whatever happens between the request and its answer.

use std::time::Duration;

use anyhow::{Result, bail};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::caps::{DAY, Write};
use super::ledger::Post;
use super::marker::{Fate, Marker};
use super::{Action, Bot, Faults, News, digest};
use crate::github::Error;
use crate::interrupt;
use crate::model::{Finding, Repository, Thread};

pub(super) const OUTBOX: &str = "outbox/";
/// GitHub ends a request after ten seconds, so by now an unanswered one has landed or never will.
const SETTLING: Duration = Duration::from_secs(15);
const MOST_ATTEMPTS: usize = 3;

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Place {
    /// In the home repository, unless another is named.
    Issue {
        title: String,
        repository: Option<Repository>,
    },
    Comment(Thread),
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct CheckRun {
    pub commit: String,
    pub conclusion: String,
    pub title: String,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Draft {
    pub place: Place,
    pub text: String,
    pub marker: Marker,
    /// Packed into the marker.
    pub findings: Vec<Finding>,
    pub check: Option<CheckRun>,
}

impl Draft {
    pub(crate) fn new(place: Place, marker: Marker, text: String) -> Self {
        Self { place, text, marker, findings: Vec::new(), check: None }
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Sent {
    Done,
    /// A cap, the stop switch or a dry run keeps it back.
    Later,
    /// Its thread is deleted or locked.
    Never,
}

impl Bot<'_> {
    /// Keeps a finished answer until it can be posted.
    pub(super) fn put_in_outbox(&self, draft: &Draft) -> Result<()> {
        self.store.set_note(&format!("{OUTBOX}{}", draft.marker.key), draft)
    }

    /// Whether the home repository has the post with this key, or is about to.
    pub(super) fn is_written(&self, key: &str) -> Result<bool> {
        Ok(self.store.has_note(&format!("{OUTBOX}{key}"))?
            || self.home().map(|home| self.post(home, key)).transpose()?.flatten().is_some())
    }

    /// The drafts whose keys start with `prefix`.
    pub(super) fn send_outbox(&self, prefix: &str) -> Result<()> {
        let mut faults = Faults::default();
        for note in self.store.notes::<Draft>(&format!("{OUTBOX}{prefix}")) {
            let (key, draft) = note?;
            let send = || {
                let sent = self.create(&draft)?;
                if let (Sent::Never, Place::Comment(thread)) = (sent, &draft.place) {
                    tracing::warn!("cannot answer in {thread}, which is locked or gone");
                    let (thread, marker) = (thread.clone(), draft.marker.clone());
                    self.keep_post(&Post {
                        thread,
                        comment: Some(0),
                        created: Timestamp::now(),
                        is_over: true,
                        marker,
                    })?;
                }
                let is_complete = sent != Sent::Later && self.send_check(&draft)?;
                if is_complete { self.store.remove_note(&key) } else { Ok(()) }
            };
            self.attempt(&draft.marker.key, &mut faults, send)?;
        }
        faults.finish()
    }

    pub(super) fn create(&self, draft: &Draft) -> Result<Sent> {
        let _posting = self.posting.lock().expect("no holder panics");
        let (repository, write) = match &draft.place {
            Place::Issue { repository, .. } => (repository.as_ref().or(self.home()), Write::Issues),
            Place::Comment(thread) => (Some(&thread.repository), Write::Comments),
        };
        let Some(repository) = repository else { return self.show(draft, "the repository in `publish.repository`") };
        let write = if Some(repository) == self.home() { write } else { Write::Upstream };
        let key = &draft.marker.key;
        let intent = format!("intent/{repository}/{key}");
        let is_there = || Ok::<_, anyhow::Error>(self.post(repository, key)?.is_some());
        let look = || match &draft.place {
            Place::Issue { .. } => self.read_own_issues(repository).and_then(|()| is_there()),
            Place::Comment(thread) => self.read_thread(thread).and_then(|()| is_there()),
        };
        let mut attempts = 0;
        while !is_there()? {
            if self.is_dry_run() {
                return if look()? { Ok(Sent::Done) } else { self.show(draft, &repository.to_string()) };
            }
            if let Some(sent) = self.store.note::<Timestamp>(&intent)? {
                if look()? {
                    break;
                }
                let age = Timestamp::now().duration_since(sent).unsigned_abs();
                interrupt::sleep(SETTLING.min(2 * self.config.github.timeout).saturating_sub(age))?;
                if look()? {
                    break;
                }
                self.uncount(write, sent)?;
            }
            // Another run may have posted it, and with that used up the cap.
            if self.may(write)? && look()? {
                break;
            } else if !self.may(write)? {
                return Ok(Sent::Later);
            }
            attempts += 1;
            let now = Timestamp::now();
            self.store.jot(&intent, &now)?;
            match self.counted(write, now, || self.send(repository, draft)) {
                Ok(()) => break,
                Err(error) if Error::is_unanswered(&error) && attempts < MOST_ATTEMPTS => tracing::warn!("{error}"),
                Err(error) if Error::is_unanswered(&error) => return Err(error),
                Err(error) => {
                    self.store.remove_note(&intent)?;
                    let is_shut = matches!(draft.place, Place::Comment(_)) && Error::is_gone(&error);
                    return if is_shut { Ok(Sent::Never) } else { Err(error) };
                }
            }
        }
        self.store.remove_note(&intent)?;
        Ok(Sent::Done)
    }

    fn send(&self, repository: &Repository, Draft { place, text, marker, findings, .. }: &Draft) -> Result<()> {
        let body = marker.onto(text, findings);
        let (post, author, url, title) = match place {
            Place::Issue { title, .. } => {
                let labels = if Some(repository) == self.home() { &self.config.publish.labels[..] } else { &[] };
                let issue = self.github.create_issue(repository, title, &body, labels)?;
                (Post::of_issue(repository, &issue, marker.clone()), issue.user, issue.html_url, Some(title.clone()))
            }
            Place::Comment(thread) => {
                let comment = self.github.create_comment(thread, &body)?;
                (Post::of_comment(repository, &comment, marker.clone()), comment.user, comment.html_url, None)
            }
        };
        self.keep_post(&post)?;
        self.tell(News::Post { action: Action::Created, place: url, title, body: text.clone() });
        if !self.is_us(&author)? {
            bail!("posts appear as {0}, so they would not be known again; set `github.login: {0}`", author.login);
        }
        Ok(())
    }

    fn show(&self, Draft { place, text, .. }: &Draft, repository: &str) -> Result<Sent> {
        let (place, title) = match place {
            Place::Issue { title, .. } => (repository.to_owned(), Some(title.clone())),
            Place::Comment(thread) => (thread.to_string(), None),
        };
        if self.is_news(digest((&place, text))) {
            self.tell(News::Post { action: Action::WouldCreate, place, title, body: text.clone() });
        }
        Ok(Sent::Later)
    }

    /// Replaces a post's text. A changed fate also closes or reopens its issue.
    pub(super) fn edit(&self, post: &Post, mut marker: Marker, text: String, findings: &[Finding]) -> Result<Sent> {
        let _posting = self.posting.lock().expect("no holder panics");
        let place = post.thread.to_string();
        if !self.may(Write::Edits)? {
            if self.is_dry_run() && self.is_news(digest((&place, &text))) {
                self.tell(News::Post { action: Action::WouldEdit, place, title: None, body: text });
            }
            return Ok(Sent::Later);
        }
        let now = Timestamp::now();
        marker.edits = post.marker.edits.iter().copied().filter(|time| *time > now - DAY).chain([now]).collect();
        let body = marker.onto(&text, findings);
        let mut fields = match marker.fate {
            _ if marker.fate == post.marker.fate => json!({}),
            Fate::Open => json!({"state": "open", "state_reason": "reopened"}),
            Fate::Fixed => json!({"state": "closed", "state_reason": "completed"}),
            Fate::Invalid | Fate::Duplicate => json!({"state": "closed", "state_reason": "not_planned"}),
        };
        fields["body"] = body.as_str().into();
        let edit = || match post.comment {
            Some(id) => self.github.edit_comment(&post.thread.repository, id, &body).map(drop),
            None => self.github.edit_issue(&post.thread, fields).map(drop),
        };
        match self.counted(Write::Edits, now, edit) {
            Err(error) if Error::is_gone(&error) => {
                tracing::info!("our post in {place} is locked or gone, and is left so");
                self.keep_post(&Post { is_over: true, ..post.clone() }).map(|()| Sent::Never)
            }
            edited => {
                edited.and_then(|()| self.keep_post(&Post { marker, ..post.clone() }))?;
                self.tell(News::Post { action: Action::Edited, place, title: None, body: text });
                Ok(Sent::Done)
            }
        }
    }
}
