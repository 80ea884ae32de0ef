//! Every check that fits a report's call. The report's words only put them in order.

use crate::checks::{self, Reported, Wanted};
use crate::model::{Baseline, Call, Case, Check, Framework, Trial, Witness};
use crate::pattern;

#[derive(Debug, Clone)]
pub(crate) struct Question {
    pub trial: Trial,
    /// The check looks for the symptom that the report describes.
    pub is_apt: bool,
}

impl Question {
    /// Why the API is meant to do what the check objects to, if it is.
    pub(crate) fn exemption(&self) -> Option<&'static str> {
        self.trial.check.as_ref()?.exemption(&self.trial.focus)
    }
}

/// `partners` are other APIs' calls on the same operands.
pub(crate) fn questions(case: &Case, trial: &Trial, partners: &[Call], device: Option<&str>) -> Vec<Question> {
    let trial = trial.around(checks::with_plain_operands(&trial.focus, trial.framework));
    let report = Reported { case, call: &trial.focus, partners, device };
    let question = |Wanted { check, follow, is_apt }| {
        Some(Question { trial: checks::prepared(&Trial { follow, ..trial.clone() }, &check)?, is_apt })
    };
    checks::ALL.iter().flat_map(|definition| (definition.for_report)(&report)).filter_map(question).collect()
}

/// The checks for a call that the report does not blame.
pub(crate) fn sanity_questions(case: &Case, trial: &Trial) -> Vec<Question> {
    let needs_a_complaint = |check: &Check| check.definition().needs_a_complaint;
    let stands_alone = |question: &Question| {
        !question.trial.check.as_ref().is_some_and(needs_a_complaint) && question.exemption().is_none()
    };
    questions(case, trial, &[], None)
        .into_iter()
        .filter(stands_alone)
        .map(|question| Question { is_apt: false, ..question })
        .collect()
}

/// Whether `trial`'s check, by accepting, rules out what the script could show. A check takes one derivative of
/// one call, and compares values within a tolerance.
pub(crate) fn can_clear(case: &Case, trial: &Trial) -> bool {
    let is_composed = pattern!(
        r"jvp|ForwardAccumulator|make_dual|jac(fwd|rev)|hessian|create_graph|gradgrad|(?s:GradientTape.*with.*GradientTape)"
    );
    let is_fine = pattern!(r"(?i)-0\.0\b|(signed|negative) zero|\bulps?\b|last (bit|digit)|\bdtype of");
    match &trial.check {
        // The script may have been slow against something else than a baseline of our own making.
        Some(Check::Time { baseline: Baseline::Converted { .. }, .. }) => false,
        Some(Check::Time { baseline: Baseline::Partner(call), .. }) => Framework::of_api(&call.api).is_some(),
        Some(check) if check.witness() == Witness::Cost => true,
        Some(check) if !check.definition().clears => false,
        _ => !(is_composed.is_match(&case.code) || is_fine.is_match(&case.quoted)),
    }
}
