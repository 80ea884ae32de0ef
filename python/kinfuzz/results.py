"""The results, with the fields of the command line's JSON."""

from __future__ import annotations

from typing import Literal, TypedDict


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
