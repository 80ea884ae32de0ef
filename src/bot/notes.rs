//! What each kind of note must hold. A note of another shape would stop every later cycle.

use jiff::Timestamp;

use super::faults::Delay;
use super::ledger::Post;
use super::posting::Draft;
use super::queue::Entry;
use super::release_job::Checked;
use super::releases::Watched;
use super::triage::Said;
use crate::github::Cursor;
use crate::store::{self, fits};

/// The `NoteCheck` for a whole state.
pub(crate) fn check_note(key: &str, record: &str) -> serde_json::Result<()> {
    match key.split('/').collect::<Vec<_>>()[..] {
        ["post", ..] => fits::<Post>(record),
        ["outbox", ..] => fits::<Draft>(record),
        ["job", ..] => fits::<Entry>(record),
        ["failing", ..] => fits::<Delay>(record),
        ["standing", ..] => fits::<Said>(record),
        ["checked", ..] => fits::<Checked>(record),
        ["intent" | "write", ..] => fits::<Timestamp>(record),
        ["private", ..] => fits::<bool>(record),
        ["seen" | "hunted" | "login" | "nightly", ..] | ["cursor", "nightly", ..] => fits::<String>(record),
        ["cursor", "releases", ..] => fits::<Watched>(record),
        ["cursor", "repository" | "tags", ..] => fits::<Option<String>>(record),
        ["cursor", ..] => fits::<Cursor>(record),
        _ => store::check_note(key, record),
    }
}
