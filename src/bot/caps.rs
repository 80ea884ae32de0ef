//! Whether a write may go out now: the stop switch, and a daily cap on each kind.

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};

use super::Bot;
use super::health::Duty;
use super::ledger::Post;
use crate::github::Error;

pub(super) const DAY: SignedDuration = SignedDuration::from_hours(24);

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Write {
    Issues,
    Comments,
    Edits,
    Reactions,
    Checks,
    Upstream,
}

impl Write {
    fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }
}

impl Bot<'_> {
    fn is_stopped(&self) -> bool {
        let variable = std::env::var("KINFUZZ_STOP").unwrap_or_default().to_lowercase();
        self.config.publish.stop
            || !["", "0", "false", "no"].contains(&variable.trim())
            || self.store.folder().join("STOP").exists()
    }

    pub(super) fn may(&self, write: Write) -> Result<bool> {
        let caps = &self.config.publish.daily;
        let cap = match write {
            Write::Issues => caps.issues,
            Write::Comments => caps.comments,
            Write::Edits => caps.edits,
            Write::Reactions => caps.reactions,
            Write::Checks => caps.checks,
            Write::Upstream => caps.upstream,
        };
        let obstacle = if self.is_dry_run() {
            return Ok(false);
        } else if self.is_stopped() {
            "the stop switch is on; nothing is posted".to_owned()
        } else if self.used(write)? >= cap {
            format!("publish.daily.{} has reached {cap}; the rest waits", write.name())
        } else {
            return Ok(true);
        };
        if self.is_news(obstacle.clone()) {
            tracing::warn!("{obstacle}");
        }
        Ok(false)
    }

    /// GitHub's record outlives the state, and the state's also counts what GitHub's does not show.
    fn used(&self, write: Write) -> Result<usize> {
        let yesterday = Timestamp::now() - DAY;
        let shown = |post: &Post| {
            let is_home = Some(&post.thread.repository) == self.home();
            let counts = match write {
                Write::Edits => return post.marker.edits.iter().filter(|time| **time > yesterday).count(),
                Write::Issues => is_home && post.comment.is_none(),
                Write::Comments => is_home && post.comment.is_some(),
                Write::Reactions => post.marker.key.starts_with("reply/"),
                Write::Checks => post.marker.has_check,
                Write::Upstream => !is_home,
            };
            usize::from(counts && post.created > yesterday)
        };
        let mut sent = 0;
        for note in self.store.notes::<Timestamp>(&format!("write/{}/", write.name())) {
            match note? {
                (_, time) if time > yesterday => sent += 1,
                (key, _) => self.store.expire_note(&key)?,
            }
        }
        Ok(sent.max(self.posts()?.iter().map(shown).sum()))
    }

    /// Counts a write before it is sent, and takes that back if it surely did not happen.
    pub(super) fn counted<T>(&self, write: Write, now: Timestamp, send: impl FnOnce() -> Result<T>) -> Result<T> {
        self.store.set_note(&format!("write/{}/{now}", write.name()), &now)?;
        let result = send();
        match &result {
            Ok(_) => {
                self.meter.count(|totals| totals.writes += 1);
                self.meter.health.progress(Duty::Posting);
            }
            Err(error) if Error::is_unanswered(error) => {}
            Err(_) => self.uncount(write, now)?,
        }
        result
    }

    pub(super) fn uncount(&self, write: Write, sent: Timestamp) -> Result<()> {
        self.store.remove_note(&format!("write/{}/{sent}", write.name()))
    }
}
