//! How far a search goes, by what one test costs. It runs nothing.

use crate::config::HuntConfig;
use crate::model::{Check, Symptom, Trial, Witness};
use crate::reproduce::effort;
use crate::synthesis::search::Effort;

/// Each costs a run of the report's whole script, or several.
const MOST_IN_SCRIPT: usize = 8;
/// Beyond those that the waves can run, since some have no sound control.
const SPARE_TESTS: usize = 8;
const LARGE_OPERAND: i64 = 10_000;
/// A search for crashes widens by this many siblings, while one in `WIDENS_AT` of the last ones crashed.
const WIDENING: usize = 20;
const WIDENS_AT: usize = 4;

#[derive(Debug, Clone, Copy)]
pub(super) struct Plan {
    /// Siblings for which the culprit's arguments are repaired until they suit.
    pub near: usize,
    pub effort: Effort,
    /// Those that get the arguments as they are, and their seeds.
    pub distant: usize,
    /// How many of a sibling's tests each wave runs. A sibling that fails one gets no more.
    pub waves: &'static [usize],
    widening: Widening,
}

#[derive(Debug, Clone, Copy)]
enum Widening {
    /// To the other forms and the neighbours of the affected ones.
    Once(usize),
    WhileMany {
        up_to: usize,
    },
}

impl Plan {
    /// `shown` is how the culprit itself still fails, if it does.
    pub(super) fn of(trial: &Trial, shown: Option<&Symptom>, config: &HuntConfig) -> Self {
        let (near, effort) = (config.siblings, Effort { rounds: 2, width: 12 });
        let cheaper = |by: usize, waves| Self {
            near: near / by,
            effort,
            distant: config.distant / by,
            waves,
            widening: Widening::Once(near / by),
        };
        match &trial.check {
            _ if !trial.setup.is_data() => Self {
                near: near.min(MOST_IN_SCRIPT),
                effort: self::effort(trial),
                distant: 0,
                waves: &[1; 3],
                widening: Widening::Once(0),
            },
            // A test that crashes costs a child, and the first is usually enough.
            None => Self {
                near,
                effort: self::effort(trial),
                // An assert is an exception, and costs none.
                distant: if matches!(shown, Some(Symptom::InternalAssert(_))) { config.distant } else { 0 },
                waves: &[1; 6],
                widening: Widening::WhileMany { up_to: config.widen_to },
            },
            Some(Check::Compiled) => {
                let near = near.div_ceil(if shown.is_some() { 2 } else { 4 });
                Self { near, effort, distant: 0, waves: &[3], widening: Widening::Once(near.div_ceil(2)) }
            }
            Some(check) if check.witness() == Witness::Cost => cheaper(4, &[1, 1, 2]),
            // Each test differentiates or traces many times.
            Some(Check::Exported) => Self { distant: 0, ..cheaper(4, &[1, 1]) },
            Some(Check::Derivatives(_) | Check::Batched) => Self { distant: config.distant / 8, ..cheaper(1, &[1, 2]) },
            // A bound lies elsewhere in every API, so each gets many small steps.
            Some(Check::Shape | Check::Emptiness) => cheaper(1, &[2, 4, 24]),
            _ if trial.focus.operands().iter().any(|tensor| tensor.size() > LARGE_OPERAND) => cheaper(4, &[1, 2, 4]),
            _ => cheaper(1, &[1, 3, 8]),
        }
    }

    /// The tests that are made for one sibling.
    pub(super) fn most_tests(&self, is_near: bool) -> usize {
        if is_near { self.waves.iter().sum::<usize>() + SPARE_TESTS } else { self.waves.iter().take(2).sum() }
    }

    /// How many more siblings to try, when `affected` of the `last` ones were, of `tried` in all.
    pub(super) fn more(&self, tried: usize, last: usize, affected: usize) -> usize {
        match self.widening {
            _ if affected == 0 => 0,
            Widening::Once(count) if tried == last => count,
            Widening::WhileMany { up_to } if WIDENS_AT * affected >= last => WIDENING.min(up_to.saturating_sub(tried)),
            _ => 0,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Call, Form, Framework};

    fn plan(check: Option<Check>) -> Plan {
        let call = Call { api: "torch.f".into(), form: Form::Function, args: Vec::new() };
        Plan::of(&Trial::new(Framework::Torch, call).checked_by(check), None, &HuntConfig::default())
    }

    #[test]
    fn a_search_for_crashes_widens_while_many_crash_and_ends_at_the_limit() {
        let more = |tried, last, affected| plan(None).more(tried, last, affected);
        assert_eq!([more(40, 40, 9), more(40, 40, 10), more(90, 20, 20), more(100, 10, 10)], [0, 20, 10, 0]);
    }

    #[test]
    fn a_check_widens_once_and_only_around_a_hit() {
        let more = |tried, last, affected| plan(Some(Check::LostNan)).more(tried, last, affected);
        assert_eq!([more(99, 99, 0), more(99, 99, 1), more(139, 40, 40)], [0, 40, 0]);
    }
}
