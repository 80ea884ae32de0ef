//! Packages that the operator allows beside a release. They get a folder of their own, so the release stays as it is.

use std::fs::File;
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use sha2::{Digest, Sha256};

use super::cache::READY;
use super::environment::{package_of, resolve};
use super::uv::{self, Uv};
use super::{Release, cache};
use crate::error::BadInput;
use crate::{file, pattern};

/// The folder that has `wanted` and what else they need, and what keeps it in the cache.
pub(super) fn ensure(release: &Release, wanted: &[String]) -> Result<(PathBuf, File)> {
    if let Some(bad) = wanted.iter().find(|spec| !pattern!(r"^[A-Za-z0-9][\w.\[\],*+<>=!~ -]*$").is_match(spec)) {
        bail!(BadInput(format!("{bad}: expected a package as pip names it, such as torchvision")));
    }
    let name = format!(
        "packages-{:.8x}",
        Sha256::digest(format!("{wanted:?} {:?} {}", release.python, release.build) + &uv::sources())
    );
    let folder = cache::folder()?.join("environments").join(name);
    let (held, _lock) = (cache::hold(&folder)?, super::lock(&folder)?);
    if folder.join(READY).exists() {
        return Ok((folder, held));
    }
    let install = || {
        let (uv, python) = (Uv::find()?, release.python.to_string_lossy());
        let name = |line: &str| package_of(line).to_lowercase().replace(['_', '.'], "-");
        let present = uv.run(["pip", "freeze", "--python", &python])?;
        // With the release and its NumPy as they are, the resolver chooses the versions that were built for them.
        let is_fixed = |line: &&str| name(line) == "numpy" || super::environment::framework_of(line).is_ok();
        let requirements = present.lines().filter(is_fixed).map(str::to_owned).chain(wanted.iter().cloned());
        let needed = resolve(&uv, &Vec::from_iter(requirements), &["--python", &python])?;
        let missing = needed.lines().filter(|line| present.lines().all(|own| name(own) != name(line)));
        let (missing, place) = (Vec::from_iter(missing), folder.to_string_lossy());
        std::fs::create_dir_all(&folder)?;
        if !missing.is_empty() {
            tracing::info!("installing {}; this happens once", missing.join(" "));
            let words = ["--no-deps", "--no-cache", "--compile-bytecode", "--python", &python, "--target", &place];
            uv.pip("install", &[&words, &missing[..]].concat())?;
        }
        cache::note_growth().and_then(|()| file::replace_unsynced(&folder.join(READY), b""))
    };
    install().with_context(|| format!("cannot install {} beside {release}", wanted.join(" ")))?;
    Ok((folder, held))
}
