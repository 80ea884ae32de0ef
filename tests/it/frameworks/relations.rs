//! Which APIs are found to agree.

use serde_json::Value;

use crate::support::{Desk, TENSORFLOW, TORCH, row_of};

const PART: &str = "--api *functional.relu* --api *functional.hardtanh --api torch.abs --api torch.Tensor.abs_ --api torch.nn.Conv1d --api torch.conv1d --api torch.nn.Dropout --api *functional.dropout";

fn relation(spec: &str, part: &str, source: &str, target: &str) -> Value {
    let rows = Desk::new().run(&format!("relations {source} --on {spec} {part} --json")).exits(0).rows();
    row_of(&rows, target).clone()
}

#[test]
fn telling_inputs_part_value_from_status() {
    let equivalence = |source, target| relation(TORCH, PART, source, target)["equivalence"].clone();
    assert_eq!(equivalence("torch.nn.functional.relu", "torch.nn.functional.relu6"), "status");
    // These need copied operands, shared weights and equal generators.
    assert_eq!(equivalence("torch.abs", "torch.Tensor.abs_"), "value");
    assert_eq!(equivalence("torch.nn.Conv1d", "torch.conv1d"), "value");
    assert_eq!(equivalence("torch.nn.Dropout", "torch.nn.functional.dropout"), "value");
}

#[test]
fn a_call_in_a_docstring_is_a_template() {
    let part = "--api tf.scatter_nd --api tf.tensor_scatter_nd_add";
    let scatter = relation(TENSORFLOW, part, "tf.scatter_nd", "tf.tensor_scatter_nd_add");
    assert_eq!([&scatter["equivalence"], &scatter["ground"]], ["value", "documentation"]);
    assert!(scatter["calls"][1].as_str().unwrap().contains("tf.zeros(shape"), "{scatter}");
}
