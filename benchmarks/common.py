"""What every benchmark shares. A benchmark module has `run(size)`, which yields `Row`s."""

import importlib
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
SIZES = ("small", "usual", "large")  # large is ten times usual
LONG = 8  # seconds, beside which loading is nothing


class Row(NamedTuple):
    """One measurement. With a peer, smaller is better and the ratio is `theirs / ours`."""

    what: str
    ours: float
    unit: str = "s"
    peer: str = ""
    theirs: float | None = None
    note: str = ""

    @property
    def speedup(self):
        """The ratio, if this is a time beside a peer's."""
        return self.theirs / self.ours if self.theirs and self.unit.startswith(("s", "ms", "ns")) else None


def table(suite, size):
    """Run a suite, print its rows as they come, and return them."""
    print("| what | ours | peer | theirs | ratio | note |\n|---|---|---|---|---|---|")
    rows = []
    for row in importlib.import_module(f"benchmarks.bench_{suite}").run(size):
        versus = f"{row.theirs:.4g} {row.unit} | {row.theirs / row.ours:.3g}x" if row.theirs else " | "
        print(f"| {row.what} | {row.ours:.4g} {row.unit} | {row.peer} | {versus} | {row.note} |", flush=True)
        rows.append(row)
    return rows


def once(work):
    """The wall time of one call."""
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def seconds(work, repeats=5, budget=2.0):
    """The best wall time of `work()`, after a first call that loads its kernels. A long call is timed only once."""
    from numba.core.event import install_recorder

    with install_recorder("numba:compile") as compiled:
        first = once(work)
    times = [first] if first > LONG and not compiled.buffer else []
    while len(times) < repeats and sum(times) < budget:
        times.append(once(work))
    return min(times)


def command(*arguments):
    """Run the simplexnet command line in a new process."""
    program = Path(sys.executable).with_name("simplexnet")
    subprocess.run([program, *map(str, arguments)], check=True, capture_output=True)
