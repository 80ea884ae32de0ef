//! What single operators are meant to do, where no tag or schema of the release says so.

use std::collections::HashMap;

use serde::Deserialize;

use crate::model::{Framework, folded, leaf};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Trait {
    /// Its result is memory that nothing has written.
    Uninitialised,
    /// It may return memory around its operand.
    ExposesStorage,
    ReadsStrides,
    MayDropNan,
    /// NaN has no stated place in its order.
    Orders,
    Shifts,
    /// It slides a window, which must fit the input.
    Window,
    /// It writes an operand without being an in-place form.
    Updates,
    /// Its result is meant to depend on the dtype.
    DependsOnPrecision,
    /// Its gradient is not its slope.
    OwnGradient,
    UnlikeNumpy,
    /// Its mathematical namesake goes on below zero, but it does not.
    PositiveDomain,
    /// It is documented to differ from its mathematical namesake.
    Approximates,
    /// Its derivatives need distinct eigenvalues or singular values.
    Spectral,
    /// Its result is defined only for a finite matrix of full rank.
    Inverts,
    /// It picks or writes elements by an index, which must be in range.
    Indexes,
    /// On an accelerator, its threads add in any order.
    AddsAtomically,
    /// It picks among numbers, and may pick either of two that are equal.
    Chooses,
    /// Its result is laid down for zeros of either sign, infinities and NaN.
    DefinedAtEdges,
    /// It is about a graph or about real memory, and means something else when it is traced.
    Routes,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    traits: Vec<Trait>,
    reason: String,
    operators: String,
}

pub(crate) struct Table(HashMap<(Trait, String), String>);

impl Table {
    pub(super) fn parse(yaml: &str) -> Self {
        let mut table = HashMap::new();
        for entry in serde_norway::from_str::<Vec<Entry>>(yaml).expect("the built-in operator data parses") {
            for name in entry.operators.split_whitespace() {
                table.extend(entry.traits.iter().map(|it| ((*it, key(name)), entry.reason.clone())));
            }
        }
        Self(table)
    }
}

/// What an operator's function, method, module, ranks and versions share.
pub(crate) fn key(api: &str) -> String {
    crate::pattern!(r"[1-3]d|v\d$|^lazy|^native").replace_all(&folded(leaf(api)), "").into_owned()
}

impl Trait {
    /// Why `api` has this trait, if it has.
    pub(crate) fn of(self, api: &str) -> Option<&'static str> {
        let table: &'static Table = Framework::of_api(api)?.profile().operators;
        table.0.get(&(self, key(api))).map(String::as_str)
    }
}

/// Such a kernel takes its forward operator's results on trust.
pub(crate) fn gradient_kernel(api: &str) -> Option<&'static str> {
    (Framework::of_api(api)?.profile().is_gradient_kernel)(api).then_some("it computes another operator's gradient")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_entry_covers_an_operators_forms_and_no_name_that_merely_holds_it() {
        for api in ["torch.nn.MaxPool3d", "torch.max_pool1d", "torch.nn.LazyConv2d", "tf.raw_ops.MaxPoolV2"] {
            assert!(Trait::Window.of(api).is_some(), "{api}");
        }
        assert_eq!(Trait::Window.of("tf.convert_to_tensor"), None);
        assert_eq!(Trait::OwnGradient.of("torch.quantile"), None);
        assert_eq!(Trait::MayDropNan.of("tf.raw_ops.MatrixDeterminant"), None);
        assert_eq!(Trait::DependsOnPrecision.of("torch.nn.functional.margin_ranking_loss"), None);
    }
}
