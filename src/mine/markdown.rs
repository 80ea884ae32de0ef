//! A report's body as alternating stretches of prose and code.

use std::sync::LazyLock;

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag, TagEnd};

use crate::pattern;

#[derive(Debug, Default)]
pub(super) struct Document {
    pub segments: Vec<Segment>,
}

#[derive(Debug, Clone, Default)]
pub(super) struct Segment {
    /// Prose keeps its Markdown, since it may be code that lost its fence.
    pub text: String,
    pub fenced: bool,
    pub language: String,
    /// The nearest heading above, in lower case.
    pub section: String,
    /// The last line of prose before a code block, in lower case.
    pub lead: String,
}

impl Segment {
    /// Part of the form's questions about the reporter's machine.
    pub(crate) fn is_environment(&self) -> bool {
        pattern!(
            r"^(\d\. )?(versions?$|environment|system info|os platform|mobile device|gpu model|cuda/cudnn|\S+ version$)"
        )
        .is_match(&self.section)
    }

    /// Shows what should happen or what works, rather than the bug.
    pub(crate) fn is_contrast(&self) -> bool {
        let says_so = pattern!(
            r"\b(works?( fine| well| correctly| as expected)?\W*$|is fine|no (error|crash|problem)|work-?around|ought to|for comparison|by contrast|in contrast|a different framework|expected?( output| result| behaviou?r)?\W*$|should (be|raise|fail|give)|(can|could) be fixed|the fix)"
        );
        let fails = pattern!(r"(not|n't|never) works?\W*$");
        let in_section =
            pattern!(r"expected|work-?around|(proposed|suggested|possible) (fix|solution)").is_match(&self.section);
        in_section || (says_so.is_match(&self.lead) && !fails.is_match(&self.lead))
    }
}

impl Document {
    /// What the reporter wrote or pasted about the problem.
    pub(crate) fn relevant(&self) -> impl Iterator<Item = &Segment> {
        self.segments.iter().filter(|segment| !segment.is_environment())
    }
}

pub(super) fn read(body: &str) -> Document {
    let text = mend_fences(body);
    let mut document = Document::default();
    let mut section = String::new();
    let mut prose_start = 0;
    let mut block: Option<Segment> = None;
    for (event, range) in Parser::new(&text).into_offset_iter() {
        match event {
            // An indented block stays in its prose: it is often just a function's body there.
            Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(info))) => {
                let prose = &text[prose_start.min(range.start)..range.start];
                push_prose(&mut document, &mut section, prose);
                let lead = prose.lines().rev().find(|line| !line.trim().is_empty()).unwrap_or("");
                block = Some(Segment {
                    text: String::new(),
                    fenced: true,
                    language: info.trim().to_lowercase(),
                    section: section.clone(),
                    lead: lead.trim().to_lowercase(),
                });
                prose_start = range.end;
            }
            Event::Text(code) => block.iter_mut().for_each(|block| block.text.push_str(&code)),
            Event::End(TagEnd::CodeBlock) => document.segments.extend(block.take()),
            _ => {}
        }
    }
    push_prose(&mut document, &mut section, &text[prose_start..]);
    document
}

/// Splits prose at headings. A single `#` is left alone: it may be a comment in unfenced code.
fn push_prose(document: &mut Document, section: &mut String, prose: &str) {
    let mut text = String::new();
    let mut flush = |text: &mut String, section: &str| {
        let text = std::mem::take(text);
        if !text.trim().is_empty() {
            document.segments.push(Segment { text, section: section.to_owned(), ..Segment::default() });
        }
    };
    for line in prose.lines() {
        if let Some(found) = pattern!(r"^ ?(?:#{2,6} +(.+)|\*\*([^*]+)\*\*:?\s*)$").captures(line) {
            flush(&mut text, section);
            let title = found.get(1).or(found.get(2)).map_or("", |title| title.as_str());
            *section = title.trim_matches(|c: char| !c.is_alphanumeric()).to_lowercase();
        }
        // The bullet list of an older form ends its section without a heading.
        let is_form_answer = section.contains("system info") && line.trim_start().starts_with(['-', '*']);
        if section.contains("system info") && !is_form_answer && line.starts_with("import ") {
            flush(&mut text, section);
            section.clear();
        }
        text.push_str(line);
        text.push('\n');
    }
    flush(&mut text, section);
}

/// Rewrites fences as their author meant them, where CommonMark would read them otherwise: glued
/// to text, nested, left open, or hidden in an HTML block.
fn mend_fences(body: &str) -> String {
    static FENCE: LazyLock<String> = LazyLock::new(|| "`".repeat(12));
    let body = body.replace('\u{feff}', "").replace("\r\n", "\n").replace('\r', "\n").replace('\u{a0}', " ");
    let body = pattern!(r"(?s)<!--.*?-->|<em>Please make sure.*?</em>|\x1b\[[0-9;]*m|\x{200b}").replace_all(&body, "");
    let body = pattern!(r"(?i)</?(details|summary)\b[^>\n]*>").replace_all(&body, "\n");
    let body = pattern!(r"(?i)<pre>(<code[^>\n]*>)?|(</code>)?</pre>").replace_all(&body, "\n```\n");

    let mut mended = String::with_capacity(body.len() + 64);
    // The margin of the open block's fence, which its lines share.
    let mut open: Option<&str> = None;
    let fence = |mended: &mut String, info: &str| mended.extend(["\n", &FENCE, info, "\n"]);
    for line in body.lines() {
        let marks = line.contains("```") || line.contains("~~~");
        let parts = marks.then(|| pattern!(r"^([ \t]*(?:> ?)?)(.*?)(`{3,}|~{3,})[ \t]*(.*)$").captures(line)).flatten();
        let Some((_, [margin, before, mark, after])) = parts.map(|parts| parts.extract()) else {
            let is_form_heading = pattern!(
                r"(?i)^ ?(###|\*\*) ?(relevant log|standalone code|versions$|current behaviou?r|expected behaviou?r|error logs|other info)"
            );
            if open.is_some() && is_form_heading.is_match(line) {
                fence(&mut mended, "");
                open = None;
            }
            mended.extend([open.and_then(|margin| line.strip_prefix(margin)).unwrap_or(line), "\n"]);
            continue;
        };
        let is_language = pattern!(r"^[\w+#-]*\s*$").is_match(after);
        let inline = after.contains("```") && !(before.is_empty() && after.ends_with("```") && after.contains('('));
        // TorchScript and Python underline the failing code with tildes.
        let underline = mark.starts_with('~') && (!before.is_empty() || !is_language || margin.len() > 3);
        if inline || underline {
            mended.extend([line.replace("```", "`").replace("~~~", "").as_str(), "\n"]);
        } else if open.is_some() {
            let nested = before.is_empty() && is_language && !after.is_empty();
            mended.push_str(if before.is_empty() { "" } else { &line[..margin.len() + before.len()] });
            fence(&mut mended, "");
            if nested {
                fence(&mut mended, after);
            } else {
                mended.extend([after, "\n"]);
                open = None;
            }
        } else {
            mended.extend([before, "\n"]);
            fence(&mut mended, if is_language { after } else { "" });
            open = Some(if before.is_empty() && margin.contains('>') { margin } else { "" });
            if !is_language {
                mended.extend([after.trim_end_matches('`'), "\n"]);
            }
            if after.ends_with("```") {
                fence(&mut mended, "");
                open = None;
            }
        }
    }
    mended
}
