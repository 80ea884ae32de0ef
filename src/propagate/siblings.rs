//! Chooses the culprit's siblings, and judges each against its control.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use super::Search;
use super::rewrite::{Pair, Source};
use crate::index::Ranking;
use crate::lab::{Care, parallel_map};
use crate::model::{Api, Claim, Follow, Limit, Outcome, Setup, Sibling, Symptom, Trial, Verdict};
use crate::reproduce::effort;
use crate::reproduce::{Hit, Role};
use crate::witness::script;

/// Each costs a run of the report's whole script, or several.
const MOST_IN_PLACE: usize = 8;
/// Tests that are run for one sibling.
const MOST_TESTS: usize = 6;
/// How far down a ranking to look for APIs that can take the trigger.
const MOST_CONSIDERED: usize = 300;
/// The search widens by this many siblings, while one in `WIDENS_AT` of the last ones crashed.
const WIDENING: usize = 20;
const WIDENS_AT: usize = 4;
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

pub(super) struct Attempt<'a> {
    pub api: &'a Api,
    pairs: Vec<Pair>,
    /// `None` until a test has had a say.
    pub verdict: Option<Verdict>,
    pub detail: String,
    pub hit: Option<Hit>,
    pub tests: usize,
    pub objections: usize,
}

impl<'a> Attempt<'a> {
    pub(crate) fn new(api: &'a Api, pairs: Vec<Pair>, detail: String) -> Self {
        Self { api, pairs, verdict: None, detail, hit: None, tests: 0, objections: 0 }
    }

    fn raises(&self) -> bool {
        self.hit.as_ref().is_some_and(Hit::raises)
    }

    fn crashes(&self) -> bool {
        self.hit.is_some() && !self.raises()
    }
}

impl<'a> Search<'a> {
    pub(super) fn family(&self, trial: &Trial) -> Result<Family> {
        let sources = self.sources(trial)?;
        let Some(culprit) = sources.first() else { return Ok(Family::default()) };
        let is_cheap = trial.setup == Setup::Values;
        let entered = is_cheap.then(|| self.index.trace(self.lab, trial, &culprit.control)).transpose()?;
        let count = if is_cheap { self.config.siblings } else { self.config.siblings.min(MOST_IN_PLACE) };
        let centres: Vec<&Api> = sources.iter().map(|source| source.api).collect();
        let candidates = self.candidates(&sources, &centres, entered.as_ref(), &[], count);
        let mut attempts = self.attempt(trial, &sources, &candidates, Role::Sibling)?;

        let mut last = 0;
        while is_cheap && attempts.len() < self.config.widen_to && last < attempts.len() {
            if WIDENS_AT * attempts[last..].iter().filter(|attempt| attempt.crashes()).count() < attempts.len() - last {
                break;
            }
            last = attempts.len();
            let centres: Vec<&Api> =
                attempts.iter().filter(|attempt| attempt.crashes()).map(|attempt| attempt.api).collect();
            let more = self.candidates(&sources, &centres, None, &attempts, WIDENING.min(self.config.widen_to - last));
            attempts.extend(self.attempt(trial, &sources, &more, Role::Straggler)?);
        }
        let control = (!culprit.triggers.is_empty()).then(|| trial.around(culprit.control.clone()));
        Ok(Family { control, ..concluded(attempts) })
    }

    /// The APIs nearest to any of `centres` that can take the trigger and are not `tried` yet.
    fn candidates(
        &self,
        sources: &[Source],
        centres: &[&Api],
        entered: Option<&BTreeSet<String>>,
        tried: &[Attempt],
        count: usize,
    ) -> Vec<&'a Api> {
        let is_new =
            |api: &&Api| api.name != sources[0].api.name && tried.iter().all(|attempt| attempt.api.name != api.name);
        let apis = self.ranked(centres, entered, count).into_iter().filter(is_new);
        apis.take(MOST_CONSIDERED).filter(|api| self.can_rewrite(sources, api)).take(count).collect()
    }

    /// The APIs that the report names, up to a quarter of `count`, then those nearest to `centres`.
    pub(super) fn ranked(&self, centres: &[&Api], entered: Option<&BTreeSet<String>>, count: usize) -> Vec<&'a Api> {
        let catalogue = &self.index.catalogue;
        // A title often leaves out the namespace.
        let bare = crate::pattern!(r"\b[a-z]\w*_\w+").find_iter(self.case.quoted.lines().next().unwrap_or(""));
        let in_title = bare.flat_map(|word| {
            ["torch", "torch.nn.functional", "tf", "tf.math", "tf.nn"].map(|home| format!("{home}.{}", word.as_str()))
        });
        let named = in_title.chain(self.case.named.iter().cloned()).filter_map(|name| catalogue.find(&name));
        let mut scores: BTreeMap<&str, f32> = named.take(count / 4).map(|api| (api.name.as_str(), 1.0)).collect();
        for centre in centres {
            scores.insert(&centre.name, 1.0);
            let neighbours = self.index.neighbours(centre, entered, Ranking::All);
            for neighbour in neighbours.iter().take(MOST_CONSIDERED + 5 * self.config.distant) {
                let score = scores.entry(&neighbour.api.name).or_default();
                *score = score.max(neighbour.score);
            }
        }
        let mut ranked = Vec::from_iter(scores);
        ranked.sort_by(|a, b| b.1.total_cmp(&a.1));
        // The framework's own test operators fail on purpose.
        ranked.retain(|(name, _)| !name.contains("._test_") && self.known.iter().all(|known| known != name));
        ranked.into_iter().filter_map(|(name, _)| self.index.catalogue.find(name)).collect()
    }

    fn attempt(
        &self,
        trial: &Trial,
        sources: &[Source],
        candidates: &[&'a Api],
        role: Role,
    ) -> Result<Vec<Attempt<'a>>> {
        let mut attempts = Vec::new();
        for (api, rewritten) in candidates.iter().zip(self.rewritten(trial, sources, candidates, effort(trial))?) {
            let (pairs, detail) = rewritten.map_or_else(|why| (Vec::new(), why), |pairs| (pairs, String::new()));
            attempts.push(Attempt::new(api, pairs, detail));
        }
        // In waves, since a test that crashes costs a child and the first is usually enough.
        for wave in 0..MOST_TESTS {
            let is_due = |attempt: &&mut Attempt| attempt.hit.is_none() && wave < attempt.pairs.len();
            let due: Vec<&mut Attempt> = attempts.iter_mut().filter(is_due).collect();
            let tests: Vec<Trial> = due.iter().map(|attempt| trial.around(attempt.pairs[wave].test.clone())).collect();
            let outcomes =
                self.lab.outcomes(&tests, if self.case.claim == Claim::Hang { Care::Patient } else { Care::Test })?;
            let objections = parallel_map(
                due.into_iter().zip(tests).zip(outcomes),
                self.lab.workers(),
                |((attempt, test), outcome)| {
                    tracing::debug!(call = ?crate::lab::snippet(&test).map(|snippet| (snippet.setup, snippet.steps)), %outcome, "test");
                    attempt.tests += 1;
                    let Some(symptom) = self.objection(&test, &outcome)? else {
                        if attempt.verdict.is_none() {
                            attempt.verdict = matches!(outcome, Outcome::Returned | Outcome::Raised(_))
                                .then_some(Verdict::Unaffected);
                            attempt.detail = outcome.to_string();
                        }
                        // Its other tests are as large.
                        if outcome == Outcome::Stopped(Limit::Time) {
                            attempt.pairs.truncate(wave + 1);
                        }
                        return Ok(None);
                    };
                    // With a forward pass that accepted the input, a refusal in the gradient is no check.
                    if script::is_deliberate(&symptom) && test.follow == Follow::Nothing {
                        attempt.verdict = Some(Verdict::Inconclusive);
                        attempt.detail = format!("the report's error, but it reads as a deliberate check: {outcome}");
                        return Ok(None);
                    }
                    attempt.objections += 1;
                    Ok(Some((attempt, (test, symptom))))
                },
            )?;
            let (objecting, raw): (Vec<_>, Vec<_>) = objections.into_iter().flatten().unzip();
            for ((attempt, (test, symptom)), hit) in
                objecting.into_iter().zip(&raw).zip(self.confirmed_all(&raw, role)?)
            {
                attempt.hit = hit;
                (attempt.verdict, attempt.detail) = match &mut attempt.hit {
                    Some(hit) => {
                        hit.affected.control = Some(test.around(attempt.pairs[wave].control.clone()));
                        (Some(Verdict::Affected), symptom.to_string())
                    }
                    None => (Some(Verdict::Inconclusive), format!("{symptom}, but not in new interpreters")),
                };
            }
        }
        Ok(attempts)
    }

    fn objection(&self, test: &Trial, outcome: &Outcome) -> Result<Option<Symptom>> {
        let symptom = self.judge.objection(outcome);
        if matches!(symptom, Some(Symptom::Exception { .. })) && test.follow == Follow::Backward {
            // The report is about a gradient; refusing the input outright is another matter.
            let forward = Trial { follow: Follow::Nothing, ..test.clone() };
            if self.lab.outcomes(&[forward], Care::Search)? != [Outcome::Returned] {
                return Ok(None);
            }
        }
        Ok(symptom)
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
