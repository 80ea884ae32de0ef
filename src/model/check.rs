//! The question that a witness asks about a call's result.

use serde::{Deserialize, Serialize};

use super::{BugKind, Call, Witness};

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
    Compiled,
    /// Only that the compiler refuses what eager execution does, which spares most compilations.
    CompiledRefusal,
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
    /// A function of the report's script, which takes the first `arity` operands.
    Function { source: String, name: String, arity: usize },
}

impl Check {
    pub(crate) fn witness(&self) -> Witness {
        match self {
            Self::Shape | Self::Emptiness | Self::Initialised | Self::Repeatable | Self::Unchanged => Witness::Sanity,
            Self::LostNan | Self::IsolatedNan | Self::OptionNan(_) => Witness::Nan,
            Self::Wider | Self::Rescaled => Witness::Precision,
            Self::Strides | Self::Out { .. } | Self::Tail => Witness::Layout,
            Self::ReverseMode | Self::ForwardMode | Self::FlushedSlope => Witness::Gradient,
            Self::Compiled | Self::CompiledRefusal => Witness::Mode,
            Self::Device(_) => Witness::Device,
            Self::Reference(_) => Witness::Reference,
            Self::Partner(_) | Self::Related { .. } | Self::Ask(_) => Witness::Relation,
            Self::Answered { witness, .. } => *witness,
            Self::Time { .. } | Self::Peak { .. } | Self::Growth(_) => Witness::Cost,
        }
    }

    /// The kind of bug that `fault`, one of this check's objections, is.
    pub(crate) fn kind(&self, fault: &str) -> BugKind {
        match self {
            _ if self.witness() == Witness::Cost => BugKind::Performance,
            Self::Shape | Self::Emptiness | Self::OptionNan(_) | Self::CompiledRefusal => BugKind::Status,
            _ if fault.starts_with("accepts") || fault.starts_with("rejects") => BugKind::Status,
            _ => BugKind::Value,
        }
    }

    /// The form of this check that a control must pass. A cost check measures its own control.
    pub(crate) fn for_control(&self) -> Option<Self> {
        match self {
            Self::Out { .. } => Some(Self::Out { strided: false }),
            _ => (self.witness() != Witness::Cost).then(|| self.clone()),
        }
    }

    /// Whether it holds something that was made for the call as it is.
    pub(crate) fn is_tailored(&self) -> bool {
        self.witness() == Witness::Cost
            || matches!(self, Self::Tail | Self::Partner(_) | Self::Related { .. } | Self::Answered { .. })
    }

    /// What was expected, and why.
    pub(crate) fn expectation(&self) -> String {
        let sentence = match self {
            Self::Shape => "An error, because no tensor can have a negative size or stride.",
            Self::Emptiness => "An error, because the options leave nothing of an input that is not empty.",
            Self::Initialised | Self::Repeatable => {
                "The same result on every call, because it may depend on the operands alone."
            }
            Self::Unchanged => "Operands as they were, because the call is not an in-place one.",
            Self::LostNan => "NaN or an error, because the result depends on an element that is NaN.",
            Self::IsolatedNan => "A finite result, because the results on both sides of this input agree on one.",
            Self::OptionNan(option) => {
                return format!("An error, because this `{option}` turns finite operands into NaN.");
            }
            Self::Wider => "The float64 result, because it fits the dtype and rounding does not explain the gap.",
            Self::Rescaled => "The result for scaled operands, scaled back, because it is representable.",
            Self::Strides => "The result for contiguous operands, because strides are no part of a value.",
            Self::Out { .. } => "The returned result in `out` too, because strides are no part of a value.",
            Self::Tail => "Equal results for equal elements, because the operation is elementwise.",
            Self::ReverseMode | Self::ForwardMode => {
                "The slope that finite differences give, because they agree from both sides and at two steps."
            }
            Self::FlushedSlope => "A tiny slope and not 0, because it decays smoothly and is far from underflow.",
            Self::Compiled | Self::CompiledRefusal => {
                "What eager execution does, because compiling must not change behaviour."
            }
            Self::Device(_) => "What the CPU does, because the device must not change behaviour.",
            Self::Reference(_) => "What NumPy or SciPy does, because the two agree on ordinary input.",
            Self::Partner(Call { api, .. }) | Self::Related { partner: Call { api, .. }, .. } => {
                return format!("What `{api}` does, because the two agree on ordinary input.");
            }
            Self::Answered { by, .. } => return format!("What {by} does, because the two agree on ordinary input."),
            Self::Ask(_) => "Nothing.",
            Self::Time { .. } => "About the baseline's time, because it does the same work.",
            Self::Peak { margin, .. } if *margin < 1.0 => "Less memory than the baseline, because it works in place.",
            Self::Peak { baseline: Some(_), .. } => "About the baseline's memory, because it does the same work.",
            Self::Peak { .. } => "Memory in proportion to operands and result, because nothing more must be held.",
            Self::Growth(_) => "Flat memory over repeated calls, because every result is dropped.",
        };
        sentence.to_owned()
    }
}
