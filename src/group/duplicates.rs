//! Which reports or findings may have one cause, with the evidence, for a person to judge.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};

use super::evidence::{Clue, are_apart, clues};
use crate::model::{Affected, Finding};

/// An umbrella of many reports need not be listed whole in each.
const MOST_LISTED: usize = 20;

struct Holder<T> {
    name: T,
    stack: Vec<String>,
    /// Whether the newest release has the bug, where that is known.
    is_live: Option<bool>,
}

/// What shows each piece of evidence, by a name of the caller's choice.
pub(crate) struct Causes<T>(HashMap<u64, Vec<Holder<T>>>, RandomState);

impl<T: Clone + PartialEq> Causes<T> {
    pub(crate) fn new() -> Self {
        Self(HashMap::new(), RandomState::new())
    }

    fn clues(&self, finding: &Finding, affected: &Affected) -> Vec<(u64, String)> {
        let hashed = |Clue { key, why }| (self.1.hash_one((finding.framework.module(), key)), why);
        clues(&finding.symptom, affected).into_iter().map(hashed).collect()
    }

    /// `affected` is one of `finding`'s observations.
    pub(crate) fn add(&mut self, name: T, finding: &Finding, affected: &Affected, is_live: Option<bool>) {
        for (key, _) in self.clues(finding, affected) {
            self.0.entry(key).or_default().push(Holder { name: name.clone(), stack: affected.stack.clone(), is_live });
        }
    }

    /// The others that share evidence with `finding`'s culprit, each with the evidence. One fix would have mended
    /// both, so what is fixed is no duplicate of what is live.
    pub(crate) fn duplicates(&self, own: &T, finding: &Finding, is_live: Option<bool>) -> Vec<(T, String)> {
        let mut found: Vec<(T, String)> = Vec::new();
        let Some(culprit) = finding.affected.first() else { return found };
        for (key, why) in self.clues(finding, culprit) {
            for Holder { name, stack, is_live: theirs } in self.0.get(&key).into_iter().flatten() {
                let may_be = theirs.zip(is_live).is_none_or(|(a, b)| a == b) && !are_apart(stack, &culprit.stack);
                if found.len() == MOST_LISTED {
                    return found;
                } else if may_be && name != own && found.iter().all(|(known, _)| known != name) {
                    found.push((name.clone(), why.clone()));
                }
            }
        }
        found
    }
}
