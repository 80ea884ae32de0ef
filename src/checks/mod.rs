//! The checks. Each has one file that says when it fits and what it means, and its Python beside that.
//! `hunt` and `fuzz` both choose from `ALL`.

mod answered;
mod ask;
mod batched;
mod bounds;
mod compiled;
mod definition;
mod derivatives;
mod device;
mod distribution;
mod edge_nan;
mod emptiness;
mod exact;
mod exported;
mod flushed_slope;
mod gradient;
mod growth;
mod initialised;
mod isolated_nan;
mod lost_nan;
mod meta;
mod namesakes;
mod option_nan;
mod out;
mod partner;
mod peak;
mod reference;
mod related;
mod repeatable;
mod rescaled;
mod shape;
mod sides;
mod sketch;
mod strides;
mod tail;
mod time;
mod unchanged;
mod wider;

pub(crate) use definition::{Definition, Mutant, Reported, Wanted, differentiates, negative_magnitude};
pub(crate) use derivatives::nesting;
pub(crate) use reference::{in_numpy, reference_of};
pub(crate) use sides::{Complaint, Sides};
pub(crate) use sketch::Sketch;

use crate::frameworks::operators::Trait;
use crate::model::{BugKind, Call, Check, Follow, Framework, Holder, Kind, Tensor, Trial, Value, Witness};
use crate::text::template::template;

/// Lists each check once: its module, and the stored values that it defines.
macro_rules! register {
    ($($module:ident => $stored:pat,)*) => {
        /// In the order in which they are put to a call.
        pub(crate) static ALL: &[&Definition] = &[$(&$module::DEFINITION),*];

        impl Check {
            pub(crate) fn definition(&self) -> &'static Definition {
                match self {
                    $($stored => &$module::DEFINITION,)*
                }
            }
        }
    };
}

register! {
    device => Check::Device(_),
    shape => Check::Shape,
    option_nan => Check::OptionNan(_),
    emptiness => Check::Emptiness,
    bounds => Check::Bounds,
    meta => Check::Meta { .. },
    out => Check::Out { .. },
    strides => Check::Strides,
    lost_nan => Check::LostNan,
    edge_nan => Check::EdgeNan,
    tail => Check::Tail,
    rescaled => Check::Rescaled,
    wider => Check::Wider,
    flushed_slope => Check::FlushedSlope,
    gradient => Check::ReverseMode | Check::ForwardMode,
    derivatives => Check::Derivatives(_),
    isolated_nan => Check::IsolatedNan,
    initialised => Check::Initialised,
    repeatable => Check::Repeatable,
    unchanged => Check::Unchanged,
    reference => Check::Reference(_),
    exact => Check::Exact(_),
    distribution => Check::Distribution(_),
    partner => Check::Partner(_),
    related => Check::Related { .. },
    answered => Check::Answered { .. },
    ask => Check::Ask(_),
    compiled => Check::Compiled,
    batched => Check::Batched,
    exported => Check::Exported,
    time => Check::Time { .. },
    peak => Check::Peak { .. },
    growth => Check::Growth(_),
}

impl Check {
    pub(crate) fn witness(&self) -> Witness {
        if let Self::Answered { witness, .. } = self { *witness } else { self.definition().witness }
    }

    /// The kind of bug that `fault`, one of this check's objections, is.
    pub(crate) fn kind(&self, fault: &str) -> BugKind {
        let is_status = fault.starts_with("accepts") || fault.starts_with("rejects");
        if is_status { BugKind::Status } else { self.definition().kind }
    }

    /// What was expected, and why.
    pub(crate) fn expectation(&self) -> String {
        (self.definition().expected)(self)
    }

    /// The form of this check that a control must pass, unless it measures its own control.
    pub(crate) fn for_control(&self) -> Option<Self> {
        (self.definition().for_control)(self)
    }

    /// Why `call` is meant to do what this check objects to, if it is.
    pub(crate) fn exemption(&self, call: &Call) -> Option<&'static str> {
        let is_garbage = Trait::Uninitialised.of(&call.api).filter(|_| self.witness() != Witness::Cost);
        is_garbage.or_else(|| (self.definition().exemption)(call))
    }
}

/// `trial` under `check`, with its call in the form that the check needs, if it has one.
pub(crate) fn prepared(trial: &Trial, check: &Check) -> Option<Trial> {
    // A twin run takes a program as it is.
    let focus = match check {
        Check::Compiled => trial.focus.clone(),
        _ => (check.definition().prepare)(check, with_plain_operands(&trial.focus, trial.framework).with("out", None))?,
    };
    let has_a_slope = trial.follow == Follow::Nothing || *check == Check::Compiled || focus.lead().is_some();
    has_a_slope.then(|| Trial { focus, check: Some(check.clone()), repeated: false, ..trial.clone() })
}

/// The same, unless the API is meant to do what the check objects to.
pub(crate) fn fitted(trial: &Trial, check: &Check) -> Option<Trial> {
    prepared(trial, check).filter(|trial| check.exemption(&trial.focus).is_none())
}

/// Arrays, variables and bare numbers as tensors, which a check can vary.
pub(crate) fn with_plain_operands(call: &Call, framework: Framework) -> Call {
    let converts = framework.profile().converts_arguments;
    let first = call.args.iter().find(|arg| !arg.init).filter(|_| converts && call.tensors().is_empty());
    call.map_values(|arg| match Kind::of(&arg.value) {
        Kind::Float if first == Some(arg) && !matches!(arg.value, Value::Complex(..)) => {
            Tensor::filled("float32", vec![], arg.value.clone()).into()
        }
        _ if arg.init => arg.value.clone(),
        _ => arg.value.map_tensors(&|tensor| match tensor.holder {
            Holder::Array if converts => Tensor { holder: Holder::Tensor, ..tensor.clone() },
            Holder::Variable => Tensor { holder: Holder::Tensor, requires_grad: true, ..tensor.clone() },
            _ => tensor.clone(),
        }),
    })
}

/// The functions that a check's Python may call, two empty lines apart.
pub(crate) fn helpers(framework: Framework, values: minijinja::Value) -> String {
    let module = include_str!("../../worker/kinfuzz_worker/compare.py");
    let comparator = module[module.find("def ").expect("one function")..].replace("Any", "np.ndarray");
    let own = framework.profile();
    let [common, plain, transforms] =
        [template!("helpers.py.j2"), own.helpers, own.transform_helpers].map(|template| template.fill(values.clone()));
    let parts = [common, plain, transforms, comparator];
    parts.map(|part| part.trim().to_owned()).join("\n\n\n")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Arg, Form};

    fn call(api: &str, name: &str, value: Value) -> Call {
        let arg = |name: &str, value| Arg { name: name.into(), value, pass: Default::default(), init: false };
        let args = vec![arg("x", Tensor::filled("int8", vec![2], Value::Int(-9)).into()), arg(name, value)];
        Call { api: api.into(), form: Form::Function, args }
    }

    fn has_no_reference(api: &str, name: &str, value: Value) -> bool {
        reference_of(api).exemption(&call(api, name, value)).is_some()
    }

    #[test]
    fn finite_differences_judge_no_call_that_rounds_to_16_bits() {
        let is_judged = |dtype: &str| {
            let call = call("torch.mean", "dtype", Value::Dtype(dtype.into())).map_tensors(&|it| it.cast("float64"));
            fitted(&Trial::new(Framework::Torch, call), &Check::ReverseMode).is_some()
        };
        assert!(is_judged("float64"));
        assert!(!is_judged("bfloat16"));
    }

    #[test]
    fn an_api_that_is_meant_to_differ_has_no_numpy_twin() {
        let apis = ["torch.foreach.max", "torch._foreach_max", "tf.raw_ops.Unique", "torch.max"];
        assert_eq!(apis.map(|api| has_no_reference(api, "y", Value::None)), [true, true, true, false]);
    }

    #[test]
    fn only_a_shift_within_the_width_has_one_right_result() {
        let counts = |count| Value::from(Tensor::filled("int8", vec![2], Value::Int(count)));
        let spared = [-1, 0, 7, 8].map(|count| has_no_reference("tf.bitwise.left_shift", "y", counts(count)));
        assert_eq!(spared, [true, false, false, true]);
        assert!(!has_no_reference("torch.fft.fftshift", "dim", Value::Int(-1)));
    }

    #[test]
    fn a_negative_tolerance_has_no_right_result() {
        assert!(has_no_reference("torch.isclose", "rtol", Value::Float(-1.0)));
        assert!(!has_no_reference("torch.isclose", "rtol", Value::Float(1.0)));
    }

    #[test]
    fn only_an_api_that_promises_numpys_order_is_held_to_it_on_nan() {
        let is_spared = |api| has_no_reference(api, "values", Value::Float(f64::NAN));
        assert!(is_spared("tf.searchsorted") && is_spared("tf.raw_ops.ArgMax"));
        assert!(!is_spared("tf.experimental.numpy.argsort") && !is_spared("torch.argmax"));
        assert!(!has_no_reference("tf.searchsorted", "values", Value::Float(1.0)));
    }

    #[test]
    fn only_another_form_of_the_culprit_gets_its_partner() {
        let [culprit, partner] = ["torch.amax", "torch.max"].map(|api| call(api, "dim", Value::Int(0)));
        let check = Check::Partner(partner);
        let given = |api: &str| {
            let sibling = call(api, "dim", Value::Int(0));
            (check.definition().for_other_call)(&check, &culprit, &sibling, &sibling)
        };
        assert_eq!(given("torch.Tensor.amax"), check);
        assert_eq!(given("torch.sum"), Check::Reference("np.sum".into()));
    }
}
