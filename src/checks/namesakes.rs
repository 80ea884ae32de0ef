//! What an operator is in mathematics, and in SciPy where that has another name.

use std::collections::HashMap;
use std::sync::LazyLock;

use serde::Deserialize;

use crate::frameworks::operators::key;

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Namesake {
    operators: String,
    /// A Python function of mpmath's numbers.
    pub exact: String,
    /// It takes a list of numbers, and not one element of each operand.
    #[serde(default)]
    pub reduces: bool,
    pub scipy: Option<String>,
}

static ALL: LazyLock<HashMap<String, Namesake>> = LazyLock::new(|| {
    let all: Vec<Namesake> = serde_norway::from_str(include_str!("namesakes.yaml")).expect("the namesakes parse");
    all.iter().flat_map(|it| it.operators.split_whitespace().map(|name| (key(name), it.clone()))).collect()
});

pub(super) fn of(api: &str) -> Option<&'static Namesake> {
    ALL.get(&key(api))
}
