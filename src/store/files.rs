//! The plain files of a state: reproducers, campaigns' checkpoints, and hunts' answers.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};

use super::{ANSWERS, CAMPAIGNS, FORMAT, REPRODUCERS, Record, Store};
use crate::file;
use crate::model::{Finding, Hunt};

/// A file's name may have 255 bytes.
const LONGEST_NAME: usize = 200;

/// Where an API's reproducer lies, within a state or beside a report.
pub(crate) fn script_name(finding: &str, api: &str) -> PathBuf {
    // The dots keep a script from shadowing a module that it imports.
    let mut name = api.replace(|c: char| !c.is_alphanumeric() && c != '_', ".");
    if name.len() > LONGEST_NAME {
        name = format!("{name:.40}.{:.10x}", Sha256::digest(api));
    }
    Path::new(REPRODUCERS).join(finding).join(name + ".bug.py")
}

/// Writes a finding's reproducers where a person can run them.
pub(crate) fn write_scripts(finding: &Finding, folder: &Path) -> Result<()> {
    for row in finding.affected.iter().filter(|row| !row.reproducer.is_empty()) {
        for path in row.with_others().map(|affected| folder.join(script_name(&finding.id, &affected.api))) {
            if !fs::read(&path).is_ok_and(|script| script == row.reproducer.as_bytes()) {
                fs::create_dir_all(path.with_file_name(""))
                    .with_context(|| format!("cannot write {}", path.display()))?;
                file::replace_unsynced(&path, row.reproducer.as_bytes())?;
            }
        }
    }
    Ok(())
}

impl Store {
    pub(crate) fn script_path(&self, finding: &str, api: &str) -> PathBuf {
        self.folder.join(script_name(finding, api))
    }

    /// What a long run last saved under `name`. One that cannot be read costs only that run's progress.
    pub(crate) fn checkpoint<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        let bytes = fs::read(self.folder.join(CAMPAIGNS).join(name)).ok()?;
        self.decode(&bytes).inspect_err(|error| tracing::warn!("starting the campaign anew: {error}")).ok()
    }

    pub(crate) fn write_checkpoint(&self, name: &str, body: &impl Serialize) -> Result<()> {
        self.write_in(CAMPAIGNS, name, |file| Ok(serde_json::to_writer(file, &Record { format: FORMAT, body })?))
    }

    /// What `keep_answer` stored under `key`, unless that is damaged.
    pub(crate) fn answer(&self, key: &str) -> Option<(Hunt, Vec<Finding>)> {
        let text = fs::read_to_string(self.folder.join(ANSWERS).join(key)).ok()?;
        let (checksum, record) = text.split_once('\n')?;
        self.decode(record.as_bytes()).ok().filter(|_| checksum == format!("{:x}", Sha256::digest(record)))
    }

    pub(crate) fn keep_answer(&self, key: &str, hunt: &Hunt, findings: &[Finding]) -> Result<()> {
        let record = serde_json::to_string(&Record { format: FORMAT, body: (hunt, findings) })?;
        self.write_in(ANSWERS, key, |file| Ok(write!(file, "{:x}\n{record}", Sha256::digest(&record))?))
    }

    pub(super) fn write_in(
        &self,
        folder: &str,
        name: &str,
        fill: impl FnOnce(&mut dyn Write) -> Result<()>,
    ) -> Result<()> {
        fs::create_dir_all(self.folder.join(folder))?;
        file::replace(&self.folder.join(folder).join(name), fill)
    }
}
