//! Ordinary inputs that tell different functions apart.

use fastrand::Rng;

use crate::model::{Call, Tensor, Value};

/// The seeds, then `count` more calls: their elements are mixed, negative, large, small, tied or
/// half-way in turn, and every other call has an option changed a little.
pub(super) fn telling(seeds: &[&Call], count: usize) -> Vec<Call> {
    let mut rng = Rng::with_seed(0);
    let varied = (0..count).map(|at| {
        let mut call = seeds[at % seeds.len()].clone();
        let style = at / seeds.len() + at % seeds.len();
        // Where no operand is floating, the whole numbers are the data.
        let has_floats = call.tensors().iter().any(|tensor| tensor.is_floating());
        for arg in &mut call.args {
            let rng = std::cell::RefCell::new(rng.fork());
            arg.value = arg.value.map_tensors(&|tensor| match has_floats || style.is_multiple_of(3) {
                true => refilled(tensor, style, &mut rng.borrow_mut()),
                false => renumbered(tensor, style, &mut rng.borrow_mut()),
            });
        }
        let options: Vec<usize> = (0..call.args.len()).filter(|at| call.args[*at].value.tensors().is_empty()).collect();
        if let Some(option) = rng.choice(options).filter(|_| at >= 8 && rng.bool()) {
            call.args[option].value = call.args[option].value.map_scalars(&mut |scalar| match scalar {
                Value::Bool(flag) => Value::Bool(!flag),
                Value::Int(int) => Value::Int(int.saturating_add(1)),
                Value::Float(float) => Value::Float(float * 0.7),
                _ => scalar.clone(),
            });
        }
        call
    });
    let mut calls: Vec<Call> = seeds.iter().map(|seed| (*seed).clone()).collect();
    for call in varied {
        calls.extend((!calls.contains(&call)).then_some(call));
    }
    calls
}

fn renumbered(tensor: &Tensor, style: usize, rng: &mut Rng) -> Tensor {
    let least = if style.is_multiple_of(2) && !tensor.dtype.contains("uint") { -9 } else { 0 };
    let element = |old: &Value| match old {
        Value::Bool(_) => Value::Bool(rng.bool()),
        Value::Int(_) => Value::Int(rng.i128(least..=9)),
        _ => old.clone(),
    };
    tensor.holding(tensor.values.iter().cycle().take(tensor.size().min(29) as usize).map(element).collect())
}

fn refilled(tensor: &Tensor, style: usize, rng: &mut Rng) -> Tensor {
    if !tensor.is_floating() || tensor.values.is_empty() {
        // Indices and sizes stay in range if they only change places.
        let mut values = tensor.values.clone();
        if style % 3 == 2 {
            rng.shuffle(&mut values);
        }
        return tensor.holding(values);
    }
    let mut number = || match style % 7 {
        0 => 6.0 * rng.f64() - 3.0,
        1 => 60.0 * rng.f64() - 30.0,
        2 => 0.05 + 0.9 * rng.f64(),
        3 => f64::from(rng.i32(-5..=5)) / 2.0,
        4 => -0.05 - 4.0 * rng.f64(),
        5 => 1.0 + 200.0 * rng.f64(),
        _ => 2.0 * rng.f64() - 1.0,
    };
    let mut short = || (number() * 1000.0).round() / 1000.0;
    let element =
        |_| if tensor.dtype.contains("complex") { Value::Complex(short(), short()) } else { Value::Float(short()) };
    tensor.holding((0..tensor.size().min(29)).map(element).collect())
}
