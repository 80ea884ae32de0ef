//! Whether a matrix is far enough from singular for its derivatives to be judged.

use crate::model::{Tensor, Value};

const MOST_ELEMENTS: usize = 1 << 14;
/// The smallest pivot over the largest element.
const LEAST_PIVOT: f64 = 1e-3;

/// Whether every matrix in the batch clearly has full rank. It is unknown for complex elements and for a sample.
pub(super) fn is_well_conditioned(tensor: &Tensor) -> Option<bool> {
    let real = |value: &Value| value.number().filter(|_| !matches!(value, Value::Complex(..)));
    let elements = tensor.elements(MOST_ELEMENTS).filter(|_| tensor.packed.is_none())?;
    let numbers: Vec<f64> = elements.iter().map(real).collect::<Option<_>>()?;
    let is_finite = !numbers.is_empty() && numbers.iter().all(|it| it.is_finite());
    let (true, [.., rows, columns]) = (is_finite, &tensor.shape[..]) else { return Some(false) };
    Some(numbers.chunks((rows * columns) as usize).all(|matrix| has_full_rank(matrix.to_vec(), *columns as usize)))
}

/// Gaussian elimination with complete pivoting.
fn has_full_rank(mut matrix: Vec<f64>, columns: usize) -> bool {
    let largest = |matrix: &[f64]| (0..matrix.len()).max_by(|&a, &b| matrix[a].abs().total_cmp(&matrix[b].abs()));
    let least = largest(&matrix).map_or(0.0, |at| LEAST_PIVOT * matrix[at].abs());
    (0..columns.min(matrix.len() / columns)).all(|_| {
        let Some(pivot) = largest(&matrix).filter(|&at| matrix[at].abs() > least) else { return false };
        let (row, column) = (pivot - pivot % columns, pivot % columns);
        let left =
            |at: usize| matrix[at] - matrix[at - at % columns + column] * matrix[row + at % columns] / matrix[pivot];
        matrix = (0..matrix.len()).map(left).collect();
        true
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn holds(shape: &[i64], numbers: &[f64]) -> bool {
        let tensor = Tensor::filled("float64", shape.to_vec(), Value::Float(0.0));
        is_well_conditioned(&tensor.holding(numbers.iter().copied().map(Value::Float).collect())).unwrap()
    }

    #[test]
    fn a_complex_or_very_large_matrix_is_not_called_singular() {
        assert_eq!(is_well_conditioned(&Tensor::filled("complex64", vec![1, 1], Value::Complex(0.0, 1.0))), None);
        assert_eq!(is_well_conditioned(&Tensor::filled("float32", vec![200, 200], Value::Float(1.0))), None);
    }

    #[test]
    fn equal_elements_do_not_make_a_matrix_singular() {
        assert!(holds(&[3, 3], &[3.0, 0.0, 0.0, 0.5, 4.0, 0.0, 0.5, 0.5, 5.0]));
        assert!(holds(&[2, 3], &[0.0, 1.0, 0.0, 0.0, 0.0, 1.0]));
        assert!(!holds(&[2, 2], &[1.0]));
        assert!(!holds(&[2, 2], &[1.0, 0.0, 0.0, f64::NAN]));
        assert!(!holds(&[2, 2, 2], &[1.0, 0.0, 0.0, 1.0, 1.0, 2.0, 2.0, 4.0]));
    }

    #[test]
    fn a_row_that_is_the_sum_of_the_others_is_noticed() {
        for seed in 0..100 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let side = rng.usize(2..7);
            let mut numbers = Vec::from_iter((0..side * (side - 1)).map(|_| rng.f64() - 0.5));
            numbers.extend(Vec::from_iter((0..side).map(|at| numbers.iter().skip(at).step_by(side).sum::<f64>())));
            assert!(!holds(&[side as i64; 2], &numbers), "{numbers:?}");
        }
    }
}
