//! A report's body as alternating stretches of prose and code.

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag, TagEnd};

use crate::pattern;

/// Of a heading or a lead, which every block below it holds a copy of.
const MOST_CHARACTERS: usize = 200;
/// A fence this long was chosen to hold other fences, so nothing inside it is mended.
const STRICT_FENCE: usize = 6;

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
                    lead: last_characters(lead.trim()).to_lowercase(),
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

fn last_characters(text: &str) -> &str {
    &text[text.char_indices().nth_back(MOST_CHARACTERS).map_or(0, |(at, _)| at)..]
}

/// `text` as a block that is read back as it is.
pub(super) fn fenced(text: &str, language: &str) -> String {
    let fence = fence_around(text, STRICT_FENCE);
    format!("\n{fence}{language}\n{text}\n{fence}\n")
}

/// A fence that no line of `text` closes, unless that would be absurdly long.
fn fence_around(text: &str, shortest: usize) -> String {
    let runs = text.lines().map(str::trim).filter(|line| line.bytes().all(|byte| byte == b'`'));
    "`".repeat(runs.map(|run| run.len() + 1).fold(shortest, usize::max).min(80))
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
            *section = last_characters(title.trim_matches(|c: char| !c.is_alphanumeric())).to_lowercase();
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

/// The block that is open.
#[derive(Clone, Copy, PartialEq)]
enum Open<'t> {
    /// With the fence's margin, which its lines share.
    Fence(&'t str),
    /// With the fence itself.
    Strict(&'t str),
    Pre,
}

/// Rewrites fences as their author meant them, where CommonMark would read them otherwise: glued
/// to text, nested, left open, or hidden in an HTML block. HTML is taken out of the prose alone.
fn mend_fences(body: &str) -> String {
    let body = body.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
    let marker = fence_around(&body, 12);
    let fence = |mended: &mut String, info: &str| mended.extend(["\n", &marker, info, "\n"]);
    let mut mended = String::with_capacity(body.len() + 64);
    let (mut open, mut rest) = (None, &*body);
    let mut unclosed = Vec::new();
    while !rest.is_empty() {
        let (mut line, mut next) = rest.split_once('\n').unwrap_or((rest, ""));
        let tag = match open {
            None => {
                pattern!(r"(?i)<!--|<em>Please make sure|</?(details|summary)\b[^>]{0,80}>|<pre>(<code[^>]{0,80}>)?")
            }
            _ => pattern!(r"(?i)(</code>)?</pre>"),
        };
        // After a quote, a tag is part of a string in code that has no fence.
        let is_markup =
            |tag: &regex::Match| open.is_some() || !pattern!(r#"[=(,]\s*["'][^"']*$"#).is_match(&line[..tag.start()]);
        if let Some(tag) = matches!(open, None | Some(Open::Pre)).then(|| tag.find(line)).flatten().filter(is_markup) {
            (line, next) = (&line[..tag.start()], &rest[tag.end()..]);
            let tag = tag.as_str().to_lowercase();
            let end = [("<!--", "-->"), ("<em>", "</em>")].into_iter().find(|(start, _)| tag.starts_with(start));
            if let Some((_, end)) = end.filter(|(_, end)| !unclosed.contains(end)) {
                next = next.split_once(end).map(|(_, after)| after).unwrap_or_else(|| {
                    unclosed.push(end);
                    next
                });
            }
            if tag.contains("pre>") {
                mended.push_str(&if open.is_some() { unescaped(line) } else { line.to_owned() });
                fence(&mut mended, "");
                (open, rest) = (open.is_none().then_some(Open::Pre), next);
                continue;
            }
        }
        rest = next;
        match open {
            Some(Open::Strict(mark)) if line.trim() == mark => {
                mended.extend([&marker, "\n"]);
                open = None;
            }
            Some(Open::Strict(_)) => mended.extend([line, "\n"]),
            Some(Open::Pre) => mended.extend([&unescaped(line), "\n"]),
            Some(Open::Fence(margin)) => open = mend_line(line, Some(margin), &mut mended, &fence),
            None => open = mend_line(line, None, &mut mended, &fence),
        }
    }
    mended
}

pub(super) fn unescaped(html: &str) -> String {
    html.replace("&gt;", ">").replace("&lt;", "<").replace("&quot;", "\"").replace("&amp;", "&")
}

/// Adds one line of prose, or of the block whose fence has the margin `open`. Returns what is open after it.
fn mend_line<'t>(
    line: &'t str,
    open: Option<&'t str>,
    mended: &mut String,
    fence: &impl Fn(&mut String, &str),
) -> Option<Open<'t>> {
    let marks = line.contains("```") || line.contains("~~~");
    let parts = marks.then(|| pattern!(r"^([ \t]*(?:> ?)?)(.*?)(`{3,}|~{3,})[ \t]*(.*)$").captures(line)).flatten();
    let Some((_, [margin, before, mark, after])) = parts.map(|parts| parts.extract()) else {
        let is_form_heading = pattern!(
            r"(?i)^ ?(###|\*\*) ?(relevant log|standalone code|versions$|current behaviou?r|expected behaviou?r|error logs|other info)"
        );
        let is_left_open = open.is_some() && is_form_heading.is_match(line);
        if is_left_open {
            fence(mended, "");
        }
        let open = open.filter(|_| !is_left_open);
        let line = open.and_then(|margin| line.strip_prefix(margin)).unwrap_or(line);
        mended.extend([&pattern!(r"\x1b\[[0-9;]*m").replace_all(line, ""), "\n"]);
        return open.map(Open::Fence);
    };
    let is_language = pattern!(r"^[\w+#-]*\s*$").is_match(after);
    let inline = after.contains("```") && !(before.is_empty() && after.ends_with("```") && after.contains('('));
    // TorchScript and Python underline the failing code with tildes.
    let underline = mark.starts_with('~') && (!before.is_empty() || !is_language || margin.len() > 3);
    let is_in_string = before.matches('"').count() % 2 == 1 && after.contains('"')
        || before.matches('\'').count() % 2 == 1 && after.contains('\'');
    if open.is_some() && (inline || underline || is_in_string) {
        mended.extend([line, "\n"]);
        open.map(Open::Fence)
    } else if inline || underline {
        mended.extend([line.replace("```", "`").replace("~~~", "").as_str(), "\n"]);
        None
    } else if open.is_some() {
        let nested = before.is_empty() && is_language && !after.is_empty();
        mended.push_str(if before.is_empty() { "" } else { &line[..margin.len() + before.len()] });
        fence(mended, "");
        if nested {
            fence(mended, after);
        } else {
            mended.extend([after, "\n"]);
        }
        open.filter(|_| nested).map(Open::Fence)
    } else {
        mended.extend([before, "\n"]);
        fence(mended, if is_language { after } else { "" });
        if !is_language {
            mended.extend([after.trim_end_matches('`'), "\n"]);
        }
        if after.ends_with("```") {
            fence(mended, "");
            None
        } else if mark.len() >= STRICT_FENCE && is_language {
            Some(Open::Strict(mark))
        } else {
            Some(Open::Fence(if before.is_empty() && margin.contains('>') { margin } else { "" }))
        }
    }
}
