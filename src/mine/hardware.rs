//! Decides whether a report needs an accelerator, and moves its script to the CPU if not.

use super::markdown::Document;
use super::{Abilities, Obstacle};
use crate::model::{Report, SkipReason};
use crate::pattern;
use crate::syntax::Script;

/// The script to run, and whether it was meant for CUDA alone.
pub(super) fn fit(
    script: Script,
    report: &Report,
    document: &Document,
    abilities: &Abilities,
) -> Result<(Script, bool), Obstacle> {
    let lacking = |word: &str| {
        let word = word.to_lowercase();
        let kind = if ["gpu", "cudnn", "rocm", "triton"].contains(&word.as_str()) { "cuda" } else { &word };
        (!abilities.accelerators.contains(kind)).then(|| kind.to_owned())
    };
    let needs = |kind: String, evidence: &str| Err((SkipReason::NeedsHardware, format!("{kind}, {evidence}")));

    let title_says_cpu = pattern!(r"(?i)\bcpus?\b").is_match(&report.title);
    let in_title = pattern!(r"(?i)\b(cuda|cudnn|gpu|rocm|mps|xpu|tpu)s?\b").captures(&report.title);
    if let Some(kind) = in_title.filter(|_| !title_says_cpu).and_then(|found| lacking(&found[1])) {
        return needs(kind, "by the title");
    }
    let only_there = pattern!(
        r"(?i)\b(?:only|needs?|requires?)\b[^.\n,]{0,40}\b(gpu|cuda|mps|xpu|tpu)\b|\b(gpu|cuda|mps|xpu|tpu)[- ](?:only|specific)\b|\b(gpu)\b[^.\n]{0,12} is (?:available|required|needed)"
    );
    for segment in document.relevant().filter(|segment| !segment.fenced && !title_says_cpu) {
        for found in only_there.captures_iter(&segment.text) {
            let before = segment.text[..found.get_match().start()].trim_end();
            let negated = ["not", "n't", "no", "cpu", "CPU"].iter().any(|word| before.ends_with(word));
            let word = found.iter().skip(1).flatten().next().map_or("", |word| word.as_str());
            if let Some(kind) = lacking(word).filter(|_| !negated && !found[0].to_lowercase().contains("cpu")) {
                return needs(kind, "by the description");
            }
        }
    }

    let mut edits = Vec::new();
    let mut asks = false;
    for span in &script.strings {
        let device =
            pattern!(r"(?i)^(/?(?:device:)?)(cuda|gpu|mps|xpu|hpu|npu|tpu)(:\d+)?$").captures(script.text(span));
        let Some((device, kind)) = device.and_then(|device| lacking(&device[2]).map(|kind| (device, kind))) else {
            continue;
        };
        // `list_physical_devices("GPU")` and printed labels ask for nothing.
        if device[1].is_empty() && device.get(3).is_none() && &device[2] != kind.as_str() {
            continue;
        } else if kind != "cuda" && !title_says_cpu && !script.source.contains("is_available") {
            return needs(kind, "by the code");
        }
        edits.push((span.clone(), if device[2].eq_ignore_ascii_case("gpu") { "/CPU:0" } else { "cpu" }.to_owned()));
        asks = true;
    }
    if lacking("cuda").is_some() {
        let resolver = script.resolver();
        for site in &script.calls {
            let path = site.dotted.as_deref().and_then(|dotted| resolver.resolve(dotted)).unwrap_or_default();
            if let Some((receiver, _)) = site.method.as_ref().filter(|(_, name)| name == "cuda") {
                edits.push((receiver.end..site.span.end, ".cpu()".to_owned()));
                asks = true;
            } else if path.contains("TPU") {
                return needs("tpu".into(), "by the code");
            } else if path.starts_with("torch.cuda.") && !pattern!(r"available|seed|count|autocast").is_match(&path) {
                let around = script.expression_statements.iter().rfind(|span| span.contains(&site.span.start));
                let Some(statement) = around else { return needs("cuda".into(), &format!("for {path}")) };
                edits.push((statement.clone(), "pass".to_owned()));
            }
        }
    }
    let says_cpu = title_says_cpu || script.strings.iter().any(|span| script.text(span).to_lowercase().contains("cpu"));
    Ok(if edits.is_empty() { (script, false) } else { (Script::parse(&script.edited(edits)), asks && !says_cpu) })
}
