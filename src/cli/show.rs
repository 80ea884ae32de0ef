//! `kinfuzz show`

use anyhow::{Result, bail};
use clap::Args;

use super::Shared;
use crate::error::{BadInput, Exit};
use crate::render::terminal;
use crate::store::Store;

#[derive(Args)]
pub(super) struct Show {
    /// A finding's id, or the start of it
    finding: String,
    /// Print only this API's script
    #[arg(long)]
    api: Option<String>,
}

impl Show {
    pub fn run(self, shared: &Shared) -> Result<Exit> {
        if !Store::exists(&shared.state) {
            bail!(BadInput(format!("no findings in {}", shared.state.display())));
        }
        let finding = Store::open(&shared.state)?.finding(&self.finding)?;
        match self.api {
            None => shared.print(&finding, || terminal::finding(&finding))?,
            Some(api) => {
                let affected =
                    finding.affected.iter().find(|affected| affected.api == api || affected.aliases.contains(&api));
                let affected =
                    affected.ok_or_else(|| BadInput(format!("finding {} does not list {api}", finding.id)))?;
                shared.print(affected, || terminal::safe(affected.reproducer.trim_end()))?;
            }
        }
        Ok(Exit::Done)
    }
}
