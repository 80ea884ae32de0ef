//! Which APIs are found to agree, and what running many calls in one child must keep apart.

use kinfuzz::config::Limits;
use kinfuzz::lab::protocol::Reply;
use kinfuzz::model::{Call, Outcome};
use kinfuzz::render::wire::Step;
use serde_json::{Value, json};

use crate::support::{Desk, TENSORFLOW, TORCH, lab, row_of};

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

fn case(api: &str, values: &[Value]) -> Vec<Step> {
    let args: Vec<Value> = values.iter().map(|value| json!({"value": value})).collect();
    vec![serde_json::from_value::<Call>(json!({"api": api, "args": args})).unwrap().into()]
}

#[test]
fn neither_a_setting_nor_a_crash_reaches_the_next_case() {
    let image = json!({"tensor": {"dtype": "float32", "shape": [1, 1, 2, 2], "values": [1.0], "layout": "mkldnn"}});
    let threads = case("torch.get_num_threads", &[]).remove(0);
    let cases = [
        case("torch.set_default_dtype", &[json!({"dtype": "float64"})]),
        case("torch.ones", &[json!(2)]),
        vec![threads.clone(), case("torch.set_num_threads", &[json!(3)]).remove(0), Step { compared: true, ..threads }],
        case("torch.mkldnn_max_pool2d", &[image, json!(2), json!(0)]),
        case("torch.ones", &[json!(3)]),
    ];
    let runs = lab(TORCH, Limits::default()).cases(&cases, |_, _| false).unwrap();
    let last = |at: usize| match runs[at].replies.last() {
        Some(Reply::Returned(facts)) => facts,
        _ => panic!("{:?}", runs[at]),
    };
    assert_eq!((&*last(0).dtype, &*last(1).dtype), ("NoneType", "torch.float32"));
    assert_eq!(last(2).agrees, Some(true));
    assert!(matches!(runs[3].death, Some(Outcome::Killed { signal: libc::SIGFPE, .. })), "{:?}", runs[3]);
    assert_eq!(last(4).shape, [3]);
}

#[test]
fn many_floats_arrive_as_few_do() {
    let three = [json!(0.1), json!({"float": "NaN"}), json!(-1e-40)];
    for (spec, api) in [(TORCH, "torch.clone"), (TENSORFLOW, "tf.identity")] {
        let step = |dtype: &str, values: &[Value]| {
            let tensor = json!({"tensor": {"dtype": dtype, "shape": [5, 9], "values": values}});
            Step { compared: true, ..case(api, &[tensor]).remove(0) }
        };
        let many = [three.as_slice(); 6].concat();
        let other = vec![json!(0.2); 18];
        let cases = ["float64", "float32", "bfloat16"]
            .map(|dtype| [&three[..], &many, &other].map(|it| step(dtype, it)).into());
        for run in lab(spec, Limits::default()).cases(&cases, |_, _| false).unwrap() {
            let agrees = |reply: &Reply| if let Reply::Returned(facts) = reply { facts.agrees } else { None };
            assert_eq!([&run.replies[1], &run.replies[2]].map(agrees), [Some(true), Some(false)], "{run:?}");
        }
    }
}
