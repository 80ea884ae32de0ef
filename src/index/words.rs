//! Names as words: signature similarity, and the forms of one operator.

use std::collections::{HashMap, HashSet};

use rust_stemmers::{Algorithm, Stemmer};

use crate::model::{Api, folded, leaf};
use crate::pattern;

/// A sparse vector of length 1, sorted by term.
pub(super) type Vector = Vec<(u32, f32)>;

/// `LazyConv2d` is `lazy`, `conv`, `2d`.
pub(crate) fn subwords(name: &str) -> impl Iterator<Item = &str> {
    let mut rest = name;
    std::iter::from_fn(move || {
        rest = rest.trim_start_matches(|c: char| !c.is_ascii_alphanumeric());
        let word = pattern!(r"^(?:\d[dD]|[vV]\d|\d+|[A-Z]?[a-z]+|[A-Z]+[a-z]?)").find(rest)?.as_str();
        // In `LSTMCell` the last capital starts the next word.
        let is_acronym =
            word.len() > 2 && word[..2].bytes().all(|c| c.is_ascii_uppercase()) && word.ends_with(char::is_lowercase);
        let (word, after) = rest.split_at(word.len() - if is_acronym { 2 } else { 0 });
        rest = after;
        Some(word)
    })
}

/// What the function, method, in-place, module, raw and 1d/2d/3d forms of an operator share.
pub(crate) fn operator(api: &str) -> String {
    let decoration = pattern!(r"(?i)^(lazy|native|v\d|[1-3]d|loss|layer|op)$");
    let words: String = subwords(leaf(api)).filter(|word| !decoration.is_match(word)).collect();
    folded(&words).replace("pooling", "pool").replace("average", "avg").replace("convolution", "conv")
}

/// A word, and the two known words that it joins, if it does: `matmul` must meet `MatMul`.
fn with_parts(word: String, vocabulary: &HashSet<String>) -> Vec<String> {
    const SHORTEST: usize = 3;
    let cuts = (SHORTEST..=word.len().saturating_sub(SHORTEST)).map(|at| word.split_at(at));
    let parts = cuts
        .map(|(head, tail)| [head.to_owned(), tail.to_owned()])
        .find(|parts| parts.iter().all(|part| vocabulary.contains(part)));
    parts.into_iter().flatten().chain([word]).collect()
}

/// TF-IDF over the stemmed subwords of each API's name and parameter names.
pub(super) fn signature_vectors(apis: &[Api]) -> Vec<Vector> {
    let vocabulary: HashSet<String> =
        apis.iter().flat_map(|api| subwords(leaf(&api.name))).map(str::to_lowercase).collect();
    let stemmer = Stemmer::create(Algorithm::English);
    // A word in a parameter's name is another term than in an API's: `y` is no Bessel function.
    let mut terms: HashMap<(String, bool), u32> = HashMap::new();
    let mut of_name: HashMap<(&str, bool), Vec<u32>> = HashMap::new();
    let mut documents: Vec<HashMap<u32, f32>> = Vec::new();
    for api in apis {
        let params = api.signatures.first().into_iter().flat_map(|signature| &signature.params);
        let (namespace, name) = api.name.rsplit_once('.').unwrap_or(("", &api.name));
        // The name says more than any one parameter, and a required one more than an option.
        let params = params.map(|param| (param.name.as_str(), true, if param.optional { 0.5 } else { 1.0 }));
        let mut counts = HashMap::new();
        for (name, is_param, weight) in [(name, false, 2.0), (namespace, false, 0.5)].into_iter().chain(params) {
            let ids = of_name.entry((name, is_param)).or_insert_with(|| {
                let words = subwords(name).flat_map(|word| with_parts(word.to_lowercase(), &vocabulary));
                let stems = words.map(|word| (stemmer.stem(&word).into_owned(), is_param));
                stems
                    .map(|stem| {
                        let next = terms.len() as u32;
                        *terms.entry(stem).or_insert(next)
                    })
                    .collect()
            });
            ids.iter().for_each(|id| *counts.entry(*id).or_default() += weight);
        }
        documents.push(counts);
    }
    let mut holders = vec![0f32; terms.len()];
    documents.iter().flat_map(HashMap::keys).for_each(|id| holders[*id as usize] += 1.0);
    let weighted = |counts: HashMap<u32, f32>| {
        let mut vector: Vector = counts
            .into_iter()
            .map(|(id, count)| (id, count * (apis.len() as f32 / holders[id as usize]).ln()))
            .collect();
        vector.sort_by_key(|(id, _)| *id);
        let length = vector.iter().map(|(_, weight)| weight * weight).sum::<f32>().sqrt().max(f32::EPSILON);
        vector.into_iter().map(|(id, weight)| (id, weight / length)).collect()
    };
    documents.into_iter().map(weighted).collect()
}

pub(super) fn cosine(a: &Vector, b: &Vector) -> f32 {
    a.iter()
        .filter_map(|(id, weight)| Some(weight * b[b.binary_search_by_key(id, |(id, _)| *id).ok()?].1))
        .fold(0.0, |sum, term| sum + term)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_split_at_case_digits_and_underscores() {
        assert_eq!(subwords("_LazyLSTMCell2d_v2").collect::<Vec<_>>(), ["Lazy", "LSTM", "Cell", "2d", "v2"]);
    }

    #[test]
    fn the_forms_of_an_operator_share_a_key() {
        for form in
            ["torch.nn.MaxPool3d", "tf.raw_ops.MaxPoolV2", "tf.keras.layers.MaxPooling1D", "torch.Tensor.max_pool_"]
        {
            assert_eq!(operator(form), operator("torch.nn.functional.max_pool2d"), "{form}");
        }
        assert_ne!(operator("torch.log2"), operator("torch.log"));
    }
}
