//! Python's brackets, strings and comments, in text that may not be Python at all.

/// Python itself refuses deeper nesting.
const MOST_BRACKETS: usize = 200;

#[derive(Clone, Copy, PartialEq)]
enum Part {
    Code,
    String,
    Comment,
}

/// Follows brackets and strings from one physical line to the next.
#[derive(Default)]
struct Lexer {
    depth: usize,
    /// The open string's quote, and how often it stands.
    quote: Option<(u8, usize)>,
    /// A bracket closed that was not open, or a one-line string did not close.
    is_broken: bool,
}

impl Lexer {
    /// What each byte of `line` belongs to.
    fn parts(&mut self, line: &str) -> Vec<Part> {
        let (bytes, mut parts) = (line.as_bytes(), Vec::with_capacity(line.len()));
        while let rest @ [byte, ..] = &bytes[parts.len()..] {
            let (part, length) = match (self.quote, *byte) {
                (Some(_), b'\\') => (Part::String, rest.len().min(2)),
                (Some((mark, count)), _) if rest.starts_with(&[mark; 3][..count]) => {
                    self.quote = None;
                    (Part::String, count)
                }
                (Some(_), _) => (Part::String, 1),
                (None, b'#') => (Part::Comment, rest.len()),
                (None, b'"' | b'\'') => {
                    let count = if rest.starts_with(&[*byte; 3]) { 3 } else { 1 };
                    self.quote = Some((*byte, count));
                    (Part::String, count)
                }
                (None, b'(' | b'[' | b'{') => {
                    self.depth += 1;
                    self.is_broken |= self.depth > MOST_BRACKETS;
                    (Part::Code, 1)
                }
                (None, b')' | b']' | b'}') => {
                    self.is_broken |= self.depth == 0;
                    self.depth = self.depth.saturating_sub(1);
                    (Part::Code, 1)
                }
                _ => (Part::Code, 1),
            };
            parts.extend(std::iter::repeat_n(part, length));
        }
        if matches!(self.quote, Some((_, 1))) && !line.ends_with('\\') {
            (self.quote, self.is_broken) = (None, true);
        }
        parts
    }
}

/// The index after the last physical line of the logical line at `start`, and whether it opens a
/// block. `None` if a bracket or a string never closes.
pub(crate) fn logical_line_end<S: AsRef<str>>(lines: &[S], start: usize) -> Option<(usize, bool)> {
    let mut lexer = Lexer::default();
    for (index, line) in lines.iter().enumerate().skip(start) {
        let line = line.as_ref().trim_end();
        let mut bytes = line.bytes().zip(lexer.parts(line));
        let last = bytes.rfind(|(byte, part)| *part != Part::Comment && !byte.is_ascii_whitespace());
        if lexer.is_broken {
            return None;
        } else if lexer.depth == 0 && lexer.quote.is_none() && last != Some((b'\\', Part::Code)) {
            return Some((index + 1, last == Some((b':', Part::Code))));
        }
    }
    None
}

/// `source` with spaces for its comments and for the line breaks inside brackets. tree-sitter ends a block at
/// a line inside brackets that is indented less, and takes quadratic time over a run of comments.
pub(super) fn flattened(source: &str) -> Vec<u8> {
    let (mut lexer, mut flat) = (Lexer::default(), Vec::with_capacity(source.len()));
    for line in source.split('\n') {
        let blanked = |(byte, part)| if part == Part::Comment { b' ' } else { byte };
        flat.extend(line.bytes().zip(lexer.parts(line)).map(blanked));
        let is_joined = lexer.depth > 0 && lexer.quote.is_none() && flat.last() != Some(&b'\\');
        flat.push(if is_joined { b' ' } else { b'\n' });
    }
    flat.truncate(source.len());
    flat
}

/// `text` with `change` made to the characters outside strings and comments.
pub(crate) fn map_code(text: &str, change: impl Fn(char) -> Option<&'static str>) -> String {
    let (mut lexer, mut changed) = (Lexer::default(), String::with_capacity(text.len()));
    for line in text.split_inclusive('\n') {
        let parts = lexer.parts(line.trim_end_matches('\n'));
        for (at, character) in line.char_indices() {
            match change(character).filter(|_| parts.get(at) == Some(&Part::Code)) {
                Some(other) => changed.push_str(other),
                None => changed.push(character),
            }
        }
    }
    changed
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn brackets_strings_and_backslashes_continue_a_line() {
        assert_eq!(logical_line_end(&["f(1, # )", "2)", "x"], 0), Some((2, false)));
        assert_eq!(logical_line_end(&["s = '''(", "'''", "x"], 0), Some((2, false)));
        assert_eq!(logical_line_end(&["if a and \\", " b:  # why", "x"], 0), Some((2, true)));
        assert_eq!(logical_line_end(&["it doesn't work"], 0), None);
    }
}
