"""Writes the native stack to standard error when a signal is about to kill the process."""

from __future__ import annotations

import ctypes
import os
import signal

MOST_FRAMES = 64
FATAL = (signal.SIGSEGV, signal.SIGBUS, signal.SIGFPE, signal.SIGILL, signal.SIGABRT)

libc = ctypes.PyDLL(None)
#: The dying code may have left an exception pending, under which even a lookup can fail.
clear_exception = ctypes.pythonapi.PyErr_Clear
frames = (ctypes.c_size_t * MOST_FRAMES)()
#: `Dl_info`: the library's path and base address, then a symbol's name and address.
place = (ctypes.c_size_t * 4)()


def report(number: int) -> None:
    clear_exception()
    libc.signal(number, None)
    for address in frames[: libc.backtrace(frames, MOST_FRAMES)]:
        if libc.dladdr(ctypes.c_size_t(address), place):
            # A return address may lie just past the end of its function.
            symbol = ctypes.string_at(place[2]) if place[2] else b"?"
            os.write(2, b"\nframe %x %s %s\n" % (address - place[1] - 1, symbol, ctypes.string_at(place[0])))
    os.kill(os.getpid(), number)


handler = ctypes.CFUNCTYPE(None, ctypes.c_int)(report)


def watch() -> None:
    # The first call loads the unwinder, which is not safe inside a handler.
    libc.backtrace(frames, 1)
    for number in FATAL:
        libc.signal(int(number), handler)
