//! What a call is held against, and the share of the search that each gets.

use serde::{Deserialize, Serialize};

use crate::model::{Framework, Transform, Value};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Mode {
    /// APIs that should agree, crashes, and each API's own witnesses
    Pairs,
    /// torch.compile
    Inductor,
    /// tf.function with jit_compile
    Xla,
    /// Forward and reverse derivatives, to the third order
    Derivatives,
    /// Short programs with views, writes and patterns that optimisers rewrite
    Programs,
    /// torch.compile with dynamic shapes, called again with other sizes and numbers
    Dynamic,
    /// Options at their edges, which torch.compile must refuse exactly where eager execution does
    Options,
    /// A compiled conversion between each two dtypes
    Casts,
    /// torch.compile on empty operands
    Empty,
    /// torch.compile with the aot_eager back end
    Aot,
    /// tf.function
    Function,
    /// The TFLite converter
    Tflite,
    /// torch.export
    Export,
    /// vmap or vectorized_map, against a loop
    Vmap,
    /// Fake and meta tensors
    Meta,
    /// An elementwise kernel's vector loop, against its scalar tail
    Vector,
}

impl std::fmt::Display for Mode {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

impl Mode {
    /// In percent, by how many wrong values it has to show. It is 0 where the framework lacks the mode.
    pub(crate) fn share(self, framework: Framework) -> f64 {
        let [torch, tensorflow] = match self {
            Self::Pairs => [19, 25],
            Self::Inductor => [27, 0],
            Self::Xla => [0, 28],
            Self::Derivatives => [17, 12],
            Self::Programs => [10, 8],
            Self::Dynamic => [5, 0],
            Self::Options => [4, 0],
            Self::Casts => [3, 2],
            Self::Empty => [4, 0],
            Self::Aot => [2, 0],
            Self::Function => [0, 8],
            Self::Tflite => [0, 10],
            Self::Export => [2, 0],
            Self::Vmap => [3, 5],
            Self::Meta => [2, 0],
            Self::Vector => [2, 2],
        };
        f64::from(if framework == Framework::Torch { torch } else { tensorflow })
    }

    /// The seconds that its first batch may take, while it imports or starts a compiler.
    pub(super) fn seconds_to_start(self, framework: Framework) -> u64 {
        match self {
            Self::Pairs => 0,
            _ if self.compiles_slowly(framework) => 60,
            _ => 25,
        }
    }

    pub(super) fn compiles_slowly(self, framework: Framework) -> bool {
        framework.profile().compiles_slowly && self.transform(framework).is_some()
    }

    /// The calls in one batch, so that it takes a few seconds.
    pub(super) fn batch(self) -> usize {
        match self {
            Self::Dynamic => 15,
            Self::Derivatives | Self::Programs => 24,
            Self::Options => 100,
            Self::Vmap | Self::Meta => 300,
            _ => 50,
        }
    }

    /// How its graphs are made, if it makes any.
    pub(super) fn transform(self, framework: Framework) -> Option<Transform> {
        let with = |name: &str, value| Transform { options: vec![(name.into(), value)], ..Transform::default() };
        Some(match self {
            Self::Pairs | Self::Derivatives | Self::Vmap | Self::Meta | Self::Vector => return None,
            Self::Dynamic => with("dynamic", Value::Bool(true)),
            Self::Aot => with("backend", Value::Text("aot_eager".into())),
            Self::Tflite => Transform { converts: true, ..Transform::default() },
            Self::Xla | Self::Programs | Self::Casts if framework == Framework::Tensorflow => {
                with("jit_compile", Value::Bool(true))
            }
            _ => Transform::default(),
        })
    }
}

/// What one mode has done in a campaign.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Progress {
    /// On one worker.
    pub seconds: f64,
    /// The operators that were compiled or checked, and the inputs that ran through them.
    pub operators: u64,
    pub inputs: u64,
    /// The calls that were drawn, valid or not. The next one follows from this number.
    pub drawn: usize,
    /// The same for batches that keep only elementwise calls.
    pub drawn_elementwise: usize,
    /// Batches in a row that tested nothing, as on a release that lacks the transform.
    #[serde(skip)]
    pub barren: u8,
    /// In this run.
    #[serde(skip)]
    pub has_begun: bool,
}

#[cfg(test)]
mod tests {
    use clap::ValueEnum;

    use super::*;

    #[test]
    fn each_frameworks_shares_add_up_to_the_whole() {
        for framework in [Framework::Torch, Framework::Tensorflow] {
            assert_eq!(Mode::value_variants().iter().map(|mode| mode.share(framework)).sum::<f64>(), 100.0);
        }
    }
}
