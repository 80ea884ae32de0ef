//! Many snippets in one child. A crash or a hang costs only the snippet in flight.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::Result;

use super::native::{Function, Probes};
use super::protocol::{Event, Job, Recorded, Recording, Snippet, recorded};
use super::run::raised;
use super::{Lab, Run};
use crate::model::{Outcome, Settings};

/// How many children one group of alternatives may kill.
const MOST_DEATHS: usize = 2;

#[derive(Clone, Copy)]
pub(crate) struct Batch<'a> {
    pub settings: &'a Settings,
    /// For each snippet.
    pub time: Duration,
    pub prelude: &'a str,
    /// Record the framework calls that the snippets make, however deep.
    pub record: Option<&'a Recording>,
    /// For snippets that ask for a native trace.
    pub probes: Option<&'a Probes>,
    /// Run again, alone, whatever may be to blame for a heap corruption.
    pub careful: bool,
    /// With no other job running.
    pub alone: bool,
}

impl<'a> Batch<'a> {
    pub(crate) fn new(settings: &'a Settings, time: Duration) -> Self {
        Self { settings, time, prelude: "", record: None, probes: None, careful: false, alone: false }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Ran {
    pub outcome: Outcome,
    pub calls: Vec<Recorded>,
    /// What a native trace saw.
    pub functions: Vec<Function>,
    /// What an operator or kernel trace saw.
    pub events: Vec<String>,
}

impl From<Outcome> for Ran {
    fn from(outcome: Outcome) -> Self {
        Self { outcome, calls: Vec::new(), functions: Vec::new(), events: Vec::new() }
    }
}

impl Lab {
    /// One result for each snippet, in order.
    pub(crate) fn batch(&self, snippets: &[&Snippet], batch: Batch) -> Result<Vec<Ran>> {
        let mut results: Vec<Ran> = Vec::new();
        let mut deaths: HashMap<usize, usize> = HashMap::new();
        while let rest @ [next, ..] = &snippets[results.len()..] {
            if next.group.is_some_and(|group| deaths.get(&group).is_some_and(|count| *count >= MOST_DEATHS)) {
                results.push(Outcome::Unbuilt("skipped".into()).into());
                continue;
            }
            let job = Job::Batch { prelude: batch.prelude, snippets: rest, record: batch.record };
            let mut ran =
                split(self.run_traced(&job, batch.settings, batch.time, batch.probes, batch.alone)?, rest.len());
            let last = ran.len() - 1;
            tracing::trace!(last = ?rest[last].steps.last(), outcome = %ran[last].outcome, "a child ends");
            if let Some(group) = rest[last].group {
                *deaths.entry(group).or_default() +=
                    if matches!(ran[last].outcome, Outcome::Stopped(_)) { MOST_DEATHS } else { 1 };
            }
            if batch.careful && last > 0 && may_be_delayed(&ran[last].outcome) {
                ran[last] = self.batch(&rest[last..=last], batch)?.remove(0);
                if !may_be_delayed(&ran[last].outcome) {
                    let (first, second) = rest[..last].split_at(last / 2);
                    ran.splice(..last, [self.batch(first, batch)?, self.batch(second, batch)?].concat());
                }
            }
            results.extend(ran);
        }
        Ok(results)
    }
}

/// Whether an earlier snippet could have caused this death.
fn may_be_delayed(outcome: &Outcome) -> bool {
    matches!(outcome, Outcome::Killed { signal, log } if *signal != libc::SIGFPE && !log.contains("Check failed"))
}

/// The results of the snippets that the child began: at least one, at most `count`.
fn split(mut run: Run, count: usize) -> Vec<Ran> {
    let mut parts: Vec<Vec<Event>> = Vec::new();
    for event in std::mem::take(&mut run.events) {
        match event {
            Event::Start(index) if index == parts.len() && index < count => parts.push(Vec::new()),
            event => parts.last_mut().into_iter().zip([event]).for_each(|(part, event)| part.push(event)),
        }
    }
    if parts.is_empty() {
        parts.push(Vec::new());
    }
    let ending = run.outcome();
    let last = parts.len() - 1;
    let mut traces = run.traces.into_iter();
    let result = |(at, events): (usize, Vec<Event>)| {
        let done = events.iter().find_map(|event| if let Event::Done(error) = event { Some(error) } else { None });
        let outcome = match done {
            _ if at == last && ending != Outcome::Returned => ending.clone(),
            Some(Some(exception)) => raised(exception),
            Some(None) => Outcome::Returned,
            None => Outcome::Exited(0),
        };
        let built = events.iter().any(|event| matches!(event, Event::Built(())));
        let context =
            events.iter().find_map(|event| if let Event::Context(names) = event { Some(names.clone()) } else { None });
        Ran {
            outcome: if built { outcome } else { Outcome::Unbuilt(outcome.to_string()) },
            functions: built.then(|| traces.next()).flatten().unwrap_or_default(),
            events: context.unwrap_or_default(),
            calls: recorded(events),
        }
    };
    parts.into_iter().enumerate().map(result).collect()
}
