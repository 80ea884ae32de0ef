//! Moves a CUDA script to the CPU, and finds the reports that need an accelerator which the CPU cannot stand in for.

use super::markdown::Document;
use super::{Abilities, Obstacle};
use crate::model::{Edit, Report, SkipReason};
use crate::pattern;
use crate::syntax::Script;

pub(super) fn fit(
    script: Script,
    report: &Report,
    document: &Document,
    abilities: &Abilities,
    listed: &mut Vec<Edit>,
) -> Result<Script, Obstacle> {
    let lacking = |word: &str| {
        let word = word.to_lowercase();
        let kind = if ["gpu", "cudnn", "rocm", "triton"].contains(&word.as_str()) { "cuda" } else { &word };
        (!abilities.accelerators.contains(kind)).then(|| kind.to_owned())
    };
    let needs = |kind: String, evidence: &str| Err((SkipReason::NeedsHardware, format!("{kind}, {evidence}")));

    let title_says_cpu = pattern!(r"(?i)\bcpus?\b").is_match(&report.title);
    let in_title = pattern!(r"(?i)\b(cuda|cudnn|gpu|rocm|mps|xpu|tpu)s?\b").captures(&report.title);
    let mut is_about_cuda = false;
    match in_title.and_then(|found| lacking(&found[1])) {
        Some(kind) if kind != "cuda" && !title_says_cpu => return needs(kind, "by the title"),
        kind => is_about_cuda |= kind.is_some(),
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
                if kind != "cuda" {
                    return needs(kind, "by the description");
                }
                is_about_cuda = true;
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
        asks |= script.source.contains(".cuda(");
        let resolver = script.resolver();
        for site in &script.calls {
            let path = site.dotted.as_deref().and_then(|dotted| resolver.resolve(dotted)).unwrap_or_default();
            if let Some((receiver, _)) = site.method.as_ref().filter(|(_, name)| name == "cuda") {
                edits.push((receiver.end..site.span.end, ".cpu()".to_owned()));
            } else if path == "torch.cuda.is_available" && asks {
                // Its CUDA branch now runs on the CPU.
                edits.push((site.span.clone(), "True".to_owned()));
            } else if path.contains("TPU") {
                return needs("tpu".into(), "by the code");
            } else if path.starts_with("torch.cuda.") && !pattern!(r"available|seed|count|autocast").is_match(&path) {
                let around = script.expression_statements.iter().rfind(|span| span.contains(&site.span.start));
                let Some(statement) = around else { return needs("cuda".into(), &format!("for {path}")) };
                edits.push((statement.clone(), "pass".to_owned()));
            }
        }
    }
    let is_moved = is_about_cuda || (asks && !title_says_cpu);
    if is_moved {
        listed.push(Edit::MovedToCpu);
    } else if !edits.is_empty() {
        listed.push(Edit::Harmless("moved its CUDA lines to the CPU, which the report is about".into()));
    }
    Ok(if edits.is_empty() { script } else { Script::parse(&script.edited(edits)) })
}
