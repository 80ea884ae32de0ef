//! `kinfuzz poll`

use std::time::Instant;

use anyhow::{Result, bail};
use clap::Args;
use jiff::Timestamp;

use super::Shared;
use super::bot::{BotOptions, Deadline};
use crate::error::{BadInput, Exit};

#[derive(Args)]
#[command(after_help = "Examples:
  kinfuzz poll --dry-run
  kinfuzz poll --since 2024-01-01 --queue-only
  kinfuzz poll --time 5h")]
pub(super) struct Poll {
    /// Read the trackers again from this date or time; a new state starts a week back
    #[arg(long, value_name = "WHEN", value_parser = moment)]
    since: Option<Timestamp>,
    /// Queue the work, and start none of it
    #[arg(long, conflicts_with = "time")]
    queue_only: bool,
    #[command(flatten)]
    deadline: Deadline,
    #[command(flatten)]
    bot: BotOptions,
}

fn moment(text: &str) -> Result<Timestamp, &'static str> {
    let in_utc = || text.parse::<jiff::civil::DateTime>().and_then(|time| jiff::tz::Offset::UTC.to_timestamp(time));
    text.parse()
        .or_else(|_| in_utc())
        .map_err(|_| "expected a date or a time, such as 2024-01-31 or 2024-01-31T12:00:00Z")
}

impl Poll {
    pub(crate) fn run(self, shared: &Shared) -> Result<Exit> {
        let config = shared.config()?;
        if config.watch.is_empty() && config.publish.repository.is_none() && !crate::store::Store::exists(&shared.state)
        {
            bail!(BadInput("nothing to watch or post; `kinfuzz init` writes a configuration".into()));
        }
        let until = self.queue_only.then(Instant::now).or(self.deadline.start());
        self.bot.with_bot(shared, &config, |bot| bot.poll(self.since, until))
    }
}
