//! A state as JSON Lines, to move it or to merge it into another.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

use anyhow::Result;

use super::{FORMAT, Record, Store};
use crate::error::BadInput;
use crate::mine::input;
use crate::model::Finding;

impl Store {
    /// Writes one record a line, and returns their number.
    pub fn export(&self, to: impl Write) -> Result<usize> {
        let (findings, mut to) = (self.findings()?, BufWriter::new(to));
        for finding in &findings {
            writeln!(to, "{}", serde_json::to_string(&Record { format: FORMAT, body: finding })?)?;
        }
        to.flush()?;
        Ok(findings.len())
    }
}

/// The findings in an export; `-` is standard input. An error names the file and the line.
pub fn read_export(path: &Path) -> Result<Vec<Finding>, BadInput> {
    let text = match path.to_str() {
        Some("-") => input::text(std::io::stdin()),
        _ => File::open(path).map_err(|error| error.to_string()).and_then(input::text),
    };
    let text = text.map_err(|cause| BadInput(format!("{}: {cause}", path.display())))?;
    let finding = |(at, line): (usize, &str)| {
        let bad = |cause: String| BadInput(format!("{}, line {}: {cause}", path.display(), at + 1));
        let not_ours = |error: serde_json::Error| bad(format!("not a record of `kinfuzz export`: {error}"));
        match serde_json::from_str::<Record<serde::de::IgnoredAny>>(line).map_err(not_ours)?.format {
            format if format > FORMAT => {
                Err(bad(format!("written by a newer kinfuzz (format {format}); upgrade to read it")))
            }
            _ => match serde_json::from_str::<Record<Finding>>(line).map_err(not_ours)?.body {
                // An id names a folder.
                finding if finding.ids().any(|id| id.is_empty() || !id.bytes().all(|c| c.is_ascii_hexdigit())) => {
                    Err(bad(format!("`{}` is no finding's id", finding.id)))
                }
                finding => Ok(finding),
            },
        }
    };
    text.lines().enumerate().filter(|(_, line)| !line.trim().is_empty()).map(finding).collect()
}
