//! Finds or fetches uv, and runs it with the user's index settings.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs;
use std::io::{Read, Seek};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;

use crate::interrupt;

pub(super) struct Uv {
    program: PathBuf,
    environment: BTreeMap<String, String>,
}

impl Uv {
    pub fn find() -> Result<Self> {
        let on_path = finish(Command::new("uv").arg("--version")).is_ok();
        let program = if on_path { "uv".into() } else { fetch()? };
        let listed = finish(Command::new("python3").args(["-m", "pip", "config", "list"])).unwrap_or_default();
        let mut environment = from_pip(&listed, &|name| std::env::var(name).ok());
        // A company's proxy is trusted by the system's certificates, not by uv's own.
        let flag = if finish(Command::new(&program).arg("--help"))?.contains("--system-certs") {
            "UV_SYSTEM_CERTS"
        } else {
            "UV_NATIVE_TLS"
        };
        environment.insert(flag.into(), "1".into());
        environment.retain(|name, _| std::env::var_os(name).is_none());
        Ok(Self { program, environment })
    }

    /// Runs uv and returns what it printed.
    pub fn run<S: AsRef<OsStr>>(&self, args: impl IntoIterator<Item = S>) -> Result<String> {
        finish(Command::new(&self.program).args(args).envs(&self.environment).env_remove("VIRTUAL_ENV"))
    }
}

/// uv reads neither pip's variables nor its configuration files.
fn from_pip(listed: &str, variable: &dyn Fn(&str) -> Option<String>) -> BTreeMap<String, String> {
    let settings = [
        ("index-url", "UV_INDEX_URL", " "),
        ("extra-index-url", "UV_EXTRA_INDEX_URL", " "),
        ("find-links", "UV_FIND_LINKS", ","),
        ("trusted-host", "UV_INSECURE_HOST", " "),
        ("cert", "SSL_CERT_FILE", " "),
    ];
    let translate = |(key, name, separator): (&str, &str, &str)| {
        let configured =
            listed.lines().rev().find_map(|line| line.split_once(&format!(".{key}='"))?.1.strip_suffix('\''));
        let value = variable(&format!("PIP_{}", key.to_uppercase().replace('-', "_")))
            .or(configured.map(|value| value.replace("\\n", " ")))?;
        // pip only warns about a folder that is not there; uv fails.
        let parts: Vec<&str> = value
            .split_whitespace()
            .filter(|part| !part.starts_with('/') || fs::exists(part).unwrap_or(false))
            .collect();
        (!parts.is_empty()).then(|| (name.to_owned(), parts.join(separator)))
    };
    settings.into_iter().filter_map(translate).collect()
}

/// Installs uv's own wheel into the cache with pip, which knows the user's index.
fn fetch() -> Result<PathBuf> {
    let folder = super::cache_folder()?.join("uv");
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
        let settings = from_pip(listed, &|name| (name == "PIP_INDEX_URL").then(|| "https://variable.example".into()));
        assert_eq!(settings["UV_INDEX_URL"], "https://variable.example");
        assert_eq!(settings["UV_EXTRA_INDEX_URL"], "https://a.example https://b.example");
    }
}
