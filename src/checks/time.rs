//! A call takes about as long as a baseline that does the same work.

use minijinja::context;

use super::definition::Definition;
use super::reference::in_numpy;
use super::sides::Sides;
use super::sketch::Sketch;
use crate::model::{Baseline, Call, Check, Framework, Test};
use crate::syntax::Script;
use crate::text::template::template;

pub(super) static DEFINITION: Definition = Definition {
    for_other_call: |check, culprit, test, control| match check {
        Check::Time { baseline, margin } => {
            Check::Time { baseline: baseline_for(baseline, culprit, test, control), margin: *margin }
        }
        _ => check.clone(),
    },
    values: |check, _, _| context! { margin => if let Check::Time { margin, .. } = check { *margin } else { 1.0 } },
    baseline: |check, _| if let Check::Time { baseline, .. } = check { Some(baseline.clone()) } else { None },
    brief,
    ..Definition::of_cost(template!("time.py.j2"), |_| {
        "About the baseline's time, because it does the same work.".into()
    })
};

/// The culprit's baseline, for another test. The check itself makes sure that the two do the same work.
pub(super) fn baseline_for(baseline: &Baseline, culprit: &Call, test: &Call, control: &Call) -> Baseline {
    match baseline {
        Baseline::Twin(_) => Baseline::Twin(control.clone()),
        Baseline::Partner(partner) if Framework::of_api(&partner.api).is_none() => Baseline::Partner(in_numpy(test)),
        Baseline::Partner(_) | Baseline::Converted { .. } => baseline.clone(),
        Baseline::Function { source, name, arity } => {
            let script = Script::parse(source);
            let resolver = script.resolver();
            let api = |dotted: &Option<String>| Framework::api_name(&resolver.resolve(dotted.as_deref()?)?);
            let own = script.calls.iter().filter(|site| api(&site.dotted).as_ref() == Some(&culprit.api));
            let source = script.edited(own.map(|site| (site.callee.clone(), test.api.clone())).collect());
            Baseline::Function { source, name: name.clone(), arity: *arity }
        }
    }
}

fn brief(check: &Check, sketch: &Sketch) -> Vec<Sides> {
    let Check::Time { baseline, margin } = check else { return Vec::new() };
    let Some(other) = sketch.baseline(baseline) else { return Vec::new() };
    let timed = |name, call| format!("{name} = min(timeit.repeat(lambda: {call}, number=1, repeat=9))  # Seconds.");
    let one_thread = sketch.complaint.framework.profile().one_thread.lines().last().map(|line| line.trim().to_owned());
    let steps = vec![timed("actual", sketch.result()), timed("expected", other)];
    let test = Test::Holds { condition: format!("actual <= {margin} * expected"), shown: String::new() };
    let mut sides = sketch.set_up(vec![Sides::new(steps, test)], false);
    sides[0].setup.splice(..0, one_thread);
    sides
}
