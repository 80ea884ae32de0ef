//! Small records under path-like keys: cursors, jobs, what was posted, and what runs did.

use anyhow::Result;
use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::to_raw_value;

use super::journal::Table;
use super::{FORMAT, Record, Store};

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
            self.records.write(&[(Table::Notes, key.to_owned(), None)])?;
            self.flush()?;
        }
        Ok(())
    }
}
