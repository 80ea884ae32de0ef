//! A derivative, in reverse or forward mode, against finite differences.

use minijinja::context;

use super::definition::{Definition, Reported, Wanted, numbers, with_real_lead};
use super::sides::Sides;
use super::sketch::Sketch;
use crate::frameworks::Differentiation;
use crate::frameworks::operators::{Trait, gradient_kernel};
use crate::model::{Change, Check, Follow, Witness};
use crate::pattern;
use crate::text::template::template;

pub(super) static DEFINITION: Definition = Definition {
    // Wide operands do not help finite differences if the call itself rounds its result.
    prepare: |_, call| with_real_lead(call).filter(|call| call.asked_precision().is_none()),
    exemption: |call| Trait::OwnGradient.of(&call.api).or(gradient_kernel(&call.api)),
    for_report,
    for_mutant: |mutant| {
        let is_telling = mutant.has_data(&[Change::Large, Change::Zero, Change::Negative])
            && numbers(mutant.call).all(f64::is_finite);
        let forward = (mutant.change == Change::Negative).then_some(Check::ForwardMode);
        [Check::ReverseMode].into_iter().chain(forward).filter(|_| is_telling).collect()
    },
    values: |check, _, _| context! { forward => *check == Check::ForwardMode },
    varies_the_lead: true,
    brief,
    ..Definition::new(template!("gradient.py.j2"), Witness::Gradient, |_| {
        "The slope that finite differences give, because they agree from both sides and at two steps.".into()
    })
};

fn for_report(report: &Reported) -> Vec<Wanted> {
    let code = &report.case.code;
    let is_second = pattern!(r"create_graph|hessian|gradgrad|(?s:GradientTape.*GradientTape)").is_match(code);
    let says_second = report.says(pattern!(r"(?i)second|double|twice|hessian|higher"));
    let is_forward = pattern!(r"jvp|ForwardAccumulator|make_dual|jacfwd").is_match(code);
    let is_plain = report.says_gradient() && !report.has(|size| !size.is_finite()) && !report.says_flushed();
    let wanted = [
        report.want_in(Follow::Backward, is_second, Check::ReverseMode, says_second),
        report.want(is_forward, Check::ForwardMode, report.says_gradient()),
        report.want(true, Check::ReverseMode, is_plain),
    ];
    wanted.into_iter().flatten().filter(|_| report.differentiates()).collect()
}

fn brief(check: &Check, sketch: &Sketch) -> Vec<Sides> {
    let element: Option<i64> =
        pattern!(r"element (\d+)").captures(sketch.complaint.detail).and_then(|found| found[1].parse().ok());
    let (Some(element), Some((at, _)), Some(lead)) = (element, sketch.lead(), sketch.call.lead()) else {
        return Vec::new();
    };
    let step = (0..lead.size().min(64)).map(|place| f64::from(place == element)).collect();
    let mode = if *check == Check::ForwardMode { Differentiation::Forward } else { Differentiation::Reverse };
    sketch.derivative(&[mode], &[(at, step)])
}
