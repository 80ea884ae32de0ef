//! Twin runs. Defects come from `fixtures/faulty_backends.py`, or are real ones in the pinned releases.

use serde_json::{Value, json};

use super::hunt::{replay, report};
use super::hunter::answer;
use super::verdicts::{alone, verdict};
use crate::support::{NEWER_TENSORFLOW, NEWER_TORCH, TENSORFLOW, python};

fn compiled(code: &str) -> Value {
    let options = format!("--python {} --import faulty_backends --config alone.yaml", python(NEWER_TORCH).display());
    answer(&options, &report("Wrong sign, alias or value under `torch.compile`", code, ""))
}

fn on_backend(backend: &str, last: &str) -> Value {
    compiled(&format!(
        "f = torch.compile(lambda x: x * 1, backend='{backend}')\nx = torch.tensor([[-0.0, 2.0], [3.0, 4.0]])\n{last}"
    ))
}

#[test]
fn each_kind_of_difference_is_seen_at_the_boundary_with_nothing_printed() {
    for (backend, last, words) in [
        ("off_by_a_percent", "f(x)", "differs from eager execution: element 1 of result is 2.0199"),
        ("widens", "f(x)", "returns another dtype"),
        ("drops_the_sign_of_zero", "f(x)", "gives a zero another sign"),
        ("returns_its_input", "f(x)", "shares memory"),
        ("writes_its_input", "f(x)", "changes its inputs"),
        ("doubles_the_gradient", "f(x.add(1).requires_grad_()).sum().backward()", "has another gradient"),
        ("transposes_in_memory", "f(x).stride()", "gives other strides"),
        ("fails_the_second_time", "f(x + 1), f(x + 1)", "differs from eager"),
        ("raises", "try:\n    f(x)\nexcept Exception:\n    pass", "rejects what eager execution accepts (KeyError)"),
        ("aborts", "f(x)", "SIGABRT, and not in eager execution"),
    ] {
        let found = on_backend(backend, last);
        assert_eq!([&found["status"], &found["recurs"]], [&json!("reproduced"), &json!(true)], "{backend}: {found}");
        assert!(found["detail"].as_str().unwrap().starts_with(words), "{backend}: {}", found["detail"]);
    }
}

#[test]
fn only_a_run_that_compiled_everything_clears() {
    assert_eq!(verdict(&on_backend("rounds_otherwise", "print(f(x + 1))")), ["not_reproduced", "witness_accepts"]);
    for (code, words) in [
        ("f = torch.compile(torch.sin, backend='eager')\ntorch.sin(torch.ones(1))", "no compiled function was called"),
        (
            "def f(x):\n    x = x.sin()\n    torch._dynamo.graph_break()\n    return x + 1\ntorch.compile(f, backend='eager')(torch.ones(1))",
            "graph break",
        ),
        ("torch.compile(lambda x: x.sin(), disable=True)(torch.ones(1))", "nothing was compiled"),
    ] {
        let found = compiled(code);
        assert_eq!(verdict(&found), ["inconclusive", "no_witness"], "{found}");
        assert!(found["detail"].as_str().unwrap().contains(words), "{}", found["detail"]);
    }
}

#[test]
fn what_a_compiler_may_do_stays_quiet() {
    for (code, words) in [
        ("torch.compile(lambda x: x + torch.rand(9))(torch.ones(9))", "random numbers"),
        ("torch.compile(lambda x: (x + 256) - 256)(torch.rand(99).bfloat16())", "float64"),
        ("torch.compile(lambda x: x * x / x)(torch.full([9], 300.0).half())", "float64"),
        ("torch.compile(lambda x: x.sqrt().view(torch.int32))(torch.full([3, 3], -1))", "bits of a NaN"),
        ("torch.compile(lambda x: x.half().float().view(torch.int32))(torch.full([4], 2.01))", "a rounded number"),
        ("torch.compile(lambda x: x + torch.compiler.is_compiling(), backend='eager')(torch.ones(1))", "asks whether"),
        ("torch.compile(lambda x: x.sin(), backend='gives_up')(torch.ones(1))", "does not support"),
    ] {
        let found = compiled(code);
        assert_eq!(
            (verdict(&found), &found["findings"]),
            (["inconclusive", "expected_difference"], &json!([])),
            "{found}"
        );
        assert!(found["detail"].as_str().unwrap().contains(words), "{}", found["detail"]);
    }
    // Here it is eager execution that overflows.
    let written = compiled("x = torch.full([3, 3], 1e-4).half()\ntorch.compile(lambda x, y: x.ldexp_(y))(x, x + 20)");
    assert_eq!(verdict(&written), ["inconclusive", "other_fault"], "{written}");
    let own = "def backend(graph, inputs):\n    return lambda x: [x]\ntorch.compile(lambda x: x.sin(), backend=backend)(torch.ones(1))";
    assert_eq!(verdict(&compiled(own)), ["inconclusive", "not_the_framework"]);
}

#[test]
fn the_bits_of_a_number_that_nothing_rounded_are_judged() {
    let own = "f = torch.compile(lambda x: (-2 * x).view(torch.int32).view(torch.float32), backend='off_by_a_percent')";
    let found = compiled(&format!("{own}\nf(torch.tensor([2.01, 0.3]))"));
    assert_eq!(found["status"], "reproduced", "{found}");
}

#[test]
fn a_real_bug_of_inductor_gets_its_stage_and_its_pass() {
    let found = compiled("torch.compile(lambda x: x / 1.0)(torch.ones(3))");
    assert_eq!([&found["status"], &found["witness"], &found["stage"]], ["reproduced", "mode", "inductor"], "{found}");
    assert_eq!(found["stage_pass"], "pass constant_fold_uniform_value");
}

#[test]
fn xla_is_held_to_a_plain_graph_and_tracing_is_no_fault() {
    let judged = |code: &str| alone(TENSORFLOW, &report("Wrong result under XLA", code, ""));
    let mean = "class M(tf.Module):\n    @tf.function(jit_compile=True)\n    def f(self, x):\n        return tf.reduce_mean(x)\nM().f(tf.constant([2**30] * 4))";
    let found = judged(mean);
    assert_eq!([&found["status"], &found["stage"]], ["reproduced", "xla"], "{found}");
    assert!(replay(TENSORFLOW, found["reproducer"].as_str().unwrap()).starts_with("1 BUG: got"));
    assert_eq!(verdict(&judged(&mean.replace("2**30", "2"))), ["not_reproduced", "witness_accepts"]);
    for body in
        ["tf.random.normal([4], seed=1)", "tf.constant(float(next(count)))", "tf.debugging.Assert(x < 0, [x]) or x"]
    {
        let found = judged(&format!(
            "count = iter(range(9))\nf = tf.function(lambda x: [{body}][0], jit_compile=True)\nf(tf.ones([])), f(tf.ones([]))"
        ));
        assert_eq!((&found["status"], &found["findings"]), (&json!("inconclusive"), &json!([])), "{found}");
    }
}

#[test]
fn the_bits_of_a_rounded_number_may_differ_under_xla() {
    let code = "f = tf.function(lambda x: tf.bitcast(tf.tanh(x) * tf.exp(x), tf.int32), jit_compile=True)\nf(tf.linspace(0.1, 3.0, 99))";
    let found = alone(NEWER_TENSORFLOW, &report("Wrong result under XLA", code, ""));
    assert_eq!(verdict(&found), ["inconclusive", "expected_difference"], "{found}");
    assert!(found["detail"].as_str().unwrap().contains("a rounded number"), "{found}");
}

#[test]
fn the_rounding_of_terms_that_cancel_is_no_wrong_gradient() {
    let code = "x = tf.constant([0.03, 0.03])
with tf.GradientTape() as tape:
    tape.watch(x)
    y = tf.function(lambda x: 4 * (x / x), jit_compile=True)(x)
tape.gradient(y, x)";
    let found = alone(NEWER_TENSORFLOW, &report("Wrong gradient under XLA", code, ""));
    assert_eq!(found["status"], "inconclusive", "{found}");
    assert!(found["detail"].as_str().unwrap().contains("too near to call"), "{found}");
}

#[test]
fn a_tensorflow_fault_is_traced_to_the_op_that_is_wrong_by_itself() {
    let stage = |code: &str| {
        let found = alone(NEWER_TENSORFLOW, &report("Wrong result when compiled", code, ""));
        [found["stage"].clone(), found["stage_pass"].clone()]
    };
    let xla = "f = tf.function(lambda x: tf.math.zeta(tf.abs(x), 2.5) + 1, jit_compile=True)\nf(tf.constant([-float('inf')]))";
    assert_eq!(stage(xla), ["xla", "lowering Zeta"]);
    let lite = "x = tf.fill([19], 30000.0)
source = tf.function(lambda x: tf.math.softplus(tf.abs(x)) + 1).get_concrete_function(x)
lite = tf.lite.Interpreter(model_content=tf.lite.TFLiteConverter.from_concrete_functions([source]).convert())
lite.allocate_tensors()
lite.set_tensor(lite.get_input_details()[0]['index'], x.numpy())
lite.invoke()";
    assert_eq!(stage(lite), ["tflite", "lowering Softplus"]);
}
