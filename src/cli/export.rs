//! `kinfuzz export`

use std::fs::File;
use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use super::Shared;
use crate::error::{BadInput, Exit};
use crate::store::Store;

#[derive(Args)]
pub(super) struct Export {
    /// Where to write the JSON Lines [default: standard output]
    file: Option<PathBuf>,
}

impl Export {
    pub fn run(self, shared: &Shared) -> Result<Exit> {
        let store = Store::existing(&shared.state)?;
        let count = match self.file.filter(|file| file.as_os_str() != "-") {
            Some(path) => {
                store.export(File::create(&path).map_err(|error| BadInput(format!("{}: {error}", path.display())))?)?
            }
            None => store.export(std::io::stdout().lock())?,
        };
        tracing::info!("exported {count} findings");
        Ok(Exit::Done)
    }
}
