//! Thousands of calls in one child. A death costs the case in flight, and no other.

use std::time::{Duration, Instant};

use anyhow::Result;

use super::Lab;
use super::protocol::{Event, Job, Reply};
use crate::model::{Limit, Outcome, Settings};
use crate::render::wire::{self, Step};

/// Tells a fork server to prepare the framework for many quick calls.
const PRELOAD: &str = "KINFUZZ_PRELOAD";
/// For a call that waits instead of computing.
const WALL_TIME: Duration = Duration::from_secs(4);
/// A first call on an accelerator may load a library, or compile its kernel.
const DEVICE_SECONDS: f64 = 10.0;
/// After a death the rest is sent again, so a child gets no more than this.
const MOST_BYTES: usize = 8 << 20;

/// How one case went.
#[derive(Debug, Clone, Default)]
pub(crate) struct CaseRun {
    /// One for each step that ended. None, and no death, if the case was skipped.
    pub replies: Vec<Reply>,
    /// How the process ended during the next step, or how that step left its device unusable.
    pub death: Option<Outcome>,
    /// With the cost of a new child, if it took one.
    pub seconds: f64,
}

impl Lab {
    fn case_settings(&self) -> Settings {
        let mut settings = self.release.framework.settings();
        settings.insert(PRELOAD.into(), "1".into());
        settings
    }

    /// The settings of the server for cases, if it is running and `settings` asks for nothing else. It has imported what
    /// transforms need, which costs any other child over a second.
    pub(super) fn preloaded(&self, settings: &Settings) -> Option<Settings> {
        let preloaded = self.case_settings();
        let is_running = self.servers.lock().expect("no holder panics").iter().any(|(known, _)| *known == preloaded);
        (is_running && *settings == self.release.framework.settings()).then_some(preloaded)
    }

    /// Imports the framework now, for cases and for trials, so that neither loses its time to that.
    pub(crate) fn warm_up(&self) -> Result<()> {
        [self.case_settings(), self.release.framework.settings()]
            .iter()
            .try_for_each(|settings| self.server(settings).map(drop))
    }

    /// Starts the server that has compiled once.
    pub(crate) fn warm_compiler(&self) -> Result<()> {
        self.server(&self.for_compiling(&self.release.framework.settings())).map(drop)
    }

    /// Runs each case's steps in order. `is_doomed(dead, later)` says which later cases to skip after
    /// a death.
    pub(crate) fn cases(
        &self,
        cases: &[Vec<Step>],
        is_doomed: impl FnMut(usize, usize) -> bool,
    ) -> Result<Vec<CaseRun>> {
        self.cases_until(cases, None, is_doomed)
    }

    /// The same, but no case begins after `end`.
    pub(crate) fn cases_until(
        &self,
        cases: &[Vec<Step>],
        end: Option<Instant>,
        mut is_doomed: impl FnMut(usize, usize) -> bool,
    ) -> Result<Vec<CaseRun>> {
        let framework = self.release.framework;
        let settings = self.case_settings();
        let uses_device = cases.iter().flatten().any(|step| step.device.is_some());
        // The rest is for the contexts, and for whatever else uses the device.
        let device_share = uses_device.then(|| 0.5 / self.options.workers_per_device.max(1) as f64);
        let texts: Vec<String> = cases.iter().map(|steps| wire::case(framework, steps)).collect();
        let mut runs = vec![CaseRun::default(); cases.len()];
        let mut due: Vec<usize> = (0..cases.len()).filter(|at| !cases[*at].is_empty()).collect();
        let left = || end.map_or(1e9, |end| end.saturating_duration_since(Instant::now()).as_secs_f64());
        while !due.is_empty() && left() > 0.0 {
            let mut bytes = 0;
            let fits = |at: &&usize| {
                let has_room = bytes < MOST_BYTES;
                bytes += texts[**at].len();
                has_room
            };
            let sent: Vec<&str> = due.iter().take_while(fits).map(|at| texts[*at].as_str()).collect();
            let (seconds, device_seconds) = (self.release.framework.profile().call_seconds, DEVICE_SECONDS);
            let job = Job::Cases { cases: &sent, seconds, device_seconds, stop_after: left(), device_share };
            let mut run = self.run(&job, &settings, if uses_device { 5 * WALL_TIME } else { WALL_TIME })?;
            let ending = match run.outcome() {
                Outcome::Killed { signal: libc::SIGPROF, .. } => Outcome::Stopped(Limit::Time),
                ending => ending,
            };
            let is_cut_short = matches!(run.events.last(), Some(Event::Done(None)));
            let mut replies = run.events.drain(..).filter_map(|event| match event {
                Event::Reply(reply, seconds) => Some((reply, seconds)),
                _ => None,
            });
            let mut unexplained = run.cpu_seconds;
            let mut ended = 0;
            let mut dead = None;
            for at in due[..sent.len()].iter().copied() {
                ended += 1;
                for (reply, seconds) in replies.by_ref().take(cases[at].len()) {
                    runs[at].replies.push(reply);
                    runs[at].seconds += seconds;
                    unexplained -= seconds;
                }
                if runs[at].replies.is_empty() && is_cut_short {
                    return Ok(runs);
                } else if runs[at].replies.len() < cases[at].len() {
                    runs[at].seconds += unexplained.clamp(0.05, 1.0);
                    runs[at].death = Some(ending.clone());
                    dead = Some(at);
                    break;
                }
            }
            due.drain(..ended);
            due.retain(|later| !dead.is_some_and(|dead| is_doomed(dead, *later)));
        }
        Ok(runs)
    }
}
