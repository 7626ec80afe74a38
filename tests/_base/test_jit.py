"""Each of Numba's internals that `_base/jit.py` leans on. Run these before allowing a newer Numba."""

import os
import subprocess
import sys

import numpy as np

from simplexnet._base.jit import hot_kernel, prefetch, scratch, size

CALLEE = """
from simplexnet._base.jit import inline
@inline
def number():
    return {}
"""
CALLER = """
import sys
from callee import number
from simplexnet._base.jit import hot_kernel
@hot_kernel
def twice():
    return 2 * number()
print(twice(), sum(twice.stats.cache_hits.values()), "numba.np.linalg" in sys.modules)
"""


def test_the_cache_is_used_without_the_compiler_and_notices_a_callee(tmp_path):
    (tmp_path / "caller.py").write_text(CALLER)
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "1", "NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    printed = []
    for number in (1, 1, 5):
        (tmp_path / "callee.py").write_text(CALLEE.format(number))
        run = subprocess.run([sys.executable, tmp_path / "caller.py"], env=environment, capture_output=True, text=True)
        printed.append(run.stdout.split())
    assert printed == [["2", "0", "True"], ["2", "1", "False"], ["10", "0", "True"]]


@hot_kernel
def trace(matrix, rows):
    copy, total = scratch(np.float64, (rows, rows)), 0.0
    prefetch(matrix, 10**9)  # Any address is harmless.
    for i in range(len(rows)):
        for j in range(len(rows)):
            copy[j, i] = matrix[i, j]
    for i in range(copy.shape[1]):
        total += copy[i, i]
    return total


def test_a_hot_kernel_has_arrays_on_its_stack_and_counts_no_references():
    matrix = np.arange(9.0).reshape(3, 3)
    assert trace(matrix, size(3)) == 12 and trace(matrix, size(2)) == 4
    assert trace.targetoptions["_nrt"] is False
