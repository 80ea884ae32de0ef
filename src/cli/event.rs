//! `kinfuzz event`

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use super::Shared;
use super::bot::{BotOptions, Deadline};
use crate::bot::{Event, PullStage};
use crate::error::Exit;

#[derive(Args)]
#[command(after_help = "Examples:
  kinfuzz event
  kinfuzz event --name issue_comment --payload event.json --dry-run")]
pub(super) struct EventCommand {
    /// Such as issue_comment, issues or schedule
    #[arg(long, env = "GITHUB_EVENT_NAME")]
    name: String,
    /// The event as JSON
    #[arg(long, value_name = "FILE", env = "GITHUB_EVENT_PATH")]
    payload: PathBuf,
    /// For `verify` on a pull request: write its findings here, for a job without a write token to run
    #[arg(long, value_name = "FILE")]
    plan: Option<PathBuf>,
    /// Then answer with what `verify --json` wrote in that job
    #[arg(long, value_name = "FILE", conflicts_with = "plan")]
    verified: Option<PathBuf>,
    #[command(flatten)]
    deadline: Deadline,
    #[command(flatten)]
    bot: BotOptions,
}

impl EventCommand {
    pub(crate) fn run(self, shared: &Shared) -> Result<Exit> {
        let (config, event) = (shared.config()?, Event::read(&self.name, &self.payload)?);
        let stage = self.plan.map(PullStage::Before).or(self.verified.map(PullStage::After)).unwrap_or(PullStage::None);
        self.bot.with_bot(shared, &config, |bot| bot.handle(event, &stage, self.deadline.start()))
    }
}
