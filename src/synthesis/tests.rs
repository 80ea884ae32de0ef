use super::*;
use crate::model::{Arg, Framework, Tensor, Trial};
use crate::render::{Source, source};

/// `params` lists `name:kind`, with `?` after an optional one and `^` before a constructor's.
fn api(name: &str, form: Form, params: &str) -> Api {
    let param = |spec: &str| {
        let (name, kind) = spec.trim_matches(['^', '?']).split_once(':').unwrap();
        let kind = serde_json::from_value(kind.into()).unwrap();
        Param {
            name: name.into(),
            kind,
            optional: spec.ends_with('?'),
            init: spec.starts_with('^'),
            ..Param::default()
        }
    };
    let signatures = vec![Signature { params: params.split(' ').map(param).collect() }];
    Api { name: name.into(), aliases: vec![], form, private: false, signatures, summary: String::new() }
}

fn call(api: &Api, values: Vec<Value>) -> Call {
    let args = values.into_iter().map(|value| Arg { name: String::new(), value, pass: Pass::Position, init: false });
    binding::bind(&Call { api: api.name.clone(), form: api.form, args: args.collect() }, api)
}

fn ones(dtype: &str, shape: &[i64]) -> Value {
    Tensor::filled(dtype, shape.into(), Value::Int(1)).into()
}

fn spelled(call: &Call) -> String {
    match source(&Trial::new(Framework::Torch, call.clone())) {
        Source::Parts { action, .. } => action.replace("result = ", ""),
        Source::Whole(script) => script,
    }
}

fn rewritten(source: &Api, values: Vec<Value>, target: &Api) -> Option<Call> {
    drafts(&call(source, values), source, target, None).into_iter().next().map(|draft| draft.call)
}

fn pool() -> (Api, Vec<Value>) {
    let api = api("torch.pool2d", Form::Function, "input:tensor kernel_size:ints stride:ints? dilation:ints?");
    (api, vec![ones("float32", &[1, 3, 5, 7]), Value::ints([2, 3]), Value::ints([0, 1]), Value::Int(4)])
}

#[test]
fn a_function_becomes_a_module_of_another_rank_without_what_it_lacks() {
    let (source, values) = pool();
    let module = api("torch.nn.Pool3d", Form::Module, "^kernel_size:ints ^strides:ints? input:tensor");
    let call = rewritten(&source, values, &module).unwrap();
    assert_eq!(spelled(&call), "torch.nn.Pool3d([2, 3, 3], strides=[0, 1, 1])(input)");
    assert_eq!(call.tensors()[0].shape, [1, 3, 5, 7, 7]);
}

#[test]
fn a_function_becomes_a_method_of_a_lower_rank() {
    let (source, values) = pool();
    let call =
        rewritten(&source, values, &api("torch.Tensor.pool1d", Form::Method, "self:tensor ksize:ints stride:ints?"))
            .unwrap();
    assert_eq!(spelled(&call), "receiver.pool1d([2], stride=[0])");
    assert_eq!(call.tensors()[0].shape, [1, 3, 5]);
}

#[test]
fn arguments_are_reordered_by_name_and_dtype() {
    let source = api("torch.lookup", Form::Function, "input:tensor weight:tensor");
    let target = api("torch.gather", Form::Function, "weight:tensor indices:tensor");
    let call = rewritten(&source, vec![ones("int64", &[4]), ones("float64", &[3, 2])], &target).unwrap();
    assert_eq!(call.tensors().iter().map(|tensor| &tensor.dtype).collect::<Vec<_>>(), ["float64", "int64"]);
}

#[test]
fn a_required_argument_comes_from_a_seed_or_else_the_pair_is_dropped() {
    let (source, values) = pool();
    let target = api("torch.apply", Form::Function, "input:tensor function:object");
    assert_eq!(rewritten(&source, values.clone(), &target), None);
    let seed = call(&target, vec![ones("float32", &[2]), Value::Constant("torch.sin".into())]);
    assert_eq!(
        spelled(&drafts(&call(&source, values), &source, &target, Some(&seed))[0].call),
        "torch.apply(input, torch.sin)"
    );
}

#[test]
fn loose_sizes_bind_to_one_list() {
    let view = api("torch.Tensor.view", Form::Method, "self:tensor size:ints");
    assert_eq!(
        spelled(&call(&view, vec![ones("float32", &[6]), Value::Int(2), Value::Int(3)])),
        "receiver.view([2, 3])"
    );
}

#[test]
fn repair_tries_first_what_the_error_asks_for() {
    let (api, values) = pool();
    let first = repair::variants(&call(&api, values), None, "input must be 3-dimensional", &[]).next().unwrap();
    assert_eq!(first.tensors()[0].shape, [3, 5, 7]);
}

#[test]
fn an_option_goes_only_to_a_parameter_of_its_meaning() {
    let norm = api("torch.norm", Form::Function, "input:tensor ord:float?");
    let values = || vec![ones("float32", &[3]), Value::Float(-7.0)];
    let loss = rewritten(&norm, values(), &api("torch.loss", Form::Function, "input:tensor target:tensor")).unwrap();
    assert!(loss.args.iter().all(|arg| !arg.value.scalars().contains(&&Value::Float(-7.0))), "{loss:?}");
    let other = rewritten(&norm, values(), &api("torch.length", Form::Function, "input:tensor ord:float")).unwrap();
    assert_eq!(other.value("ord"), Some(&Value::Float(-7.0)));
}
