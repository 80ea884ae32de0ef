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
from typing import Any

import numpy as np

from .adapter import Adapter, Json, Outline
from .channel import Channel
from .compare import mismatches

#: A larger result is an expanded view or a broken one, and is not read.
MOST_COMPARED = 1 << 18
#: Beyond this an allocation fails at once, where filling it would take seconds.
HEADROOM_BYTES = 256 << 20
NESTED = (list, dict)
#: The CPU timer is set again only after this share of a call's time, since that costs as much as a call.
TIMER_SLACK = 0.02

compiled = functools.lru_cache(maxsize=512)(lambda code: compile(code, "value", "eval"))
# Mutants of one call mostly differ in one place, and repeat the rest.
parsed = functools.lru_cache(maxsize=64)(json.loads)


@functools.lru_cache(maxsize=512)
def returned(outline: Outline, agrees: bool | None = None, is_elsewhere: bool = False) -> str:
    dtype, shape, strides = outline
    facts = {"dtype": str(dtype), "shape": shape, "strides": strides}
    return json.dumps({"returned": {**facts, "agrees": agrees, "is_elsewhere": is_elsewhere}})


class Caller:
    def __init__(self, adapter: Adapter, seconds: float, device_seconds: float) -> None:
        self.adapter = adapter
        self.seconds = seconds
        self.device_seconds = device_seconds
        self.resolve = functools.cache(adapter.resolve)
        self.scope = {"np": np, "base64": base64, "zlib": zlib, adapter.prefix: adapter.root}
        self.table: list[str] = []
        self.built = functools.lru_cache(maxsize=32)(self.build)
        self.timer_set = -math.inf
        self.device: str | None = None
        #: Whether each API has drawn random numbers, in its first call that returned.
        self.draws: dict[str, bool] = {}
        self.first: Any = None
        self.first_outline: Outline | None = None
        #: Whatever changes a global setting returns no tensor.
        self.gave_tensor = False

    def build(self, text: str) -> tuple[Any, bool]:
        dtype, shape, elements, requires_grad = json.loads(text)
        if type(elements) is str:
            elements = np.frombuffer(binascii.a2b_base64(elements), "<f8")
        return self.adapter.tensor(dtype, shape, elements), requires_grad

    def value(self, data: Any) -> Any:
        if type(data) is list:
            return [self.value(item) if type(item) in NESTED else item for item in data]
        if "tensor" in data:
            tensor, requires_grad = self.built(self.table[data["tensor"]])
            return self.adapter.copy(tensor, requires_grad, self.device)
        if "tuple" in data:
            return tuple(self.value(data["tuple"]))
        return eval(compiled(data["code"]), self.scope)

    def arguments(self, data: list[Any]) -> tuple[list[Any], Json]:
        args, options = data
        value = self.value
        return value(args), options and {k: value(v) if type(v) in NESTED else v for k, v in options.items()}

    def reply(self, call: Json, is_first: bool) -> str:
        adapter, api = self.adapter, call["api"]
        self.gave_tensor = False
        try:
            function = self.resolve(api)
            args, options = self.arguments(call["args"])
            init = self.arguments(call["init"]) if "init" in call else None
        except Exception:
            return '{"unbuilt": null}'
        try:
            adapter.seed(self.draws.get(api, True))
            if init:
                function = function(*init[0], **init[1])
            if self.device:
                function = adapter.on_device(function, self.device)
            if "backward" in call:
                function = adapter.with_backward(function)
            if api in self.draws:
                result = function(*args, **options)
            else:
                with adapter.draws() as drawn:
                    result = function(*args, **options)
                self.draws[api] = any(drawn)
        except BaseException as error:
            message = str(error)[:500].encode(errors="replace").decode()
            return json.dumps({"raised": {"name": type(error).__name__, "message": message}})
        if isinstance(result, (tuple, list)) and result:
            result = result[0]
        if is_first:
            self.first = result
        outline = None
        try:
            outline = adapter.outline(result)
            self.gave_tensor = bool(outline)
            shown = outline or (type(result).__name__, (), ())
            if is_first:
                self.first_outline = outline
            elif outline and self.device and adapter.device_of(result) != self.device:
                return returned(shown, None, True)
            elif "tolerance" in call:
                return returned(shown, self.agree(result, outline, call["tolerance"]))
            return returned(shown)
        except Exception:
            return returned(outline or (type(result).__name__, (), ()))

    def agree(self, got: Any, outline: Outline | None, tolerance: float) -> bool | None:
        want = self.first
        if not (outline and self.first_outline):
            are_scalars = isinstance(want, (bool, int, float, str)) and type(want) is type(got)
            return bool(want == got or (want != want and got != got)) if are_scalars else None
        shape = outline[1]
        if shape != self.first_outline[1]:
            return False
        if min(shape, default=0) < 0 or math.prod(shape) > MOST_COMPARED:
            return None
        a, b = self.adapter.array(want), self.adapter.array(got)
        if a.tobytes() == b.tobytes() and a.dtype == b.dtype:
            return True
        if a.dtype.kind not in "fc" or b.dtype.kind not in "fc":
            return bool(np.array_equal(a, b))
        return not mismatches(b, a, tolerance, 0).size

    def run(self, case: str, emit: Channel) -> None:
        text, *self.table = case.split("\t")
        calls = parsed(text)
        self.first = self.first_outline = None
        for call in calls:
            started = time.perf_counter()
            self.device = call.get("device")
            if self.device:
                reply = self.reply_on(self.device, call, call is calls[0])
            else:
                if started - self.timer_set > TIMER_SLACK * self.seconds:
                    # Its default action ends the process, even inside native code.
                    signal.setitimer(signal.ITIMER_PROF, self.seconds)
                    self.timer_set = started
                reply = self.reply(call, call is calls[0])
            if call is calls[-1] or not self.gave_tensor:
                self.adapter.reset()
            emit.line(f'{{"reply":[{reply},{time.perf_counter() - started:.6f}]}}')

    def reply_on(self, device: str, call: Json, is_first: bool) -> str:
        cap_memory(HEADROOM_BYTES if device == "cpu" else None)
        signal.setitimer(signal.ITIMER_PROF, self.seconds if device == "cpu" else self.device_seconds)
        self.timer_set = -math.inf
        with self.adapter.placement(device):
            reply = self.reply(call, is_first)
        if device != "cpu":
            self.adapter.wait(device)
        return reply


def cap_memory(headroom: int | None = HEADROOM_BYTES) -> None:
    """`None` lifts the cap, for a device's libraries, which map gigabytes as they load."""
    with contextlib.suppress(OSError, ValueError), open("/proc/self/statm") as sizes:
        data_bytes = int(sizes.read().split()[5]) * resource.getpagesize()
        _, most = resource.getrlimit(resource.RLIMIT_DATA)
        resource.setrlimit(resource.RLIMIT_DATA, (data_bytes + headroom if headroom else most, most))


def run(job: Json, adapter: Adapter, emit: Channel) -> None:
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
    with open("cases", encoding="utf-8", newline="\n") as cases:
        for case in cases:
            if time.monotonic() > end:
                emit("done", None)
                break
            caller.run(case.rstrip(), emit)
    signal.setitimer(signal.ITIMER_PROF, 0)
