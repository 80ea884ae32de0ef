"""The `kinfuzz` command."""

import signal
import sys

from . import _native


def main() -> int:
    # kinfuzz cleans up after a Ctrl-C itself.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    return _native.main(["kinfuzz", *sys.argv[1:]])


if __name__ == "__main__":
    sys.exit(main())
