//! `kinfuzz export`

use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use super::Shared;
use crate::bot::check_note;
use crate::error::Exit;
use crate::store::Store;
use crate::{file, progress};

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
    pub(crate) fn run(self, shared: &Shared) -> Result<Exit> {
        let store = Store::for_reading(&shared.state)?;
        let redaction = shared.redaction(self.public, &store)?;
        let write = |to: &mut dyn Write| store.export(to, &redaction, !self.public && !self.no_campaigns, check_note);
        let count = match self.file.as_ref().filter(|file| file.as_os_str() != "-") {
            Some(path) => file::replace(path, write)?,
            None => progress::print_document(write)?,
        };
        tracing::info!("exported {count} findings");
        Ok(Exit::Done)
    }
}
