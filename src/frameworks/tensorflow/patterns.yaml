# The pieces of generated programs. `torch/patterns.yaml` explains the notation.

views:
  - tf.transpose(x) -> turned
  - tf.identity(x)
  - tf.gather(x, 1) -> row
  - tf.linalg.diag_part(x) -> row
  - tf.bitcast(x, bits) -> bits; tf.bitcast(it, own) -> x
  - tf.expand_dims(x, 0); tf.squeeze(it, 0)
  - tf.reverse(x, [0])

# Its tensors cannot be written.
writes: []

computations:
  - tf.add(x, 0)
  - tf.multiply(x, 1)
  - tf.multiply(x, 0)
  - tf.subtract(x, x)
  - tf.realdiv(x, x)
  - tf.realdiv(x, 3)
  - tf.zeros_like(x); tf.subtract(it, x)
  - tf.negative(x); tf.negative(it)
  - tf.negative(x); tf.add(it, y)
  - tf.math.reciprocal(x); tf.math.reciprocal(it)
  - tf.math.log(x); tf.exp(it)
  - tf.exp(x); tf.math.log(it)
  - tf.exp(x); tf.subtract(it, 1)
  - tf.add(x, 1); tf.math.log(it)
  - tf.square(x); tf.sqrt(it)
  - tf.sqrt(x); tf.square(it)
  - tf.sqrt(x); tf.realdiv(y, it)
  - tf.pow(x, 0.5)
  - tf.pow(x, 2); tf.pow(it, 0.5)
  - tf.cast(x, float16) -> float16; tf.cast(it, own) -> x
  - tf.cast(x, bool) -> bool; tf.cast(it, own) -> x
  - tf.less(x, y) -> bool; tf.logical_not(it); tf.cast(it, own) -> x
  - tf.equal(x, x) -> bool; tf.where(it, x, y) -> x
  - tf.maximum(x, y); tf.minimum(it, y)
  - tf.nn.relu(x); tf.reduce_max(it, 0) -> row
  - tf.nn.softmax(x); tf.math.log(it)
  - tf.matmul(x, y) -> turned; tf.nn.bias_add(it, row); tf.nn.relu(it)
  - tf.add_n([x x y])
  - tf.concat([x y], 0) -> doubled; tf.slice(it, [1 0], [side side]) -> x
  - tf.reduce_sum(x, 0) -> row; tf.subtract(x, it) -> x

loss: tf.reduce_sum(x)
cast: tf.cast
