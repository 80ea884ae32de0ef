//! Finds the reports that are about another system or processor, which a clean run here cannot clear.

use super::markdown::Document;
use crate::model::{Edit, Report};
use crate::pattern;

/// `processor` holds this one's vector instructions, as Linux names them.
pub(super) fn loss(report: &Report, document: &Document, processor: &str) -> Option<Edit> {
    let lacking = |text: &str| {
        let system = pattern!(
            r"\b(Windows|ARM|Arm|NEON|SVE\d*)\b|(?i)\b(on windows|msvc|mac ?os|apple silicon|aarch64|arm64|graviton\d?|s390x|ppc64\w*|risc-?v\w*)\b"
        );
        let system = system.find(text).map(|it| it.as_str().trim_start_matches("on ").to_owned());
        let is_missing = |name: &String| !processor.contains(&name.to_lowercase().replace(['-', '_'], ""));
        let vectors = pattern!(r"(?i)\b(avx[-_]?512|amx\b)").find_iter(text).map(|it| it.as_str().to_owned());
        system.or_else(|| vectors.into_iter().find(is_missing))
    };
    let says_only = pattern!(r"(?i)\bonly\b|[- ]specific\b");
    let says_also = pattern!(r"(?i)(\bnot|n't) (\w+ ){0,2}(only|specific)\b|\bonly (tested|tried|checked)\b");
    let sentences = document.relevant().filter(|it| !it.fenced).flat_map(|it| it.text.split(['\n', '.']));
    let claims = sentences.filter(|it| says_only.is_match(it) && !says_also.is_match(it));
    // Inductor's log has the compiler's command, which names the vectors that its code was written for.
    let compiled_for = pattern!(r"-D ?CPU_CAPABILITY_([A-Z\d]+)").captures(&report.body);
    let compiled_for = compiled_for.and_then(|it| it.get(1)).map(|it| it.as_str());
    let name = [report.title.as_str()].into_iter().chain(claims).chain(compiled_for).find_map(lacking)?;
    Some(Edit::Loss(format!("ran without {name}, which the report is about")))
}
