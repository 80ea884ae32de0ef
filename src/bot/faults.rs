//! Keeps one tracker's, job's or post's trouble from stopping the others.

use anyhow::{Result, anyhow};
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::Bot;
use crate::error::Interrupted;
use crate::github::Error;

/// So many things that fail for the first time, in a row, suggest that everything would.
const MOST_IN_A_ROW: usize = 3;

/// The first fault of a cycle's steps. Later ones are logged.
#[derive(Default)]
pub(super) struct Faults {
    first: Option<anyhow::Error>,
    in_a_row: usize,
}

impl Faults {
    pub(super) fn note(&mut self, result: Result<()>) -> Result<()> {
        match result {
            Err(error) if error.is::<Interrupted>() => return Err(error),
            Err(error) if self.first.is_some() => tracing::warn!("{error:#}"),
            Err(error) => self.first = Some(error),
            Ok(()) => {}
        }
        Ok(())
    }

    /// What has failed before does not count, or a few bad items would keep all others waiting for good.
    pub(super) fn note_item(&mut self, result: Result<()>, has_failed_before: bool) -> Result<()> {
        self.in_a_row = if result.is_ok() { 0 } else { self.in_a_row + usize::from(!has_failed_before) };
        self.note(result)
    }

    pub(super) fn are_too_many(&self) -> bool {
        self.in_a_row >= MOST_IN_A_ROW
    }

    pub(super) fn finish(self) -> Result<()> {
        self.first.map_or(Ok(()), Err)
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(super) struct Delay {
    pub attempts: u32,
    pub not_before: Timestamp,
}

impl Delay {
    /// One more attempt, and a wait that grows from a minute to an hour.
    pub(super) fn longer(&self) -> Self {
        let wait = SignedDuration::from_mins(60.min(1 << self.attempts.min(6)));
        Self { attempts: self.attempts + 1, not_before: Timestamp::now() + wait }
    }
}

impl Bot<'_> {
    /// Does the work for the post `name`. `None` if it fails, or has failed twice and must wait.
    pub(super) fn attempt<T>(
        &self,
        name: &str,
        faults: &mut Faults,
        work: impl FnOnce() -> Result<T>,
    ) -> Result<Option<T>> {
        let key = format!("failing/{name}");
        let delay: Delay = self.store.note(&key)?.unwrap_or_default();
        if faults.are_too_many() {
            return Ok(None);
        } else if delay.attempts > 1 && delay.not_before > Timestamp::now() {
            faults.first.get_or_insert_with(|| {
                anyhow!("a post has failed {} times, and waits until {:.0}", delay.attempts, delay.not_before)
            });
            return Ok(None);
        }
        match work() {
            Ok(done) => self.store.remove_note(&key).map(|()| Some(done)),
            Err(error) if Error::stops_all(&error) || error.is::<Interrupted>() => Err(error),
            Err(error) => {
                self.store.set_note(&key, &delay.longer())?;
                faults.note_item(Err(error), delay.attempts > 0).map(|()| None)
            }
        }
    }
}
