"""Finds a release's APIs by walking its namespaces."""

from __future__ import annotations

import contextlib
import inspect
import sys
import warnings
from collections import deque
from collections.abc import Iterator
from typing import Any

from . import signatures
from .adapter import Adapter, Json, Signature


def entries(adapter: Adapter) -> Iterator[Json]:
    """One entry for each function, class and method, with every name that leads to it."""
    warnings.simplefilter("ignore")
    found: dict[int, tuple[Any, str, list[str]]] = {}
    for name, target in walk(adapter):
        is_module = isinstance(target, type) and adapter.forward_of(target)
        form = "module" if is_module else "function"
        found.setdefault(id(target), (target, form, []))[2].append(name)
    for key, (target, _, names) in list(found.items()):
        # TensorFlow wraps a function for weak tensors, and leaves the bare one under `compat.v1`.
        bare = id(vars(target).get("__wrapped__")) if inspect.isfunction(target) else key
        if bare != key and bare in found and all(".compat." in name for name in found[bare][2]):
            names.extend(found.pop(bare)[2])
    for cls, _, class_names in list(found.values()):
        if isinstance(cls, type):
            for method, target, form in methods(cls, f"{adapter.prefix}.Tensor" in class_names):
                key = id(getattr(target, "__func__", target))
                names = found.setdefault(key, (target, form, []))[2]
                if found[key][1] == form:
                    names.extend(f"{name}.{method}" for name in class_names)
    for target, form, names in found.values():
        entry: Json = {"names": names, "form": form}
        # An object that resists introspection is still listed.
        with contextlib.suppress(Exception):
            entry["defined_as"] = str(target.__name__)
            entry["builtin"] = not isinstance(target, type) and not inspect.isfunction(target)
            entry["doc"] = inspect.cleandoc(target.__doc__ or "")
            entry["signatures"] = signatures_of(adapter, names[0], target, form)
        yield entry
    yield from adapter.operators()


def walk(adapter: Adapter) -> Iterator[tuple[str, Any]]:
    pending: deque[tuple[str, Any, tuple[Any, ...]]] = deque()
    pending.append((adapter.prefix, adapter.root, (adapter.root,)))
    while pending:
        path, module, above = pending.popleft()
        for attribute in dir(module):
            name = f"{path}.{attribute}"
            with contextlib.suppress(Exception):
                target = getattr(module, attribute)
                if inspect.ismodule(target):
                    if target not in above and adapter.is_namespace(name, target):
                        pending.append((name, target, (*above, target)))
                elif not attribute.startswith("__") and is_api(adapter, target):
                    if is_mere_import(module, attribute, target):
                        continue
                    yield name, target


def is_mere_import(module: Any, attribute: str, target: Any) -> bool:
    """Whether `module` holds `target` only for its own use, as `torch.functional` holds `Tensor`."""
    is_exported = hasattr(module, "__path__") or attribute in getattr(module, "__all__", ())
    is_foreign = getattr(target, "__module__", None) != module.__name__
    # A function that a helper has wrapped names the helper's module, and has no other home.
    has_home = hasattr(sys.modules.get(target.__module__), target.__name__)
    return is_foreign and has_home and not is_exported and not inspect.isbuiltin(target)


def is_api(adapter: Adapter, target: Any) -> bool:
    if isinstance(target, type):
        if issubclass(target, BaseException):
            return False
    elif not inspect.isroutine(target):
        return False
    # Native functions may not know their module.
    home = getattr(target, "__module__", None)
    return inspect.isbuiltin(target) if home is None else home.split(".")[0] in adapter.packages


def methods(cls: type, is_tensor: bool) -> Iterator[tuple[str, Any, str]]:
    """A tensor's methods, and the public ones that another class defines in Python."""
    for name in dir(cls) if is_tensor else list(vars(cls)):
        with contextlib.suppress(Exception):
            target = getattr(cls, name)
            is_static = isinstance(inspect.getattr_static(cls, name), (staticmethod, classmethod))
            if is_tensor:
                wanted = inspect.isroutine(target) and not name.startswith("__")
            else:
                in_python = inspect.isfunction(target) or inspect.ismethod(target)
                wanted = in_python and not name.startswith("_") and name not in ("forward", "call")
            if wanted:
                yield name, target, "function" if is_static else "method"


def signatures_of(adapter: Adapter, name: str, target: Any, form: str) -> list[Signature]:
    found = adapter.signatures(name, target, form == "method")
    if not found:
        declared = signatures.declared(target, adapter)
        if declared is None:
            declared = signatures.documented(target, form)
        if declared is None and form == "module":
            # It hands `*args` to the constructor of a base class.
            inherited = (signatures.declared(base, adapter) for base in target.__mro__[1:])
            declared = next(filter(None, inherited), None)
        found = [] if declared is None else [declared]
    if form == "module":
        forward = (signatures.declared(adapter.forward_of(target), adapter) or [])[1:]
        init = [{**param, "init": True} for param in (found[0] if found else [])]
        return [init + forward]
    return found
