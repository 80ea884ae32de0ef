//! `kinfuzz export`

use std::fs::File;
use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use super::Shared;
use crate::error::{BadInput, Exit};
use crate::store::{Omissions, Store};

#[derive(Args)]
pub(super) struct Export {
    /// Where to write the JSON Lines [default: standard output]
    file: Option<PathBuf>,
    /// Leave out the findings that are held back, and the campaigns, whose inputs could show them
    #[arg(long)]
    public: bool,
    /// Leave out what `fuzz` needs to go on, which is most of the size
    #[arg(long)]
    no_campaigns: bool,
}

impl Export {
    pub fn run(self, shared: &Shared) -> Result<Exit> {
        let store = Store::for_reading(&shared.state)?;
        let omit =
            Omissions { findings: shared.held_if(self.public, &store)?, campaigns: self.public || self.no_campaigns };
        let count = match self.file.filter(|file| file.as_os_str() != "-") {
            Some(path) => {
                let file = File::create(&path).map_err(|error| BadInput(format!("{}: {error}", path.display())))?;
                store.export(file, &omit)?
            }
            None => store.export(std::io::stdout().lock(), &omit)?,
        };
        tracing::info!("exported {count} findings");
        Ok(Exit::Done)
    }
}
