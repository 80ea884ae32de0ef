//! Finds or fetches uv, and runs it with the user's index settings.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs;
use std::io::{Read, Seek};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;

use crate::error::Interrupted;
use crate::interrupt;

/// The variables of kinfuzz and of a workflow, among which are tokens. An installer starts the new
/// interpreter, and with it any dependency's `.pth` file.
const SECRET_PREFIXES: [&str; 4] = ["KINFUZZ_", "GITHUB_", "GH_", "ACTIONS_"];

pub(super) struct Uv {
    program: PathBuf,
    environment: BTreeMap<String, String>,
    has_no_index: bool,
    first_index: Option<String>,
}

impl Uv {
    pub(crate) fn find() -> Result<Self> {
        let on_path = finish(Command::new("uv").arg("--version")).is_ok();
        let program = if on_path { "uv".into() } else { fetch()? };
        let listed = finish(Command::new("python3").args(["-m", "pip", "config", "list"])).unwrap_or_default();
        let setting = |key: &str| pip_setting(key, &listed, &|name| std::env::var(name).ok());
        let mut environment = from_pip(&setting);
        // A company's proxy is trusted by the system's certificates, not by uv's own.
        let flag = if finish(Command::new(&program).arg("--help"))?.contains("--system-certs") {
            "UV_SYSTEM_CERTS"
        } else {
            "UV_NATIVE_TLS"
        };
        environment.insert(flag.into(), "1".into());
        environment.retain(|name, _| std::env::var_os(name).is_none());
        let links = std::env::var("UV_FIND_LINKS").ok().and_then(|links| places(links.split(','), ","));
        environment.extend(links.map(|links| ("UV_FIND_LINKS".into(), links)));
        let is_on = |value: String| ["1", "true", "yes", "on"].contains(&&*value.to_lowercase());
        Ok(Self { program, environment, has_no_index: setting("no-index").is_some_and(is_on), first_index: None })
    }

    pub(crate) fn asking_first(self, index: Option<&str>) -> Self {
        Self { first_index: index.map(str::to_owned), ..self }
    }

    /// Runs uv and returns what it printed.
    pub(crate) fn run<S: AsRef<OsStr>>(&self, args: impl IntoIterator<Item = S>) -> Result<String> {
        let mut command = Command::new(&self.program);
        command.args(args).envs(&self.environment).env_remove("VIRTUAL_ENV");
        if let Some(index) = &self.first_index {
            // A choice of back end would send uv to the index of final releases.
            command.env("UV_INDEX", index).env("UV_INDEX_STRATEGY", "first-index").env_remove("UV_TORCH_BACKEND");
        }
        finish(&mut command)
    }

    /// Runs `uv pip ACTION`, which takes wheels from the user's indexes.
    pub(crate) fn pip(&self, action: &str, args: &[&str]) -> Result<String> {
        let start = ["pip", action, "--only-binary", ":all:"];
        let done = self.run(start.iter().chain(args).copied().chain(self.has_no_index.then_some("--no-index")));
        done.map_err(|error| match self.index_advice() {
            Some(advice) if !error.is::<Interrupted>() => anyhow!("{error:#}\n{advice}"),
            _ => error,
        })
    }

    /// With more than one index, uv and pip can choose different releases.
    pub(crate) fn index_advice(&self) -> Option<&'static str> {
        let is_set = |name: &str| self.environment.contains_key(name) || std::env::var_os(name).is_some();
        ((is_set("UV_EXTRA_INDEX_URL") || is_set("UV_INDEX")) && !is_set("UV_INDEX_STRATEGY")).then_some(
            "uv takes a package from the first index that has it, and asks extra indexes first. \
             With UV_INDEX_STRATEGY=unsafe-best-match it chooses as pip does",
        )
    }
}

/// From pip's variable, or else from what `pip config list` printed.
fn pip_setting(key: &str, listed: &str, variable: &dyn Fn(&str) -> Option<String>) -> Option<String> {
    let configured = listed.lines().rev().find_map(|line| line.split_once(&format!(".{key}='"))?.1.strip_suffix('\''));
    variable(&format!("PIP_{}", key.to_uppercase().replace('-', "_"))).or(configured.map(|it| it.replace("\\n", " ")))
}

/// uv reads neither pip's variables nor its configuration files.
fn from_pip(setting: &dyn Fn(&str) -> Option<String>) -> BTreeMap<String, String> {
    let settings = [
        ("index-url", "UV_INDEX_URL", " "),
        ("extra-index-url", "UV_EXTRA_INDEX_URL", " "),
        ("find-links", "UV_FIND_LINKS", ","),
        ("trusted-host", "UV_INSECURE_HOST", " "),
        ("cert", "SSL_CERT_FILE", " "),
        ("client-cert", "SSL_CLIENT_CERT", " "),
        ("proxy", "HTTP_PROXY", " "),
        ("proxy", "HTTPS_PROXY", " "),
    ];
    let translate = |(key, name, separator): (&str, &str, &str)| {
        Some((name.to_owned(), places(setting(key)?.split_whitespace(), separator)?))
    };
    settings.into_iter().filter_map(translate).collect()
}

/// Addresses as they are, and paths made absolute, since uv runs in another folder.
fn places<'a>(given: impl Iterator<Item = &'a str>, separator: &str) -> Option<String> {
    let place = |part: &str| match fs::canonicalize(part) {
        Ok(path) => Some(path.display().to_string()),
        // pip only warns about a folder that is not there; uv fails.
        Err(_) => (!part.starts_with(['/', '.'])).then(|| part.to_owned()),
    };
    Some(given.filter_map(place).collect::<Vec<_>>().join(separator)).filter(|joined| !joined.is_empty())
}

/// Whatever says where wheels come from, read without starting pip. Two indexes can serve different builds
/// under one version.
pub(super) fn sources() -> String {
    const VARIABLES: &str = "UV_INDEX_URL UV_DEFAULT_INDEX UV_INDEX UV_EXTRA_INDEX_URL UV_TORCH_BACKEND PIP_INDEX_URL \
        PIP_EXTRA_INDEX_URL UV_INDEX_STRATEGY UV_FIND_LINKS PIP_FIND_LINKS PIP_NO_INDEX";
    let variable = |name: &str| std::env::var(name).unwrap_or_default();
    let (home, config) = (dirs::home_dir().unwrap_or_default(), dirs::config_dir().unwrap_or_default());
    let files = [
        "/etc/pip.conf".into(),
        "/etc/xdg/pip/pip.conf".into(),
        home.join(".pip/pip.conf"),
        config.join("pip/pip.conf"),
        PathBuf::from(variable("VIRTUAL_ENV") + "/pip.conf"),
        variable("PIP_CONFIG_FILE").into(),
        "/etc/uv/uv.toml".into(),
        config.join("uv/uv.toml"),
        variable("UV_CONFIG_FILE").into(),
    ];
    let texts = files.iter().filter_map(|file| fs::read_to_string(file).ok());
    let telling = texts.filter(|text| text.contains("index") || text.contains("links"));
    VARIABLES.split_whitespace().map(variable).chain(telling).collect()
}

/// uv cannot list an index's versions, and pip can.
pub(super) fn published(package: &str, with_previews: bool) -> Result<Vec<String>> {
    let words = ["-m", "pip", "index", "versions", "--ignore-requires-python", package];
    let listed = finish(Command::new("python3").args(words).args(with_previews.then_some("--pre")))
        .with_context(|| format!("cannot list the versions of {package}"))?;
    let line = listed.lines().find_map(|line| line.strip_prefix("Available versions: ")).unwrap_or_default();
    Ok(line.split(", ").map(str::to_owned).collect())
}

/// Installs uv's own wheel into the cache with pip, which knows the user's index.
fn fetch() -> Result<PathBuf> {
    let folder = super::cache::folder()?.join("uv");
    let _lock = super::lock(&folder)?;
    let program = folder.join("uv");
    if program.exists() {
        return Ok(program);
    }
    tracing::info!("fetching uv");
    fs::create_dir_all(&folder)?;
    let staging = tempfile::tempdir_in(&folder)?;
    let install = |python: PathBuf| {
        let args = ["-m", "pip", "install", "--quiet", "--only-binary=:all:", "uv", "--target"];
        finish(Command::new(python).args(args).arg(staging.path().join("target")))
    };
    let through_venv = |_| {
        finish(Command::new("python3").args(["-m", "venv"]).arg(staging.path()))?;
        install(staging.path().join("bin/python"))
    };
    install("python3".into())
        .or_else(through_venv)
        .context("cannot fetch uv with pip; install uv, or pass --python")?;
    fs::rename(staging.path().join("target/bin/uv"), &program)?;
    Ok(program)
}

/// Runs a command to its end, or kills all of it at Ctrl-C.
fn finish(command: &mut Command) -> Result<String> {
    // uv obeys the project around its folder, and `python -m` imports from there. This file ends uv's search.
    let empty = tempfile::tempdir()?;
    fs::write(empty.path().join("uv.toml"), "")?;
    command.current_dir(empty.path());
    let is_secret = |name: &OsStr| SECRET_PREFIXES.iter().any(|start| name.to_string_lossy().starts_with(start));
    for (name, _) in std::env::vars_os().filter(|(name, _)| is_secret(name)) {
        command.env_remove(name);
    }
    let (mut output, mut log) = (tempfile::tempfile()?, tempfile::tempfile()?);
    // SAFETY: `prctl` is safe between fork and exec.
    // An installer that outlived a killed kinfuzz would race the next run's clean-up.
    unsafe { command.pre_exec(|| Ok(nix::sys::prctl::set_pdeathsig(Signal::SIGKILL)?)) };
    let mut child =
        command.stdin(Stdio::null()).stdout(output.try_clone()?).stderr(log.try_clone()?).process_group(0).spawn()?;
    let status = loop {
        if let Some(status) = child.try_wait()? {
            break status;
        } else if let Err(interrupted) = interrupt::check() {
            let _ = killpg(Pid::from_raw(child.id() as i32), Signal::SIGKILL);
            child.wait()?;
            return Err(interrupted.into());
        }
        std::thread::sleep(Duration::from_millis(10));
    };
    let file = if status.success() { &mut output } else { &mut log };
    let mut text = String::new();
    file.rewind()?;
    file.read_to_string(&mut text)?;
    if !status.success() {
        bail!("{}", text.trim());
    }
    Ok(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pip_settings_reach_uv_and_variables_win_over_files() {
        let listed = "global.index-url='https://file.example'\nglobal.extra-index-url='\\nhttps://a.example\\nhttps://b.example'\n";
        let listed = format!("{listed}global.proxy='http://proxy.example'\nglobal.client-cert='Cargo.toml'");
        let variable = |name: &str| (name == "PIP_INDEX_URL").then(|| "https://variable.example".into());
        let settings = from_pip(&|key| pip_setting(key, &listed, &variable));
        assert_eq!(settings["HTTPS_PROXY"], "http://proxy.example");
        assert_eq!(settings["SSL_CLIENT_CERT"], fs::canonicalize("Cargo.toml").unwrap().to_str().unwrap());
        assert_eq!(settings["UV_INDEX_URL"], "https://variable.example");
        assert_eq!(settings["UV_EXTRA_INDEX_URL"], "https://a.example https://b.example");
    }
}
