//! `kinfuzz hunt`

use std::collections::{BTreeMap, HashSet};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use anyhow::Result;
use clap::Args;
use sha2::{Digest, Sha256};

use super::gate::GateOptions;
use super::inputs::Inputs;
use super::target::{Base, Part, Target};
use super::{Shared, complain, terminal};
use crate::config::Config;
use crate::error::Exit;
use crate::lab::parallel_map;
use crate::model::{Finding, RunRecord, Status};
use crate::session::Session;
use crate::store::Store;
use crate::text::plain;
use crate::{interrupt, progress};

#[derive(Args)]
#[command(after_help = "Examples:
  kinfuzz hunt pytorch/pytorch#NUMBER --on torch==2.16.0
  kinfuzz hunt crash.py --python .venv/bin/python --api '*pool*'")]
pub(super) struct HuntCommand {
    #[command(flatten)]
    inputs: Inputs,
    /// Answer from the state each report that it has answered before, unchanged and on the same build
    #[arg(long)]
    resume: bool,
    #[command(flatten)]
    gate: GateOptions,
    #[command(flatten)]
    part: Part,
    #[command(flatten)]
    target: Target,
    #[command(flatten)]
    base: Base,
}

impl HuntCommand {
    pub(crate) fn run(self, shared: &Shared) -> Result<Exit> {
        let config = shared.config()?;
        let gate = self.gate.open(false)?;
        let (bad_input, found) = (AtomicBool::new(false), AtomicBool::new(false));
        let readable = self.inputs.read(|| Ok(config.github.clone()))?.filter_map(|report| {
            report.inspect_err(|error| complain(&error.0)).inspect_err(|_| bad_input.store(true, Relaxed)).ok()
        });
        let mut reports = readable.peekable();
        // Bad input is told before a release is installed for it.
        if reports.peek().is_none() {
            return Ok(if bad_input.load(Relaxed) { Exit::BadInput } else { Exit::Done });
        }
        let session = self.target.session(&self.base, &self.part, &config)?;
        let (lab, store) = (&session.lab, Store::open(&shared.state)?);
        let conditions = conditions(&session, &config)?;
        let bar = progress::bar(&format!("hunting on {}", lab.release), None);
        let counts = Mutex::new(BTreeMap::new());
        let run = Mutex::new((RunRecord::begin("hunt", &lab.release), HashSet::new()));
        parallel_map(reports, lab.workers(), |report| {
            interrupt::check()?;
            bar.set_message(plain::safe(&format!("{} done; now: {}", bar.position(), report.title)));
            let key = format!("{:.32x}", Sha256::digest(format!("{conditions} {report:?}")));
            let (hunt, findings) = match store.answer(&key).filter(|_| self.resume) {
                Some(answered) => {
                    tracing::debug!(report = report.source, "answered from the state");
                    answered
                }
                None => {
                    let (mut hunt, findings) =
                        session.hunt(&report, |hunt| progress::tell(&terminal::first_verdict(hunt)))?;
                    let is_local = !self.target.is_watched(&config) || !config.watches_report(&report.source);
                    store.keep_hunt(&mut hunt, findings.iter().map(|it| it.clone().marked(is_local)).collect())?;
                    // A fault of ours is no answer.
                    if hunt.reason.as_deref() != Some("internal_error") {
                        store.keep_answer(&key, &hunt, &findings)?;
                    }
                    (hunt, findings)
                }
            };
            for (finding, id) in findings.iter().zip(&hunt.findings).filter(|_| gate.is_on()) {
                let decision = store.find(id)?.and_then(|stored| stored.decision);
                found.fetch_or(gate.stops(&Finding { decision, ..finding.clone() }, true), Relaxed);
            }
            let script_of = |api: &str| {
                let lists = |finding: &Finding| finding.affected.iter().any(|affected| affected.api == api);
                let (id, _) = hunt.findings.iter().zip(&findings).find(|(_, finding)| lists(finding))?;
                Some(store.script_path(id, api).display().to_string())
            };
            {
                let (run, tested) = &mut *run.lock().expect("no holder panics");
                run.count(&hunt);
                tested.extend(hunt.tested().map(str::to_owned));
                store.keep_run(run)?;
            }
            *counts.lock().expect("no holder panics").entry((hunt.status, hunt.reason.clone())).or_insert(0) += 1;
            bar.inc(1);
            tracing::debug!(report = hunt.source, status = %hunt.status, hunt.seconds, "done");
            shared.print(&hunt, || terminal::hunt(&hunt, script_of))
        })?;
        let (run, tested) = run.into_inner().expect("no holder panics");
        let coverage = session.opened_index().map(|index| index.coverage(|api| tested.contains(api)));
        store.keep_run(&RunRecord { coverage: coverage.unwrap_or_default(), ..run })?;
        let counts = counts.into_inner().expect("no holder panics");
        if bar.position() > 1 {
            progress::tell(&terminal::tally(&counts));
        }
        let is_unjudged = |status: &Status| matches!(status, Status::Inconclusive | Status::Skipped);
        let unjudged: usize =
            counts.iter().filter(|((status, _), _)| is_unjudged(status)).map(|(_, count)| count).sum();
        let unjudged = (unjudged > 0).then(|| format!("{unjudged} reports were skipped or inconclusive"));
        Ok(if bad_input.load(Relaxed) { Exit::BadInput } else { gate.exit(found.load(Relaxed), unjudged) })
    }
}

/// All that an answer depends on, beside its report.
fn conditions(Session { lab, base, scope, .. }: &Session, config: &Config) -> Result<String> {
    let rules = config.triage.rules.iter().map(std::fs::read).collect::<Result<Vec<_>, _>>()?;
    let builds = (&lab.release.build, base.as_ref().map(|base| &base.release.build), &lab.release.packages);
    let options = (&lab.options.devices, &lab.options.plugins, &lab.options.readable, &scope.patterns);
    let settings = (&config.hunt, &config.limits, &config.index, rules);
    Ok(format!("{} {builds:?} {options:?} {settings:?}", env!("CARGO_PKG_VERSION")))
}
