//! `kinfuzz relations`

use anyhow::Result;
use clap::Args;
use serde_json::json;

use super::target::{Part, Target};
use super::{Shared, terminal};
use crate::error::Exit;
use crate::literal;
use crate::relate::Relations;

#[derive(Args)]
pub(super) struct RelationsCommand {
    /// Such as torch.vsplit or tf.scatter_nd; without it, the release's relations are counted
    #[arg(value_name = "API")]
    name: Option<String>,
    #[command(flatten)]
    part: Part,
    #[command(flatten)]
    target: Target,
}

impl RelationsCommand {
    pub(crate) fn run(self, shared: &Shared) -> Result<Exit> {
        let config = shared.config()?;
        let lab = self.target.open(&config)?;
        let index = self.part.builder(&lab, &config)?.open()?;
        let api = self.name.map(|name| index.catalogue.named_by_user(&name)).transpose()?;
        let relations = Relations::open(&lab, &index)?;
        let Some(api) = api else {
            let counts = relations.counts(&index);
            return shared.print(&counts, || terminal::relation_counts(&counts)).map(|()| Exit::Done);
        };
        let incoming = relations.all().filter(|(_, relation)| relation.target == api.name);
        let own = relations.of(&api.name).iter().map(|relation| (api.name.as_str(), relation));
        let mut listed: Vec<&str> = Vec::new();
        for (source, relation) in own.chain(incoming) {
            let other = index.catalogue.named_by_user(if source == api.name { &relation.target } else { source })?;
            let target = index.catalogue.named_by_user(&relation.target)?;
            let pair = |seed: &&crate::model::Call| {
                Some(literal::sketch(seed, &relation.recipe.applied(seed, target)?, lab.release.framework))
            };
            let example = relations.seeds(&index, source).iter().find_map(pair);
            if !listed.contains(&&*other.name) {
                listed.push(&other.name);
                let row = json!({
                    "api": other.name, "aliases": other.aliases, "source": source, "equivalence": relation.equivalence,
                    "ground": relation.ground, "inputs": relation.inputs, "calls": example,
                });
                shared.print(&row, || terminal::relation(relation, example.as_ref()))?;
            }
        }
        if listed.is_empty() {
            crate::progress::tell(&format!("{} has no verified relation", api.name));
        }
        Ok(Exit::Done)
    }
}
