//! Answers to reports, with their bugs stored and their duplicates found.

use anyhow::Result;

use super::{Answer, Duplicate, Inquiry, Standing};
use crate::group::Causes;
use crate::model::{Finding, Thread};
use crate::store::Store;

/// The reports and findings that an answer is compared with, each by its number and its source.
pub(crate) struct Links(Causes<(Option<u64>, String)>);

fn is_live(answer: &Answer) -> Option<bool> {
    (answer.standing != Standing::Unknown).then_some(answer.standing != Standing::Fixed)
}

impl Links {
    /// `answered` are the sources whose stored observations are about to be outdated.
    pub(crate) fn among(findings: impl Iterator<Item = Result<Finding>>, answered: &[&str]) -> Result<Self> {
        let (mut causes, answered) = (Causes::new(), std::collections::HashSet::<&&str>::from_iter(answered));
        for finding in findings {
            let finding = finding?;
            for affected in finding.each_observation().filter(|affected| affected.set_aside.is_none()) {
                for source in affected.provenance.reports.iter().filter(|it| !answered.contains(&it.as_str())) {
                    let name = match source.as_str() {
                        "fuzz" | "index" => (None, format!("finding {}", finding.id)),
                        _ => (Thread::parse(source, None).map(|thread| thread.number), source.clone()),
                    };
                    causes.add(name, &finding, affected, None);
                }
            }
        }
        Ok(Self(causes))
    }

    pub(crate) fn link(&self, finding: &Finding, answer: &mut Answer) {
        let found = self.0.duplicates(&(answer.number, answer.source.clone()), finding, is_live(answer));
        answer.duplicates =
            found.into_iter().map(|((number, source), why)| Duplicate { number, source, why }).collect();
    }
}

/// Links the reports that share a cause with each other or with the state, and stores each bug. Beside each inquiry
/// is whether its report may be private. The answers lack their comments.
pub(crate) fn answers(inquiries: &[(&Inquiry, bool)], store: Option<&Store>) -> Result<Vec<Answer>> {
    let mut answers: Vec<Answer> = inquiries.iter().map(|(inquiry, _)| inquiry.answer()).collect();
    let sources: Vec<&str> = answers.iter().map(|answer| &*answer.source).collect();
    let mut links = Links::among(store.into_iter().flat_map(Store::each_finding), &sources)?;
    for ((inquiry, is_local), answer) in inquiries.iter().zip(&mut answers) {
        if let Some(finding) = inquiry.finding() {
            links.0.add((answer.number, answer.source.clone()), finding, &finding.affected[0], is_live(answer));
            let stored = store.map(|store| store.add(&finding.clone().marked(*is_local))).transpose()?;
            answer.findings.push(stored.unwrap_or_else(|| finding.id.clone()));
        }
    }
    for ((inquiry, _), answer) in inquiries.iter().zip(&mut answers) {
        inquiry.finding().into_iter().for_each(|finding| links.link(finding, answer));
    }
    Ok(answers)
}
