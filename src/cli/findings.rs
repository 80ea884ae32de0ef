//! `kinfuzz findings`

use anyhow::Result;

use super::Shared;
use crate::error::Exit;
use crate::present::rows;
use crate::present::selection::Selection;
use crate::progress;
use crate::store::Store;
use crate::text::plain;

pub(super) fn run(selection: &Selection, shared: &Shared) -> Result<Exit> {
    let store = Store::exists(&shared.state).then(|| Store::for_reading(&shared.state)).transpose()?;
    let Some(store) = store.filter(|store| store.count() > 0) else {
        progress::tell(&format!("no findings in {}", shared.state.display()));
        return Ok(Exit::Done);
    };
    let mut listed = 0;
    selection.each(&store, |finding| {
        listed += 1;
        shared.print(&rows::finding(&finding), || plain::finding_row(&finding))
    })?;
    if listed == 0 {
        progress::tell(&format!("none of the {} findings fits", store.count()));
    }
    Ok(Exit::Done)
}
