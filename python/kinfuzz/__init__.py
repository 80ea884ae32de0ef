"""Hand in a PyTorch or TensorFlow reproducer, and get its standing or its family of bugs back.

A report is a script or Markdown as text, an issue as a mapping, or a file as a `Path`. It runs in a
sandboxed process of its own. Bad input raises `ValueError`, and a failure to run `RuntimeError`.
"""

from __future__ import annotations

import contextlib
import json
from collections.abc import Iterator, Sequence
from typing import cast

from . import _native
from .inputs import Place, Report, as_file, listed
from .results import Answer, Campaign, Case, Finding, Hunt, Neighbour, Sibling, Verified
from .session import STATE, Session

__all__ = [
    "Answer",
    "Campaign",
    "Case",
    "Finding",
    "Hunt",
    "Neighbour",
    "Report",
    "Session",
    "Sibling",
    "Verified",
    "extract",
    "findings",
    "fuzz",
    "hunt",
    "similar",
    "triage",
    "verify",
]


def extract(report: Report) -> Case:
    """The report's runnable script and culprit, or the reason to skip it. Nothing is run."""
    with as_file(report) as path:
        return cast(Case, json.loads(_native.extract(path)))


def similar(
    api: str,
    *,
    on: str | None = None,
    python: Place | None = None,
    top: int | None = None,
    only: Sequence[str] = (),
    config: Place | None = None,
) -> list[Neighbour]:
    """`Session.similar`, on a session of its own."""
    with Session(on, python=python, only=only, config=config) as session:
        return session.similar(api, top=top)


def hunt(
    report: Report,
    *,
    on: str | None = None,
    python: Place | None = None,
    only: Sequence[str] = (),
    devices: Sequence[str] = (),
    state: Place | None = None,
    config: Place | None = None,
) -> Hunt:
    """`Session.hunt`, on a session of its own."""
    with Session(on, python=python, only=only, devices=devices, config=config) as session:
        return session.hunt(report, state=state)


def triage(
    report: Report,
    *,
    on: Sequence[str] = (),
    python: Place | None = None,
    devices: Sequence[str] = (),
    state: Place | None = None,
    config: Place | None = None,
) -> Answer:
    """`Session.triage`, on the releases `on`, the oldest first, and then on `python`'s."""
    with _sessions(on, python, devices, config) as (*earlier, newest):
        return newest.triage(report, earlier=earlier, state=state)


def verify(
    finding: str,
    *,
    on: Sequence[str] = (),
    python: Place | None = None,
    devices: Sequence[str] = (),
    state: Place = STATE,
    config: Place | None = None,
) -> list[Verified]:
    """`Session.verify`, on the releases that `triage` would take."""
    with _sessions(on, python, devices, config) as (*earlier, newest):
        return newest.verify(finding, earlier=earlier, state=state)


def fuzz(
    *,
    on: str | None = None,
    python: Place | None = None,
    seconds: float = 1200,
    seed: int = 0,
    only: Sequence[str] = (),
    devices: Sequence[str] = (),
    state: Place = STATE,
    config: Place | None = None,
) -> Campaign:
    """`Session.fuzz`, on a session of its own."""
    with Session(on, python=python, only=only, devices=devices, config=config) as session:
        return session.fuzz(seconds=seconds, seed=seed, state=state)


def findings(
    state: Place = STATE,
    *,
    standing: Sequence[str] = (),
    severity: Sequence[str] = (),
    api: Sequence[str] = (),
    stage: Sequence[str] = (),
    release: Sequence[str] = (),
) -> list[Finding]:
    """The stored findings, the gravest first. The filters are those of `kinfuzz findings`."""
    filters = {"standing": standing, "severity": severity, "api": api, "stage": stage, "release": release}
    selection = json.dumps({name: listed(wanted) for name, wanted in filters.items()})
    return cast("list[Finding]", json.loads(_native.findings(state, selection)))


@contextlib.contextmanager
def _sessions(
    on: Sequence[str], python: Place | None, devices: Sequence[str], config: Place | None
) -> Iterator[list[Session]]:
    with contextlib.ExitStack() as stack:
        opened = [stack.enter_context(Session(spec, devices=devices, config=config)) for spec in listed(on)]
        if python is not None or not opened:
            opened.append(stack.enter_context(Session(python=python, devices=devices, config=config)))
        yield opened
