"""Entry point: `probe`, or `serve FRAMEWORK [PLUGIN...]`."""

import gc
import importlib
import os
import sys


def main() -> None:
    if sys.argv[1] == "probe":
        from . import probe

        probe.main()
        return

    from . import plugins, server

    control = server.take_control()
    # An import makes millions of objects, and hardly any garbage.
    gc.disable()
    adapter = importlib.import_module(f"{__package__}.{sys.argv[2]}_adapter").ADAPTER
    plugins.load([] if "KINFUZZ_STOCK" in os.environ else sys.argv[3:], adapter)
    if "KINFUZZ_PRELOAD" in os.environ:
        adapter.preload()
    if "KINFUZZ_COMPILE" in os.environ:
        adapter.warm_compiler()
    server.serve(control, adapter)


main()
