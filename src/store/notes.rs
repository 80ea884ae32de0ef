//! Small records under path-like keys: cursors, jobs, what was posted, and what runs did.

use anyhow::Result;
use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{FORMAT, Store};

#[derive(Serialize, Deserialize)]
pub(super) struct Note<T> {
    pub format: u32,
    /// Of two states' notes under one key, the later wins.
    pub time: Timestamp,
    pub body: T,
}

impl Store {
    pub fn note<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>> {
        self.notes.get(key)?.map(|bytes| self.decode(&bytes)).transpose()
    }

    pub fn has_note(&self, key: &str) -> Result<bool> {
        Ok(self.notes.contains_key(key)?)
    }

    /// The notes whose keys start with `prefix`, in the order of their keys.
    pub fn notes<T: DeserializeOwned>(&self, prefix: &str) -> impl Iterator<Item = Result<(String, T)>> + use<'_, T> {
        self.notes.scan_prefix(prefix).map(|entry| {
            let (key, bytes) = entry?;
            Ok((String::from_utf8_lossy(&key).into_owned(), self.decode(&bytes)?))
        })
    }

    pub fn count_notes(&self, prefix: &str) -> usize {
        self.notes.scan_prefix(prefix).count()
    }

    /// Writes a note that reaches the disk no later than the next durable write.
    pub fn jot(&self, key: &str, body: &impl Serialize) -> Result<()> {
        self.notes.insert(key, serde_json::to_vec(&Note { format: FORMAT, time: Timestamp::now(), body })?)?;
        Ok(())
    }

    pub fn set_note(&self, key: &str, body: &impl Serialize) -> Result<()> {
        self.jot(key, body)?;
        self.flush()
    }

    pub fn remove_note(&self, key: &str) -> Result<()> {
        if self.notes.remove(key)?.is_some() {
            self.flush()?;
        }
        Ok(())
    }
}
