"""Run benchmarks and print a Markdown table for each."""

import argparse
import importlib
import os
import pkgutil

import benchmarks
from benchmarks.common import SIZES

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

for suite in options.suites:
    for size in options.size:
        print(f"\n### {suite}, {size}, threads: {options.threads}\n")
        print("| what | ours | peer | theirs | ratio | note |\n|---|---|---|---|---|---|")
        for row in importlib.import_module(f"benchmarks.bench_{suite}").run(size):
            versus = f"{row.theirs:.4g} {row.unit} | {row.theirs / row.ours:.1f}x" if row.theirs else " | "
            print(f"| {row.what} | {row.ours:.4g} {row.unit} | {row.peer} | {versus} | {row.note} |", flush=True)
