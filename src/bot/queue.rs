//! The durable queue. A job leaves it only after its result is stored.

use std::mem::discriminant;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Instant;

use anyhow::{Result, anyhow};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::faults::Delay;
use super::order::Order;
use super::release_job::{Progress, ReleaseJob};
use super::{Bot, Faults};
use crate::github::Error;
use crate::interrupt;
use crate::model::Thread;

pub(super) const JOBS: &str = "job/";
/// The kinds of job take turns in the order of their keys.
pub(super) const COMMANDS: &str = "1-command/";
/// So many starts in a row without an end suggest that the job itself kills us.
const SUSPICIOUS_STARTS: u32 = 5;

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
    /// When it was last queued.
    pub queued: Timestamp,
    /// When it was first queued, if it has been again.
    #[serde(default)]
    since: Option<Timestamp>,
    pub attempts: u32,
    pub not_before: Timestamp,
    /// Why its last attempt failed.
    #[serde(default)]
    pub fault: Option<String>,
}

impl Job {
    pub(super) fn key(&self) -> String {
        match self {
            Self::Command(order) => format!("{JOBS}{COMMANDS}{}", order.name()),
            Self::Release(release) => format!("{JOBS}2-release/{}", release.name()),
            Self::Report(thread) => format!("{JOBS}3-report/{thread}"),
        }
    }
}

impl Entry {
    pub(super) fn since(&self) -> Timestamp {
        self.since.unwrap_or(self.queued)
    }

    /// As if it had just come, but in its old place.
    pub(super) fn renewed(self) -> Self {
        Self { since: Some(self.since()), ..Self::new(self.job) }
    }

    fn new(job: Job) -> Self {
        Self { job, queued: Timestamp::now(), since: None, attempts: 0, not_before: Timestamp::UNIX_EPOCH, fault: None }
    }

    fn put_off(self, fault: Option<String>) -> Self {
        let Delay { attempts, not_before } = Delay { attempts: self.attempts, not_before: self.not_before }.longer();
        Self { attempts, not_before, fault, ..self }
    }
}

impl Bot<'_> {
    /// Replaces the same job, if it is waiting.
    pub(super) fn enqueue(&self, job: Job) -> Result<()> {
        let _queueing = self.queueing.lock().expect("no holder panics");
        let since = self.store.note::<Entry>(&job.key())?.map(|known| known.since());
        self.store.jot(&job.key(), &Entry { since, ..Entry::new(job) })
    }

    pub(super) fn is_queued(&self, job: &Job) -> Result<bool> {
        self.store.has_note(&job.key())
    }

    pub(super) fn dequeue(&self, job: &Job) -> Result<()> {
        self.store.remove_note(&job.key())
    }

    /// Stores what became of `entry`, unless its job was queued anew or dropped meanwhile.
    fn settle(&self, entry: &Entry, is_done: bool) -> Result<()> {
        let _queueing = self.queueing.lock().expect("no holder panics");
        match self.store.note::<Entry>(&entry.job.key())? {
            Some(known) if known.queued != entry.queued => Ok(()),
            None => Ok(()),
            _ if is_done => self.dequeue(&entry.job),
            _ => self.store.set_note(&entry.job.key(), entry),
        }
    }

    /// Of the first kind that has a job that can run now, the one that has waited longest. Its key starts with `prefix`.
    fn next(&self, prefix: &str) -> Result<Option<Entry>> {
        let mut best: Option<Entry> = None;
        let turn = |entry: &Entry| entry.since().max(entry.not_before);
        for note in self.store.notes::<Entry>(&format!("{JOBS}{prefix}")) {
            let (_, entry) = note?;
            if best.as_ref().is_some_and(|best| discriminant(&best.job) != discriminant(&entry.job)) {
                break;
            }
            let is_barred = matches!(&entry.job, Job::Command(order) if !order.is_admitted);
            if entry.not_before <= Timestamp::now()
                && !is_barred
                && best.as_ref().is_none_or(|best| turn(&entry) < turn(best))
            {
                best = Some(entry);
            }
        }
        Ok(best)
    }

    /// Runs jobs until none is due, or the time is up.
    pub(super) fn work(&self, prefix: &str, until: Option<Instant>) -> Result<()> {
        let mut faults = Faults::default();
        while until.is_none_or(|until| Instant::now() < until) && !faults.are_too_many() {
            interrupt::check()?;
            self.store.take_in_changes()?;
            let Some(entry) = self.next(prefix)? else { break };
            let (key, has_failed_before) = (entry.job.key(), entry.fault.is_some());
            let result = self.run(entry)?;
            self.meter.health.note_job(&key, result.is_ok());
            faults.note_item(result, has_failed_before)?;
        }
        faults.finish()
    }

    /// The inner error is the job's own. The outer one would stop any other job too.
    fn run(&self, entry: Entry) -> Result<Result<()>> {
        let started = match entry.attempts < SUSPICIOUS_STARTS {
            true => Entry { attempts: entry.attempts + 1, ..entry.clone() },
            false => entry.clone().put_off(Some("kinfuzz ended during each attempt".into())),
        };
        self.settle(&started, false)?;
        let run = || match &entry.job {
            Job::Command(order) => self.run_command(order).map(|()| Progress::Done),
            Job::Release(release) => self.run_release_job(release.clone()),
            Job::Report(thread) => self.run_report_job(thread).map(|()| Progress::Done),
        };
        let progress = catch_unwind(AssertUnwindSafe(run)).unwrap_or_else(|_| Err(anyhow!("kinfuzz panicked")));
        Ok(match progress {
            Ok(Progress::Done) => {
                self.meter.count(|totals| totals.jobs_done += 1);
                self.settle(&entry, true)?;
                // Someone is waiting for this answer. If it cannot go out now, publishing says why.
                if let Err(error) = self.send_answer_to(&entry.job) {
                    tracing::warn!("{error:#}");
                }
                Ok(())
            }
            Ok(Progress::More(job)) => {
                Ok(self.settle(&Entry { job: Job::Release(*job), attempts: 0, fault: None, ..entry }, false)?)
            }
            Ok(Progress::Waiting) => Ok(self.settle(&entry.put_off(None), false)?),
            Err(error) if interrupt::check().is_err() || Error::stops_all(&error) => {
                self.settle(&entry, false)?;
                return Err(interrupt::check().map_or_else(Into::into, |()| error));
            }
            Err(error) => {
                self.meter.count(|totals| totals.jobs_failed += 1);
                let name = name_of(&entry.job.key());
                self.settle(&entry.put_off(Some(format!("{:.500}", format!("{error:#}")))), false)?;
                Err(error.context(format!("job {name} failed, and will be tried again")))
            }
        })
    }

    fn send_answer_to(&self, job: &Job) -> Result<()> {
        let Job::Command(order) = job else { return Ok(()) };
        self.send_outbox(&order.reply_key())
    }
}

/// A job's key as people write it, such as `report/owner/repo#1`.
pub(super) fn name_of(key: &str) -> String {
    key.split_once('-').map_or(key, |(_, name)| name).to_owned()
}
