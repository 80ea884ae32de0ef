//! What `poll`, `serve` and `event` share.

use std::io::Write;
use std::time::{Duration, Instant};

use anyhow::Result;
use clap::Args;

use super::target::Running;
use super::{Shared, terminal};
use crate::bot::{Bot, News, Options};
use crate::config::{Config, duration};
use crate::error::Exit;
use crate::store::Store;

#[derive(Args)]
pub(super) struct BotOptions {
    /// Show what would be posted, and post nothing; always so without `publish.repository`
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    running: Running,
}

#[derive(Args)]
pub(super) struct Deadline {
    /// Start no job after this long, such as 5h; the rest stays in the queue
    #[arg(long, value_parser = duration)]
    time: Option<Duration>,
}

impl Deadline {
    pub(crate) fn start(&self) -> Option<Instant> {
        self.time.map(|time| Instant::now() + time)
    }
}

impl BotOptions {
    pub(crate) fn with_bot(
        &self,
        shared: &Shared,
        config: &Config,
        work: impl FnOnce(&Bot) -> Result<()>,
    ) -> Result<Exit> {
        let tell = |news: &News| {
            // Nobody listening is no reason to stop posting.
            let told = shared.print(news, || terminal::news(news)).and_then(|()| Ok(set_outputs(news)?));
            told.unwrap_or_else(|error| tracing::warn!("cannot write the output: {error}"));
        };
        let open_lab = |release| self.running.lab(release, config);
        let options =
            Options { dry_run: self.dry_run, abilities: self.running.abilities(), open_lab: &open_lab, tell: &tell };
        work(&Bot::open(config, Store::open(&shared.state)?, options)?).map(|()| Exit::Done)
    }
}

/// For later steps of a workflow. Each value is a number or hexadecimal.
fn set_outputs(news: &News) -> std::io::Result<()> {
    let outputs = match news {
        News::Plan { base, head, findings } => format!("base={base}\nhead={head}\nverify={}\n", findings.join(" ")),
        News::Summary(totals) => format!("writes={}\njobs-waiting={}\n", totals.writes, totals.jobs_waiting),
        _ => return Ok(()),
    };
    let Some(file) = std::env::var_os("GITHUB_OUTPUT") else { return Ok(()) };
    std::fs::File::options().append(true).create(true).open(file)?.write_all(outputs.as_bytes())
}
