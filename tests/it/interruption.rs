use std::io::{BufRead, BufReader};
use std::process::Stdio;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::hunt::TORCH_PART;
use crate::support::{Desk, TORCH, processes_in, wait_until};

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
fn even_a_kill_keeps_finished_results_and_leaves_no_process() {
    assert_eq!(interrupted_by(Signal::SIGKILL).1, None);
}
