//! A result on an accelerator against the CPU's.

use minijinja::context;

use super::definition::{Definition, Reported, Wanted};
use crate::model::{Check, Follow, Witness};
use crate::pattern;
use crate::text::python::dotted;
use crate::text::template::template;

pub(super) static DEFINITION: Definition = Definition {
    prepare: |_, call| Some(call.unplaced()),
    for_report,
    // A kernel may be wrong on every input. The CPU is the control, and must only agree with itself.
    for_control: |_| Some(Check::Repeatable),
    values: |check, _, _| context! { place => if let Check::Device(device) = check { dotted(device) } else { "" } },
    ..Definition::new(template!("device.py.j2"), Witness::Device, |_| {
        "What the CPU does, because the device must not change behaviour.".into()
    })
};

fn for_report(report: &Reported) -> Vec<Wanted> {
    let Some(device) = report.device else { return Vec::new() };
    let is_placed = report.call.tensors().iter().any(|tensor| tensor.device.is_some());
    let is_apt = (report.is_about_a_value() || report.is_about_a_check())
        && (is_placed || report.says(pattern!(r"(?i)\b(gpu|cuda|xpu)\b")));
    let want = |follow, is_apt| Wanted { check: Check::Device(device.to_owned()), follow, is_apt };
    match report.differentiates() {
        true => vec![want(Follow::Nothing, false), want(Follow::Backward, is_apt)],
        false => vec![want(Follow::Nothing, is_apt)],
    }
}
