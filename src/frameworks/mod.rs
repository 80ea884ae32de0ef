//! What is particular to each framework: how it is spelled, installed and compiled, and what its operators may do.

mod idioms;
pub(crate) mod operators;
mod tensorflow;
mod torch;

use std::sync::LazyLock;

use regex::Regex;

pub(crate) use idioms::{Differentiation, Idioms};

use crate::model::{Case, Check, Framework, Tensor};
use crate::text::template::Template;

pub(crate) struct Profile {
    pub import: &'static str,
    pub idioms: &'static Idioms,
    /// Where an API that is named without its namespace may be.
    pub usual_namespaces: &'static [&'static str],
    /// A tensor as a Python expression, on a device.
    pub tensor: fn(&Tensor, Elements, Option<&str>) -> String,
    /// Statements that take a gradient of `call`, for the named operands.
    pub backward: fn(call: &str, operands: &str) -> String,
    /// A statement that raises what went wrong on an accelerator, whose calls return before they have run.
    pub wait: fn(device: &str) -> Option<String>,
    /// The line that opens a block whose calls run on a device, where operands do not say so.
    pub placement: fn(device: &str) -> Option<String>,
    /// A statement after a plugin's import, which gives its operators their API names.
    pub adoption: Option<&'static str>,
    /// The one issue in which its maintainers collect memory faults from invalid arguments.
    pub invalid_arguments_issue: Option<&'static str>,
    /// A script that makes a small computation on a device.
    pub health_check: fn(device: &str) -> String,
    /// Statements before a check that measures its cost, and before one on a device.
    pub one_thread: &'static str,
    pub full_precision: fn(device: &str) -> &'static str,
    /// What the checks' Python must know about its tensors.
    pub helpers: &'static Template,
    pub transform_helpers: &'static Template,
    /// A program's function under its transform, and the calls to it.
    pub program: &'static Template,
    /// What a twin run must know, and how it finds the stage to blame.
    pub twin: &'static Template,
    pub stage: &'static Template,
    /// How the fuzzer compiles its graphs, and the pieces of its programs.
    pub graph: &'static Template,
    pub patterns: &'static str,
    pub harnesses: &'static [Harness],
    /// The options of its transform that must be true for it to compile.
    pub compiling: &'static [&'static str],
    /// Starting its compiler takes half a minute, and each compilation seconds.
    pub compiles_slowly: bool,
    /// Its candidates and nightly builds have indexes of their own, where a candidate has the final version.
    pub has_own_indexes: bool,
    pub traces_forward_mode: bool,
    /// Back ends that stop after ever more of its stages, but before it generates code.
    pub early_backends: &'static [&'static str],
    /// The switch and the value that select the CPU's other kernels, given the kernel switch's value.
    pub other_kernels: fn(current: Option<&str>) -> (&'static str, &'static str),
    /// Tensors and modules go to an accelerator without being told to.
    pub places_by_itself: bool,
    /// Any floating tensor can have a gradient, without being marked.
    pub tracks_any_tensor: bool,
    pub has_strides: bool,
    /// Its APIs take arrays and bare numbers for tensors.
    pub converts_arguments: bool,
    /// Its dispatcher names the API that was called. Otherwise the script's own calls must tell.
    pub dispatches_by_api: bool,
    /// The API behind a Python operator's call, where that has another name.
    pub operator_api: fn(recorded: &str) -> Option<String>,
    /// Whether an API is one of the kernels that compute another's gradient.
    pub is_gradient_kernel: fn(api: &str) -> bool,
    pub operators: &'static LazyLock<operators::Table>,
    /// The packages that a release needs beside it, given whether it is older than a version.
    pub companions: fn(is_before: &dyn Fn([u32; 2]) -> bool) -> &'static str,
    /// The libraries that hold its kernels, and the kernels' namespaces as they are mangled.
    pub libraries: &'static [&'static str],
    pub namespaces: &'static [&'static str],
    /// A set-up, and calls that share nothing but what every call does.
    pub unrelated_calls: (&'static str, [&'static str; 3]),
    /// The CPU time that one fuzzed call may take.
    pub call_seconds: f64,
}

/// How a twin run takes one transform out of a script.
pub(crate) struct Harness {
    pub check: Check,
    pub is_used: fn(&Case) -> bool,
    pub python: &'static Template,
    /// The names in a script that it judges.
    pub judges: fn() -> &'static Regex,
}

/// A tensor's elements as Python.
pub(crate) enum Elements {
    None,
    Same(String),
    /// A flat list.
    All(String),
    /// With the number of elements that repeat.
    Cycle(String, usize),
    /// A flat NumPy array.
    Array(String),
}

impl Framework {
    pub(crate) fn profile(self) -> &'static Profile {
        match self {
            Self::Torch => &torch::PROFILE,
            Self::Tensorflow => &tensorflow::PROFILE,
        }
    }
}
