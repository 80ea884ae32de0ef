//! What maintainers have said of findings, and what is therefore kept from the public.

use anyhow::Result;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::config::PublishConfig;
use crate::model::{Finding, Thread};
use crate::store::Store;

const DECISIONS: &str = "decision/";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Decision {
    pub ruling: Ruling,
    pub ids: Vec<String>,
    /// With an approval, every finding that this report leads to.
    pub report: Option<Thread>,
    pub time: Timestamp,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Ruling {
    Approve,
    Upstream,
    Invalid,
    Duplicate,
}

impl Decision {
    pub fn keep(&self, store: &Store, key: &str) -> Result<()> {
        store.set_note(&format!("{DECISIONS}{:.0}/{key}", self.time), self)
    }

    fn covers(&self, finding: &Finding) -> bool {
        finding.ids().any(|id| self.ids.contains(id)) || finding.threads().any(|thread| Some(thread) == self.report)
    }
}

pub struct Decisions {
    /// The oldest first.
    all: Vec<Decision>,
    hold_back: bool,
}

impl Decisions {
    pub fn load(store: &Store, config: &PublishConfig) -> Result<Self> {
        let all = store.notes(DECISIONS).map(|note| Ok(note?.1)).collect::<Result<_>>()?;
        Ok(Self { all, hold_back: config.hold_back })
    }

    pub(super) fn latest(&self, finding: &Finding, rulings: &[Ruling]) -> Option<&Decision> {
        self.all.iter().rfind(|decision| rulings.contains(&decision.ruling) && decision.covers(finding))
    }

    /// `Invalid` or `Duplicate`, unless an approval came later.
    pub(super) fn dismissal(&self, finding: &Finding) -> Option<Ruling> {
        let latest = self.latest(finding, &[Ruling::Approve, Ruling::Invalid, Ruling::Duplicate]);
        latest.map(|decision| decision.ruling).filter(|ruling| *ruling != Ruling::Approve)
    }

    /// Whether it may appear in nothing public.
    pub fn holds(&self, finding: &Finding) -> bool {
        self.hold_back && finding.may_be_memory_unsafety() && self.latest(finding, &[Ruling::Approve]).is_none()
    }

    /// Every id of the findings that it holds.
    pub fn held(&self, store: &Store) -> Result<Vec<String>> {
        let mut ids = Vec::new();
        for finding in store.each_finding() {
            let finding = finding?;
            if self.holds(&finding) {
                ids.extend(finding.ids().cloned());
            }
        }
        Ok(ids)
    }

    /// For a repository that only insiders read.
    pub(super) fn among_insiders(self) -> Self {
        Self { hold_back: false, ..self }
    }
}
