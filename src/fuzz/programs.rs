//! Short programs, put together from a framework's `patterns.yaml`.

use std::collections::BTreeSet;

use fastrand::Rng;
use serde::Deserialize;

use super::mutate::{Fill, cast, filled};
use crate::model::{Arg, Call, Form, Framework, Link, Pass, Program, Step, Tensor, Value};

/// 17 is a whole vector and a tail.
const SIDES: [i64; 4] = [2, 3, 4, 17];
const DTYPES: [&str; 8] = ["float32", "float32", "float32", "float32", "float64", "int32", "int64", "int8"];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Patterns {
    views: Vec<String>,
    writes: Vec<String>,
    computations: Vec<String>,
    loss: String,
    /// The API that converts a tensor to a dtype.
    pub cast: String,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    View,
    Write,
    Computation,
}

struct Builder<'r> {
    program: Program,
    /// Each with the slot of the tensor whose memory it lies in.
    tensors: Vec<(Tensor, usize)>,
    slots: usize,
    rng: &'r mut Rng,
}

impl Patterns {
    pub(super) fn of(framework: Framework) -> Self {
        serde_norway::from_str(framework.profile().patterns).expect("the built-in patterns parse")
    }

    /// A new program, or `seed` with more steps. Eager execution may still refuse it.
    /// With `has_loss` it returns one sum, whose gradient is a constant that the compiler can see.
    pub(super) fn program(&self, seed: Option<&Program>, has_loss: bool, rng: &mut Rng) -> Option<Program> {
        let program = Program { earlier: Vec::new(), numbers: Vec::new(), ..seed.cloned().unwrap_or_default() };
        let used = program.steps.iter().flat_map(|step| step.call.operands());
        let tensors = Vec::from_iter(used.filter_map(|tensor| Some((tensor.clone(), tensor.slot()?))));
        let slots = program.steps.iter().flat_map(|step| step.made().chain(step.read())).max().map_or(0, |it| it + 1);
        let mut builder = Builder { program, tensors, slots, rng };
        if builder.tensors.is_empty() {
            let (side, dtype) = (builder.rng.choice(SIDES)?, builder.rng.choice(DTYPES)?);
            builder.input(&Tensor::filled(dtype, vec![side; 2], Value::Int(1)));
        }
        use Kind::*;
        let any: Vec<Kind> =
            (0..5).filter_map(|_| builder.rng.choice([View, Write, Computation, Computation])).collect();
        // A value that is read before a write, through a view or not, is where compilers lose track.
        let plans = [&[Computation][..], &[View, Computation, Write], &[Computation, View, Write], &any[..3], &any];
        for kind in builder.rng.choice(plans)? {
            let patterns = match kind {
                View => &self.views,
                Write if !self.writes.is_empty() => &self.writes,
                _ => &self.computations,
            };
            (0..4).find_map(|_| {
                let pattern = builder.rng.choice(patterns)?;
                let is_latest = *kind != Write && builder.rng.u8(..4) > 0;
                builder.add(pattern, *kind, is_latest)
            });
        }
        if has_loss {
            builder.add(&self.loss, Computation, true);
            builder.tensors.clear();
        }
        let Builder { mut program, tensors, rng, .. } = builder;
        let made = BTreeSet::from_iter(program.steps.iter().flat_map(Step::made));
        program
            .returned
            .extend(tensors.iter().filter_map(|(it, _)| it.slot()).filter(|it| made.contains(it) && rng.u8(..3) == 0));
        program.returned.extend(made.last());
        program.focus = program.steps.len().checked_sub(1)?;
        Some(program)
    }
}

impl Builder<'_> {
    /// A tensor of that form in a new slot. Its elements count only once it is an input.
    fn fresh(&mut self, like: &Tensor) -> Tensor {
        self.slots += 1;
        let link = Some(Link { slot: self.slots, ..Link::default() });
        Tensor { link, layout: Default::default(), ..filled(like, Fill::Ordinary, self.slots, self.rng) }
    }

    fn input(&mut self, like: &Tensor) -> Tensor {
        let tensor = self.fresh(like);
        self.tensors.push((tensor.clone(), self.slots));
        tensor
    }

    /// A second operand of that form. A write from memory that overlaps its target is undefined.
    fn peer(&mut self, like: &Tensor, avoided: Option<usize>) -> Tensor {
        let fits = |(it, memory): &&(Tensor, usize)| {
            (&it.shape, &it.dtype) == (&like.shape, &like.dtype) && Some(*memory) != avoided
        };
        let known = self.rng.choice(Vec::from_iter(self.tensors.iter().filter(fits))).map(|(it, _)| it.clone());
        known.filter(|_| self.rng.bool()).unwrap_or_else(|| self.input(like))
    }

    /// Adds the pattern's steps, unless it needs a matrix and has none.
    fn add(&mut self, pattern: &str, kind: Kind, is_latest: bool) -> Option<()> {
        let (x, memory) = if is_latest { self.tensors.last() } else { self.rng.choice(&self.tensors) }?.clone();
        if x.shape.len() != 2 && crate::pattern!(r"row|-> (turned|doubled)").is_match(pattern) {
            return None;
        }
        let (avoided, mut it) = ((kind == Kind::Write).then_some(memory), x.clone());
        let row = x.reshaped(x.shape.iter().skip(1).copied().collect());
        for text in pattern.split("; ") {
            let (text, gives) = text.split_once(" -> ").unwrap_or((text, ""));
            let (api, words) = text.trim_end_matches(')').split_once('(').expect("a pattern is a call");
            let mut args = Vec::new();
            for word in words.split(", ") {
                let (name, word) = word.split_once('=').unwrap_or(("", word));
                let mut item = |word: &str| match word {
                    "x" => x.clone().into(),
                    "it" => it.clone().into(),
                    "y" => self.peer(&x, avoided).into(),
                    "row" => self.peer(&row, avoided).into(),
                    "side" => Value::Int(x.shape.first().copied().unwrap_or(1).into()),
                    _ => literal(word, &x),
                };
                let value = match word.strip_prefix('[') {
                    Some(items) => Value::List(items.trim_end_matches(']').split(' ').map(item).collect()),
                    None => item(word),
                };
                let pass = if name.is_empty() { Pass::Position } else { Pass::Keyword };
                args.push(Arg { name: name.into(), value, pass, init: false });
            }
            let form = if api.contains(".Tensor.") { Form::Method } else { Form::Function };
            let like = match gives {
                "" => it.clone(),
                "x" => x.clone(),
                "row" => row.clone(),
                "turned" => it.reshaped(it.shape.iter().rev().copied().collect()),
                "doubled" => x.reshaped(vec![2 * x.shape[0], x.shape[1]]),
                dtype => {
                    if let Value::Dtype(dtype) = literal(dtype, &x) {
                        cast(&it, &dtype)
                    } else {
                        return None;
                    }
                }
            };
            it = self.fresh(&like);
            let number = self.program.steps.last().map_or(0, |step| step.number + 1);
            let call = Call { api: api.into(), form, args };
            self.program.steps.push(Step { number, call, results: vec![(None, self.slots)], scope: None });
        }
        let memory = if kind == Kind::Computation { it.slot()? } else { memory };
        self.tensors.push((it, memory));
        Some(())
    }
}

fn literal(word: &str, x: &Tensor) -> Value {
    let bits = x.dtype.trim_start_matches(char::is_alphabetic);
    match (word, word.parse(), word.parse()) {
        (_, Ok(int), _) => Value::Int(int),
        (_, _, Ok(float)) => Value::Float(float),
        ("True" | "False", ..) => Value::Bool(word == "True"),
        ("own", ..) => Value::Dtype(x.dtype.clone()),
        ("bits", ..) => Value::Dtype(format!("int{bits}")),
        _ => Value::Dtype(word.into()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_pattern_is_used_and_a_slot_always_holds_one_tensor_that_is_made_before_it_is_read() {
        for framework in [Framework::Torch, Framework::Tensorflow] {
            let (patterns, mut rng, mut apis) = (Patterns::of(framework), Rng::with_seed(0), BTreeSet::new());
            let mut last = None;
            for at in 0..2000 {
                let Some(program) = patterns.program(last.as_ref().filter(|_| at % 4 == 0), at % 8 == 0, &mut rng)
                else {
                    continue;
                };
                let mut seen = std::collections::HashMap::new();
                for step in &program.steps {
                    for tensor in step.call.tensors() {
                        assert_eq!(*seen.entry(tensor.slot().unwrap()).or_insert(tensor), tensor);
                    }
                    assert!(step.made().all(|slot| !seen.contains_key(&slot)), "{program:?}");
                    apis.insert(step.call.api.clone());
                }
                last = Some(program);
            }
            let all = [patterns.views, patterns.writes, patterns.computations, vec![patterns.loss]].concat().join("; ");
            assert!(all.split("; ").all(|step| apis.contains(step.split_once('(').unwrap().0)));
        }
    }
}
