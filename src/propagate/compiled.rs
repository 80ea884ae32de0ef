//! The engine's extra steps for tests that are compiled, each of which costs a thousand eager ones.

use anyhow::Result;

use super::Search;
use super::carried::{Carried, Objection, Test};
use super::family::Attempt;
use super::weigh::{Sought, Weight};
use crate::lab::{Purpose, parallel_map};
use crate::model::{Api, Arg, BugKind, Call, Kind, Outcome, Pass, Trial, Value};
use crate::pattern;
use crate::reproduce::Hit;
use crate::witness::{Opinion, consult, screen, shares_graphs};

/// The nearest tests that run alone, where a shared graph hides the fault.
const MOST_UNSHARED: usize = 10;

impl Search<'_> {
    /// For each sibling, its control in each mode that it has. Given an unknown mode, an API quotes those that it knows.
    pub(super) fn in_other_modes(&self, model: &Trial, siblings: &[(&Api, Option<&Call>)]) -> Result<Vec<Vec<Call>>> {
        let with = |call: &Call, name: &str, mode: &str| {
            let mode = Arg { name: name.into(), value: Value::Text(mode.into()), pass: Pass::Keyword, init: false };
            Call { args: [&call.args[..], &[mode]].concat(), ..call.clone() }
        };
        let mut asked: Vec<(usize, &Call, &str)> = Vec::new();
        for (at, (api, control)) in siblings.iter().enumerate() {
            let Some(control) = control else { continue };
            let mut params = api.signatures.iter().flat_map(|signature| &signature.params);
            let mode =
                params.find(|param| param.kind == Kind::Text && !param.init && control.value(&param.name).is_none());
            asked.extend(mode.map(|param| (at, *control, &*param.name)));
        }
        let trials: Vec<Trial> = asked.iter().map(|(_, call, name)| model.around(with(call, name, "?"))).collect();
        let mut found = vec![Vec::new(); siblings.len()];
        for ((at, call, name), outcome) in asked.into_iter().zip(self.lab.outcomes(&trials, Purpose::Search)?) {
            let said = outcome.to_string();
            found[at]
                .extend(pattern!(r#"['"]([a-z]\w+)['"]"#).captures_iter(&said).map(|mode| with(call, name, &mode[1])));
        }
        Ok(found)
    }

    /// Without the tests that eager execution refuses for something else. A sibling that cannot take the whole
    /// trigger may have the rest built in, and gets one test.
    pub(super) fn worth_compiling(
        &self,
        carried: &Carried,
        mut tests: Vec<Test>,
        attempts: &mut [Attempt],
    ) -> Result<Vec<Test>> {
        tests.sort_by_key(|test| (test.sibling, test.lacks.is_some()));
        let (culprit, is_16_bit) = (carried.sought.culprit, carried.sought.culprit.focus.is_16_bit());
        tests.dedup_by(|later, earlier| {
            later.sibling == earlier.sibling && later.lacks.is_some() && (earlier.lacks.is_some() || !is_16_bit)
        });
        // The test in float32 lacks the dtype, and still must not wait behind the variations.
        for own in tests.chunk_by_mut(|a, b| a.sibling == b.sibling).filter(|_| is_16_bit) {
            if let [_, later @ ..] = own
                && later.last().is_some_and(|last| last.lacks.is_some())
            {
                later.rotate_right(1);
            }
        }
        let eager: Vec<Trial> =
            tests.iter().map(|test| &test.trial).chain([culprit]).map(|it| it.checked_by(None)).collect();
        let mut outcomes = self.lab.outcomes(&eager, Purpose::Search)?;
        let own = outcomes.pop();
        let mut kept = Vec::new();
        for (test, outcome) in tests.into_iter().zip(outcomes) {
            match (&outcome, &own) {
                (Outcome::Returned, _) => kept.push(test),
                (Outcome::Raised(error), Some(Outcome::Raised(own)))
                    if error == own || (error.refuses_values() && carried.differs_by_the_trigger(&test)) =>
                {
                    kept.push(test)
                }
                _ => attempts[test.sibling].detail = format!("without the compiler: {outcome}"),
            }
        }
        Ok(kept)
    }

    /// A graph of many programs may be compiled otherwise than each alone. So it holds the culprit too, and
    /// clears nothing unless that still fails there.
    pub(super) fn test_opinions(&self, sought: &Sought, mut trials: Vec<Trial>) -> Result<Vec<Opinion>> {
        let is_shared = shares_graphs(sought.culprit) && sought.culprit.compiles() && trials.len() > 1;
        if !is_shared || sought.fault.is_none_or(|(symptom, _)| symptom.kind() != BugKind::Value) {
            return self.opinions(&trials);
        }
        trials.insert(0, sought.culprit.clone());
        let mut opinions = self.opinions(&trials)?;
        if opinions.remove(0).symptom().is_none() {
            let alone = |trial| Ok(consult(self.lab, std::slice::from_ref(trial))?.remove(0));
            let nearest = parallel_map(trials[1..].iter().take(MOST_UNSHARED), self.lab.workers(), alone)?;
            let hidden = Opinion::Undecided("the fault does not show in a shared graph".into());
            opinions = nearest.into_iter().chain(std::iter::repeat(hidden)).take(opinions.len()).collect();
        }
        Ok(opinions)
    }

    /// Each must fail in a graph of its own. One that fails without the trigger too has another fault.
    pub(super) fn compiled_hits(
        &self,
        carried: &Carried,
        objections: &[Objection],
    ) -> Result<Vec<Result<Hit, &'static str>>> {
        // Only a wrong value can have been seen in a shared graph.
        let was_shared =
            |(test, symptom, _): &&Objection| symptom.kind() == BugKind::Value && shares_graphs(&test.trial);
        // A control that works eagerly cannot be accepted wrongly.
        let needs_control = |(test, symptom, _): &&Objection| {
            test.control.focus != test.trial.focus && !symptom.to_string().starts_with("accepts")
        };
        let controls =
            objections.iter().filter(needs_control).map(|(test, ..)| test.trial.around(test.control.focus.clone()));
        let mut controls = screen(self.lab, &controls.collect::<Vec<_>>())?.into_iter();
        let alone = |(test, ..): &Objection| Ok(consult(self.lab, std::slice::from_ref(&test.trial))?.remove(0));
        let mut alone = parallel_map(objections.iter().filter(was_shared), self.lab.workers(), alone)?.into_iter();
        let standing = objections.iter().map(|objection @ (test, symptom, _)| {
            let control = needs_control(&objection).then(|| controls.next()).flatten();
            let alone = was_shared(&objection).then(|| alone.next()).flatten();
            match (control, alone.map(|opinion| carried.sought.weigh(&test.trial, opinion, None))) {
                (Some(control), _) if control.symptom() == Some(symptom) => Err("so does its control"),
                (_, None) => Ok((&test.trial, symptom.clone())),
                (_, Some(Weight::Affected(symptom, _))) => Ok((&test.trial, symptom)),
                _ => Err("that does not stand on its own, against a float64 run"),
            }
        });
        parallel_map(Vec::from_iter(standing), self.lab.workers(), |standing| match standing {
            Ok((trial, symptom)) => self.compiled_sibling(trial, &symptom).map(Ok),
            Err(why) => Ok(Err(why)),
        })
    }
}
