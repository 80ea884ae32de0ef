//! Chooses the culprit's siblings, and judges each against its control.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use super::rewrite::{Pair, Source};
use super::{Chase, Hit};
use crate::index::Ranking;
use crate::lab::{Care, parallel_map};
use crate::model::{Api, Claim, Follow, Outcome, Setup, Sibling, Symptom, Trial, Verdict};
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
pub(super) struct Family {
    pub siblings: Vec<Sibling>,
    pub hits: Vec<Hit>,
    /// The culprit's own.
    pub control: Option<Trial>,
}

struct Attempt<'a> {
    api: &'a Api,
    pairs: Vec<Pair>,
    /// `None` until a test has had a say.
    verdict: Option<Verdict>,
    detail: String,
    hit: Option<Hit>,
}

impl Attempt<'_> {
    fn raises(&self) -> bool {
        matches!(self.hit, Some(Hit { symptom: Symptom::Exception { .. }, .. }))
    }

    fn crashes(&self) -> bool {
        self.hit.is_some() && !self.raises()
    }
}

impl<'a> Chase<'a> {
    pub(super) fn family(&self, trial: &Trial) -> Result<Family> {
        let sources = self.sources(trial)?;
        let Some(culprit) = sources.first() else { return Ok(Family::default()) };
        let is_cheap = trial.setup == Setup::Values;
        let entered = is_cheap.then(|| self.index.trace(self.lab, trial, &culprit.control)).transpose()?;
        let count = if is_cheap { self.config.siblings } else { self.config.siblings.min(MOST_IN_PLACE) };
        let centres: Vec<&Api> = sources.iter().map(|source| source.api).collect();
        let candidates = self.candidates(&sources, &centres, entered.as_ref(), &[], count);
        let mut attempts = self.attempt(trial, &sources, &candidates, self.config.confirmations)?;

        let mut last = 0;
        while is_cheap && attempts.len() < self.config.widen_to && last < attempts.len() {
            if WIDENS_AT * attempts[last..].iter().filter(|attempt| attempt.crashes()).count() < attempts.len() - last {
                break;
            }
            last = attempts.len();
            let centres: Vec<&Api> =
                attempts.iter().filter(|attempt| attempt.crashes()).map(|attempt| attempt.api).collect();
            let more = self.candidates(&sources, &centres, None, &attempts, WIDENING.min(self.config.widen_to - last));
            // The fault has recurred often enough by now for one new interpreter each to do.
            attempts.extend(self.attempt(trial, &sources, &more, 1)?);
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
        let named = self.case.named.iter().filter_map(|name| self.index.catalogue.find(name));
        let mut scores: BTreeMap<&str, f32> = named.take(count / 4).map(|api| (api.name.as_str(), 1.0)).collect();
        for centre in centres {
            scores.insert(&centre.name, 1.0);
            for neighbour in self.index.neighbours(centre, entered, Ranking::All).iter().take(MOST_CONSIDERED) {
                let score = scores.entry(&neighbour.api.name).or_default();
                *score = score.max(neighbour.score);
            }
        }
        let mut ranked = Vec::from_iter(scores);
        ranked.sort_by(|a, b| b.1.total_cmp(&a.1));
        let is_new =
            |api: &&Api| api.name != sources[0].api.name && tried.iter().all(|attempt| attempt.api.name != api.name);
        let apis = ranked.into_iter().filter_map(|(name, _)| self.index.catalogue.find(name)).filter(is_new);
        apis.take(MOST_CONSIDERED).filter(|api| self.can_rewrite(sources, api)).take(count).collect()
    }

    fn attempt(
        &self,
        trial: &Trial,
        sources: &[Source],
        candidates: &[&'a Api],
        confirmations: u64,
    ) -> Result<Vec<Attempt<'a>>> {
        let mut attempts = Vec::new();
        for (api, rewritten) in candidates.iter().zip(self.rewritten(trial, sources, candidates)?) {
            let (pairs, detail) = rewritten.map_or_else(|why| (Vec::new(), why), |pairs| (pairs, String::new()));
            attempts.push(Attempt { api, pairs, verdict: None, detail, hit: None });
        }
        // In waves, since a test that crashes costs a child and the first is usually enough.
        for wave in 0..MOST_TESTS {
            let is_due = |attempt: &&mut Attempt| attempt.hit.is_none() && wave < attempt.pairs.len();
            let due: Vec<&mut Attempt> = attempts.iter_mut().filter(is_due).collect();
            let tests: Vec<Trial> = due.iter().map(|attempt| trial.around(attempt.pairs[wave].test.clone())).collect();
            let outcomes =
                self.lab.outcomes(&tests, if self.case.claim == Claim::Hang { Care::Patient } else { Care::Test })?;
            parallel_map(
                due.into_iter().zip(tests).zip(outcomes),
                self.lab.workers(),
                |((attempt, test), outcome)| {
                    tracing::debug!(call = ?crate::lab::snippet(&test).map(|snippet| (snippet.setup, snippet.steps)), %outcome, "test");
                    let Some(symptom) = self.objection(&test, &outcome)? else {
                        if attempt.verdict.is_none() {
                            attempt.verdict = matches!(outcome, Outcome::Returned | Outcome::Raised(_))
                                .then_some(Verdict::Unaffected);
                            attempt.detail = outcome.to_string();
                        }
                        return Ok(());
                    };
                    // With a forward pass that accepted the input, a refusal in the gradient is no check.
                    if script::is_deliberate(&symptom) && test.follow == Follow::Nothing {
                        attempt.verdict = Some(Verdict::Inconclusive);
                        attempt.detail = format!("the report's error, but it reads as a deliberate check: {outcome}");
                        return Ok(());
                    }
                    attempt.hit = self.confirmed(&attempt.api.name, Some(&test), &symptom, confirmations)?;
                    (attempt.verdict, attempt.detail) = match &mut attempt.hit {
                        Some(hit) => {
                            hit.affected.control = Some(test.around(attempt.pairs[wave].control.clone()));
                            (Some(Verdict::Affected), symptom.to_string())
                        }
                        None => (Some(Verdict::Inconclusive), format!("{symptom}, but not in new interpreters")),
                    };
                    Ok(())
                },
            )?;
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

fn concluded(attempts: Vec<Attempt>) -> Family {
    let raising = attempts.iter().filter(|attempt| attempt.raises()).count();
    let is_convention =
        raising >= CONVENTION && 2 * raising > attempts.iter().filter(|attempt| attempt.verdict.is_some()).count();
    let mut family = Family::default();
    for attempt in attempts {
        let is_expected = is_convention && attempt.raises();
        let Attempt { api, verdict, detail, hit, .. } = attempt;
        family.siblings.push(Sibling {
            api: api.name.clone(),
            aliases: api.aliases.clone(),
            private: api.private,
            verdict: verdict.unwrap_or(Verdict::Inconclusive),
            detail,
            set_aside: is_expected.then(|| "most similar APIs reject this input in the same words".to_owned()),
            reproducer: hit.as_ref().map(|hit| hit.affected.reproducer.clone()),
        });
        family.hits.extend(hit.filter(|_| !is_expected));
    }
    family.siblings.sort_by_key(|sibling| sibling.verdict);
    family
}
