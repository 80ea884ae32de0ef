//! Many snippets in one child. A crash or a hang costs only the snippet in flight.

use std::time::Duration;

use anyhow::Result;

use super::protocol::{Event, Job, Recorded, Recording, Snippet, recorded};
use super::run::raised;
use super::{Lab, Run};
use crate::model::{Outcome, Settings};

#[derive(Debug, Clone, Copy)]
pub struct Batch<'a> {
    pub settings: &'a Settings,
    /// For each snippet.
    pub time: Duration,
    /// Record the framework calls that the snippets make, however deep.
    pub record: Option<&'a Recording>,
    /// Run again, alone, whatever may be to blame for a heap corruption.
    pub careful: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Ran {
    pub outcome: Outcome,
    pub calls: Vec<Recorded>,
}

impl Lab {
    /// One result for each snippet, in order.
    pub fn batch(&self, snippets: &[&Snippet], batch: Batch) -> Result<Vec<Ran>> {
        let mut results: Vec<Ran> = Vec::new();
        while results.len() < snippets.len() {
            let rest = &snippets[results.len()..];
            let run = self.run(&Job::Batch { snippets: rest, record: batch.record }, batch.settings, batch.time)?;
            let mut ran = split(run, rest.len());
            if batch.careful && ran.len() > 1 && ran.last().is_some_and(|last| may_be_delayed(&last.outcome)) {
                let last = ran.len() - 1;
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
    let result = |(at, events): (usize, Vec<Event>)| {
        let done = events.iter().find_map(|event| if let Event::Done(error) = event { Some(error) } else { None });
        let outcome = match done {
            _ if at == last && ending != Outcome::Returned => ending.clone(),
            Some(Some(exception)) => raised(exception),
            Some(None) => Outcome::Returned,
            None => Outcome::Exited(0),
        };
        let built = events.iter().any(|event| matches!(event, Event::Built(())));
        Ran { outcome: if built { outcome } else { Outcome::Unbuilt(outcome.to_string()) }, calls: recorded(events) }
    };
    parts.into_iter().enumerate().map(result).collect()
}
