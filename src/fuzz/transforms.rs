//! One batch of a mode that holds calls to themselves under a transform.

use std::collections::BTreeSet;
use std::ops::Range;
use std::time::Instant;

use anyhow::Result;
use fastrand::Rng;

use super::difference::Difference;
use super::draw::{Drawn, is_small_tensor};
use super::mutate::{Fill, filled, structured, with_size};
use super::{Fuzzer, Mode};
use crate::checks::fitted;
use crate::frameworks::operators::{Trait, gradient_kernel, key};
use crate::lab::protocol::Reply;
use crate::model::{BugKind, Call, Check, Follow, Link, Nesting, Program, Symptom, Tensor, Transform, Trial, Value};
use crate::pattern;
use crate::propagate::Suspect;
use crate::render::twin::Way;
use crate::synthesis::binding;
use crate::witness::graphs::{self, Member};
use crate::witness::{Opinion, screen};

/// The inputs of one compiled call, after its own.
const FILLS: [Fill; 11] = {
    use Fill::*;
    [Ordinary, Positive, Round, Round, Large, Large, Special, Special, Extreme, Extreme, Extreme]
};
/// The first of them, which stay away from poles and kinks.
const PLAIN_FILLS: usize = 2;
/// The elements of each fill at which a vector loop is tried.
const POINTS: usize = 2;
/// The same for several operands, where a fault may need one kind of number in each, such as a huge and a tiny one.
const JOINT_POINTS: usize = 7;

#[derive(Default)]
pub(super) struct Batch {
    pub operators: u64,
    pub inputs: u64,
    pub apis: BTreeSet<String>,
    pub suspects: Vec<(Suspect, Option<Symptom>)>,
    pub differences: Vec<Difference>,
    /// APIs that the transform says it cannot take, or that draw random numbers.
    pub unfit: Vec<String>,
}

impl Fuzzer<'_> {
    /// `more` gives the numbers of so many further calls, elementwise or any. `is_unfit` names the APIs to pass over.
    /// `seed` decides whether the batch takes gradients.
    pub(super) fn transformed(
        &self,
        mode: Mode,
        more: &dyn Fn(usize, bool) -> Range<usize>,
        seed: usize,
        is_unfit: &dyn Fn(&str) -> bool,
        end: Instant,
    ) -> Result<Batch> {
        let mut rng = self.rng(mode, seed).fork();
        let transform = mode.transform(self.lab.release.framework);
        let tracks = match mode {
            Mode::Export | Mode::Tflite | Mode::Options | Mode::Casts | Mode::Empty => false,
            _ => transform.is_some() && rng.u8(..if mode == Mode::Programs { 3 } else { 6 }) == 0,
        };
        let model = |call: &Call| Trial {
            follow: if tracks { Follow::Backward } else { Follow::Nothing },
            ..self.trial(call.clone()).checked_by(Some(Check::Compiled))
        };
        let members = match transform {
            Some(transform) if mode == Mode::Programs => {
                self.programs(more(mode.batch(), false), &transform, tracks, &model)
            }
            Some(transform) if mode == Mode::Casts => {
                self.members(mode, self.casts(more(mode.batch(), false)), &transform, &model, &mut rng)?
            }
            Some(transform) if matches!(mode, Mode::Options | Mode::Empty) => {
                let program =
                    |call: Call| model(&call).of_program(Program { transform: transform.clone(), ..linked(&call) });
                let valid = self.draw(mode, more(mode.batch(), false), false)?;
                let valid = valid.iter().map(|it| &it.call);
                let calls = match mode {
                    Mode::Empty => self.emptied(valid.filter(|call| !is_unfit(&call.api)), &mut rng)?,
                    _ => self.with_edge_options(valid, &mut rng)?,
                };
                calls.into_iter().map(|call| vec![program(call)]).collect()
            }
            _ => {
                let is_elementwise = mode == Mode::Vector
                    || (matches!(mode, Mode::Inductor | Mode::Xla | Mode::Dynamic) && rng.u8(..3) > 0);
                let has_a_float = |it: &Drawn| it.call.args.iter().any(|arg| matches!(arg.value, Value::Float(_)));
                let is_wanted = |it: &Drawn| match mode {
                    _ if is_unfit(&it.call.api) || (is_elementwise && !it.is_elementwise) => false,
                    Mode::Vmap => Trait::Updates.of(&it.call.api).is_none(),
                    // Each unknown size costs seconds.
                    Mode::Dynamic if is_elementwise => has_a_float(it),
                    Mode::Dynamic => it.call.tensors().iter().all(|tensor| tensor.shape.len() < 3),
                    _ => true,
                };
                let (mut drawn, wanted) = (Vec::new(), mode.batch() * if tracks { 2 } else { 4 } / 5);
                for _ in 0..12 {
                    let (count, far) =
                        (if is_elementwise { 80 } else { mode.batch() / 2 }, rng.usize(1 << 20..1 << 40));
                    // Only floating calls have a slope, and they must not use up another dtype's turn.
                    let numbers = if tracks { far..far + count } else { more(count, is_elementwise) };
                    drawn.extend(self.draw(mode, numbers, tracks)?.into_iter().filter(is_wanted));
                    if drawn.len() >= wanted {
                        break;
                    }
                }
                match transform {
                    Some(transform) => self.members(mode, drawn, &transform, &model, &mut rng)?,
                    None => return self.checked(mode, drawn, &mut rng),
                }
            }
        };
        let way = match mode {
            Mode::Export => Way::Export,
            Mode::Options => Way::Trace,
            _ => Way::Compile,
        };
        let sifted = graphs::sift(self.lab, &members, way, end)?;
        let steps = |at: &usize| members[*at][0].program().map_or(Vec::new(), |program| program.steps);
        let apis: Vec<String> = sifted.compiled.iter().flat_map(steps).map(|step| step.call.api).collect();
        let mut batch = Batch {
            operators: apis.len() as u64,
            inputs: sifted.inputs,
            apis: apis.into_iter().collect(),
            ..Batch::default()
        };
        if !matches!(mode, Mode::Programs | Mode::Options) {
            batch.unfit.extend(sifted.unfit.iter().map(|at| members[*at][0].focus.api.clone()));
        }
        for (at, round, said) in sifted.differences {
            let trial = if mode == Mode::Dynamic { after(&members[at][..=round]) } else { members[at][round].clone() };
            match mode {
                Mode::Export => {
                    batch.suspects.extend(self.suspect(&trial.focus.unlinked(), &Check::Exported).map(|it| (it, None)))
                }
                // Tracing may rightly keep a check that eager execution skips for an empty operand.
                Mode::Empty if said.starts_with("rejects") && !said.contains("InductorError") => {}
                _ => batch.differences.push(Difference { trial, said }),
            }
        }
        Ok(batch)
    }

    /// These checks hold their own control, so it is enough that the call runs.
    fn suspect(&self, call: &Call, check: &Check) -> Option<Suspect> {
        let control = self.trial(call.clone());
        Some(Suspect { trial: fitted(&control, check)?, control })
    }

    fn checked(&self, mode: Mode, drawn: Vec<Drawn>, rng: &mut Rng) -> Result<Batch> {
        let nesting = Nesting { forward: true, reverse: true, starts_forward: true, functional: rng.bool(), order: 3 };
        let check = match mode {
            Mode::Meta => Check::Meta { strides: false },
            Mode::Vmap => Check::Batched,
            Mode::Vector => Check::Tail,
            _ => Check::Derivatives(nesting),
        };
        let suspects = |Drawn { call, .. }: &Drawn| {
            let Some(own) = self.suspect(call, &check) else { return Vec::new() };
            if mode != Mode::Vector {
                return vec![own];
            }
            let points = at_single_points(own.control.of_program(linked(call)), rng).into_iter();
            let trials = points.filter_map(|call| fitted(&self.trial(call), &check));
            trials.map(|trial| Suspect { trial, control: own.control.clone() }).collect()
        };
        let suspects: Vec<Suspect> = drawn.iter().flat_map(suspects).collect();
        let mut batch = Batch::default();
        self.screened(suspects, &check, &mut batch)?;
        // A check ends at its first objection, and one in forward mode would hide a higher order in reverse mode.
        let reverse = Check::Derivatives(Nesting { forward: false, starts_forward: false, ..nesting });
        let stopped = batch.suspects.iter().filter(|(it, _)| is_in_forward_mode(&it.trial));
        let again = Vec::from_iter(stopped.filter_map(|(it, _)| self.suspect(&it.control.focus, &reverse)));
        self.screened(again, &reverse, &mut batch)?;
        Ok(batch)
    }

    fn screened(&self, suspects: Vec<Suspect>, check: &Check, batch: &mut Batch) -> Result<()> {
        let opinions = screen(self.lab, &Vec::from_iter(suspects.iter().map(|it| it.trial.clone())))?;
        for (mut suspect, opinion) in suspects.into_iter().zip(opinions) {
            if matches!(opinion, Opinion::Accepts | Opinion::Objects(..)) {
                (batch.operators, batch.inputs) = (batch.operators + 1, batch.inputs + 1);
                batch.apis.insert(suspect.trial.focus.api.clone());
            }
            // Not every operator has a batching rule or a fake kernel.
            if let Opinion::Objects(symptom @ Symptom::Wrong { kind: BugKind::Value, .. }, detail) = opinion {
                suspect.trial.check = Some((check.definition().narrowed)(check, &detail));
                batch.suspects.push((suspect, Some(symptom)));
            }
        }
        Ok(())
    }

    /// Each call with all its inputs. One that eager execution does not survive is left out, since it would end the graph.
    fn members(
        &self,
        mode: Mode,
        drawn: Vec<Drawn>,
        transform: &Transform,
        model: &dyn Fn(&Call) -> Trial,
        rng: &mut Rng,
    ) -> Result<Vec<Member>> {
        let mut members = Vec::new();
        for Drawn { call, is_elementwise } in drawn {
            let program = |call: &Call| {
                let numbers = call
                    .args
                    .iter()
                    .map(|arg| &arg.value)
                    .filter(|it| mode == Mode::Dynamic && matches!(it, Value::Float(_)));
                let program =
                    Program { numbers: numbers.cloned().collect(), transform: transform.clone(), ..linked(call) };
                model(call).of_program(program)
            };
            members.push(match mode {
                Mode::Dynamic => [call.clone(), moved(&call, 1), moved(&call, 2)].iter().map(program).collect(),
                _ if !is_elementwise && Trait::Inverts.of(&call.api).is_some() => {
                    structured(&call).iter().map(program).collect()
                }
                // Such a kernel's operands must fit each other, as a pool's input and output do.
                _ if !is_elementwise && gradient_kernel(&call.api).is_some() => vec![program(&call)],
                _ if self.takes_only_indices(&call) => vec![program(&call)],
                _ => with_other_elements(program(&call), is_elementwise, rng),
            });
        }
        let later = members.iter().flat_map(|member| &member[1..]);
        let cases: Vec<_> = later.map(|trial| vec![trial.focus.unlinked().into()]).collect();
        let mut runs = self.lab.cases(&cases, |_, _| false)?.into_iter();
        for member in &mut members {
            let (own, later) = member.split_at_mut(1);
            for (trial, run) in later.iter_mut().zip(runs.by_ref()) {
                // XLA's code cannot raise an error about an element, and a refusal of other sizes is no edge.
                let is_refusal =
                    !matches!(mode, Mode::Xla | Mode::Dynamic) && matches!(run.replies[..], [Reply::Raised(_)]);
                let is_valid = matches!(&run.replies[..], [Reply::Returned(facts)] if is_small_tensor(facts));
                if !is_refusal && !is_valid {
                    trial.clone_from(&own[0]);
                }
            }
        }
        Ok(members)
    }

    /// An operand that must be int32 or int64 counts or places something, in a range that nothing need check.
    fn takes_only_indices(&self, call: &Call) -> bool {
        let signature = self.index.catalogue.find(&call.api).and_then(|api| binding::signature_of(call, api));
        let first = call.args.iter().find(|arg| arg.value.tensor().is_some_and(Tensor::is_operand));
        let dtypes = signature.zip(first).and_then(|(it, arg)| it.param(&arg.name)).map_or(&[][..], |it| &it.choices);
        !dtypes.is_empty() && dtypes.iter().all(|dtype| dtype == "int32" || dtype == "int64")
    }

    fn programs(
        &self,
        numbers: Range<usize>,
        transform: &Transform,
        tracks: bool,
        model: &dyn Fn(&Call) -> Trial,
    ) -> Vec<Member> {
        let marks = tracks && !self.lab.release.framework.profile().tracks_any_tensor;
        let in_scope = |program: &Program| {
            let is_meant = |api: &str| self.operators.iter().any(|forms| key(&forms[0].name) == key(api));
            self.index.scope().is_empty() || program.steps.iter().any(|step| is_meant(&step.call.api))
        };
        let member = |number| {
            let mut rng = self.rng(Mode::Programs, number);
            let seed = rng.choice(&self.reported_programs).filter(|_| rng.u8(..4) == 0);
            let mut program = (0..20)
                .filter_map(|_| self.patterns.program(seed, tracks && number % 3 > 0, &mut rng))
                .find(in_scope)?;
            for step in &mut program.steps {
                let call = self.index.catalogue.bind(&step.call).unwrap_or_else(|| step.call.clone());
                step.call = call.map_tensors(&|it| Tensor { requires_grad: marks && it.is_floating(), ..it.clone() });
            }
            let trial = model(&program.steps[0].call).of_program(Program { transform: transform.clone(), ..program });
            Some(with_other_elements(trial, false, &mut rng))
        };
        numbers.filter_map(member).collect()
    }
}

pub(super) fn is_in_forward_mode(trial: &Trial) -> bool {
    matches!(trial.check, Some(Check::Derivatives(Nesting { forward: true, .. })))
}

/// One call as a program, with a slot for each operand.
fn linked(call: &Call) -> Program {
    let (mut program, slots) = (Program::of(call.clone()), std::cell::Cell::new(1));
    let link = || Some(Link { slot: slots.replace(slots.get() + 1), ..Link::default() });
    program.steps[0].call = call.map_tensors(&|tensor| Tensor { link: link(), ..tensor.clone() });
    program
}

/// The call with a larger last size and smaller Python numbers.
fn moved(call: &Call, times: i32) -> Call {
    let last = call.operands().first().and_then(|first| first.shape.last().copied()).filter(|size| *size > 1);
    let resized = last.and_then(|size| with_size(call, size, size + 3 * i64::from(times), false));
    resized.as_ref().unwrap_or(call).map_values(|arg| match arg.value {
        Value::Float(number) => Value::Float(number * 0.5f64.powi(times)),
        _ => arg.value.clone(),
    })
}

/// `trial`, and then the same with each fill. Indices, bounds and degrees keep their elements.
fn with_other_elements(trial: Trial, is_elementwise: bool, rng: &mut Rng) -> Member {
    let Some(program) = trial.program() else { return vec![trial] };
    let main = program.steps[0].call.operands().first().map(|first| first.dtype.clone());
    // A formula of more operands, or of two and a factor, cancels at the dtype's ends.
    let has_a_number = trial.focus.args.iter().any(|arg| arg.value.number().is_some());
    let is_elementwise = is_elementwise && trial.focus.operands().len() + usize::from(has_a_number) <= 2;
    let refilled = |fill: &Fill| {
        let (fill, seed) =
            (if *fill == Fill::Extreme && !is_elementwise { Fill::Ordinary } else { *fill }, rng.u64(..));
        let mut program = program.clone();
        for step in &mut program.steps {
            step.call = step.call.map_values(|arg| {
                let is_index =
                    pattern!("ind|target|offset|length|pivot|repeat|shape|size|axis|_ids").is_match(&arg.name);
                arg.value.map_tensors(&|tensor| match tensor
                    .slot()
                    .filter(|_| !pattern!("(min|max|^n)$").is_match(&arg.name))
                {
                    Some(slot)
                        if tensor.is_operand()
                            && (tensor.is_floating() || (Some(&tensor.dtype) == main.as_ref() && !is_index)) =>
                    {
                        filled(tensor, fill, slot, &mut Rng::with_seed(seed ^ slot as u64))
                    }
                    _ => tensor.clone(),
                })
            });
        }
        trial.of_program(program)
    };
    // A slope is undefined at the others.
    let is_a_slope = trial.follow == Follow::Backward || gradient_kernel(&trial.focus.api).is_some();
    let fills = if is_a_slope { &FILLS[..PLAIN_FILLS] } else { &FILLS };
    [trial.clone()].into_iter().chain(fills.iter().map(refilled)).collect()
}

/// An elementwise call on one number in each operand, a few times for each fill beyond the plain ones.
fn at_single_points(trial: Trial, rng: &mut Rng) -> Vec<Call> {
    let at_points = |trial: Trial| {
        let call = trial.focus.unlinked();
        let points = if call.operands().len() > 1 { JOINT_POINTS } else { POINTS };
        (0..points).map(move |at| call.map_tensors(&|tensor| tensor.repeating(at).reshaped(vec![1])))
    };
    with_other_elements(trial, true, rng).into_iter().skip(1 + PLAIN_FILLS).flat_map(at_points).collect()
}

/// The last of `rounds`, with the others as the calls before it.
fn after(rounds: &[Trial]) -> Trial {
    let (last, earlier) = rounds.split_last().expect("a round");
    let values = |trial: &Trial| {
        let numbers = trial.focus.args.iter().map(|arg| arg.value.clone()).filter(|it| matches!(it, Value::Float(_)));
        Vec::from_iter(trial.focus.tensors().into_iter().map(|it| Value::from(it.clone())).chain(numbers))
    };
    let earlier = earlier.iter().map(|trial| values(last).into_iter().zip(values(trial)).collect()).collect();
    last.program().map_or(last.clone(), |program| last.of_program(Program { earlier, ..program }))
}
