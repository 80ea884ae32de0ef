//! Stores what a hunt or a campaign came to: its findings, their families, and the run itself.

use anyhow::Result;

use super::Store;
use crate::model::{Family, Finding, Hunt, RunRecord, Sibling};

impl Store {
    /// Stores the findings with their scripts, and gives `hunt` their ids.
    pub fn keep_hunt(&self, hunt: &mut Hunt, findings: Vec<Finding>) -> Result<()> {
        for finding in findings {
            let id = self.with_scripts(finding, Self::add)?;
            self.keep_family(&id, hunt.api.as_deref().unwrap_or_default(), &hunt.siblings)?;
            hunt.findings.push(id);
        }
        Ok(())
    }

    /// A finding keeps the family of the first search that had siblings.
    pub fn keep_family(&self, id: &str, culprit: &str, siblings: &[Sibling]) -> Result<()> {
        let key = format!("family/{id}");
        if siblings.is_empty() || self.has_note(&key)? {
            return Ok(());
        }
        self.set_note(&key, &Family::new(culprit, siblings.iter().map(Sibling::member).collect()))
    }

    pub fn family(&self, finding: &Finding) -> Result<Option<Family>> {
        finding.ids().find_map(|id| self.note(&format!("family/{id}")).transpose()).transpose()
    }

    /// Writes over the record of the same run.
    pub fn keep_run(&self, run: &RunRecord) -> Result<()> {
        self.set_note(&format!("run/{}/{}/{}", run.started, run.command, run.subject), run)
    }

    /// The oldest first. `from` is the start of a time, such as a date, or empty for all.
    pub fn runs(&self, from: &str) -> Result<Vec<RunRecord>> {
        self.notes(&format!("run/{from}")).map(|note| Ok(note?.1)).collect()
    }
}
