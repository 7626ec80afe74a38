"""The default estimator's fit time and test score, beside those of another copy of the project, such as a release."""

import argparse
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import benchmarks

TABLES = ["586_fri_c3_1000_25", "294_satellite_image", "537_houses"]


def measure(checkout, names):
    """For each table the CPU seconds, the wall seconds and the score, with the package in `checkout`."""
    sys.path.insert(0, str(checkout))
    import simplexnet as sn
    from benchmarks.bench_tables import CLASSIFICATION, split

    assert Path(sn.__file__).is_relative_to(checkout), f"{checkout} holds no simplexnet"
    found = []
    for name in names:
        X, X_test, y, y_test = split(name)
        kind = sn.HNNClassifier if name in CLASSIFICATION else sn.HNNRegressor
        kind(n_members=1, max_epochs=1).fit(X[:100], y[:100])  # loads the kernels
        cpu, wall = time.process_time(), time.perf_counter()
        model = kind().fit(X, y)
        found.append((time.process_time() - cpu, time.perf_counter() - wall, model.score(X_test, y_test)))
    return found


def apart(checkout, names):
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        return process.submit(measure, checkout.resolve(), names).result()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks.fit_time", description=__doc__)
    parser.add_argument("other", type=Path, help="the folder of the other copy")
    parser.add_argument("tables", nargs="*", default=TABLES)
    options = parser.parse_args()
    results = [apart(checkout, options.tables) for checkout in (Path(benchmarks.__file__).parents[1], options.other)]
    print(
        "| table | CPU: ours, theirs | ratio | wall: ours, theirs | ratio | score: ours, theirs |\n" + "|---" * 6 + "|"
    )
    for name, ours, theirs in zip(options.tables, *results, strict=True):
        times = [f"{a:.1f} s, {b:.1f} s | {b / a:.1f}x" for a, b in zip(ours[:2], theirs[:2], strict=True)]
        print(f"| {name} | {' | '.join(times)} | {ours[2]:.4f}, {theirs[2]:.4f} |")
