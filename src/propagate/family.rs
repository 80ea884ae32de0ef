//! What the tests have shown of each sibling, and the family that follows from it. It runs nothing.

use anyhow::Result;

use super::weigh::Weight;
use crate::model::{Api, Sibling, Trial, Verdict};
use crate::reproduce::Hit;

/// With this many siblings raising the report's exception, and most of them, it is a rule.
const CONVENTION: usize = 6;

#[derive(Default)]
pub(crate) struct Family {
    pub siblings: Vec<Sibling>,
    pub hits: Vec<Hit>,
    /// The culprit's own.
    pub control: Option<Trial>,
    pub tests: usize,
    pub objections: usize,
}

impl Family {
    /// Drops all hits unless `stands` confirms the first.
    pub(crate) fn keep_if(&mut self, stands: impl Fn(&Hit, &Trial) -> Result<bool>) -> Result<()> {
        let first = self.hits.first().and_then(|hit| Some((hit, hit.affected.trial.as_ref()?)));
        if first.map(|(hit, trial)| stands(hit, trial)).transpose()? == Some(false) {
            self.hits.clear();
            for sibling in self.siblings.iter_mut().filter(|sibling| sibling.verdict == Verdict::Affected) {
                (sibling.verdict, sibling.reproducer) = (Verdict::Inconclusive, None);
                sibling.detail += ", but a new interpreter does not show the family's fault";
            }
        }
        Ok(())
    }
}

pub(super) struct Attempt<'a> {
    pub api: &'a Api,
    /// `None` until a test has had a say.
    pub verdict: Option<Verdict>,
    pub detail: String,
    pub hit: Option<Hit>,
    pub tests: usize,
    pub objections: usize,
}

impl<'a> Attempt<'a> {
    pub(super) fn new(api: &'a Api, detail: String) -> Self {
        Self { api, verdict: None, detail, hit: None, tests: 0, objections: 0 }
    }

    pub(super) fn note(&mut self, weight: &Weight) {
        self.tests += 1;
        match weight {
            Weight::Affected(..) => self.objections += 1,
            Weight::Doubt(why) => self.doubt(why.clone()),
            _ if self.verdict.is_some() => {}
            Weight::Unaffected(detail) => (self.verdict, self.detail) = (Some(Verdict::Unaffected), detail.clone()),
            Weight::Untested(why) | Weight::TooSlow(why) => self.detail.clone_from(why),
        }
    }

    pub(super) fn doubt(&mut self, why: String) {
        (self.verdict, self.detail, self.hit) = (Some(Verdict::Inconclusive), why, None);
    }

    fn raises(&self) -> bool {
        self.hit.as_ref().is_some_and(Hit::raises)
    }

    /// Whether APIs like it are worth trying. Many refuse an input in the same words, and rightly.
    pub(super) fn is_promising(&self) -> bool {
        self.hit.is_some() && !self.raises()
    }
}

/// If a program of several steps fails whatever stands in the culprit's place, the fault lies elsewhere in it.
pub(super) fn need_a_sound_one(attempts: &mut [Attempt]) {
    if attempts.iter().all(|attempt| attempt.verdict != Some(Verdict::Unaffected)) {
        for attempt in attempts.iter_mut().filter(|attempt| attempt.hit.is_some()) {
            attempt.doubt("the program fails with every API in this place".to_owned());
        }
    }
}

pub(super) fn concluded(attempts: Vec<Attempt>) -> Family {
    let raising = attempts.iter().filter(|attempt| attempt.raises()).count();
    let is_convention =
        raising >= CONVENTION && 2 * raising > attempts.iter().filter(|attempt| attempt.verdict.is_some()).count();
    let mut family = Family::default();
    for attempt in attempts {
        let is_expected = is_convention && attempt.raises();
        let Attempt { api, verdict, detail, mut hit, tests, objections, .. } = attempt;
        if let Some(hit) = hit.as_mut().filter(|_| is_expected) {
            hit.affected.set_aside = Some("most similar APIs reject this input in the same words".to_owned());
        }
        family.tests += tests;
        family.objections += objections;
        family.siblings.push(Sibling {
            api: api.name.clone(),
            aliases: api.aliases.clone(),
            private: api.private,
            similarity: 0.0,
            verdict: verdict.unwrap_or(Verdict::Inconclusive),
            detail,
            set_aside: hit.as_ref().and_then(|hit| hit.affected.set_aside.clone()),
            reproducer: hit.as_ref().map(|hit| hit.affected.reproducer.clone()),
        });
        family.hits.extend(hit);
    }
    family.siblings.sort_by_key(|sibling| sibling.verdict);
    family
}
