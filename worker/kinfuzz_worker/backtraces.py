"""Old torch releases symbolise a native stack for every error, which costs as much as 100 calls."""

from __future__ import annotations

import contextlib
import ctypes
import os


def switch_off(torch_folder: str) -> None:
    """Gives c10 a stack fetcher that returns "". Wheels with the C++11 ABI fetch lazily, and are left."""
    with contextlib.suppress(OSError, AttributeError):
        c10 = ctypes.CDLL(os.path.join(torch_folder, "lib", "libc10.so"))
        set_fetcher = c10["_ZN3c1020SetStackTraceFetcherESt8functionIFSsvEE"]
        does_nothing, empty_string = c10["abs"], c10["_ZNSsC1Ev"]
        # A `std::function`: two words of state, what copies that state, and what is called.
        words = [ctypes.cast(function, ctypes.c_void_p) for function in (does_nothing, empty_string)]
        set_fetcher((ctypes.c_void_p * 4)(None, None, *words))
