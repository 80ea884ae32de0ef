"""Python values as the JSON that Rust's `Value` reads."""

from __future__ import annotations

import base64
import math
import zlib
from collections.abc import Callable
from typing import Any

import numpy as np

#: Larger tensors keep a sample of their elements, beside the packed whole.
MOST_ELEMENTS = 1024
SAMPLE = 61
MOST_ITEMS = 256
#: A larger tensor is not read whole, and one that takes more bytes when compressed is not packed.
MOST_READ = 1 << 24
MOST_PACKED = 1 << 18
#: The bytes that may still be packed. Only the recording of a report's script sets any.
packing_budget = 0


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


def packed(flat: Any) -> dict[str, Any] | None:
    global packing_budget
    if packing_budget <= 0 or flat.dtype.kind not in "biufc":
        return None
    compressor, data = zlib.compressobj(1), b""
    for start in range(0, len(flat), MOST_PACKED):
        data += compressor.compress(flat[start : start + MOST_PACKED].tobytes())
        if len(data) > MOST_PACKED:
            return None
    data += compressor.flush()
    packing_budget -= len(data)
    return {"format": flat.dtype.name, "count": len(flat), "bytes": base64.b64encode(data).decode()}


def is_uniform(flat: Any) -> bool:
    """By bytes, since -0.0 equals 0.0 and NaN does not equal NaN."""
    if flat.dtype.kind == "O":
        return bool((flat == flat[0]).all())
    rows = np.ascontiguousarray(flat).view(np.uint8).reshape(len(flat), -1)
    return bool(rows[1:].tobytes() == rows[:-1].tobytes())


def tensor(dtype: str, shape: Any, array: Any, **traits: Any) -> dict[str, Any]:
    flat = np.asarray(array).flat
    kept = flat[: MOST_READ if packing_budget > 0 else 1 << 20]
    if 0 < len(kept) == len(flat) and is_uniform(kept):
        kept = kept[:1]
    elif len(flat) > MOST_ELEMENTS:
        traits["packed"] = packed(kept) if len(kept) == len(flat) else None
        # NaN wins both `argmin` and `argmax`, so the sample keeps it.
        extremes = [kept.argmin(), kept.argmax()] if kept.dtype.kind in "iuf" else []
        kept = kept[[*range(SAMPLE), *extremes]]
    # The shortest digits that give the same single-precision number.
    short = kept.dtype.kind == "f" and kept.dtype.itemsize < 8
    items = [float(str(item)) for item in kept] if short else kept.tolist()
    values = [encode(item, lambda _: 0) for item in items]
    return {"tensor": {"dtype": dtype, "shape": [int(n) for n in shape], "values": values, **traits}}
