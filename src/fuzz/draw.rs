//! Valid calls for a transform: each operator in turn, in each dtype, at sizes around the vector width.

use std::collections::BTreeMap;

use anyhow::Result;
use fastrand::Rng;

use super::mutate::{Change, Input, Move, Mutator, asking_for, in_dtype, tracked, with_size};
use super::{Fuzzer, Mode, stable_hash};
use crate::frameworks::operators::{Trait, key};
use crate::index::Index;
use crate::lab::protocol::{Facts, Reply};
use crate::model::{Api, Call, Form, Framework, Tensor, Value};
use crate::render::wire::Step;

const DTYPES: [&str; 11] =
    ["float32", "int32", "float16", "uint8", "int64", "bool", "float64", "int8", "bfloat16", "complex64", "int16"];
/// Few operators take these, so they share one turn. TensorFlow has the first four.
const RARE_DTYPES: [&str; 6] = ["complex128", "uint16", "uint32", "uint64", "float8_e4m3fn", "float8_e5m2"];
/// Below any vector's width, and whole vectors of each dtype with a tail.
const SIZES: [i64; 5] = [3, 19, 35, 67, 131];
const MOST_ELEMENTS: i64 = 2048;

/// For each public operator, its functions and tensor methods that have a seed.
pub(super) fn operators<'a>(index: &Index, apis: &[&'a Api]) -> Vec<Vec<&'a Api>> {
    let mut by_key: BTreeMap<(u64, String), Vec<&Api>> = BTreeMap::new();
    for api in apis.iter().filter(|api| !api.private && !index.seeds(&api.name).is_empty()) {
        let is_operator = api.form == Form::Function || (api.form == Form::Method && api.name.contains(".Tensor."));
        let has_no_one_result =
            [Trait::Uninitialised, Trait::ExposesStorage, Trait::Routes].iter().any(|it| it.of(&api.name).is_some());
        // The catalogue folds an alias, but not its in-place form.
        let is_alias =
            index.catalogue.find(api.name.trim_end_matches('_')).is_some_and(|it| key(&it.name) != key(&api.name));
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
    pub is_refused: bool,
}

impl Fuzzer<'_> {
    pub(super) fn rng(&self, mode: Mode, number: usize) -> Rng {
        Rng::with_seed(stable_hash(&format!("{} {} {mode} {number}", self.plan.seed, self.plan.shard)))
    }

    /// A valid call for most of `numbers`, and a few that have one option wrong.
    pub(super) fn draw(&self, mode: Mode, numbers: std::ops::Range<usize>, tracks: bool) -> Result<Vec<Drawn>> {
        let variants: Vec<Vec<Input>> = numbers.filter_map(|number| self.variants(mode, number, tracks)).collect();
        let case = |Input { call, .. }: &Input| {
            let single = call.map_tensors(&|tensor| tensor.reshaped(Vec::new()));
            vec![Step { backward: tracks, ..call.clone().into() }, single.into()]
        };
        let cases: Vec<_> = variants.iter().flatten().map(case).collect();
        let mut runs = self.lab.cases(&cases, |_, _| false)?.into_iter();
        let mut drawn = Vec::new();
        for own in variants {
            let (mut has_valid, mut refused) = (false, None);
            for (Input { call, moves, .. }, run) in own.into_iter().zip(runs.by_ref()) {
                let is_number = |made: &Move| call.value(&made.argument).is_some_and(|it| it.number().is_some());
                match run.replies.first() {
                    Some(Reply::Returned(facts)) if !has_valid && is_small_tensor(facts) => {
                        has_valid = true;
                        let keeps_shape = call.operands().first().is_some_and(|first| first.shape == facts.shape);
                        let has_an_axis =
                            call.args.iter().any(|arg| crate::pattern!("dim|ax[ie]s").is_match(&arg.name));
                        let is_elementwise =
                            keeps_shape && !has_an_axis && matches!(run.replies[..], [_, Reply::Returned(_)]);
                        drawn.push(Drawn { call, is_elementwise, is_refused: false });
                    }
                    Some(Reply::Raised(error)) if error.refuses_values() && moves.last().is_some_and(is_number) => {
                        refused = Some(Drawn { call, is_elementwise: false, is_refused: true });
                    }
                    _ => {}
                }
            }
            // Without a valid call, the refusal may be of the dtype, or of no operator at all.
            drawn.extend(refused.filter(|_| has_valid));
        }
        Ok(drawn)
    }

    /// One operator's call in one dtype: changed and resized, resized, and as it is. The first valid one counts.
    fn variants(&self, mode: Mode, number: usize, tracks: bool) -> Option<Vec<Input>> {
        let (framework, mut rng) = (self.lab.release.framework, self.rng(mode, number));
        let (lap, place) = (number.checked_div(self.operators.len())?, number % self.operators.len());
        let api = *rng.choice(&self.operators[place])?;
        let is_plain = |call: &&Call| {
            let is_made = call.args.iter().any(|arg| matches!(arg.value, Value::Made(..)) || arg.name == "out");
            !is_made && call.tensors().iter().all(|tensor| tensor.is_operand() && tensor.size() <= MOST_ELEMENTS)
        };
        let seed = rng.choice(Vec::from_iter(self.seeds(&api.name).into_iter().filter(is_plain)))?;
        let seed = seed.unplaced().map_tensors(&|it| Tensor { requires_grad: false, ..it.clone() });
        let needs_slope = tracks || mode == Mode::Derivatives;
        let turn = if mode == Mode::Inductor || mode == Mode::Xla { lap } else { rng.usize(..4 * DTYPES.len()) };
        let rare = rng.choice(&RARE_DTYPES[..if framework == Framework::Torch { 6 } else { 4 }])?;
        let typed = match DTYPES.get((turn + place) % (DTYPES.len() + 1)).unwrap_or(rare) {
            _ if needs_slope || (turn >= 2 * DTYPES.len() && rng.bool()) => seed.clone(),
            dtype => in_dtype(&seed, api, dtype).unwrap_or_else(|| asking_for(&seed, dtype)),
        };
        let last = typed.operands().first().and_then(|first| first.shape.last().copied());
        let size = rng.choice(&SIZES[..if mode.transform(framework).is_some() { SIZES.len() } else { 1 }])?;
        let resized = last.and_then(|from| with_size(&typed, from, *size, rng.bool()));
        let resized = resized.filter(|call| is_plain(&call) && (mode != Mode::Derivatives || lap > 0));
        let input = |call| Input { call, seed: 0, moves: Vec::new() };
        let mut variants: Vec<Input> = resized.into_iter().chain([typed]).map(input).collect();
        let mutator = Mutator { api, framework, loans: &self.loans };
        let is_wanted = |made: &Move, _: &mut Rng| {
            use Change::*;
            let is_option = seed.value(&made.argument).is_none_or(|value| value.tensors().is_empty());
            match made.change {
                Ordinary | Omitted | Borrowed | Negative => is_option,
                Zero | Large | Length => is_option && mode != Mode::Derivatives,
                Size | Rank | ZeroDim | Strided => true,
                Empty | AllEmpty => matches!(mode, Mode::Inductor | Mode::Xla),
                Type | Dtype => mode != Mode::Derivatives,
                _ => false,
            }
        };
        for _ in 0..if (lap > 0 || mode != Mode::Derivatives) && rng.bool() { 3 } else { 0 } {
            let changed = (0..8)
                .find_map(|_| mutator.mutated(variants.iter().find(|it| it.moves.is_empty())?, &mut rng, is_wanted));
            variants.splice(..0, changed.filter(|it| is_plain(&&it.call)));
        }
        let with_slope = |input: Input| Some(Input { call: tracked(&input.call, framework)?, ..input });
        Some(if tracks { variants.into_iter().filter_map(with_slope).collect() } else { variants })
    }
}

pub(super) fn is_small_tensor(result: &Facts) -> bool {
    let size = result.shape.iter().fold(1, |size: i64, next| size.saturating_mul(*next));
    result.is_tensor() && size <= 16 * MOST_ELEMENTS
}
