//! Looks for reports that people have already written about a finding.

use std::collections::BTreeSet;

use anyhow::Result;

use super::Bot;
use super::marker::Marker;
use crate::github::{Error, Issue};
use crate::model::{BugKind, Finding, Symptom, Witness, leaf};
use crate::pattern;

const MOST_LINKS: usize = 4;
/// A query may hold five operators.
const MOST_NAMES: usize = 4;

/// Whether the title names one of `names`, and the text a symptom of this kind.
fn resembles(issue: &Issue, names: &[&str], symptom: &Symptom) -> bool {
    let words = match (symptom, symptom.witness(), symptom.kind()) {
        (Symptom::MemoryFault, ..) => pattern!(r"(?i)segfault|segmentation|sigsegv|heap|overflow|double free|crash"),
        (Symptom::InternalAssert(_), ..) => pattern!(r"(?i)internal assert"),
        (Symptom::Hang, ..) => pattern!(r"(?i)\bhang|infinite loop|never returns"),
        (_, Witness::Survival, _) => pattern!(r"(?i)abort|check.fail|floating point exception|sigfpe|crash"),
        (_, Witness::Nan, _) => pattern!(r"(?i)\bnans?\b"),
        (_, Witness::Gradient, _) => pattern!(r"(?i)grad|derivative|backward"),
        (_, _, BugKind::Performance) => pattern!(r"(?i)slow|performance|memory"),
        (_, _, BugKind::Value) => pattern!(r"(?i)wrong|incorrect|inconsistent|mismatch|differ"),
        (_, _, BugKind::Status) => pattern!(r"(?i)accept|valid|check|raise|error"),
    };
    let is_named = |word: &str| names.iter().any(|name| name.eq_ignore_ascii_case(word));
    issue.title.split(|c: char| !c.is_alphanumeric() && c != '_').any(is_named)
        && (words.is_match(&issue.title) || words.is_match(&format!("{:.1500}", issue.body)))
}

impl Bot<'_> {
    /// The URLs of likely duplicates, in the home repository and on the framework's trackers.
    pub(super) fn related(&self, finding: &Finding) -> Result<Vec<String>> {
        // A dry run shows every finding, which would use up the search quota.
        if self.is_dry_run() {
            return Ok(Vec::new());
        }
        let mut names: Vec<&str> = finding.counted().map(|affected| leaf(&affected.api).trim_matches('_')).collect();
        names.retain(|name| pattern!(r"^\w{3,40}$").is_match(name));
        names.dedup();
        names.truncate(MOST_NAMES);
        let trackers = self.config.watch.iter().filter(|watch| watch.framework() == Some(finding.framework));
        let repositories: BTreeSet<_> = trackers.map(|watch| &watch.repository).chain(self.home()).collect();
        let mut links = Vec::new();
        for repository in repositories.into_iter().filter(|_| !names.is_empty()) {
            let found = match self.github.search(repository, &format!("in:title ({})", names.join(" OR ")), false) {
                Err(error) if Error::status(&error).is_some() => {
                    tracing::warn!("cannot look for duplicates: {error}");
                    continue;
                }
                found => found?,
            };
            let is_new = |issue: &Issue| {
                Marker::of(&issue.body).is_none() && finding.threads().all(|it| it != repository.thread(issue.number))
            };
            let alike = found.into_iter().filter(|issue| is_new(issue) && resembles(issue, &names, &finding.symptom));
            links.extend(alike.map(|issue| issue.html_url).take(MOST_LINKS));
        }
        Ok(links)
    }
}
