//! Seeded properties of the repair of pasted scripts, of calls as data, and of the rewriter.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use crate::mine::{Abilities, extract};
use crate::model::{
    Api, Arg, Call, Check, Follow, Form, Framework, Holder, Kind, Layout, Mined, Param, Pass, Passing, Report,
    Signature, Tensor, Trial, Value,
};
use crate::render;
use crate::synthesis::{binding, drafts};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::strategy::ValueTree;
use proptest::test_runner::{RngSeed, TestRunner};

use super::run_python;
use crate::syntax::Script;

/// Each with what it prints.
const STATEMENTS: [(&str, &str); 6] = [
    ("x = torch.ones(2, 3)", ""),
    ("print(x.sum() > 1)", "tensor(True)"),
    ("x = torch.cat(\n    [x, x],\n    dim=0)", ""),
    ("for step in range(2):\n    x = x * step\n    print(x.shape)", "torch.Size([2, 3])\ntorch.Size([2, 3])"),
    ("x.abs()", "tensor([[1., 1., 1.],\n        [1., 1., 1.]])"),
    ("def half(t):\n    return t[:1] / 2", ""),
];
/// What goes before a statement's first line, and before its others.
const PROMPTS: [(&str, &str); 3] = [("", ""), (">>> ", "... "), ("In [3]: ", "   ...: ")];
/// What goes before a script, before each of its lines, and after it.
const WRAPPERS: [(&str, &str, &str); 8] = [
    ("```python\n", "", "```\nThanks."),
    ("```\n", "", ""),
    ("~~~\n", "", "~~~"),
    ("Try this:```py\n", "", "```"),
    ("<details><summary>Code</summary>\n```python\n", "", "```\n</details>"),
    ("> ```python\n", "> ", "> ```"),
    ("1. Run\n   ```python\n", "   ", "   ```\n2. See it fail"),
    ("<pre>\n", "", "</pre>"),
];

static REPORTS: LazyLock<Vec<String>> = LazyLock::new(|| {
    let files = std::fs::read_dir("fixtures/reports").unwrap().flatten();
    BTreeSet::from_iter(files.map(|file| std::fs::read_to_string(file.path()).unwrap())).into_iter().collect()
});

fn config() -> ProptestConfig {
    ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::with_cases(1000) }
}

fn scalar() -> impl Strategy<Value = Value> {
    prop_oneof![
        Just(Value::None),
        any::<bool>().prop_map(Value::Bool),
        prop_oneof![-3..9i128, any::<i128>()].prop_map(Value::Int),
        prop::num::f64::ANY.prop_map(Value::Float),
        (prop::num::f64::ANY, prop::num::f64::ANY).prop_map(|(real, imag)| Value::Complex(real, imag)),
        r#"(?s)(['"\\\n]|.){0,6}"#.prop_map(Value::Text),
        r"[\x00-\xff]{0,6}".prop_map(Value::Bytes),
        Just(Value::Dtype("int8".into())),
        Just(Value::Constant("torch.channels_last".into())),
    ]
}

fn tensor() -> impl Strategy<Value = Value> {
    let dtype = select(&["float32", "bfloat16", "complex64", "int64", "uint8", "bool"][..]);
    let elements = prop::collection::vec(prop::num::f64::ANY.prop_map(Value::Float), 0..5);
    let holder = select(&[Holder::Tensor, Holder::Tensor, Holder::Array, Holder::Variable][..]);
    (dtype, prop::collection::vec(0..4i64, 0..5), elements, holder, 0..4).prop_map(
        |(dtype, shape, elements, holder, layout)| {
            let dense = Tensor { holder, ..Tensor::filled(dtype, shape, Value::Int(0)).holding(elements).cast(dtype) };
            Value::from(match layout {
                0 => dense.strided(),
                1 => Tensor { layout: Layout::Sparse("csr".into()), ..dense },
                _ => dense,
            })
        },
    )
}

fn value() -> impl Strategy<Value = Value> {
    prop_oneof![scalar(), tensor()].prop_recursive(2, 6, 3, |inner| {
        let items = || prop::collection::vec(inner.clone(), 0..3);
        prop_oneof![
            items().prop_map(Value::List),
            items().prop_map(Value::Tuple),
            prop::collection::vec((scalar(), inner.clone()), 0..2).prop_map(Value::Dict),
        ]
    })
}

/// Native signatures use names that Python reserves.
fn api() -> impl Strategy<Value = Api> {
    let name =
        select(&["input", "self", "dim", "from", "global", "kernel_size", "weight", "dtype", "torch", "out"][..]);
    let kind = select(&[Kind::Any, Kind::Tensor, Kind::Tensors, Kind::Int, Kind::Ints, Kind::Float, Kind::Dtype][..]);
    let params = prop::collection::btree_map(name, (kind, any::<bool>()), 1..5).prop_map(Vec::from_iter).prop_shuffle();
    let form = select(&[Form::Function, Form::Method, Form::Module][..]);
    (form, "(pool[123]d|add_?)", params, 1..5usize).prop_map(|(form, name, params, positional)| {
        let count = params.len();
        let param = |(at, (name, (kind, optional))): (usize, (&str, (Kind, bool)))| Param {
            name: name.into(),
            kind,
            optional: optional && at > 0,
            passing: if at < positional { Passing::Either } else { Passing::Keyword },
            init: form == Form::Module && at + 1 < count,
            ..Param::default()
        };
        let signatures = vec![Signature { params: params.into_iter().enumerate().map(param).collect() }];
        let name = format!("torch.{}{name}", if form == Form::Method { "Tensor." } else { "" });
        Api { name, aliases: vec![], form, private: false, signatures, summary: String::new() }
    })
}

fn call() -> impl Strategy<Value = (Api, Call)> {
    (api(), prop::collection::vec(value(), 1..5)).prop_map(|(api, values)| {
        let signature = &api.signatures[0];
        let named = signature.params.iter().map(|param| param.name.clone()).zip(values);
        (api.clone(), binding::arrange(&api, signature, named.collect()))
    })
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn a_script_comes_back_from_any_transcript_in_any_markup(
        middle in prop::collection::vec(select(&STATEMENTS[..]), 0..5),
        (first, further) in select(&PROMPTS[..]),
        (before, margin, after) in select(&WRAPPERS[..]),
        line_end in select(&["\n", "\r\n"][..]),
    ) {
        let statements = [&[("import torch", ""), STATEMENTS[0]], &middle[..], &[("torch.det(x)", "")]].concat();
        let mut body = format!("`torch.det` segfaults.\n\n{before}");
        for (statement, printed) in &statements {
            let typed = format!("{first}{}", statement.replace('\n', &format!("\n{further}")));
            for line in typed.lines().chain(printed.lines().filter(|_| !first.is_empty())) {
                body += &format!("{margin}{line}\n");
            }
        }
        let report = Report { body: (body + after).replace('\n', line_end), ..Report::default() };
        let Mined::Run(case) = extract(&report, &Abilities::default()) else { panic!("skipped: {}", report.body) };
        prop_assert_eq!(case.code, statements.iter().flat_map(|(statement, _)| [statement, "\n"]).collect::<String>());
    }

    #[test]
    fn a_damaged_report_gives_python_or_a_skip(which: prop::sample::Index, edits in prop::collection::vec((any::<prop::sample::Index>(), 0..6usize, "(```|\n|    |>>> |[()'\"é:]|\u{3000}|try:\n){0,2}"), 1..5)) {
        let mut text: Vec<char> = which.get(&REPORTS).chars().collect();
        for (place, removed, inserted) in edits {
            let at = place.index(text.len());
            text.splice(at..text.len().min(at + removed), inserted.chars());
        }
        if let Mined::Run(case) = extract(&Report { body: String::from_iter(text), ..Report::default() }, &Abilities::default()) {
            prop_assert_eq!(Script::parse(&case.code).error_line, None, "{}", case.code);
        }
    }

    #[test]
    fn a_call_survives_json((_, call) in call(), other in value()) {
        let value = Value::Tuple(vec![Value::Made(Box::new(call.clone()), Some(1)), other]);
        let outer = Call { args: vec![Arg { name: "x".into(), value, pass: Pass::Spread, init: true }], ..call };
        let json = serde_json::to_string(&outer).unwrap();
        let back: Call = serde_json::from_str(&json).unwrap();
        // Equality alone would let the sign of a zero go.
        prop_assert_eq!(serde_json::to_string(&back).unwrap(), json);
        prop_assert_eq!(back, outer);
    }
}

/// By CPython, which refuses more than our own parser does.
#[test]
fn whatever_the_rewriter_writes_compiles() {
    let check = select(vec![None, None, Some(Check::Repeatable), Some(Check::Shape), Some(Check::Initialised)]);
    let cases = (call(), api(), select(&Framework::ALL[..]), check, any::<[bool; 2]>());
    let mut runner = TestRunner::new(config());
    let mut scripts = BTreeMap::new();
    for _ in 0..2000 {
        let ((source, call), target, framework, check, [backward, compiled]) =
            cases.new_tree(&mut runner).unwrap().current();
        for draft in drafts(&call, &source, &target, None) {
            let mut trial = Trial::new(framework, draft.call).checked_by(check.clone());
            trial.follow = if backward { Follow::Backward } else { Follow::Nothing };
            let source =
                if compiled { render::program::source(&[trial.clone()], true) } else { render::source(&trial) };
            scripts.insert(format!("{:?}", trial.focus), source.into_script());
        }
    }
    assert!(scripts.len() > 500, "only {} were rewritten", scripts.len());
    let compile = "import json, sys\nfor call, script in json.load(sys.stdin).items(): compile(script, call, 'exec')";
    run_python(compile, &serde_json::to_string(&scripts).unwrap());
}
