//! An operator that indexes refuses an index out of range, as its relatives do.

use minijinja::context;

use super::definition::Definition;
use crate::frameworks::operators::Trait;
use crate::model::{Arg, BugKind, Call, Check, Value, Witness};
use crate::pattern;
use crate::text::template::template;

pub(super) static DEFINITION: Definition = Definition {
    kind: BugKind::Status,
    prepare: |_, call| {
        let has_own_rule = call.value("mode").is_some_and(|mode| matches!(mode, Value::Text(_)));
        (Trait::Indexes.of(&call.api).is_some() && !has_own_rule && size(&call).is_some()).then_some(call)
    },
    for_report: |report| report.want(stray(report.call).is_some(), Check::Bounds, true),
    for_mutant: |mutant| Vec::from_iter(stray(mutant.call).map(|_| Check::Bounds)),
    values: |_, call, _| context! { size => size(call), stray => stray(call).map(|index| index.to_string()) },
    accepts_a_refusal: true,
    ..Definition::new(template!("bounds.py.j2"), Witness::Relation, |_| {
        "An error, because the index is out of range, and the operator's relatives refuse it.".into()
    })
};

fn is_index(arg: &Arg) -> bool {
    pattern!(r"^(index|indices|ids)$").is_match(&arg.name)
}

/// Of the indexed dimension. Without one, the whole size is a bound in any reading.
fn size(call: &Call) -> Option<i64> {
    call.args.iter().find(|arg| is_index(arg))?;
    let data = call.args.iter().filter(|arg| !is_index(arg)).find_map(|arg| arg.value.tensor())?;
    match call.value("dim").or(call.value("axis")) {
        Some(Value::Int(dim)) if !data.shape.is_empty() => {
            let dim = if *dim < 0 { dim + data.shape.len() as i128 } else { *dim };
            data.shape.get(usize::try_from(dim).ok()?).copied()
        }
        _ => Some(data.size()),
    }
}

/// The first index that is out of range, even when counted from the end.
fn stray(call: &Call) -> Option<i128> {
    let size = i128::from(size(call).filter(|size| *size > 0)?);
    let indices = call.args.iter().filter(|arg| is_index(arg)).flat_map(|arg| arg.value.scalars());
    let mut indices = indices.filter_map(|value| if let Value::Int(index) = value { Some(*index) } else { None });
    indices.find(|index| !(-size..size).contains(index))
}
