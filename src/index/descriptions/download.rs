//! Fetches a model from the hub into the cache.

use std::fs;
use std::io::Read;
use std::path::Path;
use std::time::Duration;

use anyhow::{Result, ensure};
use sha2::{Digest, Sha256};

use super::FILES;
use crate::config::DEFAULT_MODEL;
use crate::{file, interrupt, lab, pattern, progress};

const DEFAULT_COMMIT: &str = "1110a243fdf4706b3f48f1d95db1a4f5529b4d41";
/// The SHA-256 of each of `FILES` at that commit.
const DEFAULT_CHECKSUMS: [&str; 3] = [
    "953f9c0d463486b10a6871cc2fd59f223b2c70184f49815e7efbcab5d8908b41",
    "be50c3628f2bf5bb5e3a7f17b1f74611b2561a3a27eeab05e5aa30f411572037",
    "53aa51172d142c89d9012cce15ae4d6cc0ca6895895114379cacb4fab128d9db",
];

/// What `load` makes of the model's folder. Files that do not load are deleted, so the next run fetches them anew.
pub(super) fn with_model<T>(model: &str, load: impl Fn(&Path) -> Result<T>) -> Result<T> {
    ensure!(
        pattern!(r"^\w[\w.-]*/\w[\w.-]*$").is_match(model),
        "`{model}` is neither a folder nor a name on the model hub"
    );
    let folder = lab::cache::folder()?.join("models").join(model.replace('/', "--"));
    let _lock = lab::lock(&folder)?;
    fs::create_dir_all(&folder)?;
    for (name, checksum) in FILES.into_iter().zip(DEFAULT_CHECKSUMS).filter(|(name, _)| !folder.join(name).exists()) {
        fetch(model, name, (model == DEFAULT_MODEL).then_some(checksum), &folder.join(name))?;
    }
    load(&folder).inspect_err(|_| drop(fs::remove_dir_all(&folder)))
}

fn fetch(model: &str, name: &str, checksum: Option<&str>, to: &Path) -> Result<()> {
    let offline = std::env::var("HF_HUB_OFFLINE").unwrap_or_default().to_uppercase();
    ensure!(!["1", "ON", "YES", "TRUE"].contains(&&*offline), "HF_HUB_OFFLINE is set");
    let _bar = progress::bar(&format!("fetching {name} of {model}"), None);
    let hub = std::env::var("HF_ENDPOINT").unwrap_or_else(|_| "https://huggingface.co".into());
    let revision = if checksum.is_some() { DEFAULT_COMMIT } else { "main" };
    crate::tls::install();
    let client = reqwest::blocking::Client::builder()
        .connect_timeout(Duration::from_secs(15))
        .timeout(Duration::from_secs(300))
        .build()?;
    let url = format!("{}/{model}/resolve/{revision}/{name}", hub.trim_end_matches('/'));
    let mut response = client.get(url).send()?.error_for_status()?;
    file::replace(to, |file| {
        let (mut hash, mut buffer) = (Sha256::new(), vec![0; 1 << 16]);
        while let length @ 1.. = response.read(&mut buffer)? {
            interrupt::check()?;
            hash.update(&buffer[..length]);
            file.write_all(&buffer[..length])?;
        }
        let got = format!("{:x}", hash.finalize());
        ensure!(checksum.is_none_or(|wanted| wanted == got), "the hub's answer for {name} has the wrong checksum");
        Ok(())
    })
}
