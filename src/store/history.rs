//! Stores what a hunt or a campaign came to: its findings, their families, and the run itself.

use anyhow::Result;

use super::{Store, fits};
use crate::model::{Decision, Family, Finding, Hunt, RunRecord, Sibling};

/// The `NoteCheck` for decisions, runs and families.
pub(crate) fn check_note(key: &str, record: &str) -> serde_json::Result<()> {
    match key.split_once('/') {
        Some(("decision", _)) => fits::<Decision>(record),
        Some(("run", _)) => fits::<RunRecord>(record),
        Some(("family", _)) => fits::<Family>(record),
        _ => Ok(()),
    }
}

impl Store {
    /// Stores the findings with their scripts, and gives `hunt` their ids.
    pub(crate) fn keep_hunt(&self, hunt: &mut Hunt, findings: Vec<Finding>) -> Result<()> {
        for finding in findings {
            let id = self.add(&finding)?;
            self.keep_family(&id, hunt.api.as_deref().unwrap_or_default(), &hunt.siblings)?;
            hunt.findings.push(id);
        }
        Ok(())
    }

    /// A finding keeps the family of the first search that had siblings.
    pub(crate) fn keep_family(&self, id: &str, culprit: &str, siblings: &[Sibling]) -> Result<()> {
        let key = format!("family/{id}");
        if siblings.is_empty() || self.has_note(&key)? {
            return Ok(());
        }
        self.set_note(&key, &Family::new(culprit, siblings.iter().map(Sibling::member).collect()))
    }

    pub(crate) fn family(&self, finding: &Finding) -> Option<Family> {
        finding.ids().find_map(|id| shown(self.note(&format!("family/{id}")))?)
    }

    /// Writes over the record of the same run.
    pub(crate) fn keep_run(&self, run: &RunRecord) -> Result<()> {
        self.set_note(&format!("run/{}/{}/{}", run.started, run.command, run.subject), run)
    }

    /// The oldest first. `from` is the start of a time, such as a date, or empty for all.
    pub(crate) fn runs(&self, from: &str) -> Vec<RunRecord> {
        self.notes(&format!("run/{from}")).filter_map(|note| Some(shown(note)?.1)).collect()
    }
}

/// Runs and families only illustrate a report, so one that cannot be read must not stop it.
fn shown<T>(note: Result<T>) -> Option<T> {
    note.inspect_err(|error| tracing::warn!("passing over a note: {error:#}")).ok()
}
