//! Every check that fits a report's call. The report's words only put them in order.

use super::{fitted, reference_of};
use crate::model::{Call, Case, Check, Claim, Follow, Layout, Trial, Value, Witness};
use crate::pattern;

#[derive(Debug, Clone)]
pub(crate) struct Lead {
    pub trial: Trial,
    /// The check looks for the symptom that the report describes.
    pub is_apt: bool,
}

/// `partners` are other APIs' calls on the same operands.
pub(crate) fn leads(case: &Case, trial: &Trial, partners: &[Call], device: Option<&str>) -> Vec<Lead> {
    let trial = &trial.around(super::fit::with_plain_operands(&trial.focus, trial.framework));
    let (is_value, is_missing) =
        (matches!(case.claim, Claim::Value | Claim::Unstated), case.claim == Claim::MissingCheck);
    let mut leads = Vec::new();
    let mut add = |trial: Trial, check: Check, is_apt: bool| {
        leads.extend(fitted(&trial, &check).map(|trial| Lead { trial, is_apt }))
    };
    if let Some(device) = device {
        let on_cpu = trial.focus.map_tensors(&|tensor| crate::model::Tensor { device: None, ..tensor.clone() });
        let is_apt = (is_value || is_missing)
            && (on_cpu != trial.focus || pattern!(r"(?i)\b(gpu|cuda|xpu)\b").is_match(&case.quoted));
        add(trial.around(on_cpu.clone()), Check::Device(device.to_owned()), is_apt && !differentiates(case));
        if differentiates(case) {
            add(Trial { follow: Follow::Backward, ..trial.around(on_cpu) }, Check::Device(device.to_owned()), is_apt);
        }
    }
    for (check, follow, is_apt) in for_missing_check(case, &trial.focus) {
        add(Trial { follow, ..trial.clone() }, check, is_apt && is_missing);
    }
    for (check, follow, is_apt) in for_value(case, &trial.focus) {
        add(Trial { follow, ..trial.clone() }, check, is_apt && is_value);
    }
    let is_numpys = trial.focus.api.contains(".numpy.");
    let speaks_of_numpy = is_numpys || pattern!(r"(?i)numpy|scipy|\bnp\.").is_match(&case.quoted);
    add(
        trial.clone(),
        reference_of(&trial.focus.api),
        (is_missing && is_numpys) || (is_value && speaks_of_numpy && !differentiates(case)),
    );
    for partner in partners {
        let is_named = case.named.iter().any(|name| crate::model::leaf(name) == crate::model::leaf(&partner.api));
        add(trial.clone(), Check::Partner(partner.clone()), (is_value || is_missing) && is_named);
    }
    leads
}

/// The checks for a call that the report does not blame: those that need no other library and no complaint to mean something.
pub(crate) fn sanity_leads(case: &Case, trial: &Trial) -> Vec<Lead> {
    let needs_a_complaint = |check: &Check| {
        matches!(check, Check::Reference(_) | Check::Emptiness | Check::OptionNan(_) | Check::IsolatedNan)
    };
    let all = leads(case, trial, &[], None)
        .into_iter()
        .filter(|lead| !lead.trial.check.as_ref().is_some_and(needs_a_complaint));
    all.map(|lead| Lead { is_apt: false, ..lead }).collect()
}

/// Whether `trial`'s check, by accepting, rules out what the script could show. A check takes one derivative of
/// one call, and compares values within a tolerance.
pub(crate) fn can_clear(case: &Case, trial: &Trial) -> bool {
    let is_composed = pattern!(
        r"jvp|ForwardAccumulator|make_dual|jac(fwd|rev)|hessian|create_graph|gradgrad|(?s:GradientTape.*with.*GradientTape)"
    );
    let is_fine = pattern!(r"(?i)-0\.0\b|(signed|negative) zero|\bulps?\b|last (bit|digit)|\bdtype of");
    let is_cost = trial.check.as_ref().is_some_and(|check| check.witness() == Witness::Cost);
    is_cost || !(is_composed.is_match(&case.code) || is_fine.is_match(&case.quoted))
}

fn speaks_of_shapes(case: &Case) -> bool {
    pattern!(r"(?i)negative (output )?(size|dim|extent|shape|length)").is_match(&case.quoted)
}

pub(crate) fn differentiates(case: &Case) -> bool {
    pattern!(r"\.(backward|grad|gradient|jacobian|hessian|jvp|vjp|g?r?a?d?gradcheck)\(|ForwardAccumulator|make_dual|\bjac(fwd|rev)\(")
        .is_match(&case.code)
}

type Wanted = Vec<(Check, Follow, bool)>;

fn for_missing_check(case: &Case, call: &Call) -> Wanted {
    let is_odd =
        |value: &Value| matches!(value, Value::Float(number) if *number <= 0.0) || matches!(value, Value::Int(..0));
    let is_named = |name: &str| case.quoted.split(|c: char| !c.is_alphanumeric() && c != '_').any(|word| word == name);
    let options = call.args.iter().filter(|arg| is_odd(&arg.value) && !pattern!(r"dim|ax[ie]s").is_match(&arg.name));
    let mut wanted = vec![(Check::Shape, Follow::Nothing, speaks_of_shapes(case))];
    for option in options {
        let is_apt = is_named(&option.name) && pattern!(r"(?i)\bnan\b").is_match(&case.quoted);
        wanted.push((Check::OptionNan(option.name.clone()), Follow::Nothing, is_apt));
    }
    let empty = pattern!(r"(?i)\bempty\b|zero[- ]siz|(size|height|width|length|dimension)( of)? (0|zero)\b");
    wanted.push((Check::Emptiness, Follow::Nothing, empty.is_match(&case.quoted)));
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
    let (is_gradient, says_gradient) = (differentiates(case), says(gradient_words));
    let own = if is_gradient && gradient_words.is_match(title) { Backward } else { Nothing };
    let passes = || [Nothing].into_iter().chain(is_gradient.then_some(Backward));
    let is_strided =
        |arg: &&crate::model::Arg| arg.value.tensors().iter().any(|tensor| matches!(tensor.layout, Layout::Strided(_)));
    let says_nan = says(pattern!(r"(?i)\bnans?\b"));
    let says_range = says(pattern!(r"(?i)\binf|overflow|underflow|precision|accura|\bhalf\b|float16|\b[fb][pf]16"));

    let mut wanted: Wanted = Vec::new();
    let mut want = |applies: bool, check: Check, follow: Follow, is_apt: bool| {
        wanted.extend(applies.then_some((check, follow, is_apt)))
    };
    want(
        call.value("out").is_some(),
        Check::Out { strided: true },
        Nothing,
        call.args.iter().filter(is_strided).any(|arg| arg.name == "out"),
    );
    let says_strides = says(pattern!(r"(?i)contiguous|stride|transpos|channels.last|permut|\bview|slice"));
    let says_vectors = says(pattern!(r"(?i)\bsimd|\bavx|vectori[sz]ed|scalar (tail|path|loop)"));
    for pass in passes() {
        want(
            call.args.iter().filter(is_strided).any(|arg| arg.name != "out"),
            Check::Strides,
            pass,
            says_strides && pass == own,
        );
        want(true, Check::Tail, pass, says_vectors && pass == own);
    }
    want(has(f64::is_nan), Check::LostNan, Nothing, says_nan && own == Nothing);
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
    want(is_gradient && has(|size| size > 5.0), Check::FlushedSlope, Nothing, says_gradient && says_flushed);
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
        says_gradient,
    );
    want(is_gradient, Check::ReverseMode, Nothing, says_gradient && !has(|size| !size.is_finite()) && !says_flushed);
    want(is_gradient && epsilon > 1e-10, Check::Wider, Backward, false);
    want(!has(f64::is_nan), Check::IsolatedNan, Nothing, false);
    want(true, Check::Initialised, Nothing, says(pattern!(r"(?i)uninitiali")));
    let says_changed = says(pattern!(r"(?i)(modif|mutat|overwrit|chang)\w+ (its|the|their) (input|argument|operand)"));
    want(true, Check::Unchanged, Nothing, says_changed);
    wanted
}
