//! What the replies of a call and its partners give reason to suspect.

use serde::{Deserialize, Serialize};

use super::mutate::{Change, Input};
use crate::lab::protocol::Reply;
use crate::model::{Call, Check, Trial};
use crate::propagate::Suspect;
use crate::relate::{Ground, Relation, is_refusal};

/// A disagreement waits until the pair has been compared on this many mutants.
const PROBATION: u32 = 60;
/// A relation that breaks on more of them was never true.
const MOST_BROKEN: f32 = 0.12;

/// How one relation has held under mutation.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(super) struct Bond {
    compared: u32,
    broken: u32,
    pub is_demoted: bool,
    /// The first disagreement, while the relation is on probation.
    held: Option<Box<Suspect>>,
}

impl Bond {
    pub fn note(&mut self, is_broken: bool, suspect: impl FnOnce() -> Option<Suspect>) {
        self.compared += 1;
        self.broken += u32::from(is_broken);
        if is_broken && self.held.is_none() {
            self.held = suspect().map(Box::new);
        }
    }

    /// The disagreement, once the relation has proved sound. An unsound one is demoted instead.
    pub fn release(&mut self) -> Option<Suspect> {
        if self.compared < PROBATION {
            return None;
        }
        self.is_demoted |= self.broken as f32 > MOST_BROKEN * self.compared as f32;
        self.held.take().filter(|_| !self.is_demoted).map(|suspect| *suspect)
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Disagreement {
    Values,
    SourceAccepts,
    TargetAccepts,
}

/// How the two sides of a relation differ. The outer `None` is for replies that cannot be compared.
pub(super) fn compare(source: &Reply, target: &Reply) -> Option<Option<Disagreement>> {
    match (source, target) {
        // An in-place form keeps its operand's dtype.
        (Reply::Returned(ours), Reply::Returned(theirs)) => {
            Some((theirs.agrees == Some(false) && ours.dtype == theirs.dtype).then_some(Disagreement::Values))
        }
        (Reply::Returned(_), Reply::Raised(error)) => is_refusal(error).then_some(Some(Disagreement::SourceAccepts)),
        (Reply::Raised(error), Reply::Returned(_)) => is_refusal(error).then_some(Some(Disagreement::TargetAccepts)),
        (Reply::Raised(_), Reply::Raised(_)) => Some(None),
        _ => None,
    }
}

/// Whether a disagreement on `input` is a fault in itself. Different operators may well have
/// different domains, and two forms of one may take different types.
pub(super) fn is_binding(relation: &Relation, input: &Input) -> bool {
    // Documented likeness is about numbers; `nanmean` is "identical to" `mean` without NaN.
    let is_excepted =
        relation.ground == Ground::Documentation && (input.has(Change::Nan) || input.has(Change::Infinite));
    relation.is_promised() && !is_excepted && !input.has(Change::Type)
}

/// The trial that holds one side to the other, and the same on the seed. Each pair is source and target.
pub(super) fn suspect(model: &Trial, disagreement: Disagreement, test: [&Call; 2], seed: [&Call; 2]) -> Suspect {
    let trial = |[source, target]: [&Call; 2]| {
        let (focus, partner) =
            if disagreement == Disagreement::TargetAccepts { (target, source) } else { (source, target) };
        let check = Check::Related { partner: partner.clone(), in_value: disagreement == Disagreement::Values };
        model.around(focus.clone()).checked_by(Some(check))
    };
    Suspect { trial: trial(test), control: trial(seed) }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Form, Framework};

    fn after(mutants: u32, broken_every: u32) -> (Option<Suspect>, bool) {
        let trial =
            Trial::new(Framework::Torch, Call { api: "torch.f".into(), form: Form::Function, args: Vec::new() });
        let mut bond = Bond::default();
        for at in 0..mutants {
            bond.note(at % broken_every == 0, || Some(Suspect { trial: trial.clone(), control: trial.clone() }));
        }
        (bond.release(), bond.is_demoted)
    }

    #[test]
    fn a_rare_disagreement_is_reported_after_probation_and_a_common_one_demotes() {
        assert!(matches!(after(PROBATION - 1, 50), (None, false)));
        assert!(matches!(after(PROBATION, 50), (Some(_), false)));
        assert!(matches!(after(PROBATION, 3), (None, true)));
    }
}
