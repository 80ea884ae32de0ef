//! What a comment's author says, as opposed to what they show or quote.

use pulldown_cmark::{Event, Parser, Tag, TagEnd};

/// The lines of `body` that begin with plain text, outside code, quotes, lists and HTML.
pub(crate) fn spoken_lines(body: &str) -> Vec<&str> {
    let mut lines = Vec::new();
    let (mut depth, mut in_paragraph, mut open_tags) = (0, false, 0);
    for (event, range) in Parser::new(body).into_offset_iter() {
        match event {
            Event::Start(tag) => {
                in_paragraph |= depth == 0 && tag == Tag::Paragraph;
                depth += 1;
            }
            Event::End(tag) => {
                depth -= 1;
                in_paragraph &= tag != TagEnd::Paragraph;
            }
            // Markdown goes on inside these after a blank line.
            Event::Html(html) | Event::InlineHtml(html) => {
                for tag in crate::pattern!(r"(?i)<(/?)(pre|code|blockquote|details)\b").captures_iter(&html) {
                    open_tags = (open_tags + if tag[1].is_empty() { 1 } else { -1 }).max(0);
                }
            }
            Event::Text(_) if in_paragraph && depth == 1 && open_tags == 0 => {
                let before = body[..range.start].trim_end_matches([' ', '\t']);
                if before.is_empty() || before.ends_with(['\n', '\r']) {
                    lines.extend(body[range.start..].split(['\n', '\r']).next().map(str::trim_end));
                }
            }
            _ => {}
        }
    }
    lines
}
