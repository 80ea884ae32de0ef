//! `kinfuzz fuzz`

use std::time::Duration;

use anyhow::Result;
use clap::Args;
use serde_json::json;

use super::Shared;
use super::gate::GateOptions;
use super::target::{Base, Part, Target};
use crate::config::HuntConfig;
use crate::error::Exit;
use crate::fuzz::compare::{self, Standing};
use crate::fuzz::{Fuzzer, Plan, Shard};
use crate::model::Severity;
use crate::propagate::Hunter;
use crate::relate::Relations;
use crate::render::terminal;
use crate::store::Store;
use crate::triage::Rules;

#[derive(Args)]
pub(super) struct Fuzz {
    /// How long to search and triage, such as 90s, 20m or 1h30m
    #[arg(long, default_value = "20m", value_parser = duration)]
    time: Duration,
    /// Decides the inputs
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Take only part I of N, such as 2/4; `import` merges the parts' exports
    #[arg(long, value_name = "I/N", default_value_t = Shard::WHOLE)]
    shard: Shard,
    #[command(flatten)]
    gate: GateOptions,
    #[command(flatten)]
    part: Part,
    #[command(flatten)]
    target: Target,
    #[command(flatten)]
    base: Base,
}

fn duration(text: &str) -> Result<Duration, &'static str> {
    let parsed = text
        .to_lowercase()
        .parse::<jiff::SignedDuration>()
        .ok()
        .filter(|time| time.is_positive() && time.as_hours() < 1 << 20);
    parsed.map(|time| time.unsigned_abs()).ok_or("expected a time with its unit, such as 90s, 20m or 1h30m")
}

impl Fuzz {
    pub fn run(self, shared: &Shared) -> Result<Exit> {
        let config = shared.config()?;
        let rules = Rules::load(&config.triage.rules)?;
        let gate = self.gate.open(self.base.is_given())?;
        let lab = self.target.open(&config)?;
        let base = self.base.open(&lab, &self.target.running, &config)?;
        let store = Store::open(&shared.state)?;
        let index = self.part.builder(&lab, &config)?.open()?;
        let relations = Relations::open(&lab, &index)?;
        let siblings = config.fuzz.siblings;
        let breadth = HuntConfig { siblings, widen_to: siblings, distant: 0, ..config.hunt.clone() };
        let hunter = Hunter { lab: &lab, base: None, index: &index, rules: &rules, config: &breadth };
        let plan = Plan { time: self.time, seed: self.seed, shard: self.shard };
        let (findings, summary) = Fuzzer::new(&hunter, &relations, &store, plan)?.run()?;

        let rows = match &base {
            Some(base) => compare::against(base, &lab, &store, findings)?,
            None => findings.into_iter().map(|finding| (finding, None)).collect(),
        };
        let mut exit = Exit::Done;
        for (finding, standing) in &rows {
            let is_fixed = *standing == Some(Standing::Fixed);
            let mut row = serde_json::to_value(finding)?;
            row["type"] = json!(if is_fixed {
                "fixed"
            } else if finding.severity == Severity::SetAside {
                "set_aside"
            } else {
                "finding"
            });
            row["standing"] = json!(standing);
            shared.print(&row, || terminal::fuzzed(finding, *standing))?;
            if !is_fixed && gate.stops(finding, standing.is_none_or(|standing| standing == Standing::New)) {
                exit = Exit::Findings;
            }
        }
        let mut row = serde_json::to_value(&summary)?;
        row["type"] = json!("summary");
        shared.print(&row, || terminal::campaign(&summary))?;
        Ok(exit)
    }
}
