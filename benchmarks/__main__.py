"""Run benchmarks and print a Markdown table for each, then the worst ratios."""

import argparse
import itertools
import os
import pkgutil
import sys
import time
import traceback
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import benchmarks
from benchmarks.common import SIZES, table

modules = [module.name for module in pkgutil.iter_modules(benchmarks.__path__)]
suites = [name.removeprefix("bench_") for name in modules if name.startswith("bench_")]
parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
parser.add_argument("suites", nargs="*", default=suites, help=f"any of: {', '.join(suites)}")
parser.add_argument("--size", nargs="+", choices=SIZES, default=SIZES)
parser.add_argument("--threads", type=int, default=os.cpu_count(), help="for simplexnet and every peer")
options = parser.parse_args()

# Each library reads its variable when it is first imported.
for variable in ("NUMBA_NUM", "OMP_NUM", "OPENBLAS_NUM", "MKL_NUM", "IGL_NUM", "VTK_SMP_MAX"):
    os.environ[f"{variable}_THREADS"] = str(options.threads)

ratios, failed = {size: [] for size in options.size}, []
for size, suite in itertools.product(options.size, options.suites):
    print(f"\n### {suite}, {size}, threads: {options.threads}\n", flush=True)
    start = time.perf_counter()
    # In a process of its own, a suite's peak memory is its own, and no other's threads or heap disturb it.
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        result = process.submit(table, suite, size)
    if error := result.exception():
        traceback.print_exception(error)
        failed.append(f"{suite} ({size})")
    else:
        ratios[size] += [(r.speedup, f"{r.what} ({suite}), beside {r.peer}") for r in result.result() if r.speedup]
    print(f"\nThis took {time.perf_counter() - start:.0f} s.", flush=True)

for size, found in ratios.items():
    print(f"\n### The worst ratios, {size}\n")
    for ratio, what in sorted(found)[:10]:
        print(f"- {ratio:.3g}x: {what}")
sys.exit(f"These failed: {', '.join(failed)}" if failed else 0)
