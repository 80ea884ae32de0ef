"""Describes an interpreter without importing any framework."""

from __future__ import annotations

import importlib.metadata
import importlib.util
import json
import os
import pkgutil
import site
import sys


def main() -> None:
    folders = {}
    for module in ("torch", "tensorflow", "torchgen", "functorch", "keras"):
        spec = importlib.util.find_spec(module)
        if spec and spec.origin and spec.submodule_search_locations:
            folders[module] = os.path.dirname(spec.origin)
    versions = {}
    for folder in filter(os.path.isdir, sys.path):
        for entry in os.listdir(folder):
            if entry.startswith(("torch", "tensorflow", "tf_")) and entry.endswith("-info"):
                found = importlib.metadata.Distribution.at(os.path.join(folder, entry))
                versions[found.metadata["Name"]] = found.version
    description = {
        "executable": sys.executable,
        "prefixes": [sys.prefix, sys.base_prefix],
        "user_base": site.getuserbase(),
        "path": [path for path in sys.path if os.path.exists(path)],
        "folders": folders,
        "versions": versions,
        "packages": [module.name for module in pkgutil.iter_modules()],
    }
    print(json.dumps(description))
