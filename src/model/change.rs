//! The ways in which the fuzzer changes a call.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Change {
    // Of numbers, wherever they stand.
    Ordinary,
    Negative,
    Zero,
    Large,
    Nan,
    Infinite,
    Subnormal,
    NearOverflow,
    /// At the edge of 32 or 64 bits.
    Boundary,
    /// Each item of a list goes its own way.
    Scrambled,
    // Of a tensor's structure.
    Empty,
    ZeroDim,
    Rank,
    Size,
    Strided,
    Sparse,
    Dtype,
    // Of any argument.
    Length,
    Type,
    Borrowed,
    Omitted,
    // Of the whole call, which keeps its tensors in step.
    AllDtypes,
    AllSizes,
    AllEmpty,
    Out,
    Backward,
}
