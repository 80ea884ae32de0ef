//! The static analyser: native functions that take the same types and call the same functions
//! count as one.

use std::collections::{BTreeSet, HashMap};

use crate::lab::native::Anatomy;
use crate::pattern;

/// Citadel's threshold, for argument types and for callees alike.
const ALIKE: f64 = 0.8;
/// Functions that call next to nothing all look the same.
const FEWEST_CALLEES: usize = 2;

/// A name with 1d, 2d and 3d made one.
pub(super) fn without_rank(name: &str) -> String {
    pattern!(r"_?[1-3][dD]").replace_all(name, "").into_owned()
}

/// For each function, the first one in its group. Each is compared with a group's first member
/// only, so that a chain of near matches does not join functions that are far apart.
pub(super) fn leaders(anatomies: &[Anatomy]) -> Vec<usize> {
    let mut ids: HashMap<String, u32> = HashMap::new();
    let mut numbered = |names: &mut dyn Iterator<Item = String>| -> BTreeSet<u32> {
        names
            .map(|name| {
                let next = ids.len() as u32;
                *ids.entry(name).or_insert(next)
            })
            .collect()
    };
    // Error paths and reference counting are in every function, and say nothing of its work.
    let is_plumbing = pattern!(
        r"^(std::|c10::(detail|intrusive_ptr|str|impl)|absl::|tsl::|__|_Unwind|operator |mem\w+$|strlen)|CtxFailure|CheckNotInComputeAsync|errors::|::~"
    );
    let sets: Vec<_> = (anatomies.iter())
        .map(|anatomy| {
            let callees = &mut anatomy
                .callees
                .iter()
                .filter(|callee| !is_plumbing.is_match(callee))
                .map(|callee| without_rank(callee));
            (numbered(&mut anatomy.argument_types.iter().cloned()), numbered(callees))
        })
        .collect();
    let mut known: Vec<usize> = Vec::new();
    let leader = |at: usize| {
        let (types, callees) = &sets[at];
        if callees.len() < FEWEST_CALLEES {
            return at;
        }
        let found = known
            .iter()
            .copied()
            .find(|other| are_alike(callees, &sets[*other].1) && are_alike(types, &sets[*other].0));
        known.extend(found.is_none().then_some(at));
        found.unwrap_or(at)
    };
    (0..sets.len()).map(leader).collect()
}

fn are_alike(a: &BTreeSet<u32>, b: &BTreeSet<u32>) -> bool {
    let (smaller, larger) = (a.len().min(b.len()) as f64, a.len().max(b.len()) as f64);
    let shared = || a.intersection(b).count() as f64;
    a == b || (smaller > ALIKE * larger && shared() > ALIKE * (smaller + larger - shared()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn anatomy(types: &str, callees: &str) -> Anatomy {
        let set = |words: &str| words.split(' ').map(str::to_owned).collect();
        Anatomy { argument_types: set(types), callees: set(callees) }
    }

    #[test]
    fn functions_group_only_if_types_and_callees_both_agree() {
        let functions = [
            anatomy("Tensor long", "check convolve2d"),
            anatomy("Tensor long", "check convolve3d std::string::append"),
            anatomy("Tensor double", "check convolve2d"),
            anatomy("Tensor long", "check pool"),
            anatomy("Tensor", "check"),
            anatomy("Tensor", "check"),
        ];
        assert_eq!(leaders(&functions), [0, 0, 2, 3, 4, 5]);
    }
}
