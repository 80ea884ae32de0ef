//! A value or a derivative against mpmath, where the true one fits the dtype.

use minijinja::context;

use super::definition::{Definition, Reported, Wanted, outside_its_domain};
use super::sides::Sides;
use super::sketch::Sketch;
use super::{derivatives, namesakes};
use crate::frameworks::operators::Trait;
use crate::model::{Arg, Call, Check, Test, Value, Witness};
use crate::pattern;
use crate::text::template::template;

pub(super) static DEFINITION: Definition = Definition {
    prepare: |check, call| {
        let namesake = namesakes::of(&call.api)?;
        let is_number =
            |arg: &Arg| arg.value.number().is_some() || arg.value.tensor().is_some_and(|it| it.is_operand());
        let count = arguments(&call).count();
        let fits = arguments(&call).all(|arg| is_number(arg) && !arg.init) && call.lead()?.size() > 0;
        (fits && (order(check) == 0 || (count == 1 && !namesake.reduces))).then_some(call)
    },
    exemption: |call| Trait::Approximates.of(&call.api).or(outside_its_domain(call)),
    for_report,
    values: |check, call, literals| {
        let namesake = namesakes::of(&call.api);
        let spelled = |arg: &Arg| arg.value.tensor().map_or_else(|| literals.value(&arg.value), |_| "None".into());
        context! {
            exact => namesake.map(|it| &it.exact),
            reduces => namesake.is_some_and(|it| it.reduces),
            order => order(check),
            arguments => arguments(call).map(spelled).collect::<Vec<_>>(),
        }
    },
    clears: false,
    needs_a_complaint: true,
    brief,
    ..Definition::new(template!("exact.py.j2"), Witness::Precision, |_| {
        "What mpmath gives, because it fits the dtype and rounding the input does not explain the gap.".into()
    })
};

fn order(check: &Check) -> usize {
    if let Check::Exact(order) = check { *order } else { 0 }
}

/// Those that the mathematical function takes.
fn arguments(call: &Call) -> impl Iterator<Item = &Arg> {
    let is_incidental = |arg: &Arg| pattern!(r"^(dim|axis|keepdims?|name|inplace)$").is_match(&arg.name);
    call.args.iter().filter(move |arg| arg.value != Value::None && !is_incidental(arg))
}

fn for_report(report: &Reported) -> Vec<Wanted> {
    let highest = derivatives::nesting(report.case).map_or(0, |nesting| nesting.order.min(3));
    let is_about_digits = report.says_range() || report.says_flushed() || report.says(pattern!(r"(?i)cancel"));
    let describes = |order: usize| is_about_digits && (order > 0) == (highest > 0 && report.says_gradient());
    (0..=highest).flat_map(|order| report.want(true, Check::Exact(order), describes(order))).collect()
}

fn brief(check: &Check, sketch: &Sketch) -> Vec<Sides> {
    let Ok((at, want)) = serde_json::from_str::<(usize, f64)>(sketch.facts) else { return Vec::new() };
    let result = (sketch.idioms().plain)(&sketch.slope(order(check), &|name, _| name.to_owned()));
    let steps =
        vec![format!("actual = {result}.flatten()[{at}].item()"), format!("expected = {want:e}  # From mpmath.")];
    let condition = format!("abs(actual - expected) <= {} * abs(expected)", sketch.call.precision().tolerance);
    sketch.set_up(vec![Sides::new(steps, Test::Holds { condition, shown: String::new() })], false)
}
