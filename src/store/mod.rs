//! Findings and notes on disk. The only module that knows sled.

mod history;
mod notes;
mod outlines;
mod served;
mod transfer;

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use anyhow::{Context, Result, bail};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub use transfer::{Export, Omissions, read_export, write_findings};

use crate::error::BadInput;
use crate::model::Finding;
use outlines::Outlines;

/// The version of the records that this build writes, and the newest that it reads.
const FORMAT: u32 = 1;

pub struct Store {
    folder: PathBuf,
    findings: sled::Tree,
    notes: sled::Tree,
    /// Read at the first write. Matching and writing is one step under its lock.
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
        let database = match sled::Config::new().path(folder.join("store")).cache_capacity(4 << 20).open() {
            Err(sled::Error::Io(error)) if error.to_string().contains("could not acquire lock") => {
                bail!(Busy(folder.to_owned()))
            }
            opened => opened.with_context(|| format!("cannot open the state in {}", folder.display()))?,
        };
        Self::of(database, folder)
    }

    fn of(database: sled::Db, folder: &Path) -> Result<Self> {
        let (findings, notes) = (database.open_tree("findings")?, database.open_tree("notes")?);
        Ok(Self { folder: folder.to_owned(), findings, notes, outlines: Mutex::default() })
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub fn count(&self) -> usize {
        self.findings.len()
    }

    /// One at a time, since a large state need not fit in memory.
    pub fn each_finding(&self) -> impl Iterator<Item = Result<Finding>> {
        self.findings.iter().values().map(|bytes| self.decode(&bytes?))
    }

    pub fn findings(&self) -> Result<Vec<Finding>> {
        self.each_finding().collect()
    }

    /// The gravest first, and of those the widest.
    pub fn ranked_ids(&self) -> Result<Vec<String>> {
        let rank = |finding: Finding| (finding.severity, std::cmp::Reverse(finding.affected.len()), finding.id);
        let mut ranks = self.each_finding().map(|finding| finding.map(rank)).collect::<Result<Vec<_>>>()?;
        ranks.sort();
        Ok(ranks.into_iter().map(|(.., id)| id).collect())
    }

    /// The findings with these ids, but for any that another thread has merged away meanwhile.
    pub fn each_of(&self, ids: &[String]) -> impl Iterator<Item = Result<Finding>> {
        ids.iter().filter_map(|id| self.findings.get(id).transpose()).map(|bytes| self.decode(&bytes?))
    }

    pub fn ranked_findings(&self) -> Result<Vec<Finding>> {
        self.each_of(&self.ranked_ids()?).collect()
    }

    /// The one finding that has an id which starts with `prefix`.
    pub fn finding(&self, prefix: &str) -> Result<Finding> {
        if let Some(exact) = self.findings.get(prefix)? {
            return self.decode(&exact);
        }
        let is_meant = |finding: &Finding| finding.ids().any(|id| id.starts_with(prefix));
        let mut found = self.each_finding().filter(|finding| finding.as_ref().map_or(true, is_meant));
        match (found.next().transpose()?, found.next().transpose()?) {
            (Some(only), None) => Ok(only),
            (None, _) => bail!(BadInput(format!("no finding {prefix} in {}", self.folder.display()))),
            _ => bail!(BadInput(format!("more than one finding starts with {prefix}"))),
        }
    }

    /// Stores `finding`, or adds it to the one that it matches. Returns the id that it has now.
    pub fn add(&self, finding: Finding) -> Result<String> {
        self.insert(finding, Finding::absorb).and_then(|id| self.flush().map(|()| id))
    }

    /// The same for a finding from another state, whose id stays valid.
    pub fn merge(&self, finding: Finding) -> Result<String> {
        self.insert(finding, Finding::unite).and_then(|id| self.flush().map(|()| id))
    }

    /// As `merge`, and writes its scripts. It reaches the disk no later than the next durable write.
    pub fn adopt(&self, finding: Finding) -> Result<String> {
        anyhow::ensure!(finding.ids().all(|id| transfer::is_hexadecimal(id)), "`{}` is no finding's id", finding.id);
        self.with_scripts(finding, |store, finding| store.insert(finding, Finding::unite))
    }

    fn with_scripts(&self, finding: Finding, store: fn(&Self, Finding) -> Result<String>) -> Result<String> {
        let affected = finding.affected.clone();
        let id = store(self, finding)?;
        for affected in affected.iter().filter(|affected| !affected.reproducer.is_empty()) {
            self.write_script(&id, &affected.api, &affected.reproducer)?;
        }
        Ok(id)
    }

    fn insert(&self, mut finding: Finding, join: fn(&mut Finding, Finding)) -> Result<String> {
        let mut outlines = self.outlines.lock().expect("no holder panics");
        let outlines = match &mut *outlines {
            Some(outlines) => outlines,
            unread => unread.insert(Outlines::of(self.each_finding())?),
        };
        let mut alike: Vec<Finding> =
            outlines.matching(&finding).iter().map(|id| self.finding(id)).collect::<Result<_>>()?;
        while alike.is_empty() && outlines.has_id(&finding.id) {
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
            outlines.remove(&bridged.id);
            finding.unite(bridged);
        }
        batch.insert(finding.id.as_str(), serde_json::to_vec(&Record { format: FORMAT, body: &finding })?);
        self.findings.apply_batch(batch)?;
        outlines.insert(&finding);
        Ok(finding.id)
    }

    /// What a long run last saved under `name`. One that cannot be read costs only that run's progress.
    pub fn checkpoint<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        let bytes = std::fs::read(self.folder.join("campaigns").join(name)).ok()?;
        self.decode(&bytes).inspect_err(|error| tracing::warn!("starting the campaign anew: {error}")).ok()
    }

    pub fn write_checkpoint(&self, name: &str, body: &impl Serialize) -> Result<()> {
        self.write_campaign(name, |file| Ok(serde_json::to_writer(file, &Record { format: FORMAT, body })?))
    }

    fn write_campaign(&self, name: &str, fill: impl FnOnce(&mut BufWriter<File>) -> std::io::Result<()>) -> Result<()> {
        let folder = self.folder.join("campaigns");
        std::fs::create_dir_all(&folder)?;
        let draft = folder.join(format!("{name}.new"));
        let write = || {
            let mut file = BufWriter::new(File::create(&draft)?);
            fill(&mut file)?;
            file.flush()?;
            std::fs::rename(&draft, folder.join(name))
        };
        write().with_context(|| format!("cannot write in {}", folder.display()))
    }

    /// Writes `finding` over the one with its id.
    pub fn put(&self, finding: &Finding) -> Result<()> {
        self.findings.insert(&finding.id, serde_json::to_vec(&Record { format: FORMAT, body: finding })?)?;
        if let Some(outlines) = &mut *self.outlines.lock().expect("no holder panics") {
            outlines.insert(finding);
        }
        self.flush()
    }

    /// sled flushes lazily, and a caller may be about to announce what it wrote.
    fn flush(&self) -> Result<()> {
        Ok(self.findings.flush().map(drop)?)
    }

    pub fn script_path(&self, finding: &str, api: &str) -> PathBuf {
        // The dots keep a script from shadowing a module that it imports.
        let name = format!("{}.bug.py", api.replace(|c: char| !c.is_alphanumeric() && c != '_', "."));
        self.folder.join("reproducers").join(finding).join(name)
    }

    /// Writes a reproducer where a person can run it.
    pub fn write_script(&self, finding: &str, api: &str, script: &str) -> Result<PathBuf> {
        std::fs::create_dir_all(self.folder.join("reproducers").join(finding))?;
        let path = self.script_path(finding, api);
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
    use std::collections::BTreeSet;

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

    proptest::proptest! {
        #![proptest_config(proptest::test_runner::Config {
            cases: 40,
            rng_seed: proptest::test_runner::RngSeed::Fixed(1),
            failure_persistence: None,
            ..Default::default()
        })]

        #[test]
        fn merging_in_any_order_gives_the_same_groups_and_keeps_every_id(
            drawn in proptest::collection::vec((proptest::bool::ANY, proptest::collection::vec("[a-h]", 1..3)), 1..8)
        ) {
            let made = |(hangs, apis): &(bool, Vec<String>)| {
                let mut apis: Vec<&str> = apis.iter().map(String::as_str).collect();
                apis.dedup();
                finding(if *hangs { Symptom::Hang } else { Symptom::MemoryFault }, &apis)
            };
            let all: Vec<Finding> = drawn.iter().map(made).collect();
            let groups = |order: Vec<&Finding>| {
                let store = Store::of(sled::Config::new().temporary(true).open().unwrap(), Path::new("")).unwrap();
                order.into_iter().for_each(|finding| drop(store.merge(finding.clone()).unwrap()));
                let apis = |known: Finding| BTreeSet::from_iter(known.affected.into_iter().map(|affected| affected.api));
                all.iter().map(|finding| apis(store.finding(&finding.id).unwrap())).collect::<Vec<_>>()
            };
            proptest::prop_assert_eq!(groups(all.iter().collect()), groups(all.iter().rev().chain(&all).collect()));
        }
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
