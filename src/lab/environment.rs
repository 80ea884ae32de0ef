//! Cached virtual environments, one for each release.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use pep440_rs::{Version, VersionSpecifier};
use sha2::{Digest, Sha256};
use walkdir::WalkDir;

use super::cache::READY;
use super::uv::{self, Uv};
use crate::error::BadInput;
use crate::model::Framework;
use crate::{file, interrupt, pattern};

/// In order of how many releases have wheels for them.
const PYTHONS: [&str; 6] = ["3.11", "3.12", "3.13", "3.10", "3.14", "3.9"];

/// An index that is asked before the user's own, for candidates or nightly builds.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Source {
    pub index: String,
    /// The index may change the wheel under one version, so each label gets an environment of its own.
    pub label: String,
}

fn uv_for(source: Option<&Source>) -> Result<Uv> {
    Uv::find().map(|uv| uv.asking_first(source.map(|source| &*source.index)))
}

fn is_wheel(spec: &str) -> bool {
    spec.ends_with(".whl") && !spec.contains("://")
}

/// The package that `spec` names, and its version if it is exact.
fn parts(spec: &str) -> (&str, Option<&str>) {
    if spec.ends_with(".whl") {
        let mut fields = spec.rsplit('/').next().unwrap_or(spec).split('-');
        return (fields.next().unwrap_or(""), fields.next());
    }
    let name = pattern!(r"^[A-Za-z0-9][\w.-]*").find(spec).map_or("", |name| name.as_str());
    (name, pattern!(r"^[^<>!~,]*==\s*([\w.+]+)$").captures(spec).and_then(|found| Some(found.get(1)?.as_str())))
}

pub(super) fn framework_of(spec: &str) -> Result<Framework, BadInput> {
    Framework::of_package(parts(spec).0).ok_or_else(|| {
        BadInput(format!(
            "--on {spec}: expected torch or tensorflow as pip names them, such as torch==2.5.1, or a wheel"
        ))
    })
}

/// The interpreter of the environment for `spec`, and what keeps that in the cache. One that the cache lacks goes into `scratch`, if that is given.
pub(super) fn ensure(
    spec: &str,
    framework: Framework,
    source: Option<&Source>,
    scratch: Option<&Path>,
) -> Result<(PathBuf, File)> {
    let environments = super::cache::folder()?.join("environments");
    let spec = if parts(spec).1.is_some() { spec.to_owned() } else { pinned(spec, source, &environments)? };
    let name = folder_name(&spec, source)?;
    let scratch = scratch.filter(|_| !environments.join(&name).join(READY).exists());
    let folder = scratch.unwrap_or(&environments).join(name);
    let python = folder.join("bin/python");
    let (held, _lock) = (super::cache::hold(&folder)?, super::lock(&folder)?);
    let (requirements, place) = (requirements(&spec, framework), folder.to_string_lossy());
    let companions = requirements[1..].join(" ");
    let install = |uv: &Uv, requirements: &[String]| {
        // Without bytecode every new interpreter takes three times as long. A copy in uv's cache would outlast pruning.
        let mut words = vec!["--compile-bytecode", "--no-cache", "--python", &place];
        words.extend(requirements.iter().map(String::as_str));
        uv.pip("install", &words).and_then(|_| check_version(&folder, &spec))?;
        file::replace_unsynced(&folder.join(READY), companions.as_bytes())
    };
    if let (Ok(installed), true) =
        (fs::read_to_string(folder.join(READY)), python.exists() && check_version(&folder, &spec).is_ok())
    {
        if let Some(Err(error)) = (installed != companions).then(|| install(&Uv::find()?, &requirements[1..])) {
            tracing::warn!("{spec} may lack some of {companions}: {error:#}");
        }
        return Ok((python, held));
    }
    let uv = uv_for(source)?;
    let base = with_some_python(&uv, |base| resolve(&uv, &requirements, &["--python", base]).map(|_| base.to_owned()))
        .with_context(|| format!("cannot install {spec}"))?;
    tracing::info!("installing {spec}{}", if scratch.is_some() { " for this run" } else { "; this happens once" });
    if folder.exists() {
        fs::remove_dir_all(&folder)?;
    }
    uv.run(["venv", "--no-project", "--python", &base, &place])?;
    install(&uv, &requirements).with_context(|| format!("cannot install {spec}"))?;
    super::cache::note_growth().map(|()| (python, held))
}

/// The versions of `package` that can be installed, each with its spec, the oldest first: the wheels in `folder`,
/// or else what pip's index has.
pub(crate) fn versions(package: &str, folder: Option<&Path>, with_previews: bool) -> Result<Vec<(Version, String)>> {
    let specs: Vec<String> = match folder {
        Some(folder) => {
            let entries = fs::read_dir(folder).map_err(|error| BadInput(format!("{}: {error}", folder.display())))?;
            let wheels =
                entries.flatten().map(|entry| entry.path().display().to_string()).filter(|path| is_wheel(path));
            wheels.filter(|wheel| framework_of(wheel).ok() == Framework::of_package(package)).collect()
        }
        None => uv::published(package, with_previews)?.iter().map(|version| format!("{package}=={version}")).collect(),
    };
    let mut found: Vec<(Version, String)> =
        specs.into_iter().filter_map(|spec| Some((parts(&spec).1?.parse().ok()?, spec))).collect();
    found.sort();
    found.dedup_by(|later, earlier| later.0 == earlier.0);
    Ok(found)
}

/// `spec` with what it needs for these kinds of device. TensorFlow's CUDA libraries are an extra.
pub(crate) fn for_devices(spec: &str, kinds: &BTreeSet<String>) -> String {
    let bare = pattern!(r"^(tensorflow|tf[-_]nightly)( *[<>=!~].*)?$");
    if kinds.contains("cuda") { bare.replace(spec, "$1[and-cuda]$2").into_owned() } else { spec.to_owned() }
}

/// The package that `spec` names.
pub(crate) fn package_of(spec: &str) -> &str {
    parts(spec).0
}

/// An override in uv's settings installs another version than the one that was asked for.
fn check_version(folder: &Path, spec: &str) -> Result<()> {
    let (name, Some(version)) = parts(spec) else { return Ok(()) };
    let wanted = VersionSpecifier::equals_version(version.parse()?);
    let start = format!("{}-", name.to_lowercase().replace(['-', '.'], "_"));
    let entries = WalkDir::new(folder.join("lib")).min_depth(3).max_depth(3).into_iter().flatten();
    let mut versions = entries.filter_map(|entry| {
        entry.file_name().to_str()?.strip_prefix(&start)?.strip_suffix(".dist-info")?.parse::<Version>().ok()
    });
    let found = versions.next().with_context(|| format!("{name} is not installed"))?;
    ensure!(wanted.contains(&found), "uv installed {found} instead; look for an override in its settings");
    Ok(())
}

fn folder_name(spec: &str, source: Option<&Source>) -> Result<String> {
    let mut hash = Sha256::new();
    if is_wheel(spec) {
        let mut wheel = File::open(spec).map_err(|error| BadInput(format!("{spec}: {error}")))?;
        std::io::copy(&mut wheel, &mut hash)?;
    } else {
        hash.update(spec.replace(' ', "") + &uv::sources());
        source.inspect(|Source { index, label }| hash.update(format!("{index} {label}")));
    }
    let (name, version) = parts(spec);
    Ok(format!("{name}-{}-{:.8x}", version.unwrap_or("any"), hash.finalize()))
}

/// The exact release that an open `spec` means today or, without a network, meant last time.
fn pinned(spec: &str, source: Option<&Source>, environments: &Path) -> Result<String> {
    let memo = environments.join(format!("{}.pin", folder_name(spec, source)?));
    let _lock = super::lock(&memo)?;
    let resolved = uv_for(source).and_then(|uv| newest(&uv, spec));
    interrupt::check()?;
    match (resolved, fs::read_to_string(&memo)) {
        (Ok(pin), _) => file::replace_unsynced(&memo, pin.as_bytes()).map(|()| pin),
        (Err(_), Ok(pin)) if parts(&pin).1.is_some() => {
            tracing::warn!("cannot look up {spec}; using {pin}");
            Ok(pin)
        }
        (Err(error), _) => Err(error.context(format!("cannot install {spec}"))),
    }
}

/// The highest version that has a wheel for any Python on this machine. uv passes over those that have none
/// for the Python that it is asked about.
fn newest(uv: &Uv, spec: &str) -> Result<String> {
    let answer = |python: &[&str]| -> Result<_> {
        let answer = resolve(uv, &[spec.to_owned()], &[python, &["--no-deps", "--emit-index-annotation"]].concat())?;
        let (pin, index) = answer.trim().split_once('\n').unwrap_or((answer.trim(), ""));
        let version: Version = parts(pin.trim()).1.context("uv named no version")?.parse()?;
        Ok((version, pin.trim().to_owned(), index.trim_start_matches([' ', '#']).to_owned()))
    };
    let (mut best, python) = with_some_python(uv, |base| Ok((answer(&["--python", base])?, base.to_owned())))?;
    let others = PYTHONS.map(|other| Some((answer(&["--python", &python, "--python-version", other]).ok()?, other)));
    let mut others: Vec<_> = others.into_iter().flatten().filter(|(found, _)| found.0 > best.0).collect();
    others.sort();
    let usable = others.iter().rfind(|(_, python)| installed(uv, python).is_some());
    best = usable.map_or(best, |(found, _)| found.clone());
    if let Some(((_, pin, _), python)) = others.last().filter(|(found, _)| found.0 > best.0) {
        tracing::warn!("using {}; {pin} is newer, but needs Python {python}", best.1);
    }
    if let Some(advice) = uv.index_advice() {
        tracing::warn!("{spec} is {} {}. {advice}", best.1, best.2);
    }
    Ok(best.1)
}

pub(super) fn resolve(uv: &Uv, requirements: &[String], flags: &[&str]) -> Result<String> {
    let list = tempfile::NamedTempFile::new()?;
    fs::write(list.path(), requirements.join("\n"))?;
    let list = list.path().to_string_lossy();
    uv.pip("compile", &[&["--no-header", "--no-annotate", "--no-strip-extras", &list], flags].concat())
}

/// The path of this machine's Python of that version.
fn installed(uv: &Uv, version: &str) -> Option<String> {
    let of_pyenv = || {
        let pyenv =
            std::env::var_os("PYENV_ROOT").map(PathBuf::from).or_else(|| Some(dirs::home_dir()?.join(".pyenv")));
        let mut builds = fs::read_dir(pyenv?.join("versions")).ok()?.flatten();
        let build = builds.find(|build| build.file_name().to_string_lossy().starts_with(&format!("{version}.")))?;
        Some(build.path().join("bin/python").display().to_string())
    };
    let found = uv.run(["python", "find", "--system", "--no-project", version]).ok();
    found.map(|path| path.trim().to_owned()).or_else(of_pyenv)
}

/// Tries the interpreters on this machine, and then those that uv can download.
fn with_some_python<T>(uv: &Uv, attempt: impl Fn(&str) -> Result<T>) -> Result<T> {
    let mut first_error = None;
    let mut absent = Vec::new();
    for version in PYTHONS {
        match installed(uv, version).map(|python| attempt(&python)) {
            Some(Ok(done)) => return Ok(done),
            Some(Err(error)) => drop(first_error.get_or_insert(error)),
            None => absent.push(version),
        }
        interrupt::check()?;
    }
    let error =
        first_error.unwrap_or_else(|| anyhow!("no Python from 3.9 to 3.14 is installed, and uv cannot download one"));
    // A version that does not exist is not worth a download.
    if !pattern!(r"(?i)python|abi").is_match(&error.to_string()) {
        bail!(error);
    }
    let downloaded =
        |version: &str| uv.run(["python", "install", "--no-bin", version]).and_then(|_| attempt(version)).ok();
    absent.into_iter().find_map(downloaded).ok_or(error)
}

/// The release, with what reproducers and its own test databases need.
fn requirements(spec: &str, framework: Framework) -> Vec<String> {
    let release: Vec<u32> = parts(spec).1.unwrap_or("").split('.').map_while(|part| part.parse().ok()).collect();
    let before = |version: [u32; 2]| !release.is_empty() && release[..] < version[..];
    let extras = (framework.profile().companions)(&before);
    let absolute = std::path::absolute(spec).ok().filter(|_| is_wheel(spec)).map(|path| path.display().to_string());
    let mut all = vec![absolute.unwrap_or_else(|| spec.to_owned())];
    all.extend("scipy pytest mpmath".split(' ').chain(extras.split(' ')).map(str::to_owned));
    all
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn specs_are_read_as_pip_reads_them() {
        assert_eq!(parts("tensorflow[and-cuda] == 2.13.0"), ("tensorflow", Some("2.13.0")));
        assert_eq!(parts("torch>=2,<3"), ("torch", None));
        assert_eq!(parts("torch==2.*"), ("torch", None));
        assert_eq!(parts("dist/torch-2.6.0a0+git1-cp311-cp311-linux_x86_64.whl"), ("torch", Some("2.6.0a0+git1")));
        assert!(framework_of("numpy").is_err());
        let with_cuda = |spec| for_devices(spec, &["cuda".to_owned()].into());
        assert_eq!(
            ["tensorflow==2.21.0", "tensorflow-cpu", "torch"].map(with_cuda),
            ["tensorflow[and-cuda]==2.21.0", "tensorflow-cpu", "torch"]
        );
    }
}
