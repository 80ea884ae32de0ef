//! Small changes to a valid call. Every choice comes from the generator that is passed in.

mod edges;
mod numbers;
mod options;
mod tensors;

use std::collections::HashMap;

use fastrand::Rng;
use serde::{Deserialize, Serialize};

use crate::model::{Api, Arg, Call, Form, Framework, Kind, Param, Pass, Signature, Tensor, Value};
use crate::pattern;
use crate::synthesis::{self, binding};

/// Values that are kept for each argument name.
const MOST_LOANS: usize = 40;

pub(super) use edges::{Fill, filled, structured, with_numbers};
pub(crate) use tensors::DTYPES;
pub(super) use tensors::{cast, with_size};

pub(crate) use crate::model::Change;
use Change::*;

const OF_FLOATS: [Change; 9] = [Ordinary, Negative, Zero, Large, Nan, Infinite, Subnormal, NearOverflow, Boundary];
const OF_INTEGERS: [Change; 6] = [Ordinary, Ordinary, Negative, Zero, Large, Boundary];
const OF_STRUCTURE: [Change; 8] = [Empty, ZeroDim, Rank, Size, Size, Strided, Sparse, Dtype];
const OF_CALLS: [Change; 8] = [AllDtypes, AllDtypes, AllDtypes, AllSizes, AllSizes, AllEmpty, Out, Backward];

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct Move {
    /// Empty for a change to the whole call.
    pub argument: String,
    pub change: Change,
}

/// A call, and how it came from one of its API's seeds.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Input {
    pub call: Call,
    pub seed: usize,
    pub moves: Vec<Move>,
}

impl Input {
    pub(crate) fn has(&self, change: Change) -> bool {
        self.moves.iter().any(|made| made.change == change)
    }
}

/// The values that seeds pass under each argument name.
#[derive(Debug, Default)]
pub(crate) struct Loans(HashMap<String, Vec<Value>>);

impl Loans {
    pub(crate) fn new<'c>(seeds: impl IntoIterator<Item = &'c Call>) -> Self {
        let mut loans = Self::default();
        let is_small = |arg: &&Arg| arg.value.tensors().iter().all(|tensor| tensor.size() <= 256);
        for arg in seeds.into_iter().flat_map(|seed| &seed.args).filter(is_small) {
            let known = loans.0.entry(arg.name.clone()).or_default();
            let is_wanted =
                known.len() < MOST_LOANS && Kind::of(&arg.value) != Kind::Object && !known.contains(&arg.value);
            known.extend(is_wanted.then(|| arg.value.clone()));
        }
        loans
    }

    fn lend(&self, name: &str, rng: &mut Rng) -> Option<Value> {
        rng.choice(self.0.get(name)?).cloned()
    }
}

pub(crate) struct Mutator<'a> {
    pub api: &'a Api,
    pub framework: Framework,
    pub loans: &'a Loans,
}

impl<'a> Mutator<'a> {
    /// `input` after one more move, which `is_wanted` must allow. It is `None` if the move that was
    /// drawn does not apply.
    pub(crate) fn mutated(
        &self,
        input: &Input,
        rng: &mut Rng,
        is_wanted: impl Fn(&Move, &mut Rng) -> bool,
    ) -> Option<Input> {
        let call = &input.call;
        let (chosen, changed) = if rng.u8(..5) == 0 {
            let chosen = Move { argument: String::new(), change: rng.choice(OF_CALLS)? };
            let changed = is_wanted(&chosen, rng).then(|| self.whole(call, chosen.change, rng))??;
            (chosen, changed)
        } else {
            let signature = binding::signature_of(call, self.api);
            let (name, value) = self.argument(call, signature, rng)?;
            let chosen = Move { change: change_for(&value, rng)?, argument: name };
            let changed =
                is_wanted(&chosen, rng).then(|| self.with_changed(call, signature, &chosen, &value, rng))??;
            (chosen, changed)
        };
        let is_new = changed != *call || (chosen.change == Backward && !input.has(Backward));
        let moves = input.moves.iter().filter(|made| **made != chosen).chain([&chosen]).cloned().collect();
        is_new.then_some(Input { call: changed, seed: input.seed, moves })
    }

    /// One of the call's arguments, or an option that it leaves out, with its present value.
    fn argument(&self, call: &Call, signature: Option<&Signature>, rng: &mut Rng) -> Option<(String, Value)> {
        let is_about_place = |name: &str| pattern!(r"^(name|device|pin_memory|generator|names|layout)$").is_match(name);
        let is_unset = |param: &&Param| call.value(&param.name).is_none() && param.kind != Kind::Object;
        let unset: Vec<&Param> = signature.iter().flat_map(|signature| &signature.params).filter(is_unset).collect();
        let (name, value) =
            if rng.usize(..(2 * call.args.len() + unset.len().min(call.args.len())).max(1)) < 2 * call.args.len() {
                rng.choice(&call.args).map(|arg| (&arg.name, arg.value.clone()))?
            } else {
                let param = rng.choice(unset)?;
                let is_unknown = param.kind == Kind::Any && param.default.is_none();
                let usual = if is_unknown { None } else { synthesis::usual(param, call, self.api) };
                (&param.name, usual.or_else(|| self.loans.lend(&param.name, rng))?)
            };
        (!is_about_place(name)).then(|| (name.clone(), value))
    }

    fn with_changed(
        &self,
        call: &Call,
        signature: Option<&Signature>,
        chosen: &Move,
        value: &Value,
        rng: &mut Rng,
    ) -> Option<Call> {
        let Move { argument, change } = chosen;
        // Most sparse layouts hold only matrices.
        if *change == Sparse && value.tensor().is_some_and(|it| it.shape.len() != 2) && rng.bool() {
            let call = call.map_tensors(&|it| if it.is_operand() { it.reshaped(vec![2, 2]) } else { it.clone() });
            let matrix = call.value(argument).filter(|it| it.tensor().is_some_and(|it| it.shape.len() == 2))?;
            return self.with_changed(&call, signature, chosen, matrix, rng);
        }
        let param = signature.and_then(|signature| signature.param(argument));
        let choices = param.map_or(&[][..], |param| &param.choices);
        let value = match change {
            Omitted => param.filter(|param| param.optional).map(|_| None)?,
            Borrowed => Some(self.loans.lend(argument, rng)?),
            _ => Some(options::changed(value, *change, self.framework, choices, rng)?),
        };
        if value.is_some() && call.value(argument).is_some() {
            return Some(call.with(argument, value));
        }
        let others =
            call.args.iter().filter(|arg| arg.name != *argument).map(|arg| (arg.name.clone(), arg.value.clone()));
        Some(binding::arrange(
            self.api,
            signature?,
            others.chain(value.map(|value| (argument.clone(), value))).collect(),
        ))
    }

    fn whole(&self, call: &Call, change: Change, rng: &mut Rng) -> Option<Call> {
        let is_torch = self.framework == Framework::Torch;
        match change {
            AllDtypes => in_dtype(call, self.api, &tensors::dtype(self.framework, &[], rng)),
            AllSizes | AllEmpty => tensors::all_resized(call, change == AllEmpty, rng),
            Out if is_torch && call.form == Form::Function && call.value("out").is_none() => {
                let mut call = call.clone();
                let like =
                    call.operands().first().map(|tensor| Tensor { requires_grad: false, ..(*tensor).clone() })?;
                let value = if rng.bool() { like.reshaped(vec![0]) } else { like }.into();
                call.args.push(Arg { name: "out".into(), value, pass: Pass::Keyword, init: false });
                Some(call)
            }
            Backward => tracked(call, self.framework),
            _ => None,
        }
    }
}

/// The call with its main operand, and all of that one's dtype, in another.
pub(crate) fn in_dtype(call: &Call, api: &Api, dtype: &str) -> Option<Call> {
    let from = &call.lead().or(call.tensors().first().copied())?.dtype;
    let has_weights = call.form == Form::Module && api.signatures.iter().any(|it| it.param("dtype").is_some());
    // Whole numbers that go into weights are indices.
    let is_cast = |tensor: &Tensor| tensor.dtype == *from && (tensor.is_floating() || !has_weights);
    let mut call = call.map_tensors(&|it| if is_cast(it) { tensors::cast(it, dtype) } else { it.clone() });
    if has_weights {
        call = call.with("dtype", None);
        let at = call.args.iter().take_while(|arg| arg.init).count();
        call.args.insert(
            at,
            Arg { name: "dtype".into(), value: Value::Dtype(dtype.into()), pass: Pass::Keyword, init: true },
        );
    }
    Some(call)
}

/// A call without operands, with a result of `dtype`.
pub(crate) fn asking_for(call: &Call, dtype: &str) -> Call {
    let mut call = call.with("dtype", None);
    call.args.push(Arg { name: "dtype".into(), value: Value::Dtype(dtype.into()), pass: Pass::Keyword, init: false });
    call
}

/// The call with operands that get a gradient, if it has any that can.
pub(crate) fn tracked(call: &Call, framework: Framework) -> Option<Call> {
    let needs_a_mark = !framework.profile().tracks_any_tensor;
    call.lead()
        .map(|_| call.map_tensors(&|it| Tensor { requires_grad: needs_a_mark && it.is_floating(), ..it.clone() }))
}

/// A change that suits `value`.
fn change_for(value: &Value, rng: &mut Rng) -> Option<Change> {
    let tensors = value.tensors();
    let is_floating =
        tensors.iter().any(|tensor| tensor.is_floating()) || matches!(Kind::of(value), Kind::Float | Kind::Floats);
    match rng.u8(..20) {
        0 => Some(Type),
        1 | 2 => Some(Borrowed),
        3 if tensors.is_empty() => Some(Omitted),
        3..=5 if value.items().is_some() => Some(Length),
        6..=9 if Kind::of(value) == Kind::Ints => Some(Scrambled),
        3..=11 if !tensors.is_empty() => rng.choice(OF_STRUCTURE),
        _ if matches!(value, Value::Bool(_) | Value::Text(_) | Value::Dtype(_)) => Some(Ordinary),
        _ if is_floating => rng.choice(OF_FLOATS),
        _ => rng.choice(OF_INTEGERS),
    }
}

#[cfg(test)]
mod tests;
