//! The durable queue. A job leaves it only after its result is stored.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Instant;

use anyhow::{Result, anyhow};
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::order::Order;
use super::release_job::{Progress, ReleaseJob};
use super::{Bot, Faults};
use crate::github::Error;
use crate::interrupt;
use crate::model::Thread;

pub(super) const JOBS: &str = "job/";
/// The queue is in the order of its keys.
pub(super) const COMMANDS: &str = "1-command/";
/// So many starts in a row without an end suggest that the job itself kills us.
const SUSPICIOUS_STARTS: u32 = 5;
const MOST_FAULTS_IN_A_ROW: usize = 3;

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Job {
    Command(Order),
    Release(ReleaseJob),
    Report(Thread),
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Entry {
    pub job: Job,
    queued: Timestamp,
    attempts: u32,
    not_before: Timestamp,
}

impl Job {
    fn key(&self) -> String {
        match self {
            Self::Command(order) => format!("{JOBS}{COMMANDS}{}", order.name()),
            Self::Release(release) => format!("{JOBS}2-release/{}", release.name()),
            Self::Report(thread) => format!("{JOBS}3-report/{thread}"),
        }
    }
}

impl Entry {
    /// From a minute to an hour.
    fn put_off(&mut self) {
        self.not_before =
            Timestamp::now() + SignedDuration::from_mins(60.min(1 << self.attempts.saturating_sub(1).min(6)));
    }
}

impl Bot<'_> {
    /// Replaces the same job, if it is waiting.
    pub(super) fn enqueue(&self, job: Job) -> Result<()> {
        let _queueing = self.queueing.lock().expect("no holder panics");
        self.store
            .jot(&job.key(), &Entry { job, queued: Timestamp::now(), attempts: 0, not_before: Timestamp::UNIX_EPOCH })
    }

    pub(super) fn is_queued(&self, job: &Job) -> Result<bool> {
        self.store.has_note(&job.key())
    }

    pub(super) fn dequeue(&self, job: &Job) -> Result<()> {
        self.store.remove_note(&job.key())
    }

    /// Stores what became of `entry`, unless its job was queued anew meanwhile.
    fn settle(&self, entry: &Entry, is_done: bool) -> Result<()> {
        let _queueing = self.queueing.lock().expect("no holder panics");
        match self.store.note::<Entry>(&entry.job.key())? {
            Some(known) if known.queued != entry.queued => Ok(()),
            _ if is_done => self.dequeue(&entry.job),
            _ => self.store.set_note(&entry.job.key(), entry),
        }
    }

    /// The most urgent job that can run now, among those whose keys start with `kind`.
    fn next(&self, kind: &str) -> Result<Option<Entry>> {
        let is_due = |entry: &Entry| {
            entry.not_before <= Timestamp::now() && !matches!(&entry.job, Job::Command(order) if !order.is_admitted)
        };
        let mut entries = self.store.notes::<Entry>(&format!("{JOBS}{kind}")).map(|note| note.map(|(_, entry)| entry));
        entries.find(|entry| entry.as_ref().map_or(true, is_due)).transpose()
    }

    /// Runs jobs until none is due, or the time is up.
    pub(super) fn work(&self, kind: &str, until: Option<Instant>) -> Result<()> {
        let (mut faults, mut in_a_row) = (Faults::default(), 0);
        while until.is_none_or(|until| Instant::now() < until) && in_a_row < MOST_FAULTS_IN_A_ROW {
            let Some(result) = self.step(kind)? else { break };
            in_a_row = if result.is_err() { in_a_row + 1 } else { 0 };
            faults.note(result)?;
        }
        faults.finish()
    }

    /// Runs one job, and gives its result; `None` if none is due.
    pub(super) fn step(&self, kind: &str) -> Result<Option<Result<()>>> {
        interrupt::check()?;
        let Some(mut entry) = self.next(kind)? else { return Ok(None) };
        let mut started = Entry { attempts: entry.attempts + 1, ..entry.clone() };
        if started.attempts > SUSPICIOUS_STARTS {
            started.put_off();
        }
        self.settle(&started, false)?;
        let run = || match &entry.job {
            Job::Command(order) => self.run_command(order).map(|()| Progress::Done),
            Job::Release(release) => self.run_release_job(release.clone()),
            Job::Report(thread) => self.run_report_job(thread).map(|()| Progress::Done),
        };
        let progress = catch_unwind(AssertUnwindSafe(run)).unwrap_or_else(|_| Err(anyhow!("kinfuzz panicked")));
        let result = match progress {
            Ok(Progress::Done) => {
                self.meter.count(|totals| totals.jobs_done += 1);
                self.settle(&entry, true)?;
                // Someone is waiting for this answer.
                if matches!(entry.job, Job::Command(_)) { self.send_outbox() } else { Ok(()) }
            }
            Ok(Progress::More(job)) => self.settle(&Entry { job: Job::Release(*job), attempts: 0, ..entry }, false),
            Ok(Progress::Waiting) => {
                started.put_off();
                self.settle(&started, false)
            }
            // Neither is the job's fault.
            Err(error) if interrupt::check().is_err() || Error::is_passing(&error) => {
                self.settle(&entry, false)?;
                return Err(interrupt::check().map_or_else(Into::into, |()| error));
            }
            Err(error) => {
                self.meter.count(|totals| totals.jobs_failed += 1);
                entry.attempts += 1;
                entry.put_off();
                self.settle(&entry, false)?;
                Err(error.context(format!("{} failed, and will be tried again", entry.job.key())))
            }
        };
        Ok(Some(result))
    }
}
