//! Where a logical line ends, in text that may not be Python at all.

/// Python itself refuses deeper nesting.
const MOST_BRACKETS: usize = 200;
/// Bounds the work on a log whose brackets never close.
const MOST_LINES: usize = 600;

/// The index after the last physical line of the logical line at `start`, and whether it opens a
/// block. `None` if a bracket or a string never closes.
pub(crate) fn logical_line_end<S: AsRef<str>>(lines: &[S], start: usize) -> Option<(usize, bool)> {
    let mut depth = 0usize;
    let mut quote: Option<&[u8]> = None;
    for (index, line) in lines.iter().enumerate().skip(start).take(MOST_LINES) {
        let bytes = line.as_ref().trim_end().as_bytes();
        let mut last = b' ';
        let mut at = 0;
        while let Some(&byte) = bytes.get(at) {
            let rest = &bytes[at..];
            at += 1;
            match (quote, byte) {
                (Some(_), b'\\') => at += 1,
                (Some(mark), _) if rest.starts_with(mark) => {
                    at += mark.len() - 1;
                    quote = None;
                }
                (Some(_), _) => {}
                (None, b'#') => break,
                (None, b'"' | b'\'') => {
                    let length = if rest.starts_with(&[byte; 3]) { 3 } else { 1 };
                    quote = Some(&rest[..length]);
                    at += length - 1;
                }
                (None, b'(' | b'[' | b'{') if depth < MOST_BRACKETS => depth += 1,
                (None, b'(' | b'[' | b'{') => return None,
                (None, b')' | b']' | b'}') => depth = depth.checked_sub(1)?,
                _ => {}
            }
            if !byte.is_ascii_whitespace() {
                last = byte;
            }
        }
        match quote {
            _ if last == b'\\' => {}
            Some([_]) => return None,
            None if depth == 0 => return Some((index + 1, last == b':')),
            _ => {}
        }
    }
    None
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
