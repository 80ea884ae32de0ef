//! The bugs here are real ones in the pinned releases.

use std::os::unix::process::ExitStatusExt;
use std::process::Command;

use serde_json::{Value, json};

use super::hunter::answer;
use crate::support::{Desk, TENSORFLOW, TORCH, python, row_of};

/// The parts of each release that these tests index.
pub(crate) const TORCH_PART: &str = "--api *avg_pool[23]d --api torch.nn.AvgPool2d --api *max_pool[23]d --api *embedding?bag --api *.EmbeddingBag --api *huber*loss --api *mse*loss --api *.l1*loss";
pub(crate) const TENSORFLOW_PART: &str = "--api *conv[123]d_transpose --api *.Conv2DBackpropInput --api *.ResourceScatter[AMU]* --api tf.gather --api *ops.Gather";

pub(crate) fn report(title: &str, code: &str, log: &str) -> String {
    format!("# {title}\n\n```python\n{code}\n```\n\n```\n{log}\n```\n")
}

pub(crate) fn hunt(spec: &str, text: &str) -> Value {
    let part = if spec == TORCH { TORCH_PART } else { TENSORFLOW_PART };
    answer(&format!("--on {spec} {part}"), text)
}

#[track_caller]
pub(crate) fn sibling<'v>(hunt: &'v Value, api: &str, verdict: &str) -> &'v Value {
    let row = row_of(hunt["siblings"].as_array().unwrap(), api);
    assert_eq!(row["verdict"], verdict, "{row}");
    row
}

/// Runs a reproducer as a maintainer would, and returns how it ended.
pub(crate) fn replay(spec: &str, script: &str) -> String {
    let desk = Desk::new();
    let output = Command::new(python(spec))
        .arg(desk.write("case.py", script).path("case.py"))
        .current_dir(desk.path(""))
        .output()
        .unwrap();
    let last = String::from_utf8(output.stdout).unwrap().lines().last().unwrap_or("").to_owned();
    match output.status.code() {
        Some(status) => format!("{status} {last}"),
        None => format!("signal {}", output.status.signal().unwrap()),
    }
}

#[test]
fn the_bundled_report_leads_to_the_module_form_and_to_a_stored_finding() {
    let desk = Desk::new();
    desk.write("report.md", include_str!("../../../examples/empty-offsets.md"));
    let found = desk.run(&format!("hunt report.md --on {TORCH} {TORCH_PART} --json")).exits(0).rows().remove(0);
    assert_eq!(
        (&found["status"], &found["kind"], &found["witness"]),
        (&json!("reproduced"), &json!("status"), &json!("survival"))
    );
    assert_eq!(found["api"], "torch.nn.functional.embedding_bag");
    sibling(&found, "torch.embedding_bag", "affected");
    let script = sibling(&found, "torch.nn.EmbeddingBag", "affected")["reproducer"].as_str().unwrap();
    assert!(replay(TORCH, script).starts_with("signal"));

    let id = found["findings"][0].as_str().unwrap();
    assert_eq!(desk.run(&format!("show {} --api torch.nn.EmbeddingBag", &id[..5])).exits(0).stdout, script);
    let again = desk.run(&format!("hunt report.md --on {TORCH} {TORCH_PART} --resume --fail-on any")).exits(1);
    assert!(again.stdout.contains(&format!("reproducers/{id}/torch.nn.EmbeddingBag.bug.py")), "{}", again.stdout);
    let listed = desk.run("findings --json").exits(0).rows();
    assert_eq!(listed.iter().map(|finding| &finding["id"]).collect::<Vec<_>>(), [id]);
    desk.run("show zzz").exits(2).complains("no finding zzz");
}

#[test]
fn what_really_fails_corrects_the_culprit_and_ranks_are_fitted() {
    let code = "x = torch.relu(torch.rand(1, 2, 4, 4)).to_mkldnn()\ntorch.mkldnn_max_pool2d(x, [2, 2], [0, 0])";
    let found = hunt(TORCH, &report("`torch.relu` dies", code, "Floating point exception"));
    assert_eq!(found["api"], "torch.mkldnn_max_pool2d");
    let script = sibling(&found, "torch.nn.functional.avg_pool3d", "affected")["reproducer"].as_str().unwrap();
    assert!(script.contains("[0, 0, 0]") && script.contains("[1, 2, 2, 2, 2]"), "{script}");
    assert_eq!(replay(TORCH, script), "signal 8");
    assert_eq!(replay(TORCH, &script.replace("[0, 0, 0]", "[1, 1, 1]")), "0 ");
}

#[test]
fn a_report_whose_own_api_is_sound_still_finds_broken_siblings() {
    let code = "x = torch.rand(1, 2, 4, 4).to_mkldnn()\nF.lp_pool2d(x, 2, 2, stride=0)";
    let found = hunt(TORCH, &report("Floating point exception in `F.lp_pool2d`", code, ""));
    assert_eq!((&found["status"], &found["reason"]), (&json!("not_reproduced"), &json!("rejected_properly")));
    sibling(&found, "torch.nn.functional.avg_pool2d", "affected");
}

#[test]
fn a_failing_control_makes_the_sibling_inconclusive() {
    let code = "torch.mkldnn_max_pool2d(torch.rand(1, 2, 4, 4).to_mkldnn(), 2, 0)";
    let desk = Desk::new();
    // A back end in which one sibling always crashes, so that its crash proves nothing.
    desk.write("report.md", report("Floating point exception", code, ""));
    let mut command = desk.command(&format!(
        "hunt report.md --python {} --import broken --api *mkldnn_max_pool?d --json",
        python(TORCH).display()
    ));
    desk.write("broken.py", "import os, torch\ndef crash(input, kernel_size, stride=()): os.abort()\ncrash.__module__ = 'torch'\ntorch.mkldnn_max_pool3d = crash");
    let found = crate::support::Done::of(command.env("PYTHONPATH", desk.path(""))).exits(0).rows().remove(0);
    assert_eq!(sibling(&found, "torch.mkldnn_max_pool3d", "inconclusive")["detail"], "its control fails: SIGABRT");
}

#[test]
fn a_quoted_exception_is_carried_through_the_backward_pass() {
    let code =
        "guess = torch.rand(3, dtype=torch.float64, requires_grad=True)\nF.huber_loss(guess, torch.rand(3)).backward()";
    let found = hunt(
        TORCH,
        &report("The gradient fails for mixed types", code, "RuntimeError: Found dtype Float but expected Double"),
    );
    assert_eq!((&found["status"], &found["witness"]), (&json!("reproduced"), &json!("script")));
    assert!(found["set_aside"].is_null());
    sibling(&found, "torch.nn.L1Loss", "unaffected");
    let script = sibling(&found, "torch.nn.MSELoss", "affected")["reproducer"].as_str().unwrap();
    assert_eq!(replay(TORCH, script), "1 BUG: Found dtype Float but expected Double");

    let other = hunt(
        TORCH,
        &report("The gradient fails for mixed types", code, "RuntimeError: something else entirely went wrong"),
    );
    assert_eq!(
        (&other["status"], &other["reason"], &other["findings"]),
        (&json!("inconclusive"), &json!("other_exception"), &json!([]))
    );
}

#[test]
fn a_quoted_argument_check_is_no_bug_in_siblings_nor_where_the_report_wants_it() {
    let (code, log) = (
        "F.avg_pool2d(torch.ones(1, 1, 4, 4), 2, padding=3)",
        "RuntimeError: pad should be at most half of effective kernel size, but got pad=3, kernel_size=2 and dilation=1",
    );
    let complaint = hunt(TORCH, &report("`F.avg_pool2d` fails for wide padding", code, log));
    assert_eq!(complaint["status"], "reproduced");
    assert!(
        sibling(&complaint, "torch.nn.AvgPool2d", "inconclusive")["detail"].as_str().unwrap().contains("deliberate")
    );
    let wish = hunt(TORCH, &report("Compiled `F.avg_pool2d` lets wide padding through", code, log));
    assert_eq!((&wish["status"], &wish["findings"]), (&json!("inconclusive"), &json!([])));
}

#[test]
fn a_limit_that_only_a_sibling_states_is_set_aside() {
    let code = "F.avg_pool2d(torch.ones(1, 1, 4, 4, dtype=torch.float16), 2)";
    let log = "RuntimeError: \"avg_pool3d_out_frame\" not implemented for 'Half'";
    let found = hunt(TORCH, &report("`F.avg_pool2d` fails for float16", code, log));
    assert_eq!(found["status"], "not_reproduced");
    assert!(sibling(&found, "torch.nn.functional.avg_pool3d", "affected")["set_aside"].is_string());
}

#[test]
fn a_call_that_only_comes_before_the_crash_is_not_blamed() {
    let code = "x = torch.ones(1, 1, 4, 4)\npooled = F.avg_pool2d(x, 2)\nif pooled.numel() == 4:\n    torch.tensor([-2**63]) % -1";
    let found = hunt(TORCH, &report("Floating point exception after `F.avg_pool2d`", code, ""));
    assert_eq!([&found["status"], &found["api"]], ["reproduced", "torch.remainder"]);
    assert!(found["siblings"].as_array().unwrap().iter().all(|row| row["verdict"] != "affected"), "{found}");
}

#[test]
fn tensorflow_crosses_to_raw_ops_under_an_import_time_setting() {
    let code = "os.environ['TF_ENABLE_ONEDNN_OPTS'] = '1'\nimport tensorflow as tf\ntf.nn.conv2d_transpose(tf.ones([1, 3, 3, 2]), tf.ones([2, 2, 4, 2]), [-1, 6, 6, 4], 2)";
    let found = hunt(TENSORFLOW, &report("Core dump", code, ""));
    assert_eq!(found["status"], "reproduced");
    sibling(&found, "tf.nn.conv1d_transpose", "affected");
    let script = sibling(&found, "tf.raw_ops.Conv2DBackpropInput", "affected")["reproducer"].as_str().unwrap();
    assert!(script.contains("\nimport os\nos.environ[\"TF_ENABLE_ONEDNN_OPTS\"] = \"1\"\n"), "{script}");
    assert_eq!(replay(TENSORFLOW, script), "signal 6");
}

#[test]
fn a_resource_handle_is_set_up_for_each_sibling() {
    let code = "v = tf.Variable([1.0, 2.0])\ntf.raw_ops.ResourceScatterUpdate(resource=v.handle, indices=[0], updates=np.array([5.0]))";
    let found = hunt(TENSORFLOW, &report("Check failed", code, ""));
    sibling(&found, "tf.raw_ops.ResourceScatterAdd", "affected");
}

#[test]
fn one_bad_report_loses_no_other_result() {
    let desk = Desk::new();
    let issue = |number: u32, title: &str, code: &str| json!({"number": number, "title": title, "body": format!("```\nimport torch\n{code}\n```")});
    let issues = [
        issue(1, "Segfault", "torch.ones(1)\nwhile True: pass"),
        issue(2, "Segfault", "torch.ones(1)\nwhile True: print('x' * 999)"),
        issue(3, "Segfault", "import os\ntorch.ones(1)\nos.kill(os.getpid(), 9)"),
        issue(4, "Segfault", "def f():\n    return torch.sin(undefined)\nf()"),
        issue(5, "Segfault", "torch.ones(1)\n__import__('no_such_package')"),
        issue(6, "Wrong result", "print(torch.sin(torch.ones(1)))"),
        issue(7, "Segfault", "torch.sin(torch.ones(1))"),
        json!({"number": 8, "title": "Segfault", "body": "```\ntf.sin(1.0)\n```"}),
    ];
    desk.write("kinfuzz.yaml", "limits: {seconds: 8, output_mb: 1}").write("index.yaml", "");
    desk.run(&format!("index --on {TORCH} {TORCH_PART} --config index.yaml")).exits(0);
    desk.write("issues.jsonl", format!("{{broken\n{}", issues.map(|issue| issue.to_string()).join("\n")));
    let mut rows =
        desk.run(&format!("hunt issues.jsonl --on {TORCH} {TORCH_PART} --json")).exits(2).complains("line 1").rows();
    rows.sort_by_key(|row| row["number"].as_u64());
    let reasons: Vec<_> = rows.iter().map(|row| &row["reason"]).collect();
    let limit = "reached_limit";
    assert_eq!(
        reasons,
        [limit, limit, limit, "script_error", "missing_package", "no_witness", "ran_cleanly", "other_framework"]
    );
}
