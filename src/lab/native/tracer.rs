//! One-shot breakpoints on function entries, by ptrace.
//!
//! The child raises SIGUSR1 before a call and SIGUSR2 after it. A breakpoint is lifted when it is
//! hit, so a loop costs one stop, and it is put back at the next SIGUSR1.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::mpsc;
use std::thread::JoinHandle;

use anyhow::{Context, Result, anyhow};
use nix::errno::Errno;
use nix::sys::ptrace::{self, Options};
use nix::sys::signal::Signal;
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::Pid;

use super::{Function, Probes};

const BREAKPOINT: u8 = 0xcc;
/// Where the instruction pointer is among a thread's registers on x86-64.
const INSTRUCTION_POINTER: ptrace::AddressType = (16 * 8) as _;

type Traces = Vec<Vec<Function>>;

pub(crate) struct Tracer(JoinHandle<Result<Traces>>);

impl Tracer {
    /// `process` must still have a single thread.
    pub(super) fn attach(probes: Probes, process: Pid) -> Result<Self> {
        let (attached, outcome) = mpsc::channel();
        // Only the thread that attached may trace.
        let thread = std::thread::spawn(move || {
            let seized = ptrace::seize(process, Options::PTRACE_O_TRACECLONE | Options::PTRACE_O_EXITKILL);
            attached.send(seized)?;
            seized?;
            Session::open(&probes, process)?.follow()
        });
        outcome
            .recv()?
            .context("cannot trace native code, since ptrace is refused; allow it, or set `index.context: operator`")?;
        Ok(Self(thread))
    }

    /// The functions entered between each pair of signals, once the process has ended.
    pub(crate) fn finish(self) -> Result<Traces> {
        self.0.join().map_err(|_| anyhow!("the tracer panicked"))?
    }
}

struct Session<'p> {
    probes: &'p Probes,
    memory: File,
    /// Where each library is loaded, if it is.
    bases: Vec<Option<u64>>,
    /// The entries that have no breakpoint now.
    lifted: Vec<usize>,
    traces: Traces,
    is_collecting: bool,
}

impl<'p> Session<'p> {
    fn open(probes: &'p Probes, process: Pid) -> Result<Self> {
        let maps = procfs::process::Process::new(process.as_raw())?.maps()?;
        let base = |path: &std::path::Path| {
            let wanted = procfs::process::MMapPath::Path(path.to_owned());
            maps.iter().find(|map| map.pathname == wanted).map(|map| map.address.0)
        };
        Ok(Self {
            probes,
            memory: File::options().read(true).write(true).open(format!("/proc/{process}/mem"))?,
            bases: probes.libraries.iter().map(|library| base(&library.path)).collect(),
            lifted: (0..probes.entries.len()).collect(),
            traces: Vec::new(),
            is_collecting: false,
        })
    }

    fn follow(mut self) -> Result<Traces> {
        loop {
            let (thread, forwarded) = match waitpid(None, Some(WaitPidFlag::__WALL | WaitPidFlag::__WNOTHREAD)) {
                Err(Errno::ECHILD) => return Ok(self.traces),
                Ok(WaitStatus::Stopped(thread, Signal::SIGTRAP)) if self.hit(thread).is_some() => (thread, None),
                Ok(WaitStatus::Stopped(thread, marker @ (Signal::SIGUSR1 | Signal::SIGUSR2))) => {
                    self.is_collecting = marker == Signal::SIGUSR1;
                    if self.is_collecting {
                        self.traces.push(Vec::new());
                        std::mem::take(&mut self.lifted).into_iter().for_each(|entry| self.write(entry, BREAKPOINT));
                    }
                    (thread, None)
                }
                Ok(WaitStatus::Stopped(thread, signal)) => (thread, Some(signal)),
                Ok(WaitStatus::PtraceEvent(thread, ..)) => (thread, None),
                _ => continue,
            };
            // The thread may have been killed meanwhile.
            let _ = ptrace::cont(thread, forwarded);
        }
    }

    fn write(&self, entry: usize, byte: u8) {
        let (Function(library, address), _) = self.probes.entries[entry];
        if let Some(base) = self.bases[usize::from(library)] {
            let _ = self.memory.write_at(&[byte], base + address);
        }
    }

    /// Lifts the breakpoint that stopped `thread` and steps it back, if the breakpoint is ours.
    fn hit(&mut self, thread: Pid) -> Option<()> {
        let address = (ptrace::read_user(thread, INSTRUCTION_POINTER).ok()? as u64).checked_sub(1)?;
        let entries = &self.probes.entries;
        let entry = self.bases.iter().enumerate().find_map(|(library, base)| {
            let function = Function(library as u8, address.checked_sub((*base)?)?);
            entries.binary_search_by_key(&function, |(function, _)| *function).ok()
        })?;
        let (function, byte) = entries[entry];
        self.write(entry, byte);
        self.lifted.push(entry);
        if let Some(trace) = self.traces.last_mut().filter(|_| self.is_collecting) {
            trace.push(function);
        }
        ptrace::write_user(thread, INSTRUCTION_POINTER, address as _).ok()
    }
}
