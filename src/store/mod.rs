//! Observations, findings and notes on disk. The only module that knows sled.

mod database;
mod files;
mod findings;
mod history;
mod inbox;
mod journal;
mod notes;
mod redaction;
mod served;
mod snapshot;
mod transfer;

use std::path::{Path, PathBuf};
use std::sync::Mutex;

use anyhow::{Context, Result, bail};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub(crate) use files::{script_name, write_scripts};
pub(crate) use findings::decision_key;
pub(crate) use history::check_note;
pub(crate) use inbox::Changes;
pub(crate) use notes::fits;
pub(crate) use redaction::Redaction;
pub(crate) use transfer::{Export, read_export, write_findings};

use crate::error::BadInput;
use crate::file;
use database::Database;
use findings::Outlines;
use snapshot::{Records, Snapshot};

const SLED: &str = "store";
const JOURNAL: &str = "journal";
const REPRODUCERS: &str = "reproducers";
const CAMPAIGNS: &str = "campaigns";
const ANSWERS: &str = "answers";
const INBOX: &str = "inbox";
const FOLDERS: [&str; 6] = [SLED, JOURNAL, REPRODUCERS, CAMPAIGNS, ANSWERS, INBOX];

/// The version of the records that this build writes, and the newest that it reads.
const FORMAT: u32 = 2;

pub(crate) struct Store {
    folder: PathBuf,
    records: Records,
    /// Read at the first write. Writing and grouping is one step under its lock.
    outlines: Mutex<Option<Outlines>>,
}

#[derive(Serialize, Deserialize)]
struct Record<T> {
    format: u32,
    body: T,
}

#[derive(Debug, thiserror::Error)]
#[error("another kinfuzz is using {}; wait for it, or choose another --state", .0.display())]
struct Busy(PathBuf);

impl Store {
    pub(crate) fn exists(folder: &Path) -> bool {
        folder.join(SLED).exists() || folder.join(JOURNAL).exists()
    }

    /// For a command that is about a finding, and so should not make a state.
    pub(crate) fn existing(folder: &Path) -> Result<Self> {
        if !Self::exists(folder) {
            bail!(BadInput(format!("no findings in {}", folder.display())));
        }
        Self::open(folder)
    }

    pub(crate) fn open(folder: &Path) -> Result<Self> {
        let mut entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
        let is_ours = |name: &str| FOLDERS.contains(&name) || ["STOP", served::FILE].contains(&name);
        // `--state .` must not hide a whole project from git. Nor does a `.gitignore` that is there say what it hides.
        match entries.all(|entry| entry.file_name().to_str().is_some_and(is_ours)) {
            true => file::make_private(folder)?,
            false if std::fs::read(folder.join(".gitignore")).is_ok_and(|rules| rules == b"*\n") => {}
            false => FOLDERS.iter().try_for_each(|own| file::make_private(&folder.join(own)))?,
        }
        let database = match Database::open(folder) {
            Err(error) if error.is::<Busy>() => return Err(error),
            opened => opened.with_context(|| format!("cannot open the state in {}", folder.display()))?,
        };
        let store = Self::of(Records::Writable(database), folder);
        if !store.is_grouped()? {
            store.migrate()?;
        }
        store.take_in_changes().map(|()| store)
    }

    /// The state as it is now. It keeps nobody waiting, and needs no right to write.
    pub(crate) fn for_reading(folder: &Path) -> Result<Self> {
        let read = || Ok::<_, anyhow::Error>(Snapshot::open(&database::journal_path(folder))?.map(Records::ReadOnly));
        match read()?.map(|records| Self::of(records, folder)) {
            Some(store) if store.is_grouped()? && database::is_sealed(folder) && inbox::waiting(folder).is_empty() => {
                return Ok(store);
            }
            _ => {}
        }
        // It is in use, or else damaged, cut off or of an earlier format, which opening it mends.
        let (error, is_writable) = match Self::existing(folder) {
            Ok(mended) => {
                drop(mended);
                (anyhow::anyhow!("cannot read the state in {}", folder.display()), true)
            }
            Err(error) => (error, nix::unistd::access(folder, nix::unistd::AccessFlags::W_OK).is_ok()),
        };
        let records = match is_writable || !Self::exists(folder) {
            true => read()?,
            false => Self::read_mended_copy(folder)?.map(Records::ReadOnly),
        };
        Ok(Self::of(records.ok_or(error)?, folder))
    }

    fn read_mended_copy(folder: &Path) -> Result<Option<Snapshot>> {
        let copy = tempfile::tempdir()?;
        [SLED, JOURNAL].iter().try_for_each(|part| database::copy(&folder.join(part), &copy.path().join(part)))?;
        drop(Self::open(copy.path())?);
        Snapshot::open(&database::journal_path(copy.path()))
    }

    fn of(records: Records, folder: &Path) -> Self {
        Self { folder: folder.to_owned(), records, outlines: Mutex::default() }
    }

    pub(crate) fn folder(&self) -> &Path {
        &self.folder
    }

    /// For a caller that may be about to announce what it wrote.
    fn flush(&self) -> Result<()> {
        self.records.flush()
    }

    fn decode<T: DeserializeOwned>(&self, bytes: &[u8]) -> Result<T> {
        let damaged = || format!("a record in {} is damaged", self.folder.display());
        let Record { format, .. } =
            serde_json::from_slice::<Record<serde::de::IgnoredAny>>(bytes).with_context(damaged)?;
        if format > FORMAT {
            bail!("{} was written by a newer kinfuzz (format {format}); upgrade to read it", self.folder.display());
        }
        Ok(serde_json::from_slice::<Record<T>>(bytes).with_context(damaged)?.body)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Affected, Finding, Framework, Symptom};

    fn crash(report: &str, api: &str, frame: &str) -> Finding {
        let affected = Affected { api: api.into(), stack: vec![frame.into()], ..Affected::default() };
        Finding::new(Framework::Torch, Symptom::MemoryFault, report, affected)
    }

    #[test]
    fn a_finding_keeps_its_id_as_it_grows_and_the_same_observation_is_stored_once() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::open(folder.path()).unwrap();
        let id = store.add(&crash("one", "a", "forward")).unwrap();
        assert_ne!(store.add(&crash("one", "a", "backward")).unwrap(), id);
        for report in ["two", "one", "two"] {
            assert_eq!(store.add(&crash(report, "a", "forward")).unwrap(), id);
        }
        let grown = store.finding(&id[..6]).unwrap();
        assert_eq!((grown.observations().len(), store.count()), (2, 2));
        assert_eq!(grown.reports, ["one", "two"]);
    }

    #[test]
    fn a_reader_sees_what_the_writer_has_stored_and_a_kill_before_grouping_loses_nothing() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::open(folder.path()).unwrap();
        let id = store.add(&crash("one", "a", "f")).unwrap();
        assert_eq!(Store::for_reading(folder.path()).unwrap().finding(&id).unwrap(), store.finding(&id).unwrap());
        let killed = |outlines: &mut _| store.observe(&crash("two", "b", "g"), outlines).and(Err(anyhow::anyhow!("")));
        assert!(store.changing(killed).is_err() && store.count() == 1);
        drop(store);
        assert_eq!(Store::for_reading(folder.path()).unwrap().count(), 2);
    }

    #[test]
    fn a_clash_and_a_newer_format_are_explained() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::open(folder.path()).unwrap();
        assert!(Store::open(folder.path()).err().unwrap().to_string().contains("another kinfuzz"));
        let record = serde_json::value::to_raw_value(&Record { format: FORMAT + 1, body: 0 }).unwrap();
        store.records.write(&[(journal::Table::Findings, "x".into(), Some(&record))]).unwrap();
        assert!(store.findings().unwrap_err().to_string().contains("newer kinfuzz"));
    }
}
