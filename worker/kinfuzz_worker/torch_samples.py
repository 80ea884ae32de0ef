"""Valid calls that PyTorch ships: its operator and module test databases, and its own models."""

from __future__ import annotations

import contextlib
import functools
import inspect
import itertools
from collections.abc import Callable, Iterator
from typing import Any

import torch

from .recorder import Recorder

SAMPLES_LOOKED_AT = 24
SAMPLES_RUN = 4


@functools.cache
def samples() -> dict[str, Callable[[Recorder], None]]:
    """Each source of calls, under a name that starts with the API that it is about."""
    found: dict[str, Callable[[Recorder], None]] = {
        "torch.nn.Transformer model": transformer,
        "torch.nn.LSTM model": functools.partial(recurrent, torch.nn.LSTM),
        "torch.nn.GRU model": functools.partial(recurrent, torch.nn.GRU),
        "torch.nn.RNN model": functools.partial(recurrent, torch.nn.RNN),
    }
    # A build may lack its test databases, or the packages that they import.
    with contextlib.suppress(ImportError):
        from torch.testing._internal.common_methods_invocations import op_db

        for index, op in enumerate(op_db):
            found[f"torch.{op.name} op_db {index}"] = functools.partial(operator, op)
        from torch.testing._internal.common_modules import module_db

        for index, info in enumerate(module_db):
            name = info.module_cls.__name__
            found[f"torch.nn.{name} module_db {index}"] = functools.partial(module, info)
    return found


def spread(inputs: Any) -> list[Any]:
    """A few of `inputs`, from across the first ones, which tend to be degenerate."""
    first = list(itertools.islice(inputs, SAMPLES_LOOKED_AT))
    return first[:: max(1, len(first) // SAMPLES_RUN)][: SAMPLES_RUN + 1]


def operator(op: Any, recorder: Recorder) -> None:
    supported = op.supported_dtypes("cpu")
    dtype = next(d for d in (torch.float32, torch.int64, *supported) if d in supported)
    with recorder.paused():
        chosen = spread(op.sample_inputs("cpu", dtype))
    for variant, sample in itertools.product((op.op, op.method_variant, op.inplace_variant), chosen):
        with contextlib.suppress(Exception):
            with recorder.paused():
                first = sample.input.clone() if torch.is_tensor(sample.input) else sample.input
            recorder.site(None, variant)(first, *sample.args, **sample.kwargs)
    if op.supports_autograd and dtype.is_floating_point:
        with recorder.paused():
            sample = spread(op.sample_inputs("cpu", dtype, requires_grad=True))[-1]
        with operators_recorded(recorder):
            backward(op.op(sample.input, *sample.args, **sample.kwargs))


def module(info: Any, recorder: Recorder) -> None:
    options = {"device": "cpu", "dtype": torch.float32, "requires_grad": False}
    if "training" in inspect.signature(info.module_inputs_func).parameters:
        options["training"] = True
    with recorder.paused():
        chosen = spread(info.module_inputs_func(info, **options))
    for sample in chosen:
        with contextlib.suppress(Exception):
            built = info.module_cls(*sample.constructor_input.args, **sample.constructor_input.kwargs)
            built(*sample.forward_input.args, **sample.forward_input.kwargs)


def transformer(recorder: Recorder) -> None:
    model = torch.nn.Transformer(8, 2, num_encoder_layers=1, num_decoder_layers=1, dim_feedforward=8)
    with operators_recorded(recorder):
        backward(model(torch.rand(3, 2, 8), torch.rand(4, 2, 8)))


def recurrent(cls: Any, recorder: Recorder) -> None:
    model = cls(4, 3, num_layers=2, bidirectional=True)
    with operators_recorded(recorder):
        backward(model(torch.rand(5, 2, 4)))
    model(torch.nn.utils.rnn.pack_sequence([torch.rand(3, 4), torch.rand(2, 4)]))


def backward(result: Any) -> None:
    (result[0] if isinstance(result, (tuple, list)) else result).sum().backward()


@contextlib.contextmanager
def operators_recorded(recorder: Recorder) -> Iterator[None]:
    """Also record the operators that only C++ calls, such as those of a backward pass."""
    try:
        from torch.utils._python_dispatch import TorchDispatchMode
    except ImportError:
        yield
        return

    class Recording(TorchDispatchMode):  # type: ignore[misc]
        def __torch_dispatch__(self, op: Any, _types: Any, args: Any = (), kwargs: Any = None) -> Any:
            return recorder.site(None, op)(*args, **(kwargs or {}))

    with Recording():
        yield
