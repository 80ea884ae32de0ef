//! Fuzzing under transforms, on `fixtures/miscompiled.py` and `fixtures/mistraced.py`.

use serde_json::Value;

use super::devices::{found, with_plugin};
use crate::support::{Desk, NEWER_TENSORFLOW, NEWER_TORCH, TORCH};

/// Goes on with `campaign` until `is_done`, so that no test depends on the machine's speed. Returns its last rows.
pub(super) fn until(campaign: impl Fn() -> Vec<Value>, is_done: impl Fn(&[Value]) -> bool) -> Vec<Value> {
    let mut rows = Vec::new();
    for _ in 0..5 {
        rows = campaign();
        if is_done(&rows) {
            return rows;
        }
    }
    panic!("{rows:?}")
}

fn has_tested(rows: &[Value], modes: &str) -> bool {
    modes.split(',').all(|mode| rows.last().unwrap()["modes"][mode]["inputs"].as_u64() > Some(0))
}

#[test]
fn each_planted_defect_is_found_under_its_transform_and_its_neighbours_in_a_graph_are_spared() {
    let desk = Desk::new();
    desk.write("plugin.py", include_str!("../../../fixtures/miscompiled.py"));
    let apis = "--api torch.sign --api torch.neg --api torch.cosh --api torch.sinh --api torch.tan --api torch.nn.functional.celu";
    let fuzz = |modes: &str, time: &str, wanted: &[&str]| {
        let line = format!("fuzz {apis} --modes {modes} --time {time} --fail-on any --json");
        let is_done = |rows: &[Value]| has_tested(rows, modes) && wanted.iter().all(|it| found(&desk).contains(*it));
        until(|| with_plugin(&desk, NEWER_TORCH, &line).rows(), is_done)
    };
    fuzz("derivatives,meta,vmap", "8s", &["torch.cosh mode cpu", "torch.sinh gradient cpu"]);
    let rows = fuzz(
        "inductor,export,options",
        "30s",
        &["torch.sign mode cpu", "torch.tan survival cpu", "torch.nn.functional.celu mode cpu"],
    );
    assert!(!found(&desk).iter().any(|row| row.starts_with("torch.neg")), "{:?}", found(&desk));
    let of = |api: &str| rows.iter().find(|row| row["affected"][0]["api"] == api).unwrap();
    let script = of("torch.sign")["affected"][0]["reproducer"].as_str().unwrap();
    assert!(script.contains("-128") && script.contains("int8") && script.lines().count() <= 25, "{script}");
    assert_eq!(of("torch.sign")["affected"][0]["stage"], "inductor");
    assert!(of("torch.sinh")["symptom"].to_string().contains("third derivative"));
}

#[test]
fn a_gradient_that_only_the_compiler_gets_wrong_is_found() {
    let desk = Desk::new();
    desk.write("plugin.py", include_str!("../../../fixtures/miscompiled.py"));
    let line = "fuzz --api torch.asinh --modes aot --time 30s --fail-on any --json";
    let is_done = |rows: &[Value]| rows.iter().any(|row| row["symptom"].to_string().contains("has another gradient"));
    until(|| with_plugin(&desk, NEWER_TORCH, line).rows(), is_done);
    assert!(found(&desk).contains("torch.asinh mode cpu"), "{:?}", found(&desk));
}

#[test]
fn a_cast_between_two_dtypes_and_a_rule_that_needs_an_element_are_found() {
    let desk = Desk::new();
    desk.write("plugin.py", include_str!("../../../fixtures/miscompiled.py"));
    let line = "fuzz --api torch.Tensor.to --api torch.atan --modes casts,empty --time 5s --fail-on any --json";
    let is_done =
        |_: &[Value]| ["torch.Tensor.to mode cpu", "torch.atan mode cpu"].iter().all(|it| found(&desk).contains(*it));
    let rows = until(|| with_plugin(&desk, NEWER_TORCH, line).rows(), is_done);
    let shows = |api: &str, words: &str| {
        rows.iter()
            .any(|row| row["affected"][0]["api"] == api && row["affected"][0]["reproducer"].to_string().contains(words))
    };
    assert!(shows("torch.Tensor.to", "float64") && shows("torch.atan", "torch.zeros("), "{rows:?}");
}

#[test]
fn a_vector_loop_is_held_to_its_tail_except_in_an_undefined_conversion() {
    let desk = Desk::new();
    let line = format!("fuzz --on {TORCH} --api torch.fmod --api torch.Tensor.to --modes vector --time 8s --json");
    let is_done = |_: &[Value]| found(&desk).contains("torch.fmod layout cpu");
    until(|| desk.run(&line).exits(0).rows(), is_done);
    assert!(!found(&desk).iter().any(|row| row.starts_with("torch.Tensor.to")), "{:?}", found(&desk));
}

#[test]
fn tensorflows_compilers_and_its_converter_are_fuzzed() {
    let (desk, modes) = (Desk::new(), "xla,function,tflite,programs");
    desk.write("plugin.py", include_str!("../../../fixtures/mistraced.py"));
    let line =
        format!("fuzz --api tf.math.softsign --api tf.math.negative --modes {modes} --time 12s --fail-on any --json");
    let is_done = |rows: &[Value]| has_tested(rows, modes) && found(&desk).contains("tf.math.softsign mode cpu");
    until(|| with_plugin(&desk, NEWER_TENSORFLOW, &line).rows(), is_done);
    desk.run(&format!("fuzz --on {NEWER_TENSORFLOW} --api tf.math.floormod --modes inductor"))
        .exits(2)
        .complains("no such mode");
}

#[test]
fn an_integer_that_overflows_in_eager_execution_is_no_reference_for_xla() {
    let desk = Desk::new();
    let line = format!("fuzz --on {NEWER_TENSORFLOW} --api *.reduce_euclidean_norm --modes xla --time 12s --json");
    let has_enough = |rows: &[Value]| rows.last().unwrap()["modes"]["xla"]["operators"].as_u64() >= Some(12);
    for row in until(|| desk.run(&line).exits(0).rows(), has_enough) {
        let first = &row["affected"][0];
        let is_whole = first["trial"]["focus"]["args"][0]["value"]["tensor"]["dtype"].to_string().contains("int");
        // Where XLA reduces no axis, its norm can be negative. That is a real bug.
        let is_negative = first["detail"].to_string().contains('-');
        assert!(row["symptom"]["wrong"]["kind"] != "value" || !is_whole || is_negative, "{row}");
    }
}
