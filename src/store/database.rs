//! Records in sled, with a journal beside it, so that either can be restored from the other.
//!
//! sled takes a damaged record for a torn write, and drops all that follows it. So its files get a
//! checksum when they are closed, and sled only ever opens files that still match it.

use std::collections::BTreeSet;
use std::fs::{self, File, TryLockError};
use std::io::{BufRead, BufReader};
use std::panic::catch_unwind;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use anyhow::{Context, Result, anyhow, bail};
use serde_json::value::RawValue;
use walkdir::WalkDir;

use super::journal::{Change, Journal, Opened, Table};
use super::{Busy, JOURNAL, REPRODUCERS, SLED};
use crate::file;

/// A record before all findings, at which a release that keeps no journal stops and asks for an upgrade.
const GUARD: (&str, &str) = ("\0", r#"{"format":2,"body":null}"#);

pub(super) struct Database {
    /// One for each table.
    trees: [sled::Tree; 3],
    /// Absent in a temporary copy. Declared last, so that it is dropped once sled has closed.
    backing: Option<Backing>,
}

struct Backing {
    folder: PathBuf,
    /// Its lock also keeps sled's changes in the journal's order.
    journal: Mutex<Journal>,
    /// Whether sled has every change that the journal has.
    is_in_step: AtomicBool,
    _lock: File,
}

fn lock(path: &Path, folder: &Path) -> Result<File> {
    let file = File::options().append(true).create(true).open(path)?;
    match file.try_lock() {
        Err(TryLockError::WouldBlock) => bail!(Busy(folder.to_owned())),
        locked => Ok(locked.map(|()| file)?),
    }
}

fn files(folder: &Path) -> impl Iterator<Item = walkdir::Result<walkdir::DirEntry>> {
    WalkDir::new(folder).min_depth(1).sort_by_file_name().into_iter().filter_entry(|it| it.file_name() != ".gitignore")
}

fn checksum(sled: &Path) -> Result<String> {
    let mut hash = crc32fast::Hasher::new();
    for entry in files(sled) {
        let entry = entry?;
        if entry.file_type().is_file() {
            hash.update(format!("{} {}", entry.file_name().display(), entry.metadata()?.len()).as_bytes());
            let mut reader = BufReader::with_capacity(1 << 16, File::open(entry.path())?);
            while let bytes @ [_, ..] = reader.fill_buf()? {
                let length = bytes.len();
                hash.update(bytes);
                reader.consume(length);
            }
        }
    }
    Ok(format!("{:08x}", hash.finalize()))
}

fn seal_path(folder: &Path) -> PathBuf {
    folder.join(JOURNAL).join("seal")
}

pub(super) fn journal_path(folder: &Path) -> PathBuf {
    folder.join(JOURNAL).join("records")
}

/// Whether sled's files and the journal are as the last writer left them when it closed them.
pub(super) fn is_sealed(folder: &Path) -> bool {
    let now =
        || Some(format!("{} {}", checksum(&folder.join(SLED)).ok()?, fs::metadata(journal_path(folder)).ok()?.len()));
    fs::read_to_string(seal_path(folder)).is_ok_and(|seal| Some(seal) == now())
}

/// Copies a folder, if it is there, as files that the caller may write.
pub(super) fn copy(from: &Path, to: &Path) -> Result<()> {
    fs::create_dir_all(to)?;
    for entry in files(from).filter(|_| from.exists()) {
        let entry = entry?;
        let to = to.join(entry.path().strip_prefix(from)?);
        match entry.file_type().is_dir() {
            true => fs::create_dir(to)?,
            false => drop(std::io::copy(&mut File::open(entry.path())?, &mut File::create(to)?)?),
        }
    }
    Ok(())
}

/// Where a scan starts. Keys that begin with NUL are the store's own.
pub(super) fn first_key(prefix: &str) -> &str {
    prefix.max("\x01")
}

impl Database {
    fn of(config: sled::Config) -> Result<Self> {
        let sled = config.cache_capacity(4 << 20).open()?;
        let trees = [sled.open_tree("findings")?, sled.open_tree("observations")?, sled.open_tree("notes")?];
        Ok(Self { trees, backing: None })
    }

    pub(crate) fn open(folder: &Path) -> Result<Self> {
        fs::create_dir_all(folder.join(JOURNAL))?;
        let lock = lock(&folder.join(JOURNAL).join("lock"), folder)?;
        let (sled, path) = (folder.join(SLED), journal_path(folder));
        let seal = fs::read(seal_path(folder)).ok().map(|seal| String::from_utf8_lossy(&seal).into_owned());
        let sum = checksum(&sled).unwrap_or("none".into());
        let is_sound = seal.as_ref().is_some_and(|seal| seal.split(' ').next() == Some(&sum));
        let restored = |part: &Path| tracing::warn!("{} was damaged, and has been restored", part.display());
        let (mut database, journal) = match Journal::open(&path)? {
            Opened::Whole(journal) if seal == Some(format!("{sum} {}", journal.length())) => {
                fs::remove_file(seal_path(folder))?;
                (Self::of(sled::Config::new().path(&sled))?, journal)
            }
            Opened::Whole(journal) => {
                let database = Self::rebuilt(folder, &journal)?;
                // Without a seal the last run was killed, which is no damage.
                seal.inspect(|_| restored(&sled));
                (database, journal)
            }
            _ if is_sound => {
                let journal = Self::read_copy(&sled, |copy| Journal::create(&path, copy.records()))?;
                restored(&path);
                (Self::rebuilt(folder, &journal)?, journal)
            }
            Opened::Missing => {
                let journal = Self::first_journal(folder)?;
                (Self::rebuilt(folder, &journal)?, journal)
            }
            Opened::Damaged => bail!(
                "{0} is damaged, and {1} was not closed properly, so neither can vouch for the other. Nothing was \
                 changed. Move {0} elsewhere to go on with what {1} holds, and then import your last export",
                path.display(),
                sled.display()
            ),
        };
        database.backing =
            Some(Backing { folder: folder.to_owned(), journal: journal.into(), is_in_step: true.into(), _lock: lock });
        Ok(database)
    }

    fn rebuilt(folder: &Path, journal: &Journal) -> Result<Self> {
        let _ = fs::remove_file(seal_path(folder));
        let sled = folder.join(SLED);
        for entry in files(&sled).flatten().filter(|entry| !entry.file_type().is_dir()) {
            fs::remove_file(entry.path())?;
        }
        let database = Self::of(sled::Config::new().path(sled))?;
        database.tree(Table::Findings).insert(GUARD.0, GUARD.1)?;
        journal.replay(|changes| database.apply(changes))?;
        Ok(database)
    }

    /// Opens a copy of sled's folder, since opening a damaged one destroys what follows the damage.
    fn read_copy<T>(sled: &Path, read: impl FnOnce(&Self) -> Result<T> + std::panic::UnwindSafe) -> Result<T> {
        let folder = tempfile::tempdir_in(sled.with_file_name(JOURNAL))?;
        let place = folder.path();
        copy(sled, place)?;
        catch_unwind(|| read(&Self::of(sled::Config::new().path(place))?)).unwrap_or(Err(anyhow!("sled panicked")))
    }

    /// For a new state, or one of format 1. There only the scripts can tell whether sled has lost a finding.
    fn first_journal(folder: &Path) -> Result<Journal> {
        let (sled, path, scripts) = (folder.join(SLED), journal_path(folder), folder.join(REPRODUCERS));
        if !sled.join("db").exists() {
            return Journal::create(&path, std::iter::empty());
        }
        let _lock = lock(&sled.join("db"), folder)?;
        let read = |copy: &Self| {
            let folders = fs::read_dir(&scripts).into_iter().flatten().flatten().filter(|it| it.path().is_dir());
            let mut lost: BTreeSet<String> = folders.map(|it| it.file_name().to_string_lossy().into()).collect();
            for entry in copy.scan(Table::Findings, "") {
                let finding = &serde_json::from_slice::<serde_json::Value>(&entry?.1)?["body"];
                let lists = ["other_ids", "ids", "members"].map(|name| finding[name].as_array());
                let ids = lists.into_iter().flatten().flatten().chain([&finding["id"]]);
                ids.filter_map(|id| id.as_str()).for_each(|id| _ = lost.remove(id));
            }
            if let Some(first) = lost.first() {
                bail!("it lacks {} findings that {} has scripts for, such as {first}", lost.len(), scripts.display());
            }
            Journal::create(&path, copy.records())
        };
        Self::read_copy(&sled, read).with_context(|| {
            format!(
                "{0} is damaged, and was left as it is. To restore it, move {0} elsewhere and import your last export. \
                 To go on with what is left of it, move {1} elsewhere",
                sled.display(),
                scripts.display()
            )
        })
    }

    fn tree(&self, table: Table) -> &sled::Tree {
        &self.trees[table as usize]
    }

    pub(crate) fn get(&self, table: Table, key: &str) -> Result<Option<sled::IVec>> {
        Ok(self.tree(table).get(key)?)
    }

    /// The records whose keys start with `prefix`, in the order of their keys.
    pub(crate) fn scan(
        &self,
        table: Table,
        prefix: &str,
    ) -> impl Iterator<Item = Result<(String, sled::IVec)>> + use<> {
        let (entries, prefix) = (self.tree(table).range(first_key(prefix)..), prefix.to_owned());
        let entries =
            entries.take_while(move |it| it.as_ref().map_or(true, |(key, _)| key.starts_with(prefix.as_bytes())));
        entries.map(|entry| Ok(entry.map(|(key, record)| (String::from_utf8_lossy(&key).into_owned(), record))?))
    }

    fn records(&self) -> impl Iterator<Item = Result<(Table, String, Box<RawValue>)>> {
        let of = |table| {
            let all = self
                .tree(table)
                .iter()
                .map(|it| Ok(it.map(|(key, it)| (String::from_utf8_lossy(&key).into_owned(), it))?));
            all.filter(|entry: &Result<(String, sled::IVec)>| entry.as_ref().map_or(true, |(key, _)| key != GUARD.0))
                .map(move |entry| entry.and_then(|(key, it)| Ok((table, key, serde_json::from_slice(&it)?))))
        };
        Table::ALL.into_iter().flat_map(of)
    }

    fn apply(&self, changes: &[Change]) -> Result<()> {
        for (table, key, record) in changes {
            match record {
                Some(record) => self.tree(*table).insert(key, record.get())?,
                None => self.tree(*table).remove(key)?,
            };
        }
        Ok(())
    }

    /// They outlast a kill at once, and a power cut after the next `flush`.
    pub(crate) fn write(&self, changes: &[Change]) -> Result<()> {
        let Some(backing) = &self.backing else { return self.apply(changes) };
        let mut journal = backing.journal.lock().expect("no holder panics");
        journal.append(changes)?;
        self.apply(changes).inspect_err(|_| backing.is_in_step.store(false, Relaxed))
    }

    pub(crate) fn flush(&self) -> Result<()> {
        let Some(backing) = &self.backing else { return Ok(()) };
        let mut journal = backing.journal.lock().expect("no holder panics");
        journal.flush()?;
        self.trees[0].flush()?;
        if journal.is_bloated() && backing.is_in_step.load(Relaxed) {
            *journal = Journal::create(&journal_path(&backing.folder), self.records())?;
        }
        Ok(())
    }
}

impl Drop for Database {
    fn drop(&mut self) {
        if let (Err(error), Some(backing)) = (self.flush(), &mut self.backing) {
            *backing.is_in_step.get_mut() = false;
            tracing::warn!("cannot close the state in {}: {error:#}", backing.folder.display());
        }
    }
}

impl Drop for Backing {
    /// Without its seal, sled's folder is built again from the journal.
    fn drop(&mut self) {
        if let (Ok(journal), Ok(sum), true) =
            (self.journal.get_mut(), checksum(&self.folder.join(SLED)), *self.is_in_step.get_mut())
        {
            let _ = file::replace_unsynced(&seal_path(&self.folder), format!("{sum} {}", journal.length()).as_bytes());
        }
    }
}
