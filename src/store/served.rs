//! Reading a state whose lock `serve` holds, by asking it for a copy.

use std::fs::{self, File};
use std::io::{BufReader, Read, Write};
use std::net::SocketAddr;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use anyhow::{Context, Result};
use sha2::{Digest, Sha256};

use super::{Busy, Database, Export, Store};

/// Holds the service's address and key, which only the state's owner can read.
pub(super) const FILE: &str = "service";

impl Store {
    /// Tells readers where the service listens. Returns the key that they will show.
    pub(crate) fn announce(&self, address: SocketAddr) -> Result<String> {
        let mut noise = [0; 32];
        File::open("/dev/urandom")?.read_exact(&mut noise)?;
        let key = format!("{:x}", Sha256::digest(noise));
        self.withdraw();
        let file = File::options().write(true).create_new(true).mode(0o600).open(self.folder.join(FILE));
        write!(file?, "{address} {key}")?;
        Ok(key)
    }

    pub(crate) fn withdraw(&self) {
        let _ = fs::remove_file(self.folder.join(FILE));
    }

    /// As `existing`, but while `serve` runs it is a copy, and writes to it are lost.
    pub(crate) fn for_reading(folder: &Path) -> Result<Self> {
        let (error, service) = match (Self::existing(folder), fs::read_to_string(folder.join(FILE))) {
            (Err(error), Ok(service)) if error.is::<Busy>() => (error, service),
            (opened, _) => return opened,
        };
        let Some((address, key)) = service.split_once(' ') else { return Err(error) };
        let request = reqwest::blocking::Client::builder().no_proxy().build()?.get(format!("http://{address}/export"));
        let answer = request.bearer_auth(key).send().and_then(reqwest::blocking::Response::error_for_status);
        let export =
            Export::parse(BufReader::new(answer.context(error.to_string())?), "the service's answer", |_, _| Ok(()))?;
        let copy = Self::of(Database::temporary()?, folder);
        copy.import_with(export, |finding| copy.put(&finding))?;
        Ok(copy)
    }
}
