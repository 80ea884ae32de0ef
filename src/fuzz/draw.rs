//! Valid calls for a transform: each operator in turn, in each dtype, at sizes around the vector width.

use std::collections::BTreeMap;

use anyhow::Result;
use fastrand::Rng;

use super::mutate::{Change, Input, Move, Mutator, asking_for, in_dtype, structured, tracked, with_numbers, with_size};
use super::{Fuzzer, Mode, stable_hash};
use crate::checks::negative_magnitude;
use crate::frameworks::operators::{Trait, gradient_kernel, key};
use crate::index::Index;
use crate::lab::protocol::{Facts, Reply};
use crate::model::{Api, Arg, Call, Form, Framework, Tensor, Value};
use crate::render::wire::Step;

const DTYPES: [&str; 11] =
    ["float32", "int32", "float16", "uint8", "int64", "bool", "float64", "int8", "bfloat16", "complex64", "int16"];
/// Few operators take these, so they share one turn. TensorFlow has the first four.
const RARE_DTYPES: [&str; 6] = ["complex128", "uint16", "uint32", "uint64", "float8_e4m3fn", "float8_e5m2"];
const FLOATS: [&str; 4] = ["float32", "float16", "float64", "bfloat16"];
/// Below any vector's width, and whole vectors of each dtype with a tail.
pub(super) const SIZES: [i64; 5] = [3, 19, 35, 67, 131];
const MOST_ELEMENTS: i64 = 2048;
const MOST_EDGES: usize = 10;

/// The common ones first.
pub(super) fn dtypes(framework: Framework) -> Vec<&'static str> {
    [&DTYPES[..], &RARE_DTYPES[..if framework == Framework::Torch { 6 } else { 4 }]].concat()
}

/// For each public operator, its functions and tensor methods that have a seed.
pub(super) fn operators<'a>(index: &Index, apis: &[&'a Api]) -> Vec<Vec<&'a Api>> {
    let mut by_key: BTreeMap<(u64, String), Vec<&Api>> = BTreeMap::new();
    for api in apis.iter().filter(|api| !api.private && !index.seeds(&api.name).is_empty()) {
        let is_operator = api.form == Form::Function || (api.form == Form::Method && api.name.contains(".Tensor."));
        let has_no_one_result =
            [Trait::Uninitialised, Trait::ExposesStorage, Trait::Routes].iter().any(|it| it.of(&api.name).is_some());
        // The catalogue folds a function's alias, but not its method or its in-place form.
        let function = api.name.replace(".Tensor.", ".");
        let is_alias =
            index.catalogue.find(function.trim_end_matches('_')).is_some_and(|it| key(&it.name) != key(&api.name));
        if is_operator
            && !is_alias
            && !has_no_one_result
            && !crate::pattern!(r"\.(keras|init|func|autograd|utils|compat)\.").is_match(&api.name)
        {
            by_key.entry((stable_hash(&key(&api.name)), key(&api.name))).or_default().push(api);
        }
    }
    // What no docstring describes is public only by its name.
    by_key
        .into_values()
        .filter(|forms| !index.scope().is_empty() || forms.iter().any(|api| !api.summary.is_empty()))
        .collect()
}

pub(super) struct Drawn {
    pub call: Call,
    /// It keeps its operand's shape, has no axis, and takes single numbers too. Such a call compiles quickly.
    pub is_elementwise: bool,
}

impl Fuzzer<'_> {
    pub(super) fn rng(&self, mode: Mode, number: usize) -> Rng {
        Rng::with_seed(stable_hash(&format!("{} {} {mode} {number}", self.plan.seed, self.plan.shard)))
    }

    /// A valid call for most of `numbers`.
    pub(super) fn draw(&self, mode: Mode, numbers: std::ops::Range<usize>, tracks: bool) -> Result<Vec<Drawn>> {
        let mut variants: Vec<Vec<Input>> = numbers.filter_map(|number| self.variants(mode, number, tracks)).collect();
        if mode == Mode::Derivatives {
            let seeds = variants.iter().filter_map(|own| own.last()).filter(|it| self.needs_a_square(&it.call.api));
            let structured = seeds.flat_map(|it| structured(&it.call).map(|call| vec![Input { call, ..it.clone() }]));
            let switched = variants
                .iter()
                .filter_map(|own| own.last())
                .flat_map(|it| switched(&it.call).into_iter().map(|call| vec![Input { call, ..it.clone() }]));
            variants.extend(Vec::from_iter(structured.chain(switched)));
        }
        let case = |Input { call, .. }: &Input| {
            let single = call.map_tensors(&|tensor| tensor.reshaped(Vec::new()));
            vec![Step { backward: tracks, ..call.clone().into() }, single.into()]
        };
        let cases: Vec<_> = variants.iter().flatten().map(case).collect();
        let mut runs = self.lab.cases(&cases, |_, _| false)?.into_iter();
        let mut drawn = Vec::new();
        for own in variants {
            let tried = Vec::from_iter(own.into_iter().zip(runs.by_ref()));
            drawn.extend(tried.into_iter().find_map(|(Input { call, .. }, run)| match &run.replies[..] {
                [Reply::Returned(facts), single @ ..] if is_small_tensor(facts) => {
                    let keeps_shape = call.operands().first().is_some_and(|first| first.shape == facts.shape);
                    let is_elementwise =
                        keeps_shape && !self.takes_an_axis(&call) && matches!(single, [Reply::Returned(_)]);
                    Some(Drawn { call, is_elementwise })
                }
                _ => None,
            }));
        }
        Ok(drawn)
    }

    /// Each of the valid `calls` with one option at an edge, where eager execution returns or calls that value wrong.
    pub(super) fn with_edge_options<'c>(
        &self,
        calls: impl Iterator<Item = &'c Call>,
        rng: &mut Rng,
    ) -> Result<Vec<Call>> {
        let mut edges = Vec::new();
        // Beside an empty operand, eager execution returns before it checks an option.
        let calls = calls.filter(|call| !has_an_empty_operand(call));
        for (api, call) in calls.filter_map(|call| Some((self.index.catalogue.find(&call.api)?, call))) {
            let mutator = Mutator { api, framework: self.lab.release.framework, loans: &self.loans };
            let (input, mut own) = (Input { call: call.clone(), seed: 0, moves: Vec::new() }, BTreeMap::new());
            for _ in 0..30 * MOST_EDGES {
                let is_wanted = |made: &Move, _: &mut Rng| {
                    matches!(made.change, Change::Zero | Change::Negative | Change::Large)
                        && own.len() < MOST_EDGES
                        && !own.contains_key(made)
                };
                let Some(Input { call, mut moves, .. }) = mutator.mutated(&input, rng, is_wanted) else { continue };
                let is_option = |made: &Move| call.value(&made.argument).is_some_and(|it| it.tensors().is_empty());
                own.extend(moves.pop().filter(is_option).map(|made| (made, call.clone())));
            }
            edges.extend(own.into_values());
        }
        self.telling(edges, true)
    }

    /// The calls that return a small tensor, and `with_refusals` those that call a value wrong.
    pub(super) fn telling(&self, calls: Vec<Call>, with_refusals: bool) -> Result<Vec<Call>> {
        let runs = self.lab.cases(&Vec::from_iter(calls.iter().map(|call| vec![call.clone().into()])), |_, _| false)?;
        let is_telling = |replies: &[Reply]| match replies {
            [Reply::Returned(facts)] => is_small_tensor(facts),
            [Reply::Raised(error)] => with_refusals && error.refuses_values(),
            _ => false,
        };
        Ok(calls.into_iter().zip(runs).filter(|(_, run)| is_telling(&run.replies)).map(|(call, _)| call).collect())
    }

    fn takes_an_axis(&self, call: &Call) -> bool {
        let signatures = self.index.catalogue.find(&call.api).into_iter().flat_map(|api| &api.signatures);
        let declared = signatures.flat_map(|signature| &signature.params).map(|param| &param.name);
        declared.chain(call.args.iter().map(|arg| &arg.name)).any(|name| crate::pattern!("dim|ax[ie]s").is_match(name))
    }

    fn needs_a_square(&self, api: &str) -> bool {
        let seeds = self.seeds(api);
        let shapes = Vec::from_iter(seeds.iter().filter_map(|seed| Some(&seed.lead()?.shape[..])));
        let is_algebra =
            |api: &Api| crate::pattern!("(?i)matri|linalg").is_match(&format!("{} {}", api.name, api.summary));
        self.index.catalogue.find(api).is_some_and(is_algebra)
            && !shapes.is_empty()
            && shapes.iter().all(|shape| matches!(shape, [.., rows, columns] if rows == columns))
    }

    /// One operator's call in one dtype: changed or with Python numbers, resized, and as it is. The first valid one counts.
    fn variants(&self, mode: Mode, number: usize, tracks: bool) -> Option<Vec<Input>> {
        let (framework, mut rng) = (self.lab.release.framework, self.rng(mode, number));
        let (lap, place) = (number.checked_div(self.operators.len())?, number % self.operators.len());
        let api = *rng.choice(&self.operators[place])?;
        let is_plain = |call: &&Call| {
            let is_made = call.args.iter().any(|arg| matches!(arg.value, Value::Made(..)) || arg.name == "out");
            // An empty tensor may still have a size beyond a compiler's limit.
            let is_small = |it: &Tensor| it.shape.iter().chain([&it.size()]).all(|size| *size <= MOST_ELEMENTS);
            !is_made && call.tensors().iter().all(|tensor| tensor.is_operand() && is_small(tensor))
        };
        let needs_slope = tracks || mode == Mode::Derivatives;
        // A turn comes too seldom to be spent on a seed without a slope.
        let suits = |call: &&Call| !needs_slope || call.lead().is_some_and(|lead| lead.size() > 0);
        let seed = rng.choice(Vec::from_iter(self.seeds(&api.name).into_iter().filter(is_plain).filter(suits)))?;
        let seed = seed.unplaced().map_tensors(&|it| Tensor { requires_grad: false, ..it.clone() });
        let turn = if mode == Mode::Inductor || mode == Mode::Xla { lap } else { rng.usize(..4 * DTYPES.len()) };
        let rare = &rng.choice(dtypes(framework).split_off(DTYPES.len()))?;
        let dtype = match mode {
            Mode::Vector => &FLOATS[(lap + place) % FLOATS.len()],
            _ => DTYPES.get((turn + place) % (DTYPES.len() + 1)).unwrap_or(rare),
        };
        let typed = match dtype {
            _ if needs_slope || (turn >= 2 * DTYPES.len() && rng.bool()) => seed.clone(),
            dtype => in_dtype(&seed, api, dtype).unwrap_or_else(|| asking_for(&seed, dtype)),
        };
        let last = typed.operands().first().and_then(|first| first.shape.last().copied());
        let size = rng.choice(&SIZES[..if mode.transform(framework).is_some() { SIZES.len() } else { 1 }])?;
        let resized = last.and_then(|from| with_size(&typed, from, *size, rng.bool()));
        let resized = resized.filter(|call| is_plain(&call) && (mode != Mode::Derivatives || lap > 0));
        let input = |call| Input { call, seed: 0, moves: Vec::new() };
        let mut variants: Vec<Input> = resized.into_iter().chain([typed]).map(input).collect();
        // These are not about dtypes, and an operator that takes few would seldom get its turn.
        variants.extend(matches!(mode, Mode::Options | Mode::Empty).then(|| input(seed.clone())));
        let mutator = Mutator { api, framework, loans: &self.loans };
        let is_wanted = |made: &Move, _: &mut Rng| {
            use Change::*;
            let is_option = seed.value(&made.argument).is_none_or(|value| value.tensors().is_empty());
            match made.change {
                Ordinary | Omitted | Borrowed | Negative => is_option,
                Zero | Large | Length => is_option && mode != Mode::Derivatives,
                Size | Rank | ZeroDim => gradient_kernel(&api.name).is_none(),
                Strided => true,
                Empty | AllEmpty => matches!(mode, Mode::Inductor | Mode::Xla),
                Type => is_option && mode != Mode::Derivatives,
                Dtype => mode != Mode::Derivatives,
                _ => false,
            }
        };
        // Beside an empty operand, eager execution returns before it checks what was changed.
        let may_change = (lap > 0 || mode != Mode::Derivatives) && !has_an_empty_operand(&seed);
        for _ in 0..if may_change && rng.bool() { 3 } else { 0 } {
            let changed = (0..8)
                .find_map(|_| mutator.mutated(variants.iter().find(|it| it.moves.is_empty())?, &mut rng, is_wanted));
            let has_a_meaning = |call: &Call| negative_magnitude(call).is_none() && !has_crossed_bounds(call);
            variants.splice(..0, changed.filter(|it| is_plain(&&it.call) && has_a_meaning(&it.call)));
        }
        if mode.transform(framework).is_some() && rng.u8(..if mode == Mode::Dynamic { 2 } else { 5 }) == 0 {
            let numbers =
                variants.iter().find(|it| it.moves.is_empty()).and_then(|it| with_numbers(&it.call, &mut rng));
            variants.splice(..0, numbers.map(input));
        }
        let with_slope = |input: Input| Some(Input { call: tracked(&input.call, framework)?, ..input });
        Some(if tracks { variants.into_iter().filter_map(with_slope).collect() } else { variants })
    }
}

/// The call with each of its switches the other way. A derivative's formula mostly has a branch for each.
fn switched(call: &Call) -> Vec<Call> {
    let switches = call.args.iter().filter(|arg| !crate::pattern!("keep_?dim|inplace|enabled").is_match(&arg.name));
    let other = |arg: &Arg| match arg.value {
        Value::Bool(flag) => Some(call.with(&arg.name, Some(Value::Bool(!flag)))),
        _ => None,
    };
    switches.filter_map(other).collect()
}

fn has_an_empty_operand(call: &Call) -> bool {
    call.tensors().iter().any(|tensor| tensor.size() == 0)
}

/// Whether an option such as `min_value` lies above its `max_value`.
fn has_crossed_bounds(call: &Call) -> bool {
    let number = |value: &Value| value.scalars().first()?.number();
    let upper = |lower: &Arg| number(call.value(&lower.name.replace("min", "max"))?);
    call.args.iter().any(|arg| number(&arg.value).zip(upper(arg)).is_some_and(|(lower, upper)| lower > upper))
}

pub(super) fn is_small_tensor(result: &Facts) -> bool {
    let size = result.shape.iter().fold(1, |size: i64, next| size.saturating_mul(*next));
    result.is_tensor() && size <= 16 * MOST_ELEMENTS
}

#[cfg(test)]
mod tests {
    use super::*;

    fn call(args: &[(&str, Value)]) -> Call {
        let arg = |(name, value): &(&str, Value)| Arg {
            name: (*name).into(),
            value: value.clone(),
            pass: Default::default(),
            init: false,
        };
        Call { api: "torch.f".into(), form: Form::Function, args: args.iter().map(arg).collect() }
    }

    #[test]
    fn bounds_are_crossed_only_where_the_lower_exceeds_its_own_upper() {
        let of = |names: [&str; 2], upper| {
            has_crossed_bounds(&call(&[(names[0], Value::Int(1)), (names[1], Value::Float(upper))]))
        };
        assert!(of(["min", "max"], 0.5) && of(["input_min", "input_max"], 0.5));
        assert!(!of(["min", "max"], 1.0) && !of(["min_x", "max_y"], 0.5));
    }

    #[test]
    fn each_switch_that_changes_the_formula_is_turned_alone() {
        let of = |flags: [bool; 3]| {
            call(&Vec::from_iter(["training", "upper", "keepdim"].into_iter().zip(flags.map(Value::Bool))))
        };
        assert_eq!(switched(&of([false, true, true])), [of([true, true, true]), of([false, false, true])]);
    }
}
