use std::fs;
use std::process::{Command, Stdio};

use crate::support::{Desk, Done, TORCH, python};

/// The smallest wheel that installs as a `torch`: these tests are about installing, not about torch.
fn write_wheel(desk: &Desk) -> &'static str {
    const WHEEL: &str = "torch-9.9-py3-none-any.whl";
    desk.write("torch/__init__.py", "raise SystemExit('installed from the wheel')");
    desk.write("torch-9.9.dist-info/METADATA", "Metadata-Version: 2.1\nName: torch\nVersion: 9.9\n");
    desk.write("torch-9.9.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n");
    desk.write("torch-9.9.dist-info/RECORD", "");
    let mut zip = Command::new("python3");
    Done::of(zip.args(["-m", "zipfile", "-c", WHEEL, "torch", "torch-9.9.dist-info"]).current_dir(desk.path("")))
        .exits(0);
    WHEEL
}

#[test]
fn two_runs_at_once_install_once_and_a_cut_off_install_is_made_again() {
    let desk = Desk::new();
    let line = format!("doctor --on {}", write_wheel(&desk));
    let doctor = || {
        let mut command = desk.command(&line);
        command.env("KINFUZZ_CACHE", desk.path("cache")).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
    };
    let installs = |runs: Vec<std::process::Child>| {
        let outputs: Vec<_> = runs.into_iter().map(|run| run.wait_with_output().unwrap()).collect();
        for output in &outputs {
            assert!(String::from_utf8_lossy(&output.stdout).contains("installed from the wheel"), "{output:?}");
        }
        outputs.iter().filter(|output| String::from_utf8_lossy(&output.stderr).contains("installing")).count()
    };
    assert_eq!(installs(vec![doctor(), doctor()]), 1);
    assert_eq!(installs(vec![doctor()]), 0);

    let environment = fs::read_dir(desk.path("cache/environments"))
        .unwrap()
        .flatten()
        .find(|entry| entry.path().is_dir())
        .unwrap()
        .path();
    fs::remove_file(environment.join("kinfuzz-ready")).unwrap();
    fs::remove_dir_all(environment.join("lib")).unwrap();
    assert_eq!(installs(vec![doctor()]), 1);
}

#[test]
fn an_editable_build_is_read_from_its_checkout_without_its_secrets() {
    let desk = Desk::new();
    let real = kinfuzz::lab::Release::install(TORCH).unwrap().folder;
    desk.write("checkout/.git/config", "token").write("checkout/notes.txt", "public");
    std::os::unix::fs::symlink(&real, desk.path("checkout/torch")).unwrap();
    let read = |file: &str| {
        // Backwards, or mining would see a file that it cannot have.
        let path: String = desk.path(file).display().to_string().chars().rev().collect();
        format!(
            "import os, torch\nassert 'checkout' in torch.__file__\ntorch.ones(vars(os)['op' + 'en'](bytes({:?})[::-1], 0))",
            path.as_bytes()
        )
    };
    desk.write("a.py", read("checkout/notes.txt")).write("b.py", read("checkout/.git/config"));
    let mut command = desk
        .command(&format!("hunt a.py b.py --python {} --api torch.ones --workers 1 --json", python(TORCH).display()));
    let rows = Done::of(command.env("PYTHONPATH", desk.path("checkout"))).exits(0).rows();
    assert_eq!(rows[0]["reason"], "ran_cleanly");
    assert!(rows[1]["detail"].as_str().unwrap().starts_with("PermissionError"), "{}", rows[1]);
}

#[test]
fn a_release_that_cannot_be_had_is_explained() {
    let desk = Desk::new();
    desk.write("a.py", "import torch\ntorch.ones(1)");
    desk.run("hunt a.py").exits(2).complains("--on");
    desk.run("hunt a.py --on numpy").exits(2).complains("expected torch or tensorflow");
    desk.run("hunt a.py --python ./absent").exits(2).complains("./absent");
    desk.run("hunt a.py --on torch==0.0.99").exits(3).complains("cannot install torch==0.0.99");
    desk.run(&format!("hunt a.py --python {} --on tensorflow", python(TORCH).display()))
        .exits(2)
        .complains("tensorflow is not installed");
}
