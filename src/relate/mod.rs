//! Which APIs of a release agree with each other (DeepREL's matcher, synthesiser and verifier).

mod candidates;
mod documented;
mod inputs;
mod verify;

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::index::Index;
use crate::lab::{Lab, parallel_map};
use crate::model::{Api, Call};
use crate::progress;
use crate::synthesis::Recipe;
use documented::Documented;

/// Part of the cached file's name.
const FORMAT: u32 = 1;
const MOST_ROUNDS: usize = 10;
/// Sources that share their children, and the work that an interruption can cost.
const SOURCES_PER_STEP: usize = 60;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Equivalence {
    /// The same result for every valid input.
    Value,
    /// The target accepts whatever the source does.
    Status,
}

/// Why a pair was tried. The first two promise that the APIs mean the same.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Ground {
    Documentation,
    /// The function, method, in-place, module or raw form of one operator.
    Form,
    Similarity,
    Context,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Relation {
    pub target: String,
    pub equivalence: Equivalence,
    pub ground: Ground,
    pub recipe: Recipe,
    /// The valid inputs that it held on.
    pub inputs: usize,
}

impl Relation {
    /// Whether a difference between the two is a fault, and not just news about them.
    pub(crate) fn is_promised(&self) -> bool {
        self.equivalence == Equivalence::Value && self.ground <= Ground::Form
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Relations {
    by_source: BTreeMap<String, Vec<Relation>>,
    /// Valid calls to the APIs that only a relation's candidate reached.
    reached: BTreeMap<String, Call>,
}

/// Verified pairs, without regard to direction.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize)]
pub(crate) struct Counts {
    /// With aliases folded.
    pub pairs: usize,
    pub value_pairs: usize,
    /// With each public name counted, as DeepREL's authors do.
    pub name_pairs: usize,
    pub apis_reached: usize,
}

/// The work that is left until the relations are whole.
pub(crate) struct Inference {
    documented: Option<Documented>,
    round: usize,
    /// The sources of this round, and those that it has reached for the next.
    waiting: Vec<String>,
    fresh: BTreeSet<String>,
}

impl Inference {
    /// Adds to `relations`, and begins no step after `until`. Returns whether they are whole.
    pub(crate) fn advance(
        &mut self,
        relations: &mut Relations,
        lab: &Lab,
        index: &Index,
        until: Option<Instant>,
    ) -> Result<bool> {
        let documented = match &self.documented {
            Some(documented) => documented,
            None => self.documented.insert(Documented::read(lab, index)?),
        };
        let (targets, until) =
            (index.operations(), until.map(|until| until.max(Instant::now() + Duration::from_millis(200))));
        while !self.waiting.is_empty() && self.round <= MOST_ROUNDS {
            let sources: Vec<&Api> = self.waiting.iter().filter_map(|api| index.catalogue.find(api)).collect();
            let bar = until
                .is_none()
                .then(|| progress::bar(&format!("verifying relations, round {}", self.round), Some(sources.len())));
            let step = |sources: &[&Api]| {
                let seeds: Vec<Vec<&Call>> = sources.iter().map(|api| relations.seeds(index, &api.name)).collect();
                let candidates =
                    |(api, seeds): (&&Api, &Vec<&Call>)| candidates::of(index, documented, &targets, api, seeds);
                let work = || verify::verify(lab, index, &seeds, sources.iter().zip(&seeds).map(candidates).collect());
                let done = index.step("relate", &(FORMAT, targets.len(), &seeds), work);
                done.inspect(|_| bar.iter().for_each(|bar| bar.inc(sources.len() as u64)))
            };
            let steps =
                sources.chunks(SOURCES_PER_STEP).take_while(|_| until.is_none_or(|until| Instant::now() < until));
            for Relations { by_source, reached } in parallel_map(steps, lab.workers(), step)? {
                self.waiting.drain(..SOURCES_PER_STEP.min(self.waiting.len()));
                relations.by_source.extend(by_source);
                for (api, call) in reached {
                    relations.reached.entry(api).or_insert_with_key(|api| {
                        self.fresh.insert(api.clone());
                        call
                    });
                }
            }
            if !self.waiting.is_empty() {
                return Ok(false);
            }
            (self.waiting, self.round) = (std::mem::take(&mut self.fresh).into_iter().collect(), self.round + 1);
        }
        index.cache(&format!("relations{FORMAT}"), relations).map(|()| true)
    }
}

impl Relations {
    /// The relations among the APIs in the index's scope, inferred first if they are not cached.
    pub(crate) fn open(lab: &Lab, index: &Index) -> Result<Self> {
        let (mut relations, inference) = Self::so_far(index);
        if let Some(mut inference) = inference {
            tracing::info!("inferring relations for {}; this happens once, and resumes if interrupted", lab.release);
            inference.advance(&mut relations, lab, index, None)?;
        }
        Ok(relations)
    }

    /// The cached relations, or none and the work that gives them, public APIs first.
    pub(crate) fn so_far(index: &Index) -> (Self, Option<Inference>) {
        if let Some(whole) = index.cached(&format!("relations{FORMAT}")) {
            return (whole, None);
        }
        let mut sources = index.operations();
        sources.retain(|api| !index.seeds(&api.name).is_empty());
        sources.sort_by_key(|api| api.private);
        let waiting = sources.into_iter().map(|api| api.name.clone()).collect();
        (Self::default(), Some(Inference { documented: None, round: 1, waiting, fresh: BTreeSet::new() }))
    }

    /// The relations that take `api`'s inputs, the strongest first.
    pub(crate) fn of(&self, api: &str) -> &[Relation] {
        self.by_source.get(api).map_or(&[], Vec::as_slice)
    }

    /// Every relation, with its source.
    pub(crate) fn all(&self) -> impl Iterator<Item = (&str, &Relation)> {
        self.by_source
            .iter()
            .flat_map(|(source, relations)| relations.iter().map(move |relation| (&**source, relation)))
    }

    /// Valid calls to `api`, from the index or from a relation.
    pub(crate) fn seeds<'s>(&'s self, index: &'s Index, api: &str) -> Vec<&'s Call> {
        index.seeds(api).iter().map(|seed| &seed.call).chain(self.reached.get(api)).collect()
    }

    pub(crate) fn counts(&self, index: &Index) -> Counts {
        let mut pairs: BTreeMap<[&str; 2], bool> = BTreeMap::new();
        for (source, Relation { target, equivalence, .. }) in self.all() {
            *pairs.entry([source.min(target), source.max(target)]).or_default() |= *equivalence == Equivalence::Value;
        }
        let public = |name: &&str| !name.starts_with("torch.ops.");
        let names = |api: &str| index.catalogue.find(api).map_or(1, |api| api.names().filter(public).count().max(1));
        Counts {
            pairs: pairs.len(),
            value_pairs: pairs.values().filter(|is_value| **is_value).count(),
            name_pairs: pairs.keys().map(|[a, b]| names(a) * names(b)).sum(),
            apis_reached: self.reached.len(),
        }
    }
}
