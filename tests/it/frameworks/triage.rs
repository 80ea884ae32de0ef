use std::process::Command;

use serde_json::{Value, json};

use super::hunt::{TORCH_PART, report};
use super::witnesses::{LOST_NAN, VALUE_PART};
use crate::samples::{finding, id};
use crate::support::{Desk, Done, NEWER_TENSORFLOW, NEWER_TORCH, TENSORFLOW, TORCH, python, row_of};

fn id_of(hunt: &Value) -> &str {
    hunt["findings"][0].as_str().unwrap()
}

#[test]
fn a_crash_is_minimised_and_recorded_with_its_stack_and_reliability() {
    let desk = Desk::new();
    let code = "torch.mkldnn_max_pool2d(torch.rand(3, 5, 40, 40).to_mkldnn(), [2, 2], [0, 0], ceil_mode=True)";
    desk.write("report.md", report("Floating point exception", code, ""));
    desk.run(&format!("hunt report.md --on {TORCH} {TORCH_PART}")).exits(0);
    let finding = desk.run("findings --json").exits(0).rows().remove(0);
    assert_eq!(finding["severity"], "high");
    let own = row_of(finding["affected"].as_array().unwrap(), "torch.mkldnn_max_pool2d");
    assert_eq!(own["reliability"], serde_json::json!({"shown": 1, "runs": 1}));
    assert!(own["stack"].to_string().contains("at::native::mkldnn_max_pool2d"), "{}", own["stack"]);
    let script = own["reproducer"].as_str().unwrap();
    assert!(script.contains("[2, 2, 2, 2]") && !script.contains("ceil_mode"), "{script}");
}

#[test]
fn a_crash_while_an_argument_becomes_a_tensor_is_one_finding_for_every_api() {
    let desk = Desk::new();
    desk.write("a.py", "import tensorflow as tf\ntf.math.floordiv(tf.constant([0], tf.uint64), -3)\n");
    desk.write("b.py", "import tensorflow as tf\ntf.slice(tf.ones([2, 2]), [tf.constant(0, tf.uint64), -4], [1, 1])\n");
    desk.write("kinfuzz.yaml", "index: {model: null}");
    let apis = "--api tf.math.floordiv --api tf.math.floormod --api tf.slice";
    let hunts = desk.run(&format!("hunt a.py b.py --on {NEWER_TENSORFLOW} {apis} --json")).exits(0).rows();
    assert_eq!(hunts.len(), 2);
    assert!(hunts.iter().all(|hunt| hunt["status"] == "reproduced"));
    let siblings = row_of(&hunts, "tf.math.floordiv")["siblings"].as_array().unwrap();
    assert_eq!(row_of(siblings, "tf.math.floormod")["verdict"], "affected");
    let findings = desk.run("findings --json").exits(0).rows();
    assert_eq!(findings.len(), 1);
    for api in ["tf.math.floordiv", "tf.math.floormod", "tf.slice"] {
        let stack = &row_of(findings[0]["affected"].as_array().unwrap(), api)["stack"];
        assert_eq!(stack[2], "tensorflow::ConvertToEagerTensor", "{stack}");
    }
}

#[test]
fn verify_says_what_a_release_fixes_and_the_pytest_module_agrees() {
    let desk = Desk::new();
    desk.write("report.md", report(LOST_NAN[0], LOST_NAN[1], ""));
    let found = desk.run(&format!("hunt report.md --on {TORCH} {VALUE_PART} --json")).exits(0).rows().remove(0);
    let id = id_of(&found);
    desk.write("again.md", report(LOST_NAN[0], &LOST_NAN[1].replace("2.0", "7.0, 1.0"), ""));
    assert_eq!(id, id_of(&desk.run(&format!("hunt again.md --on {TORCH} {VALUE_PART} --json")).exits(0).rows()[0]));

    let verify = |options: String, status| desk.run(&format!("verify {id} {options} --json")).exits(status).rows();
    let verdicts =
        |rows: Vec<Value>| rows.iter().map(|row| row["verdict"].as_str().unwrap().to_owned()).collect::<Vec<_>>();
    assert_eq!(verdicts(verify(format!("--on {TORCH} --fail-on any"), 1)), ["still_failing"; 2]);
    assert_eq!(verdicts(verify(format!("--on {TORCH} --base {NEWER_TORCH} --fail-on new"), 1)), ["new"; 2]);
    let rows = verify(format!("--on {NEWER_TORCH} --on {TORCH} --on {NEWER_TORCH} --fail-on any"), 0);
    assert_eq!(
        [&rows[0]["verdict"], &rows[0]["first_bad"], &rows[0]["first_fixed"]],
        ["fixed", "torch 2.5.1", "torch 2.16.0"]
    );
    assert!(desk.run(&format!("show {id}")).exits(0).stdout.contains("clean on torch 2.16.0"));
    desk.run(&format!("verify {id} --on {TENSORFLOW}")).exits(2).complains("is about torch");
    desk.run(&format!("verify zzz --on {TORCH}")).exits(2).complains("no finding zzz");

    desk.write("test_it.py", desk.run(&format!("show {id} --pytest")).exits(0).stdout);
    let pytest =
        |spec| Done::of(Command::new(python(spec)).args(["-m", "pytest", "test_it.py"]).current_dir(desk.path("")));
    assert!(pytest(TORCH).exits(1).stdout.contains("2 failed"));
    assert!(pytest(NEWER_TORCH).exits(0).stdout.contains("2 passed"));
}

#[test]
fn documented_behaviour_is_set_aside_by_built_in_rules_and_by_a_users_own() {
    let desk = Desk::new();
    let gate = format!("hunt report.md --on {TORCH} {VALUE_PART} --fail-on any --json");
    let quick = "hunt: {distant: 0}";
    desk.write(
        "report.md",
        report("`torch.linalg.norm` overflows", "print(torch.linalg.norm(torch.full([2], 3e21)))", ""),
    );
    let overflow = desk.write("kinfuzz.yaml", quick).run(&gate).exits(0).rows().remove(0);
    assert_eq!([&overflow["status"], &overflow["witness"]], ["reproduced", "precision"]);
    assert!(overflow["set_aside"].as_str().unwrap().contains("intermediates may overflow"));

    desk.write("report.md", report(LOST_NAN[0], LOST_NAN[1], "")).run(&gate).exits(1);
    let severities =
        || desk.run("findings --json").exits(0).rows().iter().map(|row| row["severity"].clone()).collect::<Vec<_>>();
    assert_eq!(severities(), ["critical", "set_aside"]);
    desk.write("kinfuzz.yaml", format!("{quick}\ntriage: {{rules: [ours.yaml]}}"))
        .write("ours.yaml", "- witness: nan\n  api: (?i)softshrink\n  reason: we know");
    assert!(desk.run(&gate).exits(0).stdout.contains("we know"));
    assert_eq!(severities(), ["set_aside", "set_aside"]);

    desk.write("ours.yaml", "- witness: nan\n  apis: x\n  reason: y")
        .run(&gate)
        .exits(2)
        .complains("ours.yaml")
        .complains("line 2");
    desk.write("ours.yaml", "- api: (\n  reason: y").run(&gate).exits(2).complains("unclosed group");
}

#[test]
fn a_gate_passes_nothing_that_it_could_not_judge() {
    let desk = Desk::new();
    let verify = |api: &str, change: &dyn Fn(&mut Value), status| {
        let mut found = finding(json!({"wrong": {"witness": "nan", "kind": "value", "fault": "x"}}), "fuzz", &[api]);
        change(&mut found["affected"][0]);
        desk.hold(std::slice::from_ref(&found));
        desk.run(&format!("verify {} --on {TORCH} --fail-on any --json", id(&found))).exits(status).rows().remove(0)
    };
    let script = |text: &'static str| move |row: &mut Value| row["reproducer"] = text.into();
    assert_eq!(verify("torch.a", &script("raise SystemExit(7)"), 3)["verdict"], "inconclusive");
    assert_eq!(verify("torch.b", &script("import ctypes; ctypes.string_at(0)"), 1)["verdict"], "still_failing");
    // For a wrong value, an exception is no fix. Reproducers that 0.1.0 stored exit 0 on one.
    assert_eq!(verify("torch.e", &script("print('rejected with ValueError')"), 3)["verdict"], "inconclusive");
    let set_aside =
        |row: &mut Value| (row["reproducer"], row["set_aside"]) = ("print('BUG:'); exit(1)".into(), "known".into());
    verify("torch.c", &set_aside, 0);
    let elsewhere =
        |row: &mut Value| (row["reproducer"], row["history"][0]["processor"]) = ("pass".into(), "other".into());
    assert_eq!(verify("torch.d", &elsewhere, 3)["verdict"], "inconclusive");
    desk.run(&format!("verify a --on {TORCH} --fail-on new")).exits(2).complains("--base");

    desk.write("a.md", "# It crashes\n\nI have no script.");
    desk.run(&format!("hunt a.md --on {TORCH} {TORCH_PART} --fail-on any"))
        .exits(3)
        .complains("skipped or inconclusive");
}
