//! Runs reproducers in new interpreters, as a maintainer will.

use anyhow::Result;

use crate::lab::protocol::Job;
use crate::lab::{Lab, Run, parallel_map};
use crate::model::{Mode, Outcome, Reliability, Symptom, Trial, Witness};
use crate::render::reproducer;
use crate::witness::survival;

/// After its one allowed miss, a bug must show this many times more.
const PENANCE: u64 = 3;

pub(super) fn replay(lab: &Lab, script: &str, mode: &Mode, is_timed: bool, scripts: u32) -> Result<Run> {
    // Beside the script's own time, the framework must be imported and an alarm must ring.
    let time = scripts * lab.time_limit(mode.compiled) + 2 * lab.time_limit(false);
    let job = Job::Fresh { source: script.to_owned() };
    if is_timed { lab.run_alone(&job, &mode.settings, time) } else { lab.run(&job, &mode.settings, time) }
}

fn says_bug(run: &Run) -> bool {
    run.outcome() == Outcome::Exited(1)
        && run.output.trim_end().lines().last().is_some_and(|line| line.starts_with("BUG:"))
}

/// Whether a reproducer's run shows its bug.
pub(crate) fn shows(run: &Run, symptom: &Symptom) -> bool {
    match run.outcome() {
        Outcome::Killed { signal: libc::SIGALRM, .. } => *symptom == Symptom::Hang,
        Outcome::Exited(_) => says_bug(run),
        outcome => symptom.witness() == Witness::Survival && survival::objection(&outcome, false).is_some(),
    }
}

/// How reliably `reproducer` shows `symptom`, unless it fails to do so `needed` times.
pub(crate) fn confirm(
    lab: &Lab,
    reproducer: &str,
    symptom: &Symptom,
    mode: &Mode,
    needed: u64,
) -> Result<Option<Reliability>> {
    // Only a memory fault depends on chance.
    let allowed_misses = u64::from(*symptom == Symptom::MemoryFault);
    let mut seen = Reliability::default();
    // The new interpreter can then read the warm server's precompiled header.
    let settings = if mode.compiled { lab.for_compiling(&mode.settings) } else { mode.settings.clone() };
    let mode = &Mode { settings, ..mode.clone() };
    while seen.shown < needed + PENANCE * (seen.runs - seen.shown) {
        seen.runs += 1;
        seen.shown += u64::from(shows(&replay(lab, reproducer, mode, false, 1)?, symptom));
        if seen.runs - seen.shown > allowed_misses {
            tracing::debug!(?seen, reproducer, "not confirmed");
            return Ok(None);
        }
    }
    Ok(Some(seen))
}

/// The same for trials like `model`, which leave the heap alone and so can share each import.
pub(crate) fn confirm_together(
    lab: &Lab,
    reproducers: &[&str],
    model: &Trial,
    needed: u64,
) -> Result<Vec<Option<Reliability>>> {
    if reproducers.is_empty() {
        return Ok(Vec::new());
    }
    let mode = Mode { compiled: model.compiles(), ..model.mode.clone() };
    let may_abort = model.check.is_none() && !lab.forks_can_abort();
    if may_abort || reproducers.iter().any(|script| lab.device_of(script).is_some()) {
        // In the sandbox only a job's first process can start a device, or on an old kernel raise a signal.
        return parallel_map(reproducers, lab.workers(), |script| confirm_alone(lab, script, model, &mode, needed));
    }
    let script = reproducer::together(model, reproducers, lab.time_limit(mode.compiled));
    let outputs = parallel_map(0..needed, lab.workers(), |_| {
        Ok(replay(lab, &script, &mode, model.is_timed(), reproducers.len() as u32)?.output)
    })?;
    let reliability = |at: usize| {
        let is_shown = |output: &String| output.lines().any(|line| line == format!("shown {at}"));
        outputs.iter().all(is_shown).then_some(Reliability { shown: needed, runs: needed })
    };
    Ok((0..reproducers.len()).map(reliability).collect())
}

fn confirm_alone(lab: &Lab, script: &str, model: &Trial, mode: &Mode, needed: u64) -> Result<Option<Reliability>> {
    for _ in 0..needed {
        let run = replay(lab, script, mode, model.is_timed(), 1)?;
        if !says_bug(&run) && (model.check.is_some() || survival::objection(&run.outcome(), false).is_none()) {
            return Ok(None);
        }
    }
    Ok(Some(Reliability { shown: needed, runs: needed }))
}
