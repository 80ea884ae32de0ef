"""What callers hand in, in the forms that the native half takes."""

from __future__ import annotations

import ast
import contextlib
import json
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Union

Place = Union[str, "PathLike[str]"]
Report = Union[str, Mapping[str, object], "PathLike[str]"]


def listed(names: Sequence[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


@contextlib.contextmanager
def as_file(report: Report) -> Iterator[Path]:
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
