//! Puts a checked fault's trigger into a sibling's harmless calls, and varies it a little: its sign,
//! its size, and which argument holds it.

use super::rewrite::{Pair, Source};
use crate::model::{
    Api, Arg, Baseline, BugKind, Call, Check, Follow, Kind, Layout, Param, Pass, Setup, Signature, Tensor, Trial,
    Value, Witness,
};
use crate::pattern;
use crate::synthesis::binding;
use crate::witness::ordinary::retyped;

const MOST_SEEDS: usize = 2;
const MOST_CONTROLS: usize = 3;
/// Operands of one call that take the trigger in turn.
const MOST_PLACES: usize = 3;
const MOST_STEPS: i128 = 12;

/// The closest to the report first. `rewritten` come from its arguments, `seeds` from the index.
pub(super) fn pairs(
    source: &Source,
    culprit: &Trial,
    api: &Api,
    mut rewritten: Vec<Pair>,
    all_seeds: &[&Call],
) -> Vec<Pair> {
    // Each variation of a crash would cost a child.
    let Some(check) = &culprit.check else { return rewritten };
    rewritten.retain(|pair| !runs_another_api(&pair.test));
    let tracked =
        |tensor: &Tensor| Tensor { requires_grad: tensor.is_operand() && tensor.is_floating(), ..tensor.clone() };
    let needs_tracking = culprit.compiles() && culprit.follow == Follow::Backward;
    let seeds = all_seeds.iter().take(MOST_SEEDS).filter(|seed| !runs_another_api(seed));
    let seeds: Vec<Call> =
        seeds.map(|seed| if needs_tracking { seed.map_tensors(&tracked) } else { (*seed).clone() }).collect();
    let dtype = source.control.dtype().filter(|dtype| dtype.contains("float") || dtype.contains("complex"));
    let mut controls: Vec<Call> = Vec::new();
    let seeds = seeds.iter().filter_map(|seed| match check.witness() {
        Witness::Cost if !matches!(check, Check::Growth(_)) => grown(seed, &source.control),
        _ => Some(seed.clone()),
    });
    for control in rewritten.iter().take(1).map(|pair| pair.control.clone()).chain(seeds) {
        // A seed that is about another kind of number keeps it.
        let is_complex = |dtype: &str| dtype.contains("complex");
        let fits = |dtype: &&str| control.lead().is_some_and(|lead| !is_complex(&lead.dtype) || is_complex(dtype));
        let control = dtype.filter(fits).map_or(control.clone(), |dtype| retyped(&control, dtype));
        controls.extend((!controls.contains(&control) && controls.len() < MOST_CONTROLS).then_some(control));
    }
    let from = |control: &Call, test: Call| Pair { control: control.clone(), test };

    let pairs: Vec<Pair> = match (check, source.bad.lead()) {
        (
            Check::Time { baseline: Baseline::Twin(_), .. } | Check::Peak { baseline: Some(Baseline::Twin(_)), .. },
            lead,
        ) => match lead.filter(|lead| Some(lead.dtype.as_str()) != dtype) {
            Some(slow) => controls.iter().map(|control| from(control, retyped(control, &slow.dtype))).collect(),
            None => rewritten.into_iter().take(1).collect(),
        },
        // A distribution's formulas change where a parameter passes 1, which is what its seeds often have.
        (Check::Distribution(_), _) => {
            let times = |control: &Call, factor: f64| {
                let scale = |scalar: &Value| {
                    if let Value::Float(it) = scalar { Value::Float(it * factor) } else { scalar.clone() }
                };
                from(control, control.map_values(|arg| arg.value.map_scalars(&mut &scale)))
            };
            [1.0, 4.0, 0.25].into_iter().flat_map(|factor| controls.iter().map(move |it| times(it, factor))).collect()
        }
        _ if source.triggers.is_empty() => controls.iter().map(|control| from(control, control.clone())).collect(),
        (Check::Shape | Check::Emptiness, _) => {
            rewritten.iter().cloned().chain(rewritten.iter().take(2).flat_map(stepped)).collect()
        }
        _ => {
            let harmful: Vec<&Tensor> =
                source.triggers.iter().flat_map(|trigger| trigger.harmful.tensors()).take(1).collect();
            let infused = controls.iter().flat_map(|control| {
                harmful.iter().flat_map(|harmful| infusions(control, harmful)).map(move |test| from(control, test))
            });
            let direct: Vec<Pair> = rewritten.into_iter().take(2).chain(infused).collect();
            let varied = [-1.0, 4.0, -4.0]
                .into_iter()
                .flat_map(|factor| direct.iter().take(3).map(move |pair| scaled(pair, factor)));
            direct.iter().cloned().chain(varied).filter(|pair| pair.test != pair.control).collect()
        }
    };
    let pairs = match pairs.split_first().filter(|_| culprit.compiles()) {
        Some((first, rest)) => {
            let mut closest = [with_numbers(culprit, api, &controls), with_dtype(culprit, first), vec![first.clone()]];
            // A sibling may have no 16-bit kernel, or one that takes another way than its usual one.
            if culprit.focus.is_16_bit() {
                closest[2].push(Pair { test: retyped(&first.test, "float32"), ..first.clone() });
            }
            [closest.concat(), with_options(first, api, all_seeds), swapped(first), rest.to_vec()].concat()
        }
        None => pairs,
    };
    let mut distinct: Vec<Pair> = Vec::new();
    // Labels have a domain of their own, which a trigger for data would leave.
    let is_label = |name: &str| pattern!(r"label|target|y_true").is_match(name);
    let spoils_labels = |Pair { control, test }: &Pair| {
        test.args.iter().any(|arg| {
            is_label(&arg.name)
                && !arg.value.tensors().is_empty()
                && control.value(&arg.name).map(Value::scalars) != Some(arg.value.scalars())
        })
    };
    let is_about_data = source.triggers.iter().all(|trigger| !is_label(&trigger.argument));
    for pair in
        pairs.into_iter().filter(|pair| !(is_about_data && check.kind("") == BugKind::Value && spoils_labels(pair)))
    {
        distinct.extend(distinct.iter().all(|earlier| earlier.test != pair.test).then_some(pair));
    }
    distinct
}

/// A compiler treats an operator's modes as so many operators. The sibling's seeds show which it has.
fn with_options(Pair { control, test }: &Pair, api: &Api, seeds: &[&Call]) -> Vec<Pair> {
    let is_mode = |arg: &&Arg| {
        matches!(arg.value, Value::Text(_)) && arg.pass == Pass::Keyword && test.value(&arg.name).is_none()
    };
    let mut modes: Vec<&Arg> = Vec::new();
    for mode in seeds.iter().flat_map(|seed| &seed.args).filter(is_mode) {
        modes.extend((!modes.contains(&mode)).then_some(mode));
    }
    let with = |call: &Call, mode: &Arg| Call {
        api: api.name.clone(),
        form: api.form,
        args: [&call.args[..], std::slice::from_ref(mode)].concat(),
    };
    modes.into_iter().take(2).map(|mode| Pair { control: with(control, mode), test: with(test, mode) }).collect()
}

/// Two operands may have each other's roles in a sibling, as in a minimum and a maximum.
fn swapped(Pair { control, test }: &Pair) -> Vec<Pair> {
    let [a, b] = test.operands()[..] else { return Vec::new() };
    let swapped = test.map_tensors(&|tensor| match () {
        () if std::ptr::eq(tensor, a) => b.clone(),
        () if std::ptr::eq(tensor, b) => a.clone(),
        () => tensor.clone(),
    });
    Vec::from_iter((a.dtype == b.dtype && a.shape == b.shape).then(|| Pair { control: control.clone(), test: swapped }))
}

/// A sibling without a parameter for the dtype that the culprit asks for may take it from an operand, as `copy_` does.
fn with_dtype(culprit: &Trial, Pair { control, test }: &Pair) -> Vec<Pair> {
    let asked = culprit
        .focus
        .args
        .iter()
        .find_map(|arg| if let Value::Dtype(name) = &arg.value { Some((name, &arg.value)) } else { None });
    let Some((dtype, _)) = asked.filter(|(_, value)| test.args.iter().all(|arg| arg.value != **value)) else {
        return Vec::new();
    };
    let (operands, own) = (test.operands(), culprit.focus.operands());
    let Some(source) = own.first().filter(|_| operands.len() == 2) else { return Vec::new() };
    let typed = |chosen: &&Tensor| {
        let test = test
            .map_tensors(&|tensor| if std::ptr::eq(*chosen, tensor) { source.cast(dtype) } else { (*source).clone() });
        Pair { control: control.clone(), test }
    };
    operands.iter().map(typed).collect()
}

/// A Python number that changes between a function's calls is a trigger wherever it goes, whatever it means there.
fn with_numbers(culprit: &Trial, api: &Api, controls: &[Call]) -> Vec<Pair> {
    let Setup::Program(program) = &culprit.setup else { return Vec::new() };
    let changes =
        |value: &&Value| value.number().is_some() && program.earlier.iter().flatten().any(|(last, _)| last == *value);
    let Some((number, control)) = culprit.focus.args.iter().map(|arg| &arg.value).find(changes).zip(controls.last())
    else {
        return Vec::new();
    };
    let takes = |signature: &'_ Signature, param: &Param| {
        let others = control.args.iter().filter(|arg| arg.name != param.name && signature.param(&arg.name).is_some());
        let values =
            others.map(|arg| (arg.name.clone(), arg.value.clone())).chain([(param.name.clone(), number.clone())]);
        let test = binding::arrange(api, signature, values.collect());
        Pair { control: test.clone(), test }
    };
    let params =
        api.signatures.iter().flat_map(|signature| signature.params.iter().map(move |param| (signature, param)));
    params
        .filter(|(_, param)| param.kind == Kind::of(number))
        .take(2)
        .map(|(signature, param)| takes(signature, param))
        .collect()
}

/// `call` with `harmful`'s elements or layout in each operand of its kind, and then in all of them.
fn infusions(call: &Call, harmful: &Tensor) -> Vec<Call> {
    let is_alike = |tensor: &Tensor| {
        tensor.is_operand() && tensor.is_floating() == harmful.is_floating() && tensor.dtype != "bool"
    };
    let infused = |tensor: &Tensor| match harmful.layout {
        Layout::Strided(_) => tensor.strided(),
        _ => tensor.holding(harmful.values.clone()).cast(&tensor.dtype),
    };
    let takers: Vec<&Tensor> = call.operands().into_iter().filter(|tensor| is_alike(tensor)).collect();
    let into = |chosen: &[&Tensor]| {
        call.map_tensors(&|tensor| {
            if chosen.iter().any(|taker| std::ptr::eq(*taker, tensor)) { infused(tensor) } else { tensor.clone() }
        })
    };
    // Its length may be the trigger.
    let whole = takers.first().filter(|_| harmful.size() > harmful.values.len() as i64).map(|taker| {
        call.map_tensors(&|tensor| if std::ptr::eq(*taker, tensor) { harmful.clone() } else { tensor.clone() })
    });
    takers.chunks(1).take(MOST_PLACES).chain([&takers[..]]).map(into).chain(whole).collect()
}

/// The pair with its whole-number options at each small value, since a bound lies elsewhere in
/// every API.
fn stepped(Pair { control, test }: &Pair) -> impl Iterator<Item = Pair> {
    (1..=MOST_STEPS).map(move |step| {
        let test = test.map_values(|arg| {
            match control.value(&arg.name) != Some(&arg.value) && arg.value.tensors().is_empty() {
                true => arg.value.map_scalars(&mut |scalar| {
                    if matches!(scalar, Value::Int(1..)) { Value::Int(step) } else { scalar.clone() }
                }),
                false => arg.value.clone(),
            }
        });
        Pair { control: control.clone(), test }
    })
}

/// The pair with whatever differs from its control multiplied.
fn scaled(Pair { control, test }: &Pair, factor: f64) -> Pair {
    let test = test.map_values(|arg| match control.value(&arg.name) == Some(&arg.value) {
        true => arg.value.clone(),
        false => {
            // An index or an option must get past bounds that are larger in the sibling.
            let is_data = arg.value.tensors().iter().any(|tensor| tensor.is_floating());
            let factor = if is_data || factor < 0.0 { factor } else { 25.0 * factor };
            arg.value.map_scalars(&mut |scalar| match scalar {
                Value::Int(int) if factor > 0.0 => Value::Int(int.saturating_mul(factor as i128)),
                Value::Float(float) if is_data || factor > 0.0 => Value::Float(float * factor),
                Value::Complex(real, imag) => Value::Complex(real * factor, imag * factor),
                _ => scalar.clone(),
            })
        }
    });
    Pair { control: control.clone(), test }
}

/// A seed with operands about as large as `model`'s, so that overhead does not hide its cost.
fn grown(seed: &Call, model: &Call) -> Option<Call> {
    // A factory has sizes in place of operands.
    let asked = || model.args.first().map(|arg| arg.value.scalars().into_iter().filter_map(Value::number).product());
    let size: f64 = model.operands().iter().map(|tensor| tensor.size()).max().map(|size| size as f64).or_else(asked)?;
    let rank = seed
        .operands()
        .iter()
        .map(|tensor| tensor.shape.iter().filter(|dim| **dim > 1).count())
        .max()
        .filter(|rank| *rank > 0)?;
    let side = size.powf(1.0 / rank as f64).round() as i64;
    Some(seed.map_tensors(&|tensor| match tensor.is_floating() {
        true => tensor.reshaped(tensor.shape.iter().map(|dim| if *dim > 1 { side } else { *dim }).collect()),
        false => tensor.clone(),
    }))
}

/// The fault of such a call may be that of the other API which it runs.
fn runs_another_api(call: &Call) -> bool {
    let is_function =
        |name: &str| !pattern!(r"^np\.|_format$|channels_last|^torch\.(strided|sparse_|per_)").is_match(name);
    call.args.iter().any(|arg| {
        matches!(&arg.value, Value::Made(..)) || matches!(&arg.value, Value::Constant(name) if is_function(name))
    })
}
