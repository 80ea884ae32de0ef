//! A recorded program, rendered and run, gives what its script gave, and so can be reduced.

use serde_json::json;

use super::{TENSORFLOW, TORCH, lab, own_lab};
use crate::config::{Config, IndexConfig};
use crate::index::{Builder, Scope};
use crate::lab::protocol::Job;
use crate::model::{Call, Check, Form, Framework, Outcome, Program, Setup, Trial};
use crate::render::twin::{self, Task};
use crate::reproduce::{instrumented, record};
use crate::session::Session;

struct Dialect {
    /// Each makes `a`, `b` and `c` of one shape, from `base`.
    inputs: &'static [&'static str],
    /// `X`, `Y` and `Z` stand for any of the three.
    statements: &'static [&'static str],
    script: &'static str,
}

fn assert_programs_agree(spec: &'static str, dialect: &Dialect, count: u64) {
    let lab = lab(spec);
    let framework = lab.release.framework;
    let catalogue =
        Builder { lab: &lab, config: &IndexConfig::default(), scope: Scope::default() }.catalogue().unwrap();
    let run = |job: Job| {
        let run = lab.run(&job, &framework.settings(), lab.time_limit(true)).unwrap();
        assert_eq!(run.outcome(), Outcome::Returned, "{job:?}");
        run
    };
    let digest = |name: &str| format!("import hashlib\nprint(hashlib.md5({name}.numpy().tobytes()).hexdigest())");
    for seed in 0..count {
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut statement = |_| {
            let text = rng.choice(dialect.statements).unwrap().to_string();
            ["X", "Y", "Z"].iter().fold(text, |text, name| text.replace(name, ["a", "b", "c"][rng.usize(..3)]))
        };
        let body = (0..7).map(&mut statement).collect::<Vec<_>>().join("\n    ");
        let inputs = dialect.inputs[seed as usize % dialect.inputs.len()];
        let script = dialect
            .script
            .replace("BODY", &body)
            .replace("INPUTS", inputs)
            .replace("SIZE", ["3", "40"][rng.usize(..2)]);
        let want = run(Job::script(format!("{script}\n{}", digest("f(a, b, c)")))).output;

        let mut script = format!("{script}\ncompiled(f)(a, b, c)");
        if !framework.profile().dispatches_by_api {
            script = instrumented(&crate::syntax::Script::parse(&script));
        }
        let model = Trial::new(framework, Call { api: String::new(), form: Form::Function, args: Vec::new() });
        let source = twin::of(&Trial { setup: Setup::Whole(script), ..model.clone() }, Task::Record).into_script();
        let events = run(Job::Program { source, record: &catalogue.recording(0), whole: false }).events;
        let rendered =
            crate::render::source(&model.of_program(record::recordings(events, &catalogue).remove(0).program));
        let rendered = format!("{}{}", rendered.into_script(), digest("results[-1]"));
        assert_eq!(run(Job::script(&rendered)).output, want, "{inputs}\n    {body}\n{rendered:.3000}");
    }
}

#[test]
fn torch_programs_keep_operators_writes_views_and_every_element() {
    let dialect = Dialect {
        inputs: &[
            "a, b, c = base[0].clone(), base[1].clone(), base[2].clone()",
            "a, b, c = base[0], base[0].t(), base[1]",
            "a = b = base[0].clone(); c = -0.0 * base[1].abs()",
            "a, b, c = base[0], base.flatten()[1 : 1 + base[0].numel()].view_as(base[0]), base[2]",
        ],
        statements: &[
            "X = Y % Z",
            "X = 2 - Y // 0.25",
            "X = torch.where(Y > 0, Y, -Z)",
            "X[0, 1:] = Y[-1, ..., :-1].clone()",
            "X.add_(Y.clone(), alpha=3)",
            "X *= 0.5",
            "X = Y.T",
            "X = torch.copysign(Y + row, Z)",
            "X = torch.sort(Y, dim=0).values",
            "X = torch.cat(Y.chunk(2)[::-1])",
            "X = layer(Y).detach()",
        ],
        script:
            "import torch\ntorch.manual_seed(0)\nbase, layer = torch.randn(3, SIZE, SIZE), torch.nn.Linear(SIZE, SIZE)
row, compiled = torch.randn(SIZE).expand(SIZE, SIZE), torch.compile\nINPUTS
def f(a, b, c):\n    BODY\n    return torch.stack([a, b, c]).nan_to_num()",
    };
    assert_programs_agree(TORCH, &dialect, 16);
}

#[test]
fn tensorflow_programs_keep_operators_indexing_and_layers() {
    let dialect = Dialect {
        inputs: &["a, b, c = tf.unstack(base)", "a = b = base[0]; c = -0.0 * abs(base[1])"],
        statements: &[
            "X = Y % (abs(Z) + 1)",
            "X = 2 - Y * Z",
            "X = tf.where(Y > 0, Y, -Z)",
            "X = Y[::-1, :] @ Z",
            "X = tf.concat(tf.unstack(Y[:, None]), axis=0)",
            "X = tf.math.top_k(Y, k=Y.shape[0]).values + base[2]",
            "X = layer(Y)",
        ],
        script: "import numpy as np, tensorflow as tf\nbase = tf.constant(np.random.RandomState(0).randn(3, SIZE, SIZE), tf.float32)
layer, compiled = tf.keras.layers.Dense(SIZE, 'relu'), tf.function\nlayer(base[0])\nlayer.set_weights([base[1], base[2, 0]])\nINPUTS
def f(a, b, c):\n    BODY\n    return tf.stack([a, b, c])",
    };
    assert_programs_agree(TENSORFLOW, &dialect, 6);
}

#[test]
fn a_generated_program_loses_the_steps_that_only_feed_its_fault() {
    // XLA takes the logarithm of a power to be a product, even for a negative base. Every made-up value is positive.
    let apis = ["tf.identity", "tf.abs", "tf.exp", "tf.square", "tf.negative", "tf.pow", "tf.math.log", "tf.tanh"];
    let step = |(at, api): (usize, &&str)| {
        let tensor = json!({"dtype": "float32", "shape": [3], "values": [1.5], "link": {"slot": at}});
        let mut args = vec![json!({"name": "x", "value": {"tensor": tensor}})];
        args.extend((*api == "tf.pow").then(|| json!({"name": "y", "value": 0.5})));
        json!({"number": at, "call": {"api": api, "args": args}, "results": [[null, at + 1]]})
    };
    let (steps, transform) =
        (Vec::from_iter(apis.iter().enumerate().map(step)), json!({"options": [["jit_compile", true]]}));
    let program: Program = serde_json::from_value(json!({"steps": steps, "transform": transform})).unwrap();
    let model = Trial::new(Framework::Tensorflow, program.steps[0].call.clone());
    let trial = Trial { check: Some(Check::Compiled), ..model }.of_program(program);
    let lab = own_lab(TENSORFLOW, Default::default());
    let session = Session::new(lab, None, &Config::default(), &["tf.pow".into()]).unwrap();
    let (_, affected) = session.hunter().unwrap().confirm_compiled(&[trial], |_, _, _| true).unwrap().unwrap();
    let steps = affected.trial.unwrap().program().unwrap().steps;
    assert_eq!(Vec::from_iter(steps.iter().map(|step| crate::model::leaf(&step.call.api))), ["pow", "log"]);
    assert_eq!(crate::model::leaf(&affected.api), "pow");
}
