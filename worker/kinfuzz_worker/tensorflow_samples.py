"""Valid calls that TensorFlow ships: Keras applications, with random weights."""

from __future__ import annotations

import functools
from collections.abc import Callable

import tensorflow as tf

from .recorder import Recorder

#: Small, and between them they use most kinds of layer.
APPLICATIONS = ("MobileNet", "MobileNetV3Small")


def samples() -> dict[str, Callable[[Recorder], None]]:
    """Each source of calls, under a name that starts with the API that it is about."""
    names = {f"tf.keras.applications.{name} model": name for name in APPLICATIONS}
    return {key: functools.partial(train_once, name) for key, name in names.items()}


def train_once(name: str, _recorder: Recorder) -> None:
    model = getattr(tf.keras.applications, name)(weights=None, input_shape=(32, 32, 3), classes=4)
    with tf.GradientTape() as tape:
        predicted = model(tf.random.uniform([2, 32, 32, 3]), training=True)
        loss = tf.keras.losses.SparseCategoricalCrossentropy()(tf.constant([0, 3]), predicted)
    weights = model.trainable_variables
    updates = list(zip(tape.gradient(loss, weights), weights))
    tf.keras.optimizers.Adam().apply_gradients(updates[:2])
