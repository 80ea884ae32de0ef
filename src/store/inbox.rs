//! Changes to notes from a command that may not get the state's lock. Whoever has the lock takes them in.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use jiff::Timestamp;
use serde::Serialize;
use serde_json::json;

use super::notes::GONE;
use super::{Busy, Export, FORMAT, INBOX, Store};
use crate::file;

/// Lines of an export.
#[derive(Default)]
pub(crate) struct Changes(String);

impl Changes {
    pub(crate) fn set(&mut self, key: &str, body: &impl Serialize) {
        self.0 += &format!("{}\n", json!({"format": FORMAT, "note": key, "time": Timestamp::now(), "body": body}));
    }

    pub(crate) fn remove(&mut self, key: &str) {
        self.set(&format!("{GONE}{key}"), &());
    }

    /// The changed state, or `None` if another process has it and will make the changes.
    pub(crate) fn submit(self, state: &Path) -> Result<Option<Store>> {
        let folder = state.join(INBOX);
        fs::create_dir_all(&folder).with_context(|| format!("cannot make {}", folder.display()))?;
        let name = format!("{}-{}.jsonl", Timestamp::now().as_nanosecond(), std::process::id());
        file::replace(&folder.join(name), |to| Ok(to.write_all(self.0.as_bytes())?))?;
        match Store::open(state) {
            Err(error) if error.is::<Busy>() => {
                tracing::info!("another kinfuzz is using the state; this takes effect at its next step, or after it");
                Ok(None)
            }
            opened => opened.map(Some),
        }
    }
}

pub(super) fn waiting(state: &Path) -> Vec<PathBuf> {
    let all = fs::read_dir(state.join(INBOX)).into_iter().flatten().flatten().map(|entry| entry.path());
    all.filter(|path| path.extension().is_some_and(|end| end == "jsonl")).collect()
}

impl Store {
    pub(crate) fn take_in_changes(&self) -> Result<()> {
        for path in waiting(&self.folder) {
            match Export::read(&path, |_, _| Ok(())) {
                Ok(changes) => self.import(changes).and_then(|()| Ok(fs::remove_file(&path)?))?,
                Err(error) => {
                    tracing::warn!("passing over a damaged change: {error:#}");
                    fs::rename(&path, path.with_extension("damaged"))?;
                }
            }
        }
        Ok(())
    }
}
