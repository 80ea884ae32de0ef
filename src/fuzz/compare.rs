//! Which findings a release brings, keeps and fixes, against an earlier one.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::lab::{Lab, parallel_map};
use crate::model::{Finding, Severity};
use crate::store::Store;
use crate::triage::verify::{self, State};

/// Each costs a new interpreter on each release. `verify` runs them all.
const MOST_APIS: usize = 2;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Standing {
    New,
    Persists,
    Fixed,
    /// The base could not be judged.
    Inconclusive,
}

/// How each of `found` stands against `base`, and then the stored findings that `lab` has fixed.
pub(crate) fn against(
    base: &Lab,
    lab: &Lab,
    store: &Store,
    found: Vec<Finding>,
) -> Result<Vec<(Finding, Option<Standing>)>> {
    let is_counted =
        |finding: &Finding| finding.severity != Severity::SetAside && finding.framework == lab.release.framework;
    let mut stored = store.findings()?;
    stored.retain(|known| is_counted(known) && found.iter().all(|finding| finding.id != known.id));
    let mut rows = parallel_map(found, base.workers(), |mut finding| {
        let standing = is_counted(&finding).then(|| standing(base, store, &mut finding)).transpose()?;
        Ok((finding, standing))
    })?;
    let fixed = parallel_map(stored, lab.workers(), |mut finding| {
        let is_fixed =
            state(lab, store, &mut finding)? == State::Passes && state(base, store, &mut finding)? == State::Fails;
        Ok(is_fixed.then_some((finding, Some(Standing::Fixed))))
    })?;
    rows.extend(fixed.into_iter().flatten());
    Ok(rows)
}

/// How a finding that a later release has stands against `base`.
pub(crate) fn standing(base: &Lab, store: &Store, finding: &mut Finding) -> Result<Standing> {
    Ok(match state(base, store, finding)? {
        State::Fails => Standing::Persists,
        State::Passes => Standing::New,
        State::Unknown => Standing::Inconclusive,
    })
}

/// Whether any of the finding's first APIs fails in `lab`. One that the release lacks does not.
fn state(lab: &Lab, store: &Store, finding: &mut Finding) -> Result<State> {
    let mut states = Vec::new();
    let symptom = finding.symptom.clone();
    for affected in finding.affected.iter_mut().filter(|affected| affected.set_aside.is_none()).take(MOST_APIS) {
        let observed = verify::observe_one(lab, affected, &symptom)?;
        states.push(if observed.detail.contains("AttributeError") { State::Passes } else { observed.state });
        if observed.state == State::Fails {
            break;
        }
    }
    store.add(finding)?;
    Ok([State::Fails, State::Unknown].into_iter().find(|state| states.contains(state)).unwrap_or(State::Passes))
}
