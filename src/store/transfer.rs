//! A state as JSON Lines, to move it or to merge it into another.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{BufRead, BufReader, BufWriter, Seek, Write};
use std::path::Path;

use anyhow::{Context, Result};
use jiff::Timestamp;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;
use tempfile::SpooledTempFile;

use super::journal::Table;
use super::notes::Note;
use super::{CAMPAIGNS, FORMAT, Record, Redaction, Store};
use crate::error::BadInput;
use crate::file;
use crate::model::Finding;

const MOST_BYTES_IN_MEMORY: usize = 4 << 20;
/// A whole campaign stands on one line.
const MOST_LINE_BYTES: u64 = 1 << 30;

/// Whether a note's record holds what its key says, so that whatever reads it later can.
pub(crate) type NoteCheck = fn(&str, &str) -> serde_json::Result<()>;

/// A sound export, read whole so that a bad line changes nothing.
pub(crate) struct Export {
    /// How many findings it has.
    pub count: usize,
    /// Their lines, which go to disk if they are many.
    findings: SpooledTempFile,
    /// Each with its line, which is also its record.
    notes: Vec<(String, Timestamp, String)>,
    campaigns: Vec<(String, String)>,
}

#[derive(PartialEq)]
enum Kind {
    Finding,
    Other,
}

/// What a line says before its body. With neither name, the body is a finding.
#[derive(Serialize, Deserialize)]
struct Line<T> {
    format: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    note: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    time: Option<Timestamp>,
    #[serde(default, skip_serializing)]
    campaign: Option<String>,
    body: T,
}

/// Ids and campaigns name files.
pub(super) fn is_file_name(name: &str) -> bool {
    (1..=255).contains(&name.len()) && name.bytes().all(|c| c.is_ascii_hexdigit())
}

pub(super) fn has_sound_ids(finding: &Finding) -> bool {
    let own = finding.each_observation().map(|affected| &affected.provenance).filter(|own| !own.id.is_empty());
    finding.ids().chain(own.flat_map(|own| own.findings.iter().chain([&own.id]))).all(|id| is_file_name(id))
}

impl Store {
    /// Writes one record a line, the findings first, and returns their number. It leaves out, with a
    /// warning, a note or a campaign for which `import` would refuse the whole export.
    pub(crate) fn export(
        &self,
        to: impl Write,
        redaction: &Redaction,
        campaigns: bool,
        check: NoteCheck,
    ) -> Result<usize> {
        let mut to = BufWriter::new(to);
        let mut count = 0;
        for finding in self.each_finding() {
            if let Some(finding) = redaction.finding(finding?) {
                write_findings(&[finding], &mut to)?;
                count += 1;
            }
        }
        for entry in self.records.scan(Table::Notes, "") {
            let (key, bytes) = entry?;
            let Note::<Json> { format, time, body } = serde_json::from_slice(&bytes)?;
            if let Err(error) = check(&key, str::from_utf8(&bytes)?) {
                tracing::warn!("leaving out a note that cannot be read: {error}");
            } else if let Some(body) = redaction.note(&key, body) {
                let line = Line { format, note: Some(key), time: Some(time), campaign: None, body };
                writeln!(to, "{}", serde_json::to_string(&line)?)?;
            }
        }
        let entries = fs::read_dir(self.folder.join(CAMPAIGNS)).into_iter().flatten().filter(|_| campaigns);
        for path in entries.map(|entry| Ok(entry?.path())).collect::<Result<BTreeSet<_>>>()? {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            if !is_file_name(&name) {
                continue;
            }
            // Its name is spliced in, since its values would take ten times the memory of its text.
            let record = fs::read_to_string(&path).unwrap_or_default().replace(['\n', '\r'], " ");
            let line = format!("{{\"campaign\":\"{name}\",{}", record.strip_prefix('{').unwrap_or_default());
            match Export::empty().take(&line, check) {
                Ok(_) => writeln!(to, "{line}")?,
                Err(_) => tracing::warn!("leaving out {}, which is damaged", path.display()),
            }
        }
        to.flush()?;
        Ok(count)
    }

    /// Merges `export` in. Its observations are added, the later of two notes wins, and a campaign that is here stays.
    pub(crate) fn import(&self, mut export: Export) -> Result<()> {
        self.changing(|outlines| {
            export.findings()?.try_for_each(|finding| self.observe(&finding?, outlines))?;
            export.notes.iter().try_for_each(|(key, time, line)| self.merge_note(key, *time, line))
        })?;
        for (name, record) in export.campaigns {
            if !self.folder.join(CAMPAIGNS).join(&name).exists() {
                self.write_in(CAMPAIGNS, &name, |file| Ok(file.write_all(record.as_bytes())?))?;
            }
        }
        Ok(())
    }
}

impl Export {
    /// `-` is standard input. An error names the file and the line.
    pub(crate) fn read(path: &Path, check: NoteCheck) -> Result<Self> {
        let name = path.display();
        let source: Box<dyn std::io::Read> = match path.to_str() {
            Some("-") => Box::new(std::io::stdin()),
            _ => Box::new(File::open(path).map_err(|error| BadInput(format!("{name}: {error}")))?),
        };
        let mut export = Self::empty();
        for (at, line) in file::lines(source, MOST_LINE_BYTES).enumerate() {
            let bad = |cause: String| BadInput(format!("{name}, line {}: {cause}", at + 1));
            for line in line.map_err(bad)?.split('\r').filter(|line| !line.trim().is_empty()) {
                if export.take(line, check).map_err(bad)? == Kind::Finding {
                    let failed = || format!("cannot write a temporary file in {}", std::env::temp_dir().display());
                    writeln!(export.findings, "{}", line.trim()).with_context(failed)?;
                    export.count += 1;
                }
            }
        }
        Ok(export)
    }

    fn empty() -> Self {
        let findings = SpooledTempFile::new(MOST_BYTES_IN_MEMORY);
        Self { count: 0, findings, notes: Vec::new(), campaigns: Vec::new() }
    }

    fn findings(&mut self) -> Result<impl Iterator<Item = Result<Finding>>> {
        self.findings.rewind()?;
        let lines = BufReader::new(&mut self.findings).lines();
        Ok(lines.map(|line| Ok(serde_json::from_str::<Record<Finding>>(&line?)?.body)))
    }

    /// Keeps a note or a campaign, and only checks a finding.
    fn take(&mut self, line: &str, check: NoteCheck) -> Result<Kind, String> {
        let not_ours = |error: serde_json::Error| format!("not a record of `kinfuzz export`: {error}");
        match serde_json::from_str::<Line<IgnoredAny>>(line).map_err(not_ours)? {
            Line { format, .. } if format > FORMAT => {
                return Err(format!("written by a newer kinfuzz (format {format}); upgrade to read it"));
            }
            Line { note: Some(key), time: Some(time), .. } => {
                check(&key, line).map_err(not_ours)?;
                self.notes.push((key, time, line.trim().to_owned()));
            }
            Line { campaign: Some(name), .. } => {
                let record =
                    line.trim().strip_prefix(&format!("{{\"campaign\":\"{name}\",")).filter(|_| is_file_name(&name));
                self.campaigns
                    .push((name.clone(), format!("{{{}", record.ok_or("not a campaign as kinfuzz writes it")?)));
            }
            _ => match serde_json::from_str::<Record<Finding>>(line).map_err(not_ours)?.body {
                finding if finding.affected.is_empty() => return Err(format!("finding {} lists no API", finding.id)),
                finding if has_sound_ids(&finding) => return Ok(Kind::Finding),
                finding => return Err(format!("`{}` is no finding's id", finding.id)),
            },
        }
        Ok(Kind::Other)
    }
}

/// The findings in an export.
pub(crate) fn read_export(path: &Path) -> Result<Vec<Finding>> {
    Export::read(path, |_, _| Ok(()))?.findings()?.collect()
}

/// An export that holds only `findings`.
pub(crate) fn write_findings(findings: &[Finding], mut to: impl Write) -> Result<()> {
    let line = |finding| serde_json::to_string(&Record { format: FORMAT, body: finding });
    findings.iter().try_for_each(|finding| Ok(writeln!(to, "{}", line(finding)?)?))
}
