//! `kinfuzz similar`

use anyhow::Result;
use clap::Args;

use super::target::{Part, Target};
use super::{Shared, terminal};
use crate::error::Exit;
use crate::index::Ranking;
use crate::present::rows;

#[derive(Args)]
#[command(after_help = "Examples:
  kinfuzz similar torch.nn.Conv2d --on torch==2.16.0")]
pub(super) struct Similar {
    /// Such as torch.nn.Conv2d or tf.gather
    #[arg(value_name = "API")]
    name: String,
    /// How many neighbours to list [default: as many as a hunt tries]
    #[arg(long, value_name = "N")]
    top: Option<usize>,
    /// Rank by one signal alone, or without one
    #[arg(long, value_name = "SIGNAL", default_value = "all")]
    by: Ranking,
    #[command(flatten)]
    part: Part,
    #[command(flatten)]
    target: Target,
}

impl Similar {
    pub(crate) fn run(self, shared: &Shared) -> Result<Exit> {
        let config = shared.config()?;
        let lab = self.target.open(&config)?;
        let index = self.part.builder(&lab, &config)?.open()?;
        let api = index.catalogue.named_by_user(&self.name)?;
        if !shared.json {
            shared.print(&(), || terminal::NEIGHBOUR_HEADING.to_owned())?;
        }
        for neighbour in index.neighbours(api, None, self.by).iter().take(self.top.unwrap_or(config.hunt.siblings)) {
            let text = || terminal::neighbour(neighbour, &index.shared_functions(api, neighbour.api));
            shared.print(&rows::neighbour(&index, api, neighbour), text)?;
        }
        Ok(Exit::Done)
    }
}
