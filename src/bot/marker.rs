//! The hidden first line of each post, from which a lost state is rebuilt.

use std::io::{Read, Write};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use flate2::{Compression, read::DeflateDecoder, write::DeflateEncoder};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::model::{Decision, Finding, Thread};
use crate::pattern;

/// With the longest text, this stays under GitHub's 65,536 characters.
const MOST_CHARACTERS: usize = 28_000;
pub(super) const MOST_PACKED_APIS: usize = 200;
const MOST_UNPACKED_BYTES: u64 = 16 << 20;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Marker {
    /// What the post is, such as `finding/ID`. A repository holds one post for each.
    pub key: String,
    /// The findings that have their home here.
    pub ids: Vec<String>,
    /// Of what the text says; an edit is due when it changes.
    pub digest: String,
    pub fate: Fate,
    /// The latest edits, which count against the cap.
    pub edits: Vec<Timestamp>,
    /// Reports that may be about the same bug.
    pub related: Vec<String>,
    pub decision: Option<Decision>,
    pub has_check: bool,
    /// What a comment says of its report's standing.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub standing: String,
}

/// What the bot last made of an issue's state. A person's closing or reopening does not change it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Fate {
    #[default]
    Open,
    Fixed,
    Invalid,
    Duplicate,
}

/// Ways to make a finding smaller, by what is missed least.
const CUTS: [fn(&mut Finding); 6] = [
    |_| {},
    |finding| finding.affected.iter_mut().for_each(|affected| affected.others.clear()),
    |finding| finding.affected.iter_mut().skip(1).for_each(|it| (it.trial, it.control, it.brief) = (None, None, None)),
    |finding| finding.affected.iter_mut().skip(8).for_each(|affected| affected.reproducer.clear()),
    |finding| finding.affected.iter_mut().skip(1).for_each(|affected| affected.reproducer.clear()),
    |finding| {
        finding.affected.truncate(MOST_PACKED_APIS);
        for affected in &mut finding.affected {
            (affected.trial, affected.control, affected.brief, affected.reproducer) = Default::default();
        }
    },
];

impl Marker {
    pub(crate) fn new(key: String) -> Self {
        Self { key, ..Self::default() }
    }

    /// `text` under a first line that holds this marker, and as much of `findings` as fits.
    pub(crate) fn onto(&self, text: &str, findings: &[Finding]) -> String {
        let mut findings = findings.to_vec();
        for finding in &mut findings {
            // A path is the operator's own business.
            let is_public = |source: &String| Thread::parse(source, None).is_some() || source == "fuzz";
            finding.reports.retain(is_public);
            for row in &mut finding.affected {
                row.provenance.reports.retain(is_public);
                row.others.iter_mut().for_each(|other| other.provenance.reports.retain(is_public));
            }
        }
        let fitting = |cut: &fn(&mut Finding)| {
            findings.iter_mut().for_each(cut);
            Some(self.packed(&findings)).filter(|data| data.len() <= MOST_CHARACTERS)
        };
        let data = CUTS.iter().find_map(fitting).unwrap_or_else(|| self.packed(&[]));
        format!("<!-- kinfuzz {} {data} -->\n{text}", pattern!(r"[^\w./=+#]+").replace_all(&self.key, "_"))
    }

    fn packed(&self, findings: &[Finding]) -> String {
        let mut packer = DeflateEncoder::new(Vec::new(), Compression::best());
        let json = serde_json::to_vec(&(self, findings)).expect("plain data");
        BASE64_STANDARD.encode(packer.write_all(&json).and_then(|()| packer.finish()).expect("memory takes any bytes"))
    }

    /// Only the first line counts, and nothing from a report ever stands there. Anyone can copy one,
    /// so the caller must check the author.
    pub(crate) fn of(body: &str) -> Option<(Self, Vec<Finding>)> {
        let data = BASE64_STANDARD.decode(&pattern!(r"^<!-- kinfuzz \S+ (\S+) -->").captures(body)?[1]).ok()?;
        let mut json = Vec::new();
        DeflateDecoder::new(&data[..]).take(MOST_UNPACKED_BYTES).read_to_end(&mut json).ok()?;
        let (marker, findings): (Self, serde_json::Value) = serde_json::from_slice(&json).ok()?;
        // A newer version's findings may be unreadable; its post must still not be repeated.
        Some((marker, serde_json::from_value(findings).unwrap_or_default()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Affected, Framework, Symptom};

    #[test]
    fn a_large_finding_keeps_its_table_and_loses_scripts() {
        let mut rng = fastrand::Rng::with_seed(0);
        let mut affected = |at| Affected {
            api: format!("torch.f{at}"),
            reproducer: std::iter::repeat_with(|| rng.alphanumeric()).take(2000).collect(),
            ..Affected::default()
        };
        let mut finding = Finding::new(Framework::Torch, Symptom::Hang, "/home/x.md", affected(0));
        let culprit = finding.affected[0].provenance.clone();
        (1..90).for_each(|at| finding.add_sibling(&culprit, affected(at)));
        let marker = Marker::new("finding/a --> b".into());
        let body = marker.onto("text", std::slice::from_ref(&finding));
        assert!(body.len() < MOST_CHARACTERS + 100 && body.matches("-->").count() == 1);
        let (read, findings) = Marker::of(&body).unwrap();
        assert_eq!((read, findings[0].affected.len(), findings[0].reports.len()), (marker, 90, 0));
        assert_eq!(findings[0].affected[0].reproducer, finding.affected[0].reproducer);
        assert!(!format!("{findings:?}").contains("/home"));
        assert!(Marker::of(&format!("quoted:\n{body}")).is_none());
    }
}
