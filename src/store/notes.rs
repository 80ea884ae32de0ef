//! Small records under path-like keys: cursors, jobs, what was posted, and what runs did.

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};
use serde_json::value::to_raw_value;

use super::journal::Table;
use super::{FORMAT, Record, Store};

/// Before the key of a removed note. Without this tombstone an older copy of the state would bring the note back.
pub(super) const GONE: &str = "gone/";
const TOMBSTONES_LAST: SignedDuration = SignedDuration::from_hours(30 * 24);

#[derive(Serialize, Deserialize)]
pub(super) struct Note<T> {
    pub format: u32,
    /// Of two states' notes under one key, the later wins.
    pub time: Timestamp,
    pub body: T,
}

/// Whether `record` holds a `T`.
pub(crate) fn fits<T: DeserializeOwned>(record: &str) -> serde_json::Result<()> {
    serde_json::from_str::<Record<T>>(record).map(drop)
}

impl Store {
    pub(crate) fn note<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>> {
        self.records.get(Table::Notes, key)?.map(|bytes| self.decode(&bytes)).transpose()
    }

    pub(crate) fn has_note(&self, key: &str) -> Result<bool> {
        Ok(self.records.get(Table::Notes, key)?.is_some())
    }

    /// The notes whose keys start with `prefix`, in the order of their keys.
    pub(crate) fn notes<T: DeserializeOwned>(
        &self,
        prefix: &str,
    ) -> impl Iterator<Item = Result<(String, T)>> + use<'_, T> {
        self.records.scan(Table::Notes, prefix).map(|entry| {
            let (key, bytes) = entry?;
            Ok((key, self.decode(&bytes)?))
        })
    }

    pub(crate) fn count_notes(&self, prefix: &str) -> usize {
        self.records.scan(Table::Notes, prefix).count()
    }

    /// Writes a note that reaches the disk no later than the next durable write.
    pub(crate) fn jot(&self, key: &str, body: &impl Serialize) -> Result<()> {
        let record = to_raw_value(&Note { format: FORMAT, time: Timestamp::now(), body })?;
        self.records.write(&[(Table::Notes, key.to_owned(), Some(&record))])
    }

    pub(crate) fn set_note(&self, key: &str, body: &impl Serialize) -> Result<()> {
        self.jot(key, body)?;
        self.flush()
    }

    pub(crate) fn remove_note(&self, key: &str) -> Result<()> {
        if self.has_note(key)? {
            let tombstone = to_raw_value(&Note { format: FORMAT, time: Timestamp::now(), body: () })?;
            self.records.write(&[
                (Table::Notes, key.to_owned(), None),
                (Table::Notes, format!("{GONE}{key}"), Some(&tombstone)),
            ])?;
            self.flush()?;
        }
        Ok(())
    }

    /// Leaves no tombstone, for a note that every copy of the state drops by itself.
    pub(crate) fn expire_note(&self, key: &str) -> Result<()> {
        self.records.write(&[(Table::Notes, key.to_owned(), None)])
    }

    pub(crate) fn expire_tombstones(&self) -> Result<()> {
        for entry in self.records.scan(Table::Notes, GONE) {
            let (key, bytes) = entry?;
            if serde_json::from_slice::<Note<IgnoredAny>>(&bytes)?.time < Timestamp::now() - TOMBSTONES_LAST {
                self.expire_note(&key)?;
            }
        }
        Ok(())
    }

    /// Takes in another state's note or tombstone, unless this one has a later word on it.
    pub(super) fn merge_note(&self, key: &str, time: Timestamp, record: &str) -> Result<()> {
        let own = key.strip_prefix(GONE).unwrap_or(key);
        for known in [own.to_owned(), format!("{GONE}{own}")] {
            let Some(bytes) = self.records.get(Table::Notes, &known)? else { continue };
            if serde_json::from_slice::<Note<IgnoredAny>>(&bytes)?.time >= time {
                return Ok(());
            }
        }
        self.records.write(&[
            (Table::Notes, own.to_owned(), None),
            (Table::Notes, key.to_owned(), Some(serde_json::from_str(record)?)),
        ])
    }
}
