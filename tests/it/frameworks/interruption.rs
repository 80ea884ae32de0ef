use std::io::{BufRead, BufReader};
use std::process::Stdio;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::hunt::TORCH_PART;
use crate::support::{Desk, Done, TORCH, processes_in, wait_until};

/// Sends `signal` to a hunt that has one result and is stuck in a second report.
fn interrupted_by(signal: Signal) -> (Desk, Option<i32>) {
    let desk = Desk::new();
    desk.write("a.py", "import torch\ntorch.mkldnn_max_pool2d(torch.ones(1, 1, 2, 2).to_mkldnn(), 2, 0)");
    desk.write("b.py", "import os, time, torch\ntorch.ones(1)\nos.fork()\ntime.sleep(900)");
    desk.write("kinfuzz.yaml", "hunt: {siblings: 0}\nlimits: {seconds: 900}")
        .write("index.yaml", "")
        .write("tmp/keep", "");
    desk.run(&format!("index --on {TORCH} {TORCH_PART} --config index.yaml --state other")).exits(0);
    let mut command = desk.command(&format!("hunt a.py b.py --on {TORCH} {TORCH_PART} --workers 1 --json"));
    let mut hunt =
        command.env("TMPDIR", desk.path("tmp")).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let first = BufReader::new(hunt.stdout.as_mut().unwrap()).lines().next().unwrap().unwrap();
    assert!(first.contains("\"reproduced\""), "{first}");
    wait_until("the server and the second script's two processes run", || processes_in(&desk.path("tmp")) == 3);

    kill(Pid::from_raw(hunt.id() as i32), signal).unwrap();
    let status = hunt.wait().unwrap().code();
    wait_until("no process is left", || processes_in(&desk.path("tmp")) == 0);
    assert_eq!(desk.run("findings --json").exits(0).rows().len(), 1);
    (desk, status)
}

#[test]
fn ctrl_c_keeps_finished_results_and_leaves_nothing_behind() {
    let (desk, status) = interrupted_by(Signal::SIGINT);
    assert_eq!(status, Some(130));
    assert_eq!(std::fs::read_dir(desk.path("tmp")).unwrap().count(), 1);
}

#[test]
fn even_a_kill_leaves_no_process_and_a_resumed_hunt_repeats_no_report() {
    let (desk, status) = interrupted_by(Signal::SIGKILL);
    assert_eq!(status, None);
    let left = || std::fs::read_dir(desk.path("tmp")).unwrap().count() - 1;
    assert_eq!(left(), 1);
    Done::of(desk.command(&format!("doctor --on {TORCH}")).env("TMPDIR", desk.path("tmp"))).exits(0);
    assert_eq!(left(), 0, "the next run removes its temporary folder");
    let hunted = |options: &str| {
        let done = desk.run(&format!("hunt a.py --on {TORCH} {TORCH_PART} --fail-on any --verbose{options}")).exits(1);
        assert!(done.stdout.contains("torch.mkldnn_max_pool2d.bug.py"), "{}", done.stdout);
        !done.stderr.contains("answered from the state")
    };
    assert!(!hunted(" --resume"));
    desk.write("a.py", desk.read("a.py").replace("2, 2", "4, 4"));
    assert!(hunted(" --resume") && !hunted(" --resume"));

    // It came from a file, on a release that is not watched.
    assert_eq!(desk.run("findings --json").exits(0).rows()[0]["affected"][0]["local"], true);
}
