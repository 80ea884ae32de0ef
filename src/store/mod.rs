//! Findings and notes on disk. The only module that knows sled.

mod database;
mod files;
mod history;
mod journal;
mod notes;
mod outlines;
mod redaction;
mod served;
mod transfer;

use std::path::{Path, PathBuf};
use std::sync::Mutex;

use anyhow::{Context, Result, bail};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::to_raw_value;

pub(crate) use history::check_note;
pub(crate) use notes::fits;
pub(crate) use redaction::Redaction;
pub(crate) use transfer::{Export, read_export, write_findings};

use crate::error::BadInput;
use crate::file;
use crate::model::Finding;
use database::Database;
use journal::Table;
use outlines::Outlines;

const SLED: &str = "store";
const JOURNAL: &str = "journal";
const REPRODUCERS: &str = "reproducers";
const CAMPAIGNS: &str = "campaigns";
const ANSWERS: &str = "answers";
const FOLDERS: [&str; 5] = [SLED, JOURNAL, REPRODUCERS, CAMPAIGNS, ANSWERS];

/// The version of the records that this build writes, and the newest that it reads.
const FORMAT: u32 = 1;

pub(crate) struct Store {
    folder: PathBuf,
    database: Database,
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
        match Database::open(folder) {
            Err(error) if error.is::<Busy>() => Err(error),
            opened => {
                Ok(Self::of(opened.with_context(|| format!("cannot open the state in {}", folder.display()))?, folder))
            }
        }
    }

    fn of(database: Database, folder: &Path) -> Self {
        Self { folder: folder.to_owned(), database, outlines: Mutex::default() }
    }

    pub(crate) fn folder(&self) -> &Path {
        &self.folder
    }

    pub(crate) fn count(&self) -> usize {
        self.database.scan(Table::Findings, "").count()
    }

    /// One at a time, since a large state need not fit in memory.
    pub(crate) fn each_finding(&self) -> impl Iterator<Item = Result<Finding>> {
        self.database.scan(Table::Findings, "").map(|entry| self.decode(&entry?.1))
    }

    pub(crate) fn findings(&self) -> Result<Vec<Finding>> {
        self.each_finding().collect()
    }

    /// The gravest first, and of those the widest.
    pub(crate) fn ranked_ids(&self) -> Result<Vec<String>> {
        let rank = |finding: Finding| (finding.severity, std::cmp::Reverse(finding.affected.len()), finding.id);
        let mut ranks = self.each_finding().map(|finding| finding.map(rank)).collect::<Result<Vec<_>>>()?;
        ranks.sort();
        Ok(ranks.into_iter().map(|(.., id)| id).collect())
    }

    /// The findings with these ids, but for any that another thread has merged away meanwhile.
    pub(crate) fn each_of(&self, ids: &[String]) -> impl Iterator<Item = Result<Finding>> {
        ids.iter().filter_map(|id| self.database.get(Table::Findings, id).transpose()).map(|bytes| self.decode(&bytes?))
    }

    pub(crate) fn ranked_findings(&self) -> Result<Vec<Finding>> {
        self.each_of(&self.ranked_ids()?).collect()
    }

    /// The finding that has this id, or had it before a merge.
    pub(crate) fn find(&self, id: &str) -> Result<Option<Finding>> {
        self.finding(id).map(Some).or_else(|error| if error.is::<BadInput>() { Ok(None) } else { Err(error) })
    }

    /// The one finding that has an id which starts with `prefix`.
    pub(crate) fn finding(&self, prefix: &str) -> Result<Finding> {
        if let Some(exact) = self.database.get(Table::Findings, prefix)? {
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
    pub(crate) fn add(&self, finding: Finding) -> Result<String> {
        self.insert(finding, Finding::absorb).and_then(|id| self.flush().map(|()| id))
    }

    /// The same for a finding from another state, whose id stays valid. It reaches the disk with the next flush.
    pub(crate) fn adopt(&self, finding: Finding) -> Result<String> {
        anyhow::ensure!(finding.ids().all(|id| transfer::is_file_name(id)), "`{}` is no finding's id", finding.id);
        self.insert(finding, Finding::unite)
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
        let touched = finding.affected.iter().chain(alike.iter().skip(1).flat_map(|bridged| &bridged.affected));
        let touched: Vec<String> = touched.map(|affected| affected.api.clone()).collect();
        if !alike.is_empty() {
            let new = std::mem::replace(&mut finding, alike.remove(0));
            join(&mut finding, new);
        }
        let mut changes = Vec::new();
        // It shows that these have one cause too.
        for bridged in alike {
            changes.push((Table::Findings, bridged.id.clone(), None));
            outlines.remove(&bridged.id);
            finding.unite(bridged);
        }
        let record = to_raw_value(&Record { format: FORMAT, body: &finding })?;
        changes.insert(0, (Table::Findings, finding.id.clone(), Some(&*record)));
        self.database.write(&changes)?;
        outlines.insert(&finding);
        self.write_scripts(&finding, &touched)?;
        Ok(finding.id)
    }

    /// Writes `finding` over the one with its id.
    pub(crate) fn put(&self, finding: &Finding) -> Result<()> {
        let record = to_raw_value(&Record { format: FORMAT, body: finding })?;
        self.database.write(&[(Table::Findings, finding.id.clone(), Some(&record))])?;
        if let Some(outlines) = &mut *self.outlines.lock().expect("no holder panics") {
            outlines.insert(finding);
        }
        self.flush()
    }

    /// For a caller that may be about to announce what it wrote.
    fn flush(&self) -> Result<()> {
        self.database.flush()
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
                let store = Store::of(Database::temporary().unwrap(), Path::new(""));
                order.into_iter().for_each(|finding| drop(store.adopt(finding.clone()).unwrap()));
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
        let record = to_raw_value(&Record { format: 2, body: 0 }).unwrap();
        store.database.write(&[(Table::Findings, "x".into(), Some(&record))]).unwrap();
        assert!(store.findings().unwrap_err().to_string().contains("newer kinfuzz"));
    }
}
