//! Which checks to try on a report's call, and which of them ask what the report asks.

use super::{fitted, reference_of};
use crate::model::{Call, Case, Check, Claim, Follow, Framework, Layout, Trial, Value};
use crate::pattern;

#[derive(Debug, Clone)]
pub(crate) struct Lead {
    pub trial: Trial,
    /// The report's words point at this check, so its acceptance clears the release.
    pub is_apt: bool,
}

pub(crate) fn compiles(case: &Case) -> bool {
    pattern!(r"torch\.compile|_inductor|jit_compile ?= ?True|experimental_compile").is_match(&case.code)
}

pub(crate) fn speaks_of_back_ends(case: &Case) -> bool {
    match case.framework {
        Framework::Torch => pattern!(r"(?i)\bavx|\bsimd|vectori[sz]ed|cpu.capability").is_match(&case.quoted),
        Framework::Tensorflow => pattern!(r"(?i)onednn|\bmkl").is_match(&case.quoted),
    }
}

/// The most specific first. `partners` are other APIs' calls on the same operands.
pub(crate) fn leads(case: &Case, trial: &Trial, partners: &[Call], device: Option<&str>) -> Vec<Lead> {
    let trial = &trial.around(super::fit::with_plain_operands(&trial.focus, trial.framework));
    let mut wanted = vec![(Check::Shape, Follow::Nothing, case.claim == Claim::MissingCheck && speaks_of_shapes(case))];
    match case.claim {
        Claim::MissingCheck => wanted.extend(for_missing_check(case, &trial.focus)),
        Claim::Value | Claim::Unstated => wanted.extend(for_value(case, &trial.focus)),
        _ => {}
    }
    let mut leads = Vec::new();
    let mut add = |trial: Trial, check: Check, is_apt: bool| {
        leads.extend(fitted(&trial, &check).map(|trial| Lead { trial, is_apt }))
    };
    if let Some(device) = device.filter(|_| matches!(case.claim, Claim::MissingCheck | Claim::Value | Claim::Unstated))
    {
        let on_cpu = trial.focus.map_tensors(&|tensor| crate::model::Tensor { device: None, ..tensor.clone() });
        let is_apt = on_cpu != trial.focus || pattern!(r"(?i)\b(gpu|cuda|xpu)\b").is_match(&case.quoted);
        add(trial.around(on_cpu.clone()), Check::Device(device.to_owned()), is_apt && !differentiates(case));
        if differentiates(case) {
            add(Trial { follow: Follow::Backward, ..trial.around(on_cpu) }, Check::Device(device.to_owned()), is_apt);
        }
    }
    for (check, follow, is_apt) in wanted {
        add(Trial { follow, ..trial.clone() }, check, is_apt);
    }
    if matches!(case.claim, Claim::MissingCheck | Claim::Value) {
        partners.iter().for_each(|partner| add(trial.clone(), Check::Partner(partner.clone()), true));
    }
    leads
}

fn speaks_of_shapes(case: &Case) -> bool {
    pattern!(r"(?i)negative (output )?(size|dim|extent|shape|length)").is_match(&case.quoted)
}

fn differentiates(case: &Case) -> bool {
    pattern!(r"\.(backward|grad|gradient|jacobian|hessian|jvp|vjp|g?r?a?d?gradcheck)\(|ForwardAccumulator|make_dual")
        .is_match(&case.code)
}

type Wanted = Vec<(Check, Follow, bool)>;

/// Inductor takes too long for a search, so its check runs on the whole script.
fn is_under_xla(case: &Case) -> bool {
    case.framework == Framework::Tensorflow && compiles(case)
}

fn for_missing_check(case: &Case, call: &Call) -> Wanted {
    let is_odd =
        |value: &Value| matches!(value, Value::Float(number) if *number <= 0.0) || matches!(value, Value::Int(..0));
    let is_named = |name: &str| case.quoted.split(|c: char| !c.is_alphanumeric() && c != '_').any(|word| word == name);
    let options = call.args.iter().filter(|arg| is_odd(&arg.value) && !pattern!(r"dim|ax[ie]s").is_match(&arg.name));
    let mut wanted: Wanted = Vec::new();
    wanted.extend(is_under_xla(case).then_some((Check::CompiledRefusal, Follow::Nothing, true)));
    wanted.extend(call.api.contains(".numpy.").then(|| (reference_of(&call.api), Follow::Nothing, true)));
    for option in options {
        let is_apt = is_named(&option.name) && pattern!(r"(?i)\bnan\b").is_match(&case.quoted);
        wanted.push((Check::OptionNan(option.name.clone()), Follow::Nothing, is_apt));
    }
    if pattern!(r"(?i)\bempty\b|zero[- ]siz|(size|height|width|length|dimension)( of)? (0|zero)\b")
        .is_match(&case.quoted)
    {
        wanted.push((Check::Emptiness, Follow::Nothing, true));
    }
    wanted.push((Check::Initialised, Follow::Nothing, false));
    wanted
}

fn for_value(case: &Case, call: &Call) -> Wanted {
    use Follow::{Backward, Nothing};
    let says = |words: &regex::Regex| words.is_match(&case.quoted);
    let elements = call.args.iter().filter(|arg| arg.name != "out").flat_map(|arg| arg.value.scalars());
    let sizes: Vec<f64> = elements
        .filter(|value| !matches!(value, Value::Int(_)))
        .filter_map(|value| Some(value.number()?.abs()))
        .collect();
    let has = |is_so: fn(f64) -> bool| sizes.iter().copied().any(is_so);
    let epsilon = call.precision().epsilon;
    let title = case.quoted.lines().next().unwrap_or("");
    let gradient_words = pattern!(r"(?i)grad|slope|deriv|backward|jacobian|hessian|autodiff|jvp|vjp");
    let is_gradient = differentiates(case) && (says(gradient_words) || case.claim == Claim::Unstated);
    let own = if is_gradient && gradient_words.is_match(title) { Backward } else { Nothing };
    let is_strided =
        |arg: &&crate::model::Arg| arg.value.tensors().iter().any(|tensor| matches!(tensor.layout, Layout::Strided(_)));
    let says_nan = says(pattern!(r"(?i)\bnans?\b"));
    let says_range = says(pattern!(r"(?i)\binf|overflow|underflow|precision|accura|\bhalf\b|float16|\b[fb][pf]16"));

    let mut wanted: Wanted = Vec::new();
    let mut want = |applies: bool, check: Check, follow: Follow, is_apt: bool| {
        wanted.extend(applies.then_some((check, follow, is_apt)))
    };
    want(is_under_xla(case), Check::Compiled, own, true);
    want(
        call.value("out").is_some(),
        Check::Out { strided: true },
        Nothing,
        call.args.iter().filter(is_strided).any(|arg| arg.name == "out"),
    );
    let says_strides = says(pattern!(r"(?i)contiguous|stride|transpos|channels.last|permut|\bview|slice"));
    want(call.args.iter().filter(is_strided).any(|arg| arg.name != "out"), Check::Strides, own, says_strides);
    want(true, Check::Tail, own, says(pattern!(r"(?i)\bsimd|\bavx|vectori[sz]ed|scalar (tail|path|loop)")));
    want(has(f64::is_nan) && own == Nothing, Check::LostNan, Nothing, says_nan);
    want(
        epsilon < 1e-10 && has(|size| size > 1e130 || (size > 0.0 && size < 1e-130)),
        Check::Rescaled,
        Nothing,
        says_range,
    );
    want(
        epsilon > 1e-10,
        Check::Wider,
        Nothing,
        says_range && !(own == Backward && says_nan) && (epsilon > 1e-6 || has(|size| size > 1e15)),
    );
    let says_flushed = says(pattern!(r"(?i)flush|tiny|small|underflow|saturat|vanish"));
    want(is_gradient && has(|size| size > 5.0), Check::FlushedSlope, Nothing, says_flushed);
    let is_second = pattern!(r"create_graph|hessian|gradgrad|(?s:GradientTape.*GradientTape)").is_match(&case.code);
    want(
        is_gradient && is_second,
        Check::ReverseMode,
        Backward,
        says(pattern!(r"(?i)second|double|twice|hessian|higher")),
    );
    want(
        is_gradient && pattern!(r"jvp|ForwardAccumulator|make_dual|jacfwd").is_match(&case.code),
        Check::ForwardMode,
        Nothing,
        true,
    );
    want(is_gradient, Check::ReverseMode, Nothing, !has(|size| !size.is_finite()) && !says_flushed);
    want(is_gradient && epsilon > 1e-10, Check::Wider, Backward, false);
    want(says_nan && !has(f64::is_nan), Check::IsolatedNan, Nothing, false);
    want(
        says(pattern!(r"(?i)uninitiali[sz]ed|garbage|non-?deterministic|every run")),
        Check::Initialised,
        Nothing,
        says(pattern!(r"(?i)uninitiali")),
    );
    want(
        says(pattern!(r"(?i)(modif|mutat|overwrit|chang)\w+ (its|the|their) (input|argument|operand)")),
        Check::Unchanged,
        Nothing,
        true,
    );
    want(
        call.api.contains(".numpy.") || says(pattern!(r"(?i)numpy|scipy|\bnp\.")),
        reference_of(&call.api),
        Nothing,
        !is_gradient,
    );
    wanted
}
