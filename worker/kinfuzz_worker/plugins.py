"""Imports a vendor's modules, and notes what they do to the framework's operators."""

from __future__ import annotations

import importlib
import json
import os

from .adapter import Adapter


def load(names: list[str], adapter: Adapter) -> None:
    before = adapter.cpu_kernels() if names else {}
    for name in names:
        importlib.import_module(name)
    after = adapter.cpu_kernels() if names else {}
    overridden = sorted(name for name in before if after.get(name) != before[name])
    operators = adapter.adopt(sorted(set(after) - set(before))) if names else {}
    with open(os.path.join(os.environ["HOME"], "plugins"), "w") as file:
        json.dump({"operators": operators, "overridden": overridden}, file)
