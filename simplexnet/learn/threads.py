"""Small torch jobs side by side, one to a core."""

import functools
from collections.abc import Callable

import torch
from threadpoolctl import ThreadpoolController

from simplexnet._base.threads import Result, run_blocks


def run_torch_blocks(work: Callable[[int, int], Result], count: int, block: int) -> list[Result]:
    """`run_blocks`, with torch's own threads held back so that the two pools do not fight for the cores."""

    def alone(start: int, stop: int) -> Result:
        torch.get_num_threads()  # Torch sets up a thread on first use, which would undo the limit.
        # OpenMP's limit belongs to the calling thread, where `torch.set_num_threads` would change the process.
        with _openmp().limit(limits=1):
            return work(start, stop)

    return run_blocks(alone, count, block)


@functools.cache
def _openmp() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="openmp")
