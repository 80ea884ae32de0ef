//! `kinfuzz findings`

use anyhow::Result;

use super::Shared;
use crate::error::Exit;
use crate::store::Store;
use crate::text::plain;

pub(super) fn run(shared: &Shared) -> Result<Exit> {
    let store = Store::exists(&shared.state).then(|| Store::for_reading(&shared.state)).transpose()?;
    if let Some(store) = store.filter(|store| store.count() > 0) {
        for finding in store.each_of(&store.ranked_ids()?) {
            let finding = finding?;
            shared.print(&finding, || plain::finding_row(&finding))?;
        }
    } else {
        eprintln!("no findings in {}", shared.state.display());
    }
    Ok(Exit::Done)
}
