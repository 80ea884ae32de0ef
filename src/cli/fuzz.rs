//! `kinfuzz fuzz`

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{Result, bail};
use clap::Args;
use serde_json::json;

use super::affected::nothing_known;
use super::gate::GateOptions;
use super::target::{Base, Part, Target};
use super::{Shared, terminal};
use crate::change;
use crate::config::duration;
use crate::error::{BadInput, Exit};
use crate::fuzz::compare::{self, Standing};
use crate::fuzz::{self, Mode, Plan, Shard};
use crate::model::{Finding, Severity};
use crate::store::Store;

#[derive(Args)]
#[command(after_help = "Examples:
  kinfuzz fuzz --on torch==2.16.0 --time 20m
  kinfuzz fuzz --on torch==2.16.0 --modes inductor,programs --time 5m
  kinfuzz fuzz --on torch==2.16.0 --base torch==2.5.1 --fail-on new
  kinfuzz fuzz --changed fix.diff --python head/bin/python --base-python base/bin/python")]
pub(super) struct Fuzz {
    /// How long the run takes, such as 90s, 20m or 1h30m
    #[arg(long, default_value = "20m", value_parser = duration)]
    time: Duration,
    /// What calls are held against, with commas between; by default all that the framework has
    #[arg(long, value_name = "MODES", value_delimiter = ',')]
    modes: Vec<Mode>,
    /// Decides the inputs
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Take only part I of N, such as 2/4; `import` merges the parts' exports
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
    /// Test only the APIs that this patch reaches, as `affected` lists them; may be repeated
    #[arg(long, value_name = "DIFF")]
    changed: Vec<String>,
    #[command(flatten)]
    gate: GateOptions,
    #[command(flatten)]
    part: Part,
    #[command(flatten)]
    target: Target,
    #[command(flatten)]
    base: Base,
}

impl Fuzz {
    pub(crate) fn run(self, shared: &Shared) -> Result<Exit> {
        let config = shared.config()?;
        let gate = self.gate.open(self.base.is_given())?;
        let symbols = change::read(&self.changed)?;
        // What a patch brings can be found again from the patch.
        if self.changed.is_empty() {
            config.publish.check_held_are_kept()?;
        }
        let mut session = self.target.session(&self.base, &self.part, &config)?;
        let framework = session.lab.release.framework;
        if let Some(mode) = self.modes.iter().find(|mode| mode.share(framework) == 0.0) {
            bail!(BadInput(format!("--modes {mode}: {framework} has no such mode")));
        }
        let (mut reached, plan) = (Vec::new(), Plan::of(self.time));
        if !self.changed.is_empty() {
            reached.extend(change::reached(&session.lab, session.index()?, &symbols)?.into_iter().map(|row| row.api));
            if reached.is_empty() {
                shared.print(&json!({"type": "change", "apis": 0, "apis_tested": 0, "failing": 0}), || {
                    nothing_known(&symbols)
                })?;
                return Ok(gate.exit(false, (!symbols.is_empty()).then(|| "no test ran".to_owned())));
            }
            session = session.narrowed(&reached)?;
        }
        let store = Store::open(&shared.state)?;
        // A shard is made to be merged and published.
        let is_local = self.shard.is_none() && !self.target.is_watched(&config);
        let shard = self.shard.unwrap_or(Shard::WHOLE);
        let plan = Plan { modes: self.modes, seed: self.seed, shard, is_local, finishes_triage: gate.is_on(), ..plan };
        let (findings, summary) = fuzz::campaign(&session.hunter()?, config.fuzz.siblings, &store, plan)?;

        let rows = match &session.base {
            Some(base) => compare::against(base, &session.lab, &store, findings)?,
            None => findings.into_iter().map(|finding| (finding, None)).collect(),
        };
        let (mut fails, mut unjudged) = (false, (summary.tally.tests == 0).then(|| "no test ran".to_owned()));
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
                fails = true;
            } else if *standing == Some(Standing::Inconclusive) && gate.stops(finding, true) {
                unjudged = Some("a finding could not be judged on the base".to_owned());
            }
        }
        if !reached.is_empty() {
            let counts = |(finding, standing): &&(Finding, _)| {
                !finding.is_dismissed() && matches!(standing, None | Some(Standing::New))
            };
            let failing = rows.iter().filter(counts).flat_map(|(finding, _)| finding.counted()).map(|it| &it.api);
            let failing = BTreeSet::from_iter(failing.filter(|api| reached.contains(api))).len();
            let (apis, tested) = (reached.len(), summary.apis_tested);
            let row = json!({"type": "change", "apis": apis, "apis_tested": tested, "failing": failing});
            shared.print(&row, || terminal::change(apis, tested, failing, session.base.is_some()))?;
        }
        let mut row = serde_json::to_value(&summary)?;
        row["type"] = json!("summary");
        shared.print(&row, || terminal::campaign(&summary))?;
        Ok(gate.exit(fails, unjudged))
    }
}
