//! Derivatives, `vmap`, export, meta tensors and TFLite. Defects come from `fixtures/planted_kinds.py`,
//! or are real ones in the pinned releases.

use serde_json::Value;

use super::hunt::{replay, report, sibling};
use super::hunter::answer;
use super::verdicts::{alone, verdict};
use super::witnesses::is_shown;
use crate::support::{NEWER_TENSORFLOW, NEWER_TORCH, python};

pub(super) fn planted(title: &str, code: &str) -> Value {
    let part = "--api torch.atan --api torch.asinh --api torch.acos --api torch.distributions.Laplace";
    let options = format!("--python {} --import planted_kinds {part}", python(NEWER_TORCH).display());
    answer(&options, &report(title, code, ""))
}

#[track_caller]
pub(super) fn is_quiet(found: &Value) {
    assert!(found["status"] != "reproduced" && found["reason"] != "other_fault", "{found}");
}

fn twice(function: &str, point: &str) -> String {
    format!(
        "x = torch.tensor({point}, requires_grad=True)\ng, = torch.autograd.grad({function}(x).sum(), x, create_graph=True)\nprint(torch.autograd.grad((g * x).sum(), x))"
    )
}

#[test]
fn a_second_derivative_is_held_to_differences_of_the_first_but_not_at_a_kink_a_tie_or_a_pole() {
    let found = planted("Wrong second derivative of `torch.sinh`", &twice("torch.sinh", "[0.5, 1.5]"));
    is_shown(&found, "gradient", "value", "wrong second derivative");
    for (api, point) in [("abs", "[0.0, 1.0]"), ("amax", "[2.0, 2.0]"), ("rsqrt", "[0.0, 1.0]"), ("acos", "[1.0]")] {
        let api = format!("torch.{api}");
        is_quiet(&alone(NEWER_TORCH, &report(&format!("Wrong second derivative of `{api}`"), &twice(&api, point), "")));
    }
}

#[test]
fn a_function_is_judged_as_a_whole_where_each_call_in_it_is_right() {
    let code = |slope: &str| {
        format!(
            "class Square(torch.autograd.Function):
    generate_vmap_rule = True
    forward = staticmethod(lambda x: x * x)
    setup_context = staticmethod(lambda ctx, args, _: (ctx.save_for_forward(*args), ctx.save_for_backward(*args)) and None)
    backward = jvp = staticmethod(lambda ctx, step: {slope} * ctx.saved_tensors[0] * step)
print(torch.func.jacfwd(torch.func.jacfwd(lambda x: Square.apply(x).sum()))(torch.tensor([3.0])))"
        )
    };
    let judged = |slope| alone(NEWER_TORCH, &report("Wrong second derivative", &code(slope), ""));
    let found = judged("2");
    is_shown(&found, "gradient", "value", "forward over forward");
    assert_eq!(found["stage"], "func");
    assert!(replay(NEWER_TORCH, found["reproducer"].as_str().unwrap()).starts_with("1 BUG: has a wrong second"));
    is_quiet(&judged("5"));
}

#[test]
fn nested_accumulators_are_judged() {
    let code = "x, step = tf.constant([0.5, 1.0, 2.0], tf.float64), tf.constant([1.0, 2.0, -1.0], tf.float64)
with tf.autodiff.ForwardAccumulator(x, step) as outer:
    with tf.autodiff.ForwardAccumulator(x, step) as inner:
        y = tf.math.cumulative_logsumexp(x, reverse=True)
    slope = inner.jvp(y)
print(outer.jvp(slope))";
    let found = alone(NEWER_TENSORFLOW, &report("Wrong second derivative of `tf.math.cumulative_logsumexp`", code, ""));
    is_shown(&found, "gradient", "value", "forward over forward");
}

#[test]
fn vmap_is_held_to_a_loop_and_the_call_is_named() {
    let code =
        |body: &str| format!("count = iter(range(99))\ntorch.vmap(lambda x: {body}, out_dims=1)(torch.rand(2, 3))");
    let found = planted("Wrong result under vmap", &code("torch.flip(x.exp(), [0]) + 1"));
    is_shown(&found, "mode", "value", "differs from a loop");
    assert_eq!([&found["api"], &found["stage"]], ["torch.flip", "func"]);
    assert_eq!(verdict(&planted("Wrong result under vmap", &code("x.exp()"))), ["not_reproduced", "witness_accepts"]);
    for body in ["x + next(count)", "x + x.sum().item()", "x + torch.rand(3)", "x[x > 0.5]"] {
        is_quiet(&planted("Wrong result under vmap", &code(body)));
    }
}

#[test]
fn vectorized_map_is_held_to_a_loop() {
    let code =
        |axis: i32| format!("tf.vectorized_map(lambda x: tf.roll(x, 1, {axis}), tf.reshape(tf.range(6.0), [2, 3]))");
    let judged =
        |axis| alone("tensorflow-cpu==2.13.0", &report("Wrong result of `tf.vectorized_map`", &code(axis), ""));
    let found = judged(-1);
    is_shown(&found, "mode", "value", "differs from a loop");
    assert_eq!(found["api"], "tf.roll");
    assert_eq!(verdict(&judged(0)), ["not_reproduced", "witness_accepts"]);
}

fn exported(body: &str, last: &str) -> Value {
    let code = format!(
        "import io\nclass Model(torch.nn.Module):\n    calls = 0\n    def forward(self, x):\n        {body}
rows = torch.export.Dim('rows', min=1, max=8)
program = torch.export.export(Model(), (torch.ones(4),), dynamic_shapes=({{0: rows}},))\n{last}"
    );
    planted("Wrong result after export", &code)
}

#[test]
fn an_exported_program_is_held_to_its_module_and_the_fault_reaches_siblings() {
    let found = exported("return torch.atan(x * 2) + 1", "");
    is_shown(&found, "mode", "value", "differs from eager execution");
    assert_eq!([&found["api"], &found["stage"]], ["torch.atan", "export"]);
    sibling(&found, "torch.asinh", "affected");
    sibling(&found, "torch.acos", "unaffected");
}

#[test]
fn export_is_not_blamed_for_its_stated_limits() {
    let reloaded = "file = io.BytesIO()\ntorch.export.save(program, file)\nfile.seek(0)\ntorch.export.load(file).module()(torch.rand(7))";
    assert_eq!(verdict(&exported("return x.exp()", reloaded)), ["not_reproduced", "witness_accepts"]);
    is_quiet(&exported("return x.exp()", "program.module()(torch.ones(9))"));
    is_quiet(&exported("return x if x.sum() > 0 else -x", ""));
    is_quiet(&exported(
        "self.calls += 1; return x * self.calls",
        "[program.module()(torch.ones(2)) for _ in range(2)]",
    ));
}

#[test]
fn tensors_without_elements_are_held_to_real_ones() {
    let meta = planted("Wrong dtype of `torch.frac` on meta", "print(torch.frac(torch.empty(3, device='meta')).dtype)");
    is_shown(&meta, "mode", "value", "another dtype or shape than on real tensors");
    assert_eq!(meta["stage"], "meta");
    let fake = |call: &str| {
        let code =
            format!("with torch._subclasses.FakeTensorMode():\n    x = torch.empty(3, 3)\n    print(torch.{call}(x))");
        planted(&format!("Wrong fake tensor from `torch.{call}`"), &code)
    };
    is_shown(&fake("frac"), "mode", "value", "on fake ones");
    is_quiet(&fake("linalg.cholesky"));
    is_quiet(&fake("nonzero"));
}

#[test]
fn a_converted_model_is_held_to_its_function_by_name_and_by_place() {
    let code = |second: &str| {
        format!(
            "module = tf.Module()
module.f = tf.function(lambda b, a: (b - a, {second}), input_signature=[tf.TensorSpec([1])] * 2)
model = tf.lite.TFLiteConverter.from_concrete_functions([module.f.get_concrete_function()], module).convert()
tf.lite.Interpreter(model_content=model).get_signature_runner()(a=tf.constant([100.0]), b=tf.constant([1.0]))"
        )
    };
    let judged = |second| alone(NEWER_TENSORFLOW, &report("Wrong result in TFLite", &code(second), ""));
    let found = judged("tf.nn.softplus(a)");
    assert_eq!([&found["status"], &found["stage"]], ["reproduced", "tflite"], "{found}");
    is_quiet(&judged("a * b"));
}
