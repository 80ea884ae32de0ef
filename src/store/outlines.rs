//! The stored findings without their bulk, indexed so that a new one meets only those that it may match.

use std::collections::{BTreeSet, HashMap};

use anyhow::Result;

use crate::model::{Affected, Finding};

#[derive(Default)]
pub(super) struct Outlines {
    by_id: HashMap<String, Finding>,
    /// May still name a finding that is gone, or that has lost the clue.
    by_clue: HashMap<String, BTreeSet<String>>,
}

/// Two findings that match share one of these: an id, an API's name, or a crash's innermost frames.
fn clues(finding: &Finding) -> impl Iterator<Item = String> {
    let names = finding.affected.iter().flat_map(|affected| affected.aliases.iter().chain([&affected.api]));
    let places = finding.affected.iter().filter_map(|affected| Some(affected.crash_site()?.join("\n")));
    finding.ids().chain(names).cloned().chain(places)
}

impl Outlines {
    pub(crate) fn of(findings: impl Iterator<Item = Result<Finding>>) -> Result<Self> {
        let mut outlines = Self::default();
        for finding in findings {
            outlines.insert(&finding?);
        }
        Ok(outlines)
    }

    pub(crate) fn insert(&mut self, finding: &Finding) {
        for clue in clues(finding) {
            self.by_clue.entry(clue).or_default().insert(finding.id.clone());
        }
        // All that `Finding::matches` reads.
        let outline = |Affected { api, aliases, stack, .. }: &Affected| Affected {
            api: api.clone(),
            aliases: aliases.clone(),
            stack: stack.clone(),
            ..Affected::default()
        };
        let affected = finding.affected.iter().map(outline).collect();
        self.by_id.insert(finding.id.clone(), Finding { affected, ..finding.clone() });
    }

    pub(crate) fn remove(&mut self, id: &str) {
        self.by_id.remove(id);
    }

    /// The ids of those that match `finding`, in order.
    pub(crate) fn matching(&self, finding: &Finding) -> Vec<String> {
        self.with_any(clues(finding)).filter(|known| known.matches(finding)).map(|known| known.id.clone()).collect()
    }

    /// Whether `id` leads to a finding.
    pub(crate) fn has_id(&self, id: &str) -> bool {
        self.with_any([id.to_owned()]).flat_map(Finding::ids).any(|known| known == id)
    }

    fn with_any(&self, clues: impl IntoIterator<Item = String>) -> impl Iterator<Item = &Finding> {
        let ids: BTreeSet<&String> = clues.into_iter().filter_map(|clue| self.by_clue.get(&clue)).flatten().collect();
        ids.into_iter().filter_map(|id| self.by_id.get(id))
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::strategy::Strategy;

    use super::*;
    use crate::model::{Framework, Symptom};

    fn findings() -> impl Strategy<Value = Vec<Finding>> {
        let affected = ("[a-p]", vec("[a-p]", 0..2), vec("[fg]", 0..4)).prop_map(|(api, aliases, stack)| Affected {
            api,
            aliases,
            stack,
            ..Affected::default()
        });
        let finding = |(origin, affected): (String, _)| {
            Finding::new(Framework::Torch, Symptom::MemoryFault, &origin, "report", affected)
        };
        vec(("[a-z]", vec(affected, 1..3)).prop_map(finding), 2..10)
    }

    proptest::proptest! {
        #![proptest_config(proptest::test_runner::Config {
            rng_seed: proptest::test_runner::RngSeed::Fixed(1),
            failure_persistence: None,
            ..Default::default()
        })]

        #[test]
        fn the_index_finds_what_a_scan_finds(drawn in findings()) {
            let outlines = Outlines::of(drawn[1..].iter().cloned().map(Ok)).unwrap();
            let scanned = outlines.by_id.values().filter(|known| known.matches(&drawn[0]));
            let scanned: BTreeSet<String> = scanned.map(|known| known.id.clone()).collect();
            proptest::prop_assert_eq!(outlines.matching(&drawn[0]), Vec::from_iter(scanned));
        }
    }
}
