//! An option that is not positive must not turn finite operands into NaN.

use minijinja::context;

use super::definition::{Definition, Reported, Wanted};
use crate::model::{Baseline, BugKind, Check, Value, Witness};
use crate::pattern;
use crate::text::python::dotted;
use crate::text::template::template;

pub(super) static DEFINITION: Definition = Definition {
    kind: BugKind::Status,
    prepare: |check, call| call.value(option(check)).is_some().then_some(call),
    for_report,
    values: |check, _, _| context! { option => dotted(option(check)) },
    baseline: |check, call| {
        let size = call.value(option(check)).and_then(Value::number).map_or(1.0, |number| number.abs().max(1e-5));
        Some(Baseline::Partner(call.with(option(check), Some(Value::Float(size)))))
    },
    needs_a_complaint: true,
    ..Definition::new(template!("option_nan.py.j2"), Witness::Nan, |check| {
        format!("An error, because this `{}` turns finite operands into NaN.", option(check))
    })
};

fn option(check: &Check) -> &str {
    if let Check::OptionNan(option) = check { option } else { "" }
}

fn for_report(report: &Reported) -> Vec<Wanted> {
    let is_odd =
        |value: &Value| matches!(value, Value::Float(number) if *number <= 0.0) || matches!(value, Value::Int(..0));
    let is_named =
        |name: &str| report.case.quoted.split(|c: char| !c.is_alphanumeric() && c != '_').any(|word| word == name);
    let options =
        report.call.args.iter().filter(|arg| is_odd(&arg.value) && !pattern!(r"dim|ax[ie]s").is_match(&arg.name));
    options
        .flat_map(|arg| report.want(true, Check::OptionNan(arg.name.clone()), is_named(&arg.name) && report.says_nan()))
        .collect()
}
