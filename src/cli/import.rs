//! `kinfuzz import`

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Args;
use serde_json::json;

use super::Shared;
use crate::bot::check_note;
use crate::error::Exit;
use crate::store::{Export, Store};

#[derive(Args)]
pub(super) struct Import {
    /// What `kinfuzz export` wrote, or - for standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
}

impl Import {
    pub(crate) fn run(self, shared: &Shared) -> Result<Exit> {
        // Nothing changes unless every file is sound.
        let exports = self.files.iter().map(|file| Export::read(file, check_note)).collect::<Result<Vec<_>, _>>()?;
        let store = Store::open(&shared.state)?;
        let read: usize = exports.iter().map(|export| export.count).sum();
        let imported = exports.into_iter().try_for_each(|export| store.import(export));
        imported.with_context(|| format!("cannot write the state in {}", shared.state.display()))?;
        let held = store.count();
        shared.print(&json!({"read": read, "findings": held}), || {
            format!("read {read} findings; the state holds {held}")
        })?;
        Ok(Exit::Done)
    }
}
