//! A result against its namesake in NumPy or SciPy.

use minijinja::context;

use super::definition::{Definition, Wanted, negative_magnitude, numbers, outside_its_domain};
use super::namesakes;
use crate::frameworks::operators::Trait;
use crate::model::{Arg, Baseline, Call, Change, Check, Follow, Form, Pass, Tensor, Value, Witness, leaf};
use crate::pattern;
use crate::text::template::template;

pub(super) static DEFINITION: Definition = Definition {
    exemption,
    for_report: |report| {
        let is_numpys = imitates(report.call);
        let is_named = is_numpys || report.says(pattern!(r"(?i)numpy|scipy|\bnp\."));
        let is_apt = (report.is_about_a_check() && is_numpys)
            || (report.is_about_a_value() && is_named && !report.differentiates());
        vec![Wanted { check: reference_of(&report.call.api), follow: Follow::Nothing, is_apt }]
    },
    for_mutant: |mutant| {
        let is_telling =
            matches!(mutant.change, Change::Negative | Change::Zero | Change::Large) && mutant.is_only_change;
        Vec::from_iter(
            (is_telling && (imitates(mutant.call) || mutant.call.api.contains(".special.")))
                .then(|| reference_of(&mutant.call.api)),
        )
    },
    for_other_call: |_, _, test, _| reference_of(&test.api),
    values: |_, call, _| context! { imitates => imitates(call) },
    baseline,
    needs_a_complaint: true,
    brief: |check, sketch| sketch.against((DEFINITION.baseline)(check, sketch.call)),
    ..Definition::new(template!("reference.py.j2"), Witness::Reference, |_| {
        "What NumPy or SciPy does, because the two agree on ordinary input.".into()
    })
};

fn imitates(call: &Call) -> bool {
    call.api.contains(".numpy.")
}

/// The NumPy or SciPy function of `api`'s name. A control shows whether it means the same.
pub(crate) fn reference_of(api: &str) -> Check {
    Check::Reference(namesake(api))
}

fn namesake(api: &str) -> String {
    if let Some(name) = namesakes::of(api).and_then(|it| it.scipy.as_ref()).filter(|_| !api.contains(".numpy.")) {
        return format!("scipy.special.{name}");
    }
    let name = if api.contains(".raw_ops.") { leaf(api).to_lowercase() } else { leaf(api).to_owned() };
    let name = pattern!(r"^a(sinh?|cosh?|tanh?|tan2)$").replace(name.trim_start_matches("reduce_"), "arc$1");
    let is_special =
        pattern!(r"^(erf|.*gamma|expit|logit|logsumexp|ndtr|zeta|xlog|softmax|log_softmax|i1|i0e)").is_match(&name);
    let home = match api {
        _ if api.contains(".numpy.") => "np",
        _ if api.contains(".special.") || is_special => "scipy.special",
        _ if api.contains(".linalg.") => "np.linalg",
        _ if api.contains(".fft.") => "np.fft",
        _ => "np",
    };
    format!("{home}.{name}")
}

fn exemption(call: &Call) -> Option<&'static str> {
    let bits = |tensor: &&Tensor| pattern!(r"\d+").find(&tensor.dtype)?.as_str().parse::<f64>().ok();
    let width = call.tensors().first().and_then(bits).unwrap_or(32.0);
    let mut counts = call.args.iter().skip(1).flat_map(|arg| arg.value.scalars()).filter_map(Value::number);
    (Trait::UnlikeNumpy.of(&call.api).or(negative_magnitude(call)).or(outside_its_domain(call)))
        .or(Trait::Shifts.of(&call.api).filter(|_| counts.any(|count| !(0.0..width).contains(&count))))
        .or(Trait::Orders.of(&call.api).filter(|_| !imitates(call) && numbers(call).any(f64::is_nan)))
        .or(call.api.contains("foreach").then_some("NumPy stacks a list of tensors"))
}

fn baseline(check: &Check, call: &Call) -> Option<Baseline> {
    let Check::Reference(function) = check else { return None };
    Some(Baseline::Partner(Call { api: function.clone(), ..in_numpy(call) }))
}

/// The same call to its namesake.
pub(crate) fn in_numpy(call: &Call) -> Call {
    let as_in_numpy = |arg: &Arg| match arg.name.as_str() {
        _ if !arg.value.tensors().is_empty() && call.api.contains(".raw_ops.") => {
            Arg { pass: Pass::Position, ..arg.clone() }
        }
        "dim" => Arg { name: "axis".into(), pass: Pass::Keyword, ..arg.clone() },
        "keepdim" => Arg { name: "keepdims".into(), pass: Pass::Keyword, ..arg.clone() },
        _ => arg.clone(),
    };
    // A factory's numbers are the same in any dtype that holds them.
    let is_kept = |arg: &&Arg| !(matches!(arg.value, Value::Dtype(_)) && call.tensors().is_empty());
    let args = call.args.iter().filter(is_kept).map(as_in_numpy).collect();
    Call { api: namesake(&call.api), form: Form::Function, args }
}
