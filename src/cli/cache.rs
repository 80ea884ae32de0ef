//! `kinfuzz cache`

use std::time::Duration;

use anyhow::{Result, bail};
use clap::{Args, Subcommand};

use super::Shared;
use crate::config::duration;
use crate::error::{BadInput, Exit};
use crate::lab::cache::{self, Entry};
use crate::progress;
use crate::text::plain::safe;

#[derive(Args)]
#[command(after_help = "Examples:
  kinfuzz cache
  kinfuzz cache prune --unused-for 720h
  kinfuzz cache prune torch-2.5.1")]
pub(super) struct Cache {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(Subcommand)]
enum Action {
    /// List the entries, the least recently used first; this is the default
    List,
    /// Remove entries that are not in use, until the cache is within `cache.max_mb`
    Prune {
        /// Also remove the entries with these names, or with names that go on from them after a hyphen
        names: Vec<String>,
        /// Also remove what has not been used for this long, such as 720h
        #[arg(long, value_name = "TIME", value_parser = duration)]
        unused_for: Option<Duration>,
        /// The size to keep to, in place of `cache.max_mb`; 0 removes everything
        #[arg(long, value_name = "N")]
        max_mb: Option<u64>,
    },
}

impl Cache {
    pub(crate) fn run(self, shared: &Shared) -> Result<Exit> {
        let (entries, verb) = match self.action {
            None | Some(Action::List) => (cache::entries()?, "in"),
            Some(Action::Prune { names, unused_for, max_mb }) => {
                let is_named =
                    |entry: &Entry, name: &String| format!("{}-", entry.name).starts_with(&format!("{name}-"));
                let all = if names.is_empty() { Vec::new() } else { cache::entries()? };
                if let Some(name) = names.iter().find(|name| !all.iter().any(|entry| is_named(entry, name))) {
                    bail!(BadInput(format!("the cache has no {name}; `kinfuzz cache` lists what it has")));
                }
                let is_old =
                    |entry: &Entry| unused_for.is_some_and(|time| entry.last_used < jiff::Timestamp::now() - time);
                let most_bytes = max_mb.unwrap_or(shared.config()?.cache.max_mb).saturating_mul(1 << 20);
                (
                    cache::prune(|it| is_old(it) || names.iter().any(|name| is_named(it, name)), most_bytes)?,
                    "removed from",
                )
            }
        };
        for entry @ Entry { kind, name, bytes, last_used, in_use, .. } in &entries {
            let used = if *in_use { "in use".to_owned() } else { format!("{:.10}", last_used.to_string()) };
            shared.print(entry, || safe(&format!("{:7} MB  {used:10}  {kind:11}  {name}", bytes >> 20)))?;
        }
        let total = entries.iter().map(|entry| entry.bytes).sum::<u64>() >> 20;
        progress::tell(&format!("{total} MB {verb} {}", cache::folder()?.display()));
        Ok(Exit::Done)
    }
}
