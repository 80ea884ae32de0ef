//! Confinement without privilege: Landlock for files, seccomp for the rest, and rlimits.
//!
//! A forked child must confine itself, so this module writes the system calls as a plan that the
//! worker makes blindly.

mod files;
mod syscalls;

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use serde::Serialize;

pub(super) use files::{Readable, Ruleset};

use crate::config::Limits;

/// The Landlock version that keeps signals inside a sandbox (Linux 6.12).
const SIGNAL_SCOPE: i64 = 6;

pub(crate) struct Sandbox {
    rules: files::Rules,
    pub(super) scopes_signals: bool,
    with_devices: bool,
}

#[derive(Debug, Serialize)]
pub(super) struct Step {
    name: &'static str,
    /// Stop the step at its first failure and go on with the plan.
    optional: bool,
    calls: Vec<(libc::c_long, Vec<Argument>)>,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "snake_case")]
enum Argument {
    Int(i64),
    Bytes(Vec<u8>),
    /// A count and a pointer to that many instructions.
    Counted(usize, Vec<u8>),
    /// The descriptor of the child's Landlock ruleset.
    Ruleset,
}

/// The kernel's Landlock version, or why it cannot confine.
pub(crate) fn landlock_version() -> Result<i64> {
    const ASK_VERSION: u32 = 1;
    // SAFETY: with this flag the call reads no memory.
    let version = unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, 0usize, 0usize, ASK_VERSION) };
    if version < 1 {
        bail!(
            "this kernel cannot confine a report's code: Landlock is unavailable ({}). It needs Linux 5.13 or later with \
             `landlock` among its security modules. Pass --no-sandbox only for code that you trust",
            std::io::Error::last_os_error()
        );
    }
    Ok(version)
}

impl Sandbox {
    pub(super) fn new(readable: &Readable, options: &super::Options) -> Result<Self> {
        let (with_devices, has_scope) = (!options.devices.is_empty(), landlock_version()? >= SIGNAL_SCOPE);
        Ok(Self {
            scopes_signals: has_scope && !options.without_signal_scope,
            rules: files::Rules::new(readable, with_devices),
            with_devices,
        })
    }

    pub(super) fn ruleset(&self, scratch: &Path, imports: &[PathBuf], compiler_cache: &Path) -> Result<Ruleset> {
        self.rules.ruleset(scratch, imports, compiler_cache)
    }

    /// What scripts may read beside the system and the interpreter's own folders.
    pub(super) fn opened(&self, imports: &[PathBuf]) -> Vec<PathBuf> {
        self.rules.opened(imports)
    }

    pub(super) fn plan(&self, pid: i32, scratch: &Path, limits: &Limits, is_replay: bool) -> Result<Vec<Step>> {
        use Argument::{Bytes, Counted, Int, Ruleset};
        let step = |name, calls| Step { name, optional: false, calls };
        let prctl = |option: i32, value: i32| (libc::SYS_prctl, [option, value, 0, 0, 0].map(|n| Int(n.into())).into());
        let rlimit = |resource: i64, most: u64| {
            (
                libc::SYS_prlimit64,
                vec![Int(0), Int(resource), Bytes([most, most].map(u64::to_ne_bytes).concat()), Int(0)],
            )
        };
        let path = |path: &Path| Bytes(path.as_os_str().as_encoded_bytes().to_vec());

        // Only a mount makes /dev/shm private. Where user namespaces are off, it stays out of reach.
        let private_shm = vec![
            (libc::SYS_unshare, vec![Int((libc::CLONE_NEWUSER | libc::CLONE_NEWNS).into())]),
            (
                libc::SYS_mount,
                vec![
                    path(&scratch.join("shm")),
                    path(Path::new("/dev/shm")),
                    Int(0),
                    Int(libc::MS_BIND as i64),
                    Int(0),
                ],
            ),
        ];
        // Only a limit of 1 keeps a crash from starting a collector such as apport. No core file is that small.
        let mut rlimits =
            vec![rlimit(libc::RLIMIT_CORE as i64, 1), rlimit(libc::RLIMIT_FSIZE as i64, limits.disk_mb << 20)];
        if !self.with_devices && !is_replay {
            // The watchdog limits resident memory. This refuses the absurd requests at once, and
            // leaves room for what the frameworks map and never touch. CUDA maps far more.
            // A replay goes without, so that a crash after an allocation that we refused is not confirmed.
            rlimits.push(rlimit(libc::RLIMIT_AS as i64, (limits.memory_mb + (12 << 10)) << 20));
        }
        const CAPABILITY_VERSION_3: u32 = 0x2008_0522;
        let no_capabilities = vec![Bytes([CAPABILITY_VERSION_3, 0].map(u32::to_ne_bytes).concat()), Bytes(vec![0; 24])];
        let filters = syscalls::filters(pid, self.scopes_signals)?.into_iter().map(|program| {
            let code = program
                .iter()
                .flat_map(|op| [&op.code.to_ne_bytes()[..], &[op.jt, op.jf], &op.k.to_ne_bytes()].concat());
            (
                libc::SYS_seccomp,
                vec![Int(libc::SECCOMP_SET_MODE_FILTER.into()), Int(0), Counted(program.len(), code.collect())],
            )
        });
        let mut plan = vec![Step { name: "shared memory", optional: true, calls: private_shm }];
        // A hard limit that is already lower stays, and must not cost the others.
        plan.extend(rlimits.into_iter().map(|call| Step { name: "limit", optional: true, calls: vec![call] }));
        plan.extend([
            step("capabilities", vec![(libc::SYS_capset, no_capabilities), prctl(libc::PR_SET_NO_NEW_PRIVS, 1)]),
            step("parent death", vec![prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL)]),
            step("Landlock", vec![(libc::SYS_landlock_restrict_self, vec![Ruleset, Int(0)])]),
            step("seccomp", filters.collect()),
        ]);
        Ok(plan)
    }
}
