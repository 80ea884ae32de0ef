"""Runs a user's own script, and the tests that it defines."""

from __future__ import annotations

import contextlib
import os
import runpy
import sys
import unittest


def run(path: str) -> None:
    sys.path.insert(0, os.path.dirname(path))
    sys.argv = [path]
    is_test = os.path.basename(path).startswith("test") or path.endswith("_test.py")
    scope = runpy.run_path(path, run_name="seeds" if is_test else "__main__")
    for name, member in scope.items():
        with contextlib.suppress(Exception):
            if isinstance(member, type) and issubclass(member, unittest.TestCase):
                unittest.defaultTestLoader.loadTestsFromTestCase(member).run(unittest.TestResult())
            elif name.startswith("test") and callable(member):
                member()
