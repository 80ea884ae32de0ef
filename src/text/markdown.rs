//! Any text as Markdown that shows it and does nothing: no mention, link, markup or early end of a fence.

/// Breaks a mention, a reference or an address without showing.
const GAP: char = '\u{200b}';

fn longest_backtick_run(text: &str) -> usize {
    text.split(|c| c != '`').map(str::len).max().unwrap_or(0)
}

/// On one line, and cut to `most` characters.
fn line(text: &str, most: usize) -> String {
    let line =
        text.split(|c: char| c.is_whitespace() || super::plain::is_unprintable(c)).filter(|word| !word.is_empty());
    let line = line.collect::<Vec<_>>().join(" ");
    if line.chars().count() > most { format!("{line:.most$}…") } else { line }
}

/// For a title, where Markdown is not read but mentions and references are.
pub(crate) fn inert(text: &str, most: usize) -> String {
    crate::pattern!(r"(?i)(@)()|(#|gh-)(\d)|(:)(//)|(www)(\.)")
        .replace_all(&line(text, most), format!("$1$3$5${{7}}{GAP}$2$4$6$8"))
        .into_owned()
}

/// For running text.
pub(crate) fn prose(text: &str) -> String {
    crate::pattern!(r"[\\`*_\[\]<>&|~$!]|^[#+=/-]").replace_all(&inert(text, 400), r"\$0").into_owned()
}

/// A code span, which may stand in a table.
pub(crate) fn code(text: &str) -> String {
    // A table splits its cells before it reads spans, and readers differ on how a bar is escaped.
    let text = line(text, 160).replace('|', "¦").replace('`', "'");
    format!("`{}`", if text.is_empty() { " " } else { &text })
}

pub(crate) fn fenced(text: &str, language: &str) -> String {
    let text = super::plain::safe(text);
    let fence = "`".repeat(3.max(longest_backtick_run(&text) + 1));
    format!("{fence}{language}\n{}\n{fence}", text.trim_end())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use pulldown_cmark::{Event, Options, Parser, Tag};

    use super::*;

    /// What a reader shows as plain text, and the number of elements that it makes.
    fn read(markdown: &str) -> (String, usize) {
        let (mut text, mut elements, mut in_block) = (String::new(), 0, false);
        for event in Parser::new_ext(markdown, Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH) {
            in_block =
                matches!(event, Event::Start(Tag::CodeBlock(_))) || (in_block && matches!(event, Event::Text(_)));
            match event {
                Event::Text(piece) if !in_block => text += &piece,
                Event::Text(_) | Event::End(_) => {}
                _ => elements += 1,
            }
        }
        (text, elements)
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn no_text_changes_the_structure_or_reaches_anyone(
            text in r"(@team|#12|GH-3|https://a\.b|www\.a\.b|<!--|-->|</details>|&#64;a|```|~~~|[`*_|\[\]()<>\\\n\r #]|\PC){0,24}"
        ) {
            let page = |text: &str| {
                let (prose, code) = (prose(text), code(text));
                format!("a {prose}\n\n| b {prose} | {code} |\n|---|---|\n\n{}\n\nend", fenced(text, "python"))
            };
            let (shown, elements) = read(&page(&text));
            prop_assert_eq!(elements, read(&page("x")).1);
            prop_assert!(shown.ends_with("end") && !crate::pattern!(r"@\w|#\d|GH-\d|://|www\.").is_match(&shown), "{}", shown);
        }
    }
}
