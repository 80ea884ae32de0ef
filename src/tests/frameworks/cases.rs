//! What running many calls in one child must keep apart.

use serde_json::{Value, json};

use super::{TENSORFLOW, TORCH, lab};
use crate::lab::protocol::Reply;
use crate::model::{Call, Outcome};
use crate::render::wire::Step;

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
    let runs = lab(TORCH).cases(&cases, |_, _| false).unwrap();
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
        for run in lab(spec).cases(&cases, |_, _| false).unwrap() {
            let agrees = |reply: &Reply| if let Reply::Returned(facts) = reply { facts.agrees } else { None };
            assert_eq!([&run.replies[1], &run.replies[2]].map(agrees), [Some(true), Some(false)], "{run:?}");
        }
    }
}

#[test]
fn an_op_that_writes_a_constant_leaves_the_next_cases_operand_alone() {
    let tensor = |dtype: &str, value: i64| json!({"tensor": {"dtype": dtype, "shape": [1], "values": [value]}});
    let operands = [("x", tensor("int64", 2)), ("i", tensor("int32", 0)), ("v", tensor("int64", 3))];
    let args = operands.map(|(name, value)| json!({"name": name, "value": value, "pass": "keyword"}));
    let write = serde_json::from_value::<Call>(json!({"api": "tf.raw_ops.InplaceAdd", "args": args})).unwrap();
    let runs = lab(TENSORFLOW).cases(&[vec![write.into()], case("tf.ones", &[tensor("int64", 2)])], |_, _| false);
    let shape =
        |replies: &[Reply]| if let [Reply::Returned(facts)] = replies { facts.shape.clone() } else { Vec::new() };
    assert_eq!(Vec::from_iter(runs.unwrap().iter().map(|run| shape(&run.replies))), [[1], [2]]);
}
