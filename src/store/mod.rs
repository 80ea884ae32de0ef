//! Findings on disk. The only module that knows sled.

mod transfer;

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use anyhow::{Context, Result, bail};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub use transfer::read_export;

use crate::error::BadInput;
use crate::model::Finding;

/// The version of the records that this build writes, and the newest that it reads.
const FORMAT: u32 = 1;

pub struct Store {
    folder: PathBuf,
    findings: sled::Tree,
    /// Matching and writing a finding is one step.
    writing: Mutex<()>,
}

#[derive(Serialize, Deserialize)]
struct Record<T> {
    format: u32,
    body: T,
}

impl Store {
    pub fn exists(folder: &Path) -> bool {
        folder.join("store").exists()
    }

    /// For a command that is about a finding, and so should not make a state.
    pub fn existing(folder: &Path) -> Result<Self> {
        if !Self::exists(folder) {
            bail!(BadInput(format!("no findings in {}", folder.display())));
        }
        Self::open(folder)
    }

    pub fn open(folder: &Path) -> Result<Self> {
        let database = match sled::Config::new().path(folder.join("store")).cache_capacity(32 << 20).open() {
            Err(sled::Error::Io(error)) if error.to_string().contains("could not acquire lock") => {
                bail!("another kinfuzz is using {}; wait for it, or choose another --state", folder.display())
            }
            opened => opened.with_context(|| format!("cannot open the state in {}", folder.display()))?,
        };
        Ok(Self { folder: folder.to_owned(), findings: database.open_tree("findings")?, writing: Mutex::new(()) })
    }

    pub fn findings(&self) -> Result<Vec<Finding>> {
        self.findings.iter().values().map(|bytes| self.decode(&bytes?)).collect()
    }

    /// The one finding that has an id which starts with `prefix`.
    pub fn finding(&self, prefix: &str) -> Result<Finding> {
        if let Some(exact) = self.findings.get(prefix)? {
            return self.decode(&exact);
        }
        let mut found = self.findings()?.into_iter().filter(|finding| finding.ids().any(|id| id.starts_with(prefix)));
        match (found.next(), found.next()) {
            (Some(only), None) => Ok(only),
            (None, _) => bail!(BadInput(format!("no finding {prefix} in {}", self.folder.display()))),
            _ => bail!(BadInput(format!("more than one finding starts with {prefix}"))),
        }
    }

    /// Stores `finding`, or adds it to the one that it matches. Returns the id that it has now.
    pub fn add(&self, finding: Finding) -> Result<String> {
        self.insert(finding, Finding::absorb)
    }

    /// The same for a finding from another state, whose id stays valid.
    pub fn merge(&self, finding: Finding) -> Result<String> {
        self.insert(finding, Finding::unite)
    }

    fn insert(&self, mut finding: Finding, join: fn(&mut Finding, Finding)) -> Result<String> {
        let _writing = self.writing.lock().expect("no holder panics");
        let (mut alike, others): (Vec<_>, Vec<_>) =
            self.findings()?.into_iter().partition(|known| known.matches(&finding));
        while alike.is_empty() && others.iter().flat_map(Finding::ids).any(|id| *id == finding.id) {
            finding.renumber();
        }
        let mut batch = sled::Batch::default();
        if !alike.is_empty() {
            let new = std::mem::replace(&mut finding, alike.remove(0));
            join(&mut finding, new);
        }
        // It shows that these have one cause too.
        for bridged in alike {
            batch.remove(bridged.id.as_str());
            finding.unite(bridged);
        }
        batch.insert(finding.id.as_str(), serde_json::to_vec(&Record { format: FORMAT, body: &finding })?);
        self.findings.apply_batch(batch)?;
        self.findings.flush()?;
        Ok(finding.id)
    }

    /// What a long run last saved under `name`. One that cannot be read costs only that run's progress.
    pub fn checkpoint<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        let bytes = std::fs::read(self.folder.join("campaigns").join(name)).ok()?;
        self.decode(&bytes).inspect_err(|error| tracing::warn!("starting the campaign anew: {error}")).ok()
    }

    pub fn write_checkpoint(&self, name: &str, body: &impl Serialize) -> Result<()> {
        let folder = self.folder.join("campaigns");
        std::fs::create_dir_all(&folder)?;
        let draft = folder.join(format!("{name}.new"));
        let write = || {
            let mut file = BufWriter::new(File::create(&draft)?);
            serde_json::to_writer(&mut file, &Record { format: FORMAT, body })?;
            file.flush()?;
            std::fs::rename(&draft, folder.join(name))
        };
        write().with_context(|| format!("cannot write in {}", folder.display()))
    }

    /// Writes `finding` over the one with its id.
    pub fn put(&self, finding: &Finding) -> Result<()> {
        self.findings.insert(&finding.id, serde_json::to_vec(&Record { format: FORMAT, body: finding })?)?;
        // sled flushes lazily, and the caller is about to announce this finding.
        self.findings.flush()?;
        Ok(())
    }

    /// Writes a reproducer where a person can run it.
    pub fn write_script(&self, finding: &str, api: &str, script: &str) -> Result<PathBuf> {
        let folder = self.folder.join("reproducers").join(finding);
        std::fs::create_dir_all(&folder)?;
        // The dots keep a script from shadowing a module that it imports.
        let path = folder.join(format!("{}.bug.py", api.replace(|c: char| !c.is_alphanumeric() && c != '_', ".")));
        std::fs::write(&path, script).with_context(|| format!("cannot write {}", path.display()))?;
        Ok(path)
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
    use crate::model::{Affected, Framework, Symptom};

    fn finding(symptom: Symptom, apis: &[&str]) -> Finding {
        let affected = |api: &&str| Affected { api: (*api).into(), ..Affected::default() };
        Finding::new(Framework::Torch, symptom, apis[0], apis[0], apis.iter().map(affected).collect())
    }

    #[test]
    fn another_cause_with_the_same_id_overwrites_nothing() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::open(folder.path()).unwrap();
        let crash_in = |frame: &str| {
            let mut crash = finding(Symptom::MemoryFault, &["a"]);
            crash.affected[0].stack = vec![frame.into()];
            store.add(crash).unwrap()
        };
        let (first, second) = (crash_in("forward"), crash_in("backward"));
        assert_ne!(first, second);
        assert_eq!((crash_in("backward"), store.findings().unwrap().len()), (second, 2));
    }

    #[test]
    fn a_finding_keeps_its_id_as_its_table_grows() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::open(folder.path()).unwrap();
        let id = store.add(finding(Symptom::MemoryFault, &["a", "b"])).unwrap();
        assert_eq!(store.add(finding(Symptom::MemoryFault, &["c", "b"])).unwrap(), id);
        assert_ne!(store.add(finding(Symptom::Hang, &["a"])).unwrap(), id);
        assert_ne!(store.add(finding(Symptom::MemoryFault, &["d"])).unwrap(), id);
        let grown = store.finding(&id[..6]).unwrap();
        assert_eq!(grown.affected.iter().map(|affected| &affected.api).collect::<Vec<_>>(), ["a", "b", "c"]);
        assert_eq!(grown.reports, ["a", "c"]);
    }

    #[test]
    fn a_clash_and_a_newer_format_are_explained() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::open(folder.path()).unwrap();
        assert!(Store::open(folder.path()).err().unwrap().to_string().contains("another kinfuzz"));
        store.findings.insert("x", r#"{"format": 2, "body": 0}"#).unwrap();
        assert!(store.findings().unwrap_err().to_string().contains("newer kinfuzz"));
    }
}
