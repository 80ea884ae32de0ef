"""Makes the system calls that put this process in the sandbox. Rust writes the plan."""

from __future__ import annotations

import ctypes
import os
from typing import Any


class Counted(ctypes.Structure):
    """A length and a pointer, as in `struct sock_fprog`."""

    _fields_ = (("count", ctypes.c_ushort), ("data", ctypes.c_char_p))


def enter(plan: list[dict[str, Any]], ruleset: int) -> None:
    libc = ctypes.CDLL(None, use_errno=True)
    for step in plan:
        for number, args in step["calls"]:
            if libc.syscall(number, *(argument(arg, ruleset) for arg in args)) < 0:
                if step["optional"]:
                    break
                raise OSError(f"{step['name']}: {os.strerror(ctypes.get_errno())}")


def argument(arg: Any, ruleset: int) -> Any:
    if arg == "ruleset":
        return ctypes.c_long(ruleset)
    if "int" in arg:
        return ctypes.c_long(arg["int"])
    if "bytes" in arg:
        return ctypes.create_string_buffer(bytes(arg["bytes"]))
    count, data = arg["counted"]
    return ctypes.pointer(Counted(count, bytes(data)))
