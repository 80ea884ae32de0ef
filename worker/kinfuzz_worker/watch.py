"""Watches a report's script from outside its code: its exceptions, and the deaths of its children."""

from __future__ import annotations

import contextlib
import dis
import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from types import FrameType
from typing import Any

from .stack import FATAL, libc

Emit = Callable[[str, Any], None]
MOST_EXCEPTIONS = 200
MOST_CAUSES = 5


def raised_in(error: BaseException) -> str | None:
    """The file whose `raise` or `assert` began `error`, or `None` if native code did."""
    trace = error.__traceback__
    while trace and trace.tb_next:
        trace = trace.tb_next
    if trace and dis.opname[trace.tb_frame.f_code.co_code[trace.tb_lasti]] == "RAISE_VARARGS":
        return trace.tb_frame.f_code.co_filename
    return None


def described(error: BaseException, path: str) -> dict[str, Any]:
    chain = [error]
    while len(chain) < MOST_CAUSES and (cause := chain[-1].__cause__ or chain[-1].__context__):
        chain.append(cause)
    first, *causes = ({"name": type(link).__name__, "message": str(link)[:4000]} for link in chain)
    return {
        "error": first,
        "causes": causes,
        "is_own": raised_in(error) == path,
        "is_native": None in map(raised_in, chain),
    }


@contextlib.contextmanager
def exceptions(path: str, emit: Emit) -> Iterator[None]:
    """Reports each exception that passes through the script, caught or not."""
    seen: list[BaseException] = []

    def watch(frame: FrameType, event: str, raised: Any) -> Any:
        if frame.f_code.co_filename != path or len(seen) > MOST_EXCEPTIONS:
            return None
        frame.f_trace_lines = False
        is_error = event == "exception" and not isinstance(raised[1], (StopIteration, GeneratorExit))
        if is_error and not any(raised[1] is earlier for earlier in seen):
            seen.append(raised[1])
            emit("raised", described(raised[1].with_traceback(raised[2]), path))
        return watch

    sys.settrace(watch)
    try:
        yield
    finally:
        sys.settrace(None)


def share_forks_deaths() -> None:
    """A fork that crashes takes this process with it, so that its crash is judged as the script's."""
    import multiprocessing.context

    forks: set[int] = set()
    real_fork, real_waitpid = os.fork, os.waitpid

    def fork() -> int:
        forks.add(pid := real_fork())
        return pid

    def waitpid(wanted: int, options: int) -> tuple[int, int]:
        pid, status = real_waitpid(wanted, options)
        if pid and pid in forks and os.WIFSIGNALED(status) and os.WTERMSIG(status) in FATAL:
            libc.signal(os.WTERMSIG(status), None)
            os.kill(os.getpid(), os.WTERMSIG(status))
        return pid, status

    vars(os).update(fork=fork, waitpid=waitpid)
    # A spawned child would be a new interpreter, which nothing watches.
    contexts = vars(multiprocessing.context)["_concrete_contexts"]
    contexts["spawn"] = contexts["forkserver"] = contexts["fork"]


@contextlib.contextmanager
def interpreters(emit: Emit) -> Iterator[None]:
    """Reports the program and the arguments of each Python that the script starts and that crashes."""
    started: list[Any] = []
    real_init = subprocess.Popen.__init__

    def init(process: Any, *args: Any, **options: Any) -> None:
        real_init(process, *args, **options)
        words = [] if isinstance(process.args, (str, bytes)) else list(map(os.fsdecode, process.args))
        at = next((at for at, word in enumerate(words) if word == "-c" or word.endswith(".py")), None)
        if at and os.path.basename(words[0]).startswith("python"):
            with contextlib.suppress(OSError, IndexError, ValueError):
                # Read now, since a temporary file is soon gone.
                if words[at] == "-c":
                    source, rest = words[at + 1], words[at + 2 :]
                else:
                    with open(words[at], encoding="utf-8") as file:
                        source, rest = file.read(), words[at + 1 :]
                started.append((process, {"source": source, "arguments": rest}))

    setattr(subprocess.Popen, "__init__", init)  # noqa: B010
    try:
        yield
    finally:
        for process, program in started:
            if -(process.returncode or 0) in FATAL:
                emit("child_crashed", program)
