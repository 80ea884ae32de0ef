//! From a script to its smallest program, and from that to the family. Defects are planted, or real in the pinned releases.

use serde_json::Value;

use super::hunt::{replay, report, sibling};
use super::hunter::answer;
use super::verdicts::alone;
use crate::support::{NEWER_TORCH, TENSORFLOW, TORCH, python};

/// A short reproducer, or the script that a long one judges.
fn judged(row: &Value) -> &str {
    let script = row["reproducer"].as_str().unwrap();
    script.split("'''").nth(1).unwrap_or(script)
}

#[test]
fn a_compiled_program_is_reduced_to_its_culprit_and_its_siblings_share_a_graph() {
    let code = "def f(x):\n    y = torch.floor(x.exp() - 2)\n    return (y * 3).abs().sum()
torch.compile(f, backend='rounds_negatives_wrongly')(torch.tensor([0.1, 1.5]))";
    let part = "--api torch.floor --api torch.ceil --api torch.trunc --api torch.tanh --api torch.nonzero";
    let options = format!("--python {} --import faulty_backends {part}", python(NEWER_TORCH).display());
    let found = answer(&options, &report("Wrong sum under `torch.compile`", code, ""));
    assert_eq!([&found["status"], &found["api"]], ["reproduced", "torch.floor"], "{}", found["detail"]);
    assert!(!judged(&found).contains("exp(") && !judged(&found).contains("sum("), "{}", judged(&found));
    assert!(judged(sibling(&found, "torch.ceil", "affected")).contains("torch.ceil(t"));
    sibling(&found, "torch.trunc", "unaffected");
    assert!(sibling(&found, "torch.tanh", "inconclusive")["detail"].as_str().unwrap().ends_with("so does its control"));
}

#[test]
fn a_fault_that_no_program_shows_is_reduced_as_source() {
    let code = "def f(x):\n    unused = x.cos()\n    return x.sin() * 2 if x.shape[0] else None
print('first')\ntorch.compile(f, backend='reads_the_source')(torch.ones(1))";
    let options = format!("--python {} --import faulty_backends --config alone.yaml", python(NEWER_TORCH).display());
    let found = answer(&options, &report("Wrong value under `torch.compile`", code, ""));
    let script = judged(&found);
    assert!(script.contains("if x.shape") && !script.contains("unused") && !script.contains("print"), "{script}");
}

#[test]
fn an_xla_fault_reaches_the_raw_operator() {
    let code = "f = tf.function(lambda x: tf.reduce_mean(x + 1) * 2, jit_compile=True)\nf(tf.constant([2**30] * 4))";
    let part = "--api *.reduce_mean --api *ops.Mean --api *.reduce_max";
    let found = answer(&format!("--on {TENSORFLOW} {part}"), &report("Wrong result under XLA", code, ""));
    assert_eq!([&found["api"], &found["stage"]], ["tf.reduce_mean", "xla"], "{}", found["detail"]);
    let script = sibling(&found, "tf.raw_ops.Mean", "affected")["reproducer"].as_str().unwrap();
    assert!(replay(TENSORFLOW, script).starts_with("1 BUG:"));
    sibling(&found, "tf.reduce_max", "unaffected");
}

#[test]
fn a_sibling_gets_the_keyword_that_the_crash_needs_or_is_not_cleared() {
    let code = "torch.div(torch.tensor([-2**63]), torch.tensor([-1]), rounding_mode='trunc')";
    let found = answer(&format!("--on {TORCH} --api *.div --api *.div_ --api torch.mul"), &report("It dies", code, ""));
    sibling(&found, "torch.Tensor.div", "affected");
    sibling(&found, "torch.Tensor.div_", "affected");
    assert_eq!(
        sibling(&found, "torch.mul", "inconclusive")["detail"],
        "it does not take the culprit's `rounding_mode`"
    );
}

#[test]
fn an_operator_that_crashes_is_named_by_its_function() {
    let code = "x = torch.zeros(2, dtype=torch.int64)\nx[0] = -2**63\ny = x - x - 1\nprint((x % y).sum())";
    let found = alone(TORCH, &report("It dies", code, ""));
    assert_eq!([&found["api"], &found["detail"]], ["torch.remainder", "SIGFPE"]);
    assert!(!found["reproducer"].as_str().unwrap().contains("zeros"), "{}", found["reproducer"]);
}

#[test]
fn one_element_of_a_large_tensor_is_kept() {
    let code = "x = torch.arange(1, 5001)\ny = x.clone()\nx[3000], y[3000], y[10], x[20] = -2**63, -1, -9, 2**62\ntorch.remainder(x, y)";
    let found = alone(TORCH, &report("It dies", code, ""));
    let script = found["reproducer"].as_str().unwrap();
    assert!(script.contains("zlib") && replay(TORCH, script) == "signal 8", "{script:.500}");
}

#[test]
fn a_crash_that_needs_the_scripts_own_objects_is_carried_within_the_script() {
    let code = "class Own(torch.Tensor):\n    pass\nx = torch.tensor([-2**63]).as_subclass(Own)
torch.div(x, torch.tensor([-1]), rounding_mode='trunc')";
    let found = answer(&format!("--on {TORCH} --api *.div --api *.div_ --api torch.mul"), &report("It dies", code, ""));
    let script = sibling(&found, "torch.Tensor.div", "affected")["reproducer"].as_str().unwrap();
    assert!(script.contains("class Own") && script.contains("x.div("), "{script}");
}
