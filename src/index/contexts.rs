//! What each API's calls enter, and how much two such sets overlap.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde::{Deserialize, Serialize};

use super::groups::without_rank;

/// Native functions, or operators and kernels, by name.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(super) struct Contexts {
    /// Sorted.
    pub functions: Vec<String>,
    /// For each function, the one that stands for its static group.
    pub leaders: Vec<u32>,
    /// For each API of the catalogue, its functions.
    pub entered: Vec<Vec<u32>>,
}

impl Contexts {
    pub(crate) fn new(entered: &[BTreeSet<String>]) -> Self {
        let functions: BTreeSet<&String> = entered.iter().flatten().collect();
        let ids: BTreeMap<&String, u32> = functions.iter().copied().zip(0..).collect();
        Self {
            entered: entered.iter().map(|names| names.iter().map(|name| ids[name]).collect()).collect(),
            leaders: (0..functions.len() as u32).collect(),
            functions: functions.into_iter().cloned().collect(),
        }
    }

    /// Each API that has a function which `is_meant`, with the first such.
    pub(crate) fn holding(&self, is_meant: impl Fn(&str) -> bool) -> Vec<(usize, String)> {
        let meant: Vec<bool> = self.functions.iter().map(|name| is_meant(name)).collect();
        let first =
            |ids: &Vec<u32>| ids.iter().find(|id| meant[**id as usize]).map(|id| self.functions[*id as usize].clone());
        self.entered.iter().enumerate().filter_map(|(at, ids)| Some((at, first(ids)?))).collect()
    }

    pub(crate) fn ids<'n>(&self, names: impl IntoIterator<Item = &'n String>) -> Vec<u32> {
        names.into_iter().filter_map(|name| Some(self.functions.binary_search(name).ok()? as u32)).collect()
    }
}

/// Weighted Jaccard over contexts, where a function weighs less the more APIs enter it.
pub(super) struct Overlap {
    /// What each function counts as.
    terms: Vec<u32>,
    weights: Vec<f32>,
    sets: Vec<Set>,
}

#[derive(Debug, Default)]
pub(super) struct Set {
    terms: Vec<u32>,
    weight: f32,
}

impl Overlap {
    pub(crate) fn new(contexts: &Contexts, grouped: bool) -> Self {
        let mut first: HashMap<String, u32> = HashMap::new();
        let term = |(name, id): (&String, u32)| {
            *first.entry(without_rank(name)).or_insert(if grouped { contexts.leaders[id as usize] } else { id })
        };
        let terms: Vec<u32> = contexts.functions.iter().zip(0..).map(term).collect();
        let mut overlap = Self { weights: vec![0.0; terms.len()], terms, sets: Vec::new() };
        let mut holders = vec![0f32; overlap.terms.len()];
        contexts.entered.iter().flat_map(|ids| overlap.set(ids).terms).for_each(|term| holders[term as usize] += 1.0);
        let traced = contexts.entered.iter().filter(|ids| !ids.is_empty()).count() as f32;
        overlap.weights = holders.into_iter().map(|count| ((traced + 1.0) / count.max(1.0)).ln().powi(2)).collect();
        overlap.sets = contexts.entered.iter().map(|ids| overlap.set(ids)).collect();
        overlap
    }

    pub(crate) fn set(&self, functions: &[u32]) -> Set {
        let terms: BTreeSet<u32> = functions.iter().map(|id| self.terms[*id as usize]).collect();
        Set { weight: terms.iter().map(|term| self.weights[*term as usize]).sum(), terms: Vec::from_iter(terms) }
    }

    pub(crate) fn of_api(&self, api: usize) -> &Set {
        &self.sets[api]
    }

    fn common_weight(&self, a: &Set, b: &Set) -> f32 {
        let shared = a.terms.iter().filter(|term| b.terms.binary_search(term).is_ok());
        shared.fold(0.0, |sum, term| sum + self.weights[*term as usize])
    }

    pub(crate) fn jaccard(&self, a: &Set, b: &Set) -> f32 {
        let shared = self.common_weight(a, b);
        (shared / (a.weight + b.weight - shared).max(f32::EPSILON)).min(1.0)
    }

    /// The share of `part` that is in `whole`.
    pub(crate) fn share_in(&self, part: &Set, whole: &Set) -> f32 {
        (self.common_weight(part, whole) / part.weight.max(f32::EPSILON)).min(1.0)
    }

    /// The functions of `ours` that `theirs` also enters or has an analogue of, the rarest first.
    pub(crate) fn shared(&self, ours: &[u32], theirs: &[u32]) -> Vec<(u32, u32)> {
        let term = |id: &u32| self.terms[*id as usize];
        let partner = |id: &u32| {
            theirs.iter().find(|other| *other == id).or_else(|| theirs.iter().find(|other| term(other) == term(id)))
        };
        let mut pairs: Vec<(u32, u32)> = ours.iter().filter_map(|id| Some((*id, *partner(id)?))).collect();
        pairs.sort_by(|a, b| self.weights[term(&b.0) as usize].total_cmp(&self.weights[term(&a.0) as usize]));
        pairs
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn contexts(apis: &[&str]) -> Contexts {
        Contexts::new(&apis.iter().map(|names| names.split(' ').map(str::to_owned).collect()).collect::<Vec<_>>())
    }

    fn similarity(contexts: &Contexts, grouped: bool, a: usize, b: usize) -> f32 {
        let overlap = Overlap::new(contexts, grouped);
        overlap.jaccard(overlap.of_api(a), overlap.of_api(b))
    }

    #[test]
    fn a_function_that_every_api_enters_counts_for_little() {
        let contexts = contexts(&["alloc pool2d", "alloc pool3d", "alloc sin", "alloc cos"]);
        assert_eq!(similarity(&contexts, true, 0, 1), 1.0);
        assert!(similarity(&contexts, true, 0, 2) < 0.05);
    }

    #[test]
    fn a_static_group_counts_as_one_function() {
        let mut contexts = contexts(&["cos", "sin", "pool"]);
        let [cos, sin] = contexts.ids(&["cos".to_owned(), "sin".to_owned()])[..] else { panic!() };
        contexts.leaders[sin as usize] = cos;
        assert_eq!(similarity(&contexts, true, 0, 1), 1.0);
        assert_eq!(similarity(&contexts, false, 0, 1), 0.0);
    }
}
