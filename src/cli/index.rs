//! `kinfuzz index`

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use super::target::{Part, Target};
use super::{Shared, terminal};
use crate::error::Exit;
use crate::mine::input;
use crate::model::{Finding, Setup};
use crate::store::Store;
use crate::triage::Rules;

#[derive(Args)]
pub(super) struct IndexCommand {
    /// Also take seed calls from this script or test file, or from those in this folder; may be repeated
    #[arg(long, value_name = "PATH")]
    seeds: Vec<PathBuf>,
    /// Write the index to this file, for a machine with no network
    #[arg(long, value_name = "FILE")]
    export: Option<PathBuf>,
    /// Take the index from an exported file instead of building it
    #[arg(long, value_name = "FILE")]
    from: Option<PathBuf>,
    #[command(flatten)]
    part: Part,
    #[command(flatten)]
    target: Target,
}

impl IndexCommand {
    pub(crate) fn run(self, shared: &Shared) -> Result<Exit> {
        let mut config = shared.config()?;
        let scripts = input::python_files(&self.seeds)?;
        config.sandbox.readable.extend(self.seeds.iter().cloned());
        let lab = self.target.open(&config)?;
        let builder = self.part.builder(&lab, &config)?;
        if let Some(file) = &self.from {
            builder.import(file)?;
        }
        let index = builder.open()?;

        let store = Store::open(&shared.state)?;
        let affected = store.findings()?.into_iter().flat_map(|finding| finding.affected);
        let controls = affected
            .filter_map(|affected| affected.control)
            .filter(|control| control.setup == Setup::Values && control.check.is_none());
        let unseeded = controls.map(|control| control.focus).filter(|call| index.seeds(&call.api).is_empty()).collect();
        let index = builder.extend(index, &scripts, unseeded)?;
        let is_watched = self.target.is_watched(&config);
        let keep = |finding: Finding| store.add(&finding.marked(!is_watched));
        let findings: Vec<String> =
            index.findings(&Rules::load(&config.triage.rules)?).into_iter().map(keep).collect::<Result<_>>()?;
        if let Some(file) = &self.export {
            builder.export(&index, file)?;
        }
        let summary = index.summary();
        let mut row = serde_json::to_value(&summary)?;
        row["findings"] = findings.len().into();
        shared.print(&row, || terminal::index(&lab.release.to_string(), &summary, findings.len()))?;
        Ok(Exit::Done)
    }
}
