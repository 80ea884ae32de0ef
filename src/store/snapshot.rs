//! A state as its journal has it at one moment. Reading it takes no lock and writes nothing.

use std::collections::BTreeMap;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;

use anyhow::{Result, bail};

use super::database::{Database, first_key};
use super::journal::{self, Change, Table};

/// The place and length of each record in the journal, which only grows or is replaced whole.
pub(super) struct Snapshot {
    file: File,
    tables: [BTreeMap<String, (u64, usize)>; Table::ALL.len()],
}

impl Snapshot {
    /// `None` if the journal is missing or damaged.
    pub(super) fn open(path: &Path) -> Result<Option<Self>> {
        let Ok(file) = File::open(path) else { return Ok(None) };
        let mut tables = Table::ALL.map(|_| BTreeMap::new());
        let whole = journal::read(&file, |start, line| {
            for (table, key, record) in serde_json::from_slice::<Vec<Change>>(line)? {
                let place = |text: &str| (start + (text.as_ptr().addr() - line.as_ptr().addr()) as u64, text.len());
                match record {
                    Some(record) => tables[table as usize].insert(key, place(record.get())),
                    None => tables[table as usize].remove(&key),
                };
            }
            Ok(())
        })?;
        Ok(whole.map(|_| Self { file, tables }))
    }

    fn read(&self, (start, length): (u64, usize)) -> Result<sled::IVec> {
        let mut bytes = vec![0; length];
        self.file.read_exact_at(&mut bytes, start)?;
        Ok(bytes.into())
    }
}

/// A state's records, for the one writer or for any reader.
pub(super) enum Records {
    Writable(Database),
    ReadOnly(Snapshot),
}

impl Records {
    pub(super) fn get(&self, table: Table, key: &str) -> Result<Option<sled::IVec>> {
        match self {
            Self::Writable(database) => database.get(table, key),
            Self::ReadOnly(it) => it.tables[table as usize].get(key).map(|place| it.read(*place)).transpose(),
        }
    }

    /// The records whose keys start with `prefix`, in the order of their keys.
    pub(super) fn scan(
        &self,
        table: Table,
        prefix: &str,
    ) -> Box<dyn Iterator<Item = Result<(String, sled::IVec)>> + '_> {
        match self {
            Self::Writable(database) => Box::new(database.scan(table, prefix)),
            Self::ReadOnly(it) => {
                let (from, prefix) =
                    (it.tables[table as usize].range(first_key(prefix).to_owned()..), prefix.to_owned());
                let meant = from.take_while(move |(key, _)| key.starts_with(&prefix));
                Box::new(meant.map(|(key, place)| Ok((key.clone(), it.read(*place)?))))
            }
        }
    }

    pub(super) fn write(&self, changes: &[Change]) -> Result<()> {
        match self {
            _ if changes.is_empty() => Ok(()),
            Self::Writable(database) => database.write(changes),
            Self::ReadOnly(_) => bail!("the state is open for reading only"),
        }
    }

    pub(super) fn flush(&self) -> Result<()> {
        if let Self::Writable(database) = self { database.flush() } else { Ok(()) }
    }
}
