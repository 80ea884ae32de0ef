//! One job in one child: start it, confine it, listen to it, and stop it at a limit.

use std::collections::BTreeMap;
use std::fs;
use std::io::{BufWriter, PipeReader, Read, Write};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use nix::poll::{PollFd, PollFlags, poll};
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;

use super::native::{Function, Probes};
use super::protocol::{Event, Job};
use super::sandbox::Ruleset;
use super::server::Server;
use super::{Device, Lab, watchdog};
use crate::interrupt;
use crate::model::{Exception, Limit, Outcome, Settings};

const TICK: Duration = Duration::from_millis(50);
const KEPT_OUTPUT_BYTES: usize = 32 << 10;
/// A catalogue, with its docstrings, is the largest honest answer.
const MOST_EVENT_BYTES: usize = 256 << 20;
/// A process that waits inside a GPU driver may not die when killed.
const TIME_TO_DIE: Duration = Duration::from_secs(10);

#[derive(Debug, Default)]
pub(crate) struct Run {
    pub events: Vec<Event>,
    /// The end of standard output.
    pub output: String,
    /// The end of standard error, from the start of the last snippet.
    pub log: String,
    /// The exit status, or minus the signal.
    pub status: i32,
    pub stopped: Option<Limit>,
    pub cpu_seconds: f64,
    /// The native functions that each traced snippet entered.
    pub traces: Vec<Vec<Function>>,
}

impl Run {
    pub(crate) fn outcome(&self) -> Outcome {
        match (self.stopped, self.status, self.events.iter().rfind(|event| matches!(event, Event::Done(_)))) {
            (Some(limit), ..) => Outcome::Stopped(limit),
            (_, ..0, _) => Outcome::Killed { signal: -self.status, log: self.log.clone() },
            (_, 0, Some(Event::Done(Some(exception)))) => raised(exception),
            (_, 0, _) => Outcome::Returned,
            _ => Outcome::Exited(self.status),
        }
    }
}

pub(super) fn raised(exception: &Exception) -> Outcome {
    match exception.name.as_str() {
        "SystemExit" => Outcome::Exited(exception.message.parse().unwrap_or(1)),
        _ => Outcome::Raised(exception.clone()),
    }
}

pub(super) fn run(
    lab: &Lab,
    server: &Server,
    job: &Job,
    threads: &Settings,
    device: Option<&Device>,
    time: Duration,
    probes: Option<&Probes>,
) -> Result<Run> {
    interrupt::check()?;
    let scratch = tempfile::Builder::new().prefix("run-").tempdir_in(lab.folder.path())?;
    fs::create_dir(scratch.path().join("shm"))?;
    if let Job::Cases { cases, .. } = job {
        let mut file = BufWriter::with_capacity(64 << 10, fs::File::create(scratch.path().join("cases"))?);
        cases.iter().try_for_each(|case| writeln!(file, "{case}"))?;
        file.flush()?;
    }
    let (mut channel, their_channel) = UnixStream::pair()?;
    let ((status, status_end), (stdout, stdout_end), (stderr, stderr_end)) =
        (std::io::pipe()?, std::io::pipe()?, std::io::pipe()?);
    let mut theirs: Vec<OwnedFd> = vec![status_end.into(), stdout_end.into(), stderr_end.into(), their_channel.into()];
    let mut ruleset = lab
        .sandbox
        .as_ref()
        .map(|sandbox| sandbox.ruleset(scratch.path(), &server.imports, &server.compiler_cache))
        .transpose()?;
    theirs.extend(ruleset.as_ref().map(Ruleset::descriptor).transpose()?);
    server.fork(&theirs.iter().map(AsRawFd::as_raw_fd).collect::<Vec<_>>())?;
    drop(theirs);

    channel.set_read_timeout(Some(Duration::from_secs(60)))?;
    channel.set_write_timeout(Some(Duration::from_secs(60)))?;
    let mut greeting = [0; 64];
    let length = channel.read(&mut greeting).context("the fork server does not answer")?;
    let Ok(Event::Forked(pid)) = serde_json::from_slice(&greeting[..length]) else {
        bail!("the fork server could not fork")
    };
    let mut child = Child { pid: Pid::from_raw(pid), ended: false };

    if let (Some(ruleset), Some(_)) = (&mut ruleset, device) {
        ruleset.allow_thread_names(pid)?;
    }
    // Only our own calls share the kernels that a device compiles on first use. A script could plant one there.
    let kernels = lab.folder.path().join("kernels");
    let shares_kernels = matches!(job, Job::Cases { device_share: Some(_), .. });
    if shares_kernels {
        fs::create_dir_all(&kernels)?;
        ruleset.as_mut().map(|ruleset| ruleset.allow_writing(&kernels)).transpose()?;
    }
    let tracer = probes.map(|probes| probes.attach(child.pid)).transpose()?;
    let limits = &lab.options.limits;
    let plan = match &lab.sandbox {
        Some(sandbox) => sandbox.plan(pid, scratch.path(), limits, matches!(job, Job::Fresh { .. }))?,
        None => Vec::new(),
    };
    let mut environment = environment(lab, scratch.path(), device);
    environment.extend(threads.clone());
    let caches = ["PYTORCH_KERNEL_CACHE_PATH", "CUDA_CACHE_PATH"].into_iter().filter(|_| shares_kernels);
    environment.extend(caches.map(|name| (name.to_owned(), kernels.display().to_string())));
    let order = serde_json::json!({
        "environment": environment, "folder": scratch.path(), "plan": plan, "job": job,
        "device": device.map(|device| &device.kind),
    });
    channel.write_all(format!("{order}\n").as_bytes()).context("the worker did not take its job")?;

    let streams = [PipeReader::from(OwnedFd::from(channel)), stdout, stderr, status];
    let mut run = listen(lab, job, &mut child, streams, scratch.path(), time)?;
    if let Some(tracer) = tracer.filter(|_| child.ended) {
        run.traces = tracer.finish()?;
    }
    if !matches!(run.events.first(), Some(Event::Confined(()))) && run.stopped.is_none() {
        bail!("cannot enter the sandbox: {}", run.log.trim().lines().last().unwrap_or("the worker died"));
    }
    Ok(run)
}

fn environment(lab: &Lab, scratch: &Path, device: Option<&Device>) -> BTreeMap<String, String> {
    let folders =
        ["HOME", "TMPDIR", "TORCHINDUCTOR_CACHE_DIR"].map(|name| (name.to_owned(), scratch.display().to_string()));
    let visible = device.map_or(Some(("CUDA_VISIBLE_DEVICES", String::new())), Device::visibility);
    let mut environment = BTreeMap::from(folders);
    environment.extend(visible.map(|(name, value)| (name.to_owned(), value)));
    // A new interpreter needs the user's module path, and not the worker.
    environment.insert("PYTHONPATH".into(), lab.release.python_path.clone());
    environment
}

/// Kills the child's process group unless the server has already done so.
struct Child {
    pid: Pid,
    ended: bool,
}

impl Child {
    fn kill(&self) {
        if !self.ended {
            let _ = killpg(self.pid, Signal::SIGKILL);
        }
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        self.kill();
    }
}

const EVENTS: usize = 0;
const STDOUT: usize = 1;
const STDERR: usize = 2;
const STATUS: usize = 3;

fn listen(
    lab: &Lab,
    job: &Job,
    child: &mut Child,
    streams: [PipeReader; 4],
    scratch: &Path,
    time: Duration,
) -> Result<Run> {
    let limits = &lab.options.limits;
    let mut streams = streams.map(Some);
    let mut received: [Vec<u8>; 4] = Default::default();
    let mut totals = [0usize; 4];
    let mut run = Run::default();
    let mut deadline = Instant::now() + time;
    let mut watchdog = watchdog::Watchdog::new(child.pid, scratch, limits);
    let mut snippets = 0..if let Job::Batch { snippets, .. } = job { snippets.len() } else { 0 };
    let mut buffer = vec![0; 64 << 10];
    loop {
        interrupt::check()?;
        let ready = readable(&streams, if child.ended { Duration::ZERO } else { TICK });
        for at in ready.iter().copied() {
            let length = streams[at].as_mut().and_then(|stream| stream.read(&mut buffer).ok()).unwrap_or(0);
            if length == 0 {
                streams[at] = None;
            }
            totals[at] += length;
            received[at].extend(&buffer[..length]);
            if at != EVENTS && received[at].len() > 2 * KEPT_OUTPUT_BYTES {
                received[at].drain(..received[at].len() - KEPT_OUTPUT_BYTES);
            } else if at == EVENTS && buffer[..length].contains(&b'\n') {
                for event in take_events(&mut received[EVENTS]) {
                    // Only the next snippet renews the time, so a forged start gains little.
                    if matches!(event, Event::Start(index) if snippets.contains(&index)) && run.stopped.is_none() {
                        snippets.next();
                        deadline = Instant::now() + time;
                    }
                    if matches!((&event, job), (Event::Reply(..), Job::Cases { .. })) && run.stopped.is_none() {
                        deadline = Instant::now() + time;
                    }
                    run.events.push(event);
                }
                if matches!(job, Job::Cases { .. }) && length < buffer.len() / 4 {
                    // Waking for each reply would cost as much as the call.
                    std::thread::sleep(Duration::from_millis(2));
                }
            }
        }
        if streams[STATUS].is_none() && !child.ended {
            if received[STATUS].is_empty() {
                bail!("the fork server died");
            }
            child.ended = true;
            deadline = Instant::now() + TIME_TO_DIE;
        }
        let late = Instant::now() > deadline;
        if (child.ended && ready.is_empty()) || (late && (child.ended || run.stopped.is_some())) {
            break;
        }
        if run.stopped.is_none() && !child.ended {
            let flooded = totals[STDOUT] + totals[STDERR] > (limits.output_mb as usize) << 20
                || totals[EVENTS] > MOST_EVENT_BYTES;
            run.stopped =
                late.then_some(Limit::Time).or(flooded.then_some(Limit::Output)).or_else(|| watchdog.exceeded());
            if run.stopped.is_some() {
                child.kill();
                deadline = Instant::now() + TIME_TO_DIE;
            }
        }
    }
    let [_, output, log, status] = received.map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    let (status, cpu_seconds) = status.split_once(' ').unwrap_or_default();
    run.cpu_seconds = cpu_seconds.parse().unwrap_or(0.0);
    run.status = status.parse().unwrap_or(-(Signal::SIGKILL as i32));
    run.output = output;
    run.log = log.rsplit('\x1e').next().unwrap_or("").to_owned();
    Ok(run)
}

fn readable(streams: &[Option<PipeReader>; 4], wait: Duration) -> Vec<usize> {
    let (open, mut fds): (Vec<usize>, Vec<PollFd>) = (streams.iter().enumerate())
        .filter_map(|(at, stream)| Some((at, PollFd::new(stream.as_ref()?.as_fd(), PollFlags::POLLIN))))
        .unzip();
    let _ = poll(&mut fds, wait.as_millis() as u16);
    open.into_iter().zip(fds).filter(|(_, fd)| fd.any() == Some(true)).map(|(at, _)| at).collect()
}

/// Removes the whole lines from `bytes`. One that is no event came from the script, and is dropped.
fn take_events(bytes: &mut Vec<u8>) -> Vec<Event> {
    let end = bytes.iter().rposition(|byte| *byte == b'\n').map_or(0, |at| at + 1);
    let parse = |line: &[u8]| {
        // An unreadable call must still be left, or the calls around it would seem to be in flight.
        let unreadable = line.starts_with(b"{\"enter\"").then_some(Event::Enter { site: Some(usize::MAX), call: None });
        serde_json::from_slice(line).ok().or(unreadable)
    };
    let events = bytes[..end].split(|byte| *byte == b'\n').filter_map(parse).collect();
    bytes.drain(..end);
    events
}
