//! Objects to a signal, an internal assert, a CHECK failure or a hang.

use super::normalised;
use crate::model::{Exception, Limit, Outcome, Symptom};
use crate::pattern;

/// Running out of time is a hang only where a report says that the call hangs.
pub(crate) fn objection(outcome: &Outcome, expects_hang: bool) -> Option<Symptom> {
    match outcome {
        Outcome::Killed { signal, log } => {
            death(*signal, log).map(|symptom| symptom.unwrap_or(Symptom::Signal(outcome.to_string())))
        }
        Outcome::Raised(error) if Symptom::DEVICE_MEMORY_FAULTS.iter().any(|words| error.message.contains(words)) => {
            Some(Symptom::MemoryFault)
        }
        Outcome::Raised(Exception { message, .. }) => {
            let (before, place) = message.split_once("INTERNAL ASSERT FAILED")?;
            let file = pattern!(r"[\w.]+\.(cpp|cc|h|cu|mm)").find(place).map_or("", |file| file.as_str());
            let condition = before.lines().last().unwrap_or("");
            Some(Symptom::InternalAssert(format!("{:.120} in {file}", normalised(condition))))
        }
        Outcome::Stopped(Limit::Time) if expects_hang => Some(Symptom::Hang),
        _ => None,
    }
}

/// `None` if the death is no bug; `Some(None)` if nothing but its signal describes it.
fn death(signal: i32, log: &str) -> Option<Option<Symptom>> {
    // Newest first. A stack trace may follow the message.
    let last_lines =
        log.lines().rev().filter(|line| !line.trim_start().starts_with('@')).take(12).collect::<Vec<_>>().join("\n");
    let our_limit = pattern!(
        r"(?i)bad_alloc|cannot allocate memory|out of memory|pthread_create|Resource temporarily unavailable|Fatal Python error: Cannot recover|Python runtime state|PickUnusedPort|Operation not permitted|Permission denied"
    );
    // glibc starts most of these with the name of the allocator's function that noticed.
    let heap_damage = pattern!(
        r"(free|realloc|_chunk|tcache\w*|mallinfo)\(\)|malloc|double free|corrupt|invalid (chunk size|fastbin)|\*\*\* .* \*\*\*: terminated"
    );
    let check = pattern!(r"(?:Check failed: |Non-OK-status: |(?m:^F\d+ |: F )[^\]\n]*\] )(?:Check failed: )?(.*)")
        .captures(&last_lines);
    match signal {
        libc::SIGABRT if our_limit.is_match(&last_message(log)) => None,
        libc::SIGSEGV | libc::SIGBUS => Some(Some(Symptom::MemoryFault)),
        libc::SIGABRT if heap_damage.is_match(&last_lines) => Some(Some(Symptom::MemoryFault)),
        libc::SIGABRT | libc::SIGFPE | libc::SIGILL | libc::SIGTRAP => {
            Some(check.map(|check| Symptom::CheckFailure(format!("{:.160}", without_dtypes(&normalised(&check[1]))))))
        }
        // The rest come from a limit, from outside, or from the script itself.
        _ => None,
    }
}

/// What an abort said last: one line, or the two of an exception that nothing caught.
fn last_message(log: &str) -> String {
    let is_message =
        |line: &&str| !pattern!(r"^\s*($|@|\*\*\* Check failure|frame #|Exception raised from)").is_match(line);
    let lines: Vec<&str> = log.lines().rev().filter(is_message).take(2).collect();
    match lines[..] {
        [last, before] if last.contains("what():") => format!("{before}\n{last}"),
        [last, ..] if !pattern!(r"Warning|^W\d|: W ").is_match(last) => last.to_owned(),
        _ => String::new(),
    }
}

/// One missing check fails with whichever dtypes it is given.
fn without_dtypes(check: &str) -> String {
    pattern!(r"\b(b?float\d*|double|half|bool|string|q?u?int\d+|complex\d+)\b").replace_all(check, "#").into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn killed(signal: i32, log: &str) -> Option<Symptom> {
        objection(&Outcome::Killed { signal, log: log.into() }, false)
    }

    #[test]
    fn a_check_is_the_same_whatever_its_numbers() {
        let symptom =
            killed(libc::SIGABRT, "2023-01-01 10:00:00: F core/shape.cc:362] Check failed: d < dims() (1 vs. 1)");
        assert_eq!(symptom, Some(Symptom::CheckFailure("d < dims() (# vs. #)".into())));
        assert_eq!(symptom, killed(libc::SIGABRT, "F0000 00:00:1.5 7 shape.cc:9] Check failed: d < dims() (3 vs. 0)"));
    }

    #[test]
    fn a_check_is_the_same_whatever_its_dtypes() {
        let check = |dtypes: &str| killed(libc::SIGABRT, &format!("F0000 t.cc:9] Check failed: a == b {dtypes}"));
        assert_eq!(check("float expected, got double"), check("int32 expected, got float"));
        assert_ne!(check("float expected, got double"), check("is not aligned"));
    }

    #[test]
    fn a_segfault_and_a_heap_abort_are_one_symptom() {
        assert_eq!(killed(libc::SIGSEGV, ""), Some(Symptom::MemoryFault));
        assert_eq!(killed(libc::SIGABRT, "double free or corruption (out)"), Some(Symptom::MemoryFault));
        assert_eq!(killed(libc::SIGFPE, ""), Some(Symptom::Signal("SIGFPE".into())));
    }

    #[test]
    fn every_way_in_which_glibc_tells_of_damaged_memory_is_a_memory_fault() {
        let functions =
            "free malloc realloc munmap_chunk mremap_chunk malloc_consolidate int_mallinfo tcache_thread_shutdown";
        let others = [
            "corrupted size vs. prev_size",
            "corrupted double-linked list",
            "double free or corruption (top)",
            "invalid chunk size",
            "invalid fastbin entry (free)",
            "break adjusted to free malloc space",
            "*** buffer overflow detected ***: terminated",
            "*** stack smashing detected ***: terminated",
            "Fatal glibc error: malloc assertion failure in sysmalloc",
        ];
        for log in functions.split(' ').map(|name| format!("{name}(): invalid size")).chain(others.map(String::from)) {
            assert_eq!(killed(libc::SIGABRT, &log), Some(Symptom::MemoryFault), "{log}");
        }
    }

    #[test]
    fn a_devices_bad_address_is_a_memory_fault_and_its_assert_a_refusal() {
        let raised = |words: &str| {
            let error = Exception { name: "RuntimeError".into(), message: format!("CUDA error: {words}") };
            objection(&Outcome::Raised(error), false)
        };
        assert_eq!(raised("an illegal memory access was encountered"), Some(Symptom::MemoryFault));
        assert_eq!(raised("misaligned address"), Some(Symptom::MemoryFault));
        assert_eq!(raised("device-side assert triggered"), None);
    }

    #[test]
    fn an_earlier_line_about_a_refusal_excuses_no_crash() {
        for words in ["Permission denied", "Operation not permitted", "out of memory"] {
            assert_eq!(killed(libc::SIGSEGV, &format!("cannot cache: {words}")), Some(Symptom::MemoryFault));
            assert!(killed(libc::SIGFPE, words).is_some());
            assert!(killed(libc::SIGABRT, &format!("UserWarning: {words}")).is_some());
            assert!(killed(libc::SIGABRT, &format!("{words}\nF0000 t.cc:9] Check failed: d < 2")).is_some());
            assert_eq!(killed(libc::SIGABRT, &format!("terminate called\n  what(): {words}\n")), None);
        }
    }

    #[test]
    fn reaching_our_own_limit_is_no_bug() {
        assert_eq!(killed(libc::SIGABRT, "terminate called after throwing an instance of 'std::bad_alloc'"), None);
        assert_eq!(killed(libc::SIGABRT, "F0000 net.cc:9] Check failed: port > 0 PickUnusedPort() failed"), None);
        assert_eq!(killed(libc::SIGKILL, ""), None);
        assert_eq!(objection(&Outcome::Stopped(Limit::Time), false), None);
        assert_eq!(objection(&Outcome::Stopped(Limit::Time), true), Some(Symptom::Hang));
    }
}
