//! TensorFlow, with its Keras.

mod idioms;

use std::sync::LazyLock;

use super::operators::Table;
use super::{Elements, Harness, Profile};
use crate::model::{Case, Check, Holder, Tensor, leaf};
use crate::pattern;
use crate::text::python::dotted;
use crate::text::template::template;

static OPERATORS: LazyLock<Table> = LazyLock::new(|| Table::parse(include_str!("operators.yaml")));

static HARNESSES: [Harness; 2] = [
    Harness {
        check: Check::Compiled,
        is_used: Case::compiles,
        python: template!("compile.py.j2"),
        judges: || pattern!(r"tf\.function"),
    },
    Harness {
        check: Check::Batched,
        is_used: |case| case.code.contains("vectorized_map(") && !case.compiles(),
        python: template!("vmap.py.j2"),
        judges: || pattern!(r"vectorized_map"),
    },
];

pub(super) static PROFILE: Profile = Profile {
    import: "import tensorflow as tf",
    idioms: &idioms::IDIOMS,
    usual_namespaces: &["tf", "tf.math", "tf.nn"],
    tensor,
    backward: |call, operands| {
        format!(
            "with tf.GradientTape() as tape:\n    tape.watch([{operands}])\n    result = {call}\ntape.gradient(result, [{operands}])"
        )
    },
    wait: |_| None,
    placement: |device| Some(placement(device)),
    adoption: Some(
        "import sys\nfor library in [it for it in list(sys.modules.values()) if \"_IS_TENSORFLOW_PLUGIN\" in dir(it)]:\n    \
         [setattr(tf.raw_ops, name, op) for name, op in vars(library).items() if name[0].isupper()]",
    ),
    invalid_arguments_issue: None,
    health_check: |device| {
        let block = placement(device);
        format!(
            "import tensorflow as tf\ntf.config.set_soft_device_placement(False)\n{block}\n    assert tf.reduce_sum(tf.ones(4)) == 4"
        )
    },
    one_thread: "with contextlib.suppress(RuntimeError):\n    tf.config.threading.set_intra_op_parallelism_threads(1)\n",
    full_precision: |_| "",
    helpers: template!("helpers.py.j2"),
    transform_helpers: template!("transforms.py.j2"),
    program: template!("program.py.j2"),
    twin: template!("twin.py.j2"),
    stage: template!("stage.py.j2"),
    graph: template!("graph.py.j2"),
    patterns: include_str!("patterns.yaml"),
    harnesses: &HARNESSES,
    compiling: &["jit_compile"],
    compiles_slowly: false,
    has_own_indexes: false,
    traces_forward_mode: true,
    early_backends: &[],
    other_kernels: |current| ("TF_ENABLE_ONEDNN_OPTS", if current == Some("1") { "0" } else { "1" }),
    places_by_itself: true,
    tracks_any_tensor: true,
    has_strides: false,
    converts_arguments: true,
    dispatches_by_api: false,
    operator_api,
    is_gradient_kernel: |api| {
        pattern!(r"(Grad|Gradient|_gradient)(V\d|WithArgmax)?$|Backprop|_backprop_").is_match(leaf(api))
    },
    operators: &OPERATORS,
    // Old releases do not declare which NumPy they were built against.
    companions: |is_before| if is_before([2, 18]) { "numpy<2" } else { "numpy" },
    libraries: &["libtensorflow_cc.so.2", "libtensorflow_framework.so.2", "python/_pywrap_tensorflow_internal.so"],
    namespaces: &["10tensorflow"],
    unrelated_calls: (
        "import tensorflow as tf\nx = tf.ones([2, 2])",
        ["x + x", "tf.reverse(x, [0])", "tf.reduce_sum(x, 0)"],
    ),
    // It traces graphs inside some calls.
    call_seconds: 1.0,
};

fn placement(device: &str) -> String {
    format!("with tf.device(\"/device:{}:0\"):", dotted(device).replace("cuda", "gpu").to_uppercase())
}

/// These take the raw operator's arguments under the same names.
fn operator_api(recorded: &str) -> Option<String> {
    let name = match recorded.strip_prefix("tf.raw_ops.")? {
        "AddV2" => "add",
        "Sub" => "subtract",
        "Mul" => "multiply",
        "RealDiv" => "truediv",
        "FloorDiv" => "floordiv",
        "FloorMod" => "floormod",
        "Neg" => "negative",
        "Pow" => "pow",
        "Abs" => "abs",
        "Less" => "less",
        "LessEqual" => "less_equal",
        "Greater" => "greater",
        "GreaterEqual" => "greater_equal",
        _ => return None,
    };
    Some(format!("tf.math.{name}"))
}

fn tensor(tensor: &Tensor, elements: Elements, _device: Option<&str>) -> String {
    let plain = tensor.dtype.strip_prefix('q');
    let (dtype, shape) = (dotted(plain.unwrap_or(&tensor.dtype)), &tensor.shape);
    let dense = match elements {
        Elements::None => format!("tf.zeros({shape:?}, tf.{dtype})"),
        Elements::Same(value) if shape.is_empty() => format!("tf.constant({value}, tf.{dtype})"),
        Elements::All(list) if shape.len() == 1 => format!("tf.constant({list}, tf.{dtype})"),
        Elements::Same(values) | Elements::All(values) => format!("tf.constant({values}, tf.{dtype}, shape={shape:?})"),
        Elements::Cycle(list, _) => {
            format!("tf.constant(np.resize(tf.constant({list}, tf.{dtype}).numpy(), {shape:?}))")
        }
        Elements::Array(array) => format!("tf.constant({array}.astype(tf.{dtype}.as_numpy_dtype).reshape({shape:?}))"),
    };
    let typed = if plain.is_some() { format!("tf.bitcast({dense}, tf.{})", dotted(&tensor.dtype)) } else { dense };
    match tensor.holder {
        Holder::Variable => format!("tf.Variable({typed})"),
        Holder::Handle => format!("tf.Variable({typed}).handle"),
        Holder::Tensor | Holder::Array => typed,
    }
}
