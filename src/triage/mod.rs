//! Turns a raw hit into a claim that can be trusted.

use anyhow::Result;

use crate::lab::Lab;
use crate::lab::protocol::Job;
use crate::model::{Mode, Outcome, Settings, Symptom};
use crate::witness::survival;

/// Whether `reproducer` shows `symptom`'s bug in new interpreters, as it will for a maintainer.
/// A memory fault depends on the state of the heap, so it must recur `confirmations` times running.
pub fn confirm(lab: &Lab, reproducer: &str, symptom: &Symptom, mode: &Mode, confirmations: u64) -> Result<bool> {
    // Beside the script's own time, the framework must be imported and an alarm must ring.
    let time = lab.time_limit(mode.compiled) + 2 * lab.time_limit(false);
    for _ in 0..if *symptom == Symptom::MemoryFault { confirmations } else { 1 } {
        // No settings: the script must bring its own.
        let run = lab.run(&Job::Fresh { source: reproducer.to_owned() }, &Settings::new(), time)?;
        let shows = match run.outcome() {
            Outcome::Killed { signal: libc::SIGALRM, .. } => *symptom == Symptom::Hang,
            Outcome::Exited(1) => run.output.trim_end().lines().last().is_some_and(|line| line.starts_with("BUG:")),
            outcome => survival::objection(&outcome, false).is_some(),
        };
        if !shows {
            return Ok(false);
        }
    }
    Ok(true)
}
