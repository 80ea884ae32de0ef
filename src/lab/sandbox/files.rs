//! Which files a script may touch.

use std::fs;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use landlock::{
    ABI, Access, AccessFs, AccessNet, BitFlags, PathBeneath, PathFd, RulesetAttr, RulesetCreated, RulesetCreatedAttr,
    Scope,
};

const NEWEST: ABI = ABI::V6;

/// `/etc` holds secrets, so only these parts of it are open. Without `/sys/devices/system` torch
/// drops to its default kernels, and without all of `/proc` TensorFlow aborts. Triton runs `/sbin/ldconfig`.
const SYSTEM: &str = "/usr/bin /usr/lib /usr/lib64 /usr/libexec /usr/include /usr/share /usr/local/bin /usr/local/lib \
    /usr/local/include /usr/local/cuda /usr/local/nvidia /opt/rocm /opt/rh /bin /sbin /usr/sbin /lib /lib64 /nix/store /proc /sys/devices/system /sys/fs/cgroup \
    /sys/kernel/mm /dev/urandom /dev/random /etc/ld.so.cache /etc/ld.so.conf /etc/ld.so.conf.d /etc/localtime /etc/passwd \
    /etc/group /etc/nsswitch.conf /etc/os-release /etc/debian_version /etc/mime.types";
const SINKS: [&str; 2] = ["/dev/null", "/dev/zero"];
const DEVICE_NODES: [&str; 5] = ["nvidia", "dri", "kfd", "accel", "dxg"];

pub(super) struct Rules(Vec<(PathFd, BitFlags<AccessFs>)>);

impl Rules {
    pub fn new(readable: &[PathBuf], with_devices: bool) -> Self {
        let read = AccessFs::from_read(NEWEST);
        let write = read | AccessFs::WriteFile | AccessFs::Truncate;
        let mut paths: Vec<(PathBuf, BitFlags<AccessFs>)> =
            SYSTEM.split_whitespace().map(|path| (path.into(), read)).collect();
        paths.extend(SINKS.map(|path| (path.into(), write)));
        for path in readable {
            // A source checkout keeps its credentials in `.git` and `.env`.
            if path.join(".git").exists() {
                paths.push((path.clone(), AccessFs::ReadDir.into()));
                paths.extend(entries(path, |name| !name.starts_with('.')).map(|entry| (entry, read)));
            } else {
                paths.push((path.clone(), read));
            }
        }
        if with_devices {
            let nodes = entries(Path::new("/dev"), |name| DEVICE_NODES.iter().any(|start| name.starts_with(start)));
            paths.extend(nodes.map(|node| (node, write | AccessFs::IoctlDev)));
            paths.push(("/sys".into(), read));
        }
        let open = |(path, access): (PathBuf, BitFlags<AccessFs>)| {
            Some((PathFd::new(&path).ok()?, if path.is_dir() { access } else { access & AccessFs::from_file(NEWEST) }))
        };
        Self(paths.into_iter().filter_map(open).collect())
    }

    /// Handles whatever this kernel's Landlock can; seccomp covers what an old one lacks.
    pub fn ruleset(&self, scratch: &Path) -> Result<Ruleset> {
        let all = AccessFs::from_all(NEWEST);
        let mut ruleset = landlock::Ruleset::default()
            .handle_access(all)?
            .handle_access(AccessNet::from_all(NEWEST))?
            .scope(Scope::from_all(NEWEST))?
            .create()?;
        // Seen through its mount on /dev/shm, that folder is not beneath the scratch folder.
        for folder in [scratch, &scratch.join("shm")] {
            ruleset = ruleset
                .add_rule(PathBeneath::new(PathFd::new(folder)?, all & !(AccessFs::MakeChar | AccessFs::MakeBlock)))?;
        }
        for (path, access) in &self.0 {
            ruleset = ruleset.add_rule(PathBeneath::new(path, *access))?;
        }
        Ok(Ruleset { created: ruleset, threads: None })
    }
}

/// One child's rules. They can grow until the child enters them.
pub(in crate::lab) struct Ruleset {
    created: RulesetCreated,
    /// Held open, or the kernel may make the folder anew and the rule would no longer match it.
    threads: Option<PathFd>,
}

impl Ruleset {
    pub fn descriptor(&self) -> Result<OwnedFd> {
        Option::from(self.created.try_clone()?).context("Landlock made no ruleset")
    }

    /// CUDA names its threads through `/proc/PID/task`, and fails to start if it cannot. The rest of
    /// `/proc` stays closed to writing: there root needs no capability to change the kernel's settings.
    pub fn allow_thread_names(&mut self, pid: i32) -> Result<()> {
        let threads = self.threads.insert(PathFd::new(format!("/proc/{pid}/task"))?);
        (&mut self.created).add_rule(PathBeneath::new(&*threads, AccessFs::WriteFile | AccessFs::Truncate))?;
        Ok(())
    }
}

fn entries(folder: &Path, wanted: impl Fn(&str) -> bool) -> impl Iterator<Item = PathBuf> {
    let all = fs::read_dir(folder).into_iter().flatten().flatten();
    all.filter(move |entry| wanted(&entry.file_name().to_string_lossy())).map(|entry| entry.path())
}
