//! Repairs many rejected calls at once, a round at a time, so that they share children.

use std::collections::HashSet;

use anyhow::Result;

use super::repair;
use crate::lab::{Lab, Purpose, Ran};
use crate::model::{Call, Limit, Outcome, Signature, Trial};
use crate::pattern;

#[derive(Debug, Clone, Copy)]
pub(crate) struct Effort {
    /// How many changes may be stacked.
    pub rounds: usize,
    /// Calls tried for each problem in each round.
    pub width: usize,
}

pub(crate) struct Problem<'a> {
    pub start: Call,
    pub signature: Option<&'a Signature>,
    /// Arguments that must stay in the call.
    pub keep: Vec<String>,
}

#[derive(Debug, Clone)]
pub(crate) struct Solution {
    /// A call that returned, or else how the start failed.
    pub result: Result<Call, Outcome>,
    /// The first call on the way that killed its process.
    pub death: Option<(Call, Outcome)>,
}

#[derive(Default)]
struct State {
    /// Calls that failed in a way not seen before, which is taken for progress.
    frontier: Vec<(Call, String)>,
    errors: HashSet<String>,
}

/// Looks, for each problem, for a call that returns within `trial`.
pub(crate) fn solve(lab: &Lab, trial: &Trial, problems: &[Problem], effort: Effort) -> Result<Vec<Solution>> {
    let mut solutions = vec![Solution { result: Err(Outcome::Returned), death: None }; problems.len()];
    let mut states: Vec<State> = problems.iter().map(|_| State::default()).collect();
    let mut attempts: Vec<(usize, Call)> = problems.iter().map(|problem| problem.start.clone()).enumerate().collect();
    for round in 0..=effort.rounds {
        let (groups, trials): (Vec<usize>, Vec<Trial>) =
            attempts.drain(..).map(|(at, call)| (at, Trial { repeated: false, ..trial.around(call) })).unzip();
        let results = lab.trials(&trials, Purpose::Search, None, &groups)?;
        for ((at, Trial { focus: call, .. }), Ran { outcome, .. }) in groups.into_iter().zip(trials).zip(results) {
            let (state, solution) = (&mut states[at], &mut solutions[at]);
            match &outcome {
                _ if solution.result.is_ok() => continue,
                Outcome::Returned => {
                    solution.result = Ok(call);
                    continue;
                }
                Outcome::Killed { .. } if solution.death.is_none() => solution.death = Some((call, outcome.clone())),
                Outcome::Raised(error) if state.errors.insert(gist(&error.message)) && !is_hopeless(&outcome) => {
                    state.frontier.push((call, error.message.clone()));
                }
                _ => {}
            }
            if round == 0 {
                solution.result = Err(outcome);
            }
        }
        for (at, problem) in
            problems.iter().enumerate().filter(|(at, _)| solutions[*at].result.is_err() && round < effort.rounds)
        {
            let frontier = std::mem::take(&mut states[at].frontier);
            for ((call, message), share) in frontier.iter().zip(shares(frontier.len())) {
                let variants = repair::variants(call, problem.signature, message, &problem.keep);
                attempts.extend(variants.take(effort.width / share).map(|variant| (at, variant)));
            }
        }
    }
    Ok(solutions)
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

/// Whether no other arguments can help, or trying them would cost too much.
pub(crate) fn is_hopeless(outcome: &Outcome) -> bool {
    let cannot_run_here = pattern!(
        r"(?i)eager execution|All kernels registered for op \w+ ?:\s*(<no reg|device='(GPU|XLA_GPU|TPU)')|is not available in GraphDef|missing the required|no NVIDIA|not compiled with|from the 'CPU' backend.*these backends: \[(CUDA|Meta|MPS|Backend|XPU)"
    );
    match outcome {
        Outcome::Raised(error) => cannot_run_here.is_match(&error.message),
        _ => *outcome == Outcome::Stopped(Limit::Time),
    }
}
