//! When watching, working and posting last succeeded, and whether that is too long ago.

use std::collections::HashSet;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use jiff::Timestamp;

use crate::config::Config;

/// Intervals for which a duty may fail.
const PATIENT_INTERVALS: u32 = 10;
/// One job may install and index two releases, and posts wait for it.
const LONGEST_JOB: Duration = Duration::from_secs(3600);
/// So many jobs that fail, with none that succeeds, are more than bad reports.
const MOST_FAILING_JOBS: usize = 3;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Duty {
    Watching,
    Working,
    Posting,
}

impl Duty {
    pub(super) const ALL: [Self; 3] = [Self::Watching, Self::Working, Self::Posting];

    pub(super) fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }
}

#[derive(Clone)]
struct Record {
    succeeded: Option<Timestamp>,
    /// The last success, or else the start.
    well_at: Instant,
    /// Why the last attempt failed.
    fault: Option<String>,
}

pub(super) struct Health {
    records: Mutex<[Record; 3]>,
    /// Those that have failed since any job last succeeded.
    failing_jobs: Mutex<HashSet<String>>,
}

impl Default for Health {
    fn default() -> Self {
        let record = Record { succeeded: None, well_at: Instant::now(), fault: None };
        Self { records: Duty::ALL.map(|_| record.clone()).into(), failing_jobs: Mutex::default() }
    }
}

impl Health {
    pub(super) fn progress(&self, duty: Duty) {
        let record = Record { succeeded: Some(Timestamp::now()), well_at: Instant::now(), fault: None };
        self.records.lock().expect("no holder panics")[duty as usize] = record;
    }

    pub(super) fn fail(&self, duty: Duty, cause: String) {
        self.records.lock().expect("no holder panics")[duty as usize].fault = Some(cause);
    }

    pub(super) fn note_job(&self, key: &str, has_succeeded: bool) {
        let mut failing = self.failing_jobs.lock().expect("no holder panics");
        if has_succeeded {
            failing.clear();
            self.progress(Duty::Working);
        } else {
            failing.insert(key.to_owned());
        }
    }

    /// Whether a cycle without a fault only means that every job is waiting for its next attempt.
    pub(super) fn is_queue_blocked(&self, is_queued: impl Fn(&str) -> bool) -> bool {
        let mut failing = self.failing_jobs.lock().expect("no holder panics");
        failing.retain(|key| is_queued(key));
        failing.len() >= MOST_FAILING_JOBS
    }

    pub(super) fn succeeded(&self, duty: Duty) -> Option<Timestamp> {
        self.records.lock().expect("no holder panics")[duty as usize].succeeded
    }

    /// The cause, if `duty` has failed or been silent for too long.
    pub(super) fn overdue(&self, duty: Duty, config: &Config) -> Option<String> {
        let Record { well_at, fault, .. } = self.records.lock().expect("no holder panics")[duty as usize].clone();
        let silence = match (&fault, duty) {
            (Some(_), _) => Duration::ZERO,
            (None, Duty::Watching) => config.github.patience + 5 * config.github.timeout,
            (None, _) => LONGEST_JOB,
        };
        (well_at.elapsed() > PATIENT_INTERVALS * config.serve.interval + silence)
            .then(|| fault.unwrap_or_else(|| "it has not come to an end".into()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_watcher_that_hangs_is_overdue_while_a_long_job_is_not() {
        let (health, mut config) = (Health::default(), Config::default());
        (config.serve.interval, config.github.patience, config.github.timeout) = Default::default();
        std::thread::sleep(Duration::from_millis(1));
        assert_eq!(Duty::ALL.map(|duty| health.overdue(duty, &config).is_some()), [true, false, false]);
    }
}
