//! The system calls that Landlock does not govern. Each gets an errno, never a kill, which would
//! look like a crash.

use std::collections::BTreeMap;

use anyhow::Result;
use libc::*;
use seccompiler::SeccompCmpOp::{self, Eq, MaskedEq, Ne};
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCondition, SeccompFilter, SeccompRule, sock_filter,
};

// Too new for `libc`. Numbers above 423 are the same on every architecture.
const FCHMODAT2: c_long = 452;
const SETXATTRAT: c_long = 463;
const REMOVEXATTRAT: c_long = 466;
const FILE_SETATTR: c_long = 469;
const F_SETOWN_EX: c_int = 15;
const FIOSETOWN: c_int = 0x8901;
const SIOCSPGRP: c_int = 0x8902;
const FS_IOC_FSSETXATTR: c_int = 0x401c_5820;

const REFUSED: &[c_long] = &[
    SYS_connect,
    SYS_ptrace,
    SYS_process_vm_readv,
    SYS_process_vm_writev,
    SYS_pidfd_getfd,
    SYS_process_madvise,
    SYS_unshare,
    SYS_setns,
    SYS_mount,
    SYS_bpf,
    SYS_perf_event_open,
    SYS_userfaultfd,
    SYS_syslog,
    SYS_keyctl,
    SYS_add_key,
    SYS_request_key,
    SYS_mq_open,
    SYS_mq_unlink,
    SYS_ioprio_set,
    SYS_sched_setattr,
    SYS_shmget,
    SYS_shmat,
    SYS_shmctl,
    SYS_semget,
    SYS_semop,
    SYS_semtimedop,
    SYS_semctl,
    SYS_msgget,
    SYS_msgsnd,
    SYS_msgrcv,
    SYS_msgctl,
    SYS_truncate,
    SYS_fchown,
    SYS_fchownat,
    SYS_setxattr,
    SYS_lsetxattr,
    SYS_fsetxattr,
    SETXATTRAT,
    FILE_SETATTR,
    SYS_removexattr,
    SYS_lremovexattr,
    SYS_fremovexattr,
    REMOVEXATTRAT,
];
/// Their arguments are in memory, where a filter cannot look. Callers fall back to older calls.
const ABSENT: &[c_long] = &[SYS_clone3, SYS_openat2, SYS_io_uring_setup];
/// These succeed and do nothing. Compilers change modes and times, and staying in one process
/// group is what lets a run be ended whole.
const IGNORED: &[c_long] = &[SYS_fchmod, SYS_fchmodat, FCHMODAT2, SYS_utimensat, SYS_setsid, SYS_setpgid];

#[cfg(target_arch = "x86_64")]
const LEGACY: (&[c_long], &[c_long]) = (&[SYS_chown, SYS_lchown], &[SYS_chmod, SYS_utime, SYS_utimes, SYS_futimesat]);
#[cfg(not(target_arch = "x86_64"))]
const LEGACY: (&[c_long], &[c_long]) = (&[], &[]);

type Rules = BTreeMap<c_long, Vec<SeccompRule>>;

/// Filters for the process `pid`. Unless Landlock scopes signals, it may signal only itself.
pub(super) fn filters(pid: i32, signals_are_scoped: bool) -> Result<Vec<BpfProgram>> {
    let mut refused = always(REFUSED.iter().chain(LEGACY.0));
    let mut refuse = |call: c_long, conditions: &[(u8, SeccompCmpOp, c_int)]| -> Result<()> {
        let condition = |(at, compare, value): &(u8, SeccompCmpOp, c_int)| {
            SeccompCondition::new(*at, SeccompCmpArgLen::Dword, compare.clone(), u64::from(*value as u32))
        };
        let rule = SeccompRule::new(conditions.iter().map(condition).collect::<Result<_, _>>()?)?;
        refused.entry(call).or_default().push(rule);
        Ok(())
    };
    // CUDA listens on a local socket. A datagram socket could send without connecting.
    for call in [SYS_socket, SYS_socketpair] {
        refuse(call, &[(0, Ne, AF_UNIX)])?;
        refuse(call, &[(1, MaskedEq(SOCK_DGRAM as u64), SOCK_DGRAM)])?;
    }
    refuse(SYS_clone, &[(0, MaskedEq(CLONE_NEWUSER as u64), CLONE_NEWUSER)])?;
    refuse(SYS_clone, &[(0, MaskedEq(CLONE_PARENT as u64), CLONE_PARENT)])?;
    for call in [
        SYS_prlimit64,
        SYS_sched_setaffinity,
        SYS_sched_setscheduler,
        SYS_sched_setparam,
        SYS_migrate_pages,
        SYS_move_pages,
    ] {
        refuse(call, &[(0, Ne, 0), (0, Ne, pid)])?;
    }
    // It would hide the process's open files from the watchdog.
    refuse(SYS_prctl, &[(0, Eq, PR_SET_DUMPABLE), (1, Eq, 0)])?;
    refuse(SYS_setpriority, &[(0, Ne, PRIO_PROCESS as c_int)])?;
    refuse(SYS_setpriority, &[(1, Ne, 0)])?;
    for request in [FS_IOC_SETFLAGS as c_int, FS_IOC_FSSETXATTR, FIOSETOWN, SIOCSPGRP] {
        refuse(SYS_ioctl, &[(1, Eq, request)])?;
    }
    // Before Linux 6.2, opening for reading could still truncate.
    for access in [O_RDONLY, O_ACCMODE] {
        let truncating = |at| [(at, MaskedEq((O_TRUNC | O_ACCMODE) as u64), O_TRUNC | access)];
        refuse(SYS_openat, &truncating(2))?;
        #[cfg(target_arch = "x86_64")]
        refuse(SYS_open, &truncating(1))?;
    }
    if !signals_are_scoped {
        refuse(SYS_kill, &[(0, Ne, 0), (0, Ne, pid), (0, Ne, -pid)])?;
        for call in [SYS_tgkill, SYS_tkill, SYS_rt_sigqueueinfo, SYS_rt_tgsigqueueinfo] {
            refuse(call, &[(0, Ne, pid)])?;
        }
        refuse(SYS_pidfd_send_signal, &[(1, Ne, 0)])?;
        refuse(SYS_fcntl, &[(1, Eq, F_SETOWN)])?;
        refuse(SYS_fcntl, &[(1, Eq, F_SETOWN_EX)])?;
    }
    Ok(vec![
        answering(EPERM, refused)?,
        answering(ENOSYS, always(ABSENT))?,
        answering(0, always(IGNORED.iter().chain(LEGACY.1)))?,
        without_x32(),
    ])
}

fn always<'c>(calls: impl IntoIterator<Item = &'c c_long>) -> Rules {
    calls.into_iter().map(|call| (*call, Vec::new())).collect()
}

fn answering(errno: c_int, rules: Rules) -> Result<BpfProgram> {
    let architecture = std::env::consts::ARCH.try_into()?;
    Ok(SeccompFilter::new(rules, SeccompAction::Allow, SeccompAction::Errno(errno as u32), architecture)?.try_into()?)
}

/// The x32 ABI has every call again under another number, which the lists above would miss.
fn without_x32() -> BpfProgram {
    const X32_BIT: u32 = 0x4000_0000;
    let op = |code: u32, jf, k| sock_filter { code: code as u16, jt: 0, jf, k };
    vec![
        op(BPF_LD | BPF_W | BPF_ABS, 0, 0),
        op(BPF_JMP | BPF_JGE | BPF_K, 1, X32_BIT),
        op(BPF_RET | BPF_K, 0, SECCOMP_RET_ERRNO | ENOSYS as u32),
        op(BPF_RET | BPF_K, 0, SECCOMP_RET_ALLOW),
    ]
}

#[cfg(test)]
mod tests {
    use std::os::unix::process::CommandExt;
    use std::process::Command;

    use super::*;

    #[test]
    fn without_landlock_scopes_the_filter_keeps_signals_from_the_parent() {
        let reaches_parent = |signals_are_scoped| {
            let programs = filters(i32::MAX, signals_are_scoped).unwrap();
            let mut shell = Command::new("sh");
            shell.args(["-c", "kill -0 $PPID 2>/dev/null"]);
            let confine = move || {
                programs
                    .iter()
                    .try_for_each(|program| seccompiler::apply_filter(program))
                    .map_err(std::io::Error::other)
            };
            // SAFETY: applying a compiled filter only makes system calls.
            unsafe { shell.pre_exec(confine) };
            shell.status().unwrap().success()
        };
        assert!(reaches_parent(true));
        assert!(!reaches_parent(false));
    }
}
