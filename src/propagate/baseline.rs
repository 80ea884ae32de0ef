//! Rewrites the baseline function of a performance report along with the API.

use std::collections::BTreeSet;

use anyhow::Result;

use super::Search;
use crate::index::Ranking;
use crate::model::{Answer, Api, Baseline, Call, Check, Form, Framework, Trial};
use crate::reproduce::with_baseline;
use crate::syntax::{Script, Span};
use crate::witness::elsewhere::answers;

/// APIs that are tried in place of each one that a baseline function calls.
const MOST_SUBSTITUTES: usize = 300;

impl Search<'_> {
    /// Each sibling's test under `model`'s check. Beside each test is its control.
    pub(super) fn tests_under(&self, model: &Trial, calls: &[(&Call, &Call)]) -> Result<Vec<Option<Trial>>> {
        let mut trials = self.refitted(model, calls)?;
        if let Some(check @ (Check::Time { baseline, .. } | Check::Peak { baseline: Some(baseline), .. })) =
            &model.check
            && matches!(baseline, Baseline::Function { .. })
        {
            let functions =
                self.rewritten_functions(model, baseline, &trials.iter().flatten().cloned().collect::<Vec<_>>())?;
            for (slot, function) in trials.iter_mut().filter(|slot| slot.is_some()).zip(functions) {
                let check = function.map(|function| with_baseline(check, |_| Some(function.clone())));
                *slot = slot.as_ref().zip(check).map(|(trial, check)| trial.checked_by(Some(check)));
            }
        }
        Ok(trials)
    }

    /// For each test, the report's function rewritten so that it does that test's work.
    fn rewritten_functions(
        &self,
        model: &Trial,
        baseline: &Baseline,
        tests: &[Trial],
    ) -> Result<Vec<Option<Baseline>>> {
        let Baseline::Function { source, name, arity } = baseline else { return Ok(vec![None; tests.len()]) };
        let script = Script::parse(source);
        let resolver = script.resolver();
        let catalogue = &self.index.catalogue;
        let called = |site: &crate::syntax::CallSite| {
            let path = resolver.resolve(site.dotted.as_deref()?)?;
            Some((site.callee.clone(), catalogue.find(&Framework::api_name(&path)?)?))
        };
        let sites: Vec<(Span, &Api)> = script.calls.iter().filter_map(called).collect();
        let with = |inner: &str, substitute: &str| {
            let edits = sites
                .iter()
                .filter(|(_, api)| api.name == inner)
                .map(|(span, _)| (span.clone(), substitute.to_owned()));
            Baseline::Function { source: script.edited(edits.collect()), name: name.clone(), arity: *arity }
        };
        let inner: BTreeSet<&str> = sites.iter().map(|(_, api)| api.name.as_str()).collect();
        if inner.contains(model.focus.api.as_str()) {
            return Ok(tests.iter().map(|test| Some(with(&model.focus.api, &test.focus.api))).collect());
        }
        // Nothing names the `minimum` that belongs to `cummin`, but only it gives the same values.
        let required = |api: &Api| {
            api.signatures.first().map(|signature| signature.params.iter().filter(|param| !param.optional).count())
        };
        let mut candidates = vec![baseline.clone()];
        for api in inner.iter().take(3).filter_map(|name| catalogue.find(name)) {
            let near = self.index.neighbours(api, None, Ranking::All).into_iter().map(|neighbour| neighbour.api);
            let fits = |other: &&Api| {
                other.form == Form::Function
                    && !other.private
                    && !other.name.ends_with('_')
                    && required(other) == required(api)
            };
            candidates.extend(near.filter(fits).take(MOST_SUBSTITUTES).map(|other| with(&api.name, &other.name)));
        }
        let small = |trial: &Trial| {
            trial.around(
                trial
                    .focus
                    .map_tensors(&|tensor| tensor.reshaped(tensor.shape.iter().map(|size| *size.min(&5)).collect())),
            )
        };
        let given = answers(self.lab, candidates.iter().map(|candidate| (small(model), Some(candidate.clone()))))?;
        let wanted = answers(self.lab, tests.iter().map(|test| (small(test), None)))?;
        let matching = |wanted: Option<Answer>| {
            given
                .iter()
                .position(|given| given.as_ref().zip(wanted.as_ref()).is_some_and(agree))
                .map(|at| candidates[at].clone())
        };
        Ok(wanted.into_iter().map(matching).collect())
    }
}

fn agree(answers: (&Answer, &Answer)) -> bool {
    let (Answer::Sample(size, ours), Answer::Sample(other_size, theirs)) = answers else { return false };
    let number = |text: &String| text.parse().unwrap_or(f64::NAN);
    size == other_size
        && ours.iter().map(number).zip(theirs.iter().map(number)).all(|(a, b)| (a - b).abs() <= 1e-3 * a.abs())
}
