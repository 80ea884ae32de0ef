//! What goes from the culprit to its siblings, and the tests that it becomes.

use super::plan::Plan;
use super::rewrite::Source;
use super::weigh::Sought;
use crate::model::{Symptom, Trial};
use crate::synthesis::trigger::Trigger;

/// A sibling's trial with the trigger, and the harmless one beside it.
pub(super) struct Test {
    pub sibling: usize,
    pub trial: Trial,
    pub control: Trial,
    /// The part of the trigger that it has lost.
    pub lacks: Option<String>,
}

/// What goes from the culprit to each sibling.
pub(super) struct Carried<'c> {
    pub sought: Sought<'c>,
    pub sources: Vec<Source<'c>>,
    pub plan: Plan,
}

impl Carried<'_> {
    /// Whether a test is no further from its control than the culprit is from its own.
    pub(super) fn differs_by_the_trigger(&self, test: &Test) -> bool {
        let most = self.sources.iter().map(|source| source.triggers.len()).max().unwrap_or(0);
        most == 0 || Trigger::between(&test.control.focus, &test.trial.focus).len() <= most
    }
}

pub(super) type Objection<'t> = (&'t Test, Symptom, String);
