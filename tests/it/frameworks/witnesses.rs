//! Wrong values and missing checks. The bugs are real ones in the pinned releases, unless a test
//! loads `fixtures/planted.py`.

use serde_json::{Value, json};

use super::hunt::{replay, report, sibling};
use super::hunter::answer;
use super::verdicts::alone;
use crate::support::{Desk, NEWER_TENSORFLOW, NEWER_TORCH, TENSORFLOW, TORCH, python};

pub(crate) const VALUE_PART: &str = "--api torch.nn.*shrink --api *.hardtanh --api torch.logit --api torch.sigmoid --api torch.tanh --api torch.atan --api torch.expm1 --api torch.sinc --api torch.linalg.*norm --api torch.hypot --api *functional.*_norm --api torch.nn.ConvTranspose?d --api torch.nn.MaxUnpool?d --api *functional.avg_pool?d --api *functional.gelu --api torch.Tensor.a*m[ai][xn]";
const TENSORFLOW_PART: &str = "--api tf.gather* --api tf.one_hot --api *numpy.hypot --api tf.norm --api *numpy.stack --api *numpy.cumsum --api *numpy.roll --api *.cumprod --api tf.cumsum --api tf.nn.max_pool?d";
const PLANTED_PART: &str = "--api *functional.conv?d --api *functional.*elu --api torch.floor --api torch.ceil --api torch.sqrt --api torch.cos* --api torch.sin --api *.hardswish --api *.hardsigmoid --api torch.log";

fn hunt_quoting(spec: &str, title: &str, code: &str, log: &str) -> Value {
    let part = if spec == TENSORFLOW { TENSORFLOW_PART } else { VALUE_PART };
    answer(&format!("--on {spec} {part}"), &report(title, code, log))
}

pub(crate) fn hunt(spec: &str, title: &str, code: &str) -> Value {
    hunt_quoting(spec, title, code, "")
}

pub(crate) fn hunt_planted(title: &str, code: &str, options: &str) -> Value {
    let options = format!("--python {} --import planted {PLANTED_PART}{options}", python(TORCH).display());
    answer(&options, &report(title, code, ""))
}

#[track_caller]
pub(crate) fn is_shown(hunt: &Value, witness: &str, kind: &str, words: &str) {
    assert_eq!([&hunt["status"], &hunt["witness"], &hunt["kind"]], ["reproduced", witness, kind], "{}", hunt["detail"]);
    assert!(hunt["detail"].as_str().unwrap().contains(words), "{}", hunt["detail"]);
}

pub(crate) const LOST_NAN: [&str; 2] =
    ["`F.softshrink` drops a NaN", "print(F.softshrink(torch.tensor([float('nan'), 2.0])))"];

#[test]
fn a_lost_nan_is_a_bug_until_a_release_keeps_it() {
    let found = hunt(TORCH, LOST_NAN[0], LOST_NAN[1]);
    is_shown(&found, "nan", "value", "loses a NaN");
    sibling(&found, "torch.nn.functional.hardshrink", "unaffected");
    let script = sibling(&found, "torch.nn.Softshrink", "affected")["reproducer"].as_str().unwrap();
    assert!(script.starts_with("# Expected: NaN or an error, because"), "{script}");
    assert!(replay(TORCH, script).starts_with("1 BUG:"));
    assert_eq!(replay(NEWER_TORCH, script), "0 ");

    let sound = hunt(TORCH, "`F.hardshrink` drops a NaN", &LOST_NAN[1].replace("soft", "hard"));
    assert_eq!([&sound["status"], &sound["reason"]], ["not_reproduced", "witness_accepts"]);
    sibling(&sound, "torch.nn.functional.softshrink", "affected");
}

#[test]
fn a_flushed_slope_carries_with_its_sign_turned() {
    let code =
        "x = torch.tensor(50.0, dtype=torch.float64, requires_grad=True)\ntorch.sigmoid(x).backward()\nprint(x.grad)";
    let found = hunt(TORCH, "A tiny gradient of `torch.sigmoid` becomes 0", code);
    is_shown(&found, "gradient", "value", "flushes");
    sibling(&found, "torch.atan", "unaffected");
    assert!(sibling(&found, "torch.expm1", "affected")["reproducer"].as_str().unwrap().contains("-50.0"));
}

#[test]
fn a_second_derivative_and_a_vector_tail_are_judged() {
    let code = "x = torch.zeros(2, requires_grad=True)\ng, = torch.autograd.grad(torch.sinc(x).sum(), x, create_graph=True)\nprint(torch.autograd.grad(g.sum(), x))";
    is_shown(
        &hunt(TORCH, "The second derivative of `torch.sinc` is wrong", code),
        "gradient",
        "value",
        "is nan, not -3.28",
    );
    let code = "x = torch.full([35], float('nan'), requires_grad=True)\nF.hardtanh(x).sum().backward()\nprint(x.grad)";
    is_shown(&hunt(TORCH, "Inconsistent gradient of `F.hardtanh`", code), "layout", "value", "vector body");
}

#[test]
fn a_strided_out_buffer_carries_to_an_unrelated_operator() {
    let code = "print(F.avg_pool3d(torch.rand(1, 1, 4, 4, 4), 2, out=torch.zeros(1, 1, 2, 2, 4)[..., ::2]))";
    let found = hunt(TORCH, "Wrong values from `F.avg_pool3d`", code);
    is_shown(&found, "layout", "value", "strided `out`");
    sibling(&found, "torch.nn.functional.gelu", "affected");
    sibling(&found, "torch.nn.functional.avg_pool2d", "unaffected");
}

#[test]
fn impossible_results_show_missing_checks() {
    let code =
        "print(torch.nn.MaxUnpool2d(2, 2, (2, 3))(torch.rand(1, 1, 2, 2), torch.zeros(1, 1, 2, 2).long()).shape)";
    is_shown(
        &hunt(TORCH, "`nn.MaxUnpool2d` should raise for a negative size", code),
        "sanity",
        "status",
        "negative size",
    );
    let code = "print(torch.nn.ConvTranspose1d(2, 2, 3, padding=3, groups=2)(torch.rand(1, 2, 4)).shape)";
    is_shown(&hunt(TORCH, "`nn.ConvTranspose1d` silently returns an empty tensor", code), "sanity", "status", "empty");
    let found = hunt(
        TORCH,
        "`F.layer_norm` accepts a negative eps and gives NaN",
        "print(F.layer_norm(torch.rand(2, 3), [3], eps=-1.0))",
    );
    is_shown(&found, "nan", "status", "eps");
    sibling(&found, "torch.nn.functional.group_norm", "affected");
}

#[test]
fn inductor_is_held_to_eager_execution_inside_the_script() {
    let code = "def pick(x):\n    x = x.clone()\n    x.neg_()\n    return x.t().argmax()\nx = torch.tensor([[5.0, 0.0, 4.0], [3.0, 6.0, 2.0]])\nprint(pick(x), torch.compile(pick)(x))";
    let found = hunt(TORCH, "Compiled `argmax()` is wrong", code);
    is_shown(&found, "mode", "value", "differs from eager");
    sibling(&found, "torch.Tensor.argmin", "affected");
    sibling(&found, "torch.Tensor.amax", "unaffected");
}

#[test]
fn neither_quoted_output_nor_a_label_is_a_second_side() {
    let (code, log) = (
        "x = torch.tensor([1.0, 3.0])\nprint('got', F.layer_norm(x, [2])[1].item(), 'mine', ((x - x.mean()) / x.std())[1].item())",
        "got 0.99999 mine 0.70711",
    );
    let own_formula = hunt_quoting(TORCH, "`F.layer_norm` is wrong", code, log);
    assert_eq!([&own_formula["status"], &own_formula["reason"]], ["inconclusive", "unsupported_expectation"]);

    let desk = Desk::new();
    let body = report("", code, log);
    desk.write("a.json", serde_json::json!({"title": "`F.layer_norm` is wrong", "body": body, "labels": ["module: correctness (silent)"]}).to_string());
    let labelled = desk.run(&format!("hunt a.json --on {TORCH} {VALUE_PART} --json")).exits(0).rows().remove(0);
    assert_eq!([&labelled["reason"], &labelled["recurs"]], [&json!("unsupported_expectation"), &json!(true)]);
}

#[test]
fn xla_is_held_to_what_eager_execution_rejects() {
    let code = "pick = tf.function(lambda x, at: tf.gather(x, at), jit_compile=True)\nprint(pick(tf.ones(3), tf.constant([7])))";
    let found = hunt(TENSORFLOW, "`tf.gather` accepts a bad index under XLA", code);
    is_shown(&found, "mode", "status", "accepts what eager");
    sibling(&found, "tf.gather_nd", "affected");
    sibling(&found, "tf.one_hot", "unaffected");
}

#[test]
fn the_reference_is_rewritten_with_the_api() {
    let found =
        hunt(TENSORFLOW, "`stack` accepts a bad axis", "print(tf.experimental.numpy.stack(tf.ones(3), axis=-2))");
    is_shown(&found, "reference", "status", "accepts what NumPy rejects");
    let script = sibling(&found, "tf.experimental.numpy.cumsum", "affected")["reproducer"].as_str().unwrap();
    assert!(script.contains("cumsum(") && !script.contains("stack("), "{script}");
    assert!(replay(TENSORFLOW, script).starts_with("1 BUG:"));
}

#[test]
fn integers_that_wrap_around_or_round_are_no_bug() {
    let found = hunt(TENSORFLOW, "`tf.reduce_mean` differs from NumPy", "print(tf.reduce_mean(tf.constant([1, 2])))");
    assert_eq!([&found["api"], &found["findings"]], [&json!("tf.reduce_mean"), &json!([])]);
    let found =
        hunt(TENSORFLOW, "`tf.cumsum` differs from NumPy", "print(tf.cumsum(tf.constant([100, 100], tf.int8)))");
    assert_eq!([&found["api"], &found["findings"]], [&json!("tf.cumsum"), &json!([])]);
}

#[test]
fn a_number_outside_a_documented_domain_is_no_bug() {
    for (title, code) in [
        ("`tf.math.special.expint` differs from SciPy", "print(tf.math.special.expint(tf.constant([1.0, -1.53])))"),
        (
            "The vectorized `tf.image.convert_image_dtype` gives wrong values",
            "print(tf.image.convert_image_dtype(tf.fill([67], 3.54), tf.uint32))",
        ),
        ("`tf.keras.ops.nancumsum` drops a NaN", "print(tf.keras.ops.nancumsum(tf.constant([1.0, float('nan')])))"),
    ] {
        let found = alone(NEWER_TENSORFLOW, &report(title, code, ""));
        assert_eq!(found["findings"], json!([]), "{found}");
    }
}

#[test]
fn rounding_in_a_layer_that_narrows_float64_is_no_wrong_gradient() {
    let code = "x = tf.Variable([[0.12, 0.85]])\nwith tf.GradientTape() as tape:\n    y = tf.keras.layers.add([x * 1, tf.constant([[3e4, 20.0]])])\nprint(tape.gradient(y, x))";
    let found = hunt(TENSORFLOW, "Wrong gradient of `tf.keras.layers.add`", code);
    assert_eq!([&found["api"], &found["reason"]], ["tf.keras.layers.add", "witness_accepts"], "{found}");
}

#[test]
fn a_fine_staircase_rightly_has_no_slope() {
    for (api, call) in [("floor", "x * 1e6"), ("round", "x, decimals=6"), ("div", "x, 1e-6, rounding_mode='trunc'")] {
        let code = format!(
            "x = torch.tensor([120.0, -20.0], requires_grad=True)\ntorch.{api}({call}).sum().backward()\nprint(x.grad)"
        );
        let found = hunt(TORCH, &format!("Wrong gradient of `torch.{api}`"), &code);
        assert_eq!([&found["reason"], &found["findings"]], [&json!("witness_accepts"), &json!([])], "{found}");
    }
}

#[test]
fn an_element_at_a_pole_may_make_nan_of_another_slope() {
    let code = "x = tf.Variable([[0.0, 0.0], [0.0, 0.0]])\nwith tf.GradientTape() as tape:\n    y = tf.keras.losses.categorical_generalized_cross_entropy(tf.constant([0, 1]), x, 0.5)\nprint(tape.gradient(y, x))";
    let found = alone(
        NEWER_TENSORFLOW,
        &report("Wrong gradient of `tf.keras.losses.categorical_generalized_cross_entropy`", code, ""),
    );
    assert_eq!([&found["status"], &found["findings"]], [&json!("inconclusive"), &json!([])], "{found}");
}

#[test]
fn the_cpu_lines_of_a_gpu_report_are_not_its_wrong_output() {
    let code =
        "x = torch.tensor([100.0])\nprint(np.tanh(x.numpy()))\nprint(torch.tanh(x))\nprint(torch.tanh(x.cuda()))";
    let log = "[1.]\ntensor([1.])\ntensor([nan], device='cuda:0')";
    let found = hunt_quoting(TORCH, "`torch.tanh` on the GPU differs from the CPU", code, log);
    assert_eq!([&found["api"], &found["findings"]], [&json!("torch.tanh"), &json!([])]);
}

#[test]
fn float64_overflow_and_a_wrong_gradient_are_judged_in_tensorflow() {
    let found =
        hunt(TENSORFLOW, "`hypot` overflows", "x = np.float64(1e200)\nprint(tf.experimental.numpy.hypot(x, x))");
    is_shown(&found, "precision", "value", "representable");
    sibling(&found, "tf.norm", "affected");
    let code = "x = tf.Variable([2.0, 0.0, 3.0])\nwith tf.GradientTape() as tape:\n    y = tf.math.cumprod(x)\nprint(tape.gradient(y, x))";
    let found = hunt(TENSORFLOW, "Wrong gradient of `tf.math.cumprod`", code);
    is_shown(&found, "gradient", "value", "is 0.0, not 8");
    sibling(&found, "tf.cumsum", "unaffected");
}

#[test]
fn the_device_witness_compares_two_cpu_back_ends() {
    let code = "os.environ['TF_ENABLE_ONEDNN_OPTS'] = '0'\nimport tensorflow as tf\nprint(tf.nn.max_pool3d(tf.fill([1, 2, 2, 2, 1], float('nan')), 2, 2, 'VALID'))";
    let found = hunt(TENSORFLOW, "`tf.nn.max_pool3d` differs with oneDNN", code);
    is_shown(&found, "device", "value", "differs from another back end");
    let found = hunt_planted("`F.hardswish` is wrong with AVX", "print(F.hardswish(torch.tensor([9.0])))", "");
    is_shown(&found, "device", "value", "differs from another back end");
    assert!(found["expected"].as_str().unwrap().contains("ATEN_CPU_CAPABILITY=default"));
}

#[test]
fn the_release_witness_needs_a_base() {
    let (title, code) = ("`F.hardsigmoid` is wrong", "print(F.hardsigmoid(torch.tensor([9.0])))");
    assert_eq!(hunt_planted(title, code, "")["reason"], "no_witness");
    let found = hunt_planted(title, code, &format!(" --base-python {}", python(NEWER_TORCH).display()));
    is_shown(&found, "release", "value", "differs from another release");
    sibling(&found, "torch.cos", "unaffected");
}

#[test]
fn each_planted_defect_meets_its_witness() {
    let forward = "with torch.autograd.forward_ad.dual_level():\n    torch.log(torch.autograd.forward_ad.make_dual(torch.tensor([9.0]), torch.ones(1)))";
    for (title, code, witness, words) in [
        (
            "`torch.floor` is wrong: uninitialized values",
            "torch.floor(torch.full([999], -500.0))",
            "sanity",
            "uninitialised",
        ),
        (
            "`torch.ceil` is wrong: it modifies its input",
            "torch.ceil(torch.tensor([500.0]))",
            "sanity",
            "changes its input",
        ),
        ("`torch.sqrt` is wrong when transposed", "torch.sqrt(torch.rand(3, 4).t())", "layout", "strides"),
        ("`torch.cosh` gives NaN", "torch.cosh(torch.tensor([0.0, 1.0]))", "nan", "single point"),
        ("`torch.cos` differs from NumPy", "torch.cos(torch.tensor([9.0]))", "reference", "differs from NumPy"),
        ("Wrong jvp of `torch.log`", forward, "gradient", "forward-mode"),
        (
            "`torch.ceil` differs from `torch.ceil_`",
            "x = torch.tensor([500.0])\ntorch.ceil(x.clone()), torch.ceil_(x)",
            "relation",
            "partner",
        ),
    ] {
        is_shown(&hunt_planted(title, code, ""), witness, "value", words);
    }
}

#[test]
fn a_nan_whose_limit_depends_on_the_direction_is_no_bug() {
    let code = "print(tf.keras.losses.categorical_crossentropy(tf.constant([[0.0, 1.0]]), tf.zeros([1, 2])))";
    let found = hunt(TENSORFLOW, "`tf.keras.losses.categorical_crossentropy` gives NaN", code);
    assert_ne!(found["status"], "reproduced");
}

#[test]
fn apis_that_never_agree_are_no_partners() {
    let code = "x = torch.tensor([2.0])\nprint(torch.tanh(x), torch.atan(x))";
    let found = hunt(TORCH, "`torch.tanh` differs from `torch.atan`", code);
    assert_eq!([&found["status"], &found["reason"]], ["inconclusive", "no_control"]);
}
