//! What maintainers have said of findings, and what is therefore kept from the public.

use std::collections::{BTreeSet, HashMap};

use anyhow::Result;

use super::digest;
use crate::config::PublishConfig;
use crate::model::{Affected, Decision, Finding, Ruling, Thread};
use crate::store::{Redaction, Store};

fn covers(decision: &Decision, finding: &Finding) -> bool {
    finding.ids().any(|id| decision.ids.contains(id))
}

pub(crate) struct Decisions {
    /// The oldest first.
    all: Vec<Decision>,
    hold_back: bool,
    /// Whether what came from an operator's own script or build needs approval too.
    hold_local: bool,
}

pub(super) fn script_digest(affected: &Affected) -> String {
    digest((&affected.api, &affected.reproducer))
}

impl Decisions {
    pub(crate) fn load(store: &Store, config: &PublishConfig) -> Result<Self> {
        Ok(Self { all: store.decisions()?, hold_back: config.hold_back, hold_local: false })
    }

    pub(super) fn latest(&self, finding: &Finding, rulings: &[Ruling]) -> Option<&Decision> {
        self.all.iter().rfind(|decision| rulings.contains(&decision.ruling) && covers(decision, finding))
    }

    /// What may be public of it: all, nothing, or the APIs whose scripts a maintainer has approved.
    pub(super) fn public_part(&self, finding: &Finding) -> Option<Finding> {
        let approvals = || self.all.iter().filter(|it| it.ruling == Ruling::Approve && covers(it, finding));
        let is_approved = |affected: &Affected| {
            // A row without a script was read back from a post.
            let lists = |scripts: &BTreeSet<String>| {
                affected.reproducer.is_empty() || scripts.contains(&script_digest(affected))
            };
            approvals().any(|approval| approval.scripts.as_ref().is_none_or(lists))
        };
        let is_file =
            |source: &String| !["fuzz", "index"].contains(&&**source) && Thread::parse(source, None).is_none();
        let mut sources = HashMap::<&String, Vec<&String>>::new();
        for Affected { provenance, .. } in finding.each_observation() {
            sources.entry(&provenance.family).or_default().extend(&provenance.reports);
        }
        sources.retain(|_, sources| !sources.is_empty() && sources.iter().copied().all(is_file));
        let is_own = |affected: &Affected| affected.local || sources.contains_key(&affected.provenance.family);
        let is_unsafe = self.hold_back && finding.may_be_memory_unsafety();
        let needs_approval = |affected: &Affected| is_unsafe || (self.hold_local && is_own(affected));
        let mut part = finding.part(|affected| !needs_approval(affected) || is_approved(affected))?;
        if is_unsafe && part.affected.len() < finding.affected.len() {
            // Its own id may be that of the part that is held back.
            let approved = finding.ids().filter(|id| approvals().any(|approval| approval.ids.contains(id)));
            part.other_ids = approved.cloned().collect();
            part.id = part.other_ids.remove(0);
            // The family's name is that of its culprit, which may be held back too.
            for own in part.affected.iter_mut().map(|affected| &mut affected.provenance) {
                own.family.clone_from(&part.id);
            }
        }
        Some(part)
    }

    pub(crate) fn redaction(&self, store: &Store) -> Result<Redaction> {
        let mut redaction = Redaction::public();
        for finding in store.each_finding() {
            let finding = finding?;
            let part = self.public_part(&finding);
            if part.as_ref() != Some(&finding) {
                redaction.open += usize::from(finding.is_open());
                redaction.hold(&finding, part);
            }
        }
        Ok(redaction)
    }

    /// For what the bot says by itself, as against a report that the operator has asked for.
    pub(super) fn for_posts(self) -> Self {
        Self { hold_local: true, ..self }
    }

    /// For a repository that only insiders read.
    pub(super) fn among_insiders(self) -> Self {
        Self { hold_back: false, ..self }
    }
}
