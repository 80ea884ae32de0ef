//! How a person writes a short test in a framework. Each function takes and gives Python.

use crate::model::Test;

pub(crate) struct Idioms {
    /// The module whose `allclose`, `isnan` and `signbit` take what `plain` gives.
    pub library: &'static str,
    pub plain: fn(tensor: &str) -> String,
    /// An array, a number or a tensor, in a form that can be compared with `actual`.
    pub like_actual: fn(value: &str) -> String,
    pub cast: fn(tensor: &str, dtype: &str) -> String,
    pub sum: fn(tensor: &str) -> String,
    /// A sum in which each element has another weight.
    pub weighted_sum: fn(tensor: &str) -> String,
    /// One float64 number that can be differentiated for.
    pub scalar: fn(number: &str) -> String,
    /// The derivative of `function` at `point`, and a definition that it needs.
    pub derivative: fn(Differentiation, function: &str, point: &str) -> (String, Option<&'static str>),
    /// Statements that return the gradient of `call` for `input`. With `is_weighted` no two elements count the same.
    pub gradient: fn(call: &str, input: &str, is_weighted: bool) -> Vec<String>,
    /// `function`, vectorised over two copies of `input`.
    pub batched: fn(function: &str, input: &str) -> String,
    /// The errors by which it refuses an input.
    pub refusals: &'static str,
    pub seed: &'static str,
    /// Takes a function and options.
    pub compiler: &'static str,
    /// A statement after which nothing is compiled.
    pub without_compiler: &'static str,
    /// Statements that set `actual` to what the converted `function` makes of `input`.
    pub converted: fn(input: &str) -> Vec<String>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Differentiation {
    Reverse,
    /// Reverse mode, by transforming the function.
    Functional,
    Forward,
}

impl Idioms {
    pub(crate) fn refuses(&self) -> Test {
        Test::Refuses(self.refusals.to_owned())
    }
}
