"""How a child reports to kinfuzz."""

from __future__ import annotations

import json
import os
import threading
from typing import Any

CHANNEL = 3


class Channel:
    """Events as JSON lines. Processes that the script forks stay silent."""

    def __init__(self) -> None:
        self.pid = os.getpid()
        self.lock = threading.RLock()
        self.file = os.fdopen(CHANNEL, "wb", closefd=False)
        self.encode = json.JSONEncoder(ensure_ascii=False, check_circular=False).encode

    def __call__(self, kind: str, body: Any) -> None:
        self.line(self.encode({kind: body}))

    def line(self, event: str) -> None:
        """An event that is JSON already."""
        if os.getpid() == self.pid:
            with self.lock:
                self.file.write(event.encode(errors="replace") + b"\n")
                self.file.flush()
