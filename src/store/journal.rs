//! The second record of a state: every change, appended as a line with a checksum.
//!
//! The first line says how long the file was at the last flush. So a file that was cut short differs from
//! one whose last write a crash tore.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::file;

const FORMAT: u64 = 2;
/// A checksum and three numbers of 20 digits, each followed by a space or the line's end.
const HEAD_BYTES: u64 = 9 + 3 * 21;
/// A smaller journal is not worth writing anew.
const FEWEST_COMPACTED_BYTES: u64 = 1 << 20;

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Table {
    /// They follow from the observations and the decisions.
    Findings,
    Observations,
    Notes,
}

impl Table {
    pub(super) const ALL: [Self; 3] = [Self::Findings, Self::Observations, Self::Notes];
}

/// A key's new record, or none if it is removed.
pub(super) type Change<'a> = (Table, String, Option<&'a RawValue>);

pub(super) struct Journal {
    path: PathBuf,
    file: File,
    length: u64,
    flushed: u64,
    /// Its length when it last held each record once.
    compacted: u64,
}

pub(super) enum Opened {
    Whole(Journal),
    Damaged,
    Missing,
}

fn sealed(text: &str) -> String {
    format!("{:08x} {text}\n", crc32fast::hash(text.as_bytes()))
}

fn unsealed(line: &[u8]) -> Option<&[u8]> {
    let (checksum, text) = line.strip_suffix(b"\n")?.split_at_checked(9)?;
    (checksum == format!("{:08x} ", crc32fast::hash(text)).as_bytes()).then_some(text)
}

fn head(flushed: u64, compacted: u64) -> String {
    sealed(&format!("{FORMAT:020} {flushed:020} {compacted:020}"))
}

/// Checks every line, and gives `take` each one's changes with their place in the file. Returns the length of the
/// sound lines and the two that the first line holds, unless the file is damaged.
pub(super) fn read(file: &File, mut take: impl FnMut(u64, &[u8]) -> Result<()>) -> Result<Option<[u64; 3]>> {
    let (mut reader, mut line) = (BufReader::with_capacity(1 << 16, file), Vec::new());
    let mut length = reader.read_until(b'\n', &mut line)? as u64;
    let first = String::from_utf8_lossy(unsealed(&line).unwrap_or_default()).into_owned();
    let (flushed, compacted) = match first.split(' ').map_while(|it| it.parse().ok()).collect::<Vec<u64>>()[..] {
        [FORMAT, flushed, compacted] => (flushed, compacted),
        [format, ..] if format > FORMAT => {
            bail!("it was written by a newer kinfuzz (format {format}); upgrade to read it")
        }
        _ => return Ok(None),
    };
    loop {
        line.clear();
        reader.read_until(b'\n', &mut line)?;
        let Some(changes) = unsealed(&line) else {
            return Ok((length >= flushed).then_some([length, flushed, compacted]));
        };
        take(length + 9, changes)?;
        length += line.len() as u64;
    }
}

impl Journal {
    /// A damaged file is left as it is.
    pub(crate) fn open(path: &Path) -> Result<Opened> {
        let file = match File::options().read(true).write(true).open(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Opened::Missing),
            opened => opened?,
        };
        let Some([length, flushed, compacted]) = read(&file, |_, _| Ok(()))? else { return Ok(Opened::Damaged) };
        if file.metadata()?.len() > length {
            file.set_len(length)?;
        }
        Ok(Opened::Whole(Self { path: path.to_owned(), file, length, flushed, compacted }))
    }

    /// Replaces the file at `path` by one that holds `records`.
    pub(crate) fn create(
        path: &Path,
        records: impl Iterator<Item = Result<(Table, String, Box<RawValue>)>>,
    ) -> Result<Self> {
        let mut lines = tempfile::tempfile_in(path.with_file_name(""))?;
        let mut length = HEAD_BYTES;
        for record in records {
            let line = sealed(&serde_json::to_string(&[record?])?);
            lines.write_all_at(line.as_bytes(), length - HEAD_BYTES)?;
            length += line.len() as u64;
        }
        file::replace(path, |to: &mut dyn Write| {
            to.write_all(head(length, length).as_bytes())?;
            Ok(io::copy(&mut lines, to)?)
        })?;
        let file = File::options().read(true).write(true).open(path)?;
        Ok(Self { path: path.to_owned(), file, length, flushed: length, compacted: length })
    }

    /// Gives `apply` the changes of each line, the oldest first.
    pub(crate) fn replay(&self, mut apply: impl FnMut(&[Change]) -> Result<()>) -> Result<()> {
        for line in BufReader::new(File::open(&self.path)?).split(b'\n').skip(1) {
            apply(&serde_json::from_slice::<Vec<Change>>(line?.get(9..).unwrap_or_default())?)?;
        }
        Ok(())
    }

    /// After a crash the journal has all of `changes` or none.
    pub(crate) fn append(&mut self, changes: &[Change]) -> Result<()> {
        let line = sealed(&serde_json::to_string(changes)?);
        let written = self.file.write_all_at(line.as_bytes(), self.length);
        written.with_context(|| format!("cannot write {}", self.path.display()))?;
        self.length += line.len() as u64;
        Ok(())
    }

    pub(crate) fn flush(&mut self) -> Result<()> {
        if self.flushed < self.length {
            // In this order, the first line never promises more than the disk holds.
            self.file.sync_data()?;
            self.file.write_all_at(head(self.length, self.compacted).as_bytes(), 0)?;
            self.flushed = self.length;
        }
        Ok(())
    }

    pub(crate) fn length(&self) -> u64 {
        self.length
    }

    pub(crate) fn is_bloated(&self) -> bool {
        self.length > 2 * self.compacted.max(FEWEST_COMPACTED_BYTES)
    }
}
