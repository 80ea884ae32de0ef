"""Makes many calls from plain data, without compiling a script for each."""

from __future__ import annotations

import base64
import binascii
import contextlib
import functools
import json
import math
import resource
import signal
import time
import warnings
import zlib
from collections.abc import Callable
from typing import Any

import numpy as np

from .adapter import Adapter, Json
from .compare import mismatches

#: A larger result is an expanded view or a broken one, and is not read.
MOST_COMPARED = 1 << 18
#: Beyond this an allocation fails at once, where filling it would take seconds.
HEADROOM_BYTES = 256 << 20
NESTED = (list, dict)

compiled = functools.lru_cache(maxsize=512)(lambda code: compile(code, "value", "eval"))


class Caller:
    def __init__(self, adapter: Adapter, seconds: float, device_seconds: float) -> None:
        self.adapter = adapter
        self.seconds = seconds
        self.device_seconds = device_seconds
        self.resolve = functools.cache(adapter.resolve)
        self.scope = {"np": np, "base64": base64, "zlib": zlib, adapter.prefix: adapter.root}
        self.table: list[Any] = []
        self.built: dict[int, Any] = {}
        self.device: str | None = None
        #: Whether each API has drawn random numbers, in its first call that returned.
        self.draws: dict[str, bool] = {}
        self.first: Any = None
        self.first_is_tensor = False

    def value(self, data: Any) -> Any:
        if type(data) is list:
            return [self.value(item) if type(item) in NESTED else item for item in data]
        if type(data) is not dict:
            return data
        ((tag, body),) = data.items()
        if tag == "tuple":
            return tuple(self.value(body))
        if tag == "code":
            return eval(compiled(body), self.scope)
        dtype, shape, elements, requires_grad = self.table[body]
        if body not in self.built:
            if type(elements) is str:
                elements = np.frombuffer(binascii.a2b_base64(elements), "<f8")
            self.built[body] = self.adapter.tensor(dtype, shape, elements)
        return self.adapter.copy(self.built[body], requires_grad, self.device)

    def arguments(self, data: list[Any]) -> tuple[list[Any], Json]:
        args, options = data
        return self.value(args), options and {name: self.value(item) for name, item in options.items()}

    def reply(self, call: Json, is_first: bool) -> Json:
        try:
            function = self.resolve(call["api"])
            args, options = self.arguments(call["args"])
            init = self.arguments(call["init"]) if "init" in call else None
        except Exception:
            return {"unbuilt": None}
        try:
            self.adapter.seed(self.draws.get(call["api"], True))
            if init:
                function = function(*init[0], **init[1])
            if self.device:
                function = self.adapter.on_device(function, self.device)
            if "backward" in call:
                function = self.adapter.with_backward(function)
            if call["api"] in self.draws:
                result = function(*args, **options)
            else:
                with self.adapter.draws() as drawn:
                    result = function(*args, **options)
                self.draws[call["api"]] = any(drawn)
        except BaseException as error:
            return {"raised": {"name": type(error).__name__, "message": str(error)[:500]}}
        if isinstance(result, (tuple, list)) and result:
            result = result[0]
        if is_first:
            self.first = result
        facts: Json = {"dtype": type(result).__name__}
        with contextlib.suppress(Exception):
            described = self.adapter.describe(result)
            facts = described or facts
            if is_first:
                self.first_is_tensor = bool(described)
            elif described and self.device and self.adapter.device_of(result) != self.device:
                facts["is_elsewhere"] = True
            elif "tolerance" in call:
                are_tensors = self.first_is_tensor and bool(described)
                facts["agrees"] = self.agree(self.first, result, are_tensors, call["tolerance"])
        return {"returned": facts}

    def agree(self, want: Any, got: Any, are_tensors: bool, tolerance: float) -> bool | None:
        if not are_tensors:
            are_scalars = isinstance(want, (bool, int, float, str)) and type(want) is type(got)
            return bool(want == got or (want != want and got != got)) if are_scalars else None
        shape = want.shape
        if shape != got.shape:
            return False
        if min(shape, default=0) < 0 or math.prod(shape) > MOST_COMPARED:
            return None
        a, b = self.adapter.array(want), self.adapter.array(got)
        if a.tobytes() == b.tobytes() and a.dtype == b.dtype:
            return True
        if a.dtype.kind not in "fc" or b.dtype.kind not in "fc":
            return bool(np.array_equal(a, b))
        return not mismatches(b, a, tolerance, 0).size

    def run(self, case: str, emit: Callable[[str, Any], None]) -> None:
        self.table, calls = json.loads(case)
        self.built.clear()
        self.first, self.first_is_tensor = None, False
        for at, call in enumerate(calls):
            accelerator = call.get("device", "cpu") != "cpu"
            if "device" in call:
                cap_memory(None if accelerator else HEADROOM_BYTES)
            # Its default action ends the process, even inside native code.
            signal.setitimer(signal.ITIMER_PROF, self.device_seconds if accelerator else self.seconds)
            started = time.perf_counter()
            self.device = call.get("device")
            if self.device:
                with self.adapter.placement(self.device):
                    reply = self.reply(call, at == 0)
            else:
                reply = self.reply(call, at == 0)
            if accelerator:
                self.adapter.wait(call["device"])
            # Whatever changes a global setting returns no tensor.
            if at == len(calls) - 1 or "shape" not in reply.get("returned", ()):
                self.adapter.reset()
            emit("reply", [reply, time.perf_counter() - started])


def cap_memory(headroom: int | None = HEADROOM_BYTES) -> None:
    """`None` lifts the cap, for a device's libraries, which map gigabytes as they load."""
    with contextlib.suppress(OSError, ValueError), open("/proc/self/statm") as sizes:
        data_bytes = int(sizes.read().split()[5]) * resource.getpagesize()
        _, most = resource.getrlimit(resource.RLIMIT_DATA)
        resource.setrlimit(resource.RLIMIT_DATA, (data_bytes + headroom if headroom else most, most))


def run(job: Json, adapter: Adapter, emit: Callable[[str, Any], None]) -> None:
    warnings.simplefilter("ignore")
    np.seterr(all="ignore")
    device = job["device"] if job["device_share"] else None
    # Starts the framework's threads and the device outside any call's time.
    adapter.copy(adapter.tensor("float32", [1], [1.0]), False, device) + 1
    if device:
        adapter.limit_memory(device, job["device_share"])
        adapter.warm_device(device)
    cap_memory()
    caller = Caller(adapter, job["seconds"], job["device_seconds"])
    end = time.monotonic() + job["stop_after"]
    for case in job["cases"]:
        if time.monotonic() > end:
            emit("done", None)
            break
        caller.run(case, emit)
    signal.setitimer(signal.ITIMER_PROF, 0)
