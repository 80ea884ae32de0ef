//! BERT's tokenizer, as a model's `tokenizer.json` describes it.

use std::collections::HashMap;

use serde::Deserialize;
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

use crate::pattern;

const LONGEST_WORD: usize = 100;

#[derive(Deserialize)]
pub(super) struct WordPiece {
    normalizer: Normalizer,
    model: Model,
}

#[derive(Deserialize)]
struct Normalizer {
    lowercase: bool,
}

#[derive(Deserialize)]
struct Model {
    vocab: HashMap<String, usize>,
}

impl WordPiece {
    /// At most `most` tokens, with those that mark the start and the end.
    pub(crate) fn encode(&self, text: &str, most: usize) -> Vec<usize> {
        let text = match self.normalizer.lowercase {
            true => text.nfd().filter(|c| !is_combining_mark(*c)).flat_map(char::to_lowercase).collect(),
            false => text.to_owned(),
        };
        let special = |name: &str| self.model.vocab.get(name).copied();
        // Each sign and each Chinese character is a word of its own.
        let words = pattern!(r"[[:punct:]\p{P}\p{Han}]|[^[:punct:]\p{P}\p{Han}\s\p{C}]+").find_iter(&text);
        let pieces = words.flat_map(|word| self.pieces(word.as_str()).unwrap_or(Vec::from_iter(special("[UNK]"))));
        special("[CLS]").into_iter().chain(pieces.take(most - 2)).chain(special("[SEP]")).collect()
    }

    /// The longest known start of `word`, and so on through the rest.
    fn pieces(&self, word: &str) -> Option<Vec<usize>> {
        let mut rest = Some(word).filter(|word| word.chars().count() <= LONGEST_WORD)?;
        let mut tokens = Vec::new();
        while !rest.is_empty() {
            let mark = if tokens.is_empty() { "" } else { "##" };
            let known = |end: usize| Some((end, self.model.vocab.get(&format!("{mark}{}", rest.get(..end)?))?));
            let (end, token) = (1..=rest.len()).rev().find_map(known)?;
            tokens.push(*token);
            rest = &rest[end..];
        }
        Some(tokens)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_are_folded_and_split_into_their_longest_known_pieces() {
        let names = "[UNK] [CLS] [SEP] soft softmax ##max ##shrink ( cafe _ a";
        let vocab = names.split(' ').map(str::to_owned).zip(0..).collect();
        let tokenizer = WordPiece { normalizer: Normalizer { lowercase: true }, model: Model { vocab } };
        assert_eq!(tokenizer.encode("Softmax(softshrink\tCafé_a softz", 32), [1, 4, 7, 3, 6, 8, 9, 10, 0, 2]);
        assert_eq!(tokenizer.encode("a a a", 4), [1, 10, 10, 2]);
    }
}
