//! What a real tracker holds besides bugs: old scripts, mistakes, and failures that our limits cause.

use serde_json::{Value, json};

use super::hunt::{hunt, replay, report};
use crate::support::{Desk, Done, TENSORFLOW, TORCH, python};

fn answer(hunt: &Value) -> [&str; 2] {
    ["status", "reason"].map(|field| hunt[field].as_str().unwrap_or(""))
}

#[test]
fn a_script_for_an_older_release_is_brought_up_to_date() {
    for code in
        ["tf.log(tf.gather([1.0], 0))", "tf.Session().run(tf.gather([1.0], tf.placeholder_with_default(0, [])))"]
    {
        let found = hunt(TENSORFLOW, &report("Segfault in `tf.gather`", code, ""));
        assert_eq!(answer(&found), ["not_reproduced", "ran_cleanly"], "{found}");
    }
    let gone = hunt(TENSORFLOW, &report("Segfault", "tf.contrib.gather([1.0], 0)", ""));
    assert_eq!(answer(&gone), ["skipped", "missing_api"]);
}

#[test]
fn a_quoted_exception_is_set_aside_unless_it_has_a_second_side() {
    let log = "RuntimeError: shape '[7]' is invalid for input of size 4";
    let set_aside = |code: &str| {
        let found = hunt(TORCH, &report("`view` fails", code, log));
        assert_eq!(found["status"], "reproduced", "{found}");
        found["set_aside"].as_str().map(str::to_owned)
    };
    assert!(set_aside("torch.ones(4).view(7)").unwrap().contains("Only the reporter"));
    let compiled = "def backend(graph, inputs):\n    return lambda x: [x.view(7)]\ntorch.compile(lambda x: x.view(4), backend=backend)(torch.ones(4))";
    assert_eq!(set_aside(compiled), None);
    assert!(set_aside(&format!("{compiled}.view(7)")).is_some());
}

#[test]
fn another_argument_check_by_the_culprit_clears_the_release() {
    let (code, log) = ("F.avg_pool2d(torch.ones(1, 1, 4, 4), 2, padding=3)", "IndexError: vector::_M_range_check");
    let found = hunt(TORCH, &report("Odd message from `F.avg_pool2d`", code, log));
    assert_eq!(answer(&found), ["not_reproduced", "rejected_properly"]);
}

#[test]
fn a_script_with_no_one_call_to_blame_is_held_to_eager_execution() {
    let judged = |step: &str, last: &str| {
        let code = format!("f = torch.compile(lambda x: x + {step}, backend='eager')\ny = f(torch.ones(1))\n{last}");
        hunt(TORCH, &report("`torch.compile` gives a wrong result", &code, ""))
    };
    let wrong = judged("torch.compiler.is_compiling()", "print(y)");
    assert_eq!(
        [&wrong["status"], &wrong["witness"], &wrong["siblings"]],
        [&json!("reproduced"), &json!("mode"), &json!([])]
    );
    assert!(replay(TORCH, wrong["reproducer"].as_str().unwrap()).starts_with("1 BUG: differs from eager"));
    assert_eq!(answer(&judged("1", "print(y)")), ["not_reproduced", "witness_accepts"]);
    // The compiler is not to blame for a comparison that fails without it, or that is finer than 16 bits.
    for (step, last) in [("1", "3.0"), ("torch.compiler.is_compiling() / 128", "1.0")] {
        let found = judged(step, &format!("assert torch.allclose(y.half(), torch.tensor({last}).half())"));
        assert_eq!(answer(&found), ["inconclusive", "unsupported_expectation"], "{found}");
    }
}

#[test]
fn a_crash_after_an_allocation_that_we_refused_is_not_confirmed() {
    let code = "import ctypes, mmap\ntorch.ones(1)\ntry:\n    mmap.mmap(-1, 64 << 30, mmap.MAP_PRIVATE, prot=0)\nexcept OSError:\n    ctypes.string_at(0)";
    let found = hunt(TORCH, &report("Segfault", code, ""));
    assert_eq!(answer(&found), ["inconclusive", "unreliable"]);
}

#[test]
fn only_one_call_that_never_ends_is_a_hang() {
    let desk = Desk::new();
    desk.write("stuck.py", "import time, torch\nreal = torch.sin\ndef sin(input):\n    time.sleep(99 * (input.numel() == 0))\n    return real(input)\nsin.__module__ = 'torch'\ntorch.sin = sin");
    desk.write("a.md", report("`torch.sin` hangs", "torch.sin(torch.ones(0))", ""));
    desk.write("b.md", report("`torch.sin` hangs", "while True:\n    torch.sin(torch.ones(1))", ""));
    desk.write("short.yaml", "limits: {seconds: 6}");
    let run = |line: &str| {
        let line = format!("{line} --python {} --import stuck --api torch.sin --json", python(TORCH).display());
        Done::of(desk.command(&line).env("PYTHONPATH", desk.path(""))).exits(0).rows()
    };
    run("index");
    let mut rows = run("hunt a.md b.md --config short.yaml");
    rows.sort_by_key(|row| row["source"].to_string());
    assert_eq!([answer(&rows[0]), answer(&rows[1])], [["reproduced", ""], ["inconclusive", "reached_limit"]]);
}
