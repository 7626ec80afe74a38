"""How Numba kernels are declared.

Kernels are serial and release the GIL; `threads.run_blocks` runs them side by side. Numba's own
parallel layers reset torch's thread count, and do not survive a fork or a second calling thread. Short blocks
also let Ctrl-C through; one long call into a library goes through `threads.interruptible`.

To specialise a kernel on a dimension, pass it `size(n)`. A tuple's length is part of its type, so
`len(...)` of it is a compile-time constant: loops over it unroll and `scratch` arrays become registers.
Read-only and writable arrays are different types too, so callers pass one kind to avoid a second compilation.

Only this file and `simd.py` use Numba's internals, and `tests/_base/test_jit.py` tests each use. What they buy:

    a cache that watches callees     a kernel is never stale after an edit or an upgrade
    loading without the compiler     0.2 s of every command
    `_nrt=False`                     1.3x in kernels that pass many arrays about, as proofs and partitions do
    `scratch`                        working arrays in a kernel that cannot allocate
    `with_columns`                   loops over points in vector registers
    `prefetch`                       1.3x to 2.4x in a query of a large mesh
"""

import contextlib
import functools
import hashlib
import inspect
import math
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils, types
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys
from numba.extending import intrinsic, is_jitted
from numba.np.arrayobj import populate_array

Size = tuple[int, ...]
Kernel = Callable[..., Any]
_INNER: dict[str, Any] = {"error_model": "numpy", "no_cpython_wrapper": True, "no_cfunc_wrapper": True, "_nrt": False}


def size(n: int) -> Size:
    """The number `n` as a type."""
    return (0,) * n


def kernel(function: Kernel) -> Kernel:
    """Compile `function` on first use, and keep the machine code on disk."""
    return _cached(numba.njit(function, nogil=True, error_model="numpy"))


def hot_kernel(function: Kernel) -> Kernel:
    """A `kernel` that allocates no arrays, and so pays for no reference counts."""
    return _cached(numba.njit(function, nogil=True, error_model="numpy", _nrt=False))


def step(function: Kernel) -> Kernel:
    """A part of a kernel that allocates no arrays, and that Python never calls."""
    return numba.njit(function, **_INNER)


def inline(function: Kernel) -> Kernel:
    """A small `step` that is compiled into the kernels that call it."""
    return numba.njit(function, forceinline=True, **_INNER)


def _cached(dispatcher: Any) -> Kernel:
    with contextlib.suppress(RuntimeError):  # With no writable folder, each process compiles for itself.
        dispatcher._cache = _CalleeAwareCache(dispatcher.py_func)
    return dispatcher


class _CalleeAwareCache(FunctionCache):
    """Numba's cache watches only a kernel's own file. This one also watches its callees' files."""

    def _index_key(self, sig: Any, codegen: Any) -> tuple[Any, ...]:
        return (*super()._index_key(sig, codegen), _fingerprint(self._py_func.__module__))

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        # Loading machine code needs only the runtime. Numba would first import all that compiling needs.
        rtsys.initialize(target_context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)


@functools.cache
def _fingerprint(name: str) -> str:
    module = sys.modules[name]
    compiled = [value for value in vars(module).values() if is_jitted(value) or isinstance(value, type(scratch))]
    callees = {value.__module__ for value in compiled} - {name}
    source = Path(inspect.getfile(module)).read_bytes()
    return hashlib.sha256(source + "".join(map(_fingerprint, sorted(callees))).encode()).hexdigest()


@intrinsic(prefer_literal=True)
def scratch(typing_context: Any, dtype: Any, sizes: Any) -> tuple[Any, Kernel]:
    """`scratch(np.float64, (rows, columns))`: an uninitialised array on the calling function's stack.

    Each axis is a `Size`; a constant integer in place of the tuple gives a vector. It must not be returned.
    """
    shape = [sizes.literal_value] if isinstance(sizes, types.IntegerLiteral) else list(map(len, sizes))
    array_type = types.Array(dtype.instance_type, len(shape), "C")

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        item = context.get_data_type(array_type.dtype)
        itemsize = context.get_abi_sizeof(item)
        constant = functools.partial(context.get_constant, types.intp)
        with builder.goto_entry_block():
            memory = builder.alloca(ir.ArrayType(item, math.prod(shape)))
        array = context.make_array(array_type)(context, builder)
        populate_array(
            array,
            data=builder.bitcast(memory, item.as_pointer()),
            shape=[constant(n) for n in shape],
            strides=[constant(itemsize * math.prod(shape[axis + 1 :])) for axis in range(len(shape))],
            itemsize=constant(itemsize),
            meminfo=None,
        )
        return array._getvalue()

    return array_type(dtype, sizes), generate


@intrinsic
def prefetch(typing_context: Any, array: Any, index: Any) -> tuple[Any, Kernel]:
    """`prefetch(array, i)`: start loading element `i` of a contiguous array, counted flat."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        data = context.make_array(array)(context, builder, args[0]).data
        offset = context.cast(builder, args[1], index, types.intp)
        address = builder.bitcast(builder.gep(data, [offset]), cgutils.voidptr_t)
        function_type = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        function = cgutils.get_or_insert_function(builder.module, function_type, "llvm.prefetch.p0")
        for_reading, into_all_levels, as_data = map(cgutils.int32_t, (0, 3, 1))
        builder.call(function, [address, for_reading, into_all_levels, as_data])

    return types.void(array, index), generate


@intrinsic
def with_columns(typing_context: Any, array: Any, start: Any, columns: Any) -> tuple[Any, Kernel] | None:
    """`with_columns(array, start, size(n))`: `array[start:]`, for contiguous rows that have n columns, or any for 0.

    With the width a constant, a row's address takes no multiplication, and a loop over rows can be vectorised.
    """

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        given, view = context.make_array(array)(context, builder, args[0]), context.make_array(array)(context, builder)
        constant = functools.partial(context.get_constant, types.intp)
        first, item = context.cast(builder, args[1], start, types.intp), array.dtype.bitwidth // 8
        width = constant(len(columns)) if len(columns) else builder.extract_value(given.shape, 1)
        populate_array(
            view,
            data=builder.gep(given.data, [builder.mul(first, width)]),
            shape=[builder.sub(builder.extract_value(given.shape, 0), first), width],
            strides=[builder.mul(width, constant(item)), constant(item)],
            itemsize=constant(item),
            meminfo=None,
        )
        return view._getvalue()

    return (array(array, start, columns), generate) if array.layout == "C" else None
