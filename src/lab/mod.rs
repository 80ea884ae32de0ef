//! Everything that runs Python: environments, the sandbox, fork servers and the pool.

mod batch;
pub(crate) mod cache;
mod cases;
pub(crate) mod checkup;
mod environment;
pub(crate) mod native;
mod packages;
mod pool;
pub(crate) mod protocol;
mod release;
mod run;
pub(crate) mod sandbox;
mod server;
mod trials;
mod uv;
mod watchdog;
mod workspace;

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, RwLock};
use std::time::Duration;

use anyhow::{Context, Result};
use nix::time::{ClockId, clock_gettime};

pub(crate) use batch::{Batch, Ran};
pub(crate) use cases::CaseRun;
pub(crate) use environment::{Source, for_devices, package_of, versions};
pub(crate) use pool::{Device, parallel_map, side_by_side};
pub(crate) use release::Release;
pub(crate) use run::Run;
pub(crate) use server::Plugins;
pub(crate) use trials::{Purpose, snippet};

use crate::config::{Config, Limits};
use crate::model::{Limit, Outcome, Settings};
use crate::pattern;
use pool::Pool;
use protocol::Job;
use sandbox::Sandbox;
use server::Server;
use workspace::Workspace;

/// Each holds an imported framework, which takes about half a gigabyte.
const MOST_SERVERS: usize = 5;
/// Tells a fork server to compile once, so that its children need not start the compiler.
const WARM_COMPILER: &str = "KINFUZZ_COMPILE";
/// Tells a fork server to import no plugin.
pub(crate) const STOCK: &str = "KINFUZZ_STOCK";
/// These take effect in a child, so they need no server of their own.
const THREAD_COUNTS: [&str; 5] =
    ["OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "TF_NUM_INTRAOP_THREADS", "MKL_DYNAMIC"];

#[derive(Debug, Clone, Default)]
pub(crate) struct Options {
    pub limits: Limits,
    /// `None` is one for each core.
    pub workers: Option<usize>,
    pub devices: Vec<Device>,
    pub workers_per_device: usize,
    /// Modules to import after the framework, such as a vendor's back end.
    pub plugins: Vec<String>,
    /// More paths that scripts may read.
    pub readable: Vec<PathBuf>,
    pub no_sandbox: bool,
    /// The size that the cache is kept to.
    pub cache_bytes: Option<u64>,
    /// Confine as a kernel before Linux 6.12 must, for the tests.
    pub without_signal_scope: bool,
}

impl Options {
    pub(crate) fn of(config: &Config, devices: Vec<Device>) -> Self {
        Self {
            limits: config.limits.clone(),
            workers: config.workers.map(usize::from),
            devices: devices.into_iter().filter(|device| device.kind != "cpu").collect(),
            workers_per_device: config.workers_per_device.map_or(2, usize::from),
            readable: config.sandbox.readable.clone(),
            cache_bytes: Some(config.cache.max_mb.saturating_mul(1 << 20)),
            ..Self::default()
        }
    }
}

/// Locked while its server starts, so that jobs for other servers go on.
type Slot = Arc<Mutex<Option<Arc<Server>>>>;

pub(crate) struct Lab {
    pub release: Release,
    pub options: Options,
    sandbox: Option<Sandbox>,
    pool: Pool,
    /// Shared by running jobs, and held by a timed one alone.
    machine: RwLock<()>,
    symbols: native::Symbols,
    /// What the children that have ended took.
    cpu_seconds: Mutex<f64>,
    /// The most recently used comes last.
    servers: Mutex<Vec<(Settings, Slot)>>,
    /// Declared last, so that it is removed after the servers have gone.
    folder: Workspace,
}

impl Lab {
    pub(crate) fn open(release: Release, options: Options) -> Result<Self> {
        options.cache_bytes.map(cache::trim).transpose()?;
        let folder = Workspace::new()?;
        if options.devices.iter().any(|device| device.kind == "cuda") {
            release.make_cuda_nodes();
        }
        let mut readable = release.readable();
        readable.whole.push(folder.path().join("worker"));
        readable.visible.extend(options.readable.iter().cloned());
        let sandbox = (!options.no_sandbox).then(|| Sandbox::new(&readable, &options)).transpose()?;
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let pool = Pool::new(options.workers.unwrap_or(cores), &options.devices, options.workers_per_device);
        Ok(Self {
            release,
            options,
            sandbox,
            pool,
            machine: RwLock::default(),
            symbols: native::Symbols::default(),
            cpu_seconds: Mutex::default(),
            servers: Mutex::default(),
            folder,
        })
    }

    /// The accelerator that `script` computes on, if this lab has one. torch uses one only where it is named.
    /// TensorFlow also does where nothing is put on the CPU, unless it is one of XLA's.
    pub(crate) fn device_of(&self, script: &str) -> Option<&Device> {
        let is_used = |device: &&Device| {
            let mut words = script.split(|c: char| !c.is_alphanumeric() && c != '_');
            match self.release.framework.profile().places_by_itself {
                false => words.any(|word| word == device.kind),
                true => {
                    let is_default = !device.kind.starts_with("xla_") && !pattern!(r"(?i)[/:]cpu:0").is_match(script);
                    is_default || words.any(|word| word.to_lowercase().replace("gpu", "cuda") == device.kind)
                }
            }
        };
        self.options.devices.first().filter(is_used)
    }

    pub(crate) fn plugins(&self) -> Result<Plugins> {
        match self.options.plugins.is_empty() {
            true => Ok(Plugins::default()),
            false => Ok(self.server(&self.release.framework.settings())?.plugins.clone()),
        }
    }

    fn uses_device(&self, job: &Job) -> bool {
        match job {
            Job::Cases { device_share, .. } => device_share.is_some(),
            _ if self.options.devices.is_empty() => false,
            _ => serde_json::to_string(job).is_ok_and(|text| self.device_of(&text).is_some()),
        }
    }

    /// `settings`, for a job that compiles. The server warms its compiler outside the sandbox, so it does
    /// that only where no report has chosen a switch.
    pub(crate) fn for_compiling(&self, settings: &Settings) -> Settings {
        let mut settings = settings.clone();
        if self.release.framework.profile().compiles_slowly
            && settings.keys().all(|name| THREAD_COUNTS.contains(&name.as_str()))
        {
            settings.insert(WARM_COMPILER.into(), "1".into());
        }
        settings
    }

    /// Whether a script's own fork can raise a signal. Before Linux 6.12 the sandbox must refuse that, and
    /// such a fork's abort ends as a segfault.
    pub(crate) fn forks_can_abort(&self) -> bool {
        self.sandbox.as_ref().is_none_or(|sandbox| sandbox.scopes_signals)
    }

    /// How many jobs run at once.
    pub(crate) fn workers(&self) -> usize {
        self.pool.size()
    }

    /// The time that one script, or one snippet of a batch, may take.
    pub(crate) fn time_limit(&self, compiled: bool) -> Duration {
        let limits = &self.options.limits;
        Duration::from_secs(if compiled { limits.compiled_seconds } else { limits.seconds })
    }

    /// The CPU time of this process, of the children that have ended, and of forking them.
    pub(crate) fn cpu_seconds(&self) -> f64 {
        let own = clock_gettime(ClockId::CLOCK_PROCESS_CPUTIME_ID).map_or(Duration::ZERO, Duration::from);
        own.as_secs_f64() + *self.cpu_seconds.lock().expect("no holder panics")
    }

    /// Runs one job in a child of its own, once a worker is free.
    pub(crate) fn run(&self, job: &Job, settings: &Settings, time: Duration) -> Result<Run> {
        self.run_traced(job, settings, time, None, false)
    }

    /// As `run`, once every other job has ended. No other starts meanwhile.
    pub(crate) fn run_alone(&self, job: &Job, settings: &Settings, time: Duration) -> Result<Run> {
        self.run_traced(job, settings, time, None, true)
    }

    /// The function at an address in one of the release's own libraries.
    pub(crate) fn function_at(&self, library: &Path, address: u64) -> Option<String> {
        self.symbols.function_at(&self.release.folder, library, address)
    }

    fn run_traced(
        &self,
        job: &Job,
        settings: &Settings,
        time: Duration,
        probes: Option<&native::Probes>,
        alone: bool,
    ) -> Result<Run> {
        let (threads, at_import): (Settings, Settings) =
            settings.clone().into_iter().partition(|(name, _)| THREAD_COUNTS.contains(&name.as_str()));
        let server = self.server(&at_import)?;
        let _turn = if alone { (Some(self.machine.write()), None) } else { (None, Some(self.machine.read())) };
        let lease = self.pool.lease(self.uses_device(job), &|device| self.check_health(&server, device))?;
        let run = run::run(self, &server, job, &threads, lease.device(), time, probes)?;
        *self.cpu_seconds.lock().expect("no holder panics") += run.cpu_seconds;
        tracing::trace!(cpu_seconds = run.cpu_seconds, "a job ends");
        if run.status < 0 {
            tracing::debug!(outcome = %run.outcome(), log = run.log, "a child dies");
        }
        if matches!(run.outcome(), Outcome::Killed { .. } | Outcome::Stopped(Limit::Time)) || run.log.contains("CUDA") {
            lease.suspect();
        }
        Ok(run)
    }

    /// Makes a small computation on `device`, in a new process.
    fn check_health(&self, server: &Server, device: &Device) -> Result<()> {
        let job = Job::script((self.release.framework.profile().health_check)(&device.kind));
        let outcome =
            run::run(self, server, &job, &Settings::new(), Some(device), self.time_limit(false), None)?.outcome();
        anyhow::ensure!(outcome == Outcome::Returned, "{outcome}");
        Ok(())
    }

    fn server(&self, settings: &Settings) -> Result<Arc<Server>> {
        let slot = {
            let mut servers = self.servers.lock().expect("no holder panics");
            let known = servers.iter().position(|(known, _)| known == settings);
            let slot = known.map_or_else(Slot::default, |at| servers.remove(at).1);
            if servers.len() == MOST_SERVERS {
                servers.remove(0);
            }
            servers.push((settings.clone(), slot.clone()));
            slot
        };
        let mut slot = slot.lock().expect("no holder panics");
        match slot.as_ref().filter(|server| server.is_alive()) {
            Some(server) => Ok(server.clone()),
            None => Ok(slot.insert(Arc::new(Server::start(self, settings)?)).clone()),
        }
    }
}

/// The settings under which a framework computes on `count` threads, even on fewer cores.
pub(crate) fn threads(count: u64) -> Settings {
    let value = |name: &str| if name == "MKL_DYNAMIC" { "false".to_owned() } else { count.to_string() };
    THREAD_COUNTS.iter().map(|name| ((*name).to_owned(), value(name))).collect()
}

/// The CPU's maker and vector instructions.
pub(crate) fn processor() -> Option<String> {
    static PROCESSOR: std::sync::LazyLock<Option<String>> = std::sync::LazyLock::new(|| {
        let about = std::fs::read_to_string("/proc/cpuinfo").ok()?;
        let telling = pattern!(r"\b(GenuineIntel|AuthenticAMD|avx\w*|amx\w*|fma|f16c|asimd\w*|sve\w*|bf16)\b");
        let words = std::collections::BTreeSet::from_iter(telling.find_iter(&about).map(|word| word.as_str()));
        Some(Vec::from_iter(words).join(" "))
    });
    PROCESSOR.clone()
}

/// Waits for the lock that guards `path` against other processes. The kernel releases it when its
/// holder dies, so none goes stale.
pub(crate) fn lock(path: &Path) -> Result<std::fs::File> {
    std::fs::create_dir_all(path.parent().context("a lock needs a folder")?)?;
    let mut name = path.as_os_str().to_owned();
    name.push(".lock");
    let file = std::fs::File::create(&name).with_context(|| format!("cannot write beside {}", path.display()))?;
    let mut told = false;
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(file),
            Err(std::fs::TryLockError::Error(error)) => return Err(error.into()),
            Err(std::fs::TryLockError::WouldBlock) => crate::interrupt::check()?,
        }
        if !std::mem::replace(&mut told, true) {
            tracing::info!("waiting for another kinfuzz to finish {}", path.display());
        }
        std::thread::sleep(Duration::from_millis(100));
    }
}
