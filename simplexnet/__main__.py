"""The `simplexnet` process, also as `python -m simplexnet`."""

import atexit
import gc


def start() -> None:
    """Run the command line in a process of its own."""
    # Imports and tracing make millions of lasting objects, and searching them for cycles is a fifth of a command.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    from simplexnet.cli.main import main

    main()


if __name__ == "__main__":
    start()
