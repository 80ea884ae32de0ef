//! Rules that set aside what a framework documents as expected.

use std::path::PathBuf;

use regex::Regex;
use serde::{Deserialize, Deserializer};

use super::conditioning::is_well_conditioned;
use crate::config::read_yaml;
use crate::error::BadInput;
use crate::model::{Affected, BugKind, Call, Framework, Setup, Symptom, Tensor, Value, Witness};

const BUILT_IN: &str = include_str!("../../data/expected.yaml");

pub(crate) struct Rules(Vec<Rule>);

/// Every condition that is given must hold.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Rule {
    framework: Option<Framework>,
    witness: Option<Witness>,
    kind: Option<BugKind>,
    api: Option<Pattern>,
    symptom: Option<Pattern>,
    operands: Option<Operands>,
    private: Option<bool>,
    /// The name of an argument that is `True`.
    flag: Option<Pattern>,
    /// The name of an argument that is given, and is neither `None` nor `False`.
    argument: Option<Pattern>,
    reason: String,
}

impl Rule {
    /// Whether the conditions on a call hold. Without a call, none does.
    fn describes(&self, call: Option<&Call>) -> bool {
        let has = |name: &Option<Pattern>, counts: fn(&Value) -> bool| {
            let mut args = call.iter().flat_map(|call| &call.args);
            name.as_ref().is_none_or(|Pattern(name)| args.any(|arg| name.is_match(&arg.name) && counts(&arg.value)))
        };
        has(&self.flag, |value| *value == Value::Bool(true))
            && has(&self.argument, |value| !matches!(value, Value::None | Value::Bool(false)))
            && self.operands.is_none_or(|operands| call.is_some_and(|call| operands.describe(call)))
    }
}

struct Pattern(Regex);

impl<'de> Deserialize<'de> for Pattern {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        Regex::new(&String::deserialize(input)?).map(Self).map_err(serde::de::Error::custom)
    }
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Operands {
    /// The product of two elements may leave the dtype's range.
    NearOverflow,
    NonFinite,
    /// The first operand has a negative element.
    Negative,
    /// The first operand has an element that is not between 0 and 1.
    OutsideUnitRange,
    HalfPrecision,
    Ties,
    /// The square matrices, or else the first operand, may be singular.
    IllConditioned,
    RepeatedIndices,
    /// An integer zero follows the first operand.
    IntegerZero,
    /// An operand before the last is zero, negative or infinite, or the last is negative.
    ParameterNotPositive,
    /// Or so near to it that a small factor makes it so. float16 is computed in float32, where it is not.
    Subnormal,
    /// A row descends somewhere, in an argument whose name says that it is sorted.
    Unsorted,
}

impl Operands {
    fn describe(self, call: &Call) -> bool {
        let operands = call.operands();
        let mut sizes =
            operands.iter().flat_map(|tensor| &tensor.values).filter_map(|value| Some(value.number()?.abs()));
        let mut leading = operands.iter().take(1).flat_map(|tensor| &tensor.values).filter_map(Value::number);
        let limits = call.precision();
        match self {
            Self::NearOverflow => sizes
                .any(|size| size.is_finite() && size > 0.0 && !(limits.tiny..limits.largest).contains(&(size * size))),
            Self::NonFinite => sizes.any(|size| !size.is_finite()),
            Self::Negative => leading.any(|number| number < 0.0),
            Self::OutsideUnitRange => leading.any(|number| !(0.0..=1.0).contains(&number)),
            Self::HalfPrecision => limits.epsilon > 1e-6,
            Self::IntegerZero => {
                call.args.iter().skip(1).flat_map(|arg| arg.value.scalars()).any(|it| *it == Value::Int(0))
            }
            Self::ParameterNotPositive => {
                let operands = call.args.iter().filter(|arg| !arg.value.scalars().is_empty()).rev();
                operands.enumerate().any(|(from_last, arg)| {
                    let is_outside = |it: f64| it < 0.0 || (from_last > 0 && (it == 0.0 || it.is_infinite()));
                    arg.value.scalars().into_iter().filter_map(Value::number).any(is_outside)
                })
            }
            Self::Subnormal => sizes.any(|size| size > 0.0 && size < 8.0 * limits.tiny.min(f32::MIN_POSITIVE.into())),
            Self::Unsorted => {
                let sorted = call.args.iter().filter(|arg| crate::pattern!("^sorted|^boundaries$").is_match(&arg.name));
                sorted.flat_map(|arg| arg.value.tensors()).any(descends) && call.value("sorter").is_none()
            }
            Self::Ties => operands.first().is_some_and(|tensor| repeats(tensor)),
            Self::IllConditioned => {
                let is_square = |tensor: &&Tensor| matches!(tensor.shape[..], [.., rows, columns] if rows == columns);
                let squares = Vec::from_iter(operands.iter().copied().filter(|it| is_square(it) && !it.is_integer()));
                let matrices = if squares.is_empty() { &operands[..operands.len().min(1)] } else { &squares };
                // Distinct numbers are mostly random, and a random matrix has full rank.
                matrices.iter().any(|tensor| !is_well_conditioned(tensor).unwrap_or_else(|| !repeats(tensor)))
            }
            Self::RepeatedIndices => operands.iter().any(|tensor| tensor.is_integer() && repeats(tensor)),
        }
    }
}

fn descends(tensor: &Tensor) -> bool {
    let (elements, row) =
        (tensor.elements(1 << 14).unwrap_or_default(), tensor.shape.last().map_or(1, |it| *it.max(&1)));
    let is_descent = |pair: &[Value]| pair[0].number() > pair[1].number();
    elements.chunks(row as usize).any(|row| row.windows(2).any(is_descent))
}

fn repeats(tensor: &Tensor) -> bool {
    // A sample ends with the extremes, which it may hold already.
    let values =
        &tensor.values[..tensor.values.len() - if tensor.packed.is_some() { tensor.values.len().min(2) } else { 0 }];
    (tensor.size() > values.len() as i64 && tensor.all_elements().is_none())
        || (1..values.len()).any(|at| values[..at].contains(&values[at]))
}

impl Rules {
    /// The rules in `files`, then the built-in ones.
    pub(crate) fn load(files: &[PathBuf]) -> Result<Self, BadInput> {
        let mut rules: Vec<Rule> = Vec::new();
        for file in files {
            rules.extend(read_yaml::<Vec<Rule>>(file)?);
        }
        rules.extend(serde_norway::from_str::<Vec<Rule>>(BUILT_IN).expect("the built-in rules parse"));
        Ok(Self(rules))
    }

    /// Why this hit counts as expected, if it does.
    pub(crate) fn reason(&self, framework: Framework, symptom: &Symptom, affected: &Affected) -> Option<String> {
        let call = affected.trial.as_ref().filter(|trial| trial.setup == Setup::Values).map(|trial| &trial.focus);
        let names = || std::iter::once(&affected.api).chain(&affected.aliases);
        let applies = |rule: &&Rule| {
            rule.framework.is_none_or(|wanted| wanted == framework)
                && rule.witness.is_none_or(|wanted| wanted == symptom.witness())
                && rule.kind.is_none_or(|wanted| wanted == symptom.kind())
                && rule.api.as_ref().is_none_or(|Pattern(api)| names().any(|name| api.is_match(name)))
                && rule.symptom.as_ref().is_none_or(|Pattern(words)| words.is_match(&symptom.to_string()))
                && rule.private.is_none_or(|wanted| wanted == affected.private)
                && rule.describes(call)
        };
        self.0.iter().find(applies).map(|rule| rule.reason.clone())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Arg, Form};

    #[test]
    fn an_argument_counts_once_it_is_switched_on_and_a_flag_only_when_it_is_true() {
        let holds = |rule: &str| {
            let rule: Rule = serde_norway::from_str(rule).unwrap();
            assert!(!rule.describes(None));
            [Value::None, Value::Bool(false), Value::Int(0), Value::Bool(true)].map(|value| {
                let args = vec![Arg { name: "padding".into(), value, pass: Default::default(), init: false }];
                rule.describes(Some(&Call { api: "torch.f".into(), form: Form::Function, args }))
            })
        };
        assert_eq!(holds("{argument: ^pad, reason: r}"), [false, false, true, true]);
        assert_eq!(holds("{flag: ^pad, reason: r}"), [false, false, false, true]);
        assert_eq!(holds("{argument: ^stride, reason: r}"), [false; 4]);
    }

    fn call(args: &[(&str, &[i64], &[f64])]) -> Call {
        let arg = |(name, shape, numbers): &(&str, &[i64], &[f64])| {
            let tensor = Tensor::filled("float32", shape.to_vec(), Value::Float(0.0));
            let value = tensor.holding(numbers.iter().copied().map(Value::Float).collect()).into();
            Arg { name: (*name).into(), value, pass: Default::default(), init: false }
        };
        Call { api: "tf.f".into(), form: Form::Function, args: args.iter().map(arg).collect() }
    }

    #[test]
    fn only_a_descent_within_a_row_of_a_sorted_argument_is_unsorted() {
        let holds = |name, shape, numbers| Operands::Unsorted.describe(&call(&[(name, shape, numbers)]));
        assert!(holds("sorted_inputs", &[4], &[1.0, 2.0]) && !holds("sorted_inputs", &[2, 2], &[1.0, 2.0]));
        assert!(!holds("values", &[2], &[2.0, 1.0]) && !holds("boundaries", &[2], &[f64::NAN, 1.0]));
    }

    #[test]
    fn only_the_last_operand_may_be_zero_and_zero_is_not_subnormal() {
        let holds = |it: Operands, a, x| it.describe(&call(&[("a", &[1], &[a]), ("x", &[1], &[x])]));
        assert!(holds(Operands::ParameterNotPositive, 0.0, 1.0) && !holds(Operands::ParameterNotPositive, 1.0, 0.0));
        assert!(holds(Operands::ParameterNotPositive, 1.0, -1.0) && holds(Operands::Subnormal, 1.0, 4e-38));
        assert!(holds(Operands::Subnormal, 1.0, -1e-40) && !holds(Operands::Subnormal, 0.0, 1e-37));
    }

    #[test]
    fn the_unit_range_holds_its_ends_but_not_nan() {
        let is_outside = |number| {
            let value = Tensor::filled("float32", vec![3], Value::Float(number)).into();
            let args = vec![Arg { name: "images".into(), value, pass: Default::default(), init: false }];
            Operands::OutsideUnitRange.describe(&Call { api: "tf.f".into(), form: Form::Function, args })
        };
        assert_eq!([-0.1, 0.0, 1.0, 1.1, f64::NAN].map(is_outside), [true, false, false, true, true]);
    }
}
