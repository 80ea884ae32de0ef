//! Counts for a cycle's summary and for `/metrics`.

use std::sync::Mutex;

use anyhow::Result;
use jiff::Timestamp;
use serde::Serialize;

use super::health::{Duty, Health};
use super::{posting, queue};
use crate::store::Store;

#[derive(Debug, Clone, Default, Serialize)]
pub(crate) struct Totals {
    pub issues_read: u64,
    pub jobs_done: u64,
    pub jobs_failed: u64,
    pub writes: u64,
    pub requests: u64,
    pub requests_unchanged: u64,
    pub jobs_waiting: u64,
    pub oldest_job_seconds: u64,
    pub posts_waiting: u64,
    pub findings_held: u64,
}

#[derive(Default)]
pub(super) struct Meter {
    totals: Mutex<Totals>,
    pub health: Health,
}

impl Meter {
    pub(crate) fn count(&self, change: impl FnOnce(&mut Totals)) {
        change(&mut self.totals.lock().expect("no holder panics"));
    }

    pub(crate) fn set_traffic(&self, traffic: (u64, u64)) {
        self.count(|totals| (totals.requests, totals.requests_unchanged) = traffic);
    }

    pub(crate) fn totals(&self, store: &Store) -> Result<Totals> {
        let mut totals = self.totals.lock().expect("no holder panics").clone();
        for note in store.notes::<queue::Entry>(queue::JOBS) {
            let age = Timestamp::now().duration_since(note?.1.since()).as_secs().try_into().unwrap_or(0);
            (totals.jobs_waiting, totals.oldest_job_seconds) =
                (totals.jobs_waiting + 1, totals.oldest_job_seconds.max(age));
        }
        totals.posts_waiting += store.count_notes(posting::OUTBOX) as u64;
        Ok(totals)
    }

    /// In Prometheus's text format.
    pub(super) fn exposition(&self, store: &Store) -> Result<String> {
        let name = "kinfuzz_last_success_timestamp_seconds";
        let mut text = self.totals(store)?.exposition();
        text += &format!("# HELP {name} When a duty last succeeded; 0 if it has not yet\n# TYPE {name} gauge\n");
        for duty in Duty::ALL {
            let time = self.health.succeeded(duty).map_or(0, Timestamp::as_second);
            text += &format!("{name}{{duty=\"{}\"}} {time}\n", duty.name());
        }
        Ok(text)
    }
}

impl Totals {
    fn exposition(&self) -> String {
        let metrics = [
            ("issues_read_total", self.issues_read, "New or edited issues"),
            ("jobs_done_total", self.jobs_done, "Finished jobs"),
            ("jobs_failed_total", self.jobs_failed, "Attempts at jobs that failed"),
            ("writes_total", self.writes, "Posts, edits, reactions and check runs"),
            ("requests_total", self.requests, "Requests to GitHub"),
            ("requests_unchanged_total", self.requests_unchanged, "Those that cost no quota"),
            ("jobs_waiting", self.jobs_waiting, "Jobs in the queue"),
            ("oldest_job_seconds", self.oldest_job_seconds, "How long the oldest of them has waited"),
            ("posts_waiting", self.posts_waiting, "Posts that a cap, the stop switch or a dry run keeps back"),
            ("findings_held", self.findings_held, "Findings that await approval"),
        ];
        let lines = |(name, value, help): (&str, u64, &str)| {
            let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
            format!("# HELP kinfuzz_{name} {help}\n# TYPE kinfuzz_{name} {kind}\nkinfuzz_{name} {value}\n")
        };
        metrics.into_iter().map(lines).collect()
    }
}
