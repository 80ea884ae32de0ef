//! The Rust end of a fork server.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::IoSlice;
use std::os::fd::{AsFd, AsRawFd, OwnedFd, RawFd};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Stdio};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use nix::poll::{PollFd, PollFlags, poll};
use nix::sys::socket::{AddressFamily, ControlMessage, MsgFlags, Shutdown, SockFlag, SockType};
use nix::sys::socket::{recv, sendmsg, shutdown, socketpair};
use serde::Deserialize;

use super::Lab;
use crate::interrupt;
use crate::model::Settings;

/// Importing from a cold disk, or without bytecode, is slow.
const IMPORT_TIME: Duration = Duration::from_secs(300);

/// What `--import` has done to the framework's operators.
#[derive(Debug, Clone, Default, Deserialize)]
pub(crate) struct Plugins {
    /// The new ones' definitions, by their API names.
    pub operators: BTreeMap<String, String>,
    /// Those with another CPU kernel, as the framework names them.
    pub overridden: Vec<String>,
}

pub(super) struct Server {
    control: OwnedFd,
    process: Mutex<Child>,
    ready: bool,
    /// Where the packages that it has imported lie.
    pub imports: Vec<PathBuf>,
    pub plugins: Plugins,
    /// What Inductor built while the server warmed up, such as its precompiled header. Children only read it.
    pub compiler_cache: PathBuf,
}

impl Server {
    pub(crate) fn start(lab: &Lab, settings: &Settings) -> Result<Self> {
        let (control, theirs) = socketpair(AddressFamily::Unix, SockType::SeqPacket, None, SockFlag::SOCK_CLOEXEC)?;
        let home = tempfile::Builder::new().prefix("server-").tempdir_in(lab.folder.path())?.keep();
        let log = File::create(home.join("log"))?;
        let warms = settings.contains_key(super::WARM_COMPILER);
        let _bar = warms.then(|| crate::progress::bar("warming the compiler", None));
        let mut command = lab.release.command(lab.folder.path());
        command
            .args(["serve", lab.release.framework.module()])
            .args(&lab.options.plugins)
            .envs(super::threads(lab.options.limits.threads))
            .envs([("TF_NUM_INTEROP_THREADS", "2"), ("TORCHINDUCTOR_COMPILE_THREADS", "1")])
            .envs([("TF_CPP_MIN_LOG_LEVEL", "2"), ("TF_FORCE_GPU_ALLOW_GROWTH", "true")])
            .envs([("HOME", &home), ("TMPDIR", &home)])
            .envs(settings)
            .current_dir(&home)
            .stdin(Stdio::from(theirs))
            .stdout(log.try_clone()?)
            .stderr(log)
            // Ctrl-C must not reach it before it has ended its children.
            .process_group(0);
        let process = command.spawn().with_context(|| format!("cannot start {}", lab.release.python.display()))?;
        drop(command);
        let compiler_cache = home.join("torchinductor_kinfuzz");
        let mut server = Self {
            control,
            process: Mutex::new(process),
            ready: false,
            imports: Vec::new(),
            plugins: Plugins::default(),
            compiler_cache,
        };

        let deadline = Instant::now() + IMPORT_TIME;
        while poll(&mut [PollFd::new(server.control.as_fd(), PollFlags::POLLIN)], 100u8).unwrap_or(0) == 0 {
            interrupt::check()?;
            anyhow::ensure!(Instant::now() < deadline, "importing {} did not finish", lab.release);
        }
        if recv(server.control.as_raw_fd(), &mut [0; 16], MsgFlags::empty()).unwrap_or(0) == 0 {
            let log = String::from_utf8_lossy(&fs::read(home.join("log"))?).into_owned();
            let lines: Vec<&str> = log.lines().collect();
            bail!("cannot import {}:\n{}", lab.release, lines[lines.len().saturating_sub(8)..].join("\n"));
        }
        server.ready = true;
        server.imports = serde_json::from_slice(&fs::read(home.join("imports"))?)?;
        server.plugins = serde_json::from_slice(&fs::read(home.join("plugins"))?)?;
        Ok(server)
    }

    /// Asks for a child. The first descriptor gets its exit status, and the child gets the rest.
    pub(crate) fn fork(&self, fds: &[RawFd]) -> Result<()> {
        let rights = [ControlMessage::ScmRights(fds)];
        sendmsg::<()>(self.control.as_raw_fd(), &[IoSlice::new(b"fork")], &rights, MsgFlags::MSG_NOSIGNAL, None)
            .context("the fork server is gone")?;
        Ok(())
    }

    pub(crate) fn is_alive(&self) -> bool {
        self.process.lock().is_ok_and(|mut process| matches!(process.try_wait(), Ok(None)))
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // At the end of its input the server kills its children and exits.
        let _ = shutdown(self.control.as_raw_fd(), Shutdown::Both);
        if let Ok(process) = self.process.get_mut() {
            if !self.ready {
                let _ = process.kill();
            }
            let _ = process.wait();
        }
    }
}
