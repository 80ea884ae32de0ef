"""What a forked child does: enter the sandbox, run one job, and report events."""

from __future__ import annotations

import atexit
import builtins
import contextlib
import functools
import gc
import json
import linecache
import os
import runpy
import signal
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from typing import Any

from . import calls, catalogue, confine, values, watch
from .adapter import Adapter
from .channel import CHANNEL, Channel
from .program import ProgramRecorder
from .recorder import Recorder

Job = dict[str, Any]
RULESET = 4
#: For the large tensors of one recording.
PACKED_BYTES = 16 << 20


def run_child(fds: list[int], adapter: Adapter) -> None:
    stdout, stderr, *kept = fds
    os.dup2(stdout, 1)
    os.dup2(stderr, 2)
    for target, fd in enumerate(kept, CHANNEL):
        os.dup2(fd, target, inheritable=False)
    # Some builds of Python close a range one number at a time.
    os.closerange(CHANNEL + len(kept), max(map(int, os.listdir("/proc/self/fd"))) + 1)
    emit = Channel()
    emit("forked", os.getpid())
    with os.fdopen(CHANNEL, "rb", closefd=False) as orders:
        order = json.loads(orders.readline())
    os.environ.update(order["environment"])
    tempfile.tempdir = None
    os.chdir(order["folder"])
    confine.enter(order["plan"], RULESET)
    os.closerange(RULESET, RULESET + 1)
    emit("confined", None)
    adapter.enter_child()

    ((kind, job),) = order["job"].items()
    JOBS[kind]({**job, "device": order["device"]}, adapter, emit)
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(Exception):
            stream.flush()
    os._exit(0)


def attempt(action: Callable[[], object]) -> dict[str, str] | None:
    """Run `action` and describe what it raised."""
    try:
        action()
    except BaseException as error:
        if isinstance(error, SystemExit) and not error.code:
            return None
        return {"name": type(error).__name__, "message": str(error)[:4000]}
    return None


def device_fault(job: Job, adapter: Adapter) -> dict[str, str] | None:
    """An accelerator tells of a fault only when it is waited for. Then only a new process can use it."""
    return attempt(lambda: adapter.wait(job["device"])) if job["device"] else None


def write_case(source: str) -> str:
    # TorchScript and AutoGraph read functions back from their file.
    with open("case.py", "w", encoding="utf-8") as file:
        file.write(source)
    sys.argv = ["case.py"]
    return os.path.abspath("case.py")


def fresh(job: Job, adapter: Adapter, _emit: Channel) -> None:
    adapter.lend_compiler_files()
    os.execv(sys.executable, [sys.executable, write_case(job["source"])])


def script(job: Job, adapter: Adapter, emit: Channel) -> None:
    path = write_case(job["source"])
    if job["record"]:
        adapter.stay_eager()
        # The call that a fork crashes in must be recorded too.
        os.register_at_fork(after_in_child=lambda: setattr(emit, "pid", os.getpid()))
        values.packing_budget = PACKED_BYTES
        vars(builtins)["_kinfuzz_site"] = Recorder(adapter, job["record"], emit).site
        vars(builtins)["_kinfuzz_show"] = show
    watch.share_forks_deaths()

    def run() -> None:
        try:
            with watch.exceptions(path, emit) if job["watch"] else contextlib.nullcontext():
                runpy.run_path(path, run_name="__main__")
        except Exception as error:
            emit("raised", watch.described(error, path))
            raise

    # The server's own handlers are not the script's.
    atexit._clear()
    with watch.interpreters(emit):
        error = attempt(run)
        # What an interpreter does before it exits.
        attempt(vars(threading)["_shutdown"])
        atexit._run_exitfuncs()
    gc.collect()
    emit("done", device_fault(job, adapter) or error)


def program(job: Job, adapter: Adapter, emit: Channel) -> None:
    path = write_case(job["source"])
    adapter.stay_eager()
    values.packing_budget = PACKED_BYTES
    recorder = ProgramRecorder(adapter, job["record"], emit)
    vars(builtins).update(_kinfuzz_site=recorder.site, _kinfuzz_program=recorder, _kinfuzz_show=id)
    if job["whole"]:
        emit("function", {})
    with recorder.recording() if job["whole"] else contextlib.nullcontext():
        error = attempt(lambda: runpy.run_path(path, run_name="__main__"))
    emit("done", error)


class Undecided(Exception):
    pass


@contextlib.contextmanager
def without_chance(adapter: Adapter, call: Callable[[], object]) -> Iterator[None]:
    """Takes back a check's answer if the call draws random numbers. A module has its weights by now."""
    try:
        yield
    finally:
        with adapter.draws() as drawn, contextlib.suppress(Exception):
            call()
        if any(drawn):
            raise Undecided("it draws random numbers")


def show(value: object) -> None:
    """Prints an expression's value as a prompt would."""
    with contextlib.suppress(Exception):
        if value is not None and " at 0x" not in (text := repr(value)):
            print(text[:2000])


def batch(job: Job, adapter: Adapter, emit: Channel) -> None:
    execute(job["prelude"], {})
    recorder = Recorder(adapter, job["record"], emit) if job["record"] else None
    if recorder:
        recorder.watch_everything()
    solved = set()
    for index, snippet in enumerate(job["snippets"]):
        # Marks where this snippet's part of the log starts.
        os.write(2, b"\x1e")
        emit("start", index)
        if snippet["group"] in solved:
            continue
        scope = {
            "__name__": "__main__",
            "recorder": recorder,
            "without_chance": functools.partial(without_chance, adapter),
        }
        with recorder.paused() if recorder else contextlib.nullcontext():
            error = execute(snippet["setup"], scope)
            if not error:
                execute(snippet["warm_up"], scope)
        if not error:
            emit("built", None)
            with traced(snippet["trace"], adapter, emit):
                for step in snippet["steps"]:
                    error = execute(step, scope) or error
        if fault := device_fault(job, adapter):
            emit("done", fault)
            return
        if not error and snippet["group"] is not None:
            solved.add(snippet["group"])
        scope.clear()
        with recorder.paused() if recorder else contextlib.nullcontext():
            adapter.reset()
        emit("done", error)
    gc.collect()


@contextlib.contextmanager
def traced(trace: str | None, adapter: Adapter, emit: Channel) -> Iterator[None]:
    if trace == "native":
        # The tracer intercepts these signals, and collects what runs between them.
        signal.raise_signal(signal.SIGUSR1)
        yield
        signal.raise_signal(signal.SIGUSR2)
    elif trace:
        events = {
            "operators": adapter.operator_events,
            "kernels": adapter.kernel_events,
            "lowerings": adapter.lowering_events,
        }
        with events[trace]() as names:
            yield
        emit("context", sorted(names))
    else:
        yield


def execute(source: str, scope: dict[str, Any]) -> dict[str, str] | None:
    if not source:
        return None
    name = f"snippet{len(linecache.cache)}.py"
    linecache.cache[name] = (len(source), None, source.splitlines(keepends=True), name)
    return attempt(lambda: exec(compile(source, name, "exec", dont_inherit=True), scope))


def cases(job: Job, adapter: Adapter, emit: Channel) -> None:
    if fault := attempt(lambda: calls.run(job, adapter, emit)):
        emit("done", fault)


def list_apis(_job: Job, adapter: Adapter, emit: Channel) -> None:
    for entry in catalogue.entries(adapter):
        emit("api", entry)
    emit("done", None)


JOBS: dict[str, Callable[[Job, Adapter, Channel], None]] = {
    "fresh": fresh,
    "script": script,
    "program": program,
    "batch": batch,
    "cases": cases,
    "catalogue": list_apis,
}
