"""Signatures from Python itself, from docstrings and from stubs."""

from __future__ import annotations

import ast
import contextlib
import inspect
import re
from typing import Any

from . import values
from .adapter import Adapter, Json, Signature

PASSING = {
    inspect.Parameter.POSITIONAL_ONLY: "position",
    inspect.Parameter.POSITIONAL_OR_KEYWORD: "either",
    inspect.Parameter.KEYWORD_ONLY: "keyword",
    inspect.Parameter.VAR_POSITIONAL: "rest",
}


def param(name: str, annotation: str, passing: str, optional: bool, default: Any = None) -> Json:
    return {
        "name": name,
        "type": annotation,
        "passing": passing,
        "optional": optional or passing == "rest",
        "default": default,
    }


def declared(target: Any, adapter: Adapter) -> Signature | None:
    """What `inspect` says, unless that is only `(*args, **kwargs)`."""
    try:
        is_class = isinstance(target, type)
        given = list(inspect.signature(target.__init__ if is_class else target).parameters.values())
    except (TypeError, ValueError):
        return None
    given = given[is_class:]
    if [each.kind for each in given] == [inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD]:
        return None
    found = []
    for each in given:
        if each.kind in PASSING:
            optional = each.default is not each.empty
            default = values.encode(each.default, adapter.encode) if optional else None
            annotation = "" if each.annotation is each.empty else str(each.annotation)
            found.append(param(each.name, annotation, PASSING[each.kind], optional, default))
    return found


def documented(target: Any, form: str) -> Signature | None:
    """The signature that opens the docstring."""
    opening = re.match(r"\s*[\w.]+(\(.*?\))\s*(->|\n|$)", target.__doc__ or "", re.DOTALL)
    with contextlib.suppress(SyntaxError):
        if opening:
            definition = ast.parse(f"def f{opening[1]}: ...".replace("\\", "")).body[0]
            assert isinstance(definition, ast.FunctionDef)
            receiver = [param("self", "Tensor", "position", False)] if form == "method" else []
            return receiver + from_syntax(definition.args)
    return None


def from_syntax(args: ast.arguments) -> Signature:
    leading = args.posonlyargs + args.args
    defaults: list[ast.expr | None] = [None] * (len(leading) - len(args.defaults))
    defaults += args.defaults
    listed = [(arg, "either", default) for arg, default in zip(leading, defaults)]
    listed += [(args.vararg, "rest", None)] if args.vararg else []
    listed += [(arg, "keyword", default) for arg, default in zip(args.kwonlyargs, args.kw_defaults)]
    found = []
    for arg, passing, default in listed:
        value = None
        with contextlib.suppress(ValueError, TypeError):
            value = values.encode(ast.literal_eval(default), lambda _: None) if default else None
        annotation = ast.unparse(arg.annotation) if arg.annotation else ""
        found.append(param(arg.arg, annotation, passing, default is not None, value))
    return found


def from_stub(path: str, owner: tuple[str, ...] = ()) -> dict[str, list[Signature]]:
    """The overloads of each function in a `.pyi` file, or of the methods of the `owner` classes."""
    found: dict[str, list[Signature]] = {}
    with contextlib.suppress(OSError, SyntaxError), open(path, encoding="utf-8") as file:
        nodes = ast.parse(file.read()).body
        if owner:
            classes = [node for node in nodes if isinstance(node, ast.ClassDef)]
            nodes = [member for node in classes if node.name in owner for member in node.body]
        for node in nodes:
            if isinstance(node, ast.FunctionDef):
                found.setdefault(node.name, []).append(from_syntax(node.args))
    return found
