//! The device paths, on `fixtures/standin.py`. `bench/gpu` tries them on a real GPU.

use std::collections::BTreeSet;

use serde_json::Value;

use super::hunt::{report, sibling};
use super::modes::until;
use crate::peers::ROOT;
use crate::support::{Desk, Done, NEWER_TENSORFLOW, NEWER_TORCH, TORCH, python, row_of};

/// kinfuzz on `spec`, with the desk's module `plugin`.
pub(super) fn with_plugin(desk: &Desk, spec: &str, line: &str) -> Done {
    let line = format!("{line} --python {} --import plugin", python(spec).display());
    Done::of(desk.command(&line).env("PYTHONPATH", desk.path("")))
}

/// Each API of the open findings, with its witness and its device.
pub(super) fn found(desk: &Desk) -> BTreeSet<String> {
    let findings = desk.run("findings --json --standing live").exits(0).rows();
    let rows = findings.iter().flat_map(|it| it["affected"].as_array().unwrap().iter().map(move |row| (it, row)));
    rows.map(|(it, row)| format!("{} {} {}", row["api"], it["witness"], row["history"][0]["device"]).replace('"', ""))
        .collect()
}

fn plant(desk: &Desk, faults: &str) {
    desk.write("standin.py", include_str!("../../../fixtures/standin.py"));
    desk.write("plugin.py", format!("import standin\nstandin.plant({faults})"));
}

const SWEPT: &str = "--device standin --api torch.tanh --api torch.Tensor.tanh --api torch.sigmoid --api torch.eye \
    --api torch.nn.Embedding --api torch.erf --api torch.take --api torch.rand_like --api torch.Tensor.cpu";

#[test]
fn fuzzing_finds_wrong_kernels_gradients_factories_and_modules_and_spares_a_healthy_device() {
    let desk = Desk::new();
    let fuzz = || with_plugin(&desk, NEWER_TORCH, &format!("fuzz {SWEPT} --time 8s --fail-on any --json"));
    plant(&desk, "");
    let summary = fuzz().rows().pop().unwrap();
    assert!(summary["tests_on_device"].as_u64().unwrap() > 50, "{summary}");
    assert!(found(&desk).iter().all(|row| row.ends_with(" cpu")), "{:?}", found(&desk));

    desk.lose_state();
    plant(&desk, "'wrong', 'gradient', 'factory', 'lookup', 'poison'");
    let wrong =
        ["tanh", "Tensor.tanh", "sigmoid", "eye", "nn.Embedding"].map(|api| format!("torch.{api} device standin"));
    let rows = until(|| fuzz().exits(1).rows(), |_| wrong.iter().all(|row| found(&desk).contains(row)));
    let found = found(&desk);
    let crashes = Vec::from_iter(found.iter().filter(|row| row.contains(" survival standin")));
    assert_eq!(crashes, ["torch.take survival standin"], "a late fault is its own call's");

    let id = rows.iter().find(|row| row["witness"] == "device").unwrap()["id"].as_str().unwrap();
    let on_cpu = with_plugin(&desk, NEWER_TORCH, &format!("verify {id} --json")).exits(0).rows();
    assert!(
        !on_cpu.is_empty() && on_cpu.iter().all(|row| row["verdict"] != "fixed"),
        "a CPU run does not clear it: {on_cpu:?}"
    );
}

#[test]
fn a_sweep_gives_each_api_and_dtype_a_status_and_a_baseline_fails_what_has_become_worse() {
    let desk = Desk::new();
    let sweep = |options: &str| with_plugin(&desk, NEWER_TORCH, &format!("sweep {SWEPT} {options}"));
    let status = |cells: &[Value], api: &str, dtype: &str| {
        cells
            .iter()
            .find(|cell| cell["api"] == api && cell["dtype"] == dtype)
            .map_or(Value::Null, |it| it["status"].clone())
    };
    plant(&desk, "");
    let healthy = sweep("--json").exits(0);
    assert!(
        healthy.rows().iter().all(|cell| cell["status"] == "agrees" || cell["status"] == "undecided"),
        "{}",
        healthy.stdout
    );
    assert_eq!(status(&healthy.rows(), "torch.Tensor.cpu", "float32"), "undecided", "its result is not on the device");
    let odd = "--api torch._compute_linear_combination --api torch.Tensor.storage_type --api torch.from_dlpack";
    let odd = with_plugin(&desk, NEWER_TORCH, &format!("sweep --device standin {odd} --json")).exits(0).rows();
    assert!(!odd.is_empty() && odd.iter().all(|cell| cell["status"] != "differs"), "{odd:?}");
    desk.write("base.jsonl", healthy.stdout);
    sweep("--baseline base.jsonl --dtype float32").exits(0);

    plant(&desk, "'wrong', 'gradient', 'factory', 'lookup', 'absent'");
    let aborts = "\nimport os, torch\nown = torch.library.Library('aten', 'IMPL')\nown.impl('take', lambda *_: os.abort(), 'PrivateUse1')";
    desk.write("plugin.py", desk.read("plugin.py") + aborts);
    let faulty =
        sweep("--json --baseline base.jsonl --dtype float32,gradient --html all.html --junit all.xml").exits(1);
    let cells = faulty.rows();
    let seen = ["tanh", "eye", "nn.Embedding", "sigmoid", "erf", "take"]
        .map(|api| status(&cells, &format!("torch.{api}"), "float32"));
    assert_eq!(seen, ["differs", "differs", "differs", "agrees", "unsupported", "crashes"]);
    assert_eq!(status(&cells, "torch.sigmoid", "gradient"), "differs");
    let failures = desk.read("all.xml").matches("<failure ").count();
    assert_eq!(failures, cells.iter().filter(|cell| cell["is_new"] == true).count());
    assert!(desk.read("all.html").contains(">crashes, new</td>"));
    let script = cells.iter().find(|cell| cell["api"] == "torch.tanh").unwrap()["reproducer"].as_str().unwrap();
    let replay = Done::of(desk.program(python(NEWER_TORCH).to_str().unwrap()).args(["-c", script]));
    assert!(replay.exits(1).stdout.starts_with("BUG: differs from the CPU"));
    let table = sweep(&format!(
        "--baseline {} --dtype float32",
        desk.write("known.jsonl", faulty.stdout).path("known.jsonl").display()
    ));
    assert!(table.exits(0).stdout.contains("differs  torch.tanh in float32"));
}

#[test]
fn a_compiled_program_runs_on_the_device_and_so_do_calls_on_a_lazy_one() {
    let desk = Desk::new();
    plant(&desk, "'poison'");
    let code = "take = torch.compile(lambda x, at: torch.take(x * 2, at), backend='eager')\n\
        print(take(torch.ones(2).to('standin'), torch.tensor([9]).to('standin')).cpu())";
    desk.write("compiled.md", report("Illegal memory access under `torch.compile`", code, ""))
        .write("kinfuzz.yaml", "hunt: {siblings: 0}");
    with_plugin(&desk, NEWER_TORCH, "hunt compiled.md --device standin").exits(0);
    assert!(
        found(&desk).iter().map(|row| row.split_once(' ').unwrap().1).eq(["survival standin"]),
        "{:?}",
        found(&desk)
    );

    desk.write("plugin.py", "import torch._lazy.ts_backend\ntorch._lazy.ts_backend.init()");
    let line = "sweep --device lazy --api torch.tanh --api torch.nn.Embedding --dtype float32,gradient --json";
    let cells = with_plugin(&desk, NEWER_TORCH, line).exits(0).rows();
    assert!(cells.len() > 2 && cells.iter().all(|cell| cell["status"] == "agrees"), "{cells:?}");
}

#[test]
fn tensorflow_computes_on_its_device_and_keeps_a_cpu_bug_on_the_cpu() {
    let desk = Desk::new();
    let wrong = "import os\nos.environ['TF_XLA_FLAGS'] = '--tf_xla_enable_xla_devices'\nimport tensorflow as tf\n\
        sound = tf.math.softsign\ndef softsign(features, name=None):\n    result = sound(features)\n    \
        return result * 2 if 'XLA_CPU' in result.device else result\nsoftsign.__module__ = sound.__module__\ntf.math.softsign = softsign";
    desk.write("plugin.py", wrong);
    let apis = "--device xla_cpu --api tf.math.softsign --api tf.math.tanh --api tf.eye --api tf.strings.lower";
    let cells =
        with_plugin(&desk, NEWER_TENSORFLOW, &format!("sweep {apis} --dtype float32,gradient --json")).exits(0).rows();
    let differs = |cell: &Value| cell["api"] == "tf.math.softsign";
    assert!(
        cells.len() >= 5 && cells.iter().all(|it| it["status"] == if differs(it) { "differs" } else { "agrees" }),
        "{cells:?}"
    );
    with_plugin(&desk, NEWER_TENSORFLOW, &format!("fuzz {apis} --time 5s --fail-on any")).exits(1);
    assert!(found(&desk).contains("tf.math.softsign device xla_cpu"), "{:?}", found(&desk));
    assert!(found(&desk).iter().all(|row| row.contains(" device ") || row.ends_with(" cpu")), "{:?}", found(&desk));
}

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
