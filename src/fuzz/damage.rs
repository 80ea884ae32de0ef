//! A call that damages the heap often returns, and a later one dies of it. This finds the first.

use std::time::Instant;

use anyhow::Result;

use super::Fuzzer;
use crate::lab::protocol::Reply;
use crate::lab::{CaseRun, Purpose};
use crate::model::{Follow, Outcome, Symptom, Trial};
use crate::render::wire::Step;
use crate::witness::survival;

/// The calls before a death that are tried, each in a process of its own.
const MOST_TRIED: usize = 30;
const TRIED_TOGETHER: usize = 5;
/// Each is repeated, so a slower one is passed over.
const SLOW_SECONDS: f64 = 0.01;

fn is_memory_fault(outcome: &Outcome) -> bool {
    survival::objection(outcome, false) == Some(Symptom::MemoryFault)
}

impl Fuzzer<'_> {
    /// Leaves each of one API's memory faults with a case that dies alone: its own, an earlier one, or none.
    pub(super) fn trace_damage(&self, cases: &[Vec<Step>], runs: &mut [CaseRun]) -> Result<()> {
        let deaths = Vec::from_iter((0..runs.len()).filter(|at| runs[*at].death.is_some()));
        let starts = [0].into_iter().chain(deaths.iter().map(|at| at + 1));
        for (start, victim) in starts.zip(deaths.iter().copied()) {
            let (fatal, started) = (&cases[victim][runs[victim].replies.len()], Instant::now());
            if !runs[victim].death.as_ref().is_some_and(is_memory_fault)
                || fatal.device.is_some()
                || self.first_to_die(&[fatal])?.is_some()
            {
                continue;
            }
            let has_returned = |at: &usize| {
                matches!(runs[*at].replies.first(), Some(Reply::Returned(_))) && runs[*at].seconds < SLOW_SECONDS
            };
            let earlier = Vec::from_iter((start..victim).rev().filter(has_returned).take(MOST_TRIED));
            if let Some((at, death)) = self.first_to_die(&Vec::from_iter(earlier.iter().map(|at| &cases[*at][0])))? {
                runs[earlier[at]] = CaseRun { death: Some(death), ..CaseRun::default() };
            }
            runs[victim] =
                CaseRun { seconds: runs[victim].seconds + started.elapsed().as_secs_f64(), ..CaseRun::default() };
        }
        Ok(())
    }

    /// The place of the first step that a process of its own does not survive, and how that ends.
    fn first_to_die(&self, steps: &[&Step]) -> Result<Option<(usize, Outcome)>> {
        let alone = |step: &&Step| {
            let follow = if step.backward { Follow::Backward } else { Follow::Nothing };
            Trial { repeated: true, follow, ..self.trial(step.call.clone()) }
        };
        for (start, steps) in (0..).step_by(TRIED_TOGETHER).zip(steps.chunks(TRIED_TOGETHER)) {
            let outcomes = self.lab.outcomes(&Vec::from_iter(steps.iter().map(alone)), Purpose::Test)?;
            if let Some(death) = (start..).zip(outcomes).find(|(_, outcome)| is_memory_fault(outcome)) {
                return Ok(Some(death));
            }
        }
        Ok(None)
    }
}
