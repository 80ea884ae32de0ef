"""PyTorch."""

from __future__ import annotations

import contextlib
import functools
import importlib
import inspect
import math
import os
import re
import shutil
import sys
from collections.abc import Iterator
from types import ModuleType
from typing import Any

import numpy as np
import torch

from . import backtraces, signatures, torch_dispatch, values
from .adapter import Adapter, Json, Outline, Signature

CPU = torch.device("cpu")
#: torch defines operators in these when a plugin imports more of it.
OWN_NAMESPACES = re.compile(
    r"(aten|\w*prims?|_\w+|c10d\w*|inductor\w*|quantiz\w+|export|onnx\w*|fsdp|streams)::"
)


def api_name(operator: str) -> str:
    return "torch.ops." + operator.replace("::", ".")


class Torch(Adapter):
    root = torch
    prefix = "torch"
    packages = ("torch",)
    compiler_files: str | None = None
    has_all_vectors = False
    threads = 1
    added: tuple[str, ...] = ()

    def is_namespace(self, name: str, module: ModuleType) -> bool:
        # Bindings such as `torch._C._nn` hold operators that have no other name.
        bindings = name in ("torch._C", "torch._C._nn", "torch._C._linalg", "torch._C._special")
        return module.__name__ == name and (bindings or "._" not in name) and name != "torch.ops"

    def forward_of(self, cls: type) -> Any:
        return getattr(cls, "forward", None) if issubclass(cls, torch.nn.Module) else None

    def signatures(self, name: str, target: Any, is_method: bool) -> list[Signature]:
        if inspect.isfunction(target):
            # `max_pool2d` and its like choose between two functions by a flag.
            pair = torch._jit_internal.boolean_dispatched.get(target)
            declared = pair and signatures.declared(pair["if_false"], self)
            return [declared] if declared else []
        if isinstance(target, type):
            return []
        operator = target.__name__
        found = from_schemas(schemas().get(operator, []), "self" if is_method else "input")
        return found or stubs(is_method).get(operator, [])

    def operators(self) -> Iterator[Json]:
        for operator, overloads in schemas().items():
            if not operator.startswith("__") and (found := from_schemas(overloads, "")):
                names = [f"torch.ops.aten.{operator}"]
                yield {"names": names, "defined_as": operator, "operator": True, "signatures": found}
        for operator in self.added:
            found = from_schemas(torch._C._jit_get_schemas_for_operator(operator), "")
            yield {"names": [api_name(operator)], "signatures": found}

    def cpu_kernels(self) -> Json:
        keys = ("CPU", "AutogradCPU", "Autograd[", "Composite")
        dumps = {name: torch._C._dispatch_dump(name) for name in torch._C._dispatch_get_all_op_names()}
        return {
            name: [line for line in dump.splitlines() if line.startswith(keys)]
            for name, dump in dumps.items()
        }

    def adopt(self, operators: list[str]) -> dict[str, str]:
        self.added = tuple(
            {name.partition(".")[0]: 0 for name in operators if not OWN_NAMESPACES.match(name)}
        )
        return {api_name(name): str(torch._C._jit_get_schemas_for_operator(name)) for name in self.added}

    def operator_types(self) -> list[Any]:
        return [torch._ops.OpOverloadPacket, torch._ops.OpOverload] if self.added else []

    def operator_name(self, target: Any) -> str | None:
        if type(target).__name__ == "CustomOpDef":
            target = target._opoverload
        if type(target).__name__ not in ("OpOverload", "OpOverloadPacket"):
            return None
        packet = target.overloadpacket if type(target).__name__ == "OpOverload" else target
        return api_name(str(packet._qualified_op_name))

    def twins(self, name: str, target: Any) -> list[Any]:
        # Modules reach operators through `_VF`, which finds them by `__getattr__`.
        operator = getattr(target, "__name__", "")
        if inspect.isbuiltin(target) and getattr(torch._VF, operator, None) is target:
            vars(sys.modules["torch._VF"])[operator] = target
        return []

    def encode(self, value: Any) -> Json | None:
        if isinstance(value, torch.dtype):
            return {"dtype": str(value).removeprefix("torch.")}
        if isinstance(value, (torch.layout, torch.memory_format, torch.qscheme)):
            return {"constant": str(value)}
        if isinstance(value, torch.device):
            return {"made": [{"api": "torch.device", "args": [{"value": str(value)}]}, None]}
        if type(value).__name__ == "FakeTensor" or (type(value) is torch.Tensor and value.is_meta):
            return encode_outline(value)
        if type(value) not in (torch.Tensor, torch.nn.Parameter):
            return None
        with getattr(torch._C, "_DisableFuncTorch", contextlib.nullcontext)():
            return encode_tensor(unwrapped(value))

    def stay_eager(self) -> None:
        def unchanged(function: Any = None, **_options: Any) -> Any:
            return unchanged if function is None else function

        vars(torch)["compile"] = unchanged
        torch.jit._state.disable()
        # Forward mode would otherwise try to script its decompositions.
        os.environ["PYTORCH_JIT"] = "0"

    @contextlib.contextmanager
    def operator_events(self) -> Iterator[set[str]]:
        names: set[str] = set()
        with torch.autograd.profiler.profile() as profile:
            yield names
        names.update(event.name for event in profile.function_events)

    @contextlib.contextmanager
    def kernel_events(self) -> Iterator[set[str]]:
        names: set[str] = set()
        with torch.profiler.profile() as profile:
            yield names
        names.update(event.name for event in profile.events() if event.device_type.name != "CPU")

    def lowering_events(self) -> Any:
        return torch_dispatch.lowerings()

    def dispatched(self, recorder: Any) -> Any:
        return torch_dispatch.functions(recorder)

    def is_tensor(self, value: Any) -> bool:
        return isinstance(value, torch.Tensor)

    def storage(self, tensor: Any) -> tuple[int, int]:
        if not tensor.numel():
            raise ValueError("an empty tensor shares nothing")
        # Views of another dtype count their offsets otherwise.
        return hash((tensor.untyped_storage().data_ptr(), tensor.dtype)), tensor.storage_offset()

    def scope(self) -> Json | None:
        return torch_dispatch.scope()

    def switches(self) -> Json:
        return torch_dispatch.switches()

    @contextlib.contextmanager
    def draws(self) -> Iterator[list[bool]]:
        def states() -> list[Any]:
            return [
                torch.get_rng_state(),
                *(torch.cuda.get_rng_state_all() if torch.cuda.is_initialized() else ()),
            ]

        drawn: list[bool] = []
        before = states()
        yield drawn
        drawn.extend(not torch.equal(old, new) for old, new in zip(before, states()))

    def preload(self) -> None:
        backtraces.switch_off(os.path.dirname(torch.__file__))
        for module in ("fx.experimental.symbolic_shapes", "_dynamo", "_decomp.decompositions_for_jvp"):
            with contextlib.suppress(Exception):
                importlib.import_module(f"torch.{module}")

    def warm_compiler(self) -> None:
        # Small and without a gradient: a fork cannot use threads or autograd once its parent has.
        with contextlib.suppress(Exception):
            torch.compile(lambda x: (x.sin() + 1).sum())(torch.ones(99))
            torch._dynamo.reset()
            self.compiler_files = os.environ["TORCHINDUCTOR_CACHE_DIR"]
            picked = importlib.import_module("torch._inductor.cpu_vec_isa").pick_vec_isa()
            self.has_all_vectors = torch.backends.cpu.get_cpu_capability().lower() in str(picked)

    def lend_compiler_files(self) -> None:
        if self.compiler_files:
            own = os.path.join(os.environ["TMPDIR"], os.path.basename(self.compiler_files))
            unlocked = shutil.ignore_patterns("locks", "*.lock")
            shutil.copytree(self.compiler_files, own, ignore=unlocked, copy_function=os.symlink)
            os.environ["TORCHINDUCTOR_CACHE_DIR"] = own
        if self.has_all_vectors:
            # Trying each set of vector instructions again would take an interpreter of its own.
            os.environ["TORCHINDUCTOR_VEC_ISA_OK"] = "1"

    def enter_child(self) -> None:
        count = os.environ.get("OMP_NUM_THREADS", "")
        self.threads = min(max(int(count), 1), 64) if count.isdigit() else 1
        if torch.get_num_threads() != self.threads:
            torch.set_num_threads(self.threads)
        if cache := sys.modules.get("torch._inductor.codecache"):
            # The server's precompiled header can only be read. One for other flags goes here.
            headers = os.path.join(os.environ["TMPDIR"], "headers")
            vars(cache).update(_HEADER_DIR=headers, _HEADER_LOCK_DIR=os.path.join(headers, "locks"))

    def tensor(self, dtype: str, shape: list[int], elements: Any) -> Any:
        size = math.prod(shape)
        times = -(-size // len(elements))
        if type(elements) is not list:
            flat = np.frombuffer(bytearray(elements.data) * times, elements.dtype, size)
            return torch.from_numpy(flat.reshape(shape)).to(getattr(torch, dtype))
        # Reading a long list costs more than one more operator does.
        if size > 256 and times > 1 and dtype != "complex32":
            return torch.tensor(elements, dtype=getattr(torch, dtype)).repeat(times)[:size].reshape(shape)
        return torch.tensor((elements * times)[:size], dtype=getattr(torch, dtype)).reshape(shape)

    def copy(self, tensor: Any, requires_grad: bool, device: str | None) -> Any:
        tensor = tensor.to(device, copy=True) if device else tensor.clone()
        return tensor.requires_grad_() if requires_grad else tensor

    def seed(self, may_draw: bool) -> None:
        torch.default_generator.manual_seed(0)

    def on_device(self, function: Any, device: str) -> Any:
        if isinstance(function, torch.nn.Module):
            function.to(device)
        if device == "cpu" or not hasattr(torch.device, "__enter__"):
            return function

        def placed(*args: Any, **options: Any) -> Any:
            # A factory function has no operand to take its device from.
            with torch.device(device):
                return function(*args, **options)

        return placed

    def device_of(self, tensor: Any) -> str:
        return str(tensor.device.type)

    def warm_device(self, device: str) -> None:
        # A young back end may lack either.
        with contextlib.suppress(Exception):
            ones = torch.ones(1, 1, 2, 2).to(device)
            torch.conv2d(ones @ ones, ones)

    def wait(self, device: str) -> None:
        runtime = getattr(torch, device, None)
        # Starting a device that the job has not used would cost it most of a second.
        if hasattr(runtime, "synchronize") and getattr(runtime, "is_initialized", lambda: True)():
            getattr(torch, device).synchronize()

    def limit_memory(self, device: str, share: float) -> None:
        if device == "cuda":
            torch.cuda.set_per_process_memory_fraction(share)

    def with_backward(self, function: Any) -> Any:
        def both(*args: Any, **options: Any) -> Any:
            result = function(*args, **options)
            (result[0] if isinstance(result, tuple) else result).sum().backward()
            leaves = (x for x in (*args, *options.values()) if isinstance(x, torch.Tensor) and x.is_leaf)
            return next((x.grad for x in leaves if x.grad is not None), result)

        return both

    def outline(self, value: Any) -> Outline | None:
        # A nested tensor has no sizes that are numbers.
        if not isinstance(value, torch.Tensor) or getattr(value, "is_nested", False):
            return None
        return value.dtype, value.shape, value.stride() if value.layout is torch.strided else ()

    def array(self, tensor: Any) -> Any:
        try:
            return tensor.numpy()
        except (TypeError, RuntimeError):
            return as_array(tensor.detach())

    def reset(self) -> None:
        if torch.get_num_threads() != self.threads:
            torch.set_num_threads(self.threads)
        if not torch.is_grad_enabled():
            torch.set_grad_enabled(True)
        if torch.get_default_dtype() != torch.float32:
            torch.set_default_dtype(torch.float32)
        if torch.are_deterministic_algorithms_enabled():
            torch.use_deterministic_algorithms(False)
        if torch.empty(0).device != CPU:
            torch.set_default_device(None)


def unwrapped(tensor: Any) -> Any:
    """The plain tensor under a function transform. Of a batch, its first member."""
    functorch = getattr(torch._C, "_functorch", None)
    if not (functorch and functorch.is_functorch_wrapped_tensor(tensor)):
        return tensor
    inner = unwrapped(functorch.get_unwrapped(tensor))
    return inner.select(functorch.maybe_get_bdim(tensor), 0) if functorch.is_batchedtensor(tensor) else inner


def encode_outline(tensor: Any) -> Json:
    """A tensor without elements, as one of ordinary numbers. Zero is an index that is always in range."""
    traits: Json = {"device": "meta"} if tensor.device.type == "meta" else {}
    if not tensor.is_contiguous():
        traits["layout"] = {"strided": [int(stride) for stride in tensor.stride()]}
    elements = np.array([0.9, 0.2, 0.3, 0.8, 0.6] if tensor.is_floating_point() else [0])
    encoded = values.tensor(str(tensor.dtype).removeprefix("torch."), elements.shape, elements, **traits)
    encoded["tensor"]["shape"] = [int(size) for size in tensor.shape]
    return encoded


def encode_tensor(tensor: Any) -> Json | None:
    traits: Json = {"requires_grad": tensor.requires_grad}
    if isinstance(tensor, torch.nn.Parameter):
        traits["holder"] = "variable"
    if tensor.device.type != "cpu":
        traits["device"] = tensor.device.type
    plain = tensor.detach()
    if tensor.is_quantized:
        if tensor.qscheme() != torch.per_tensor_affine:
            return None
        scale = {"scale": tensor.q_scale(), "zero_point": tensor.q_zero_point()}
        traits["layout"], plain = {"quantized": scale}, plain.dequantize()
    elif tensor.layout != torch.strided:
        layout = str(tensor.layout).removeprefix("torch.sparse_")
        if layout not in ("coo", "csr", "csc", "torch._mkldnn") or tensor.numel() > 1 << 20:
            return None
        traits["layout"] = "mkldnn" if tensor.is_mkldnn else {"sparse": layout}
        plain = plain.to_dense()
    elif not tensor.is_contiguous():
        traits["layout"] = {"strided": list(tensor.stride())}
    return values.tensor(str(tensor.dtype).removeprefix("torch."), tensor.shape, as_array(plain), **traits)


def as_array(tensor: Any) -> Any:
    plain = tensor.cpu().resolve_conj().resolve_neg()
    try:
        return plain.numpy()
    except TypeError:
        return (plain.to(torch.complex64) if plain.is_complex() else plain.float()).numpy()


@functools.cache
def schemas() -> dict[str, list[Any]]:
    """The overloads of each ATen operator that takes or makes a tensor, without `out=` forms."""
    found: dict[str, list[Any]] = {}
    for schema in torch._C._jit_get_all_schemas():
        space, _, name = schema.name.partition("::")
        # An `out=` argument is one that comes after the `*` and is written to.
        is_out = "!" in str(schema).partition("*, ")[2].partition(") ->")[0]
        if space == "aten" and "Tensor" in str(schema) and not is_out:
            found.setdefault(name, []).append(schema)
    for overloads in found.values():
        overloads.sort(key=lambda schema: schema.overload_name not in ("", "Tensor"))
    return found


def from_schemas(overloads: list[Any], receiver: str) -> list[Signature]:
    """Python's view of operator schemas, where `self` is called `receiver`."""
    found = []
    for schema in overloads:
        params = []
        for arg in schema.arguments:
            optional = arg.has_default_value()
            default = values.encode(arg.default_value, lambda _: None) if optional else None
            name = (receiver or "self") if arg.name == "self" else arg.name
            passing = "keyword" if arg.kwarg_only else "either"
            params.append(signatures.param(name, str(arg.type), passing, optional, default))
        if receiver == "self":
            params.sort(key=lambda param: param["name"] != "self")
        if receiver != "self" or (params and params[0]["name"] == "self"):
            found.append(params)
    return found


@functools.cache
def stubs(of_methods: bool) -> dict[str, list[Signature]]:
    folder = os.path.join(os.path.dirname(torch.__file__), "_C")
    if of_methods:
        return signatures.from_stub(f"{folder}/__init__.pyi", ("TensorBase", "_TensorBase"))
    native = signatures.from_stub(f"{folder}/__init__.pyi")
    return native | signatures.from_stub(f"{folder}/_VariableFunctions.pyi")


ADAPTER = Torch()
