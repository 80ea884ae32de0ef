//! Signals, full disks and hostile text, in the commands that only read and write files.

use std::fs::File;
use std::process::Stdio;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::{Value, json};

use crate::peers::PRELOAD;
use crate::samples::{crash, id};
use crate::support::{Desk, Done, wait_until};

#[test]
fn a_signal_ends_a_command_that_waits_for_its_input_or_its_reader() {
    let desk = Desk::new();
    let mut large = crash("fuzz", &["torch.a"]);
    large["affected"][0]["reproducer"] = "pass\n".repeat(100_000).into();
    desk.hold(&[large]);
    for (line, signal) in ["extract -", "import -", "export", "report --html"]
        .into_iter()
        .zip([Signal::SIGINT, Signal::SIGTERM].repeat(2))
    {
        let mut child = desk.command(line).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let status = || procfs::process::Process::new(child.id() as i32).unwrap().status().unwrap();
        wait_until("it takes signals", || status().sigcgt >> (Signal::SIGHUP as u32 - 1) & 1 == 1);
        kill(Pid::from_raw(child.id() as i32), signal).unwrap();
        let _kept_open = child.stdin.take();
        assert_eq!(child.wait().unwrap().code(), Some(130), "{line}");
    }
}

#[test]
fn a_full_disk_is_named_at_any_write_and_loses_nothing() {
    let desk = Desk::new();
    let full = File::options().write(true).open("/dev/full").unwrap();
    Done::of(desk.command("extract absent.md").stderr(full)).exits(2);
    desk.hold(&[crash("fuzz", &["torch.new", "torch.other"])]).run("export new.jsonl").exits(0);
    let mut refusals = 0;
    for write in 1..12 {
        desk.lose_state();
        desk.hold(&[crash("fuzz", &["torch.old"])]);
        let done =
            Done::of(desk.command("import new.jsonl").env("LD_PRELOAD", &*PRELOAD).env("FULL_AT", write.to_string()));
        if done.status != Some(0) {
            let said = done.exits(3).complains(".kinfuzz").complains("No space left").stderr;
            assert!(!said.contains("new.jsonl") && !said.contains("panicked"), "{said}");
            refusals += 1;
        }
        assert!(desk.run("findings").exits(0).stdout.contains("torch.old"));
        assert_eq!(desk.run("import new.jsonl --json").exits(0).rows()[0]["findings"], 2);
    }
    assert!(refusals > 2);
}

#[test]
fn a_reports_text_stays_text_in_every_output() {
    let (desk, odd) = (Desk::new(), "coding: utf-7 \u{202e}\u{9b}##[error]\n::warning::a\nseverity forged");
    let mut finding = crash(&format!("https://github.com/a/b/issues/1\n{odd}"), &["torch.a"]);
    let script = format!("text = '''{odd}'''\nassert len(text) == {}\n", odd.chars().count());
    (finding["expected"], finding["affected"][0]["reproducer"]) = (odd.into(), script.into());
    desk.hold(std::slice::from_ref(&finding)).write("issue.json", json!({"title": odd, "url": odd}).to_string());
    let show = format!("show {}", id(&finding));
    let printed = |line: &str| Done::of(desk.command(line).env("GITHUB_ACTIONS", "true")).exits(0).stdout;
    for line in ["extract issue.json", "findings --json", "report", "report --html", "report --junit", &show] {
        let text = printed(line);
        assert!(!text.contains(['\u{202e}', '\u{9b}']) && !text.contains("##["), "{line}: {text}");
        assert!(!text.lines().any(|it| it.trim_start().starts_with("::")), "{line}: {text}");
    }
    assert!(!(printed(&show) + &printed("extract issue.json")).contains("\nseverity forged"));
    let exported = printed("export");
    let first: Value = serde_json::from_str(exported.lines().next().unwrap()).unwrap();
    assert!(!exported.contains("##[") && first["body"]["expected"] == odd);

    desk.write("script.py", desk.run(&format!("{show} --api torch.a")).stdout)
        .write("test.py", desk.run(&format!("{show} --pytest")).stdout);
    let check =
        "import runpy, tokenize\nassert tokenize.open('test.py').encoding == 'utf-8'\nrunpy.run_path('script.py')";
    Done::of(desk.program("python3").args(["-c", check])).exits(0);
}
