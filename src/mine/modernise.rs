//! Brings a script that was written for an older release up to date, one error at a time.

use regex::Regex;

use crate::model::{Exception, Framework};
use crate::pattern;
use crate::syntax::Script;

/// `code` with today's spelling of what `error` misses. Only names and spellings change, never what is computed.
pub(crate) fn modernised(code: &str, error: &Exception) -> Option<String> {
    let renames: [(&Regex, &Regex, &str); 8] = [
        (
            pattern!(r"attribute '(experimental|legacy)'|named '[\w.]*experimental|legacy` is not supported"),
            pattern!(r"\b(layers|optimizers|mixed_precision)\.(experimental(\.preprocessing)?|legacy)\b"),
            "$1",
        ),
        (
            pattern!(r"named '[\w.]*layers\.experimental"),
            pattern!(r"from ([\w.]+)\.layers import preprocessing\b"),
            "from $1 import layers as preprocessing",
        ),
        (
            pattern!(r"keras' has no attribute 'saving'"),
            pattern!(r"\b(tf\.|tensorflow\.)?keras\.saving\b"),
            "__import__('keras').saving",
        ),
        (pattern!(r"not recognized: \{'lr'"), pattern!(r"([(,]\s*)lr(\s*=[^=])"), "${1}learning_rate$2"),
        (
            pattern!(r"Cannot convert '\d+' to a shape"),
            pattern!(r"(\bInput(?:Layer)?\(|\b(?:input_)?shape\s*=)\s*(?:\(\s*(\w+)\s*\)|(\d+))(\s*[,)])"),
            "$1($2$3,)$4",
        ),
        (
            pattern!(r"(losses|metrics)' has no attribute 'mean_squared_error'"),
            pattern!(r"\b(losses|metrics)\.mean_squared_error\b"),
            "$1.mse",
        ),
        (
            pattern!(r"(losses|metrics)' has no attribute 'mean_absolute_error'"),
            pattern!(r"\b(losses|metrics)\.mean_absolute_error\b"),
            "$1.mae",
        ),
        (
            pattern!(r"module 'numpy' has no attribute '(int|float|complex|object|str)'"),
            pattern!(r"\b(?:np|numpy)\.(int|float|complex|object|str)\b"),
            "$1",
        ),
    ];
    let due = renames.into_iter().filter(|(said, ..)| said.is_match(&error.message));
    let renamed = due.fold(code.to_owned(), |code, (_, old, new)| old.replace_all(&code, new).into_owned());
    if renamed == code { as_version_one(code, error) } else { Some(renamed) }
}

/// TensorFlow keeps the names of its first version under `compat.v1`.
fn as_version_one(code: &str, error: &Exception) -> Option<String> {
    let missed = pattern!(r"^module 'tensorflow(?:\._api\.v2)?((?:\.\w+)*)' has no attribute '(\w+)'");
    let missed = missed.captures(&error.message).filter(|missed| !missed[1].contains("compat"))?;
    let (module, script) = (Framework::Tensorflow.module(), Script::parse(code));
    let import = script.imports.iter().find(|import| import.path == module)?;
    let name = &import.binding;
    if ["Session", "InteractiveSession", "placeholder"].contains(&&missed[2]) {
        // These need the first version's graphs too.
        let switch = format!("; {name} = {name}.compat.v1; {name}.disable_v2_behavior()");
        return Some(script.edited(vec![(import.statement.end..import.statement.end, switch)]));
    }
    let old = format!("{name}{}.{}.", &missed[1], &missed[2]);
    let uses = script.references.iter().filter(|(_, dotted)| format!("{dotted}.").starts_with(&old));
    let edits: Vec<_> =
        uses.map(|(span, dotted)| (span.clone(), format!("{name}.compat.v1{}", &dotted[name.len()..]))).collect();
    (!edits.is_empty()).then(|| script.edited(edits))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after(message: &str, code: &str) -> Option<String> {
        modernised(code, &Exception { name: "AttributeError".into(), message: message.into() })
    }

    #[test]
    fn only_what_the_error_names_is_respelled() {
        let code = "Adam(lr=0.1)\nInput(shape=(10), name='x')\nInput(7)\nInput(shape=(3, 4))";
        assert_eq!(
            after("Cannot convert '10' to a shape.", code).unwrap(),
            "Adam(lr=0.1)\nInput(shape=(10,), name='x')\nInput((7,))\nInput(shape=(3, 4))"
        );
        assert!(after("Argument(s) not recognized: {'lr': 0.1}", code).unwrap().starts_with("Adam(learning_rate=0.1)"));
        assert_eq!(after("module 'torch.jit' has no attribute 'script'", code), None);
    }

    #[test]
    fn a_first_version_name_moves_once() {
        let code = "import tensorflow as t\nt.train.Saver(t.train.SaverDef)";
        assert_eq!(
            after("module 'tensorflow._api.v2.train' has no attribute 'Saver'", code).unwrap(),
            "import tensorflow as t\nt.compat.v1.train.Saver(t.train.SaverDef)"
        );
        assert_eq!(after("module 'tensorflow._api.v2.compat.v1' has no attribute 'gone'", code), None);
    }
}
