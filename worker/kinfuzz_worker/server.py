"""The fork server: imports a framework once, then forks one child for each job."""

from __future__ import annotations

import contextlib
import ctypes
import gc
import json
import os
import select
import signal
import socket
import sys
import time
import traceback
from collections.abc import Iterator

from . import jobs
from .adapter import Adapter

PR_SET_CHILD_SUBREAPER = 36


def own_seconds() -> Iterator[float]:
    """The server's CPU time between one reading and the next, which goes into forking."""
    last = time.process_time()
    while True:
        before, last = last, time.process_time()
        yield last - before


OWN_SECONDS = own_seconds()


def take_control() -> socket.socket:
    """Move the control socket off standard input, where an import could read from it."""
    control = socket.socket(fileno=os.dup(0))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    return control


def note_imports() -> None:
    """Writes down where each imported package lies, so that the sandbox can open those and no others."""
    specs = [
        getattr(module, "__spec__", None) for name, module in list(sys.modules.items()) if "." not in name
    ]
    places = [place for spec in specs if spec for place in spec.submodule_search_locations or [spec.origin]]
    with open(os.path.join(os.environ["HOME"], "imports"), "w") as file:
        json.dump([place for place in places if place and os.path.isabs(place)], file)


def serve(control: socket.socket, adapter: Adapter) -> None:
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    woken, wake = os.pipe2(os.O_NONBLOCK)
    signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    # A collection in a child would otherwise copy every page of the framework's objects.
    gc.freeze()
    gc.enable()
    note_imports()
    status_of: dict[int, int] = {}
    control.send(b"ready")
    try:
        while True:
            ready, _, _ = select.select([control.fileno(), woken], [], [])
            if woken in ready:
                os.read(woken, 4096)
                reap(status_of)
            if control.fileno() in ready:
                message, fds, _, _ = socket.recv_fds(control, 16, 8)
                if not message:
                    break
                status, *inherited = fds
                status_of[fork(inherited, adapter)] = status
    finally:
        # kinfuzz is gone, however it went.
        for pid in status_of:
            kill_group(pid)
        os._exit(0)


def fork(fds: list[int], adapter: Adapter) -> int:
    pid = os.fork()
    if pid == 0:
        try:
            signal.set_wakeup_fd(-1)
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            os.setsid()
            jobs.run_child(fds, adapter)
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(70)
    for fd in fds:
        os.close(fd)
    return pid


def kill_group(pid: int) -> None:
    with contextlib.suppress(ProcessLookupError):
        os.killpg(pid, signal.SIGKILL)


def reap(status_of: dict[int, int]) -> None:
    with contextlib.suppress(ChildProcessError):
        while ended := os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT):
            pid = ended.si_pid
            if pid in status_of:
                # Before reaping, while no other process can have this id.
                kill_group(pid)
            _, status, usage = os.wait4(pid, 0)
            if pid in status_of:
                fd = status_of.pop(pid)
                with contextlib.suppress(BrokenPipeError):
                    seconds = usage.ru_utime + usage.ru_stime + next(OWN_SECONDS)
                    os.write(fd, b"%d %f" % (os.waitstatus_to_exitcode(status), seconds))
                os.close(fd)
