//! Gives a hit a reproducer that reads like a person's, where a run shows that one will do.

use anyhow::Result;

use super::{Examiner, Hit};
use crate::lab::protocol::Job;
use crate::lab::{Purpose, Run};
use crate::model::{Brief, Outcome, Symptom, Test, Trial};
use crate::pattern;
use crate::render::brief::{Candidate, candidates};
use crate::render::reproducer;
use crate::triage;

/// Each may need a compilation.
const MOST_TRIED: usize = 6;

impl Examiner<'_> {
    /// Returns whether it has found one.
    pub(super) fn shorten(&self, Hit { symptom, affected, .. }: &mut Hit) -> Result<bool> {
        let Some(trial) = affected.trial.as_ref().filter(|trial| trial.check.is_some()) else { return Ok(false) };
        let objection = match trial.compiles() || trial.is_timed() {
            false => match self.lab.outcomes(std::slice::from_ref(trial), Purpose::Test)?.remove(0) {
                Outcome::Raised(error) => error.message,
                _ => return Ok(false),
            },
            true => symptom.to_string(),
        };
        for Candidate { mut brief, control } in candidates(trial, symptom, &objection).into_iter().take(MOST_TRIED) {
            let run = self.run_brief(&brief, trial)?;
            let is_sound =
                |control| Ok::<_, anyhow::Error>(self.run_brief(control, trial)?.outcome() == Outcome::Returned);
            if triage::shows(&run, symptom) && control.as_ref().map_or(Ok(true), is_sound)? {
                let said = run.output.lines().last().and_then(|line| line.strip_prefix("BUG: "));
                if let (Test::Accepts { words, .. }, Some(said), Symptom::Wrong { .. }) =
                    (&mut brief.test, said, &symptom)
                {
                    *words = telling_words(said);
                }
                affected.detail = said.map_or(affected.detail.clone(), str::to_owned);
                (affected.reproducer, affected.brief) = (reproducer::of_brief(&brief, trial), Some(brief));
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn run_brief(&self, brief: &Brief, trial: &Trial) -> Result<Run> {
        let (job, settings) = (Job::script(reproducer::of_brief(brief, trial)), &trial.mode.settings);
        let settings = if trial.compiles() { self.lab.for_compiling(settings) } else { settings.clone() };
        let time = self.lab.time_limit(trial.compiles());
        let run = if trial.is_timed() {
            self.lab.run_alone(&job, &settings, time)?
        } else {
            self.lab.run(&job, &settings, time)?
        };
        tracing::debug!(outcome = %run.outcome(), said = run.output.lines().last(), steps = ?brief.steps, "tried a short reproducer");
        Ok(run)
    }
}

/// The longest stretch of an error's message that holds no number, name or path.
fn telling_words(said: &str) -> String {
    let message = said.split_once(": ").map_or("", |(_, message)| message);
    let phrases = pattern!(r"\b[A-Za-z+]+(:? [A-Za-z+]+\b)+").find_iter(message).map(|found| found.as_str());
    phrases.max_by_key(|phrase| phrase.len()).map_or(String::new(), |phrase| format!("{phrase:.60}"))
}
