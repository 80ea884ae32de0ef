"""Watches where torch dispatches: its functions for a program, and its operators for the index."""

from __future__ import annotations

import contextlib
import inspect
import sys
from collections.abc import Iterator
from typing import Any

import torch

from .adapter import Json

#: Decompositions within decompositions that are followed.
MOST_DEPTH = 4


def functions(recorder: Any) -> Any:
    class Steps(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
        def __torch_function__(self, function: Any, _: Any, args: Any = (), options: Any = None) -> Any:
            name = recorder.names.get(id(function)) or recorder.adapter.operator_name(function)
            name = name or torch.overrides.resolve_name(function) or f"torch.Tensor.{function.__name__}"
            if name.endswith(".__get__"):
                return recorder.step("getattr", lambda x, _: function(x), (args[0], name.split(".")[-2]), {})
            return recorder.step(name, function, args, options or {})

    return Steps()


def scope() -> Json | None:
    if torch.is_inference_mode_enabled():
        return {"api": "torch.inference_mode", "args": []}
    if torch.is_autocast_cpu_enabled():
        dtype = {"dtype": str(torch.get_autocast_cpu_dtype()).removeprefix("torch.")}
        return {"api": "torch.autocast", "args": [{"value": "cpu"}, {"value": dtype}]}
    return None if torch.is_grad_enabled() else {"api": "torch.no_grad", "args": []}


def switches() -> Json:
    found: Json = {}
    for module in ("torch._dynamo.config", "torch._inductor.config", "torch._functorch.config"):
        with contextlib.suppress(Exception):
            found.update(
                {f"{module}.{name}": it for name, it in sys.modules[module].get_config_copy().items()}
            )
    # A twin run sets this one itself.
    return {
        name: it
        for name, it in found.items()
        if isinstance(it, (int, float, str)) and "fallback_random" not in name
    }


@contextlib.contextmanager
def lowerings() -> Iterator[set[str]]:
    from torch._inductor.decomposition import select_decomp_table
    from torch._inductor.lowering import lowerings as lowered
    from torch.utils._python_dispatch import TorchDispatchMode

    names: set[str] = set()
    decompositions = select_decomp_table()

    class Operators(TorchDispatchMode):  # type: ignore[misc]
        depth = 0

        def __torch_dispatch__(self, operator: Any, _: Any, args: Any = (), options: Any = None) -> Any:
            names.add(operator.overloadpacket.__name__.rstrip("_"))
            if operator in lowered:
                names.add(f"lowering {getattr(inspect.unwrap(lowered[operator]), '__qualname__', '')}")
            if operator in decompositions and self.depth < MOST_DEPTH:
                self.depth += 1
                with contextlib.suppress(Exception), self:
                    decompositions[operator](*args, **(options or {}))
                self.depth -= 1
            return operator(*args, **(options or {}))

    with Operators():
        yield names
