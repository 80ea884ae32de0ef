//! Derivatives of any order, in any nesting of modes, against finite differences of the order below.

use minijinja::context;

use super::definition::{Definition, Wanted, differentiates};
use super::sides::Sides;
use super::sketch::Sketch;
use crate::frameworks::Differentiation;
use crate::frameworks::operators::{Trait, gradient_kernel};
use crate::model::{Case, Check, Follow, Nesting, Stage, Witness};
use crate::pattern;
use crate::text::template::template;

const ORDINALS: [&str; 6] = ["first", "second", "third", "fourth", "fifth", "sixth"];

pub(super) static DEFINITION: Definition = Definition {
    prepare: |_, call| (call.lead()?.size() > 0 && call.asked_precision().is_none()).then_some(call),
    exemption: |call| Trait::OwnGradient.of(&call.api).or(gradient_kernel(&call.api)),
    for_report: |report| {
        // One reverse pass has no other mode to be held against, and is the `gradient` check's.
        let nesting = nesting(report.case).filter(|nesting| nesting.forward || nesting.order > 1);
        let is_apt = report.says_gradient() && report.is_about_a_value();
        Vec::from_iter(nesting.map(|it| Wanted { check: Check::Derivatives(it), follow: Follow::Nothing, is_apt }))
    },
    values: |check, call, literals| {
        let Check::Derivatives(Nesting { forward, reverse, starts_forward, functional, order }) = check else {
            return context! {};
        };
        let modes = [("reverse", *reverse), ("forward", *forward)].into_iter().filter(|(_, is_used)| *is_used);
        let modes: Vec<&str> = modes.map(|(mode, _)| mode).collect();
        let is_spectral = Trait::Spectral.of(&call.api).is_some();
        let traces = literals.framework.profile().traces_forward_mode;
        context! { modes, starts_forward, traces, functional, is_spectral, ordinals => ORDINALS[..*order.min(&ORDINALS.len())] }
    },
    narrowed: |check, detail| match (check, ORDINALS.iter().position(|ordinal| detail.contains(ordinal))) {
        (Check::Derivatives(nesting), Some(at)) => {
            let (forward, reverse) = (detail.contains("forward"), detail.contains("reverse"));
            // A first derivative needs the other mode as its witness.
            Check::Derivatives(Nesting { order: at + 1, forward: forward || at == 0, reverse, ..*nesting })
        }
        _ => check.clone(),
    },
    stage: |check| matches!(check, Check::Derivatives(Nesting { functional: true, .. })).then_some(Stage::Func),
    starts_slowly: true,
    brief,
    ..Definition::with_own_control(template!("derivatives.py.j2"), Witness::Gradient, |_| {
        "What finite differences give, because they agree from both sides, and with the order below or another mode."
            .into()
    })
};

/// The modes that a script differentiates in, and the highest order that it may reach.
pub(crate) fn nesting(case: &Case) -> Option<Nesting> {
    let code = &case.code;
    let starts_forward = pattern!(r"\bjvp\(|ForwardAccumulator|make_dual|jacfwd|forward.(ad|mode)").is_match(code);
    let forward = starts_forward || pattern!(r"func\.hessian|import.*\bhessian").is_match(code);
    let functional = pattern!(r"torch\.func\b|functorch|torch import func\b").is_match(code);
    let reverse = !forward || pattern!(r"\bgrad\w*\(|\.backward\(|vjp\(|jacrev|hessian|GradientTape").is_match(code);
    let passes = pattern!(r"\b(grad|grad_and_value|jvp|vjp|jacfwd|jacrev|ForwardAccumulator|GradientTape)\(");
    let is_nested = pattern!(r"create_graph|hessian|gradgrad|\b(hvp|vhp)\(").is_match(code)
        || ((functional || !code.contains("torch")) && (passes.find_iter(code).count() > 1 || is_reapplied(code)));
    let counts = pattern!(r"range\((?:\d, *)?([3-7])\)").captures_iter(code).filter_map(|found| found[1].parse().ok());
    let is_thrice = pattern!(r"(?i)third|\b3rd|(\b(grad|jacfwd|jacrev|hessian)\([\w.]*?){3}")
        .is_match(&format!("{code}{}", case.quoted))
        || pattern!(r"create_graph|GradientTape\(").find_iter(code).count() > 2;
    let order = if is_nested { counts.max().unwrap_or(2 + usize::from(is_thrice)).min(ORDINALS.len()) } else { 1 };
    differentiates(case).then_some(Nesting { forward, reverse, starts_forward, functional, order })
}

/// Whether a function is applied to its own result, as in `d(d(f))` or `f = d(f)`.
fn is_reapplied(code: &str) -> bool {
    let names = pattern!(r"def (\w+)").captures_iter(code).map(|found| found[1].to_owned());
    let mut rebound = pattern!(r"(\w+) = [\w.]+\((\w+)[,)]").captures_iter(code);
    names.take(100).any(|name| code.contains(&format!("{name}({name}("))) || rebound.any(|found| found[1] == found[2])
}

fn brief(check: &Check, sketch: &Sketch) -> Vec<Sides> {
    let is_functional = matches!(check, Check::Derivatives(it) if it.functional || it.forward);
    let mode = |word: regex::Match| match word.as_str() {
        "forward" => Differentiation::Forward,
        _ if is_functional => Differentiation::Functional,
        _ => Differentiation::Reverse,
    };
    let mut modes: Vec<_> = pattern!("forward|reverse").find_iter(sketch.complaint.detail).map(mode).collect();
    modes.reverse();
    serde_json::from_str::<Vec<_>>(sketch.facts).map_or(Vec::new(), |steps| sketch.derivative(&modes, &steps))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Claim, Framework};

    #[test]
    fn a_script_is_held_to_its_own_modes_and_orders() {
        let of = |code: &str| {
            let nesting = nesting(&Case::new(Framework::Torch, code.into(), Claim::Value))?;
            Some((nesting.forward, nesting.reverse, nesting.order))
        };
        assert_eq!(of("torch.sin(x)"), None);
        assert_eq!(of("torch.autograd.grad(y, x)\ntorch.autograd.grad(z, x)"), Some((false, true, 1)));
        assert_eq!(of("torch.func.jvp(f, x, v)"), Some((true, false, 1)));
        assert_eq!(of("torch.func.hessian(f)(x)"), Some((true, true, 2)));
        assert_eq!(of("torch.func.grad(torch.func.grad(torch.func.grad(f)))"), Some((false, true, 3)));
        assert_eq!(of("for _ in range(5):\n    f = torch.func.grad(f)"), Some((false, true, 5)));
        assert_eq!(of("def d(f):\n    with ForwardAccumulator(x, v): pass\nd(d(g))"), Some((true, false, 2)));
    }
}
