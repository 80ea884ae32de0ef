//! What docstrings say about one API in terms of another.

use std::collections::HashMap;

use anyhow::Result;

use crate::index::{Catalogue, Index};
use crate::lab::Lab;
use crate::model::{Call, Value, leaf};
use crate::{pattern, syntax};

const MOST_TEMPLATES: usize = 4;

#[derive(Default)]
pub(super) struct Documented {
    templates: HashMap<String, Vec<Call>>,
    cited: HashMap<String, Vec<String>>,
}

impl Documented {
    pub(crate) fn read(lab: &Lab, index: &Index) -> Result<Self> {
        let mut documented = Self::default();
        for (api, doc) in Catalogue::docstrings(lab)? {
            let Some(known) = index.catalogue.find(&api) else { continue };
            let is_parameter = |name: &str| known.signatures.iter().any(|signature| signature.param(name).is_some());
            let calls = calls_in(&doc, &is_parameter).into_iter().filter_map(|call| index.catalogue.bind(&call));
            let mut templates: Vec<Call> = Vec::new();
            for call in calls.filter(|call| call.api != api) {
                templates.extend((!templates.contains(&call) && templates.len() < MOST_TEMPLATES).then_some(call));
            }
            let find = |name: &str| {
                let spellings = [
                    name.to_owned(),
                    format!("torch.{name}"),
                    format!("tf.{name}"),
                    format!("torch.Tensor.{}", leaf(name)),
                ];
                spellings.iter().find_map(|name| index.catalogue.find(name)).map(|api| api.name.clone())
            };
            documented.cited.insert(api.clone(), equals_in(&doc).filter_map(find).collect());
            documented.templates.insert(api, templates);
        }
        Ok(documented)
    }

    /// Calls to other APIs on `api`'s own parameters.
    pub(crate) fn templates(&self, api: &str) -> &[Call] {
        self.templates.get(api).map_or(&[], Vec::as_slice)
    }

    /// The APIs that `api` is said to equal.
    pub(crate) fn cited(&self, api: &str) -> &[String] {
        self.cited.get(api).map_or(&[], Vec::as_slice)
    }
}

fn equals_in(doc: &str) -> impl Iterator<Item = &str> {
    pattern!(r"(?i)(?:^see|alias (?:for|of)|(?:equivalent|identical) to|same as|place version of)\s+(?::\w+:)?`+~?([\w.]*\w)(?:\(\))?`")
        .captures_iter(doc)
        .filter_map(|found| Some(found.get(1)?.as_str()))
}

/// The calls in `doc` that start at a framework's name or at a parameter, and read only parameters.
fn calls_in(doc: &str, is_parameter: &dyn Fn(&str) -> bool) -> Vec<Call> {
    let doc = doc.split_whitespace().collect::<Vec<_>>().join(" ");
    let mut calls = Vec::new();
    let mut end = 0;
    for start in pattern!(r"\b(\w+)(\.\w+)+\(").captures_iter(&doc) {
        let (at, root) = (start.get(0).map_or(0, |start| start.start()), &start[1]);
        if at < end || !(matches!(root, "torch" | "tf") || is_parameter(root)) {
            continue;
        }
        let text = balanced(&doc[at..]);
        end = at + text.len();
        if let Some(Value::Made(call, _)) = syntax::expression(text) {
            calls.extend(reads_only(&call, is_parameter).then_some(*call));
        }
    }
    calls
}

fn reads_only(call: &Call, is_parameter: &dyn Fn(&str) -> bool) -> bool {
    let mut scalars = call.args.iter().flat_map(|arg| arg.value.scalars()).peekable();
    scalars.peek().is_some()
        && scalars.all(|value| match value {
            Value::Opaque(name) => name.split('.').next().is_some_and(is_parameter),
            Value::Made(inner, _) => reads_only(inner, is_parameter),
            _ => true,
        })
}

/// The start of `text`, up to the bracket that ends its first call and the methods chained to it.
fn balanced(text: &str) -> &str {
    let mut depth = 0;
    for (at, c) in text.char_indices().take(300) {
        depth += i32::from(c == '(') - i32::from(c == ')');
        if c == ')' && depth == 0 && !pattern!(r"^\.\w+\(").is_match(&text[at + 1..]) {
            return &text[..=at];
        }
    }
    ""
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_call_on_the_apis_own_parameters_is_a_template_and_an_example_is_not() {
        let doc = "Gives what `tf.b(tf.zeros(size,\n x.dtype), x, k=-1)` gives.\n>>> tf.c(y)\n>>> y.t().flip(0).";
        let calls = calls_in(doc, &|name| ["x", "size"].contains(&name));
        assert_eq!(calls.iter().map(|call| &*call.api).collect::<Vec<_>>(), ["tf.b"]);
        assert!(
            matches!(&calls[0].args[0].value, Value::Made(zeros, _) if zeros.args[1].value == Value::Opaque("x.dtype".into()))
        );
        assert_eq!(calls[0].value("k"), Some(&Value::Int(-1)));
        assert_eq!(calls_in("As ``x.sum(0).flip(0)``.", &|name| name == "x")[0].api, "torch.Tensor.flip");
    }

    #[test]
    fn an_api_that_is_called_equal_is_cited() {
        let doc = "In-place version of :meth:`~Tensor.abs`. It is equivalent to `tf.a`, unlike `tf.b`.";
        assert_eq!(equals_in(doc).collect::<Vec<_>>(), ["Tensor.abs", "tf.a"]);
    }
}
