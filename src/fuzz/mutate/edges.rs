//! Whole tensors of telling numbers. A compiled graph takes other elements for almost nothing.

use fastrand::Rng;

use super::tensors::cast;
use crate::model::{Call, Precision, Tensor, Value};

/// How many numbers repeat in a tensor. No two share a factor, so two tensors meet in many pairs.
const CYCLES: [usize; 4] = [11, 13, 7, 9];

#[derive(Debug, Clone, Copy, PartialEq)]
pub(in crate::fuzz) enum Fill {
    Ordinary,
    /// Inside the domain of most functions.
    Positive,
    /// Small whole numbers, halves and zeros, where functions round, tie and bend.
    Round,
    Large,
    /// NaN and the infinities, or zero among integers.
    Special,
    /// The ends of the dtype. A sum of these overflows in any order, so they suit only elementwise calls.
    Extreme,
}

fn float(fill: Fill, limits: Precision, rng: &mut Rng) -> Option<f64> {
    let (sign, ordinary) = (rng.choice([1.0, -1.0])?, f64::from(rng.i32(1..400)) / 100.0);
    let Precision { largest, tiny, .. } = limits;
    Some(match fill {
        Fill::Ordinary => sign * ordinary,
        Fill::Positive => f64::from(rng.i32(1..100)) / 100.0,
        Fill::Round => sign * rng.choice([0.0, 0.0, 0.5, 1.0, 1.0, 1.5, 2.0, 2.5, 3.0, 6.0])?,
        Fill::Large => sign * rng.choice([1e-4, ordinary, 12.0, 20.0, 90.0, 120.0, 800.0, 3e4])?,
        Fill::Special => sign * rng.choice([f64::NAN, f64::INFINITY, f64::INFINITY, 0.0, 1.0, ordinary, ordinary])?,
        Fill::Extreme => sign * rng.choice([largest, 1e20, 1e10, 3e9, 8388609.0, 1e-10, 4.0 * tiny, 1.0, ordinary])?,
    })
}

fn integer(fill: Fill, rng: &mut Rng) -> Option<i128> {
    let (sign, end) = (rng.choice([1, -1])?, i128::from(u64::MAX));
    Some(match fill {
        Fill::Positive => rng.i128(1..7),
        Fill::Ordinary | Fill::Round => sign * rng.i128(1..7),
        Fill::Large => sign * rng.choice([1, 2, 3, 9, 17, 64, 100, 200])?,
        Fill::Special => rng.i128(-2..3),
        Fill::Extreme => rng.choice([-end, -end, end, -1, -1, 1, 2, sign * 3, (1 << 24) + 1, (1 << 53) + 1])?,
    })
}

/// `tensor` with other elements. Tensors that meet in one call need different `place`s.
pub(in crate::fuzz) fn filled(tensor: &Tensor, fill: Fill, place: usize, rng: &mut Rng) -> Tensor {
    let limits = Precision::of(&tensor.dtype);
    let mut element = || match &*tensor.dtype {
        "bool" => Some(Value::Bool(rng.bool())),
        "complex64" | "complex128" => {
            // A zero part lies on a branch cut, where either side is right.
            Some(Value::Complex(float(Fill::Ordinary, limits, rng)?, float(Fill::Ordinary, limits, rng)?))
        }
        _ if tensor.is_floating() => float(fill, limits, rng).map(Value::Float),
        _ => integer(fill, rng).map(Value::Int),
    };
    let count = CYCLES[place % CYCLES.len()].min(tensor.size().max(0) as usize);
    cast(&tensor.holding((0..count).filter_map(|_| element()).collect()), &tensor.dtype)
}

/// With a Python number for each operand after the first. A compiler folds such a number into its code.
pub(in crate::fuzz) fn with_numbers(call: &Call, rng: &mut Rng) -> Option<Call> {
    let (mut changed, fill) = (call.clone(), rng.choice([Fill::Ordinary, Fill::Round])?);
    let operands = changed.args.iter_mut().filter(|arg| arg.value.tensor().is_some_and(Tensor::is_operand));
    let mut values: Vec<&mut Value> = operands.skip(1).map(|arg| &mut arg.value).collect();
    let number = |value: &&mut Value| filled(value.tensor()?, fill, 0, rng).values.pop();
    let mut numbers: Vec<Value> = values.iter().map(number).collect::<Option<_>>()?;
    // A lower bound comes before an upper one.
    numbers.sort_by(|a, b| a.number().unwrap_or(0.0).total_cmp(&b.number().unwrap_or(0.0)));
    values.iter_mut().zip(numbers).for_each(|(value, number)| **value = number);
    (changed != *call).then_some(changed)
}

/// The call with full lower triangles, and with symmetric matrices, both with a dominant diagonal. Seeds of such
/// operators are often diagonal, or lack the structure that the operator assumes.
pub(in crate::fuzz) fn structured(call: &Call) -> [Call; 2] {
    [false, true].map(|is_symmetric| {
        call.map_tensors(&|tensor| match tensor.shape[..] {
            [.., rows, side] if rows == side && tensor.is_floating() => {
                let element = |at: i64| match (at / side, at % side) {
                    (row, column) if row == column => (side + row) as f64,
                    (row, column) if row < column && !is_symmetric => 0.0,
                    (row, column) => ((row * column + 3 * (row + column)) % 7) as f64 / 4.0 - 0.625,
                };
                cast(&tensor.holding((0..side * side).map(|at| Value::Float(element(at))).collect()), &tensor.dtype)
            }
            _ => tensor.clone(),
        })
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn call(shapes: &[&[i64]]) -> Call {
        let arg = |shape: &&[i64]| json!({"value": {"tensor": {"dtype": "float32", "shape": shape, "values": [1.0]}}});
        serde_json::from_value(json!({"api": "torch.f", "args": Vec::from_iter(shapes.iter().map(arg))})).unwrap()
    }

    #[test]
    fn later_operands_become_numbers_in_rising_order() {
        for seed in 0..50 {
            let changed = with_numbers(&call(&[&[3], &[3], &[]]), &mut Rng::with_seed(seed)).unwrap();
            assert_eq!(changed.tensors().len(), 1);
            assert!(changed.args[1].value.number().unwrap() <= changed.args[2].value.number().unwrap());
        }
        assert_eq!(with_numbers(&call(&[&[3]]), &mut Rng::with_seed(0)), None);
    }

    #[test]
    fn structured_matrices_are_full_and_have_a_dominant_diagonal() {
        for side in 1..7 {
            let [lower, symmetric] = structured(&call(&[&[2, side as i64, side as i64]]));
            let at = |call: &Call, row: usize, column: usize| {
                call.tensors()[0].values[row * side + column].number().unwrap()
            };
            for row in 0..side {
                for column in 0..row {
                    assert!(at(&lower, row, column) != 0.0 && at(&lower, column, row) == 0.0);
                    assert_eq!(at(&symmetric, row, column), at(&symmetric, column, row));
                }
                let total: f64 = (0..side).map(|column| at(&symmetric, row, column).abs()).sum();
                assert!(2.0 * at(&symmetric, row, row) > total);
            }
        }
    }

    #[test]
    fn extremes_reach_both_ends_of_an_integer_dtype_and_never_pass_them() {
        for (dtype, least, most) in
            [("int8", -128, 127), ("uint8", 1, 255), ("int64", i64::MIN.into(), i64::MAX.into())]
        {
            let (tensor, mut rng) = (Tensor::filled(dtype, vec![40], Value::Int(1)), Rng::with_seed(0));
            let values = (0..20).flat_map(|place| filled(&tensor, Fill::Extreme, place, &mut rng).values);
            let numbers =
                Vec::from_iter(values.map(|it| if let Value::Int(int) = it { int } else { panic!("{it:?}") }));
            assert_eq!((numbers.iter().min(), numbers.iter().max()), (Some(&least), Some(&most)), "{dtype}");
        }
    }
}
