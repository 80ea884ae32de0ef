//! Whether a check can judge a call, and the form in which it needs the call.

use crate::model::{
    Arg, Call, Check, Follow, Form, Framework, Holder, Kind, Layout, Tensor, Trial, Value, Witness, leaf,
};
use crate::pattern;

/// A whole number of vectors on every processor, and three elements more.
const BODY_AND_TAIL: i64 = 67;

/// `trial` under `check`, unless the API is meant to do what the check objects to.
pub(crate) fn fitted(trial: &Trial, check: &Check) -> Option<Trial> {
    let mut call = with_plain_operands(&trial.focus, trial.framework).with("out", None);
    if *check == Check::Tail {
        call = spread_out(&call)?;
    }
    let needs_lead =
        trial.follow == Follow::Backward || matches!(check.witness(), Witness::Gradient | Witness::Precision);
    let is_real = call.lead().is_some_and(|lead| !lead.dtype.contains("complex") && lead.size() > 0);
    let applies = match check {
        _ if needs_lead && call.lead().is_none() => false,
        // Wide operands do not help finite differences if the call itself rounds its result.
        Check::ReverseMode | Check::ForwardMode if call.asked_precision().is_some() => false,
        Check::ReverseMode | Check::ForwardMode | Check::Rescaled => is_real,
        Check::FlushedSlope => is_real && call.precision().epsilon < 1e-6,
        Check::OptionNan(option) => call.value(option).is_some(),
        Check::Emptiness => {
            let asks_for_it = |arg: &Arg| {
                pattern!(r"size|shape").is_match(&arg.name) && arg.value.scalars().contains(&&Value::Int(0))
            };
            call.tensors().iter().all(|tensor| tensor.size() > 0) && !call.args.iter().any(asks_for_it)
        }
        Check::Out { .. } => call.form == Form::Function && !call.is_in_place(),
        Check::Unchanged => !call.is_in_place(),
        _ => true,
    };
    (applies && !is_by_design(check, &call)).then(|| Trial {
        focus: call,
        check: Some(check.clone()),
        repeated: false,
        ..trial.clone()
    })
}

fn is_by_design(check: &Check, call: &Call) -> bool {
    let name = leaf(&call.api);
    match check {
        _ if check.witness() == Witness::Cost => false,
        _ if call.draws() || pattern!(r"(?i)(^|_)empty|^new$").is_match(name) => true,
        Check::Reference(_) | Check::IsolatedNan | Check::Wider if has_a_negative_magnitude(call) => true,
        // These take their forward kernel's result, which is never extreme.
        Check::Tail => pattern!(r"(?i)^(sigmoid|tanh)_?(grad|backward)$").is_match(name),
        Check::Initialised | Check::Repeatable => pattern!(r"^_*resize(_as)?_?$|^set_|as_strided|reshape_alias|slice_inverse").is_match(name),
        // These skip NaN, give it a place in an order, or choose between operands.
        Check::LostNan if call.api.contains(".quantized.") => true,
        Check::LostNan => pattern!(
            r"(?i)nan|^fm(ax|in)|sort|top_?k|kth|nth|median|mode$|quantile|unique|where|select|quant|hist|non_?max|grid_sampl|backward|grad|backprop"
        )
        .is_match(name),
        Check::Strides => reads_storage(call),
        Check::Reference(_) | Check::Compiled if shifts_out_of_range(call) => true,
        Check::Reference(_) if orders_nan_its_own_way(call) => true,
        // NumPy stacks a list of tensors, and sorts what is unique.
        Check::Reference(_) => call.api.contains("foreach") || name.eq_ignore_ascii_case("unique"),
        // Only a window must fit its input; a slice or a search may well be empty.
        Check::Emptiness => !pattern!(r"(?i)conv|pool|fold|resize|interpolate|upsample").is_match(name),
        Check::Unchanged => pattern!(r"(?i)batch_?norm|instance_?norm|embedding|assign|^inplace").is_match(name),
        // Their thresholds depend on the dtype, they round on purpose, or their factors are not unique.
        Check::Wider => pattern!(r"(?i)quant|hist|pinv|rank|lstsq|svd$|eig[hv]?2?$|nextafter|frexp|nan_to_num|probs|cast$|view$").is_match(name),
        Check::ReverseMode | Check::ForwardMode | Check::FlushedSlope => pattern!(r"(?i)quant|grad$|gradient|backward|backprop|detach").is_match(name),
        _ => false,
    }
}

/// A negative tolerance or norm means nothing, so no result is the right one.
fn has_a_negative_magnitude(call: &Call) -> bool {
    call.args.iter().any(|arg| {
        pattern!(r"^[ar]?tol$|^eps(ilon)?$|^(clip|max)_?norm$").is_match(&arg.name)
            && numbers(&arg.value).any(|number| number < 0.0)
    })
}

/// A shift by a negative count, or by the whole width, is implementation-defined.
fn shifts_out_of_range(call: &Call) -> bool {
    let bits = |tensor: &&Tensor| pattern!(r"\d+").find(&tensor.dtype)?.as_str().parse::<f64>().ok();
    let width = call.tensors().first().and_then(bits).unwrap_or(32.0);
    pattern!(r"(?i)(left|right)_?shift").is_match(leaf(&call.api))
        && call.args.iter().skip(1).flat_map(|arg| numbers(&arg.value)).any(|count| !(0.0..width).contains(&count))
}

/// Outside its NumPy namespace, TensorFlow does not say where NaN falls in an order.
fn orders_nan_its_own_way(call: &Call) -> bool {
    pattern!(r"(?i)^tf\..*(arg_?m(ax|in)|sort|sorted)$").is_match(&call.api)
        && !call.api.contains(".numpy.")
        && call.args.iter().flat_map(|arg| numbers(&arg.value)).any(f64::is_nan)
}

fn numbers(value: &Value) -> impl Iterator<Item = f64> {
    value.scalars().into_iter().filter_map(Value::number)
}

pub(crate) fn reads_storage(call: &Call) -> bool {
    pattern!(r"stride|contiguous|storage|resize|^set_|^view|reshape_alias|slice_inverse").is_match(leaf(&call.api))
}

/// Arrays, variables and TensorFlow's bare numbers as tensors, which a check can vary.
pub(super) fn with_plain_operands(call: &Call, framework: Framework) -> Call {
    let is_tensorflow = framework == Framework::Tensorflow;
    let first = call.args.iter().find(|arg| !arg.init).filter(|_| is_tensorflow && call.tensors().is_empty());
    call.map_values(|arg| match Kind::of(&arg.value) {
        Kind::Float
            if first == Some(arg) && arg.value.number().is_some() && !matches!(arg.value, Value::Complex(..)) =>
        {
            Tensor::filled("float32", vec![], arg.value.clone()).into()
        }
        _ if arg.init => arg.value.clone(),
        _ => arg.value.map_tensors(&|tensor| match tensor.holder {
            Holder::Array if is_tensorflow => Tensor { holder: Holder::Tensor, ..tensor.clone() },
            Holder::Variable => Tensor { holder: Holder::Tensor, requires_grad: true, ..tensor.clone() },
            _ => tensor.clone(),
        }),
    })
}

/// Each operand of the lead's shape as a row of one of its own elements, the oddest.
fn spread_out(call: &Call) -> Option<Call> {
    let shape = &call.lead()?.shape;
    Some(call.map_tensors(&|tensor| {
        let odd = tensor.values.iter().find(|value| value.number().is_some_and(|number| !number.is_finite()));
        match odd.or(tensor.values.first()).filter(|_| tensor.shape == *shape && tensor.is_operand()) {
            Some(value) => {
                Tensor { shape: vec![BODY_AND_TAIL], layout: Layout::Dense, ..tensor.holding(vec![value.clone()]) }
            }
            None => tensor.clone(),
        }
    }))
}

/// The NumPy or SciPy function of `api`'s name. A control shows whether it means the same.
pub(crate) fn reference_of(api: &str) -> Check {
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
    Check::Reference(format!("{home}.{name}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finite_differences_judge_no_call_that_rounds_to_16_bits() {
        let is_judged = |dtype: &str| {
            let arg = |name: &str, value| Arg { name: name.into(), value, pass: Default::default(), init: false };
            let input = Tensor::filled("float64", vec![2], Value::Float(1.0));
            let args = vec![arg("input", input.into()), arg("dtype", Value::Dtype(dtype.into()))];
            let call = Call { api: "torch.mean".into(), form: Form::Function, args };
            fitted(&Trial::new(Framework::Torch, call), &Check::ReverseMode).is_some()
        };
        assert!(is_judged("float64"));
        assert!(!is_judged("bfloat16"));
    }

    #[test]
    fn an_api_that_is_meant_to_differ_has_no_numpy_twin() {
        let is_spared =
            |api: &str| is_by_design(&reference_of(api), &Call { api: api.into(), form: Form::Function, args: vec![] });
        assert!(is_spared("torch.foreach.max"));
        assert!(is_spared("torch._foreach_max"));
        assert!(is_spared("tf.raw_ops.Unique"));
        assert!(!is_spared("torch.max"));
    }

    fn is_spared_with(api: &str, name: &str, value: Value) -> bool {
        let arg = |name: &str, value| Arg { name: name.into(), value, pass: Default::default(), init: false };
        let args = vec![arg("x", Tensor::filled("int8", vec![2], Value::Int(-9)).into()), arg(name, value)];
        is_by_design(&reference_of(api), &Call { api: api.into(), form: Form::Function, args })
    }

    #[test]
    fn only_a_shift_within_the_width_has_one_right_result() {
        let counts = |count| Value::from(Tensor::filled("int8", vec![2], Value::Int(count)));
        let spared = [-1, 0, 7, 8].map(|count| is_spared_with("tf.bitwise.left_shift", "y", counts(count)));
        assert_eq!(spared, [true, false, false, true]);
        assert!(!is_spared_with("torch.fft.fftshift", "dim", Value::Int(-1)));
    }

    #[test]
    fn a_negative_tolerance_has_no_right_result() {
        assert!(is_spared_with("torch.isclose", "rtol", Value::Float(-1.0)));
        assert!(!is_spared_with("torch.isclose", "rtol", Value::Float(1.0)));
    }

    #[test]
    fn only_an_api_that_promises_numpys_order_is_held_to_it_on_nan() {
        let is_spared = |api| is_spared_with(api, "values", Value::Float(f64::NAN));
        assert!(is_spared("tf.searchsorted") && is_spared("tf.raw_ops.ArgMax"));
        assert!(!is_spared("tf.experimental.numpy.argsort") && !is_spared("torch.argmax"));
        assert!(!is_spared_with("tf.searchsorted", "values", Value::Float(1.0)));
    }
}
