//! Mutates each API's valid calls, and holds them to the APIs that should agree (DeepREL's method), and to
//! themselves under each transform.

mod campaign;
mod casts;
pub(crate) mod compare;
mod damage;
mod difference;
mod draw;
mod empty;
mod follow_up;
mod modes;
pub(crate) mod mutate;
mod oracle;
mod probes;
mod programs;
mod search;
mod shard;
mod subject;
mod transforms;
mod turn;

use std::collections::{BTreeMap, HashMap};
use std::sync::{Mutex, Once};
use std::time::{Duration, Instant};

use anyhow::Result;
use clap::ValueEnum;
use serde::Serialize;
use sha2::{Digest, Sha256};

pub(crate) use campaign::Tally;
pub(crate) use modes::Mode;
pub(crate) use shard::Shard;

use crate::config::HuntConfig;
use crate::frameworks::operators::key;
use crate::index::Index;
use crate::lab::{Lab, Plugins};
use crate::model::{Api, Call, Finding, Program, RunRecord, Setup, Trial};
use crate::progress;
use crate::propagate::Hunter;
use crate::relate::{Counts, Inference, Relations};
use crate::store::Store;
use campaign::Campaign;
use modes::Progress;
use mutate::Loans;
use programs::Patterns;

/// Search and triage take turns, so that the CPU time of each is known and a kill costs little.
const LONGEST_SEARCH: Duration = Duration::from_secs(45);
const SHORTEST_SEARCH: Duration = Duration::from_secs(1);
const FEW_APIS: usize = 60;
/// What a run gets even if the index and the imports have used up its time.
const LEAST_TIME: Duration = Duration::from_secs(20);

#[derive(Debug, Clone)]
pub(crate) struct Plan {
    /// Counted from `started`.
    pub time: Duration,
    pub started: Instant,
    /// Without any, all that the framework has.
    pub modes: Vec<Mode>,
    pub seed: u64,
    pub shard: Shard,
    /// Whether the bot needs approval to post what it finds.
    pub is_local: bool,
    /// Whether the suspects that wait when the time is up are judged all the same.
    pub finishes_triage: bool,
}

impl Plan {
    pub(crate) fn of(time: Duration) -> Self {
        Self {
            time,
            started: Instant::now(),
            modes: Vec::new(),
            seed: 0,
            shard: Shard::WHOLE,
            is_local: false,
            finishes_triage: false,
        }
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
    pub modes: BTreeMap<Mode, Progress>,
}

pub(crate) struct Fuzzer<'a> {
    hunter: &'a Hunter<'a>,
    lab: &'a Lab,
    index: &'a Index,
    relations: Relations,
    inference: Option<Inference>,
    store: &'a Store,
    plan: Plan,
    modes: Vec<Mode>,
    /// Those of this shard that have a seed, in the order of their first turns.
    apis: Vec<&'a Api>,
    /// The controls of reproduced reports.
    reported: HashMap<String, Vec<Call>>,
    reported_programs: Vec<Program>,
    /// The forms of each operator that transforms are put to.
    operators: Vec<Vec<&'a Api>>,
    patterns: Patterns,
    /// Done once the compiler is warm.
    compiler: Once,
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
    let config = HuntConfig { siblings, widen_to: siblings, distant: 0, ..hunter.config.clone() };
    Fuzzer::new(&Hunter { base: None, config: &config, ..*hunter }, store, plan)?.run()
}

impl<'a> Fuzzer<'a> {
    fn new(hunter: &'a Hunter<'a>, store: &'a Store, plan: Plan) -> Result<Self> {
        let Hunter { lab, index, .. } = *hunter;
        let framework = lab.release.framework;
        // The transforms run on the CPU.
        let is_default =
            |mode: &Mode| mode.share(framework) > 0.0 && (*mode == Mode::Pairs || lab.options.devices.is_empty());
        let is_wanted = |mode: &Mode| if plan.modes.is_empty() { is_default(mode) } else { plan.modes.contains(mode) };
        let modes = Vec::from_iter(Mode::value_variants().iter().copied().filter(is_wanted));
        let (mut reported, mut reported_programs) = (HashMap::<String, Vec<Call>>::new(), Vec::new());
        let is_reported =
            |finding: &Finding| finding.reports.iter().any(|source| ![follow_up::SOURCE, "index"].contains(&&**source));
        let is_small = |call: &Call| call.tensors().iter().all(|tensor| tensor.size() <= 1 << 12);
        for affected in store.findings()?.into_iter().filter(is_reported).flat_map(|finding| finding.affected) {
            if let Some(Trial { focus, setup: Setup::Values, .. }) = affected.control {
                reported.entry(focus.api.clone()).or_default().extend(is_small(&focus).then_some(focus));
            }
            let program = affected
                .trial
                .filter(|trial| trial.compiles() && trial.framework == framework)
                .and_then(|it| it.program());
            reported_programs
                .extend(program.filter(|it| it.steps.iter().all(|step| is_small(&step.call) && !step.has_failed())));
        }
        let (relations, inference) = Relations::so_far(index);
        let mut fuzzer = Self {
            hunter,
            lab,
            index,
            loans: Loans::new(index.operations().iter().flat_map(|api| relations.seeds(index, &api.name))),
            relations,
            inference: inference.filter(|_| modes.contains(&Mode::Pairs)),
            store,
            plan,
            modes,
            apis: Vec::new(),
            reported,
            reported_programs,
            operators: Vec::new(),
            patterns: Patterns::of(framework),
            compiler: Once::new(),
            plugins: lab.plugins()?,
        };
        fuzzer.list_apis();
        fuzzer.operators = draw::operators(index, &fuzzer.apis);
        Ok(fuzzer)
    }

    fn list_apis(&mut self) {
        let mut apis = self.index.operations();
        apis.retain(|api| self.plan.shard.holds(api) && !self.seeds(&api.name).is_empty());
        // A short run should reach the public APIs that are nearest to the kernels.
        let is_keras = |api: &Api| api.name.contains(".keras.");
        apis.sort_by_cached_key(|api| {
            (api.private, !api.name.contains(".raw_ops."), is_keras(api), stable_hash(&api.name))
        });
        self.apis = apis;
    }

    /// Verifies more relations, whose targets may be APIs that had no seed.
    fn infer(&mut self, until: Instant) -> Result<()> {
        let Some(inference) = &mut self.inference else { return Ok(()) };
        if inference.advance(&mut self.relations, self.lab, self.index, Some(until))? {
            self.inference = None;
        }
        self.list_apis();
        Ok(())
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
    fn run(mut self) -> Result<(Vec<Finding>, Summary)> {
        let Plan { time, started, seed, shard, is_local, .. } = self.plan;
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
        if self.modes.iter().all(|mode| mode.compiles_slowly(self.lab.release.framework)) {
            self.lab.warm_compiler()?;
        }
        // For a few APIs that takes seconds, and a run may be too short for a second turn.
        if self.index.operations().len() <= FEW_APIS {
            self.infer(Instant::now() + LEAST_TIME)?;
        }
        let (left, store) = (time - spent, self.store);
        let end = (started + left).max(Instant::now() + left.min(LEAST_TIME));
        let save = || {
            let mut campaign = lock();
            campaign.seconds_spent = (spent + started.elapsed()).as_secs_f64();
            store.write_checkpoint(&name, &*campaign)
        };
        self.alternate(&campaign, end, &save).or_else(|error| save().and(Err(error)))?;
        let mut campaign = lock();
        campaign.seconds_spent = 0.0;
        self.store.write_checkpoint(&name, &*campaign)?;

        let mut findings = BTreeMap::new();
        for id in &campaign.findings {
            findings.extend(self.store.find(id)?.map(|finding| ((finding.severity, finding.id.clone()), finding)));
        }
        run.tests = campaign.tally.tests;
        run.findings = findings.values().map(|finding| finding.id.clone()).collect();
        run.coverage = self.index.coverage(|api| campaign.was_tested(api));
        self.store.keep_run(&run)?;
        Ok((findings.into_values().collect(), self.summary(&campaign)))
    }

    fn alternate(&mut self, campaign: &Mutex<Campaign>, end: Instant, save: &dyn Fn() -> Result<()>) -> Result<()> {
        let lock = || campaign.lock().expect("no holder panics");
        let bar = progress::bar(&format!("fuzzing {} APIs of {}", self.apis.len(), self.lab.release), None);
        let report = |campaign: &Campaign| {
            let (tests, findings) = (campaign.tally.tests, campaign.findings.len());
            bar.set_message(format!("{tests} tests, {findings} findings, {} suspects", campaign.untriaged()));
        };
        let left = || end.saturating_duration_since(Instant::now());
        let mut waiting = 0;
        while !left().is_zero() && self.due_mode(&lock(), end).is_some() {
            let slice = (left() / 3).clamp(SHORTEST_SEARCH, LONGEST_SEARCH);
            let after = |share: f64| (Instant::now() + slice.mul_f64(share)).min(end);
            if lock().tally.tests > 0 {
                self.infer(after(0.3))?;
            }
            let before = self.lab.cpu_seconds();
            // More suspects are no use while valuable ones wait.
            let share = if waiting > 2 * self.lab.workers() { 0.2 } else { 1.0 };
            self.search(campaign, [after(share), end], &report)?;
            let searched = self.lab.cpu_seconds();
            lock().tally.cpu_seconds += searched - before;
            save()?;
            return_free_memory();
            waiting = self.triage(campaign, after(1.0), false)?;
            if left() > self.lab.time_limit(false) / 2 {
                let share = if waiting == 0 { 0.2 } else { 0.05 };
                self.spread(campaign, after(share))?;
            }
            lock().tally.triage_cpu_seconds += self.lab.cpu_seconds() - searched;
            return_free_memory();
            tracing::debug!(tally = ?lock().tally, left = ?left(), "round");
            if self.apis.is_empty() {
                break;
            }
        }
        while self.plan.finishes_triage && lock().untriaged() > 0 {
            self.triage(campaign, Instant::now() + LONGEST_SEARCH, true)?;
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
            apis_tested: self.apis.iter().filter(|api| campaign.was_tested(&api.name)).count(),
            modes: campaign.modes.clone(),
            untriaged: campaign.untriaged(),
            unpropagated: campaign.unspread.len(),
        }
    }
}
