//! `kinfuzz show`

use anyhow::Result;
use clap::Args;

use super::{Shared, terminal};
use crate::error::{BadInput, Exit};
use crate::present::rows;
use crate::render::reproducer;
use crate::store::Store;
use crate::text::plain;

#[derive(Args)]
#[command(after_help = "Examples:
  kinfuzz show 695d01
  kinfuzz show 695d01 --pytest > test_regression.py")]
pub(super) struct Show {
    /// A finding's id, or the start of it
    finding: String,
    /// Print only the script of this API, or of the observation with this id
    #[arg(long)]
    api: Option<String>,
    /// Print a pytest regression test over its APIs
    #[arg(long, conflicts_with = "api")]
    pytest: bool,
}

impl Show {
    pub(crate) fn run(self, shared: &Shared) -> Result<Exit> {
        let finding = Store::for_reading(&shared.state)?.finding(&self.finding)?;
        match self.api {
            None if self.pytest => {
                let test = plain::script(reproducer::pytest(&finding).trim_end());
                shared.print(&serde_json::json!({"id": finding.id, "pytest": test}), || test.clone())?
            }
            None => shared.print(&rows::finding(&finding), || terminal::finding(&finding))?,
            Some(api) => {
                let affected = finding
                    .each_observation()
                    .find(|it| it.names().any(|name| *name == api) || it.provenance.id == api);
                let affected =
                    affected.ok_or_else(|| BadInput(format!("finding {} does not list {api}", finding.id)))?;
                shared.print(affected, || plain::script(affected.reproducer.trim_end()))?;
            }
        }
        Ok(Exit::Done)
    }
}
