//! Text, names and numbers as Python source.

use super::plain::{is_unprintable, json};
use crate::pattern;

pub(crate) fn string(text: &str) -> String {
    // JSON's escapes are all Python's too.
    json(serde_json::Value::from(text).to_string())
}

/// Text of several lines, readable as it is where Python allows that.
pub(crate) fn block(text: &str) -> String {
    let is_plain = !text.contains("'''") && !text.contains(is_unprintable);
    if is_plain { format!("r'''\n{}\n'''", text.trim_end()) } else { string(text) }
}

/// A name from recorded data, which must not bring code with it.
pub(crate) fn dotted(name: &str) -> &str {
    if pattern!(r"^[A-Za-z_]\w*(\.[A-Za-z_]\w*)*$").is_match(name) { name } else { "None" }
}

pub(crate) fn float(number: f64) -> String {
    if number.is_finite() { format!("{number:?}") } else { format!("float(\"{}\")", number.to_string().to_lowercase()) }
}

pub(crate) fn is_identifier(name: &str) -> bool {
    const KEYWORDS: &str = "False None True and as assert async await break class continue def del elif else except \
        finally for from global if import in is lambda nonlocal not or pass raise return try while with yield";
    dotted(name) == name && !name.contains('.') && KEYWORDS.split(' ').all(|keyword| keyword != name)
}

/// Words that stay inside a comment. In a file's first two lines, Python takes `coding:` for its encoding.
pub(crate) fn comment(text: &str) -> String {
    pattern!("coding([:=])").replace_all(&super::plain::line(text), "coding $1").into_owned()
}
