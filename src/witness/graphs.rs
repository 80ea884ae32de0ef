//! Many programs in one graph, and many inputs through it. What differs there is only a suspicion.

use std::time::{Duration, Instant};

use anyhow::Result;
use serde::Deserialize;

use crate::lab::Lab;
use crate::lab::protocol::Job;
use crate::model::{Outcome, Trial};
use crate::render::twin::{self, Way};

/// How long a child may go on after the time.
const GRACE: Duration = Duration::from_secs(5);
const LONGEST: Duration = Duration::from_secs(60);

/// One program with each of its inputs.
pub(crate) type Member = Vec<Trial>;

/// Members go by their places.
#[derive(Debug, Default)]
pub(crate) struct Sifted {
    pub compiled: Vec<usize>,
    /// For each input that ran, the operators that it ran through.
    pub inputs: u64,
    pub unfit: Vec<usize>,
    /// With the input's place, and what was seen.
    pub differences: Vec<(usize, usize, String)>,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Line {
    /// What is in flight, and on which input.
    Begun(Vec<usize>, usize),
    Compiled(Vec<usize>),
    Unfit(usize),
    /// Eager execution refuses it, or it has had its own answer.
    Over(usize),
    Differs(usize, usize, String),
}

/// `members` must share their transform.
pub(crate) fn sift(lab: &Lab, members: &[Member], way: Way, end: Instant) -> Result<Sifted> {
    let (mut sifted, mut groups) = (Sifted::default(), vec![Vec::from_iter(0..members.len())]);
    while let Some(mut group) = groups.pop().filter(|_| Instant::now() < end) {
        if group.is_empty() {
            continue;
        }
        let chosen = Vec::from_iter(group.iter().map(|at| (*at, &members[*at][..])));
        let job = Job::script(twin::graph(&chosen, way).into_script());
        let time = LONGEST.min(end.saturating_duration_since(Instant::now()) + GRACE);
        let run = lab.run(&job, &lab.for_compiling(&members[0][0].mode.settings), time)?;
        tracing::debug!(members = group.len(), outcome = %run.outcome(), seconds = run.cpu_seconds, "sifted");
        let mut in_flight = (Vec::new(), 0);
        for line in run.output.lines().filter_map(|line| serde_json::from_str(line).ok()) {
            match line {
                Line::Begun(begun, round) => in_flight = (begun, round),
                Line::Compiled(done) => {
                    group.retain(|at| !done.contains(at));
                    sifted.inputs += done.iter().map(|at| members[*at].len() as u64).sum::<u64>();
                    sifted.compiled.extend(done);
                }
                Line::Unfit(done) | Line::Over(done) => {
                    group.retain(|at| *at != done);
                    sifted.unfit.extend(matches!(line, Line::Unfit(_)).then_some(done));
                }
                Line::Differs(at, round, said) => sifted.differences.push((at, round, said)),
            }
        }
        let (begun, round) = in_flight;
        if !matches!(run.outcome(), Outcome::Killed { .. }) || begun.is_empty() {
            continue;
        }
        group.retain(|at| !begun.contains(at));
        groups.push(group);
        match begun[..] {
            [only] => sifted.differences.push((only, round, "dies".into())),
            _ => groups.extend(begun.chunks(begun.len().div_ceil(2)).map(Vec::from)),
        }
    }
    Ok(sifted)
}
