//! Turns a raw hit into a claim that can be trusted.

use anyhow::Result;

use crate::lab::Lab;
use crate::lab::protocol::Job;
use crate::model::{Affected, Api, Call, Mode, Outcome, Sighting, Symptom, Trial, Value};
use crate::witness::survival;

/// Whether `reproducer` shows `symptom`'s bug in new interpreters, as it will for a maintainer.
/// A memory fault depends on the state of the heap, so it must recur `confirmations` times running.
pub fn confirm(lab: &Lab, reproducer: &str, symptom: &Symptom, mode: &Mode, confirmations: u64) -> Result<bool> {
    // Beside the script's own time, the framework must be imported and an alarm must ring.
    let time = lab.time_limit(mode.compiled) + 2 * lab.time_limit(false);
    for _ in 0..if *symptom == Symptom::MemoryFault { confirmations } else { 1 } {
        let run = lab.run(&Job::Fresh { source: reproducer.to_owned() }, &mode.settings, time)?;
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

/// A row of a finding's table, seen now in `lab`. `known` is the catalogue's entry for `name`.
pub fn affected(lab: &Lab, name: &str, known: Option<&Api>, reproducer: String, trial: Option<Trial>) -> Affected {
    let device = lab.options.devices.first();
    let sighting = Sighting {
        release: lab.release.to_string(),
        build: lab.release.build.clone(),
        device: device.map_or("cpu".to_owned(), |device| device.kind.clone()),
        driver: device.and_then(|device| device.driver()),
        time: format!("{:.0}", jiff::Timestamp::now()),
    };
    Affected {
        api: known.map_or(name, |api| &api.name).to_owned(),
        aliases: known.map(|api| api.aliases.clone()).unwrap_or_default(),
        reproducer,
        trial,
        control: None,
        history: vec![sighting],
    }
}

/// The call with a few round numbers in place of long runs of ordinary ones.
pub fn shortened(call: &Call) -> Call {
    let is_ordinary = |value: &Value| matches!(value, Value::Float(number) if number.abs() < 1e4 && (number.abs() > 1e-6 || *number == 0.0));
    call.map_values(|arg| {
        arg.value.map_tensors(&|tensor| match tensor.values.iter().all(is_ordinary) {
            true => {
                let rounded = |value: &Value| Value::Float((value.number().unwrap_or(0.0) * 100.0).round() / 100.0);
                tensor.holding(tensor.values.iter().take(7).map(rounded).collect())
            }
            false => tensor.clone(),
        })
    })
}
