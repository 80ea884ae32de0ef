//! `kinfuzz affected`

use anyhow::Result;
use clap::Args;

use super::Shared;
use super::target::{Part, Target};
use crate::change::{self, Symbol};
use crate::error::Exit;
use crate::progress;
use crate::text::plain::safe;

#[derive(Args)]
#[command(after_help = "Examples:
  git diff main | kinfuzz affected - --on torch==2.16.0
  kinfuzz affected at::native::pool2d_shape_check --on torch==2.16.0")]
pub(super) struct AffectedCommand {
    /// A patch, - for one on standard input, or a native or Python function's name
    #[arg(required = true, value_name = "DIFF|SYMBOL")]
    inputs: Vec<String>,
    #[command(flatten)]
    part: Part,
    #[command(flatten)]
    target: Target,
}

/// For a change that reaches no API.
pub(super) fn nothing_known(symbols: &[Symbol]) -> String {
    let names: Vec<&str> = symbols.iter().take(10).map(|it| if it.is_guess { &*it.file } else { &it.name }).collect();
    safe(&match names[..] {
        [] => "this change touches no function of the framework".to_owned(),
        _ => format!("no API is known to run {}, which does not mean that none does", names.join(", ")),
    })
}

impl AffectedCommand {
    pub(crate) fn run(self, shared: &Shared) -> Result<Exit> {
        let (symbols, config) = (change::read(&self.inputs)?, shared.config()?);
        let mut reached = Vec::new();
        if !symbols.is_empty() {
            let lab = self.target.open(&config)?;
            reached = change::reached(&lab, &self.part.builder(&lab, &config)?.open()?, &symbols)?;
        }
        let width = reached.iter().map(|row| row.api.len()).max().unwrap_or(0);
        reached.iter().try_for_each(|row| shared.print(row, || safe(&format!("{:width$}  {}", row.api, row.why))))?;
        if reached.is_empty() {
            progress::tell(&nothing_known(&symbols));
        }
        Ok(Exit::Done)
    }
}
