"""The results, with the fields of the command line's JSON."""

from __future__ import annotations

from typing import Any, Literal, TypedDict


class Case(TypedDict):
    number: int | None
    source: str
    title: str
    action: Literal["run", "skip"]
    reason: str | None
    detail: str | None
    framework: Literal["torch", "tensorflow"] | None
    api: str | None
    code: str | None
    claim: str | None
    settings: dict[str, str] | None
    edits: list[str]


class Neighbour(TypedDict):
    api: str
    aliases: list[str]
    private: bool
    score: float
    signals: dict[str, float]
    same_operator: bool
    of: list[str]
    shared_functions: list[str]


class Sibling(TypedDict):
    api: str
    aliases: list[str]
    private: bool
    similarity: float
    verdict: Literal["affected", "unaffected", "inconclusive"]
    detail: str
    set_aside: str | None
    reproducer: str | None


class Hunt(TypedDict):
    number: int | None
    source: str
    title: str
    framework: Literal["torch", "tensorflow"] | None
    status: Literal["skipped", "reproduced", "not_reproduced", "inconclusive"]
    reason: str | None
    detail: str | None
    recurs: bool | None
    edits: list[str]
    stage: str | None
    stage_pass: str | None
    output: str | None
    api: str | None
    aliases: list[str]
    kind: Literal["status", "value", "performance"] | None
    witness: str | None
    expected: str | None
    set_aside: str | None
    reproducer: str | None
    siblings: list[Sibling]
    findings: list[str]
    tests: int
    tests_objected: int
    seconds: float
    verdict_seconds: float


class OnRelease(TypedDict):
    release: str
    commit: str | None
    state: Literal["fails", "passes", "unknown"]
    detail: str


class Duplicate(TypedDict):
    number: int | None
    source: str
    why: str


class Answer(TypedDict):
    number: int | None
    source: str
    title: str
    standing: Literal["live", "regression", "fixed", "not_a_bug", "unknown"]
    reason: str
    recurs: bool | None
    api: str | None
    stage: str | None
    stage_pass: str | None
    first_bad: str | None
    first_fixed: str | None
    releases: list[OnRelease]
    duplicates: list[Duplicate]
    reproducer: str | None
    findings: list[str]
    comment: str
    seconds: float


class Verified(TypedDict):
    finding: str
    api: str
    aliases: list[str]
    verdict: Literal["fixed", "still_failing", "new", "not_reproduced", "inconclusive"]
    first_bad: str | None
    first_fixed: str | None
    releases: list[dict[str, str]]


class _Optional(TypedDict, total=False):
    other_ids: list[str]
    decision: dict[str, str | None]


class Finding(_Optional):
    id: str
    framework: Literal["torch", "tensorflow"]
    witness: str
    symptom: str | dict[str, Any]
    expected: str
    severity: Literal["critical", "high", "medium", "low", "set_aside"]
    standing: Literal["live", "regression", "fixed", "known", "duplicate", "dismissed", "set_aside"]
    reports: list[str]
    affected: list[dict[str, Any]]


class Campaign(TypedDict):
    findings: list[Finding]
    summary: dict[str, Any]
