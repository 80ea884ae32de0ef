//! Many programs in one graph.

use std::time::{Duration, Instant};

use serde_json::json;

use super::{TENSORFLOW, lab};
use crate::model::{Check, Framework, Program, Trial, Value};
use crate::render::twin::Way;
use crate::witness::graphs::sift;

#[test]
fn members_with_unequal_numbers_of_inputs_are_all_tried() {
    let trial = |api: &str, element: f64| {
        let x = json!({"tensor": {"dtype": "float32", "shape": [3], "values": [element], "link": {"slot": 1}}});
        let call = serde_json::from_value(json!({"api": api, "args": [{"value": x}]})).unwrap();
        let trial = Trial::new(Framework::Tensorflow, call).checked_by(Some(Check::Compiled));
        trial.of_program(Program::of(trial.focus.clone()))
    };
    let several = Vec::from([1.0, 2.0, 3.0].map(|element| trial("tf.math.sin", element)));
    let members = [several.clone(), vec![trial("tf.math.cos", 1.0)], several];
    let sifted = sift(&lab(TENSORFLOW), &members, Way::Compile, Instant::now() + Duration::from_secs(600)).unwrap();
    assert_eq!((sifted.compiled, sifted.inputs, sifted.differences), (vec![0, 1, 2], 7, vec![]));
}

#[test]
fn a_power_beyond_every_integer_is_no_reference_for_xla() {
    let whole = |slot: usize, number: i64| {
        let tensor = json!({"dtype": "int64", "shape": [3], "values": [number], "link": {"slot": slot}});
        json!({"value": {"tensor": tensor}})
    };
    let call = json!({"api": "tf.pow", "args": [whole(1, i64::MIN), whole(2, (1 << 53) + 1)]});
    let trial = Trial::new(Framework::Tensorflow, serde_json::from_value(call).unwrap());
    let mut program = Program::of(trial.focus.clone());
    program.transform.options.push(("jit_compile".into(), Value::Bool(true)));
    let trial = trial.checked_by(Some(Check::Compiled)).of_program(program);
    let end = Instant::now() + Duration::from_secs(600);
    let sifted = sift(&lab(TENSORFLOW), &[vec![trial]], Way::Compile, end).unwrap();
    assert_eq!((sifted.inputs, sifted.differences), (1, vec![]));
}
