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

/// What scripts may read beside the system.
#[derive(Clone)]
pub(in crate::lab) struct Readable {
    pub whole: Vec<PathBuf>,
    /// Without their hidden entries: a checkout or a home folder keeps its credentials in those.
    pub visible: Vec<PathBuf>,
    /// Folders on the module path. Only their names can be read, and the packages that the framework imports.
    pub listed: Vec<PathBuf>,
}

type Rule = (PathFd, BitFlags<AccessFs>);

pub(super) struct Rules {
    rules: Vec<Rule>,
    readable: Readable,
}

fn rule(path: &Path, access: BitFlags<AccessFs>) -> Option<Rule> {
    Some((PathFd::new(path).ok()?, if path.is_dir() { access } else { access & AccessFs::from_file(NEWEST) }))
}

fn without_hidden(path: &Path) -> Vec<Rule> {
    let read = AccessFs::from_read(NEWEST);
    match entries(path, |name| name.starts_with('.')).next() {
        None => Vec::from_iter(rule(path, read)),
        Some(_) => {
            let shown = entries(path, |name| !name.starts_with('.')).filter_map(|entry| rule(&entry, read));
            shown.chain(rule(path, AccessFs::ReadDir.into())).collect()
        }
    }
}

impl Rules {
    pub(crate) fn new(readable: &Readable, with_devices: bool) -> Self {
        let read = AccessFs::from_read(NEWEST);
        let write = read | AccessFs::WriteFile | AccessFs::Truncate;
        let mut readable = readable.clone();
        readable.whole.extend(SYSTEM.split_whitespace().map(PathBuf::from));
        let whole: Vec<PathBuf> = readable.whole.iter().filter_map(|path| path.canonicalize().ok()).collect();
        readable
            .visible
            .retain(|path| path.canonicalize().is_ok_and(|it| !whole.iter().any(|open| it.starts_with(open))));
        let mut paths: Vec<_> = whole.into_iter().map(|path| (path, read)).collect();
        paths.extend(SINKS.map(|path| (path.into(), write)));
        paths.extend(
            readable.listed.iter().map(|path| (path.clone(), AccessFs::ReadDir.into())).filter(|it| it.0.is_dir()),
        );
        if with_devices {
            let nodes = entries(Path::new("/dev"), |name| DEVICE_NODES.iter().any(|start| name.starts_with(start)));
            paths.extend(nodes.map(|node| (node, write | AccessFs::IoctlDev)));
            paths.push(("/sys".into(), read));
        }
        let mut rules: Vec<Rule> = paths.iter().filter_map(|(path, access)| rule(path, *access)).collect();
        rules.extend(readable.visible.iter().flat_map(|path| without_hidden(path)));
        Self { rules, readable }
    }

    /// Those of a fork server's `imports` that no other rule opens.
    fn needed<'p>(&self, imports: &'p [PathBuf]) -> impl Iterator<Item = &'p PathBuf> {
        let is_listed = |path: &Path| self.readable.listed.iter().any(|folder| path.parent() == Some(folder));
        imports.iter().filter(move |path| is_listed(path) && !self.readable.visible.contains(path))
    }

    pub(crate) fn opened(&self, imports: &[PathBuf]) -> Vec<PathBuf> {
        self.readable.visible.iter().chain(self.needed(imports)).cloned().collect()
    }

    /// Handles whatever this kernel's Landlock can; seccomp covers what an old one lacks.
    pub(crate) fn ruleset(&self, scratch: &Path, imports: &[PathBuf], compiler_cache: &Path) -> Result<Ruleset> {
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
        let needed: Vec<Rule> =
            self.needed(imports).map(PathBuf::as_path).chain([compiler_cache]).flat_map(without_hidden).collect();
        for (path, access) in self.rules.iter().chain(&needed) {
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
    pub(crate) fn descriptor(&self) -> Result<OwnedFd> {
        Option::from(self.created.try_clone()?).context("Landlock made no ruleset")
    }

    pub(crate) fn allow_writing(&mut self, folder: &Path) -> Result<()> {
        let access = AccessFs::from_all(NEWEST) & !(AccessFs::MakeChar | AccessFs::MakeBlock);
        (&mut self.created).add_rule(PathBeneath::new(PathFd::new(folder)?, access))?;
        Ok(())
    }

    /// CUDA names its threads through `/proc/PID/task`, and fails to start if it cannot. The rest of
    /// `/proc` stays closed to writing: there root needs no capability to change the kernel's settings.
    pub(crate) fn allow_thread_names(&mut self, pid: i32) -> Result<()> {
        let threads = self.threads.insert(PathFd::new(format!("/proc/{pid}/task"))?);
        (&mut self.created).add_rule(PathBeneath::new(&*threads, AccessFs::WriteFile | AccessFs::Truncate))?;
        Ok(())
    }
}

fn entries(folder: &Path, wanted: impl Fn(&str) -> bool) -> impl Iterator<Item = PathBuf> {
    let all = fs::read_dir(folder).into_iter().flatten().flatten();
    all.filter(move |entry| wanted(&entry.file_name().to_string_lossy())).map(|entry| entry.path())
}
