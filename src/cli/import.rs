//! `kinfuzz import`

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use serde_json::json;

use super::Shared;
use crate::error::Exit;
use crate::store::{Store, read_export};

#[derive(Args)]
pub(super) struct Import {
    /// What `kinfuzz export` wrote, or - for standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
}

impl Import {
    pub fn run(self, shared: &Shared) -> Result<Exit> {
        // Nothing changes unless every file is sound.
        let findings = self.files.iter().map(|file| read_export(file)).collect::<Result<Vec<_>, _>>()?.concat();
        let store = Store::open(&shared.state)?;
        let read = findings.len();
        for finding in findings {
            let affected = finding.affected.clone();
            let id = store.merge(finding)?;
            for affected in affected {
                store.write_script(&id, &affected.api, &affected.reproducer)?;
            }
        }
        let held = store.findings()?.len();
        shared.print(&json!({"read": read, "findings": held}), || {
            format!("read {read} findings; the state holds {held}")
        })?;
        Ok(Exit::Done)
    }
}
