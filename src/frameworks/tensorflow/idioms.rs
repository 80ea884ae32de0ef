//! How a person writes a short test with TensorFlow.

use crate::frameworks::{Differentiation, Idioms};

const FORWARD: &str = "def forward(function, point):
    with tf.autodiff.ForwardAccumulator(point, tf.ones_like(point)) as accumulator:
        result = function(point)
    return accumulator.jvp(result)";

const REVERSE: &str = "def reverse(function, point):
    with tf.GradientTape() as tape:
        tape.watch(point)
        result = function(point)
    return tape.gradient(result, point)";

pub(super) static IDIOMS: Idioms = Idioms {
    library: "np",
    plain: |tensor| format!("np.asarray({tensor})"),
    like_actual: |value| format!("np.asarray({value})"),
    cast: |tensor, dtype| format!("tf.cast({tensor}, tf.{dtype})"),
    sum: |tensor| format!("tf.reduce_sum({tensor})"),
    weighted_sum: |tensor| format!("tf.reduce_sum(tf.cumsum(tf.reshape({tensor}, [-1])))"),
    scalar: |number| format!("tf.constant({number}, tf.float64)"),
    derivative: |mode, function, point| match mode {
        Differentiation::Forward => (format!("forward({function}, {point})"), Some(FORWARD)),
        _ => (format!("reverse({function}, {point})"), Some(REVERSE)),
    },
    gradient: |call, input, is_weighted| {
        let result = if is_weighted { (IDIOMS.weighted_sum)(call) } else { call.to_owned() };
        let tape = ["with tf.GradientTape() as tape:".into(), format!("    tape.watch({input})")];
        [tape, [format!("    result = {result}"), format!("return tape.gradient(result, {input})")]].concat()
    },
    batched: |function, input| format!("tf.vectorized_map({function}, tf.stack([{input}, {input}]))"),
    refusals: "(tf.errors.OpError, ValueError)",
    seed: "tf.keras.utils.set_random_seed(0)",
    compiler: "tf.function",
    without_compiler: "tf.config.run_functions_eagerly(True)",
    converted: |input| {
        let traced = format!("tf.function(function).get_concrete_function({input})");
        vec![
            format!("model = tf.lite.TFLiteConverter.from_concrete_functions([{traced}]).convert()"),
            "lite = tf.lite.Interpreter(model_content=model)".into(),
            "lite.allocate_tensors()".into(),
            format!("lite.set_tensor(lite.get_input_details()[0][\"index\"], {input}.numpy())"),
            "lite.invoke()".into(),
            "actual = lite.get_tensor(lite.get_output_details()[0][\"index\"])".into(),
        ]
    },
};
