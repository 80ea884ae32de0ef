//! What a campaign has learnt about one API, and the inputs that it gets next.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{DefaultHasher, Hash, Hasher};

use fastrand::Rng;
use serde::{Deserialize, Serialize};

use super::mutate::{Change, Input, Move, Mutator};
use super::oracle::Bond;
use crate::lab::protocol::Reply;
use crate::model::{Api, Call, Form};

/// These bound a subject's memory, however long a campaign runs.
const MOST_KEPT: usize = 12;
const MOST_KEPT_BYTES: usize = 4 << 10;
const MOST_REMEMBERED: usize = 400;
const MOST_MOVES: usize = 4;
/// Keeping a slower input would slow all that are made from it.
const SLOW_SECONDS: f64 = 0.02;
const SECONDS_PER_TURN: f64 = 0.1;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(super) struct Subject {
    pub turns: u64,
    /// The time that it has had, over how promising it was. The lowest goes next.
    pub served: f64,
    /// What its last turn took.
    pub seconds: f64,
    /// And each input of it.
    pub pace: f64,
    /// Its relations' records, by target.
    pub bonds: BTreeMap<String, Bond>,
    /// Valid mutants that reached a new outcome.
    kept: Vec<Packed>,
    outcomes: BTreeSet<u32>,
    probed: BTreeSet<u32>,
    records: BTreeMap<String, BTreeMap<Change, Record>>,
}

/// An input as JSON, in a tenth of the memory that its values take.
#[derive(Debug, Clone, Serialize, Deserialize)]
struct Packed(Box<str>);

impl Packed {
    fn of(input: &Input) -> Self {
        Self(serde_json::to_string(input).expect("plain data").as_str().into())
    }
}

/// How one move has fared: tries, and those that were valid, new and fatal.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
struct Record(f32, f32, f32, f32);

/// Whether `set` had room for `item`, and lacked it.
fn remember(set: &mut BTreeSet<u32>, item: impl Hash) -> bool {
    let mut hasher = DefaultHasher::new();
    item.hash(&mut hasher);
    set.len() < MOST_REMEMBERED && set.insert(hasher.finish() as u32)
}

impl Subject {
    /// How many inputs its next turn gets.
    pub(crate) fn appetite(&self, api: &Api) -> usize {
        match self.turns {
            // Building a Keras layer costs as much as a hundred calls.
            0 if api.name.starts_with("tf.") && api.form != Form::Function => 6,
            0 => 30,
            _ => ((SECONDS_PER_TURN / self.pace) as usize).clamp(4, 80),
        }
    }

    /// `count` inputs, which the seeds themselves lead in the first turn.
    pub(crate) fn inputs(&self, mutator: &Mutator, seeds: &[&Call], count: usize, rng: &mut Rng) -> Vec<Input> {
        let seed = |(seed, call): (usize, &&Call)| Input { call: (*call).clone(), seed, moves: Vec::new() };
        let seeds: Vec<Input> = seeds.iter().enumerate().map(seed).collect();
        let mut inputs = if self.turns == 0 { seeds.clone() } else { Vec::new() };
        let kept: Vec<Input> = self.kept.iter().filter_map(|kept| serde_json::from_str(&kept.0).ok()).collect();
        let is_wanted = |chosen: &Move, rng: &mut Rng| rng.f32() < self.appeal(chosen);
        for _ in 0..30 * count {
            let kept = rng.choice(&kept).filter(|kept| kept.seed < seeds.len() && rng.bool());
            let Some(parent) = kept.or_else(|| rng.choice(&seeds)).filter(|_| inputs.len() < count) else { break };
            let Some(mut input) = mutator.mutated(parent, rng, is_wanted) else { continue };
            // A kernel is often chosen by the operands' layouts alone, and then trusts that of `out`.
            if input.moves.last().is_some_and(|made| made.change == Change::Out) && rng.bool() {
                let is_of_out = |made: &Move, _: &mut Rng| made.argument == "out" && made.change == Change::Sparse;
                input = (0..200).find_map(|_| mutator.mutated(&input, rng, is_of_out)).unwrap_or(input);
            }
            // Some faults need two things wrong at once, of which either alone is refused.
            for _ in 0..if rng.u8(..5) == 0 { 3 } else { 0 } {
                if let Some(further) = mutator.mutated(&input, rng, is_wanted) {
                    input = further;
                    break;
                }
            }
            inputs.push(input);
        }
        inputs
    }

    /// The chance of making a move that was drawn.
    fn appeal(&self, chosen: &Move) -> f32 {
        let record = self.records.get(&chosen.argument).and_then(|changes| changes.get(&chosen.change));
        let Record(tried, valid, new, fatal) = record.copied().unwrap_or_default();
        let promise = (0.5 * valid + new + 1.0) / (tried + 1.0);
        // It killed the process; what that shows is known.
        if fatal >= 1.0 { 0.0 } else { promise.max(0.1) }
    }

    /// Takes in how the API answered `input`; `None` is a death. Returns whether that was news.
    pub(crate) fn learn(&mut self, input: &Input, reply: Option<&Reply>, seconds: f64, rng: &mut Rng) -> bool {
        let last = input.moves.last();
        let is_new = match reply {
            Some(Reply::Returned(result)) => {
                remember(&mut self.outcomes, (last, &result.dtype, result.shape.len(), result.shape.contains(&0)))
            }
            Some(Reply::Raised(error)) => {
                let words: String = error.message.chars().filter(|c| c.is_alphabetic()).take(28).collect();
                error.name != "TypeError" && remember(&mut self.outcomes, words)
            }
            _ => false,
        };
        let is_valid = matches!(reply, Some(Reply::Returned(_)));
        for (at, made) in input.moves.iter().rev().enumerate() {
            let record = self.records.entry(made.argument.clone()).or_default().entry(made.change).or_default();
            if at == 0 {
                record.0 += 1.0;
                record.1 += f32::from(is_valid);
                record.2 += f32::from(is_new);
            }
            // A move that came with others shares the blame.
            record.3 += if reply.is_none() { 1.0 / input.moves.len() as f32 } else { 0.0 };
        }
        if is_new && is_valid && (1..MOST_MOVES).contains(&input.moves.len()) && seconds < SLOW_SECONDS {
            self.keep(Packed::of(input), rng);
        }
        is_new
    }

    pub(super) fn forget_deaths(&mut self) {
        self.records.values_mut().flat_map(BTreeMap::values_mut).for_each(|record| record.3 = 0.0);
    }

    fn keep(&mut self, input: Packed, rng: &mut Rng) {
        if input.0.len() > MOST_KEPT_BYTES {
            return;
        } else if self.kept.len() == MOST_KEPT {
            self.kept.swap_remove(rng.usize(..MOST_KEPT));
        }
        self.kept.push(input);
    }

    /// Whether this is the first time that `question` is asked.
    pub(crate) fn is_unasked(&mut self, question: impl Hash) -> bool {
        remember(&mut self.probed, question)
    }
}
