"""Watches the operators that TensorFlow runs."""

from __future__ import annotations

import contextlib
import functools
import inspect
from collections.abc import Callable, Iterator
from typing import Any

import tensorflow as tf
from tensorflow.python.framework import op_callbacks, op_def_registry

from .adapter import Json


@contextlib.contextmanager
def watching(note: Callable[[str, Any, Any, Any], None]) -> Iterator[None]:
    """`note` gets each operator's name, inputs, attributes and outputs, once it has run."""

    def callback(operator: Any, inputs: Any, attributes: Any, outputs: Any, *_: Any, **__: Any) -> None:
        note(tf.compat.as_str(operator), inputs, attributes, outputs)

    op_callbacks.add_op_callback(callback)
    try:
        yield
    finally:
        with contextlib.suppress(KeyError):
            op_callbacks.remove_op_callback(callback)


@functools.cache
def draws(operator: str) -> bool:
    """Whether the release's definition of the operator has a seed or a generator's state."""
    definition = op_def_registry.get(operator)
    parts = [*definition.attr, *definition.input_arg] if definition else []
    return any(part.name in ("seed", "counter", "algorithm", "alg") for part in parts)


def raw_arguments(operator: str, inputs: Any, attributes: Any) -> Json:
    """What `tf.raw_ops` takes to run the operator in this way."""
    definition, given = op_def_registry.get(operator), dict(zip(attributes[::2], attributes[1::2]))
    inputs, arguments = list(inputs), {}
    for arg in definition.input_arg:
        count = given[arg.number_attr] if arg.number_attr else len(given.get(arg.type_list_attr, [0]))
        taken, inputs = inputs[:count], inputs[count:]
        arguments[arg.name] = taken if arg.number_attr or arg.type_list_attr else taken[0]
    parameters = inspect.signature(getattr(tf.raw_ops, operator)).parameters
    for attr in definition.attr:
        if (value := given.get(attr.name)) is not None and attr.name in parameters:
            as_python = (
                tf.as_dtype if attr.type == "type" else tf.compat.as_str if attr.type == "string" else None
            )
            arguments[attr.name] = as_python(value) if as_python else value
    return arguments


def operators(recorder: Any) -> Any:
    """For what no call of the script's has recorded: Python's operators, indexing, and a layer's work."""

    def note(operator: str, inputs: Any, attributes: Any, outputs: Any) -> None:
        # A variable's value becomes an input.
        if not recorder.busy and operator != "ReadVariableOp" and hasattr(tf.raw_ops, operator):
            with contextlib.suppress(KeyError, IndexError, TypeError):
                result = outputs[0] if len(outputs) == 1 else list(outputs)
                recorder.step(
                    f"tf.raw_ops.{operator}",
                    lambda **_: result,
                    (),
                    raw_arguments(operator, inputs, attributes),
                )

    return watching(note)
