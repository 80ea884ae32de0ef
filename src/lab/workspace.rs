//! A private temporary folder with the worker's code. One that a killed kinfuzz has left is removed by the next.

use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use anyhow::{Context, Result};
use tempfile::TempDir;

static WORKER: include_dir::Dir = include_dir::include_dir!("$CARGO_MANIFEST_DIR/worker/kinfuzz_worker");

const PREFIX: &str = "kinfuzz-";
/// Locked for as long as the folder's maker lives.
const IN_USE: &str = "kinfuzz-in-use";

pub(super) struct Workspace {
    folder: TempDir,
    _lock: File,
}

impl Workspace {
    /// The worker's package is under `worker/`.
    pub(super) fn new() -> Result<Self> {
        remove_abandoned();
        let make = || {
            let folder = TempDir::with_prefix(PREFIX)?;
            // It gets its name only once it is locked.
            let lock = tempfile::NamedTempFile::new_in(&folder)?;
            lock.as_file().lock()?;
            let _lock = lock.persist(folder.path().join(IN_USE))?;
            let package = folder.path().join("worker/kinfuzz_worker");
            fs::create_dir_all(&package)?;
            WORKER.extract(&package).map(|()| Self { folder, _lock })
        };
        make().with_context(|| format!("cannot make a temporary folder in {}", std::env::temp_dir().display()))
    }

    pub(super) fn path(&self) -> &Path {
        self.folder.path()
    }
}

fn remove_abandoned() {
    for entry in fs::read_dir(std::env::temp_dir()).into_iter().flatten().flatten() {
        let is_ours = entry.file_name().to_string_lossy().starts_with(PREFIX)
            && entry.metadata().is_ok_and(|it| it.is_dir() && it.uid() == nix::unistd::geteuid().as_raw());
        if is_ours && File::open(entry.path().join(IN_USE)).is_ok_and(|lock| lock.try_lock().is_ok()) {
            let _ = fs::remove_dir_all(entry.path());
        }
    }
}
