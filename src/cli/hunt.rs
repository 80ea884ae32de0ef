//! `kinfuzz hunt`

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use anyhow::Result;
use clap::Args;

use super::gate::GateOptions;
use super::target::{Base, Part, Target};
use super::{Shared, complain};
use crate::error::Exit;
use crate::lab::parallel_map;
use crate::propagate::Hunter;
use crate::render::terminal;
use crate::store::Store;
use crate::triage::Rules;
use crate::{interrupt, mine, progress};

#[derive(Args)]
pub(super) struct HuntCommand {
    /// A .md, .py, .ipynb, .json or .jsonl file, a folder of them, or - for standard input
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<PathBuf>,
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
    pub fn run(self, shared: &Shared) -> Result<Exit> {
        let config = shared.config()?;
        let rules = Rules::load(&config.triage.rules)?;
        let gate = self.gate.open(false)?;
        let (bad_input, found) = (AtomicBool::new(false), AtomicBool::new(false));
        let readable = mine::input::read(&self.inputs).filter_map(|report| {
            report.inspect_err(|error| complain(&error.0)).inspect_err(|_| bad_input.store(true, Relaxed)).ok()
        });
        let mut reports = readable.peekable();
        // Bad input is told before a release is installed for it.
        if reports.peek().is_none() {
            return Ok(if bad_input.load(Relaxed) { Exit::BadInput } else { Exit::Done });
        }
        let lab = self.target.open(&config)?;
        let base = self.base.open(&lab, &self.target.running, &config)?;
        let store = Store::open(&shared.state)?;
        let index = self.part.builder(&lab, &config)?.open()?;
        let hunter = Hunter { lab: &lab, base: base.as_ref(), index: &index, rules: &rules, config: &config.hunt };
        let bar = progress::bar(&format!("hunting on {}", lab.release), None);
        let counts = Mutex::new(BTreeMap::new());
        parallel_map(reports, lab.workers(), |report| {
            interrupt::check()?;
            bar.set_message(terminal::safe(&format!("{} done; now: {}", bar.position(), report.title)));
            let (mut hunt, findings) = hunter.hunt_or_excuse(&report)?;
            let mut scripts = HashMap::new();
            for finding in findings {
                let affected = finding.affected.clone();
                found.fetch_or(gate.stops(&finding, true), Relaxed);
                let id = store.add(finding)?;
                for affected in affected {
                    scripts.insert(affected.api.clone(), store.write_script(&id, &affected.api, &affected.reproducer)?);
                }
                hunt.findings.push(id);
            }
            *counts.lock().expect("no holder panics").entry((hunt.status, hunt.reason.clone())).or_insert(0) += 1;
            bar.inc(1);
            tracing::debug!(report = hunt.source, status = %hunt.status, hunt.seconds, "done");
            shared.print(&hunt, || terminal::hunt(&hunt, |api| Some(scripts.get(api)?.display().to_string())))
        })?;
        if bar.position() > 1 {
            progress::above_bars(|| eprintln!("{}", terminal::tally(&counts.lock().expect("no holder panics"))));
        }
        Ok(match (bad_input.load(Relaxed), found.load(Relaxed)) {
            (true, _) => Exit::BadInput,
            (_, true) => Exit::Findings,
            _ => Exit::Done,
        })
    }
}
