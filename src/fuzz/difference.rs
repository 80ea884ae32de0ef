//! What a shared graph gave reason to suspect: its worth, what tells it from others, and its simpler form.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::frameworks::operators::{Trait, key};
use crate::model::{Arg, Call, Form, Link, Pass, Program, Setup, Step, Tensor, Trial};
use crate::pattern;
use crate::witness::error_words;

const WRITE: &str = "write";

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Difference {
    pub trial: Trial,
    /// The twin run's objection, or `dies`.
    pub said: String,
}

/// A kind of difference, with the steps of the program that shows it: each one's operator and numbers.
pub(super) type Cause = (String, BTreeSet<String>);

impl Difference {
    fn fault(&self) -> &str {
        self.said.split([':', '(']).next().unwrap_or_default().trim()
    }

    pub(super) fn cause(&self, trial: &Trial) -> Cause {
        let steps = trial.program().map(|program| program.steps).unwrap_or_default();
        let outline = |Step { call, .. }: &Step| {
            // Which write shows a stale value does not matter.
            if self.is_program() && call.api.ends_with('_') && !call.api.ends_with("__") {
                return WRITE.to_owned();
            }
            let numbers = call.args.iter().filter_map(|arg| arg.value.number()).filter(|_| self.is_program());
            numbers.fold(key(&call.api), |outline, number| format!("{outline},{number}"))
        };
        (self.fault().to_owned(), steps.iter().map(outline).collect())
    }

    /// Whether it is a program that holds a known cause. After a write, memory that is wrongly shared shows in
    /// many ways. So does a wrong value: at zero, only its sign is wrong.
    pub(super) fn is_explained_by(&self, (fault, steps): &Cause) -> bool {
        let own = self.cause(&self.trial);
        let is_alike =
            *fault == own.0 || if fault.starts_with("shares") { own.1.contains(WRITE) } else { own.0.contains("zero") };
        self.is_program() && is_alike && steps.is_subset(&own.1)
    }

    pub(super) fn is_program(&self) -> bool {
        matches!(&self.trial.setup, Setup::Program(program) if program.steps.len() > 1 || !program.returned.is_empty())
    }

    /// The error that only one side raises, if it is known. One mostly stops many operators.
    pub(super) fn error(&self) -> Option<String> {
        let is_of_status = self.said.starts_with("rejects") || self.said.starts_with("accepts");
        (is_of_status && self.said.contains(':')).then(|| format!("{}: {}", self.fault(), error_words(&self.said)))
    }

    /// Equal for those that are not both worth a compilation.
    pub(super) fn key(&self) -> String {
        let (fault, operators) = self.cause(&self.trial);
        let dtype = self.trial.focus.dtype().filter(|_| !fault.starts_with("accepts")).unwrap_or_default();
        let kind = dtype.trim_start_matches(['u', 'b']).trim_end_matches(char::is_numeric);
        let operators = Vec::from_iter(operators).join(" ");
        match self.error() {
            Some(error) if self.is_program() => error,
            Some(error) => format!("{operators} {error}"),
            None => format!("{operators} {fault} {kind}"),
        }
    }

    /// 0 for one call's wrong value or crash, which maintainers fix first.
    pub(super) fn rank(&self) -> u8 {
        match self.fault().split(' ').next() {
            Some("differs" | "has" | "changes" | "dies") if !self.is_program() => 0,
            Some("differs" | "has" | "changes" | "dies" | "rejects" | "returns" | "shares") => 1,
            _ => 2,
        }
    }

    /// Whether anything says which side is right.
    pub(super) fn is_promised(&self) -> bool {
        let Some(program) = self.trial.program() else { return false };
        let is_of_zero = self.fault().contains("zero");
        let has = |it: Trait| program.steps.iter().any(|step| it.of(&step.call.api).is_some());
        // No order is promised among equal numbers, so neither is the chosen one's sign or index.
        let is_a_tie = has(Trait::Chooses) && (is_of_zero || self.said.contains("result[0][1]"));
        // Where eager execution has no slope, none is wrong.
        let lacks_a_slope = self.fault().contains("gradient") && self.said.contains("not nan");
        let is_indeterminate =
            self.said.contains("nan") && self.uniform(&program).as_ref().is_some_and(is_at_several_edges);
        // TensorFlow gives NaN no place in an order, and TFLite's kernels do not keep it.
        let has_stray_nan = (has(Trait::Orders) || program.transform.converts) && self.trial.oddities().contains("NaN");
        let orders_complex = |Step { call, .. }: &Step| {
            Trait::Chooses.of(&call.api).is_some() && call.dtype().is_some_and(|dtype| dtype.contains("complex"))
        };
        let is_unordered = self.fault().starts_with("differs") && program.steps.iter().any(orders_complex);
        let is_flat =
            |it: &&Tensor| matches!(it.shape[..], [.., rows, columns] if rows.min(columns) > 1) && it.values.len() == 1;
        let is_singular = has(Trait::Inverts) && self.trial.focus.operands().first().is_some_and(is_flat);
        // These kernels leave the checks of their sizes to their public forms, so a call that they take may be invalid.
        let is_unchecked = self.fault().starts_with("rejects") && self.trial.focus.api.starts_with("torch.native_");
        // What is documented to give 0 in place of NaN does not say which zero.
        let is_defined = has(Trait::DefinedAtEdges) && !(is_of_zero && has(Trait::MayDropNan));
        !(is_a_tie
            || lacks_a_slope
            || has_stray_nan
            || is_unordered
            || is_singular
            || is_unchecked
            || ((is_of_zero || is_indeterminate) && !is_defined))
    }

    /// Whether a reduced program's difference is one step's rounding, which a later step has made plain.
    pub(super) fn is_magnified_rounding(&self) -> bool {
        let steps = self.trial.program().map(|program| program.steps).unwrap_or_default();
        let said = pattern!(r"^differs .* is (\S+), not ([^\s,]+)").captures(&self.said);
        let (Some((last, earlier)), Some(said)) = (steps.split_last(), said) else { return false };
        let is_computed = |tensor: &&Tensor| {
            tensor.dtype.contains("float") && earlier.iter().flat_map(Step::made).any(|it| tensor.slot() == Some(it))
        };
        let numbers = steps.iter().flat_map(|step| &step.call.args).filter_map(|arg| arg.value.number());
        let rounding = 4.0 * f64::EPSILON * numbers.map(f64::abs).filter(|it| it.is_finite()).fold(0.0, f64::max);
        let is_rounding = match (said[1].parse::<f64>(), said[2].parse::<f64>()) {
            // A constant absorbs a tiny term, as in `log(x + 1)`. In float64, no wider run can show that.
            (Ok(got), Ok(want)) => (got - want).abs() < rounding,
            // A comparison at a tie. Had its operand or the comparison been wrong, the reduction would have left only that.
            _ => matches!(&said[1], "True" | "False"),
        };
        is_rounding && last.call.operands().iter().any(is_computed)
    }

    /// The trials that may show it, the simplest first.
    pub(super) fn trials(&self) -> Vec<Trial> {
        let Some(program) = self.trial.program().filter(|_| self.is_promised()) else { return Vec::new() };
        let (uniform, is_of_zero) = (self.uniform(&program), self.fault().contains("zero"));
        if self.fault().starts_with("accepts") {
            return [self.trial.clone()].into_iter().chain(self.consumed(&program)).collect();
        }
        uniform.into_iter().chain((!is_of_zero).then(|| self.trial.clone())).collect()
    }

    /// With a copy of the result. torch makes a returned view again in eager execution, whose checks then hide the compiler's lack of them.
    fn consumed(&self, program: &Program) -> Option<Trial> {
        let (mut program, last) = (program.clone(), program.steps.last()?);
        let link = Some(Link { slot: last.made().next()?, ..Link::default() });
        let value = Tensor { link, ..(*last.call.operands().first()?).clone() }.into();
        let args = vec![Arg { name: "input".into(), value, pass: Pass::Position, init: false }];
        let (call, slot) = (Call { api: "torch.clone".into(), form: Form::Function, args }, last.read().max()? + 1);
        program.steps.push(Step { number: last.number + 1, call, results: vec![(None, slot)], scope: None });
        Some(self.trial.of_program(program))
    }

    /// With each tensor holding only its element at the wrong one's place.
    fn uniform(&self, program: &Program) -> Option<Trial> {
        let at: usize = pattern!(r"element (\d+)").captures(&self.said)?[1].parse().ok()?;
        let tensors: Vec<&Tensor> = program.steps.iter().flat_map(|step| step.call.tensors()).collect();
        let is_like_the_first = |tensor: &&Tensor| tensor.shape == tensors[0].shape || tensor.size() == 1;
        let mut uniform = program.clone();
        uniform.steps.iter_mut().for_each(|step| step.call = step.call.map_tensors(&|it| it.repeating(at)));
        (tensors.iter().all(is_like_the_first) && program.earlier.is_empty()).then(|| self.trial.of_program(uniform))
    }
}

/// Whether one call has a zero, an infinity or NaN in several operands, where a limit depends on the direction.
fn is_at_several_edges(trial: &Trial) -> bool {
    let numbers = trial.focus.operands().into_iter().filter_map(|tensor| tensor.values.first()?.number());
    numbers.filter(|number| *number == 0.0 || !number.is_finite()).count() > 1
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Framework, Value};

    const ZERO: &str = "gives a zero another sign than eager execution: result holds 0.0, not -0.0, as element 0";
    const VALUE: &str = "differs from eager execution: element 0 of result is 1, not 2";

    fn difference(apis: &[&str], said: &str) -> Difference {
        let step = |(number, api): (usize, &&str)| {
            let value = Tensor::filled("float32", vec![2], Value::Float(1.0)).into();
            let args = vec![Arg { name: "x".into(), value, pass: Pass::Position, init: false }];
            let call = Call { api: (*api).into(), form: Form::Function, args };
            Step { number, call, results: Vec::new(), scope: None }
        };
        let program = Program { steps: apis.iter().enumerate().map(step).collect(), ..Program::default() };
        let trial = Trial::new(Framework::of_api(apis[0]).unwrap(), program.steps[0].call.clone());
        Difference { trial: trial.of_program(program), said: said.into() }
    }

    #[test]
    fn the_sign_of_a_zero_counts_only_where_a_standard_defines_it() {
        let is_tried = |api, said| !difference(&[api], said).trials().is_empty();
        assert!(is_tried("tf.add", ZERO) && is_tried("torch.atanh", ZERO) && is_tried("tf.raw_ops.ReluGrad", VALUE));
        assert!(
            ["tf.raw_ops.ReluGrad", "tf.maximum", "tf.math.erfinv", "tf.math.xlogy"]
                .iter()
                .all(|api| !is_tried(api, ZERO))
        );
    }

    #[test]
    fn a_compiler_may_refuse_what_an_unchecked_kernel_takes() {
        let refusal = "rejects what eager execution accepts (TorchRuntimeError): sizes differ";
        let counts = |api, said| difference(&[api], said).is_promised();
        assert!(!counts("torch.native_group_norm", refusal) && counts("torch.native_group_norm", VALUE));
        assert!(counts("torch.group_norm", refusal));
    }

    #[test]
    fn nan_at_an_indeterminate_point_counts_only_where_the_result_is_defined() {
        let is_tried = |api, numbers: [f64; 2]| {
            let mut it = difference(&[api], "differs from eager execution: element 0 of result is nan, not 0.0");
            let (mut program, like) = (it.trial.program().unwrap(), it.trial.focus.args[0].clone());
            let arg =
                |number| Arg { value: Tensor::filled("float32", vec![2], Value::Float(number)).into(), ..like.clone() };
            program.steps[0].call.args = numbers.map(arg).into();
            it.trial = it.trial.of_program(program);
            !it.trials().is_empty()
        };
        assert!(!is_tried("tf.math.igamma", [0.0, 0.0]) && is_tried("tf.math.igamma", [1.0, f64::INFINITY]));
        assert!(is_tried("tf.math.xlogy", [0.0, 0.0]) && is_tried("torch.pow", [0.0, 0.0]));
        assert!(!is_tried("tf.argsort", [f64::NAN, 1.0]) && is_tried("torch.argsort", [f64::NAN, 1.0]));
    }

    #[test]
    fn neither_nan_under_tflite_nor_a_matrix_of_one_number_in_an_inverse_counts() {
        let counts = |api, converts, shape: &[i64], number| {
            let mut it = difference(&[api], VALUE);
            let mut program = it.trial.program().unwrap();
            program.transform.converts = converts;
            program.steps[0].call.args[0].value = Tensor::filled("float32", shape.into(), Value::Float(number)).into();
            it.trial = it.trial.of_program(program);
            it.is_promised()
        };
        assert!(!counts("tf.exp", true, &[2], f64::NAN) && counts("tf.exp", false, &[2], f64::NAN));
        assert!(counts("tf.exp", true, &[2, 2], f64::INFINITY) && counts("tf.linalg.inv", false, &[1, 1], 2.0));
        assert!(["tf.linalg.slogdet", "torch.linalg.inv"].iter().all(|api| !counts(api, false, &[3, 2, 2], 2.0)));
    }

    #[test]
    fn complex_numbers_have_no_order_to_choose_by() {
        let counts = |api, dtype, said| {
            let mut it = difference(&[api], said);
            let mut program = it.trial.program().unwrap();
            program.steps[0].call.args[0].value = Tensor::filled(dtype, vec![2], Value::Float(1.0)).into();
            it.trial = it.trial.of_program(program);
            it.is_promised()
        };
        for api in ["tf.raw_ops.ClipByValue", "tf.maximum", "tf.sort", "tf.reduce_min"] {
            assert!(!counts(api, "complex64", VALUE) && counts(api, "float32", VALUE), "{api}");
        }
        assert!(counts("tf.exp", "complex64", VALUE) && counts("tf.maximum", "complex64", "dies"));
    }

    #[test]
    fn a_tie_or_an_absorbed_term_is_rounding_only_after_an_earlier_step() {
        let is_rounding = |dtype: &str, last_reads: usize, result: &str| {
            let step = |number: usize, api: &str, slot: usize| {
                let x = serde_json::json!({"dtype": dtype, "shape": [2], "values": [1], "link": {"slot": slot}});
                let call = serde_json::json!({"api": api, "args": [{"value": {"tensor": x}}, {"value": 1}]});
                let (call, results) = (serde_json::from_value(call).unwrap(), vec![(None, number + 2)]);
                Step { number, call, results, scope: None }
            };
            let steps = vec![step(0, "tf.add", 1), step(1, "tf.f", last_reads)];
            let trial = difference(&["tf.f"], "").trial.of_program(Program { steps, ..Program::default() });
            let said = format!("differs from eager execution: element 0 of result is {result}");
            Difference { trial, said }.is_magnified_rounding()
        };
        for result in ["True, not False", "False, not True, in call 2", "7.6e-53, not 0.0"] {
            assert!(is_rounding("float64", 2, result), "{result}");
            assert!(!is_rounding("float64", 1, result) && !is_rounding("int32", 2, result), "{result}");
        }
        for result in ["1e-09, not 0.0", "0.01, not nan", "inf, not 1.0", "(1+1j), not (1-1j)"] {
            assert!(!is_rounding("float64", 2, result), "{result}");
        }
    }

    #[test]
    fn shared_memory_explains_another_fault_only_after_a_write() {
        let known = difference(&["torch.zeros_like", "torch.add"], "shares memory otherwise than eager execution: a");
        let explains = |last| {
            difference(&["torch.zeros_like", "torch.add", last], VALUE).is_explained_by(&known.cause(&known.trial))
        };
        assert!(explains("torch.Tensor.neg_") && !explains("torch.reciprocal"));
    }

    #[test]
    fn a_known_wrong_value_explains_a_zeros_sign_in_a_program_that_holds_it_but_not_the_reverse() {
        let explains = |known: &str, later: &[&str], said: &str| {
            let known = difference(&["torch.Tensor.expand_as", "torch.Tensor.tril_"], known);
            difference(later, said).is_explained_by(&known.cause(&known.trial))
        };
        let longer = ["torch.sub", "torch.Tensor.expand_as", "torch.Tensor.neg_"];
        assert!(explains(VALUE, &longer, ZERO) && explains(VALUE, &longer, VALUE));
        assert!(!explains(ZERO, &longer, VALUE) && !explains(VALUE, &["torch.sub", "torch.Tensor.neg_"], ZERO));
    }
}
