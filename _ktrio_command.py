"""Starts the `ktrio` command. It is outside the package, so that it runs before any import.

Importing is most of a short command's time. These settings shorten it, and since they hold for
the whole process, a library must not make them.
"""

import gc
import sys


def main() -> int:
    # httpx would load its own command, with click, rich and pygments, if those are installed.
    sys.modules["httpx._main"] = None  # type: ignore[assignment]
    # What imports make is no garbage, so the collector need not look at it, now or at the exit.
    gc.disable()
    from ktrio import _cli

    gc.freeze()
    gc.enable()
    return _cli.main()


if __name__ == "__main__":
    sys.exit(main())
