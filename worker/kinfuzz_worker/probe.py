"""Describes an interpreter without importing any framework."""

from __future__ import annotations

import importlib.metadata
import importlib.util
import json
import os
import pkgutil
import site
import sys


def installed_in(folder: str) -> set[str]:
    """The entries of `folder` that belong to a distribution, by the records that its installer left."""
    entries = set(os.listdir(folder))
    names = set()
    for record in (entry for entry in entries if entry.endswith((".dist-info", ".egg-info"))):
        found = importlib.metadata.Distribution.at(os.path.join(folder, record))
        # An editable project's record lists all of its checkout, so only its packages count.
        files = found.read_text("RECORD") or ""
        names |= {record, *(line.split(",")[0].split("/")[0] for line in files.splitlines())}
        names |= {
            name + end for name in (found.read_text("top_level.txt") or "").split() for end in ("", ".py")
        }
    return {os.path.join(folder, name) for name in names & entries}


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
    prefixes = [sys.prefix, sys.base_prefix]
    own = tuple(os.path.join(prefix, lib, "") for prefix in prefixes for lib in ("lib", "lib64"))
    foreign = [path for path in sys.path[1:] if os.path.exists(path) and not path.startswith(own)]
    description = {
        "executable": sys.executable,
        "prefixes": prefixes,
        "user_base": site.getuserbase(),
        "foreign": foreign,
        "installed": [
            it for path in foreign for it in (installed_in(path) if os.path.isdir(path) else [path])
        ],
        "folders": folders,
        "versions": versions,
        "packages": [module.name for module in pkgutil.iter_modules()],
    }
    print(json.dumps(description))
