use std::collections::BTreeSet;

use super::*;
use crate::model::{Passing, Tensor};
use crate::render::wire;

fn mutants(seed: u64, count: usize) -> Vec<Input> {
    let param = |name: &str, kind, default: Option<Value>| Param {
        name: name.into(),
        kind,
        passing: Passing::Either,
        optional: default.is_some(),
        default,
        ..Param::default()
    };
    let params = vec![
        param("input", Kind::Tensor, None),
        param("size", Kind::Ints, None),
        param("eps", Kind::Float, Some(Value::Float(0.1))),
    ];
    let api = Api {
        name: "torch.f".into(),
        aliases: Vec::new(),
        form: Form::Function,
        private: false,
        signatures: vec![Signature { params }],
        summary: String::new(),
    };
    let call = |size: i64| {
        let values =
            [("input", Tensor::filled("float32", vec![2, 3], Value::Int(1)).into()), ("size", Value::ints([size, 2]))];
        binding::arrange(&api, &api.signatures[0], values.map(|(name, value)| (name.to_owned(), value)).into())
    };
    let loans = Loans::new([&call(77)]);
    let mutator = Mutator { api: &api, framework: Framework::Torch, loans: &loans };
    let mut rng = Rng::with_seed(seed);
    let mut inputs = vec![Input { call: call(2), seed: 0, moves: Vec::new() }];
    while inputs.len() < count {
        let parent = &inputs[if rng.bool() { 0 } else { rng.usize(..inputs.len()) }];
        inputs.extend(mutator.mutated(parent, &mut rng, |_, _| true));
    }
    inputs
}

#[test]
fn a_seed_decides_every_mutant() {
    assert_eq!(mutants(7, 300), mutants(7, 300));
    assert_ne!(mutants(7, 300), mutants(8, 300));
}

#[test]
fn every_kind_of_change_is_made_and_does_what_it_says() {
    let inputs = mutants(1, 6000);
    let made: BTreeSet<Change> = inputs.iter().flat_map(|input| &input.moves).map(|made| made.change).collect();
    assert_eq!(made.len(), Backward as usize + 1, "{made:?}");
    for Input { call, moves, .. } in &inputs {
        let [Move { argument, change }] = &moves[..] else { continue };
        let numbers = || call.value(argument).unwrap().scalars().into_iter().filter_map(Value::number);
        let holds = match change {
            Nan => numbers().any(f64::is_nan),
            Infinite => numbers().any(f64::is_infinite),
            Negative => numbers().any(|number| number < 0.0),
            Boundary => numbers().any(|number| number.abs() > 2e9),
            Empty | AllEmpty => call.tensors()[0].size() == 0,
            ZeroDim => call.tensors()[0].shape.is_empty(),
            Out => call.value("out").is_some(),
            Borrowed if argument == "size" => numbers().next() == Some(77.0),
            _ => true,
        };
        assert!(holds, "{change:?}: {call:?}");
    }
}

#[test]
fn every_mutant_can_be_sent_to_a_worker() {
    for Input { call, .. } in mutants(2, 3000) {
        let text = wire::case(Framework::Torch, &[call.into()]).replace("NaN", "0").replace("Infinity", "1");
        assert!(
            !text.contains('\n')
                && text.split('\t').all(|part| serde_json::from_str::<serde_json::Value>(part).is_ok()),
            "{text}"
        );
    }
}
