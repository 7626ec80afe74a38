"""Run GIL-free kernels side by side."""

import functools
import os
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from numba import config

Result = TypeVar("Result")

# The usable cores, unless NUMBA_NUM_THREADS says otherwise.
THREADS: int = config.NUMBA_NUM_THREADS


@functools.cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One pool a process, since a forked child inherits no threads."""
    return ThreadPoolExecutor(THREADS, thread_name_prefix="simplexnet")


def run_blocks(work: Callable[[int, int], Result], count: int, block: int) -> list[Result]:
    """`[work(start, stop), ...]` over `range(count)` cut into blocks, on every core.

    The calling thread works too, so calls may nest, and Ctrl-C is seen after its current block.
    """
    if count <= block:
        return [work(0, count)]
    starts = range(0, count, block)
    waiting = iter(starts)
    results: dict[int, Result] = {}

    def drain() -> None:
        try:
            for start in waiting:
                results[start] = work(start, min(start + block, count))
        finally:
            list(waiting)  # After an error, leave nothing for the other threads to start.

    others = [_pool(os.getpid()).submit(drain) for _ in range(min(THREADS, len(starts)) - 1)]
    try:
        drain()
    finally:
        for other in others:
            if not other.cancel():
                other.result()
    return [results[start] for start in starts]


def interruptible(work: Callable[[], Result]) -> Result:
    """`work()`, for a long call into a library that releases the GIL. Ctrl-C ends the wait, though not the call."""
    outcome: Future[Result] = Future()

    def run() -> None:
        try:
            outcome.set_result(work())
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()  # A pool's thread would hold up the interpreter's exit.
    return outcome.result()
