"""Records framework calls as data while a script runs."""

from __future__ import annotations

import contextlib
import functools
import inspect
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any, cast

from . import values
from .adapter import Adapter, Json

#: After this many calls from one place, a script's loop is looked at ever more rarely, and any other no more.
MOST_LOOKS = 200
#: The longest chain of earlier calls that one argument may stand for.
MOST_DEPTH = 3


class Recorder:
    def __init__(self, adapter: Adapter, orders: Json, emit: Callable[[str, Any], None]) -> None:
        self.adapter, self.emit = adapter, emit
        self.quota: int = orders["quota"]
        self.forms: dict[str, str] = dict(orders["apis"])
        self.targets: dict[str, Any] = {}
        self.names: dict[int, str] = {}
        self.twins: list[Any] = []
        for name in self.forms:
            with contextlib.suppress(Exception):
                target = self.targets[name] = adapter.resolve(name)
                # A twin that is an API in its own right keeps its own name.
                self.names[id(getattr(target, "__func__", target))] = name
                for twin in adapter.twins(name, target):
                    self.names.setdefault(id(twin), name)
                    self.twins.append(twin)
        # Both hold on to the object, so that its id is not reused.
        self.modules: dict[int, tuple[Any, str, list[Json]]] = {}
        self.made: dict[int, tuple[Any, Json, int]] = {}
        self.looks: Counter[Any] = Counter()
        self.outlines: dict[Any, set[str]] = {}
        self.depth = 0
        self.busy = False

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        was, self.busy = self.busy, True
        try:
            yield
        finally:
            self.busy = was

    def site(self, site: int | None, target: Any) -> Any:
        """What an instrumented script calls in place of `target`."""
        receiver: tuple[Any, ...] = ()
        name = self.names.get(id(target)) or self.adapter.operator_name(target)
        if id(target) in self.modules:
            _, name, init = self.modules[id(target)]
            return lambda *args, **kwargs: self.call(site, name, target, args, kwargs, init)
        if name is None and type(target).__name__ in ("method", "builtin_function_or_method"):
            owner = target.__self__
            plain = getattr(target, "__func__", None) or getattr(type(owner), target.__name__, None)
            name = self.names.get(id(plain))
            receiver = (owner,) if self.forms.get(name or "") == "method" else ()
        if name is None:
            return target

        def recorded(*args: Any, **kwargs: Any) -> Any:
            if self.forms.get(name) == "module":
                return self.construct(site, name, target, args, kwargs)
            unbound = (lambda _, *rest, **named: target(*rest, **named)) if receiver else target
            return self.call(site, name, unbound, receiver + args, kwargs)

        return recorded

    def construct(self, site: int | None, name: str, build: Any, args: Any, kwargs: Json) -> Any:
        init = [{**arg, "init": True} for arg in self.arguments(args, kwargs)]
        if site is not None:
            self.emit("enter", {"site": site, "call": {"api": name, "form": "module", "args": init}})
        module = build(*args, **kwargs)
        if site is not None:
            self.emit("leave", True)
        if len(self.modules) > 4096:
            self.modules.clear()
        self.modules[id(module)] = (module, name, init)
        return module

    def call(
        self,
        site: int | None,
        name: str,
        target: Any,
        args: Any,
        kwargs: Json,
        init: list[Json] | None = None,
    ) -> Any:
        self.looks[site, name] += 1
        looks = self.looks[site, name]
        if self.busy or (looks > MOST_LOOKS and (site is None or looks % (1 << looks.bit_length() - 5))):
            return target(*args, **kwargs)
        call = None
        self.depth = 0
        outlines = self.outlines.setdefault((site, name), set())
        if len(outlines) < self.quota:
            given = (init or []) + self.arguments(args, kwargs)
            outline = repr([outline_of(arg["value"], site is not None) for arg in given])
            if outline not in outlines:
                outlines.add(outline)
                call = {"api": name, "form": self.forms.get(name, "function"), "args": given}
        depth = self.depth + 1
        if call is None and site is None:
            return target(*args, **kwargs)
        self.emit("enter", {"site": site, "call": call})
        try:
            result = target(*args, **kwargs)
        except BaseException:
            self.emit("leave", False)
            raise
        self.emit("leave", True)
        if call and depth <= MOST_DEPTH and len(self.made) < 20_000:
            self.made[id(result)] = (result, {"made": [call, None]}, depth)
            for index, item in enumerate(result[:8] if isinstance(result, (list, tuple)) else ()):
                self.made[id(item)] = (item, {"made": [call, index]}, depth)
        return result

    def arguments(self, args: Any, kwargs: Json) -> list[Json]:
        with self.paused():
            given = [{"value": values.encode(arg, self.other)} for arg in args]
            for name, arg in kwargs.items():
                given.append({"name": name, "value": values.encode(arg, self.other), "pass": "keyword"})
        return given

    def other(self, value: Any) -> Json:
        with contextlib.suppress(Exception):
            if encoded := self.adapter.encode(value):
                return encoded
        if id(value) in self.names:
            return {"constant": self.names[id(value)]}
        if id(value) in self.made:
            _, made, depth = self.made[id(value)]
            self.depth = max(self.depth, depth)
            return made
        if id(value) in self.modules:
            _, name, init = self.modules[id(value)]
            return {"made": [{"api": name, "args": [{**arg, "init": False} for arg in init]}, None]}
        return {"opaque": type(value).__name__}

    def watch_everything(self) -> None:
        """Replace every API by a recording one, inside the framework too."""
        wrappers = {id(twin): self.wrapper(self.names[id(twin)], twin) for twin in self.twins}
        for name, target in self.targets.items():
            with contextlib.suppress(AttributeError, TypeError, ValueError):
                if self.forms[name] == "module":
                    self.watch_module(name, target)
                elif self.forms[name] == "method":
                    owner, _, method = name.rpartition(".")
                    setattr(self.adapter.resolve(owner), method, self.wrapper(name, target))
                elif not isinstance(target, type):
                    wrappers[id(target)] = self.wrapper(name, target)
        for cls in self.adapter.operator_types():
            self.watch_operators(cls)
        self.names.update({id(new): self.names[old] for old, new in wrappers.items() if old in self.names})
        for name, module in list(sys.modules.items()):
            if name.partition(".")[0] in self.adapter.packages:
                space = dict_of(module)
                space.update({key: wrappers[id(v)] for key, v in space.items() if id(v) in wrappers})

    def wrapper(self, name: str, target: Any) -> Any:
        @functools.wraps(target)
        def recorded(*args: Any, **kwargs: Any) -> Any:
            return self.call(None, name, target, args, kwargs)

        return recorded

    def watch_operators(self, cls: Any) -> None:
        run = cls.__call__

        def call(operator: Any, /, *args: Any, **kwargs: Any) -> Any:
            name = self.adapter.operator_name(operator)
            if name not in self.forms:
                return run(operator, *args, **kwargs)
            return self.call(None, name, functools.partial(run, operator), args, kwargs)

        cls.__call__ = call

    def watch_module(self, name: str, cls: Any) -> None:
        initialise, run = cls.__init__, cls.__call__

        @functools.wraps(initialise)
        def constructor(module: Any, *args: Any, **kwargs: Any) -> None:
            def build(*args: Any, **kwargs: Any) -> Any:
                initialise(module, *args, **kwargs)
                return module

            if type(module) is cls:
                self.construct(None, name, build, args, kwargs)
            else:
                build(*args, **kwargs)

        @functools.wraps(run)
        def forward(module: Any, *args: Any, **kwargs: Any) -> Any:
            _, built_as, init = self.modules.get(id(module), (None, None, None))
            if built_as != name:
                return run(module, *args, **kwargs)
            return self.call(None, name, functools.partial(run, module), args, kwargs, init)

        # Keras reads a constructor's parameters without following `__wrapped__`.
        vars(constructor)["__signature__"] = inspect.signature(initialise)
        cls.__init__, cls.__call__ = constructor, forward


def dict_of(module: Any) -> Json:
    """A module's own names. Plain attribute access would wake a lazy module."""
    return cast(Json, object.__getattribute__(module, "__dict__")) if isinstance(module, ModuleType) else {}


def outline_of(value: Any, with_oddities: bool) -> Any:
    """An encoded value without its tensors' elements, or with only the odd sorts among them."""
    if isinstance(value, dict):
        outline = {key: outline_of(part, with_oddities) for key, part in value.items() if key != "values"}
        return [outline, sorted(set(map(oddity, value.get("values", ()))))] if with_oddities else outline
    return [outline_of(part, with_oddities) for part in value] if isinstance(value, list) else value


def oddity(element: Any) -> str:
    if isinstance(element, float):
        return "zero" if element == 0 else "large" if abs(element) > 10 else ""
    return element.get("float", "") if isinstance(element, dict) else ""
