//! Puts a value bug's trigger into a sibling's harmless calls, and varies it a little: its sign,
//! its size, and which argument holds it.

use super::rewrite::{Pair, Source};
use crate::model::{Baseline, BugKind, Call, Check, Layout, Tensor, Value, Witness};
use crate::pattern;
use crate::witness::ordinary::retyped;

const MOST_CONTROLS: usize = 3;
/// Operands of one call that take the trigger in turn.
const MOST_PLACES: usize = 3;
const MOST_STEPS: i128 = 12;

/// The closest to the report first. `rewritten` come from its arguments, `seeds` from the index.
pub(super) fn pairs(source: &Source, check: &Check, rewritten: Vec<Pair>, seeds: &[&Call]) -> Vec<Pair> {
    let dtype = source.control.lead().map(|lead| lead.dtype.as_str());
    let mut controls: Vec<Call> = Vec::new();
    let seeds = seeds.iter().filter_map(|seed| match check.witness() {
        Witness::Cost if !matches!(check, Check::Growth(_)) => grown(seed, &source.control),
        _ => Some((*seed).clone()),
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
    let size = model.operands().iter().map(|tensor| tensor.size()).max()? as f64;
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
