//! Calls as data, whose arguments may be earlier results.
//!
//! Every argument keeps the value that it had, beside its link. So any step can be left out: its
//! result becomes an input.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::{Call, Tensor, Value};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Program {
    pub steps: Vec<Step>,
    /// The place of the step that is blamed.
    pub focus: usize,
    /// The slots that the recorded function returned.
    pub returned: Vec<usize>,
    /// Python numbers that the function takes as arguments, and that a compiler may so treat as unknown.
    pub numbers: Vec<Value>,
    /// For each earlier call of the function, the inputs that were different then, and what they were.
    pub earlier: Vec<Vec<(Value, Value)>>,
    pub transform: Transform,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Step {
    /// Its place in the recording, which stays when other steps go.
    #[serde(default)]
    pub number: usize,
    pub call: Call,
    /// The slot of its result, or of each item of it.
    #[serde(default)]
    pub results: Vec<(Option<usize>, usize)>,
    /// The `with` block that it runs in, such as `torch.no_grad()`.
    #[serde(default)]
    pub scope: Option<Call>,
}

/// How the script had the function compiled or converted.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Transform {
    /// It is converted to a model, and not compiled.
    pub converts: bool,
    pub options: Vec<(String, Value)>,
    /// A back end that stops before code is generated, and so is quick, in place of the script's.
    pub early_backend: Option<String>,
    /// The compiler's global settings that the script has changed, by their dotted names.
    pub switches: Vec<(String, Value)>,
    /// The `with` block that the function is called in.
    pub scope: Option<Call>,
}

impl Step {
    /// The results of a step that never returned: a slot that no tensor has.
    pub(crate) const UNFINISHED: [(Option<usize>, usize); 1] = [(None, 99_999)];

    pub(crate) fn has_failed(&self) -> bool {
        self.results == Self::UNFINISHED
    }

    pub(crate) fn made(&self) -> impl Iterator<Item = usize> {
        self.results.iter().map(|(_, slot)| *slot)
    }

    pub(crate) fn read(&self) -> impl Iterator<Item = usize> {
        self.call.tensors().into_iter().filter_map(Tensor::slot)
    }
}

impl Program {
    /// One call is the smallest program.
    pub(crate) fn of(call: Call) -> Self {
        let step = Step { number: 0, call: call.unlinked(), results: vec![(None, 0)], scope: None };
        Self { steps: vec![step], ..Self::default() }
    }

    /// With `call` as the blamed step. A tensor that it has changed is no longer the recorded one, but a new input.
    pub(crate) fn with_focus(&self, call: &Call) -> Self {
        let (mut program, recorded) = (self.clone(), self.steps[self.focus].call.tensors());
        let linked =
            |tensor: &Tensor| Tensor { link: tensor.link.filter(|_| recorded.contains(&tensor)), ..tensor.clone() };
        program.steps[self.focus].call = call.map_tensors(&linked);
        program
    }

    /// Only the steps whose numbers are `kept`, if there are any.
    pub(crate) fn keeping(&self, kept: impl Fn(usize) -> bool) -> Option<Self> {
        let steps: Vec<Step> = self.steps.iter().filter(|step| kept(step.number)).cloned().collect();
        let blamed = steps.iter().position(|step| step.number == self.steps[self.focus].number);
        Some(Self { focus: blamed.or(steps.len().checked_sub(1))?, steps, ..self.clone() })
    }

    /// Without one step, whose readers get its first operand. They must expect that shape and dtype.
    pub(crate) fn bypassing(&self, number: usize) -> Option<Self> {
        let step = self.steps.iter().find(|step| step.number == number)?;
        let ([(None, made)], operand) = (&step.results[..], *step.call.operands().first()?) else { return None };
        let (slot, mut program) = (operand.slot()?, self.keeping(|other| other != number)?);
        let is_result = |tensor: &Tensor| tensor.slot() == Some(*made);
        let result = program.steps.iter().flat_map(|step| step.call.tensors()).find(|it| is_result(it))?;
        if (&result.shape, &result.dtype) != (&operand.shape, &operand.dtype) {
            return None;
        }
        for step in &mut program.steps {
            step.call = step.call.map_tensors(&|it| if is_result(it) { operand.clone() } else { it.clone() });
        }
        program.returned.iter_mut().filter(|it| *it == made).for_each(|it| *it = slot);
        Some(program)
    }

    /// The numbers of the step at `place`, and of those that feed it through at most `depth` links.
    pub(crate) fn feeding(&self, place: usize, depth: usize) -> BTreeSet<usize> {
        let mut wanted: Vec<(usize, usize)> = self.steps[place].read().map(|slot| (slot, 1)).collect();
        let mut numbers = BTreeSet::from([self.steps[place].number]);
        for step in self.steps[..place].iter().rev() {
            // A step without a result is there for what it writes.
            let feeds =
                |slot: usize| step.made().chain(step.read().filter(|_| step.results.is_empty())).any(|it| it == slot);
            if let Some(links) = wanted.iter().filter(|(slot, _)| feeds(*slot)).map(|(_, links)| *links).min()
                && links <= depth
            {
                numbers.insert(step.number);
                wanted.extend(step.read().map(|slot| (slot, links + 1)));
                wanted.sort_unstable();
                wanted.dedup_by_key(|(slot, _)| *slot);
            }
        }
        numbers
    }

    /// The slots that are compared: what the recorded function returned, and each result that nothing uses.
    pub(crate) fn observed(&self) -> Vec<usize> {
        let (mut unused, mut known) = (BTreeSet::new(), BTreeSet::new());
        for step in &self.steps {
            for slot in step.read().filter(|_| !step.results.is_empty()) {
                unused.remove(&slot);
            }
            unused.extend(step.made());
            known.extend(step.read().chain(step.made()));
        }
        unused.extend(self.returned.iter().filter(|slot| known.contains(slot)));
        Vec::from_iter(unused)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Arg, Form, Link};

    /// Each step reads some slots, and makes one.
    fn program(steps: &[(&[usize], usize)]) -> Program {
        let arg = |slot: &usize| {
            let link = Some(Link { slot: *slot, ..Link::default() });
            let value = Tensor { link, ..Tensor::filled("float32", vec![1], Value::Int(1)) }.into();
            Arg { name: format!("x{slot}"), value, pass: Default::default(), init: false }
        };
        let step = |(number, (read, made)): (usize, &(&[usize], usize))| Step {
            number,
            call: Call { api: "torch.f".into(), form: Form::Function, args: read.iter().map(arg).collect() },
            results: vec![(None, *made)],
            scope: None,
        };
        Program { steps: steps.iter().enumerate().map(step).collect(), ..Program::default() }
    }

    #[test]
    fn a_result_is_observed_once_its_user_has_gone() {
        let whole = program(&[(&[0], 1), (&[1], 2), (&[0], 3), (&[2, 3], 4)]);
        assert_eq!(whole.observed(), [4]);
        assert_eq!(whole.keeping(|number| number < 3).unwrap().observed(), [2, 3]);
        assert_eq!(whole.keeping(|_| false), None);
    }

    #[test]
    fn a_bypassed_step_leaves_its_chain_whole() {
        let whole = Program { returned: vec![2], ..program(&[(&[0], 1), (&[1], 2), (&[2], 3)]) };
        let shorter = whole.bypassing(1).unwrap();
        assert_eq!((Vec::from_iter(shorter.steps[1].read()), shorter.observed()), (vec![1], vec![1, 3]));
        assert_eq!(whole.bypassing(2), None);
    }

    #[test]
    fn the_steps_that_feed_one_are_followed_to_a_depth() {
        let whole = program(&[(&[0], 1), (&[1], 2), (&[0], 3), (&[2], 4)]);
        assert_eq!(
            [0, 1, 9].map(|depth| Vec::from_iter(whole.feeding(3, depth))),
            [vec![3], vec![1, 3], vec![0, 1, 3]]
        );
    }

    #[test]
    fn a_changed_argument_loses_its_link() {
        let whole = Program { focus: 1, ..program(&[(&[0], 1), (&[1, 0], 2)]) };
        let call = &whole.steps[1].call;
        let changed = call.with("x0", call.value("x0").map(|value| value.map_scalars(&mut |_| Value::Float(-0.0))));
        assert_eq!(Vec::from_iter(whole.with_focus(&changed).steps[1].read()), [1]);
    }
}
