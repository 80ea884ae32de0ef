//! Who may run now, and on which device.

use std::fmt;
use std::str::FromStr;
use std::sync::{Condvar, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use anyhow::{Result, bail};

use crate::{interrupt, pattern};

/// A device that fails this many health checks in a row is given up.
const MOST_STRIKES: u32 = 3;

/// An accelerator, by the framework's own name for it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Device {
    pub kind: String,
    pub index: usize,
}

impl FromStr for Device {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let name = name.to_lowercase();
        let parts = pattern!(r"^/?(?:device:)?([a-z][a-z0-9_]*)(?::(\d{1,4}))?$").captures(&name);
        let parts = parts.ok_or("expected a device name such as cuda, cuda:1, GPU:0 or xpu")?;
        let kind = if &parts[1] == "gpu" { "cuda" } else { &parts[1] };
        Ok(Self {
            kind: kind.to_owned(),
            index: parts.get(2).and_then(|index| index.as_str().parse().ok()).unwrap_or(0),
        })
    }
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.kind, self.index)
    }
}

impl Device {
    /// The variable that makes this the only device of its kind that a child sees, so that a
    /// script's plain `cuda` means this one.
    pub(super) fn visibility(&self) -> Option<(&'static str, String)> {
        let name = match self.kind.as_str() {
            "cuda" => "CUDA_VISIBLE_DEVICES",
            "xpu" => "ZE_AFFINITY_MASK",
            _ => return None,
        };
        let allowed = std::env::var(name).ok();
        let own = allowed.as_deref().map(|allowed| allowed.split(',').nth(self.index).unwrap_or("").to_owned());
        Some((name, own.unwrap_or_else(|| self.index.to_string())))
    }

    /// The driver's version, where the kernel tells it.
    pub(crate) fn driver(&self) -> Option<String> {
        let module = if self.kind == "cuda" { "nvidia" } else { &self.kind };
        Some(std::fs::read_to_string(format!("/sys/module/{module}/version")).ok()?.trim().to_owned())
    }
}

pub(super) struct Pool {
    size: usize,
    devices: Vec<Option<Device>>,
    per_device: usize,
    /// How long a device that failed its check is left alone.
    rest: Duration,
    states: Mutex<Vec<State>>,
    changed: Condvar,
}

#[derive(Clone, Default)]
struct State {
    running: usize,
    /// Those of the running jobs that use the device.
    computing: usize,
    /// Since when it is due for a health check.
    suspect: Option<Instant>,
    checking: bool,
    strikes: u32,
    /// Why it last failed its check.
    fault: String,
}

pub(super) struct Lease<'p> {
    pool: &'p Pool,
    at: usize,
    computes: bool,
}

impl Pool {
    pub(crate) fn new(workers: usize, devices: &[Device], per_device: usize) -> Self {
        let (devices, per_device) = match devices {
            [] => (vec![None], workers),
            _ => (devices.iter().cloned().map(Some).collect(), per_device),
        };
        let unchecked =
            |device: &Option<Device>| State { suspect: device.as_ref().map(|_| Instant::now()), ..State::default() };
        Self {
            size: workers.max(1),
            states: Mutex::new(devices.iter().map(unchecked).collect()),
            per_device: per_device.max(1),
            rest: Duration::from_secs(5),
            changed: Condvar::new(),
            devices,
        }
    }

    pub(crate) fn size(&self) -> usize {
        self.size
    }

    fn states(&self) -> MutexGuard<'_, Vec<State>> {
        self.states.lock().expect("no holder panics")
    }

    /// Waits for a free worker on the least busy healthy device. A job that `computes` there also waits for its share.
    pub(crate) fn lease(&self, computes: bool, check: &dyn Fn(&Device) -> Result<()>) -> Result<Lease<'_>> {
        let mut states = self.states();
        loop {
            interrupt::check()?;
            if states.iter().all(|state| state.strikes == MOST_STRIKES) {
                let faults: Vec<&str> = states.iter().map(|state| &*state.fault).collect();
                bail!("no device passes its health check: {}", faults.join("; "));
            }
            let due = |state: &State| {
                !state.checking && state.strikes < MOST_STRIKES && state.suspect.is_some_and(|at| at <= Instant::now())
            };
            if let Some(at) = states.iter().position(due) {
                states[at].checking = true;
                drop(states);
                let fault = |device| check(device).err().map(|error| format!("{device}: {error:#}"));
                let fault = self.devices[at].as_ref().and_then(fault);
                let healthy = fault.is_none();
                states = self.states();
                let state = &mut states[at];
                state.checking = false;
                state.strikes = if healthy { 0 } else { state.strikes + 1 };
                state.suspect = (!healthy).then(|| Instant::now() + self.rest);
                state.fault = fault.unwrap_or_default();
                if state.strikes == MOST_STRIKES {
                    tracing::warn!("giving up {}", state.fault);
                }
                continue;
            }
            let free = (0..states.len())
                .filter(|at| states[*at].suspect.is_none() && (!computes || states[*at].computing < self.per_device));
            let has_room = states.iter().map(|state| state.running).sum::<usize>() < self.size;
            if let Some(at) = free.min_by_key(|at| states[*at].computing).filter(|_| has_room) {
                states[at].running += 1;
                states[at].computing += usize::from(computes);
                return Ok(Lease { pool: self, at, computes });
            }
            states = self.changed.wait_timeout(states, Duration::from_millis(100)).expect("no holder panics").0;
        }
    }
}

impl Lease<'_> {
    pub(crate) fn device(&self) -> Option<&Device> {
        self.pool.devices[self.at].as_ref()
    }

    /// Has the device checked before it takes another job.
    pub(crate) fn suspect(&self) {
        if self.device().is_some() {
            self.pool.states()[self.at].suspect.get_or_insert_with(Instant::now);
        }
    }
}

impl Drop for Lease<'_> {
    fn drop(&mut self) {
        let state = &mut self.pool.states()[self.at];
        (state.running, state.computing) = (state.running - 1, state.computing - usize::from(self.computes));
        self.pool.changed.notify_all();
    }
}

/// Maps on `threads` threads, in order, and stops at the first error. These threads mostly wait for
/// children, so calls may nest: the pool alone bounds the work.
pub(crate) fn parallel_map<T: Send, R: Send>(
    items: impl IntoIterator<Item = T, IntoIter: Send>,
    threads: usize,
    work: impl Fn(T) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    let queue = Mutex::new(Some(items.into_iter().enumerate()));
    let lock = || queue.lock().expect("no holder panics");
    let next = || lock().as_mut()?.next();
    let drain = || {
        let attempt = |(at, item)| Ok((at, work(item).inspect_err(|_| *lock() = None)?));
        std::iter::from_fn(next).map(attempt).collect::<Result<Vec<_>>>()
    };
    let parts: Result<Vec<_>> = std::thread::scope(|scope| {
        let handles: Vec<_> = (0..threads.max(1)).map(|_| scope.spawn(drain)).collect();
        handles
            .into_iter()
            .map(|handle| handle.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
            .collect()
    });
    let mut results: Vec<_> = parts?.into_iter().flatten().collect();
    results.sort_by_key(|(at, _)| *at);
    Ok(results.into_iter().map(|(_, result)| result).collect())
}

/// Both results, each worked out on a thread of its own.
pub(crate) fn side_by_side<A: Send, B>(first: impl FnOnce() -> A + Send, second: impl FnOnce() -> B) -> (A, B) {
    std::thread::scope(|scope| {
        let first = scope.spawn(first);
        let second = second();
        (first.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)), second)
    })
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    fn passes(is_healthy: bool) -> Result<()> {
        if is_healthy { Ok(()) } else { bail!("no driver") }
    }

    fn two_gpus() -> Pool {
        let devices = ["cuda:0".parse().unwrap(), "/GPU:1".parse().unwrap()];
        Pool { rest: Duration::ZERO, ..Pool::new(8, &devices, 2) }
    }

    #[test]
    fn workers_spread_over_devices_up_to_the_limit_for_each() {
        let pool = two_gpus();
        let leases: Vec<_> = (0..4).map(|_| pool.lease(true, &|_| Ok(())).unwrap()).collect();
        let indexes: Vec<_> = leases.iter().map(|lease| lease.device().unwrap().index).collect();
        assert_eq!(indexes, [0, 1, 0, 1]);
        assert!(pool.lease(false, &|_| Ok(())).is_ok(), "a job for the CPU does not wait for them");
    }

    #[test]
    fn a_poisoned_device_is_used_again_once_it_recovers() {
        let pool = two_gpus();
        pool.lease(true, &|_| Ok(())).unwrap().suspect();
        let checks = Cell::new(0);
        let lease = pool.lease(true, &|_| passes(checks.replace(checks.get() + 1) > 0)).unwrap();
        assert_eq!((lease.device().unwrap().index, checks.get()), (0, 2));
    }

    #[test]
    fn a_hung_device_is_given_up_and_the_last_one_is_an_error() {
        let pool = two_gpus();
        let lease = pool.lease(true, &|device| passes(device.index == 1)).unwrap();
        assert_eq!(lease.device().unwrap().index, 1);
        lease.suspect();
        let error = pool.lease(true, &|_| passes(false)).err().unwrap();
        assert_eq!(error.to_string(), "no device passes its health check: cuda:0: no driver; cuda:1: no driver");
    }
}
