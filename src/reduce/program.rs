//! The ways to make a program smaller.

use std::collections::BTreeSet;

use super::Cut;
use crate::model::{Pass, Program};

/// The steps that are tried alone, and with what feeds them.
const MOST_ALONE: usize = 16;
const MOST_SLICES: usize = 4;

/// Steps go by their numbers.
#[derive(Debug, Clone, PartialEq)]
pub(crate) enum ProgramCut {
    Keep(BTreeSet<usize>),
    Remove(BTreeSet<usize>),
    /// Keeps the chain through it, which a view or a write may need.
    Bypass(usize),
    DropOption(usize, String),
}

/// `suspects` has the places of the steps, the likeliest first.
pub(crate) fn cuts(program: &Program, suspects: &[usize]) -> Vec<ProgramCut> {
    let around =
        |depth, count| suspects.iter().take(count).map(move |at| ProgramCut::Keep(program.feeding(*at, depth)));
    let mut cuts: Vec<ProgramCut> =
        around(0, MOST_ALONE).chain(around(1, MOST_SLICES)).chain(around(usize::MAX, MOST_SLICES)).collect();
    let numbers: Vec<usize> = program.steps.iter().map(|step| step.number).collect();
    let mut length = numbers.len();
    while length > 1 {
        length = length.div_ceil(2);
        cuts.extend(numbers.chunks(length).rev().map(|run| ProgramCut::Remove(run.iter().copied().collect())));
    }
    cuts.extend(numbers.iter().copied().map(ProgramCut::Bypass));
    for step in &program.steps {
        let options = step.call.args.iter().filter(|arg| arg.pass == Pass::Keyword && arg.value.tensors().is_empty());
        cuts.extend(options.map(|arg| ProgramCut::DropOption(step.number, arg.name.clone())));
    }
    cuts
}

impl Cut<Program> for ProgramCut {
    fn applied_to(&self, program: &Program) -> Option<Program> {
        match self {
            Self::Keep(numbers) => program.keeping(|number| numbers.contains(&number)),
            Self::Remove(numbers) => program.keeping(|number| !numbers.contains(&number)),
            Self::Bypass(number) => program.bypassing(*number),
            Self::DropOption(number, name) => {
                let mut program = program.clone();
                let step = program.steps.iter_mut().find(|step| step.number == *number)?;
                step.call = step.call.with(name, None);
                Some(program)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Call, Form, Step};
    use crate::reduce::{Budget, smallest};

    #[test]
    fn exactly_the_needed_steps_stay_wherever_they_are() {
        let step = |number| {
            let call = Call { api: "torch.f".into(), form: Form::Function, args: Vec::new() };
            Step { number, call, results: vec![(None, number)], scope: None }
        };
        let whole = Program { steps: (0..40).map(step).collect(), ..Program::default() };
        let numbers = |program: &Program| Vec::from_iter(program.steps.iter().map(|step| step.number));
        for needed in [vec![0], vec![39], vec![3, 30], vec![7, 8, 21]] {
            let holds =
                |all: &[Program]| Ok(all.iter().map(|it| needed.iter().all(|at| numbers(it).contains(at))).collect());
            let cuts = |program: &Program| cuts(program, &Vec::from_iter(0..program.steps.len()));
            assert_eq!(
                numbers(&smallest(whole.clone(), Budget { rounds: 30, width: 16 }, cuts, holds).unwrap()),
                needed
            );
        }
    }
}
