"""Hand in a PyTorch or TensorFlow reproducer, and get its family of bugs back.

A report is a script or Markdown as text, an issue as a mapping, or a file as a `Path`. It runs in a
sandboxed process of its own. Bad input raises `ValueError`, and a failure to run `RuntimeError`.
"""

from __future__ import annotations

import ast
import contextlib
import json
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Union, cast

from . import _native
from .results import Case, Hunt, Neighbour, Sibling

__all__ = ["Case", "Hunt", "Neighbour", "Report", "Sibling", "extract", "hunt", "similar"]

Report = Union[str, Mapping[str, object], "PathLike[str]"]


def extract(report: Report) -> Case:
    """The report's runnable script and culprit, or the reason to skip it. Nothing is run."""
    with _as_file(report) as path:
        return cast(Case, json.loads(_native.extract(path)))


def similar(
    api: str,
    *,
    on: str | None = None,
    python: str | PathLike[str] | None = None,
    top: int | None = None,
    only: Sequence[str] = (),
    config: str | PathLike[str] | None = None,
) -> list[Neighbour]:
    """The APIs most like `api`, the best first. The options are those of `hunt`."""
    target = {"on": on, "python": python, "only": _listed(only), "devices": [], "config": config}
    return cast("list[Neighbour]", json.loads(_native.similar(api, top, target)))


def hunt(
    report: Report,
    *,
    on: str | None = None,
    python: str | PathLike[str] | None = None,
    only: Sequence[str] = (),
    devices: Sequence[str] = (),
    state: str | PathLike[str] | None = None,
    config: str | PathLike[str] | None = None,
) -> Hunt:
    """Reproduce the report, and try its siblings.

    `on` names a release as pip would, and `python` an interpreter that has one. `only` holds globs of
    the APIs to index. The findings are stored if a `state` folder is given.
    """
    target = {
        "on": on,
        "python": python,
        "only": _listed(only),
        "devices": _listed(devices),
        "config": config,
    }
    with _as_file(report) as path:
        return cast(Hunt, json.loads(_native.hunt(path, state, target)))


def _listed(names: Sequence[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


@contextlib.contextmanager
def _as_file(report: Report) -> Iterator[Path]:
    if isinstance(report, PathLike):
        yield Path(report)
        return
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "report.json")
        issue = _as_issue(report) if isinstance(report, str) else report
        path.write_text(json.dumps({"url": "python", **issue}))
        yield path


def _as_issue(text: str) -> Mapping[str, object]:
    with contextlib.suppress(SyntaxError, ValueError):
        ast.parse(text)
        return {"body": f"``````python\n{text}\n``````"}
    first = text.lstrip().partition("\n")[0]
    return {"title": first[2:].strip() if first.startswith("# ") else "", "body": text}
