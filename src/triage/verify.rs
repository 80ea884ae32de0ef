//! Runs a finding again on releases, and says what changed between them.

use std::fmt;

use anyhow::{Result, bail};
use serde::{Deserialize, Serialize};

use super::confirm::{replay, shows};
use crate::error::BadInput;
use crate::lab::{Lab, parallel_map};
use crate::model::{Affected, BugKind, Finding, Mode, Outcome, Sighting, Symptom, Trial};
use crate::pattern;
use crate::render::reproducer;
use crate::witness::{Opinion, consult, survival};

/// Runs without a sign of a bug that depends on chance, before a release counts as clean.
const CLEAN_RUNS_IF_FLAKY: u64 = 4;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum State {
    Fails,
    Passes,
    Unknown,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Observed {
    pub release: String,
    pub state: State,
    pub detail: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Change {
    Fixed,
    StillFailing,
    New,
    /// Not on the base either.
    NotReproduced,
    Inconclusive,
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Fixed => "fixed",
            Self::StillFailing => "still failing",
            Self::New => "new",
            Self::NotReproduced => "not reproduced on the base either",
            Self::Inconclusive => "inconclusive",
        })
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Row {
    pub finding: String,
    pub api: String,
    pub aliases: Vec<String>,
    pub verdict: Change,
    pub first_bad: Option<String>,
    pub first_fixed: Option<String>,
    pub releases: Vec<Observed>,
}

/// How each of the finding's APIs fares in `lab`. The finding's history learns of it.
pub(crate) fn observe(lab: &Lab, finding: &mut Finding) -> Result<Vec<Observed>> {
    if lab.release.framework != finding.framework {
        bail!(BadInput(format!("finding {} is about {}, not {}", finding.id, finding.framework, lab.release)));
    }
    let symptom = &finding.symptom;
    parallel_map(finding.affected.iter_mut(), lab.workers(), |affected| observe_one(lab, affected, symptom))
}

pub(crate) fn observe_one(lab: &Lab, affected: &mut Affected, symptom: &Symptom) -> Result<Observed> {
    let (mut state, mut detail) = self::state(lab, affected, symptom)?;
    // A fix may reach one report's script and miss another's.
    for other in affected.others.iter().filter(|it| it.set_aside.is_none() && it.reproducer != affected.reproducer) {
        if state == State::Passes && !other.reproducer.is_empty() {
            (state, detail) = self::state(lab, other, symptom)?;
        }
    }
    note(lab, affected, state);
    Ok(Observed { release: lab.release.to_string(), state, detail })
}

/// Adds to an API's history how it fares in `lab`.
pub(crate) fn note(lab: &Lab, affected: &mut Affected, state: State) {
    if state != State::Unknown {
        affected.note(Sighting { clean: state == State::Passes, ..super::sighting(lab, &affected.reproducer) });
    }
}

fn state(lab: &Lab, affected: &Affected, symptom: &Symptom) -> Result<(State, String)> {
    if affected.reproducer.is_empty() {
        return Ok((State::Unknown, "its script was too long to be kept with the post; hunt again".to_owned()));
    }
    let here = super::sighting(lab, &affected.reproducer).device;
    let devices: Vec<&str> = affected.history.iter().filter(|seen| !seen.clean).map(|seen| &*seen.device).collect();
    let compiled = affected.trial.as_ref().map_or(affected.reproducer.contains("compile"), Trial::compiles);
    let mode = Mode { compiled, ..affected.trial.as_ref().map(|trial| trial.mode.clone()).unwrap_or_default() };
    let is_flaky = *symptom == Symptom::MemoryFault || affected.reliability.shown < affected.reliability.runs;
    // A short script has no second opinion on rounding, nor any proof that its compiler ran.
    let whole = affected.trial.as_ref().filter(|_| affected.brief.is_some());
    let script =
        whole.map_or(affected.reproducer.clone(), |it| reproducer::of_trial(it, symptom, lab.time_limit(false)));
    let mut last_line = String::new();
    for _ in 0..if is_flaky { CLEAN_RUNS_IF_FLAKY } else { 1 } {
        let run = replay(lab, &script, &mode, affected.trial.as_ref().is_some_and(Trial::is_timed), 1)?;
        last_line = format!("{:.200}", run.output.trim_end().lines().last().unwrap_or("returned"));
        match run.outcome() {
            Outcome::Exited(1) if shows(&run, symptom) => return Ok((State::Fails, last_line)),
            outcome if shows(&run, symptom) => return Ok((State::Fails, outcome.to_string())),
            Outcome::Returned => {}
            // A wrong value that has become a crash is not fixed.
            outcome if survival::objection(&outcome, false).is_some() => {
                return Ok((State::Fails, format!("it now dies: {outcome}")));
            }
            Outcome::Exited(2) => return Ok((State::Unknown, last_line)),
            outcome => return Ok((State::Unknown, format!("the reproducer ended otherwise: {outcome}"))),
        }
    }
    if !devices.is_empty() && !devices.contains(&&*here) {
        return Ok((State::Unknown, format!("it was seen on {}, which a run on {here} does not clear", devices[0])));
    }
    // Reproducers that 0.1.0 stored exit 0 on any exception.
    let wants_a_result = symptom.kind() != BugKind::Status || matches!(symptom, Symptom::Exception { .. });
    if (wants_a_result && last_line.starts_with("rejected")) || pattern!(r"^rejected( with (Undecided|(Attribute|Name|Import|ModuleNotFound)Error)|: (module '|No module|cannot import|name '))").is_match(&last_line) {
        return Ok((State::Unknown, format!("the reproducer cannot run here: {last_line}")));
    }
    Ok(match consult(lab, affected.control.as_slice())?.pop() {
        None | Some(Opinion::Accepts) => (State::Passes, last_line),
        Some(opinion) => (State::Unknown, format!("its control fails: {}", opinion.detail())),
    })
}

/// A row for each of the finding's APIs, from what `observe` gave on each release, the oldest first.
pub(crate) fn rows(finding: &Finding, columns: &[Vec<Observed>]) -> Vec<Row> {
    let row = |(at, affected): (usize, _)| {
        row(&finding.id, affected, columns.iter().map(|column| column[at].clone()).collect())
    };
    finding.affected.iter().enumerate().map(row).collect()
}

/// `releases` go from the oldest. With only one, the finding's own record stands for the base.
pub(crate) fn row(finding: &str, affected: &Affected, releases: Vec<Observed>) -> Row {
    let states: Vec<State> = releases.iter().map(|observed| observed.state).collect();
    let last_bad = states.iter().rposition(|state| *state == State::Fails);
    let verdict = match states[..] {
        [State::Fails] | [State::Fails, .., State::Fails] => Change::StillFailing,
        [State::Passes] if affected.may_fail_on(&crate::lab::processor()) => Change::Fixed,
        [State::Passes, .., State::Fails] => Change::New,
        [.., State::Passes] if last_bad.is_some() => Change::Fixed,
        [State::Passes, .., State::Passes] => Change::NotReproduced,
        [State::Unknown, .., State::Fails] => Change::StillFailing,
        _ => Change::Inconclusive,
    };
    let first = |state, from: usize| {
        releases[from..].iter().find(|observed| observed.state == state).map(|observed| observed.release.clone())
    };
    Row {
        finding: finding.to_owned(),
        api: affected.api.clone(),
        aliases: affected.aliases.clone(),
        verdict,
        first_bad: first(State::Fails, 0),
        first_fixed: last_bad.and_then(|at| first(State::Passes, at)),
        releases,
    }
}

#[cfg(test)]
mod tests {
    use super::State::*;
    use super::*;

    fn row_of(states: &[State]) -> Row {
        let observed =
            |(at, state): (usize, &State)| Observed { release: at.to_string(), state: *state, detail: String::new() };
        row("id", &Affected::default(), states.iter().enumerate().map(observed).collect())
    }

    #[test]
    fn each_pair_of_states_has_its_verdict() {
        assert_eq!(row_of(&[Fails, Passes]).verdict, Change::Fixed);
        assert_eq!(row_of(&[Fails, Fails]).verdict, Change::StillFailing);
        assert_eq!(row_of(&[Passes, Fails]).verdict, Change::New);
        assert_eq!(row_of(&[Passes, Passes]).verdict, Change::NotReproduced);
        assert_eq!(row_of(&[Fails, Unknown]).verdict, Change::Inconclusive);
        assert_eq!(row_of(&[Unknown, Passes]).verdict, Change::Inconclusive);
    }

    #[test]
    fn the_first_fixed_release_comes_after_the_last_bad_one() {
        let row = row_of(&[Passes, Fails, Passes, Fails, Unknown, Passes, Passes]);
        assert_eq!(
            (row.verdict, row.first_bad.unwrap(), row.first_fixed.unwrap()),
            (Change::Fixed, "1".into(), "5".into())
        );
    }
}
