"""What every benchmark shares. A benchmark module has `run(size)`, which yields `Row`s."""

import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
SIZES = ("small", "usual", "large")  # large is ten times usual


class Row(NamedTuple):
    """One measurement. With a peer, smaller is better and the ratio is `theirs / ours`."""

    what: str
    ours: float
    unit: str = "s"
    peer: str = ""
    theirs: float | None = None
    note: str = ""


def seconds(work, repeats=5, budget=2.0):
    """The best wall time of `work()`, after a first call that loads its kernels."""
    work()
    times = []
    while len(times) < repeats and sum(times) < budget:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def command(*arguments):
    """Run the simplexnet command line in a new process."""
    program = Path(sys.executable).with_name("simplexnet")
    subprocess.run([program, *map(str, arguments)], check=True, capture_output=True)
