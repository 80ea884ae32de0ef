//! Citadel's method: carry a bug's trigger to similar APIs.

mod candidates;
mod carried;
mod compiled;
mod engine;
mod family;
mod plan;
mod rewrite;
mod sources;
mod suspects;
mod vary;
mod weigh;

use anyhow::Result;

pub(crate) use family::Family;
pub(crate) use suspects::Suspect;

use crate::config::HuntConfig;
use crate::index::Index;
use crate::lab::Lab;
use crate::model::{Case, Sibling, Symptom, Trial};
use crate::reproduce::{Examiner, Tools};
use crate::triage::Rules;

/// A release with its index.
pub(crate) struct Hunter<'a> {
    pub lab: &'a Lab,
    /// An earlier release, for the `release` witness.
    pub base: Option<&'a Lab>,
    pub index: &'a Index,
    pub rules: &'a Rules,
    pub config: &'a HuntConfig,
}

/// The search for one culprit's siblings.
struct Search<'a> {
    examiner: Examiner<'a>,
    index: &'a Index,
    /// APIs that are known to have the fault, and so are not tried.
    known: &'a [String],
}

impl<'a> std::ops::Deref for Search<'a> {
    type Target = Examiner<'a>;

    fn deref(&self) -> &Examiner<'a> {
        &self.examiner
    }
}

impl<'a> Hunter<'a> {
    fn search(&self, case: &'a Case, known: &'a [String]) -> Search<'a> {
        let Self { lab, base, index, rules, config } = *self;
        Search {
            examiner: Tools { lab, base, catalogue: &index.catalogue, rules, config, starts_compilers: true }
                .examiner(case),
            index,
            known,
        }
    }

    /// The siblings of `trial`'s API. `fault` is what it shows and the particulars, if it still does.
    pub(crate) fn family(
        &self,
        case: &Case,
        trial: &Trial,
        fault: Option<(&Symptom, &str)>,
        known: &[String],
    ) -> Result<Family> {
        let mut family = self.search(case, known).family(trial, fault)?;
        self.rate(&trial.focus.api, &mut family.siblings);
        Ok(family)
    }

    /// Gives each sibling its similarity to `culprit`.
    fn rate(&self, culprit: &str, siblings: &mut [Sibling]) {
        let catalogue = &self.index.catalogue;
        let Some(culprit) = catalogue.find(culprit).filter(|_| !siblings.is_empty()) else { return };
        let apis: Vec<_> = siblings.iter().filter_map(|sibling| catalogue.find(&sibling.api)).collect();
        let neighbours = self.index.neighbours_among(culprit, &apis);
        for sibling in siblings {
            let score = neighbours.iter().find(|near| near.api.name == sibling.api).map_or(1.0, |near| near.score);
            sibling.similarity = (score.min(1.0) * 100.0).round() / 100.0;
        }
    }
}
