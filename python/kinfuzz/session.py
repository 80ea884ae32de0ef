"""A release that stays warm between calls."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import cast

from . import _native
from .inputs import Place, Report, as_file, listed
from .results import Answer, Campaign, Hunt, Neighbour, Verified

STATE = ".kinfuzz"


class Session:
    """Keeps a release imported, its compiler started and its index loaded, until it is closed.

    `on` names a release as pip would, and `python` an interpreter that has one. `only` holds globs of the
    APIs to index, and `packages` what scripts may import beside the release.
    """

    def __init__(
        self,
        on: str | None = None,
        *,
        python: Place | None = None,
        only: Sequence[str] = (),
        devices: Sequence[str] = (),
        packages: Sequence[str] = (),
        config: Place | None = None,
    ) -> None:
        lists = {"only": listed(only), "devices": listed(devices), "packages": listed(packages)}
        self._open: _native.Open | None = _native.Open(
            {"on": on, "python": python, "config": config, **lists}
        )

    def __enter__(self) -> Session:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._open = None

    def _release(self) -> _native.Open:
        if self._open is None:
            raise ValueError("the session is closed")
        return self._open

    def similar(self, api: str, *, top: int | None = None) -> list[Neighbour]:
        """The APIs most like `api`, the best first."""
        return cast("list[Neighbour]", json.loads(self._release().similar(api, top)))

    def hunt(self, report: Report, *, state: Place | None = None) -> Hunt:
        """Reproduce the report, and try its siblings. The findings are stored if a `state` is given."""
        with as_file(report) as path:
            return cast(Hunt, json.loads(self._release().hunt(path, state)))

    def triage(
        self, report: Report, *, earlier: Sequence[Session] = (), state: Place | None = None
    ) -> Answer:
        """The report's standing on this release, against the `earlier` ones, which go from the oldest.

        With a `state`, its bug is stored there, and its duplicates are looked for.
        """
        with as_file(report) as path:
            others = [session._release() for session in earlier]
            return cast(Answer, json.loads(self._release().triage(path, others, state)))

    def verify(
        self, finding: str, *, earlier: Sequence[Session] = (), state: Place = STATE
    ) -> list[Verified]:
        """Run a stored finding again. Gives a row for each of its APIs."""
        others = [session._release() for session in earlier]
        return cast("list[Verified]", json.loads(self._release().verify(finding, others, state)))

    def fuzz(self, *, seconds: float = 1200, seed: int = 0, state: Place = STATE) -> Campaign:
        """Run a campaign, or go on with the one that `state` has."""
        return cast(Campaign, json.loads(self._release().fuzz(seconds, seed, state)))
