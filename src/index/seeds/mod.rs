//! Valid calls for as many APIs as possible, from nothing but the installed release.

mod derive;
mod harvest;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::storage::Storage;
use super::words::Vector;
use super::{Catalogue, Scope};
use crate::lab::{Lab, Purpose, parallel_map};
use crate::model::{Api, Call, Finding, Layout, Outcome, Symptom, Trial, Value};
use crate::render::reproducer;
use crate::synthesis::search::is_hopeless;
use crate::witness::survival;
use crate::{progress, triage};

pub(super) use derive::is_operation;

const SEEDS_PER_API: usize = 4;
/// A seed is run thousands of times, and printed in reproducers.
const MOST_ELEMENTS: i64 = 1 << 16;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Origin {
    Report,
    User,
    Docstring,
    /// A test database or a model.
    Sample,
    /// Made by the library while another seed, or its gradient, ran.
    Traced,
    Borrowed,
    Generated,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Seed {
    pub call: Call,
    pub origin: Origin,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(super) struct Seeds {
    /// The most ordinary call comes first.
    pub by_api: BTreeMap<String, Vec<Seed>>,
    /// What would-be seeds found by crashing, confirmed in new interpreters. They are kept apart from the index.
    #[serde(skip)]
    pub findings: Vec<Finding>,
}

/// The result of running some calls.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
struct Tried {
    returned: Vec<Call>,
    crashed: Vec<(Call, Symptom)>,
    hopeless: Vec<String>,
}

impl Tried {
    fn note(&mut self, call: Call, outcome: &Outcome) {
        match survival::objection(outcome, false) {
            Some(symptom) => self.crashed.push((call, symptom)),
            None if is_hopeless(outcome) => self.hopeless.push(call.api),
            None => self.returned.extend((*outcome == Outcome::Returned).then_some(call)),
        }
    }
}

pub(super) struct Gatherer<'a> {
    lab: &'a Lab,
    catalogue: &'a Catalogue,
    signatures: &'a [Vector],
    scope: &'a Scope,
    storage: &'a Storage,
    seeds: Seeds,
    /// The first crash of each API.
    crashes: BTreeMap<String, (Call, Symptom, Origin)>,
    /// APIs that are not tried again: they hang, or no arguments can make them run here.
    hopeless: BTreeSet<String>,
}

impl<'a> Gatherer<'a> {
    pub(crate) fn new(
        lab: &'a Lab,
        catalogue: &'a Catalogue,
        signatures: &'a [Vector],
        scope: &'a Scope,
        storage: &'a Storage,
        seeds: Seeds,
    ) -> Self {
        Self { lab, catalogue, signatures, scope, storage, seeds, crashes: BTreeMap::new(), hopeless: BTreeSet::new() }
    }

    pub(crate) fn gather(mut self, docstrings: &[(String, String)]) -> Result<Seeds> {
        self.offer(self.samples()?, Origin::Sample)?;
        self.offer(self.docstrings(docstrings)?, Origin::Docstring)?;
        self.derive()?;
        self.finish()
    }

    /// Adds the calls that a user's scripts make, and the controls of earlier findings.
    pub(crate) fn extend(mut self, scripts: &[PathBuf], controls: Vec<Call>) -> Result<Seeds> {
        self.offer(self.scripts(scripts)?, Origin::User)?;
        self.offer(controls, Origin::Report)?;
        self.finish()
    }

    fn trial(&self, call: &Call) -> Trial {
        let mut trial = Trial::new(self.lab.release.framework, call.clone());
        trial.mode.plugins.clone_from(&self.lab.options.plugins);
        trial
    }

    /// Keeps the most ordinary of `calls` that also work alone.
    fn offer(&mut self, calls: Vec<Call>, origin: Origin) -> Result<()> {
        let mut by_api: BTreeMap<String, Vec<Call>> = BTreeMap::new();
        for call in calls.iter().filter(|call| call.is_portable()).filter_map(|call| self.catalogue.bind(call)) {
            let is_wanted =
                self.catalogue.find(&call.api).is_some_and(|api| self.scope.includes(api) && computes(api, &call));
            let is_small = call.tensors().iter().all(|tensor| tensor.size() <= MOST_ELEMENTS);
            let known = self.seeds.by_api.get(&call.api).map_or(&[][..], Vec::as_slice);
            let has_room = known.len() < SEEDS_PER_API || origin <= Origin::User;
            let offered = by_api.entry(call.api.clone()).or_default();
            if is_wanted
                && is_small
                && has_room
                && !offered.contains(&call)
                && known.iter().all(|seed| seed.call != call)
            {
                offered.push(call);
            }
        }
        let best = |mut calls: Vec<Call>| {
            calls.sort_by_key(oddness);
            calls.into_iter().take(SEEDS_PER_API)
        };
        let tried = self.try_all(&by_api.into_values().flat_map(best).collect::<Vec<_>>(), false)?;
        self.keep(tried, origin);
        Ok(())
    }

    /// With `one_each`, an API's other calls are skipped once one has returned.
    fn try_all(&self, calls: &[Call], one_each: bool) -> Result<Tried> {
        self.storage.step("try", &calls, || {
            let trials: Vec<Trial> = calls.iter().map(|call| self.trial(call)).collect();
            let groups: Vec<usize> =
                calls.iter().filter(|_| one_each).filter_map(|call| self.catalogue.position(&call.api)).collect();
            let mut tried = Tried::default();
            let ran = self.lab.trials(&trials, Purpose::Search, None, &groups)?;
            calls.iter().zip(ran).for_each(|(call, ran)| tried.note(call.clone(), &ran.outcome));
            Ok(tried)
        })
    }

    fn keep(&mut self, tried: Tried, origin: Origin) {
        let before = self.seeds.by_api.len();
        for call in tried.returned {
            let seeds = self.seeds.by_api.entry(call.api.clone()).or_default();
            seeds.push(Seed { call, origin });
            seeds.sort_by_key(|seed| (seed.origin > Origin::User, oddness(&seed.call)));
            seeds.truncate(SEEDS_PER_API);
        }
        tracing::debug!(
            "{origin:?} seeds reach {} more APIs; {} crash",
            self.seeds.by_api.len() - before,
            tried.crashed.len()
        );
        self.hopeless.extend(tried.hopeless);
        for (call, symptom) in tried.crashed {
            self.crashes.entry(call.api.clone()).or_insert((call, symptom, origin));
        }
    }

    /// Confirms the crashes and keeps them as findings.
    fn finish(mut self) -> Result<Seeds> {
        let known: BTreeSet<&String> =
            self.seeds.findings.iter().flat_map(|finding| &finding.affected).map(|affected| &affected.api).collect();
        // A call of our own making shows a bug only beside a control, and an API without operands
        // that ends the process, as `Abort` does, is meant to.
        let is_evidence = |(call, _, origin): &&(Call, Symptom, Origin)| {
            (*origin < Origin::Borrowed || self.seeds.by_api.contains_key(&call.api))
                && !call.tensors().is_empty()
                && !known.contains(&call.api)
        };
        let crashes: Vec<_> = self.crashes.values().filter(is_evidence).collect();
        let bar = progress::bar("confirming crashes", Some(crashes.len()));
        let confirm = |(call, symptom, origin): &(Call, Symptom, Origin)| {
            let trial = Trial { repeated: *symptom == Symptom::MemoryFault, ..self.trial(call) };
            // It died in a batch, perhaps of another call's damage; a fork tells that cheaply.
            let alone = self.lab.outcomes(std::slice::from_ref(&trial), Purpose::Test)?.remove(0);
            let Some(symptom) = survival::objection(&alone, false) else { return Ok(None) };
            let script = reproducer::of_trial(&trial, &symptom, self.lab.time_limit(false));
            let Some(reliability) = triage::confirm(self.lab, &script, &symptom, &trial.mode, 1)? else {
                return Ok(None);
            };
            let stack = triage::stack(self.lab, &script, &symptom, &trial.mode)?;
            let mut affected =
                triage::affected(self.lab, &call.api, self.catalogue.find(&call.api), script, reliability);
            (affected.trial, affected.stack) = (Some(trial), stack.frames);
            affected.local = *origin == Origin::User;
            affected.control = self.seeds.by_api.get(&call.api).map(|seeds| self.trial(&seeds[0].call));
            Ok(Some(Finding::new(self.lab.release.framework, symptom, "index", affected)))
        };
        let step = |crash| self.storage.step("crash", &crash, || confirm(crash)).inspect(|_| bar.inc(1));
        let findings = parallel_map(crashes, self.lab.workers(), step)?;
        self.seeds.findings.extend(findings.into_iter().flatten());
        Ok(self.seeds)
    }
}

/// Whether the call is tensor work, unlike the helpers and queries that running anything also calls.
fn computes(api: &Api, call: &Call) -> bool {
    let takes_data = !call.tensors().is_empty()
        || call.args.iter().any(|arg| matches!(arg.value, Value::Made(..) | Value::List(_) | Value::Dtype(_)));
    is_operation(api) || (takes_data && !api.private && !derive::is_disruptive(api))
}

/// Lower for a call that does its API's usual work on plain, small, non-empty tensors.
fn oddness(call: &Call) -> usize {
    let of_tensor = |tensor: &&crate::model::Tensor| {
        8 * usize::from(tensor.size() == 0)
            + 2 * usize::from(tensor.layout != Layout::Dense)
            + usize::from(tensor.size() > 1024)
            + usize::from(tensor.is_floating() && tensor.dtype != "float32")
    };
    let tensors = call.tensors();
    let is_made = |value: &Value| matches!(value, Value::Made(..));
    tensors.iter().map(of_tensor).max().unwrap_or(0)
        + 4 * usize::from(tensors.iter().all(|tensor| tensor.size() <= 1))
        + usize::from(call.args.iter().any(|arg| is_made(&arg.value)))
}
