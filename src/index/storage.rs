//! An index's folder: files that are written whole, checked when read, and made again if damaged.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use flate2::{Compression, read::GzDecoder, write::GzEncoder};
use serde::Serialize;
use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};

use crate::error::BadInput;
use crate::file;

/// A line with the SHA-256 of the rest of the file.
const SEAL_BYTES: usize = 65;
const STEPS: &str = "steps";
pub(super) const FINDINGS: &str = "findings";
const MOST_EXPORTED_BYTES: u64 = 1 << 30;

#[derive(Debug, Clone)]
pub(super) struct Storage {
    pub folder: PathBuf,
    /// For what may hold a crash: a build's steps, and its findings. It is outside `folder`, which is made to be shared.
    private: PathBuf,
    /// For the steps that every index of one build shares, whatever its `--api`.
    common: PathBuf,
    /// Keeps it in the cache.
    _held: std::sync::Arc<File>,
}

pub(super) fn digest(value: &impl Serialize) -> String {
    format!("{:.16x}", Sha256::digest(serde_json::to_vec(value).expect("plain data")))
}

fn unsealed(bytes: &[u8]) -> Option<&[u8]> {
    let (seal, body) = bytes.split_at_checked(SEAL_BYTES)?;
    (seal == format!("{:x}\n", Sha256::digest(body)).as_bytes()).then_some(body)
}

impl Storage {
    pub(crate) fn new(cache: &Path, build: &str, name: &str) -> Result<Self> {
        file::make_private(&cache.join("private"))?;
        let [private, common] = [name, &format!("{build}-common")].map(|name| cache.join("private").join(name));
        let folder = cache.join("indexes").join(name);
        Ok(Self { _held: crate::lab::cache::hold(&folder)?.into(), folder, private, common })
    }

    /// The storage for steps that outlast this index's build, and serve the build's other indexes too.
    pub(crate) fn common(&self) -> Self {
        Self { private: self.common.clone(), ..self.clone() }
    }

    fn path(&self, name: &str) -> PathBuf {
        if name == FINDINGS || name.starts_with(STEPS) { &self.private } else { &self.folder }.join(name)
    }

    pub(crate) fn read_bytes(&self, name: &str) -> Option<Vec<u8>> {
        let path = self.path(name);
        let body = unsealed(&fs::read(&path).ok()?).map(Vec::from);
        if body.is_none() {
            tracing::warn!("{} is damaged, and will be built again", path.display());
        }
        body
    }

    /// What tells one content of a file from another.
    pub(crate) fn seal(&self, name: &str) -> Option<String> {
        let mut seal = String::new();
        File::open(self.folder.join(name))
            .and_then(|file| file.take(SEAL_BYTES as u64).read_to_string(&mut seal))
            .ok()?;
        Some(seal)
    }

    pub(crate) fn write_bytes(&self, name: &str, body: &[u8]) -> Result<()> {
        let path = self.path(name);
        fs::create_dir_all(path.parent().expect("a file in the storage"))?;
        file::replace_unsynced(&path, &[format!("{:x}\n", Sha256::digest(body)).as_bytes(), body].concat())
    }

    pub(crate) fn read<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        serde_json::from_slice(&self.read_bytes(name)?).ok()
    }

    pub(crate) fn write(&self, name: &str, value: &impl Serialize) -> Result<()> {
        self.write_bytes(name, &serde_json::to_vec(value)?)
    }

    /// The result of one step of a build, computed unless an interrupted build already did it for
    /// the same `input`.
    pub(crate) fn step<T: Serialize + DeserializeOwned>(
        &self,
        kind: &str,
        input: &impl Serialize,
        work: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        let name = format!("{STEPS}/{kind}-{}", digest(input));
        if let Some(done) = self.read(&name) {
            return Ok(done);
        }
        let result = work()?;
        self.write(&name, &result)?;
        Ok(result)
    }

    pub(crate) fn forget_steps(&self) {
        let _ = fs::remove_dir_all(self.path(STEPS));
    }

    fn name(&self) -> &Path {
        Path::new(self.folder.file_name().expect("a storage has a name"))
    }

    /// Packs the `files` that exist, under the storage's name.
    pub(crate) fn export(&self, files: &[&str], to: &Path) -> Result<()> {
        file::replace(to, |file| {
            let mut archive = tar::Builder::new(GzEncoder::new(file, Compression::default()));
            for name in files.iter().filter(|name| self.folder.join(name).exists()) {
                archive.append_path_with_name(self.folder.join(name), self.name().join(name))?;
            }
            Ok(archive.into_inner()?.finish().map(drop)?)
        })
    }

    /// Takes `files` from an export of the same storage. Nothing changes unless all of it is sound.
    pub(crate) fn import(&self, files: &[&str], from: &Path) -> Result<()> {
        let bad = |cause: String| BadInput(format!("{}: {cause}", from.display()));
        let unpack = || -> std::io::Result<Vec<(PathBuf, Vec<u8>)>> {
            let mut archive = tar::Archive::new(GzDecoder::new(File::open(from)?).take(MOST_EXPORTED_BYTES));
            let read = |entry: std::io::Result<tar::Entry<_>>| {
                let (mut entry, mut bytes) = (entry?, Vec::new());
                entry.read_to_end(&mut bytes)?;
                Ok((entry.path()?.into_owned(), bytes))
            };
            archive.entries()?.map(read).collect()
        };
        let entries = unpack().map_err(|error| bad(format!("not an exported index: {error}")))?;
        let mut sound = Vec::new();
        for (path, bytes) in &entries {
            let Some(name) = files.iter().find(|name| *path == self.name().join(name)) else {
                let theirs = path.parent().unwrap_or(path).display();
                bail!(bad(format!(
                    "it holds `{theirs}`, but this build and these options need `{}`",
                    self.name().display()
                )));
            };
            sound.push((name, unsealed(bytes).ok_or_else(|| bad(format!("its `{name}` is damaged")))?));
        }
        if sound.is_empty() {
            bail!(bad("not an exported index: it is empty".into()));
        }
        sound.into_iter().try_for_each(|(name, body)| self.write_bytes(name, body))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_step_is_done_once_unless_its_file_is_damaged() {
        let folder = tempfile::tempdir().unwrap();
        let storage = Storage::new(folder.path(), "build", "index").unwrap();
        assert_eq!(storage.step("sum", &[1, 2], || Ok(3)).unwrap(), 3);
        assert_eq!(storage.step("sum", &[1, 2], || Ok(0)).unwrap(), 3);
        assert_eq!(storage.step("sum", &[2, 2], || Ok(4)).unwrap(), 4);
        for file in fs::read_dir(storage.path(STEPS)).unwrap().flatten() {
            let text = fs::read_to_string(file.path()).unwrap();
            fs::write(file.path(), text.replace("\n3", "\n9")).unwrap();
        }
        assert_eq!(storage.step("sum", &[1, 2], || Ok(5)).unwrap(), 5);
    }
}
