//! DeepREL's method: mutate each API's valid calls, and run them on the APIs that should agree.

mod campaign;
pub(crate) mod compare;
mod follow_up;
pub(crate) mod mutate;
mod oracle;
mod probes;
mod search;
mod shard;
mod subject;
mod turn;

use std::collections::{BTreeMap, HashMap};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use anyhow::Result;
use serde::Serialize;
use sha2::{Digest, Sha256};

pub(crate) use campaign::Tally;
pub(crate) use shard::Shard;

use crate::config::HuntConfig;
use crate::frameworks::operators::key;
use crate::index::Index;
use crate::lab::{Lab, Plugins};
use crate::model::{Api, Call, Finding, RunRecord, Setup, Trial};
use crate::progress;
use crate::propagate::Hunter;
use crate::relate::{Counts, Relations};
use crate::store::Store;
use campaign::Campaign;
use mutate::Loans;

/// Search and triage take turns, so that the CPU time of each is known and a kill costs little.
const LONGEST_SEARCH: Duration = Duration::from_secs(45);
const SHORTEST_SEARCH: Duration = Duration::from_secs(1);

#[derive(Debug, Clone, Copy)]
pub(crate) struct Plan {
    pub time: Duration,
    pub seed: u64,
    pub shard: Shard,
    /// Whether the bot needs approval to post what it finds.
    pub is_local: bool,
    /// Whether the suspects that wait when the time is up are judged all the same.
    pub finishes_triage: bool,
}

impl Plan {
    pub(crate) fn of(time: Duration) -> Self {
        Self { time, seed: 0, shard: Shard::WHOLE, is_local: false, finishes_triage: false }
    }
}

#[derive(Debug, Clone, Serialize)]
pub(crate) struct Summary {
    #[serde(flatten)]
    pub tally: Tally,
    /// Verified pairs, with aliases folded.
    pub relations: usize,
    pub relation_counts: Counts,
    pub relations_demoted: usize,
    pub apis: usize,
    pub apis_tested: usize,
    /// Suspects and findings that the time did not suffice for. The next run takes them up.
    pub untriaged: usize,
    pub unpropagated: usize,
}

pub(crate) struct Fuzzer<'a> {
    hunter: &'a Hunter<'a>,
    lab: &'a Lab,
    index: &'a Index,
    relations: &'a Relations,
    store: &'a Store,
    plan: Plan,
    /// Those of this shard that have a seed, in the order of their first turns.
    apis: Vec<&'a Api>,
    /// The controls of reproduced reports.
    reported: HashMap<String, Vec<Call>>,
    loans: Loans,
    plugins: Plugins,
}

/// The same on every machine and in every release.
fn stable_hash(text: &str) -> u64 {
    Sha256::digest(text)[..8].iter().fold(0, |hash, byte| hash << 8 | u64::from(*byte))
}

/// Each round has new threads, and glibc keeps what they freed in arenas that the next may not use.
fn return_free_memory() {
    // SAFETY: it has no precondition.
    #[cfg(target_env = "gnu")]
    unsafe {
        libc::malloc_trim(0);
    }
}

/// Runs a campaign, whose findings go to fewer siblings than `hunter` would try.
pub(crate) fn campaign(hunter: &Hunter, siblings: usize, store: &Store, plan: Plan) -> Result<(Vec<Finding>, Summary)> {
    let relations = Relations::open(hunter.lab, hunter.index)?;
    let config = HuntConfig { siblings, widen_to: siblings, distant: 0, ..hunter.config.clone() };
    Fuzzer::new(&Hunter { base: None, config: &config, ..*hunter }, &relations, store, plan)?.run()
}

impl<'a> Fuzzer<'a> {
    pub(crate) fn new(hunter: &'a Hunter<'a>, relations: &'a Relations, store: &'a Store, plan: Plan) -> Result<Self> {
        let Hunter { lab, index, .. } = *hunter;
        let mut reported: HashMap<String, Vec<Call>> = HashMap::new();
        let is_reported =
            |finding: &Finding| finding.reports.iter().any(|source| ![follow_up::SOURCE, "index"].contains(&&**source));
        let affected = store.findings()?.into_iter().filter(is_reported).flat_map(|finding| finding.affected);
        for Trial { focus, .. } in
            affected.filter_map(|affected| affected.control).filter(|control| control.setup == Setup::Values)
        {
            let is_small = focus.tensors().iter().all(|tensor| tensor.size() <= 1 << 12);
            reported.entry(focus.api.clone()).or_default().extend(is_small.then_some(focus));
        }
        let operations = index.operations();
        let loans = Loans::new(operations.iter().flat_map(|api| relations.seeds(index, &api.name)));
        let mut fuzzer = Self {
            hunter,
            lab,
            index,
            relations,
            store,
            plan,
            apis: Vec::new(),
            reported,
            loans,
            plugins: lab.plugins()?,
        };
        fuzzer.apis =
            operations.into_iter().filter(|api| plan.shard.holds(api) && !fuzzer.seeds(&api.name).is_empty()).collect();
        // A short run should reach the public APIs that are nearest to the kernels.
        let is_keras = |api: &Api| api.name.contains(".keras.");
        let order = |api: &&Api| (api.private, !api.name.contains(".raw_ops."), is_keras(api), stable_hash(&api.name));
        fuzzer.apis.sort_by_cached_key(order);
        Ok(fuzzer)
    }

    fn seeds(&self, api: &str) -> Vec<&Call> {
        let mut seeds = self.relations.seeds(self.index, api);
        seeds.extend(self.reported.get(api).into_iter().flatten());
        seeds
    }

    fn trial(&self, call: Call) -> Trial {
        let mut trial = Trial::new(self.lab.release.framework, call);
        trial.mode.plugins.clone_from(&self.lab.options.plugins);
        let would_move = self.lab.release.framework.profile().places_by_itself && !self.lab.options.devices.is_empty();
        trial.mode.device = would_move.then(|| "cpu".to_owned());
        trial
    }

    /// Whether a plugin has replaced a kernel of this API's operator.
    fn is_overridden(&self, api: &str) -> bool {
        let name = |operator: &String| {
            key(operator.rsplit("::").next().and_then(|it| it.split('.').next()).unwrap_or_default())
        };
        self.plugins.overridden.iter().any(|operator| name(operator) == key(api))
    }

    /// Runs until the time is up, going on from where a run with the same options stopped. Returns
    /// the campaign's findings, the gravest first.
    pub(crate) fn run(&self) -> Result<(Vec<Finding>, Summary)> {
        let Plan { time, seed, shard, is_local, .. } = self.plan;
        let mut run = RunRecord::begin("fuzz", &self.lab.release);
        let devices: Vec<&str> = self.lab.options.devices.iter().map(|device| &*device.kind).take(1).collect();
        let identity = format!("{} {seed} {shard} {devices:?} {:?}", self.lab.release.build, self.index.scope());
        let name = format!("{:016x}", stable_hash(&identity));
        let mut campaign: Campaign = self.store.checkpoint(&name).unwrap_or_default();
        let spent = Duration::from_secs_f64(campaign.seconds_spent).min(time);
        if !spent.is_zero() {
            tracing::info!("resuming after {} s and {} tests", spent.as_secs(), campaign.tally.tests);
        }
        for finding in self
            .index
            .findings(self.hunter.rules)
            .into_iter()
            .filter(|finding| self.apis.iter().any(|api| api.name == finding.affected[0].api))
        {
            campaign.findings.insert(self.store.add(&finding.marked(is_local))?);
        }
        let campaign = Mutex::new(campaign);
        let lock = || campaign.lock().expect("no holder panics");
        self.lab.warm_up()?;
        let started = Instant::now();
        let save = || {
            let mut campaign = lock();
            campaign.seconds_spent = (spent + started.elapsed()).as_secs_f64();
            self.store.write_checkpoint(&name, &*campaign)
        };
        self.alternate(&campaign, started + (time - spent), &save).or_else(|error| save().and(Err(error)))?;
        let mut campaign = lock();
        campaign.seconds_spent = 0.0;
        self.store.write_checkpoint(&name, &*campaign)?;

        let mut findings = BTreeMap::new();
        for id in &campaign.findings {
            findings.extend(self.store.find(id)?.map(|finding| ((finding.severity, finding.id.clone()), finding)));
        }
        run.tests = campaign.tally.tests;
        run.findings = findings.values().map(|finding| finding.id.clone()).collect();
        run.coverage = self.index.coverage(|api| campaign.subjects.contains_key(api));
        self.store.keep_run(&run)?;
        Ok((findings.into_values().collect(), self.summary(&campaign)))
    }

    fn alternate(&self, campaign: &Mutex<Campaign>, end: Instant, save: &dyn Fn() -> Result<()>) -> Result<()> {
        let lock = || campaign.lock().expect("no holder panics");
        let bar = progress::bar(&format!("fuzzing {} APIs of {}", self.apis.len(), self.lab.release), None);
        let report = |Campaign { tally, findings, pending, .. }: &Campaign| {
            bar.set_message(format!("{} tests, {} findings, {} suspects", tally.tests, findings.len(), pending.len()));
        };
        let left = || end.saturating_duration_since(Instant::now());
        while !left().is_zero() {
            let slice = (left() / 3).clamp(SHORTEST_SEARCH, LONGEST_SEARCH);
            let after = |share: f64| (Instant::now() + slice.mul_f64(share)).min(end);
            // More suspects are no use if there is no time to confirm those that wait.
            let is_behind = {
                let campaign = lock();
                campaign.subjects.len() >= self.apis.len() && campaign.pending.len() as u64 > left().as_secs() / 2
            };
            let before = self.lab.cpu_seconds();
            if !is_behind {
                self.search(campaign, after(1.0), &report)?;
            }
            let searched = self.lab.cpu_seconds();
            lock().tally.cpu_seconds += searched - before;
            save()?;
            return_free_memory();
            self.triage(campaign, after(0.9))?;
            if left() > self.lab.time_limit(false) / 2 {
                let share = if lock().pending.is_empty() { 0.5 } else { 0.1 };
                self.spread(campaign, after(share))?;
            }
            lock().tally.triage_cpu_seconds += self.lab.cpu_seconds() - searched;
            return_free_memory();
            tracing::debug!(tally = ?lock().tally, left = ?left(), "round");
            if self.apis.is_empty() {
                break;
            }
        }
        while self.plan.finishes_triage && !lock().pending.is_empty() {
            self.triage(campaign, Instant::now() + LONGEST_SEARCH)?;
            save()?;
        }
        Ok(())
    }

    fn summary(&self, campaign: &Campaign) -> Summary {
        let relation_counts = self.relations.counts(self.index);
        let bonds = campaign.subjects.values().flat_map(|subject| subject.bonds.values());
        Summary {
            tally: campaign.tally,
            relations: relation_counts.pairs,
            relation_counts,
            relations_demoted: bonds.filter(|bond| bond.is_demoted).count(),
            apis: self.apis.len(),
            apis_tested: campaign.subjects.len(),
            untriaged: campaign.pending.len(),
            unpropagated: campaign.unspread.len(),
        }
    }
}
