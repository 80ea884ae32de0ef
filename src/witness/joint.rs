//! Twin runs of many programs. Where each compilation is slow, they share one graph.

use std::collections::HashMap;

use anyhow::Result;

use super::Opinion;
use crate::lab::protocol::{Job, Snippet};
use crate::lab::{Batch, Lab, Purpose, parallel_map};
use crate::model::{Exception, Follow, Outcome, Setup, Transform, Trial, Value};
use crate::render::{program, twin};

/// A graph of more takes long to split.
const MOST: usize = 48;
/// Programs that are compiled alone for one question. The nearest siblings come first.
const MOST_ALONE: usize = 16;

pub(crate) fn shares_graphs(trial: &Trial) -> bool {
    let stops_early = matches!(&trial.setup, Setup::Program(program) if program.transform.early_backend.is_some());
    trial.framework.profile().compiles_slowly && !stops_early
}

/// Unless `purpose` is `Search`, a program that stands out in a shared graph is judged alone.
pub(super) fn opinions(lab: &Lab, trials: &[Trial], purpose: Purpose) -> Result<Vec<Opinion>> {
    let eager: Vec<Trial> = trials.iter().map(|trial| trial.checked_by(None)).collect();
    let mut opinions: Vec<Option<Opinion>> = vec![None; trials.len()];
    let mut joinable = Vec::new();
    for (at, outcome) in lab.outcomes(&eager, Purpose::Test)?.into_iter().enumerate() {
        match outcome {
            Outcome::Returned => joinable.push(at),
            Outcome::Raised(_) => {}
            _ => opinions[at] = Some(Opinion::Undecided(format!("without the compiler: {outcome}"))),
        }
    }
    let is_slow = shares_graphs(&trials[0]);
    if is_slow && joinable.len() > 1 {
        let mut traced = Vec::new();
        for (at, outcome) in joinable.iter().zip(tracing_outcomes(lab, trials, &joinable)?) {
            match outcome {
                Outcome::Returned => traced.push(*at),
                _ if purpose != Purpose::Search => {}
                _ => opinions[*at] = Some(Opinion::Undecided(format!("it is not compiled whole: {outcome}"))),
            }
        }
        let groups = traced.chunks(traced.len().div_ceil(traced.len().div_ceil(MOST).max(1)).max(1));
        for (at, opinion) in parallel_map(groups, lab.workers(), |group| together(lab, trials, group))?.concat() {
            opinions[at] = Some(opinion).filter(|opinion| purpose == Purpose::Search || *opinion == Opinion::Accepts);
        }
    }
    let left = (0..trials.len()).filter(|at| opinions[*at].is_none());
    let places: Vec<usize> = left.take(if is_slow { MOST_ALONE } else { usize::MAX }).collect();
    let alone: Vec<Trial> = places.iter().map(|at| trials[*at].clone()).collect();
    for (at, outcome) in places.into_iter().zip(lab.outcomes(&alone, Purpose::Test)?) {
        tracing::debug!(api = trials[at].focus.api, %outcome, "compiled alone");
        opinions[at] = Some(Opinion::of(&trials[at], &outcome));
    }
    Ok(opinions
        .into_iter()
        .map(|it| it.unwrap_or(Opinion::Undecided("too many others had to be compiled".into())))
        .collect())
}

/// Whether each can be traced as one graph. A single one that cannot would spoil the shared graph.
fn tracing_outcomes(lab: &Lab, trials: &[Trial], places: &[usize]) -> Result<Vec<Outcome>> {
    let snippet = |at: &usize| {
        let trial = trials[*at].transformed(|transform| {
            transform.early_backend = lab.release.framework.profile().early_backends.first().map(|it| (*it).to_owned());
            transform.options.retain(|(name, _)| name != "fullgraph");
            transform.options.push(("fullgraph".into(), Value::Bool(true)));
        });
        Snippet { steps: vec![program::source(&[trial], true).into_script()], ..Snippet::default() }
    };
    let (snippets, settings) =
        (Vec::from_iter(places.iter().map(snippet)), lab.for_compiling(&trials[0].mode.settings));
    let ran = lab.batch(&Vec::from_iter(&snippets), Batch::new(&settings, lab.time_limit(false)))?;
    Ok(ran.into_iter().map(|ran| ran.outcome).collect())
}

/// The opinions that one graph, or its halves, can give on the trials at `group`.
fn together(lab: &Lab, trials: &[Trial], group: &[usize]) -> Result<Vec<(usize, Opinion)>> {
    if group.len() < 2 {
        return Ok(Vec::new());
    }
    let members: Vec<Trial> = group.iter().map(|at| trials[*at].clone()).collect();
    let (job, settings) =
        (Job::script(twin::joint(&members).into_script()), lab.for_compiling(&members[0].mode.settings));
    let run = lab.run(&job, &settings, lab.time_limit(true))?;
    tracing::debug!(members = group.len(), outcome = %run.outcome(), "compiled together");
    let line = run.output.lines().last().filter(|_| run.outcome() == Outcome::Returned);
    let answer: Option<HashMap<usize, Exception>> = line.and_then(|line| serde_json::from_str(line).ok());
    let Some(mut answer) = answer else {
        // An error or a crash does not say whose it is. The nearest siblings, which come first, are the likeliest.
        let (near, far) = group.split_at(group.len().div_ceil(3));
        let near = if near.len() <= 4 { &[][..] } else { near };
        return Ok(parallel_map([near, far], lab.workers(), |part| together(lab, trials, part))?.concat());
    };
    let outcomes = (0..group.len()).map(|member| answer.remove(&member).map_or(Outcome::Returned, Outcome::Raised));
    Ok(group.iter().zip(outcomes).map(|(at, outcome)| (*at, Opinion::of(&trials[*at], &outcome))).collect())
}

/// What trials must share to be joined.
pub(super) fn manner(trial: &Trial) -> Option<(Follow, Option<(&Transform, usize)>)> {
    let program = if let Setup::Program(program) = &trial.setup {
        Some((&program.transform, program.earlier.len()))
    } else {
        None
    };
    (trial.compiles() && trial.setup.is_data()).then_some((trial.follow, program))
}
