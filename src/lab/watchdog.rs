//! The limits that rlimits cannot hold: they count one process, or exempt root.

use std::collections::HashMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, Instant};

use nix::unistd::{Pid, getpgid};
use procfs::process::{FDTarget, MMapPath, Process, Status, all_processes};
use walkdir::WalkDir;

use crate::config::Limits;
use crate::model::Limit;

const INTERVAL: Duration = Duration::from_millis(50);
/// Files are looked at on every so many turns.
const FILE_TURNS: u32 = 10;
const MOST_THREADS: u64 = 2048;
const MOST_FILES: u64 = 20_000;

pub(super) struct Watchdog<'a> {
    group: Pid,
    scratch: &'a Path,
    limits: &'a Limits,
    last_look: Instant,
    turns: u32,
}

impl<'a> Watchdog<'a> {
    pub(crate) fn new(group: Pid, scratch: &'a Path, limits: &'a Limits) -> Self {
        Self { group, scratch, limits, last_look: Instant::now(), turns: 0 }
    }

    pub(crate) fn exceeded(&mut self) -> Option<Limit> {
        if self.last_look.elapsed() < INTERVAL {
            return None;
        }
        self.last_look = Instant::now();
        self.turns += 1;
        let members = self.members();
        let total = |field: fn(&Status) -> u64| members.iter().map(|(_, status)| field(status)).sum::<u64>();
        let is_over = |bytes: u64| bytes >> 20 > self.limits.memory_mb;
        if members.len() as u64 > self.limits.processes || total(|status| status.threads) > MOST_THREADS {
            return Some(Limit::Processes);
        } else if is_over(total(resident)) && is_over(members.iter().map(own_share).sum()) {
            return Some(Limit::Memory);
        } else if !self.turns.is_multiple_of(FILE_TURNS) {
            return None;
        }
        let nameless: HashMap<_, _> = members.iter().flat_map(|(process, _)| nameless_files(process)).collect();
        let bytes = |in_memory| nameless.values().filter(|file| file.in_memory == in_memory).map(|it| it.bytes).sum();
        match is_over(bytes(true)) {
            true => Some(Limit::Memory),
            false => self.fills_disk(bytes(false)).then_some(Limit::Disk),
        }
    }

    /// The processes of the group, which the sandbox lets none leave.
    fn members(&self) -> Vec<(Process, Status)> {
        let all = all_processes().into_iter().flatten().flatten();
        all.filter(|process| getpgid(Some(Pid::from_raw(process.pid))) == Ok(self.group))
            .take(self.limits.processes as usize + 1)
            .filter_map(|process| process.status().ok().map(|status| (process, status)))
            .collect()
    }

    fn fills_disk(&self, mut bytes: u64) -> bool {
        let files = WalkDir::new(self.scratch).into_iter().flatten().filter_map(|entry| entry.metadata().ok());
        (0..).zip(files).any(|(count, file)| {
            bytes += file.blocks() * 512;
            count > MOST_FILES || bytes >> 20 > self.limits.disk_mb
        })
    }
}

struct Nameless {
    in_memory: bool,
    bytes: u64,
}

/// By inode, the unlinked files and the memory files that a process keeps alive. One that is only mapped
/// counts with the mapping's length, since its size takes a capability to read.
fn nameless_files(process: &Process) -> Vec<((bool, u64), Nameless)> {
    let file = |in_memory, inode, bytes| ((in_memory, inode), Nameless { in_memory, bytes });
    let mapped = process.maps().into_iter().flatten().filter_map(|map| {
        let MMapPath::Path(path) = &map.pathname else { return None };
        let path = path.to_str()?.strip_suffix(" (deleted)").filter(|path| *path != "/dev/zero")?;
        // A private mapping may be a library that an upgrade has replaced.
        let is_own = map.perms.contains(procfs::process::MMPermissions::SHARED);
        is_own.then(|| file(path.starts_with("/memfd:"), map.inode, map.address.1 - map.address.0))
    });
    let open = process.fd().into_iter().flatten().flatten().filter_map(|open| {
        let about = fs::metadata(format!("/proc/{}/fd/{}", process.pid, open.fd)).ok()?;
        let in_memory = matches!(open.target, FDTarget::MemFD(_));
        (about.is_file() && about.nlink() == 0).then(|| file(in_memory, about.ino(), about.blocks() * 512))
    });
    mapped.chain(open).collect()
}

fn resident(status: &Status) -> u64 {
    (status.rssanon.unwrap_or(0) + status.rssshmem.unwrap_or(0)) << 10
}

/// A process's bytes, with the pages that forks share counted once. This is slow to read.
fn own_share((process, status): &(Process, Status)) -> u64 {
    let shares = || {
        let sums = process.smaps_rollup().ok()?.memory_map_rollup.into_iter().next()?.extension.map;
        Some(sums.get("Pss_Anon")? + sums.get("Pss_Shmem")?)
    };
    shares().unwrap_or_else(|| resident(status))
}
