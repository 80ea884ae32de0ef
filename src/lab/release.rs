//! One installed framework build and its interpreter.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use serde::Deserialize;
use sha2::{Digest, Sha256};
use tempfile::TempDir;

use super::environment::Source;
use super::sandbox::Readable;
use super::{cache, environment, packages};
use crate::error::BadInput;
use crate::model::Framework;

/// What a build needs of the user's environment. Everything else may be a secret.
const INHERITED: [&str; 9] = [
    "PATH",
    "LD_LIBRARY_PATH",
    "CUDA_HOME",
    "CUDA_PATH",
    "ROCM_PATH",
    "CC",
    "CXX",
    "OPENBLAS_CORETYPE",
    "OPENBLAS_L2_SIZE",
];

/// What else chooses an interpreter and its packages.
const FINDING_PYTHON: [&str; 4] = ["HOME", "PYTHONUSERBASE", "PYENV_ROOT", "PYENV_VERSION"];

#[derive(Debug, Clone)]
pub(crate) struct Release {
    pub framework: Framework,
    pub version: String,
    /// Tells apart two builds that share a version, and is the same wherever one is installed.
    pub build: String,
    pub python: PathBuf,
    /// The framework's own package folder.
    pub folder: PathBuf,
    /// Top-level modules that can be imported.
    pub packages: BTreeSet<String>,
    pub(super) python_path: String,
    probe: Probe,
    /// Where it is installed, if that is only for as long as it is used.
    _scratch: Option<Arc<TempDir>>,
    /// While these are open, nothing that it needs is removed from the cache.
    held: Vec<Arc<File>>,
}

#[derive(Debug, Clone, Deserialize)]
struct Probe {
    executable: PathBuf,
    prefixes: Vec<PathBuf>,
    user_base: PathBuf,
    /// The folders on its module path that are no part of its installation, such as `PYTHONPATH`.
    foreign: Vec<PathBuf>,
    /// The packages that an installer has put there.
    installed: Vec<PathBuf>,
    folders: BTreeMap<String, PathBuf>,
    versions: BTreeMap<String, String>,
    packages: BTreeSet<String>,
}

impl Release {
    /// The release that `spec` names as pip would, installed first if the cache lacks it.
    pub(crate) fn install(spec: &str) -> Result<Self> {
        Self::install_from(spec, None)
    }

    pub(crate) fn install_from(spec: &str, source: Option<&Source>) -> Result<Self> {
        let framework = environment::framework_of(spec)?;
        let candidate = crate::pattern!(r"^(.+==[\d.]+)(rc\d+)$").captures(spec);
        let candidate = candidate.filter(|_| source.is_some() && framework.profile().has_own_indexes);
        let (python, held) =
            environment::ensure(candidate.as_ref().map_or(spec, |it| &it[1]), framework, source, None)?;
        let mut release = Self { held: vec![held.into()], ..Self::probe(&python, Some(framework), String::new())? };
        if let Some(candidate) = candidate {
            release.version.insert_str(release.version.find('+').unwrap_or(release.version.len()), &candidate[2]);
        }
        Ok(release)
    }

    /// The same, but one that the cache lacks is removed again with its last user.
    pub(crate) fn borrow(spec: &str) -> Result<Self> {
        let framework = environment::framework_of(spec)?;
        let (scratch, borrowed) = cache::borrow()?;
        let (python, held) = environment::ensure(spec, framework, None, Some(scratch.path()))?;
        let (_scratch, held) = (Some(Arc::new(scratch)), vec![borrowed.into(), held.into()]);
        Ok(Self { _scratch, held, ..Self::probe(&python, Some(framework), String::new())? })
    }

    /// The same release, whose scripts can import these packages too.
    pub(crate) fn with_packages(mut self, wanted: &[String]) -> Result<Self> {
        if wanted.is_empty() {
            return Ok(self);
        }
        let (folder, held) = packages::ensure(&self, wanted)?;
        self.held.push(held.into());
        let path = format!("{}:{}", self.python_path, folder.display()).trim_start_matches(':').to_owned();
        let probed = Self::probe(&self.python, Some(self.framework), path)?;
        Ok(Self { version: self.version, _scratch: self._scratch, held: self.held, ..probed })
    }

    /// The commit that it was built from, where its files say so.
    pub(crate) fn commit(&self) -> Option<String> {
        let file = fs::read_to_string(self.folder.join("version.py")).ok()?;
        Some(crate::pattern!(r#"git_version\b.*['"]([0-9a-f]{7,40})['"]"#).captures(&file)?[1].to_owned())
    }

    /// The release in an existing interpreter. `spec` chooses if it has both frameworks.
    pub(crate) fn existing(python: &Path, spec: Option<&str>) -> Result<Self> {
        let framework = spec.map(environment::framework_of).transpose()?;
        let given = std::env::var_os("PYTHONPATH").unwrap_or_default();
        let absolute = std::env::split_paths(&given).filter_map(|path| std::path::absolute(path).ok());
        Self::probe(python, framework, std::env::join_paths(absolute)?.to_string_lossy().into_owned())
    }

    fn probe(python: &Path, wanted: Option<Framework>, python_path: String) -> Result<Self> {
        let bad = |cause: String| BadInput(format!("{}: {cause}", python.display()));
        let worker = super::workspace::Workspace::new()?;
        let program = if python.components().count() > 1 { std::path::absolute(python)? } else { python.to_owned() };
        let output = Command::new(program)
            .args(["-B", "-m", "kinfuzz_worker", "probe"])
            .env_clear()
            .envs(INHERITED.iter().chain(&FINDING_PYTHON).filter_map(|name| Some((name, std::env::var_os(name)?))))
            .env("PYTHONPATH", &python_path)
            .current_dir(worker.path().join("worker"))
            .output()
            .map_err(|error| bad(error.to_string()))?;
        let answer = output.stdout.trim_ascii().rsplit(|byte| *byte == b'\n').next().unwrap_or_default();
        let Ok(probe) = serde_json::from_slice::<Probe>(answer) else {
            let log = String::from_utf8_lossy(&output.stderr);
            bail!(bad(format!(
                "not a working Python 3.9 or later: {}",
                log.trim().lines().last().unwrap_or("no answer")
            )));
        };
        let present = Framework::ALL.into_iter().filter(|framework| probe.folders.contains_key(framework.module()));
        let framework = match present.filter(|found| wanted.is_none_or(|wanted| wanted == *found)).collect::<Vec<_>>()[..]
        {
            [only] => only,
            [] => bail!(bad(format!(
                "{} is not installed there",
                wanted.map_or("torch or tensorflow", Framework::module)
            ))),
            _ => bail!(bad("has both frameworks; add `--on torch` or `--on tensorflow`".into())),
        };
        if !probe.packages.contains("numpy") {
            bail!(bad("NumPy is not installed there, and kinfuzz needs it to record tensors".into()));
        }
        let folder = probe.folders[framework.module()].clone();
        let is_main = |name: &str| {
            crate::pattern!(r"^(torch|tensorflow|tf[-_]nightly)([-_](cpu|gpu|rocm|aarch64))?$").is_match(name)
        };
        let version =
            probe.versions.iter().find(|(name, _)| is_main(name) && Framework::of_package(name) == Some(framework));
        Ok(Self {
            framework,
            version: version.map_or_else(|| "source".to_owned(), |(_, version)| version.clone()),
            build: identity(&folder).with_context(|| format!("cannot read {}", folder.display()))?,
            python: probe.executable.clone(),
            packages: probe.packages.clone(),
            folder,
            python_path,
            probe,
            _scratch: None,
            held: Vec::new(),
        })
    }

    /// CUDA makes some device nodes at its first start, with a right that the sandbox takes away.
    pub(super) fn make_cuda_nodes(&self) {
        if !Path::new("/dev/nvidia-uvm").exists() {
            let start = ["-I", "-c", "import ctypes; ctypes.CDLL('libcuda.so.1').cuInit(0)"];
            let inherited = INHERITED.iter().filter_map(|name| Some((name, std::env::var_os(name)?)));
            // The health check says why, if the device then fails.
            let _ = Command::new(&self.python).args(start).env_clear().envs(inherited).output();
        }
    }

    /// The interpreter, its libraries and its packages, wherever an editable build keeps them.
    pub(super) fn readable(&self) -> Readable {
        let parts = ["bin", "lib", "lib64", "libexec", "include", "share", "pyvenv.cfg", "x86_64-conda-linux-gnu"];
        let whole = self.probe.prefixes.iter().flat_map(|prefix| parts.map(|part| prefix.join(part))).collect();
        let mut visible: Vec<PathBuf> =
            self.probe.installed.iter().chain(self.probe.folders.values()).cloned().collect();
        // An editable build links its libraries from a build folder.
        let libraries = fs::read_dir(self.folder.join("lib")).into_iter().flatten().flatten();
        visible.extend(
            libraries.filter(|entry| entry.path().is_symlink()).filter_map(|entry| entry.path().canonicalize().ok()),
        );
        visible.extend(
            std::env::split_paths(&std::env::var_os("LD_LIBRARY_PATH").unwrap_or_default())
                .filter(|path| path.is_absolute()),
        );
        visible.extend(["CUDA_HOME", "ROCM_PATH"].into_iter().filter_map(std::env::var_os).map(PathBuf::from));
        Readable { whole, visible, listed: self.probe.foreign.clone() }
    }

    /// The worker in `folder`, with none of the user's environment that it does not need.
    pub(super) fn command(&self, folder: &Path) -> Command {
        let mut command = Command::new(&self.python);
        command
            .args(["-m", "kinfuzz_worker"])
            .env_clear()
            .envs(INHERITED.iter().filter_map(|name| Some((name, std::env::var_os(name)?))))
            .envs([
                ("LANG", "C.UTF-8"),
                ("PYTHONDONTWRITEBYTECODE", "1"),
                ("PYTHONUNBUFFERED", "1"),
                ("USER", "kinfuzz"),
            ])
            .env("PYTHONUSERBASE", &self.probe.user_base)
            .env(
                "PYTHONPATH",
                format!("{}:{}", folder.join("worker").display(), self.python_path).trim_end_matches(':'),
            );
        command
    }
}

impl fmt::Display for Release {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.framework, self.version)
    }
}

/// Hashes the name and size of each source file and library, and the start of each library, which
/// holds its build id. Reading gigabytes whole would cost every command seconds.
fn identity(package: &Path) -> std::io::Result<String> {
    let mut hash = Sha256::new();
    let mut folders = vec![package.to_owned()];
    while let Some(folder) = folders.pop() {
        let mut entries: Vec<_> = fs::read_dir(folder)?.collect::<Result<_, _>>()?;
        entries.sort_by_key(fs::DirEntry::file_name);
        for entry in entries {
            let name = entry.file_name().to_string_lossy().into_owned();
            let is_library = name.contains(".so");
            if entry.file_type()?.is_dir() {
                folders.extend((name != "include" && name != "__pycache__").then(|| entry.path()));
            } else if let (true, Ok(metadata)) = (is_library || name.ends_with(".py"), fs::metadata(entry.path())) {
                hash.update(format!("{name} {}\n", metadata.len()));
                if is_library || name == "version.py" {
                    std::io::copy(&mut File::open(entry.path())?.take(8 << 10), &mut hash)?;
                }
            }
        }
    }
    Ok(format!("{:.12x}", hash.finalize()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn builds_differ_by_their_libraries_and_not_by_their_place() {
        let build = |library: &str| {
            let folder = tempfile::tempdir().unwrap();
            fs::write(folder.path().join("version.py"), "__version__ = '1.0'").unwrap();
            fs::write(folder.path().join("libcore.so"), library).unwrap();
            identity(folder.path()).unwrap()
        };
        assert_eq!(build("one"), build("one"));
        assert_ne!(build("one"), build("two"));
    }
}
