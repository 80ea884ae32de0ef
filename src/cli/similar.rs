//! `kinfuzz similar`

use anyhow::Result;
use clap::Args;
use serde_json::json;

use super::Shared;
use super::target::{Part, Target};
use crate::error::Exit;
use crate::index::Ranking;
use crate::render::terminal;

/// Enough to explain a pair; two APIs can share hundreds.
const FUNCTIONS_SHOWN: usize = 8;

#[derive(Args)]
pub(super) struct Similar {
    /// Such as torch.nn.Conv2d or tf.gather
    #[arg(value_name = "API")]
    name: String,
    /// How many neighbours to list [default: as many as a hunt tries]
    #[arg(long, value_name = "N")]
    top: Option<usize>,
    /// Rank by one signal alone
    #[arg(long, value_name = "SIGNAL", default_value = "all")]
    by: Ranking,
    #[command(flatten)]
    part: Part,
    #[command(flatten)]
    target: Target,
}

impl Similar {
    pub fn run(self, shared: &Shared) -> Result<Exit> {
        let config = shared.config()?;
        let lab = self.target.open(&config)?;
        let index = self.part.builder(&lab, &config)?.open()?;
        let api = index.catalogue.named_by_user(&self.name)?;
        if !shared.json {
            shared.print(&(), || terminal::NEIGHBOUR_HEADING.to_owned())?;
        }
        for neighbour in index.neighbours(api, None, self.by).iter().take(self.top.unwrap_or(config.hunt.siblings)) {
            let mut functions = index.shared_functions(api, neighbour.api);
            functions.truncate(FUNCTIONS_SHOWN);
            let row = json!({
                "api": neighbour.api.name, "aliases": neighbour.api.aliases, "private": neighbour.api.private, "score": neighbour.score,
                "signals": neighbour.signals, "same_operator": neighbour.is_form, "of": api.names().collect::<Vec<_>>(), "shared_functions": functions,
            });
            shared.print(&row, || terminal::neighbour(neighbour, &functions))?;
        }
        Ok(Exit::Done)
    }
}
