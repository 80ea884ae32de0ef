//! `kinfuzz extract`

use anyhow::Result;
use clap::Args;
use rayon::prelude::*;

use super::inputs::Inputs;
use super::{Shared, complain, terminal};
use crate::error::Exit;
use crate::lab::Device;
use crate::mine::{self, Abilities};
use crate::model::Report;
use crate::present::rows;

/// Reports held in memory at once.
const CHUNK: usize = 256;

#[derive(Args)]
#[command(after_help = "Examples:
  kinfuzz extract report.md
  kinfuzz extract issues.jsonl --json")]
pub(super) struct Extract {
    #[command(flatten)]
    inputs: Inputs,
    /// Keep the code that needs this accelerator (cuda, xpu); may be repeated
    #[arg(long, value_name = "DEVICE", value_delimiter = ',')]
    device: Vec<Device>,
}

impl Extract {
    pub(crate) fn run(self, shared: &Shared) -> Result<Exit> {
        let abilities = Abilities {
            accelerators: self.device.into_iter().map(|device| device.kind).collect(),
            processor: crate::lab::processor().unwrap_or_default(),
            ..Abilities::default()
        };
        let mut reports = self.inputs.read(|| Ok(shared.config()?.github))?.peekable();
        let mut exit = Exit::Done;
        while reports.peek().is_some() {
            let chunk: Vec<_> = reports.by_ref().take(CHUNK).collect();
            let mine = |report: Report| (mine::extract(&report, &abilities), report);
            for result in chunk.into_par_iter().map(|report| report.map(mine)).collect::<Vec<_>>() {
                match result {
                    Ok((mined, report)) => {
                        shared.print(&rows::mined(&report, &mined), || terminal::mined(&report, &mined))?
                    }
                    Err(error) => {
                        complain(&error.0);
                        exit = Exit::BadInput;
                    }
                }
            }
        }
        Ok(exit)
    }
}
