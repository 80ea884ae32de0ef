//! The question that a witness asks about a call's result, as it is stored. `src/checks` defines each.

use serde::{Deserialize, Serialize};

use super::{Call, Witness};

/// A trial with a check returns if the witness accepts, and raises `Objection` if it objects.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Check {
    Shape,
    Emptiness,
    Initialised,
    Repeatable,
    Unchanged,
    LostNan,
    IsolatedNan,
    /// The named option, which is not positive, turns finite operands into NaN.
    OptionNan(String),
    Wider,
    Rescaled,
    Strides,
    Out {
        strided: bool,
    },
    Tail,
    ReverseMode,
    ForwardMode,
    FlushedSlope,
    Derivatives(Nesting),
    /// The value, or the derivative of this order, against mpmath.
    Exact(usize),
    EdgeNan,
    /// These members of a distribution.
    Distribution(Vec<String>),
    Bounds,
    /// `vmap` against a loop.
    Batched,
    Exported,
    /// Fake and meta tensors against real ones.
    Meta {
        strides: bool,
    },
    /// A twin run. Format 1 has two names for it.
    #[serde(alias = "compiled_refusal")]
    Compiled,
    Device(String),
    /// A NumPy or SciPy function, by its dotted name.
    Reference(String),
    /// A call that takes the same operands.
    Partner(Call),
    /// A verified partner's call, with operands of its own. Unless `in_value`, it is only asked whether
    /// it rejects them.
    Related {
        partner: Call,
        in_value: bool,
    },
    /// What another release or back end made of the same call.
    Answered {
        witness: Witness,
        by: String,
        answer: Answer,
    },
    /// Judges nothing: raises `Answer` with a sample of the result, or of the baseline's.
    Ask(Option<Baseline>),
    Time {
        baseline: Baseline,
        margin: f64,
    },
    /// Without a baseline, operands and result are one.
    Peak {
        baseline: Option<Baseline>,
        margin: f64,
    },
    /// Memory that stays behind, once these calls have changed global settings.
    Growth(Vec<Call>),
}

impl Check {
    /// Who has answered, where a plugin has replaced a kernel.
    pub(crate) const STOCK: &str = "the stock kernel";

    pub(crate) fn is_against_stock(&self) -> bool {
        matches!(self, Self::Answered { by, .. } if by == Self::STOCK)
    }
}

/// The ways to differentiate that are put around each other.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) struct Nesting {
    pub forward: bool,
    pub reverse: bool,
    /// Forward mode may be the innermost. For a Hessian it is only the outer one.
    pub starts_forward: bool,
    /// By transforming the function, where a framework can do that as well as keep a tape.
    pub functional: bool,
    pub order: usize,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Answer {
    Rejected,
    /// The result's size, and evenly spaced elements as Python spells them.
    Sample(usize, Vec<String>),
}

/// Another way to do a call's work.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Baseline {
    /// The same API with another dtype, layout or option.
    Twin(Call),
    /// Another API, on the same operands.
    Partner(Call),
    /// The same API in the dtype `through`, with the conversions there and back.
    Converted { through: String },
    /// A function of the report's script, which takes the first `arity` operands.
    Function { source: String, name: String, arity: usize },
}
