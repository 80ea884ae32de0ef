"""Python values as the JSON that Rust's `Value` reads."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

#: Larger tensors keep a sample of their elements.
MOST_ELEMENTS = 1024
SAMPLE = 61
MOST_ITEMS = 256


def encode(value: Any, other: Callable[[Any], Any], depth: int = 0) -> Any:
    """Encode what Python and NumPy define, and leave the rest to `other`."""
    if value is None or type(value) in (bool, str):
        return value
    if type(value) is int:
        return value if -(2**63) <= value < 2**63 else wide(value)
    if type(value) is float:
        return value if math.isfinite(value) else {"float": str(value)}
    if type(value) is complex:
        return {"complex": [encode(value.real, other), encode(value.imag, other)]}
    if type(value) is bytes:
        return {"bytes": value.decode("latin-1")}
    if isinstance(value, (np.ndarray, np.generic)) and value.dtype.kind in "biufc":
        return tensor(value.dtype.name, value.shape, value, holder="array")
    if isinstance(value, type) and issubclass(value, np.generic):
        return {"constant": f"np.{value.__name__}"}
    if isinstance(value, (list, tuple)) and len(value) <= MOST_ITEMS and depth < 8:
        items = [encode(item, other, depth + 1) for item in value]
        return items if isinstance(value, list) else {"tuple": items}
    if type(value) is dict and len(value) <= MOST_ITEMS and depth < 8:
        return {"dict": [[encode(part, other, depth + 1) for part in pair] for pair in value.items()]}
    return other(value)


def wide(value: int) -> dict[str, str]:
    return {"int": str(value)} if abs(value) < 2**127 else {"opaque": "int"}


def tensor(dtype: str, shape: Any, array: Any, **traits: Any) -> dict[str, Any]:
    flat = np.asarray(array).flat
    if len(flat) > MOST_ELEMENTS:
        head = flat[: 1 << 20]
        # NaN wins both `argmin` and `argmax`, so the sample keeps it.
        extremes = [head.argmin(), head.argmax()] if head.dtype.kind in "iuf" else []
        kept = head[[*range(SAMPLE), *extremes]]
    else:
        kept = flat[:]
    if len(kept) and (kept == kept[0]).all():
        kept = kept[:1]
    # The shortest digits that give the same single-precision number.
    short = kept.dtype.kind == "f" and kept.dtype.itemsize < 8
    items = [float(str(item)) for item in kept] if short else kept.tolist()
    values = [encode(item, lambda _: 0) for item in items]
    return {"tensor": {"dtype": dtype, "shape": [int(n) for n in shape], "values": values, **traits}}
