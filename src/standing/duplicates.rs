//! Which reports have one cause. Equal words in a symptom are no evidence of that. It runs nothing.

use std::collections::BTreeMap;

use super::{Answer, Duplicate, Standing};
use crate::frameworks::operators::key;
use crate::model::{Finding, Symptom, Thread};
use crate::pattern;

/// An umbrella of many reports need not be listed whole in each.
const MOST_LISTED: usize = 20;

#[derive(Clone)]
struct Holder {
    number: Option<u64>,
    source: String,
    /// Whether the newest release has the bug, where that is known.
    is_live: Option<bool>,
}

/// The reports that show each piece of evidence.
#[derive(Default)]
pub(crate) struct Causes(BTreeMap<String, Vec<Holder>>);

/// Each piece of evidence on the finding's culprit: what must be equal, and that in words.
fn evidence(finding: &Finding, pass: Option<&str>) -> Vec<(String, String)> {
    let Some(culprit) = finding.affected.first() else { return Vec::new() };
    let mut found = Vec::new();
    if let Some(frames) = culprit.crash_site() {
        found.push((frames.join("\n"), format!("both die in {}", frames[0])));
    }
    // An assert of `false` stands in many places of one file.
    if matches!(&finding.symptom, Symptom::InternalAssert(condition) if !pattern!(r"^(false|#)? ?in ").is_match(condition))
    {
        found.push((String::new(), format!("both meet the same {}", finding.symptom)));
    }
    if let Some(pass) = pass.filter(|pass| pass.contains("aten.") || pass.contains(" pass ")) {
        found.push((pass.to_owned(), format!("both fail alike in the {pass}")));
    }
    if let Some(program) = culprit.trial.as_ref().and_then(|trial| trial.program()) {
        let operators: Vec<String> = program.steps.iter().map(|step| key(&step.call.api)).collect();
        let place = format!("{operators:?} {pass:?} {:?}", culprit.stack.first());
        found.push((place, format!("both come down to {}, which fails alike", operators.join(", "))));
    }
    found.into_iter().map(|(place, why)| (format!("{} {} {place}", finding.framework, finding.symptom), why)).collect()
}

fn is_live(answer: &Answer) -> Option<bool> {
    (answer.standing != Standing::Unknown).then_some(answer.standing != Standing::Fixed)
}

impl Causes {
    /// A finding's table does not say which report led to which API, so only its first report counts.
    pub(crate) fn add_stored(&mut self, finding: &Finding) {
        let Some(source) = finding.reports.first().filter(|source| !["fuzz", "index"].contains(&source.as_str()))
        else {
            return;
        };
        let number = Thread::parse(source, None).map(|thread| thread.number);
        self.add(finding, None, Holder { number, source: source.clone(), is_live: None });
    }

    pub(crate) fn add_answered(&mut self, finding: &Finding, answer: &Answer) {
        self.0.values_mut().for_each(|holders| holders.retain(|holder| holder.source != answer.source));
        let holder = Holder { number: answer.number, source: answer.source.clone(), is_live: is_live(answer) };
        self.add(finding, answer.stage_pass.as_deref(), holder);
    }

    fn add(&mut self, finding: &Finding, pass: Option<&str>, holder: Holder) {
        for (place, _) in evidence(finding, pass) {
            self.0.entry(place).or_default().push(holder.clone());
        }
    }

    /// One fix would have mended both, so a report that is fixed is no duplicate of one that is live.
    pub(crate) fn duplicates(&self, finding: &Finding, answer: &Answer) -> Vec<Duplicate> {
        let mut found: Vec<Duplicate> = Vec::new();
        for (place, why) in evidence(finding, answer.stage_pass.as_deref()) {
            for Holder { number, source, is_live: theirs } in self.0.get(&place).into_iter().flatten() {
                let is_new = *source != answer.source && found.iter().all(|known| known.source != *source);
                if is_new && theirs.zip(is_live(answer)).is_none_or(|(a, b)| a == b) && found.len() < MOST_LISTED {
                    found.push(Duplicate { number: *number, source: source.clone(), why: why.clone() });
                }
            }
        }
        found
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Affected, Call, Form, Framework, Trial};

    fn shares(a: (&str, &[&str]), b: (&str, &[&str])) -> bool {
        let places = |(api, stack): (&str, &[&str])| {
            let trial =
                Some(Trial::new(Framework::Torch, Call { api: api.into(), form: Form::Function, args: Vec::new() }));
            let affected =
                Affected { trial, stack: stack.iter().map(|it| (*it).into()).collect(), ..Affected::default() };
            evidence(&Finding::new(Framework::Torch, Symptom::MemoryFault, api, "", vec![affected]), None)
        };
        places(a).iter().any(|(ours, _)| places(b).iter().any(|(theirs, _)| ours == theirs))
    }

    #[test]
    fn the_same_symptom_is_no_evidence_but_the_same_operator_or_the_same_frames_are() {
        assert!(!shares(("torch.add", &[]), ("torch.mul", &[])));
        assert!(shares(("torch.add", &[]), ("torch.Tensor.add_", &[])));
        assert!(shares(("torch.add", &["f", "g", "h"]), ("torch.mul", &["f", "g", "h"])));
        assert!(!shares(("torch.add", &["f", "g", "h"]), ("torch.add", &["e", "g", "h"])));
    }
}
