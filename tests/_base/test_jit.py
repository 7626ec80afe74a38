"""Each of Numba's internals that `_base/jit.py` leans on. Run these before allowing a newer Numba."""

import os
import subprocess
import sys

import numpy as np
import pytest
from numba import TypingError

from simplexnet._base.jit import hot_kernel, prefetch, scratch, size, with_columns
from simplexnet._base.simd import LANES, WINDOW, above, bit_count, first_with, load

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


@hot_kernel
def last_of_rest(matrix, start, columns):
    rest = with_columns(matrix, start, columns)
    return rest.shape, rest[0, rest.shape[1] - 1]


def test_a_view_of_known_width_is_a_slice():
    matrix = np.arange(12.0).reshape(4, 3)
    assert last_of_rest(matrix, 1, size(3)) == last_of_rest(matrix, 1, size(0)) == ((3, 3), 5)
    with pytest.raises(TypingError):
        last_of_rest(matrix[:, :2], 1, size(2))


@hot_kernel
def bits(floats, limit, words, bit):
    return above(load(floats, 0), limit), first_with(words, 1, bit), bit_count(words[0])


def test_bit_operations_agree_with_python():
    rng = np.random.default_rng(0)
    for bit in range(32):
        floats, words = rng.normal(size=LANES).astype(np.float32), rng.integers(2**62, size=WINDOW + 1)
        mask = sum(1 << int(lane) for lane in np.flatnonzero(floats > 0.25))
        first = [*(words[1:] >> bit & 1), 1].index(1)
        assert bits(floats, 0.25, words, bit) == (mask, first, int(words[0]).bit_count())
