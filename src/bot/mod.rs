//! Runs unattended: watches trackers and releases, obeys comments, and publishes findings.
//!
//! Watching only queues jobs. Jobs only change the store. Publishing brings GitHub into line with the
//! store. Each can be repeated, so a kill between any two steps costs nothing.

mod caps;
mod checkup;
mod command;
mod decisions;
mod event;
mod faults;
mod filter;
mod health;
mod http;
mod jobs;
mod ledger;
mod marker;
mod meter;
mod notes;
mod order;
mod permission;
mod posting;
mod publish;
mod pull;
mod queue;
mod related;
mod release_job;
mod releases;
mod run_command;
mod service;
mod sessions;
mod triage;
mod upstream;
mod watch;

use std::collections::HashSet;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Instant;

use anyhow::{Result, bail};
use jiff::{SignedDuration, Timestamp};
use serde::Serialize;
use sha2::{Digest, Sha256};

pub(crate) use checkup::{Advice, checkup};
pub(crate) use decisions::Decisions;
pub(crate) use event::{Event, PullStage};
pub(crate) use jobs::JobRow;
pub(crate) use meter::Totals;
pub(crate) use notes::check_note;
pub(crate) use sessions::OpenLab;

use crate::config::Config;
use crate::error::BadInput;
use crate::github::GitHub;
use crate::mine::Abilities;
use crate::model::{Repository, Status};
use crate::standing::Standing;
use crate::store::Store;
use faults::Faults;
use meter::Meter;
use sessions::Sessions;

/// How far back a new state reads, and how long a command stays worth obeying.
const LOOK_BACK: SignedDuration = SignedDuration::from_hours(7 * 24);

pub(crate) struct Options<'a> {
    pub dry_run: bool,
    pub abilities: Abilities,
    pub open_lab: &'a OpenLab<'a>,
    pub tell: &'a (dyn Fn(&News) + Sync),
}

/// What the bot has done. It names no finding that is held back.
#[derive(Debug, Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub(crate) enum News {
    Report {
        source: String,
        status: Status,
        reason: Option<String>,
        findings: Vec<String>,
        standing: Option<Standing>,
    },
    Post {
        action: Action,
        place: String,
        title: Option<String>,
        body: String,
    },
    /// A pull request's verification, for a job without a write token to run.
    Plan {
        base: String,
        head: String,
        findings: Vec<String>,
    },
    Summary(Totals),
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Action {
    Created,
    Edited,
    WouldCreate,
    WouldEdit,
}

pub(crate) struct Bot<'a> {
    config: &'a Config,
    store: Arc<Store>,
    github: GitHub,
    options: Options<'a>,
    sessions: Sessions<'a>,
    meter: Arc<Meter>,
    /// The present account first.
    logins: OnceLock<Vec<String>>,
    /// Held while the ledger is read from GitHub or written to it, so that neither undoes the other.
    posting: Mutex<()>,
    queueing: Mutex<()>,
    /// What need not be said twice.
    told: Mutex<HashSet<String>>,
}

fn digest(of: impl std::fmt::Debug) -> String {
    format!("{:.12x}", Sha256::digest(format!("{of:?}")))
}

/// Parses all that a comment may hold, and counts its commands.
#[cfg(test)]
pub(crate) fn read_as_comment(body: &str) -> usize {
    marker::Marker::of(body);
    command::lines(body).iter().filter(|line| command::Command::of(line).is_ok()).count()
}

impl<'a> Bot<'a> {
    pub(crate) fn open(config: &'a Config, store: Store, options: Options<'a>) -> Result<Self> {
        let store = Arc::new(store);
        Ok(Self {
            github: GitHub::open(&config.github)?,
            sessions: Sessions::new(config, store.clone(), &options)?,
            store,
            config,
            options,
            meter: Arc::default(),
            logins: OnceLock::new(),
            posting: Mutex::default(),
            queueing: Mutex::default(),
            told: Mutex::default(),
        })
    }

    /// One cycle. `since` reads the trackers again from there, and no job starts after `until`.
    pub(crate) fn poll(&self, since: Option<Timestamp>, until: Option<Instant>) -> Result<()> {
        // Without the ledger, anything could be posted twice.
        self.sync()?;
        let mut faults = Faults::default();
        faults.note(self.watch(since))?;
        faults.note(self.work("", until))?;
        faults.note(self.publish())?;
        self.summarise()?;
        faults.finish()
    }

    fn watch(&self, since: Option<Timestamp>) -> Result<()> {
        self.store.expire_tombstones()?;
        let mut faults = Faults::default();
        faults.note(self.admit_commands(""))?;
        for watch in &self.config.watch {
            faults.note(self.watch_issues(watch, since).and_then(|()| self.watch_releases(watch)))?;
        }
        faults.finish()
    }

    fn summarise(&self) -> Result<()> {
        self.meter.set_traffic(self.github.traffic());
        self.tell(News::Summary(self.meter.totals(&self.store)?));
        Ok(())
    }

    /// The repository that it posts to and takes commands from.
    fn home(&self) -> Option<&'a Repository> {
        self.config.publish.repository.as_ref()
    }

    fn needed_home(&self) -> Result<&'a Repository> {
        let Some(home) = self.home() else { bail!(BadInput("commands need `publish.repository` to be set".into())) };
        Ok(home)
    }

    fn is_dry_run(&self) -> bool {
        self.options.dry_run || self.home().is_none()
    }

    fn tell(&self, news: News) {
        (self.options.tell)(&news);
    }

    fn is_news(&self, what: String) -> bool {
        self.told.lock().expect("no holder panics").insert(what)
    }
}
