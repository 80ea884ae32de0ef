//! `kinfuzz findings`

use anyhow::Result;

use super::Shared;
use crate::error::Exit;
use crate::render::plain;
use crate::store::Store;

pub(super) fn run(shared: &Shared) -> Result<Exit> {
    let findings =
        if Store::exists(&shared.state) { Store::for_reading(&shared.state)?.ranked_findings()? } else { Vec::new() };
    for finding in &findings {
        shared.print(finding, || plain::finding_row(finding))?;
    }
    if findings.is_empty() {
        eprintln!("no findings in {}", shared.state.display());
    }
    Ok(Exit::Done)
}
