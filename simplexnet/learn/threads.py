"""Small torch jobs side by side, one to a core."""

import contextlib
import ctypes
import functools
from collections.abc import Callable, Iterator
from typing import Any

import torch

from simplexnet._base.threads import Result, run_blocks


def run_torch_blocks(work: Callable[[int, int], Result], count: int, block: int) -> list[Result]:
    """`run_blocks`, with torch's own threads held back so that the two pools do not fight for the cores."""

    def alone(start: int, stop: int) -> Result:
        with _serial_torch():
            return work(start, stop)

    return run_blocks(alone, count, block)


@functools.cache
def _runtime() -> Any:
    """Torch's extension, through which the OpenMP and MKL that it was built with are found."""
    return ctypes.CDLL(torch._C.__file__)


@contextlib.contextmanager
def _serial_torch() -> Iterator[None]:
    """Keep torch's operators on the calling thread.

    `torch.set_num_threads` would change the whole process. These two settings belong to one thread.
    """
    threads = torch.get_num_threads()  # Torch sets up a thread on first use, which must not come later.
    openmp, mkl = (getattr(_runtime(), name, int) for name in ("omp_set_num_threads", "MKL_Set_Num_Threads_Local"))
    openmp(1)
    before = mkl(1)
    try:
        yield
    finally:
        mkl(before)
        openmp(threads)
