//! What a real tracker holds besides bugs: old scripts, mistakes, and failures that our limits cause.

use super::hunt::{hunt, report};
use super::verdicts::verdict;
use crate::support::{Desk, Done, TENSORFLOW, TORCH, python};

#[test]
fn a_script_for_an_older_release_is_brought_up_to_date() {
    for code in
        ["tf.log(tf.gather([1.0], 0))", "tf.Session().run(tf.gather([1.0], tf.placeholder_with_default(0, [])))"]
    {
        let found = hunt(TENSORFLOW, &report("Segfault in `tf.gather`", code, ""));
        assert_eq!(verdict(&found), ["not_reproduced", "ran_cleanly"], "{found}");
    }
    let gone = hunt(TENSORFLOW, &report("Segfault", "tf.contrib.gather([1.0], 0)", ""));
    assert_eq!(verdict(&gone), ["skipped", "missing_api"]);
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
}

#[test]
fn another_error_than_the_reported_one_clears_nothing() {
    let (code, log) = ("F.avg_pool2d(torch.ones(1, 1, 4, 4), 2, padding=3)", "IndexError: vector::_M_range_check");
    let found = hunt(TORCH, &report("Odd message from `F.avg_pool2d`", code, log));
    assert_eq!(verdict(&found), ["inconclusive", "other_exception"]);
}

#[test]
fn a_crash_after_an_allocation_that_we_refused_is_not_confirmed() {
    let code = "try:\n    __import__('mmap').mmap(-1, 64 << 30, 2, prot=0)\nexcept OSError:\n    torch.mkldnn_max_pool2d(torch.rand(1, 1, 4, 4).to_mkldnn(), 2, type('Zero', (int,), {})())";
    let found = hunt(TORCH, &report("Floating point exception", code, ""));
    assert_eq!(verdict(&found), ["inconclusive", "unreliable"], "{found}");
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
    assert_eq!([verdict(&rows[0]), verdict(&rows[1])], [["reproduced", ""], ["inconclusive", "reached_limit"]]);
}
