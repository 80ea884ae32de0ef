//! Repairs many rejected calls at once, a round at a time, so that they share children.

use std::collections::HashSet;

use anyhow::Result;

use super::repair;
use crate::lab::{Care, Lab};
use crate::model::{Call, Outcome, Signature, Trial};
use crate::pattern;

#[derive(Debug, Clone, Copy)]
pub struct Effort {
    /// How many changes may be stacked.
    pub rounds: usize,
    /// Calls tried for each problem in each round.
    pub width: usize,
}

pub struct Problem<'a> {
    pub start: Call,
    pub signature: Option<&'a Signature>,
    /// Arguments that must stay in the call.
    pub keep: Vec<String>,
}

struct State {
    /// Calls that failed in a way not seen before, which is taken for progress.
    frontier: Vec<(Call, String)>,
    errors: HashSet<String>,
    result: Result<Call, Outcome>,
}

/// For each problem, a call that returns within `trial`, or else how its start failed.
pub fn solve(lab: &Lab, trial: &Trial, problems: &[Problem], effort: Effort) -> Result<Vec<Result<Call, Outcome>>> {
    let unsolved = || State { frontier: Vec::new(), errors: HashSet::new(), result: Err(Outcome::Returned) };
    let mut states: Vec<State> = problems.iter().map(|_| unsolved()).collect();
    let mut attempts: Vec<(usize, Call)> = problems.iter().map(|problem| problem.start.clone()).enumerate().collect();
    for round in 0..=effort.rounds {
        let trials: Vec<Trial> =
            attempts.iter().map(|(_, call)| Trial { repeated: false, ..trial.around(call.clone()) }).collect();
        for ((at, call), outcome) in attempts.drain(..).zip(lab.outcomes(&trials, Care::Search)?) {
            let state = &mut states[at];
            match &outcome {
                _ if state.result.is_ok() => continue,
                Outcome::Returned => {
                    state.result = Ok(call);
                    continue;
                }
                Outcome::Raised(error) if state.errors.insert(gist(&error.message)) && !is_hopeless(&error.message) => {
                    state.frontier.push((call, error.message.clone()));
                }
                _ => {}
            }
            if round == 0 {
                state.result = Err(outcome);
            }
        }
        for (at, (state, problem)) in
            states.iter_mut().zip(problems).enumerate().filter(|(_, (state, _))| state.result.is_err())
        {
            let frontier = std::mem::take(&mut state.frontier);
            for ((call, message), share) in frontier.iter().zip(shares(frontier.len())) {
                let variants = repair::variants(call, problem.signature, message, &problem.keep);
                attempts.extend(variants.into_iter().take(effort.width / share).map(|variant| (at, variant)));
            }
        }
    }
    Ok(states.into_iter().map(|state| state.result).collect())
}

/// What the width is divided by for each call of a frontier: the likeliest gets the most.
fn shares(frontier: usize) -> Vec<usize> {
    match frontier {
        1 => vec![1],
        2 => vec![2, 2],
        _ => vec![2, 4, 4],
    }
}

/// The error without what merely describes the rejected value.
fn gist(message: &str) -> String {
    let line = message
        .lines()
        .find(|line| !line.trim().is_empty() && !line.starts_with("Exception encountered"))
        .unwrap_or("");
    let line = line.split_once("}} ").map_or(line, |(_, rest)| rest);
    let described = pattern!(r"(?i)[\[(][^\])]*[\])]|\b\d+\b|\b(got|not|found|received|saw|is a|but)\b.*");
    format!("{:.80}", described.replace_all(line, ""))
}

/// Whether no argument can help.
fn is_hopeless(message: &str) -> bool {
    pattern!(r"(?i)eager execution|no registered kernels|no NVIDIA|not compiled with|only available for these backends: \[(CUDA|Meta|MPS|Backend)").is_match(message)
}
