//! `kinfuzz extract`

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use rayon::prelude::*;
use serde_json::json;

use super::{Shared, complain};
use crate::error::Exit;
use crate::interrupt;
use crate::lab::Device;
use crate::mine::{self, Abilities};
use crate::model::{Mined, Report};
use crate::render::terminal;

/// Reports held in memory at once.
const CHUNK: usize = 256;

#[derive(Args)]
pub(super) struct Extract {
    /// A .md, .py, .ipynb, .json or .jsonl file, a folder of them, or - for standard input
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<PathBuf>,
    /// Keep the code that needs this accelerator (cuda, xpu); may be repeated
    #[arg(long, value_name = "DEVICE", value_delimiter = ',')]
    device: Vec<Device>,
}

impl Extract {
    pub fn run(self, shared: &Shared) -> Result<Exit> {
        let abilities = Abilities {
            accelerators: self.device.into_iter().map(|device| device.kind).collect(),
            ..Abilities::default()
        };
        let mut reports = mine::input::read(&self.inputs).peekable();
        let mut exit = Exit::Done;
        while reports.peek().is_some() {
            interrupt::check()?;
            let chunk: Vec<_> = reports.by_ref().take(CHUNK).collect();
            let mine = |report: Report| (mine::extract(&report, &abilities), report);
            for result in chunk.into_par_iter().map(|report| report.map(mine)).collect::<Vec<_>>() {
                match result {
                    Ok((mined, report)) => shared.print(&row(&report, &mined), || terminal::mined(&report, &mined))?,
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

fn row(report: &Report, mined: &Mined) -> serde_json::Value {
    let Report { number, source, title, .. } = report;
    match mined {
        Mined::Run(case) => json!({
            "number": number, "source": source, "title": title, "action": "run", "reason": null, "detail": null,
            "framework": case.framework, "api": case.api, "code": case.code, "claim": case.claim, "settings": case.settings,
        }),
        Mined::Skip(skip) => json!({
            "number": number, "source": source, "title": title, "action": "skip", "reason": skip.reason.to_string(), "detail": skip.detail,
            "framework": skip.framework, "api": skip.api, "code": null, "claim": null, "settings": null,
        }),
    }
}
