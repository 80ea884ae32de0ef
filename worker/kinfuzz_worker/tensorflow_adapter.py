"""TensorFlow, with its Keras."""

from __future__ import annotations

import contextlib
import random
import re
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.python.eager import context
from tensorflow.python.framework import kernels, op_def_registry

from . import signatures, tensorflow_dispatch, values
from .adapter import Adapter, Json, Outline, Signature

# Keras loads lazily; every child would pay for it.
with contextlib.suppress(ImportError, AttributeError):
    tf.keras.layers  # noqa: B018


class TensorFlow(Adapter):
    root = tf
    prefix = "tf"
    packages: tuple[str, ...] = ("tensorflow", "keras", "tf_keras")

    def is_namespace(self, name: str, module: ModuleType) -> bool:
        # `compat` nests without end, and its `v2` repeats the top level.
        repeats = name.count(".compat") > 1 or name == "tf.compat.v2"
        home = module.__name__
        is_keras = name.endswith(".keras") or (f"tf.{home}" == name and not re.search(r"\.src\b", name))
        is_generated = "api." in home or "_tf_keras" in home or is_keras
        is_source = re.search(r"\.(python|core|compiler|tools|tsl)\b", name)
        exported = is_generated or (home == name.replace("tf", "tensorflow", 1) and not is_source)
        return exported and not repeats and "._" not in name and ".estimator" not in name

    def forward_of(self, cls: type) -> Any:
        bases = {base.__name__ for base in cls.__mro__[1:]}
        return getattr(cls, "call", None) if bases & {"Layer", "Loss"} else None

    def signatures(self, name: str, target: Any, is_method: bool) -> list[Signature]:
        operator = ".raw_ops." in name and op_def_registry.get(name.rpartition(".")[2])
        declared = operator and signatures.declared(target, self)
        if not declared:
            return []
        described = described_by(operator)
        # Python's keywords and built-in names get a trailing underscore.
        return [[{**p, **described.get(p["name"].rstrip("_"), {}), "passing": "keyword"} for p in declared]]

    def twins(self, name: str, target: Any) -> list[Any]:
        # A raw op is a copy of the generated function that the rest of TensorFlow calls.
        return [getattr(sys.modules[target.__module__], target.__name__)] if ".raw_ops." in name else []

    def cpu_kernels(self) -> Json:
        return Counter(it.op for it in kernels.get_all_registered_kernels().kernel if it.device_type == "CPU")

    def adopt(self, operators: list[str]) -> dict[str, str]:
        # Reproducers do the same, so that an op has one name whichever module has loaded its library.
        libraries = [it for it in list(sys.modules.values()) if "_IS_TENSORFLOW_PLUGIN" in dir(it)]
        added = {name: op for it in libraries for name, op in vars(it).items() if name[0].isupper()}
        self.packages += tuple(library.__name__ for library in libraries)
        for name, op in added.items():
            setattr(tf.raw_ops, name, op)
        return {f"tf.raw_ops.{name}": str(op_def_registry.get(name)) for name in added}

    def operator_name(self, target: Any) -> str | None:
        return None

    def encode(self, value: Any) -> Json | None:
        if isinstance(value, tf.DType):
            return {"dtype": value.name}
        if isinstance(value, tf.TensorShape):
            return {"tuple": value.as_list()} if value.rank is not None else None
        if isinstance(value, tf.SparseTensor):
            parts = (value.indices, value.values, value.dense_shape)
            return self.made("tf.SparseTensor", parts)
        if isinstance(value, tf.RaggedTensor):
            return self.made("tf.RaggedTensor.from_row_splits", (value.values, value.row_splits))
        if isinstance(value, tf.Variable) or type(value).__name__ in ("Variable", "KerasVariable"):
            return encode_tensor(tf.convert_to_tensor(value), holder="variable")
        if type(value).__name__ == "KerasTensor" or isinstance(value, tf.Tensor):
            if value.dtype != tf.resource:
                return encode_tensor(value)
            dtype = value._handle_data.shape_and_type[0].dtype
            return encode_tensor(tf.raw_ops.ReadVariableOp(resource=value, dtype=dtype), holder="handle")
        return None

    def made(self, api: str, parts: tuple[Any, ...]) -> Json | None:
        args = [{"value": self.encode(part)} for part in parts]
        return {"made": [{"api": api, "args": args}, None]} if all(a["value"] for a in args) else None

    def stay_eager(self) -> None:
        tf.config.run_functions_eagerly(True)

    @contextlib.contextmanager
    def operator_events(self) -> Iterator[set[str]]:
        names: set[str] = set()

        with tensorflow_dispatch.watching(lambda operator, *_: names.add(operator)):
            yield names

    def lowering_events(self) -> Any:
        # XLA and the converter lower each operator on its own.
        return self.operator_events()

    def dispatched(self, recorder: Any) -> Any:
        return tensorflow_dispatch.operators(recorder)

    def is_tensor(self, value: Any) -> bool:
        return isinstance(value, (tf.Tensor, tf.Variable))

    def is_constant(self, tensor: Any) -> bool:
        return isinstance(tensor, tf.Tensor) and tensor.dtype != tf.resource

    @contextlib.contextmanager
    def draws(self) -> Iterator[list[bool]]:
        drawn: list[bool] = []
        with tensorflow_dispatch.watching(
            lambda operator, *_: drawn.append(tensorflow_dispatch.draws(operator))
        ):
            yield drawn

    @contextlib.contextmanager
    def kernel_events(self) -> Iterator[set[str]]:
        from tensorflow.tsl.profiler.protobuf import xplane_pb2

        names: set[str] = set()
        with tempfile.TemporaryDirectory() as folder:
            with tf.profiler.experimental.Profile(folder):
                yield names
            for path in Path(folder).rglob("*.xplane.pb"):
                for plane in xplane_pb2.XSpace.FromString(path.read_bytes()).planes:
                    if plane.name.startswith("/device:"):
                        names.update(event.name for event in plane.event_metadata.values())

    def preload(self) -> None:
        """Keras is loaded with this module."""

    def tensor(self, dtype: str, shape: list[int], elements: Any) -> Any:
        return np.resize(np.array(elements, tf.as_dtype(dtype).as_numpy_dtype), shape)

    def copy(self, tensor: Any, requires_grad: bool, device: str | None) -> Any:
        # Ops such as InplaceAdd write even a constant.
        return tf.constant(tensor)

    def seed(self, may_draw: bool) -> None:
        # Keras takes its layers' seeds from Python's generator.
        random.seed(0)
        if may_draw:
            tf.random.set_seed(0)

    def on_device(self, function: Any, device: str) -> Any:
        return function

    @contextlib.contextmanager
    def placement(self, device: str) -> Iterator[None]:
        # Otherwise an op without a kernel there would run on the CPU unseen.
        tf.config.set_soft_device_placement(device == "cpu")
        try:
            with tf.device(f"/device:{device.replace('cuda', 'gpu').upper()}:0"):
                yield
        finally:
            tf.config.set_soft_device_placement(True)

    def device_of(self, tensor: Any) -> str:
        return str(tf.DeviceSpec.from_string(tensor.device).device_type).lower().replace("gpu", "cuda")

    def with_backward(self, function: Any) -> Any:
        def both(*args: Any, **options: Any) -> Any:
            tensors = [arg for arg in (*args, *options.values()) if isinstance(arg, tf.Tensor)]
            watched = [tensor for tensor in tensors if tensor.dtype.is_floating or tensor.dtype.is_complex]
            with tf.GradientTape() as tape:
                tape.watch(watched)
                result = function(*args, **options)
            return next((it for it in tape.gradient(result, watched) if it is not None), result)

        return both

    def outline(self, value: Any) -> Outline | None:
        return (value.dtype.name, value._shape_tuple(), ()) if hasattr(value, "_numpy") else None

    def array(self, tensor: Any) -> Any:
        array = tensor._numpy()
        return array.astype("float32") if tensor.dtype is tf.bfloat16 else array

    def reset(self) -> None:
        # The switch to graph mode cannot be undone through the public API.
        if not tf.executing_eagerly() and context.context_safe():
            context.default_execution_mode = context.EAGER_MODE
            context.context()._thread_local_data.is_eager = True


def encode_tensor(tensor: Any, **traits: Any) -> Json | None:
    dtype = tf.as_dtype(tensor.dtype)
    if dtype in (tf.variant, tf.resource):
        return None
    if not hasattr(tensor, "_numpy"):
        # A symbolic tensor has no elements, and may not know its sizes.
        shape = [2 if size is None else size for size in tensor.shape]
        return values.tensor(dtype.name, shape, [b"a" if dtype == tf.string else 1], **traits)
    array = tensor._numpy()
    if dtype.is_floating and array.dtype.kind != "f":
        array = array.astype("float32")
    elif dtype.is_quantized:
        array = array.view(dtype.name[1:])
    return values.tensor(dtype.name, tensor.shape, array, **traits)


def described_by(operator: Any) -> dict[str, Json]:
    """The type and the allowed values of each input and attribute of an `OpDef`."""
    found: dict[str, Json] = {}
    for attr in operator.attr:
        allowed = attr.allowed_values.list
        choices = [tf.as_dtype(t).name for t in allowed.type] + [s.decode() for s in allowed.s]
        found[attr.name] = {"type": attr.type, "choices": choices}
    for arg in operator.input_arg:
        fixed = [tf.as_dtype(arg.type).name] if arg.type else []
        choices = found[arg.type_attr]["choices"] if arg.type_attr else fixed
        many = arg.number_attr or arg.type_list_attr
        found[arg.name] = {"type": "List[Tensor]" if many else "Tensor", "choices": choices}
    return found


ADAPTER = TensorFlow()
