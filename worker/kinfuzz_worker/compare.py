"""The comparator. The fuzzer imports it, and each reproducer that compares gets a copy of the function."""

from __future__ import annotations

from typing import Any

import numpy as np


def mismatches(got: Any, want: Any, tolerance: float, slack: float) -> Any:
    """The places where two arrays differ by more than a share of the largest wanted element."""
    scale = abs(want[np.isfinite(want)]).max(initial=0)
    return np.flatnonzero(~np.isclose(got, want, rtol=0, atol=tolerance * scale + slack, equal_nan=True))
