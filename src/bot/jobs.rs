//! The queue as an operator sees and changes it.

use anyhow::Result;
use jiff::Timestamp;
use serde::Serialize;

use super::queue::{Entry, JOBS, Job, name_of};
use crate::store::{Changes, Store};

/// Before the reply key of a command that is not to be read from its thread again.
pub(super) const DROPPED: &str = "dropped/";

#[derive(Serialize)]
pub(crate) struct JobRow {
    pub job: String,
    pub queued: Timestamp,
    pub attempts: u32,
    pub not_before: Option<Timestamp>,
    pub fault: Option<String>,
    #[serde(skip)]
    entry: Entry,
}

impl JobRow {
    pub(crate) fn all(store: &Store) -> Result<Vec<Self>> {
        let row = |(key, entry): (String, Entry)| Self {
            job: name_of(&key),
            queued: entry.since(),
            attempts: entry.attempts,
            not_before: Some(entry.not_before).filter(|time| *time > Timestamp::now()),
            fault: entry.fault.clone(),
            entry,
        };
        store.notes(JOBS).map(|note| note.map(row)).collect()
    }

    pub(crate) fn retry(&self, changes: &mut Changes) {
        changes.set(&self.entry.job.key(), &self.entry.clone().renewed());
    }

    pub(crate) fn discard(&self, changes: &mut Changes) {
        changes.remove(&self.entry.job.key());
        if let Job::Command(order) = &self.entry.job {
            changes.set(&format!("{DROPPED}{}", order.reply_key()), &true);
        }
    }
}
