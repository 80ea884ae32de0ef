//! `kinfuzz sweep`

use std::path::PathBuf;

use anyhow::{Result, bail};
use clap::Args;
use clap::builder::PossibleValuesParser;

use super::Shared;
use super::gate::FailOn;
use super::target::{Part, Target};
use crate::error::{BadInput, Exit};
use crate::present::sweep::Results;
use crate::sweep::{Baseline, Status, Sweep, columns};
use crate::triage::Rules;
use crate::{file, progress};

#[derive(Args)]
#[command(after_help = "Examples:
  kinfuzz sweep --on torch --device cuda --html sweep.html
  kinfuzz sweep --python python3 --import mydevice --device mydevice --json > baseline.jsonl
  kinfuzz sweep --python python3 --import mydevice --device mydevice --baseline baseline.jsonl --junit sweep.xml")]
pub(super) struct SweepCommand {
    /// Only these columns; may be repeated
    #[arg(long, value_delimiter = ',', value_parser = PossibleValuesParser::new(columns()))]
    dtype: Vec<String>,
    /// What an earlier `sweep --json` printed. Exit with status 1 if anything has become worse
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// Write the whole table as a page
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Write JUnit XML, with a case for each API and dtype
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    #[command(flatten)]
    part: Part,
    #[command(flatten)]
    target: Target,
}

impl SweepCommand {
    pub(crate) fn run(self, shared: &Shared) -> Result<Exit> {
        let config = shared.config()?;
        let (rules, baseline) =
            (Rules::load(&config.triage.rules)?, self.baseline.as_deref().map(Baseline::read).transpose()?);
        let [device] = &Vec::from_iter(self.target.running.abilities().accelerators)[..] else {
            bail!(BadInput("name one kind of device to compare with the CPU, such as `--device cuda`".into()));
        };
        let lab = self.target.open(&config)?;
        let index = self.part.builder(&lab, &config)?.open()?;
        let is_wanted = |column: &str| self.dtype.is_empty() || self.dtype.iter().any(|dtype| dtype == column);
        let columns = columns().into_iter().filter(|column| is_wanted(column)).collect();
        let mut cells = Sweep { lab: &lab, index: &index, rules: &rules, device, columns }.run()?;
        cells.iter_mut().for_each(|cell| cell.is_new = baseline.as_ref().is_some_and(|it| it.is_worse(cell)));

        let title = format!("{} on {device} against the CPU", lab.release);
        let results = Results { title, cells: &cells, has_baseline: baseline.is_some() };
        for (path, render) in [(&self.html, Results::html as fn(&_) -> String), (&self.junit, Results::junit)] {
            path.as_ref()
                .map(|path| file::replace(path, |to| Ok(to.write_all(render(&results).as_bytes())?)))
                .transpose()?;
        }
        match shared.json {
            true => cells.iter().try_for_each(|cell| shared.print(cell, String::new))?,
            false => progress::print(&results.table())?,
        }
        if cells.iter().all(|cell| cell.status == Status::Undecided) {
            bail!("nothing could be compared on {device}");
        }
        let Some(baseline) = baseline else { return Ok(Exit::Done) };
        let in_scope =
            |api: &str, dtype: &str| is_wanted(dtype) && index.catalogue.find(api).is_some_and(|it| index.includes(it));
        let lost = baseline.unjudged(&cells, in_scope);
        let unjudged =
            lost.first().map(|first| format!("{} cells that agreed could not be judged, such as {first}", lost.len()));
        Ok(FailOn::exit(Some(FailOn::New), cells.iter().any(|cell| cell.is_new), unjudged))
    }
}
