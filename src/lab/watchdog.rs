//! The limits that rlimits cannot hold: they count one process, or exempt root.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, Instant};

use nix::unistd::{Pid, getpgid};

use crate::config::Limits;
use crate::model::Limit;

const INTERVAL: Duration = Duration::from_millis(50);
/// The disk is looked at on every so many turns.
const DISK_TURNS: u32 = 10;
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
        let total = |field: &str| members.iter().map(|(_, status)| number(status, field)).sum::<u64>();
        let is_over = |kilobytes: u64| kilobytes >> 10 > self.limits.memory_mb;
        if members.len() as u64 > self.limits.processes || total("Threads:") > MOST_THREADS {
            Some(Limit::Processes)
        } else if is_over(total("RssAnon:") + total("RssShmem:")) && is_over(members.iter().map(own_share).sum()) {
            Some(Limit::Memory)
        } else {
            (self.turns.is_multiple_of(DISK_TURNS) && self.fills_disk()).then_some(Limit::Disk)
        }
    }

    /// The status file of each process in the group, which the sandbox lets none leave.
    fn members(&self) -> Vec<(i32, String)> {
        let pids = fs::read_dir("/proc")
            .into_iter()
            .flatten()
            .filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
        pids.filter(|pid| getpgid(Some(Pid::from_raw(*pid))) == Ok(self.group))
            .take(self.limits.processes as usize + 1)
            .filter_map(|pid| Some((pid, fs::read_to_string(format!("/proc/{pid}/status")).ok()?)))
            .collect()
    }

    fn fills_disk(&self) -> bool {
        let (mut files, mut bytes) = (0, 0);
        let mut folders = vec![self.scratch.to_owned()];
        while let Some(folder) = folders.pop() {
            for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
                let Ok(metadata) = entry.metadata() else { continue };
                files += 1;
                bytes += metadata.blocks() * 512;
                if files > MOST_FILES || bytes >> 20 > self.limits.disk_mb {
                    return true;
                }
                folders.extend(metadata.is_dir().then(|| entry.path()));
            }
        }
        false
    }
}

/// A process's kilobytes, with the pages that forks share counted once. This is slow to read.
fn own_share((pid, status): &(i32, String)) -> u64 {
    match fs::read_to_string(format!("/proc/{pid}/smaps_rollup")) {
        Ok(shares) if shares.contains("Pss_Anon:") => number(&shares, "Pss_Anon:") + number(&shares, "Pss_Shmem:"),
        _ => number(status, "RssAnon:") + number(status, "RssShmem:"),
    }
}

fn number(status: &str, field: &str) -> u64 {
    let line = status.lines().find_map(|line| line.strip_prefix(field));
    line.and_then(|rest| rest.split_whitespace().next()?.parse().ok()).unwrap_or(0)
}
