//! Chooses the APIs that a fault is carried to.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use super::Search;
use super::rewrite::Source;
use crate::frameworks::operators::key;
use crate::index::Ranking;
use crate::model::{Api, Form, Trial};
use crate::pattern;
use crate::reproduce::plain;

/// How far down a ranking to look for APIs that can take the trigger.
pub(super) const MOST_CONSIDERED: usize = 300;
/// What a shared lowering adds to a similarity from 0 to 1.
const LOWERING_WEIGHT: f32 = 0.4;

/// What the culprit's own call was seen to run.
#[derive(Default)]
pub(super) struct Seen {
    entered: Option<BTreeSet<String>>,
    /// For each API of the catalogue, how alike a compiler treats it.
    lowered_alike: Option<Vec<f32>>,
}

impl<'a> Search<'a> {
    pub(super) fn seen(&self, trial: &Trial, culprit: &Source) -> Result<Seen> {
        Ok(match trial {
            // A compiler runs none of the native kernels.
            _ if trial.compiles() => {
                Seen { entered: None, lowered_alike: Some(self.index.lowered_alike(self.lab, &trial.focus)?) }
            }
            _ if !trial.setup.is_data() => Seen::default(),
            _ => {
                let alone = if trial.check.is_some() { plain(trial) } else { trial.clone() };
                Seen { entered: Some(self.index.trace(self.lab, &alone, &culprit.control)?), lowered_alike: None }
            }
        })
    }

    /// The APIs that the report names, up to `most_named`, then those nearest to `centres`.
    pub(super) fn ranked(&self, centres: &[&Api], seen: &Seen, most_named: usize) -> Vec<&'a Api> {
        let catalogue = &self.index.catalogue;
        // A title often leaves out the namespace.
        let bare = pattern!(r"\b[a-z]\w*_\w+").find_iter(self.case.quoted.lines().next().unwrap_or(""));
        let homes = self.case.framework.profile().usual_namespaces;
        let in_title = bare.flat_map(|word| homes.iter().map(move |home| format!("{home}.{}", word.as_str())));
        let named = in_title.chain(self.case.named.iter().cloned()).filter_map(|name| catalogue.find(&name));
        let mut scores: BTreeMap<&str, f32> = named.take(most_named).map(|api| (api.name.as_str(), 1.0)).collect();
        for centre in centres {
            scores.insert(&centre.name, 1.0);
            for near in self.index.neighbours(centre, seen.entered.as_ref(), Ranking::All) {
                let lowered = seen
                    .lowered_alike
                    .as_ref()
                    .zip(catalogue.position(&near.api.name))
                    .map_or(0.0, |(all, at)| all[at]);
                let score = scores.entry(&near.api.name).or_default();
                *score = score.max(near.score + LOWERING_WEIGHT * lowered);
            }
        }
        let mut ranked = Vec::from_iter(scores);
        ranked.sort_by(|a, b| b.1.total_cmp(&a.1));
        ranked.truncate(MOST_CONSIDERED + 5 * self.config.distant);
        // The framework's own test operators fail on purpose.
        ranked.retain(|(name, _)| !name.contains("._test_") && self.known.iter().all(|known| known != name));
        ranked.into_iter().filter_map(|(name, _)| catalogue.find(name)).collect()
    }
}

/// An operator's main form. The others are tried once it is affected.
pub(super) fn is_main_form(api: &Api) -> bool {
    api.form == Form::Function && !pattern!(r"_$|\._\w+$|\.(ops|raw_ops|ao|compat|masked|keras)\.").is_match(&api.name)
}

/// The main form of each operator, and every form of the culprit's. The others are tried once it is affected.
pub(super) fn one_form_each<'a>(ranked: &[&'a Api], culprit: &str) -> Vec<&'a Api> {
    let keyed: Vec<(String, &Api)> = ranked.iter().take(MOST_CONSIDERED).map(|api| (key(&api.name), *api)).collect();
    let (own, mut seen) = (key(culprit), BTreeSet::new());
    let main = |operator: &String| {
        keyed.iter().find(|(other, api)| other == operator && is_main_form(api)).map(|(_, api)| *api)
    };
    let form = |(operator, api): &(String, &'a Api)| match *operator == own {
        true => Some(*api),
        false => seen.insert(operator.clone()).then(|| main(operator).unwrap_or(api)),
    };
    keyed.iter().filter_map(form).collect()
}
