//! Counts for a cycle's summary and for `/metrics`.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use serde::Serialize;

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
    pub posts_waiting: u64,
    pub findings_held: u64,
}

#[derive(Default)]
pub(super) struct Meter {
    totals: Mutex<Totals>,
    /// Since when every poll has failed, and the last cause.
    trouble: Mutex<Option<(Instant, String)>>,
}

impl Meter {
    pub(crate) fn count(&self, change: impl FnOnce(&mut Totals)) {
        change(&mut self.totals.lock().expect("no holder panics"));
    }

    pub(crate) fn set_traffic(&self, traffic: (u64, u64)) {
        self.count(|totals| (totals.requests, totals.requests_unchanged) = traffic);
    }

    pub(crate) fn totals(&self, store: &Store) -> Totals {
        let mut totals = self.totals.lock().expect("no holder panics").clone();
        totals.jobs_waiting = store.count_notes(queue::JOBS) as u64;
        totals.posts_waiting += store.count_notes(posting::OUTBOX) as u64;
        totals
    }

    pub(crate) fn note_poll(&self, fault: Option<String>) {
        let mut trouble = self.trouble.lock().expect("no holder panics");
        let since = trouble.as_ref().map_or_else(Instant::now, |(since, _)| *since);
        *trouble = fault.map(|cause| (since, cause));
    }

    /// The cause, if polls have failed for longer than `time`.
    pub(crate) fn lasting_fault(&self, time: Duration) -> Option<String> {
        let trouble = self.trouble.lock().expect("no holder panics").clone();
        trouble.filter(|(since, _)| since.elapsed() > time).map(|(_, cause)| cause)
    }
}

impl Totals {
    /// In Prometheus's text format.
    pub(super) fn exposition(&self) -> String {
        let metrics = [
            ("issues_read_total", self.issues_read, "New or edited issues"),
            ("jobs_done_total", self.jobs_done, "Finished jobs"),
            ("jobs_failed_total", self.jobs_failed, "Attempts at jobs that failed"),
            ("writes_total", self.writes, "Posts, edits, reactions and check runs"),
            ("requests_total", self.requests, "Requests to GitHub"),
            ("requests_unchanged_total", self.requests_unchanged, "Those that cost no quota"),
            ("jobs_waiting", self.jobs_waiting, "Jobs in the queue"),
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
