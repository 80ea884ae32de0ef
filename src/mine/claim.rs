//! What a report says goes wrong, if it reports a bug at all.

use std::collections::HashSet;

use super::markdown::{Document, Segment};
use crate::model::{Claim, Report, reads_as_a_check};
use crate::pattern;

/// The label, form or title that marks the report as something other than a bug.
pub(super) fn not_a_bug(report: &Report) -> Option<String> {
    let other = pattern!(
        r"(?i)^(feature|enhancement|function request|skipped|question|documentation|(module|topic): (docs|build|ci|binaries|flaky-tests)|type:(feature|build/install|docs.*|support))$"
    );
    let bug = pattern!(r"(?i)^(bug|type:bug|module: (crash|correctness.*|NaNs and Infs)|topic: fuzzer)$");
    if report.labels.iter().any(|label| bug.is_match(label)) {
        return None;
    }
    if let Some(label) = report.labels.iter().find(|label| other.is_match(label)) {
        return Some(format!("labelled `{label}`"));
    }
    let form = pattern!(
        r"(?im)^ ?#+ *(🚀 *(the )?feature|📚 *(the )?doc\w*|❓ *questions?|issue type\s+(feature request|documentation \w+|build/install|support))"
    );
    let title = pattern!(r"^(DISABLED|UNSTABLE) |(?i)^\W*(rfc|feature( request)?|proposal|docs?|question)\s*[\]:]");
    let found = form.find(&report.body).or_else(|| title.find(&report.title))?;
    let words: Vec<&str> = found.as_str().trim_matches(|c: char| !c.is_alphanumeric()).split_whitespace().collect();
    Some(format!("filed as \"{}\"", words.join(" ")))
}

/// Whether what the report expects is an error.
fn expects_an_error(document: &Document) -> bool {
    let wish = pattern!(
        r"(?i)^\W*(expected\W*(behaviou?r)?\W*)?(it )?(should |must )?(raises? |throws? )?an? ([\w-]+ ){0,3}`?\w*(error|exception)"
    );
    let expected = document.relevant().filter(|segment| segment.section.contains("expected") && !segment.fenced);
    expected.flat_map(|segment| segment.text.lines()).any(|line| wish.is_match(line))
}

pub(super) fn claimed(report: &Report, document: &Document) -> Claim {
    // The names and messages in a bare script claim nothing.
    if report.title.is_empty() && document.segments.iter().all(|segment| segment.fenced && segment.language == "python")
    {
        return Claim::Unstated;
    }
    let shown = document.relevant().filter(|segment| !segment.is_contrast());
    let body: String = shown.map(|segment| segment.text.to_ascii_lowercase()).collect();
    // Forms and triagers put `performance` on much else.
    let is_measured = pattern!(r"(?-u)\b(time|seconds|ms|slow\w*|fast\w*|speed|latency|memory|ram)\b").is_match(&body);
    let labels = report.labels.iter().filter(|label| is_measured || !label.contains("performance"));
    let title = labels.fold(report.title.clone(), |title, label| format!("{title} {label}")).to_ascii_lowercase();
    let died = pattern!(
        r"(?-u)seg(mentation)? ?fault|sig(segv|abrt|fpe|bus|ill)|core dump|dumps? core|check[- ]?fail|floating point exception|\bfpe\b|internal assert|double free|heap[- ](corruption|buffer)|null pointer|bus error|\babort(s|ed|ion)?\b|kernel (died|restart)|session crashed"
    );
    let raised = pattern!(r"(?-u)\b[a-z]+error\b:?|traceback \(most");
    let fails = pattern!(
        r"(?-u)\b(error|exception|fail|raise|throw|break|broken|cannot|can't|unable|unsupported)|(not|n't) (work|support|implement|compile|run)|has no attribute"
    );
    let softer = [
        (Claim::Hang, pattern!(r"(?-u)\bhang(s|ing)?\b|infinite loop|never (returns|finishes|ends)|deadlock|freezes")),
        (
            Claim::Performance,
            pattern!(
                r"(?-u)\bslow(er|ly|down)?\b|performance|\bleak(s|ed|ing|age)?\b|memory (usage|keeps|grows)|(wast|sav)\w+ (no |any )?memory|(more|much|peak|extra) memory|memory (consum|footprint|overhead)|times as long"
            ),
        ),
        (
            Claim::MissingCheck,
            pattern!(
                r"(?-u)(should|ought to) (raise|throw|fail|reject|refuse)|instead of raising|no (error|exception|complaint)|(not|n't) (raise|throw|check|validate)|\baccepts\b|silently"
            ),
        ),
        (
            Claim::Value,
            pattern!(
                r"(?-u)\b(wrong|incorrect|inconsisten|mismatch|differ|disagree|nan\b|inf\b|correctness|precision|overflow)"
            ),
        ),
    ];
    let softer_in = |text: &str| softer.iter().find(|(_, words)| words.is_match(text)).map(|(claim, _)| *claim);
    if died.is_match(&title) || died.is_match(&body) {
        Claim::Crash
    } else if expects_an_error(document) && !raised.is_match(&body) {
        Claim::MissingCheck
    } else if let Some(claim) = softer_in(&title).filter(|claim| *claim != Claim::Value || !raised.is_match(&title)) {
        claim
    } else if raised.is_match(&title) || fails.is_match(&title) {
        Claim::Exception
    } else if pattern!(r"(?-u)\bcrash").is_match(&title) {
        if raised.is_match(&body) { Claim::Exception } else { Claim::Crash }
    } else if pattern!(r"(?-u)\btime\(\)|perf_counter|timeit|utils\.benchmark").is_match(&body) {
        Claim::Performance
    } else {
        match softer_in(&body) {
            None | Some(Claim::Value) if quotes_an_error(&body) => Claim::Exception,
            None if document
                .relevant()
                .any(|it| !it.fenced && pattern!(r"(?i)\b(fails|raises|throws)\b").is_match(&it.text)) =>
            {
                Claim::Exception
            }
            claim => claim.unwrap_or(Claim::Unstated),
        }
    }
}

/// Whether it holds a traceback's last line, and not that of a failed comparison or of an argument check.
fn quotes_an_error(body: &str) -> bool {
    let mut errors = pattern!(r"(?m)^\s*[a-z_.]*[a-z]error: .*").find_iter(body);
    errors.any(|line| !reads_as_a_check(line.as_str())) && !pattern!(r"assertionerror|to be true").is_match(body)
}

/// The report without its contrasts and without the script, which holds its own `assert` messages.
pub(super) fn quoted(report: &Report, document: &Document, code: &str) -> String {
    let code: HashSet<&str> = code.lines().map(str::trim).collect();
    // Output under a heading such as "Actual and expected" holds the wrong result too, as does the script's own session.
    let is_mixed = |segment: &Segment| {
        let is_own = |line: &str| line.len() > 8 && code.contains(line.trim_start_matches(['>', ' ']).trim());
        let is_session = segment.fenced && segment.text.contains(">>>") && segment.text.lines().any(is_own);
        is_session || pattern!(r"actual|observed|current|^(results?|output)\b").is_match(&segment.section)
    };
    let shown = document.relevant().filter(|segment| !segment.is_contrast() || is_mixed(segment));
    let lines = shown.flat_map(|segment| segment.text.lines()).filter_map(|line| {
        if code.contains(line.trim()) { line.split_once('#').map(|(_, comment)| comment) } else { Some(line) }
    });
    std::iter::once(report.title.as_str()).chain(lines).collect::<Vec<_>>().join("\n")
}
