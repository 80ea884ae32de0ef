//! `kinfuzz serve`

use std::net::SocketAddr;

use anyhow::Result;
use clap::Args;

use super::Shared;
use super::bot::BotOptions;
use crate::error::Exit;

#[derive(Args)]
#[command(after_help = "Examples:
  kinfuzz serve --dry-run
  kinfuzz serve --device cuda --listen 0.0.0.0:8747")]
pub(super) struct Serve {
    /// Where the report, /healthz and /metrics are served [default: 127.0.0.1:8747]
    #[arg(long, value_name = "ADDRESS:PORT", env = "KINFUZZ_LISTEN")]
    listen: Option<SocketAddr>,
    #[command(flatten)]
    bot: BotOptions,
}

impl Serve {
    pub(crate) fn run(self, shared: &Shared) -> Result<Exit> {
        let config = shared.config()?;
        self.bot.with_bot(shared, &config, |bot| bot.serve(self.listen.unwrap_or(config.serve.listen)))
    }
}
