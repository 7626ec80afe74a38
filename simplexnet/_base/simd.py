"""SIMD vectors for Numba kernels.

LLVM vectorises a plain loop, but does not keep a block of running sums in registers across an outer one.
A `Lanes` value is `LANES` floats, which LLVM spreads over whatever vector registers the machine has.
"""

from typing import Any

from llvmlite import binding, ir
from numba.core import cgutils, types
from numba.extending import intrinsic, models, register_model


def _has_avx512() -> bool:
    try:
        return bool(binding.get_host_cpu_features().get("avx512f"))
    except RuntimeError:  # LLVM cannot list the features of every processor.
        return False


LANES = 32
WINDOW = 4
# In all vector registers: 32 of 64 bytes with AVX-512, 16 of 32 with AVX2, and 32 of 16 on ARM.
REGISTER_BYTES = 2048 if _has_avx512() else 512


class Lanes(types.Type):
    """The Numba type of `LANES` floats."""

    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Lanes({dtype})")


@register_model(Lanes)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        super().__init__(manager, lanes, ir.VectorType(manager.lookup(lanes.dtype).get_value_type(), LANES))


def _element(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    array, index = signature.args[:2]
    data = context.make_array(array)(context, builder, args[0]).data
    return builder.gep(data, [context.cast(builder, args[1], index, types.intp)])


def _address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    pointer = context.get_value_type(Lanes(signature.args[0].dtype)).as_pointer()
    return builder.bitcast(_element(context, builder, signature, args), pointer)


def _spread(builder: Any, value: Any, count: int) -> Any:
    empty = ir.Constant(ir.VectorType(value.type, count), None)
    first = builder.insert_element(empty, value, cgutils.int32_t(0))
    return builder.shuffle_vector(first, empty, ir.Constant(ir.VectorType(cgutils.int32_t, count), None))


def _bits(builder: Any, tests: Any) -> Any:
    return builder.zext(builder.bitcast(tests, ir.IntType(tests.type.count)), cgutils.int32_t)


def _call(builder: Any, name: str, lanes: Lanes, result: Any, args: Any, flags: tuple[str, ...] = ()) -> Any:
    function_type = ir.FunctionType(result, [arg.type for arg in args])
    full_name = f"llvm.{name}.v{LANES}f{lanes.dtype.bitwidth}"
    function = cgutils.get_or_insert_function(builder.module, function_type, full_name)
    return builder.call(function, args, fastmath=flags)


@intrinsic
def load(typing_context: Any, array: Any, index: Any) -> Any:
    """`load(array, i)`: the lanes from element `i` of a contiguous array, counted flat."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, signature, args), align=4)

    return Lanes(array.dtype)(array, index), generate


@intrinsic
def store(typing_context: Any, array: Any, index: Any, lanes: Any) -> Any:
    """`store(array, i, lanes)`: the reverse of `load`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        builder.store(args[2], _address(context, builder, signature, args), align=4)

    return types.void(array, index, Lanes(array.dtype)), generate


@intrinsic
def splat(typing_context: Any, value: Any) -> Any:
    """`splat(value)`: the same float in every lane."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _spread(builder, args[0], LANES)

    return Lanes(value)(value), generate


@intrinsic
def multiply_add(typing_context: Any, a: Any, b: Any, c: Any) -> Any:
    """`multiply_add(a, b, c)`: a * b + c."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _call(builder, "fmuladd", a, args[0].type, args)

    return a(a, a, a), generate


@intrinsic
def gate(typing_context: Any, test: Any, lanes: Any) -> Any:
    """`gate(test, lanes)`: zero where `test <= 0`, else `lanes`. So `gate(x, x)` is ReLU, and keeps NaN."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        zero = ir.Constant(args[0].type, None)
        return builder.select(builder.fcmp_ordered("<=", args[0], zero), zero, args[1])

    return test(test, test), generate


@intrinsic
def total(typing_context: Any, lanes: Any) -> Any:
    """`total(lanes)`: their sum."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        scalar = args[0].type.element
        return _call(builder, "vector.reduce.fadd", lanes, scalar, [scalar(-0.0), args[0]], ("reassoc",))

    return lanes.dtype(lanes), generate


@intrinsic
def above(typing_context: Any, lanes: Any, value: Any) -> Any:
    """`above(lanes, value)`: an integer with a bit for each lane, set where that is greater than `value`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        limit = context.cast(builder, args[1], value, lanes.dtype)
        return _bits(builder, builder.fcmp_ordered(">", args[0], _spread(builder, limit, LANES)))

    return types.uint32(lanes, value), generate


@intrinsic
def first_with(typing_context: Any, words: Any, index: Any, bit: Any) -> Any:
    """`first_with(words, i, bit)`: the place of the first of `words[i : i + WINDOW]` with that bit, or `WINDOW`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        word = context.get_value_type(words.dtype)
        window = builder.load(
            builder.bitcast(_element(context, builder, signature, args), ir.VectorType(word, WINDOW).as_pointer()),
            align=8,
        )
        to_sign = builder.sub(word(word.width - 1), context.cast(builder, args[2], bit, words.dtype))
        signs = builder.shl(window, _spread(builder, to_sign, WINDOW))
        found = _bits(builder, builder.icmp_signed("<", signs, ir.Constant(window.type, None)))
        return builder.cttz(builder.or_(found, found.type(1 << WINDOW)), cgutils.true_bit)

    return types.uint32(words, index, bit), generate


@intrinsic
def bit_count(typing_context: Any, word: Any) -> Any:
    """`bit_count(word)`: how many of its bits are set."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.ctpop(args[0])

    return word(word), generate
