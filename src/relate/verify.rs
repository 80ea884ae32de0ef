//! Runs candidate pairs on valid inputs, and keeps those that agree in value or in status.

use std::collections::HashSet;

use anyhow::Result;

use super::{Equivalence, Relation, Relations, inputs};
use crate::index::Index;
use crate::lab::protocol::Reply;
use crate::lab::{CaseRun, Lab};
use crate::model::Call;
use crate::render::wire::Step;

/// How many inputs have run when each stage ends. Most candidates fall at the first, and a pair that
/// agrees in status alone ends at the third.
const STAGES: [usize; 4] = [2, 10, 30, 100];
/// A source whose inputs cost more than this in one stage gets no later one.
const MOST_SECONDS: f64 = 0.25;

struct Candidate {
    relation: Relation,
    agreed: usize,
    is_rejected: bool,
}

/// `seeds` and `candidates` have one entry for each source.
pub(super) fn verify(
    lab: &Lab,
    index: &Index,
    seeds: &[Vec<&Call>],
    candidates: Vec<Vec<Relation>>,
) -> Result<Relations> {
    let inputs: Vec<Vec<Call>> = seeds.iter().map(|seeds| inputs::telling(seeds, STAGES[3])).collect();
    let candidate = |relation| Candidate { relation, agreed: 0, is_rejected: false };
    let mut candidates: Vec<Vec<Candidate>> =
        candidates.into_iter().map(|own| own.into_iter().map(candidate).collect()).collect();
    let mut found = Relations::default();
    let mut seconds = vec![0.0; seeds.len()];
    let mut begun = 0;
    for end in STAGES {
        // For each case, its source and the candidate behind each step after the first.
        let mut owners: Vec<(usize, Vec<usize>)> = Vec::new();
        let mut cases: Vec<Vec<Step>> = Vec::new();
        for (source, own) in
            candidates.iter().enumerate().filter(|(source, _)| seconds[*source] < MOST_SECONDS || end <= STAGES[1])
        {
            for input in inputs[source].iter().take(end).skip(begun) {
                let step = |(at, Candidate { relation, is_rejected, .. }): (usize, &Candidate)| {
                    let compared = relation.equivalence == Equivalence::Value;
                    let target = index
                        .catalogue
                        .find(&relation.target)
                        .filter(|_| !is_rejected && (compared || end < STAGES[3]))?;
                    Some((at, Step { compared, ..relation.recipe.applied(input, target)?.into() }))
                };
                let (places, steps): (Vec<usize>, Vec<Step>) = own.iter().enumerate().filter_map(step).unzip();
                if !steps.is_empty() {
                    cases.push(std::iter::once(input.clone().into()).chain(steps).collect());
                    owners.push((source, places));
                }
            }
        }
        seconds.iter_mut().filter(|spent| **spent < MOST_SECONDS).for_each(|spent| *spent = 0.0);
        // After a death the source's other inputs wait for the next stage, which leaves the cause out.
        let runs = lab.cases(&cases, |dead, later| owners[dead].0 == owners[later].0)?;
        for (((source, places), steps), run) in owners.iter().zip(&cases).zip(runs) {
            seconds[*source] += if run.death.is_none() && begun > 0 { run.seconds } else { 0.0 };
            judge(&mut candidates[*source], places, &run);
            let returned = steps.iter().zip(&run.replies).filter(|(_, reply)| matches!(reply, Reply::Returned(_)));
            for (Step { call, .. }, _) in returned.skip(1).filter(|(step, _)| index.seeds(&step.call.api).is_empty()) {
                found.reached.entry(call.api.clone()).or_insert_with(|| call.clone());
            }
        }
        begun = end;
    }
    for (seeds, own) in seeds.iter().zip(candidates) {
        let kept = kept(own);
        found.by_source.extend((!kept.is_empty()).then(|| (seeds[0].api.clone(), kept)));
    }
    Ok(found)
}

fn judge(candidates: &mut [Candidate], places: &[usize], run: &CaseRun) {
    if let Some(at) = run.replies.len().checked_sub(1).filter(|_| run.death.is_some()) {
        candidates[places[at]].is_rejected = true;
    }
    let Some((Reply::Returned(_), replies)) = run.replies.split_first() else { return };
    for (at, reply) in places.iter().zip(replies) {
        let Candidate { relation, agreed, is_rejected } = &mut candidates[*at];
        match reply {
            Reply::Returned(result) => {
                relation.inputs += 1;
                *agreed += usize::from(result.agrees == Some(true));
                if result.agrees == Some(false) {
                    relation.equivalence = Equivalence::Status;
                }
            }
            // An in-place form cannot broadcast, and no API has every dtype.
            Reply::Raised(error) if !error.refuses_values() && error.name != "TypeError" => {}
            _ => *is_rejected = true,
        }
    }
}

/// The best surviving relation to each target.
fn kept(candidates: Vec<Candidate>) -> Vec<Relation> {
    let survivors = candidates.into_iter().filter(|candidate| !candidate.is_rejected && candidate.relation.inputs > 0);
    let settled = |Candidate { relation, agreed, .. }| match agreed == 0 {
        true => Relation { equivalence: Equivalence::Status, ..relation },
        false => relation,
    };
    let mut relations: Vec<Relation> = survivors.map(settled).collect();
    relations.sort_by_key(|relation| (relation.equivalence, relation.ground));
    let mut targets = HashSet::new();
    relations.retain(|relation| targets.insert(relation.target.clone()));
    relations
}
