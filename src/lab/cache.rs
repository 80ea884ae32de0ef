//! The folder of environments, indexes and models: what it holds, and what can go.

use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result};
use jiff::Timestamp;
use serde::Serialize;
use walkdir::WalkDir;

/// Names the packages beside the release. Written last: an environment without it was cut off, and is made again.
pub(super) const READY: &str = "kinfuzz-ready";
/// For releases that are installed only while they are used.
const BORROWED: &str = "borrowed";
const KINDS: [(&str, &str); 4] =
    [("environments", "environment"), ("indexes", "index"), ("models", "model"), (BORROWED, "borrowed")];
/// There from the time that something is added until the size has been looked at.
const GROWN: &str = "grown";

#[derive(Debug, Clone, Serialize)]
pub(crate) struct Entry {
    pub kind: &'static str,
    pub name: String,
    pub bytes: u64,
    pub last_used: Timestamp,
    pub in_use: bool,
    #[serde(skip)]
    path: PathBuf,
}

pub(crate) fn folder() -> Result<PathBuf> {
    let folder = match std::env::var_os("KINFUZZ_CACHE") {
        Some(folder) => std::path::absolute(folder)?,
        None => dirs::cache_dir().context("no cache folder is known; set KINFUZZ_CACHE")?.join("kinfuzz"),
    };
    fs::create_dir_all(&folder).with_context(|| format!("cannot make {}", folder.display()))?;
    Ok(folder)
}

fn use_file(entry: &Path) -> PathBuf {
    let mut name = entry.as_os_str().to_owned();
    name.push(".used");
    name.into()
}

fn open_use_file(entry: &Path) -> Result<File> {
    fs::create_dir_all(entry.with_file_name(""))?;
    let file = File::options().append(true).create(true).open(use_file(entry));
    file.with_context(|| format!("cannot write beside {}", entry.display()))
}

/// Marks `entry` as used now, and keeps it from being removed for as long as the file is open.
pub(crate) fn hold(entry: &Path) -> Result<File> {
    let file = open_use_file(entry)?;
    file.lock_shared()?;
    // Only its owner may set a file's time.
    let _ = file.set_modified(SystemTime::now());
    Ok(file)
}

pub(crate) fn note_growth() -> Result<()> {
    Ok(File::create(folder()?.join(GROWN)).map(drop)?)
}

/// A folder for a release that is removed again, by its last user or else by the next that borrows one.
pub(super) fn borrow() -> Result<(tempfile::TempDir, File)> {
    let home = folder()?.join(BORROWED);
    let _lock = super::lock(&home)?;
    for entry in fs::read_dir(&home).into_iter().flatten().flatten() {
        let path = entry.path().with_extension("");
        if remove(&path)? {
            fs::remove_file(use_file(&path))?;
        }
    }
    fs::create_dir_all(&home)?;
    let scratch = tempfile::TempDir::with_prefix_in("release-", home)?;
    hold(scratch.path()).map(|held| (scratch, held))
}

/// The least recently used first.
pub(crate) fn entries() -> Result<Vec<Entry>> {
    let (cache, mut found) = (folder()?, Vec::new());
    for (part, kind) in KINDS {
        for path in fs::read_dir(cache.join(part)).into_iter().flatten().flatten().map(|entry| entry.path()) {
            let Ok(time) = fs::metadata(use_file(&path)).or_else(|_| fs::metadata(&path)).and_then(|it| it.modified())
            else {
                continue;
            };
            if path.is_dir() {
                let files = parts(&path).into_iter().flat_map(WalkDir::new).flatten();
                found.push(Entry {
                    kind,
                    name: path.file_name().unwrap_or_default().to_string_lossy().into_owned(),
                    bytes: files.filter_map(|file| file.metadata().ok()).map(|file| file.blocks() * 512).sum(),
                    last_used: time.try_into()?,
                    in_use: File::open(use_file(&path)).is_ok_and(|file| file.try_lock().is_err()),
                    path,
                });
            }
        }
    }
    found.sort_by_key(|entry| entry.last_used);
    Ok(found)
}

/// An index keeps what may show a crash in a second folder.
fn parts(entry: &Path) -> Vec<PathBuf> {
    let indexes = entry.parent().filter(|parent| parent.ends_with("indexes"));
    let private = indexes.zip(entry.file_name()).map(|(parent, name)| parent.with_file_name("private").join(name));
    private.into_iter().chain([entry.to_owned()]).collect()
}

/// Returns false if it is in use.
fn remove(entry: &Path) -> Result<bool> {
    let file = open_use_file(entry)?;
    if file.try_lock().is_err() {
        return Ok(false);
    }
    for part in parts(entry).into_iter().filter(|part| part.exists()) {
        // A removal that is cut short must not leave what looks like a whole environment.
        let _ = fs::remove_file(part.join(READY));
        fs::remove_dir_all(&part).with_context(|| format!("cannot remove {}", part.display()))?;
    }
    Ok(true)
}

/// Removes what is `unwanted`, and then the least recently used until `most_bytes` are left. Returns what went.
pub(crate) fn prune(unwanted: impl Fn(&Entry) -> bool, most_bytes: u64) -> Result<Vec<Entry>> {
    let is_due = |entry: &Entry| entry.kind == BORROWED || unwanted(entry);
    let (mut all, mut removed) = (entries()?, Vec::new());
    all.sort_by_key(|entry| !is_due(entry));
    let mut bytes: u64 = all.iter().map(|entry| entry.bytes).sum();
    for entry in all {
        if (is_due(&entry) || bytes > most_bytes) && remove(&entry.path)? {
            bytes -= entry.bytes;
            removed.push(entry);
        }
    }
    Ok(removed)
}

/// Prunes to `most_bytes`, if anything was added since the last time.
pub(super) fn trim(most_bytes: u64) -> Result<()> {
    if fs::remove_file(folder()?.join(GROWN)).is_ok() {
        for Entry { kind, name, .. } in prune(|_| false, most_bytes)? {
            tracing::info!("removed the {kind} {name} from the cache, which is over `cache.max_mb`");
        }
    }
    Ok(())
}
