//! Tells the state's owner where `serve` listens, and the key to its `/export`.

use std::fs::{self, File};
use std::io::Write;
use std::net::SocketAddr;
use std::os::unix::fs::OpenOptionsExt;

use anyhow::Result;
use sha2::{Digest, Sha256};

use super::Store;

/// Holds the service's address and key, which only the state's owner can read.
pub(super) const FILE: &str = "service";

impl Store {
    /// Returns the key.
    pub(crate) fn announce(&self, address: SocketAddr) -> Result<String> {
        let mut noise = [0; 32];
        getrandom::fill(&mut noise)?;
        let key = format!("{:x}", Sha256::digest(noise));
        self.withdraw();
        let file = File::options().write(true).create_new(true).mode(0o600).open(self.folder.join(FILE));
        write!(file?, "{address} {key}")?;
        Ok(key)
    }

    pub(crate) fn withdraw(&self) {
        let _ = fs::remove_file(self.folder.join(FILE));
    }
}
