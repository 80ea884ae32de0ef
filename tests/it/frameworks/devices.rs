//! The device paths, on `fixtures/standin.py`. `bench/gpu` tries them on a real GPU.

use serde_json::Value;

use super::hunt::{report, sibling};
use crate::peers::ROOT;
use crate::support::{Desk, Done, NEWER_TORCH, TORCH, python, row_of};

#[test]
fn a_late_fault_is_blamed_on_its_call_and_each_bug_is_stored_with_its_own_device() {
    let desk = Desk::new();
    desk.write("standin.py", include_str!("../../../fixtures/standin.py"));
    desk.write("faulty.py", "import standin\nstandin.plant('wrong', 'poison')");
    let reports = [
        ("Crash in `torch.take`", "torch.take(torch.ones(2).to('standin'), torch.tensor([9]).to('standin'))"),
        ("Crash in `torch.take`", "torch.take(torch.ones(2).to('standin'), torch.tensor([1]).to('standin'))"),
        ("`torch.tanh` is wrong", "print(torch.tanh(torch.tensor([3.0, 0.5]).to('standin')).cpu())"),
    ];
    for (at, (title, code)) in reports.iter().enumerate() {
        desk.write(&format!("reports/{at}.md"), report(title, code, ""));
    }
    desk.write("reports/cpu.md", include_str!("../../../examples/empty-offsets.md"));
    let run = |line: &str| {
        let line = format!("{line} --python {} --import faulty --json", python(NEWER_TORCH).display());
        Done::of(desk.command(&line).env("PYTHONPATH", desk.path(""))).exits(0).rows()
    };
    let mut rows =
        run("hunt reports --device standin --api torch.take --api torch.Tensor.take --api torch.tanh --api torch.atan");
    rows.sort_by_key(|row| row["source"].to_string());
    let statuses: Vec<&Value> = rows.iter().map(|row| &row["status"]).collect();
    assert_eq!(statuses, ["reproduced", "not_reproduced", "reproduced", "reproduced"], "{rows:?}");
    sibling(&rows[0], "torch.Tensor.take", "affected");
    sibling(&rows[2], "torch.atan", "unaffected");

    let findings = desk.run("findings --json").exits(0).rows();
    let affected: Vec<Value> = findings.iter().flat_map(|it| it["affected"].as_array().unwrap().clone()).collect();
    let devices = ["torch.take", "torch.nn.functional.embedding_bag", "torch.tanh"]
        .map(|api| &row_of(&affected, api)["history"][0]["device"]);
    assert_eq!(devices, ["standin", "cpu", "standin"]);
    assert!(findings.iter().any(|it| it["id"] == rows[0]["findings"][0] && it["symptom"] == "memory_fault"));
}

#[test]
fn the_recipe_passes_on_a_gpu() {
    if !std::path::Path::new("/dev/nvidia0").exists() {
        eprintln!("skipped: this machine has no CUDA device");
        return;
    }
    let desk = Desk::new();
    let mut recipe = desk.program(&format!("{ROOT}/bench/gpu"));
    Done::of(
        recipe.args(["--bin", env!("CARGO_BIN_EXE_kinfuzz"), "--out", "out", "--python"]).arg(python(NEWER_TORCH)),
    )
    .exits(0);
}

#[test]
fn doctor_tries_the_sandbox_and_fails_on_a_device_that_is_not_there() {
    let desk = Desk::new();
    let rows = desk.run(&format!("doctor --on {TORCH} --device cuda:99 --json")).exits(3).rows();
    let failed: Vec<_> = rows.iter().filter(|row| row["ok"] == false).map(|row| &row["check"]).collect();
    assert_eq!(failed, ["cuda:99"]);
    assert!(rows.iter().any(|row| row["check"] == "sandbox"));
    desk.run(&format!("doctor --on {TORCH} --no-sandbox")).exits(3);
}
