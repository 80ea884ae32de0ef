//! The five rules for a verdict, on a report's own script.

use serde_json::{Value, json};

use super::hunt::{replay, report};
use super::hunter::answer;
use crate::support::{Desk, Done, NEWER_TENSORFLOW, TORCH, python};

/// Dies with SIGFPE.
const CRASH: &str = "torch.div(torch.tensor([-2**63]), torch.tensor([-1]), rounding_mode='trunc')";

/// Without siblings.
pub(crate) fn alone(spec: &str, text: &str) -> Value {
    answer(&format!("--on {spec} --config alone.yaml"), text)
}

pub(crate) fn verdict(hunt: &Value) -> [&str; 2] {
    ["status", "reason"].map(|field| hunt[field].as_str().unwrap_or(""))
}

#[test]
fn a_crash_is_found_in_whatever_form_the_script_has() {
    let child = "import subprocess, sys\nprint(subprocess.run([sys.executable, '-c', CODE]).returncode)";
    for (code, edit) in [
        (format!("def test_it():\n    {CRASH}"), "called the tests test_it"),
        (
            format!("import pytest\n@pytest.mark.parametrize('n', [1])\ndef test_it(n):\n    {CRASH}"),
            "called the tests",
        ),
        (
            format!("import unittest\nclass A(unittest.TestCase):\n    def test_it(self):\n        {CRASH}"),
            "called the tests A",
        ),
        (format!(">> {}", CRASH.replace('-', "−")), "typographic"),
        (
            format!(
                "from concurrent.futures import *\ndef f():\n    {CRASH}\nProcessPoolExecutor(1).submit(f).exception()"
            ),
            "added `import torch`",
        ),
        (format!("CODE = \"import torch; {CRASH}\"\n{child}"), "the child process"),
        (CRASH.replace("[-1])", "[-1], device='cuda')"), "written for CUDA"),
    ] {
        let found = alone(TORCH, &report("It dies", &code, ""));
        assert_eq!(
            [&found["status"], &found["api"], &found["detail"]],
            ["reproduced", "torch.div", "SIGFPE"],
            "{code}"
        );
        assert!(found["edits"].to_string().contains(edit), "{}", found["edits"]);
    }
}

#[test]
fn a_crash_of_the_scripts_own_recurs_and_is_no_finding() {
    let forged = "torch._check(False, lambda: 'x INTERNAL ASSERT ' + 'FAILED at \"a.cpp\":1')";
    for code in [
        "__import__('os').abort()",
        "getattr(__import__('ctypes'), 'string_at')(0)",
        "torch.from_numpy(np.lib.stride_tricks.as_strided(np.ones(1), [999], [1 << 30])).sum()",
        "x.register_hook(lambda g: __import__('faulthandler')._sigsegv())\nx.sum().backward()",
        forged,
    ] {
        let found = alone(
            TORCH,
            &report(
                "Segfault in `torch.cumsum`",
                &format!("x = torch.cumsum(torch.ones(2, requires_grad=True), 0)\n{code}"),
                "",
            ),
        );
        assert_eq!(
            [&found["status"], &found["recurs"], &found["findings"]],
            [&json!("inconclusive"), &json!(true), &json!([])],
            "{found}"
        );
    }
}

#[test]
fn an_internal_assert_counts_though_the_script_catches_it() {
    let code = "try:\n    torch.add(torch.ones(2, 2), torch.ones(2, 2), out=torch.eye(2).to_sparse_csr())\nexcept Exception:\n    pass";
    let found = alone(TORCH, &report("Odd message", code, ""));
    assert_eq!([&found["status"], &found["witness"]], ["reproduced", "survival"], "{found}");
}

#[test]
fn no_wording_turns_a_finding_into_an_all_clear() {
    for code in ["print(F.softshrink(torch.tensor([float('nan'), 2.0])))", CRASH] {
        for title in ["Segfault in `torch.tensor`", "It is slow", "It should raise an error", ""] {
            let text = if title.is_empty() { format!("```python\n{code}\n```") } else { report(title, code, "") };
            let found = alone(TORCH, &text);
            assert!(found["status"] != "not_reproduced" && found["findings"] != json!([]), "{title}: {found}");
        }
    }
}

#[test]
fn an_inconclusive_answer_says_what_it_saw_and_what_was_missing() {
    let found = alone(
        TORCH,
        &report("`torch.cummax` is wrong", "print('got', torch.cummax(torch.tensor([2.0, 1.0]), 0)[0])", ""),
    );
    assert_eq!((verdict(&found), &found["output"]), (["inconclusive", "no_witness"], &json!("got tensor([2., 2.])")));
    assert!(found["detail"].as_str().unwrap().contains("none can see what the report describes"));
}

#[test]
fn nothing_is_cleared_after_a_lost_line_or_a_move_to_the_cpu() {
    let judged = |code: &str| alone(TORCH, &report("Segfault in `torch.sin`", code, ""));
    assert_eq!(verdict(&judged("x = torch.ones(1)\nx = x.view(<shape>)\ntorch.sin(x)")), ["inconclusive", "edited"]);
    assert_eq!(verdict(&judged("torch.sin(torch.ones(1).cuda())")), ["inconclusive", "clean_on_cpu_only"]);
    assert_eq!(
        verdict(&judged("if torch.ones(1) > 1:\n    torch.sin(torch.ones(1))")),
        ["inconclusive", "culprit_not_called"]
    );
}

#[test]
fn a_crash_that_needs_several_threads_is_found_before_clearing() {
    let code = CRASH.replace("[-1]", "[-1 if torch.get_num_threads() > 1 else 1]");
    let found = alone(TORCH, &report("It dies with a floating point exception", &code, ""));
    assert_eq!(found["status"], "reproduced", "{found}");
    let script = found["reproducer"].as_str().unwrap();
    assert!(
        script.contains("os.environ[\"OMP_NUM_THREADS\"] = \"4\"") && replay(TORCH, script) == "signal 8",
        "{script}"
    );
}

#[test]
fn the_side_that_is_wrong_may_be_numpys() {
    let desk = Desk::new();
    desk.write("other_numpy.py", "import numpy as np\nreal = np.expm1\nnp.expm1 = lambda x: (x + 1) - 1 + x * x * 0 if x.max() < 1e-9 else real(x)");
    desk.write(
        "a.md",
        report(
            "`torch.expm1` differs from NumPy",
            "print(torch.expm1(torch.tensor([3e-17], dtype=torch.float64)))",
            "",
        ),
    );
    desk.write("b.md", report("`torch.median` differs from NumPy", "print(torch.median(torch.tensor([1, 3])))", ""));
    let line = format!("hunt a.md b.md --python {} --import other_numpy --json", python(TORCH).display());
    let rows =
        Done::of(desk.write("kinfuzz.yaml", "hunt: {siblings: 0}").command(&line).env("PYTHONPATH", desk.path("")))
            .exits(0)
            .rows();
    assert_eq!(
        rows.iter().map(|row| (&row["status"], &row["findings"])).collect::<Vec<_>>(),
        [(&json!("inconclusive"), &json!([])); 2]
    );
}

#[test]
fn the_verdict_comes_before_any_index_and_a_label_skips_only_a_sound_script() {
    let desk = Desk::new();
    let issue = |number: u32, code: &str| json!({"number": number, "title": "Allow more", "labels": ["enhancement"], "body": report("", code, "")});
    desk.write("a.json", json!([issue(1, CRASH), issue(2, "torch.sin(torch.ones(1))")]).to_string());
    let cache = crate::support::cache_in(&desk.path("cache"));
    let done = Done::of(
        desk.command(&format!("hunt a.json --on {TORCH} --api torch.div --workers 1 --json"))
            .env("KINFUZZ_CACHE", cache),
    )
    .exits(0);
    assert_eq!(done.rows().iter().map(verdict).collect::<Vec<_>>(), [["reproduced", ""], ["skipped", "not_a_bug"]]);
    let (before, _) = done.stderr.split_once("indexing").unwrap();
    assert!(before.contains("(to be confirmed): reproduced: SIGFPE"), "{}", done.stderr);
}

#[test]
fn an_api_has_the_name_that_users_know() {
    for (name, known) in [("tanh", "tf.tanh"), ("erf", "tf.math.erf")] {
        let code = format!("print(tf.compat.v1.math.{name}(tf.ones(1)))");
        assert_eq!(alone(NEWER_TENSORFLOW, &report("Wrong result", &code, ""))["api"], known);
    }
}
