"""Records a program: the calls that the framework is asked to make, and which result feeds which."""

from __future__ import annotations

import contextlib
import dis
import os
import sys
from collections.abc import Callable, Iterator
from typing import Any

from . import values
from .adapter import Adapter, Json
from .recorder import Recorder

MOST_STEPS = 300
MOST_FUNCTION_CALLS = 16


def leaves(value: Any) -> list[Any]:
    items = list(value.values()) if isinstance(value, dict) else value
    return [leaf for item in items for leaf in leaves(item)] if isinstance(items, (list, tuple)) else [value]


def is_operator() -> bool:
    """Whether the script's current instruction is an operator or an index, and not a call."""
    frame: Any = sys._getframe()
    while frame and os.path.basename(frame.f_code.co_filename) not in ("case.py", "script.py"):
        frame = frame.f_back
    name = dis.opname[frame.f_code.co_code[frame.f_lasti]] if frame else ""
    return name.startswith(("BINARY", "UNARY", "INPLACE", "COMPARE", "STORE_SUBSCR"))


class ProgramRecorder(Recorder):
    def __init__(self, adapter: Adapter, orders: Json, emit: Callable[[str, Any], None]) -> None:
        super().__init__(adapter, orders, emit)
        self.busy = True
        self.function_calls = 0
        self.defaults = adapter.switches()
        self.start()

    def start(self) -> None:
        # It holds on to each tensor, so that its id is not reused.
        self.slots: dict[int, tuple[Any, int]] = {}
        self.storages: dict[int, int] = {}
        self.variable: set[int] = set()
        self.steps = 0
        self.scope = self.adapter.scope()

    @contextlib.contextmanager
    def recording(self) -> Iterator[None]:
        self.busy = False
        try:
            with self.adapter.dispatched(self):
                yield
        finally:
            self.busy = True

    def record(self, function: Any, args: Any, options: Json, asked: Json | None) -> Any:
        """Calls a function that the script has `asked` to have compiled, or for `None` converted."""
        self.function_calls += 1
        if self.function_calls > MOST_FUNCTION_CALLS:
            return function(*args, **options)
        self.start()
        given = leaves([args, options])
        self.variable.update(map(id, given))
        changed = {
            name: it for name, it in self.adapter.switches().items() if it != self.defaults.get(name, it)
        }
        transform = {
            "converts": asked is None,
            "options": self.named(asked or {}),
            "switches": self.named(changed),
        }
        # A compiler takes 0 and 1 as they are.
        numbers = [self.encoded(it) for it in given if type(it) is float or (type(it) is int and it > 1)]
        self.emit("function", {"numbers": numbers, "transform": {**transform, "scope": self.scope}})
        with self.recording():
            result = function(*args, **options)
        self.emit("returned", [self.slots[id(it)][1] for it in leaves(result) if id(it) in self.slots])
        return result

    def encoded(self, value: Any) -> Any:
        return values.encode(value, self.other)

    def named(self, items: Json) -> list[Any]:
        return [[name, self.encoded(item)] for name, item in items.items() if item is not None]

    def slot(self, tensor: Any) -> int:
        return self.slots.setdefault(id(tensor), (tensor, len(self.slots)))[1]

    def other(self, value: Any) -> Json:
        if isinstance(value, slice):
            parts = [{"value": self.encoded(part)} for part in (value.start, value.stop, value.step)]
            return {"made": [{"api": "slice", "args": parts}, None]}
        encoded: Json = {"constant": "Ellipsis"} if value is ... else super().other(value)
        if "tensor" in encoded:
            is_constant = self.adapter.is_constant(value) and id(value) not in self.variable
            link: Json = {"slot": self.slot(value), "is_constant": is_constant}
            with contextlib.suppress(Exception):
                address, offset = self.adapter.storage(value)
                link["storage"] = [self.storages.setdefault(address, len(self.storages)), offset]
            encoded["tensor"]["link"] = link
        return encoded

    def site(self, site: int | None, target: Any) -> Any:
        # A twin run knows the script's compiled functions by who asks for them.
        return target if self.busy else super().site(site, target)

    def construct(self, site: int | None, name: str, build: Any, args: Any, kwargs: Json) -> Any:
        """A module is no step: the operators that it runs are."""
        return build(*args, **kwargs)

    def call(
        self, site: int | None, name: str, target: Any, args: Any, kwargs: Json, init: Any = None
    ) -> Any:
        # What takes a function or an object is no step either.
        is_data = self.busy or "'opaque'" not in repr(self.outline(args, kwargs))
        return self.step(name, target, args, kwargs) if is_data else target(*args, **kwargs)

    def outline(self, args: Any, kwargs: Json) -> list[Any]:
        others = [it for it in leaves([args, kwargs]) if not self.adapter.is_tensor(it)]
        with self.paused():
            return [self.encoded(it) for it in others]

    def step(self, name: str, function: Any, args: Any, kwargs: Json) -> Any:
        if self.busy:
            return function(*args, **kwargs)
        self.steps += 1
        if self.steps > MOST_STEPS:
            if self.steps == MOST_STEPS + 1:
                self.emit("too_long", None)
            return function(*args, **kwargs)
        form = self.forms.get(name, "method" if ".Tensor." in name else "function")
        with self.paused():
            call = {"api": name, "form": form, "args": self.arguments(args, kwargs)}
            scope = self.adapter.scope()
            self.emit(
                "step",
                {"call": call, "scope": scope if scope != self.scope else None, "is_operator": is_operator()},
            )
            result = function(*args, **kwargs)
            items = list(enumerate(result)) if isinstance(result, (list, tuple)) else [(None, result)]
            made = [(at, item) for at, item in items if self.adapter.is_tensor(item)]
            self.variable.update(id(item) for _, item in made)
            writes = result is None and any(map(self.adapter.is_tensor, leaves([args, kwargs])))
            self.steps -= not (made or writes)
            self.emit("results", [[at, self.slot(item)] for at, item in made] if made or writes else None)
        return result
