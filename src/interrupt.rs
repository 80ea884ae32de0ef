//! Ctrl-C and SIGTERM as a flag that long work polls, so that it can clean up behind itself.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use crate::error::{Exit, Interrupted};

static RAISED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

/// From now on the first signal raises the flag, and a second one exits at once.
pub(crate) fn catch() -> std::io::Result<()> {
    for signal in [SIGINT, SIGTERM, SIGHUP] {
        signal_hook::flag::register_conditional_shutdown(signal, Exit::Interrupted as i32, RAISED.clone())?;
        signal_hook::flag::register(signal, RAISED.clone())?;
    }
    Ok(())
}

/// For a command that starts no process and has no result to finish, and so need not look at the flag.
pub(crate) fn exit_at_once() {
    std::thread::spawn(|| {
        while sleep(Duration::from_secs(3600)).is_ok() {}
        crate::file::exit_without_drafts(Exit::Interrupted as i32)
    });
}

/// For a host that takes the signals itself, and for a thread that must end the others.
pub(crate) fn set(is_raised: bool) {
    RAISED.store(is_raised, Ordering::Relaxed);
}

pub(crate) fn check() -> Result<(), Interrupted> {
    if RAISED.load(Ordering::Relaxed) { Err(Interrupted) } else { Ok(()) }
}

pub(crate) fn sleep(time: Duration) -> Result<(), Interrupted> {
    let end = Instant::now() + time;
    while let Some(left) = end.checked_duration_since(Instant::now()) {
        check()?;
        std::thread::sleep(left.min(Duration::from_millis(50)));
    }
    Ok(())
}
