//! Makes each sibling a harmless call that works, and the same call with the report's trigger.

use anyhow::Result;

use super::Search;
use crate::lab::Purpose;
use crate::model::{Api, Arg, Call, Form, Kind, Outcome, Tensor, Trial, Value};
use crate::synthesis::search::{Effort, Problem, solve};
use crate::synthesis::trigger::Trigger;
use crate::synthesis::{Draft, drafts};

/// A failing call, and one reading of what is wrong with it.
pub(super) struct Source<'a> {
    pub api: &'a Api,
    pub bad: Call,
    /// The same as `bad` if no harmless call was found, or if `bad` now works.
    pub control: Call,
    pub triggers: Vec<Trigger>,
}

#[derive(Clone)]
pub(super) struct Pair {
    pub control: Call,
    pub test: Call,
}

impl Pair {
    /// A sibling's other operands may have to keep the shape of the one that the trigger has reshaped, as a gradient must.
    fn with_shapes_in_step(&self) -> Self {
        let shapes = self
            .test
            .args
            .iter()
            .filter_map(|arg| Some((&self.control.value(&arg.name)?.tensor()?.shape, &arg.value.tensor()?.shape)));
        let changes: Vec<_> = shapes.filter(|(before, after)| before != after).collect();
        let test = self.test.map_tensors(&|tensor| match changes[..] {
            [(before, after)] if tensor.shape == *before => tensor.reshaped(after.clone()),
            _ => tensor.clone(),
        });
        Self { control: self.control.clone(), test }
    }
}

/// A sibling's pairs, the closest to the report first, or why it has none.
pub(super) type Rewritten = Result<Vec<Pair>, String>;

/// One source's arguments on one signature of one sibling.
struct Rewrite<'s, 'a> {
    sibling: usize,
    source: &'s Source<'s>,
    draft: Draft<'a>,
    /// The source's control on that signature.
    harmless: Call,
}

impl Search<'_> {
    /// Whether `api` can be given its required arguments and a trigger.
    pub(super) fn can_rewrite(&self, sources: &[Source], api: &Api) -> bool {
        !self.rewrites(sources, 0, api).is_empty()
    }

    fn rewrites<'s, 'a>(&self, sources: &'s [Source], sibling: usize, api: &'a Api) -> Vec<Rewrite<'s, 'a>> {
        let example = self.index.seeds(&api.name).first().map(|seed| &seed.call);
        let mut rewrites = Vec::new();
        for source in sources {
            let harmless = drafts(&source.control, source.api, api, example);
            for draft in drafts(&source.bad, source.api, api, example) {
                let takes_trigger = source.triggers.is_empty() || triggered(source, &draft, &draft.call).is_some();
                if let Some(control) =
                    harmless.iter().find(|control| takes_trigger && std::ptr::eq(control.signature, draft.signature))
                {
                    rewrites.push(Rewrite { sibling, source, harmless: control.call.clone(), draft });
                }
            }
        }
        rewrites
    }

    /// Controls come from the report's own arguments, repaired if need be, and from the sibling's
    /// seed where that fails.
    pub(super) fn rewritten(
        &self,
        trial: &Trial,
        sources: &[Source],
        siblings: &[&Api],
        effort: Effort,
    ) -> Result<Vec<Rewritten>> {
        let rewrites: Vec<Rewrite> =
            siblings.iter().enumerate().flat_map(|(at, api)| self.rewrites(sources, at, api)).collect();
        let problems: Vec<Problem> = rewrites.iter().map(Rewrite::problem).collect();
        let mut controls: Vec<Result<Call, Outcome>> =
            solve(self.lab, trial, &problems, effort)?.into_iter().map(|solution| solution.result).collect();

        let has_control = |sibling: usize| {
            rewrites.iter().zip(&controls).any(|(rewrite, control)| rewrite.sibling == sibling && control.is_ok())
        };
        let seed = |(at, rewrite): (usize, &Rewrite)| {
            let seed = self.index.seeds(&rewrite.draft.api.name).first().filter(|_| !has_control(rewrite.sibling))?;
            Some((at, Trial { repeated: false, ..trial.around(seed.call.clone()) }))
        };
        let (places, seeds): (Vec<usize>, Vec<Trial>) = rewrites.iter().enumerate().filter_map(seed).unzip();
        for ((at, seed), outcome) in places.into_iter().zip(&seeds).zip(self.lab.outcomes(&seeds, Purpose::Search)?) {
            if outcome == Outcome::Returned {
                controls[at] = Ok(seed.focus.clone());
            }
        }

        let for_sibling = |sibling: usize| {
            let own = || rewrites.iter().zip(&controls).filter(|(rewrite, _)| rewrite.sibling == sibling);
            let Some(first) = own().find_map(|(_, control)| control.as_ref().ok()) else {
                return Err(match own().find_map(|(_, control)| control.as_ref().err()) {
                    Some(outcome) => format!("its control fails: {outcome}"),
                    None => "it takes nothing like the trigger".to_owned(),
                });
            };
            let transplanted = own().filter_map(|(rewrite, control)| {
                let control = control.as_ref().ok()?;
                Some(Pair { test: triggered(rewrite.source, &rewrite.draft, control)?, control: control.clone() })
            });
            // Repair may have removed something that the bug needs, so the plain rewrite is tried too.
            let plain = own().map(|(rewrite, _)| Pair { control: first.clone(), test: rewrite.draft.call.clone() });
            let mut pairs: Vec<Pair> = Vec::new();
            let transplanted: Vec<Pair> = transplanted.collect();
            let in_step = Vec::from_iter(transplanted.iter().take(2).map(Pair::with_shapes_in_step));
            for pair in transplanted.into_iter().chain(in_step).chain(plain) {
                pairs.extend(pairs.iter().all(|earlier| earlier.test != pair.test).then_some(pair));
            }
            Ok(pairs)
        };
        Ok((0..siblings.len()).map(for_sibling).collect())
    }
}

impl<'a> Rewrite<'_, 'a> {
    fn problem(&self) -> Problem<'a> {
        let keep =
            self.source.triggers.iter().filter_map(|trigger| Some(self.draft.route(&trigger.argument)?.name.clone()));
        Problem { start: self.harmless.clone(), signature: Some(self.draft.signature), keep: keep.collect() }
    }
}

/// `control` with the source's triggers on the parameters that `draft` sends them to.
fn triggered(source: &Source, draft: &Draft, control: &Call) -> Option<Call> {
    let mut test = None;
    for trigger in &source.triggers {
        let current = test.as_ref().unwrap_or(control);
        if let Some(param) = draft.route(&trigger.argument) {
            // With no harmless value to compare, the draft's is at least of the right rank.
            let value = match (&trigger.harmless, current.value(&param.name), draft.call.value(&param.name)) {
                (None, _, Some(fitted)) | (_, None, Some(fitted)) => fitted.clone(),
                (_, harmless, _) => trigger.applied_to(harmless),
            };
            test = Some(draft.with(current, param, value));
        } else if let Some((dtype, param)) = trigger.dtype().zip(draft.params_of_kind(Kind::Dtype).next()) {
            test = Some(draft.with(current, param, Value::Dtype(dtype.to_owned())));
        }
    }
    // Few signatures list the `out` that nearly every function takes.
    let is_unrouted =
        |arg: &&Arg| arg.name == "out" && draft.api.form == Form::Function && draft.route("out").is_none();
    let Some(out) = source.bad.args.iter().find(is_unrouted) else { return test };
    let is_trigger = source.triggers.iter().any(|trigger| trigger.argument == "out");
    let test = test.or(is_trigger.then(|| control.clone()))?;
    // No function takes an `out` while it tracks a gradient.
    let mut test = test.map_tensors(&|tensor| Tensor { requires_grad: false, ..tensor.clone() });
    test.args.push(out.clone());
    Some(test)
}
