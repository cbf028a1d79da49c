"""Sixteen numbers side by side, as a value in a kernel. LLVM keeps them in whatever vector registers there are.

Numba vectorises only the innermost loop. With these, a loop over rows can work on many columns at once.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, register_model

from atsf.fitters.columns import LANES


class _Lanes(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Lanes({dtype})")


@register_model(_Lanes)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Lanes) -> None:
        super().__init__(manager, kind, ir.VectorType(manager.lookup(kind.dtype).get_value_type(), LANES))


def _address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    array = signature.args[0]
    data = context.make_array(array)(context, builder, args[0]).data
    return builder.bitcast(builder.gep(data, [args[1]]), context.get_value_type(_Lanes(array.dtype)).as_pointer())


@intrinsic
def load(_: Any, array: Any, start: Any) -> Any:
    """From a contiguous array, counting through all its axes."""
    return _Lanes(array.dtype)(array, types.intp), lambda *call: call[1].load(_address(*call), align=4)


@intrinsic
def store(_: Any, array: Any, start: Any, value: Any) -> Any:
    """Likewise."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, signature, args), align=4)

    return types.none(array, types.intp, value), generate


def _spread(builder: Any, number: Any) -> Any:
    empty, index = ir.VectorType(number.type, LANES)(None), ir.IntType(32)
    first = builder.insert_element(empty, number, index(0))
    return builder.shuffle_vector(first, empty, ir.VectorType(index, LANES)(None))


@intrinsic
def spread(_: Any, number: Any) -> Any:
    """One number in every lane."""
    return _Lanes(number)(number), lambda context, builder, signature, args: _spread(builder, args[0])


def _of_two(operation: Callable[..., Any]) -> Any:
    return intrinsic(lambda _, a, b: (a(a, b), lambda context, builder, signature, args: operation(builder, *args)))


plus = _of_two(lambda builder, a, b: builder.fadd(a, b))
minus = _of_two(lambda builder, a, b: builder.fsub(a, b))
times = _of_two(lambda builder, a, b: builder.fmul(a, b))
over = _of_two(lambda builder, a, b: builder.fdiv(a, b))
lower = _of_two(lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))
higher = _of_two(lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))


@intrinsic
def plus_if_at_most(_: Any, total: Any, amount: Any, values: Any, limits: Any) -> Any:
    """Add to the total in the lanes whose value is at most their limit."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<=", *args[2:]), builder.fadd(*args[:2]), args[0])

    return total(total, amount, values, limits), generate


@intrinsic
def absolute(_: Any, value: Any) -> Any:
    """Of float64 lanes."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        bits = ir.VectorType(ir.IntType(64), LANES)
        return builder.bitcast(builder.and_(builder.bitcast(args[0], bits), bits([2**63 - 1] * LANES)), args[0].type)

    return value(value), generate


@intrinsic
def tagged(_: Any, value: Any, first: Any, mask: Any) -> Any:
    """Float32 lanes whose bits in ``mask`` are replaced by their numbers, counting from ``first``.

    From zero up, floats sort as their bits do. So the largest tagged value gives both the maximum and its place.
    """

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        first, mask = (_spread(builder, builder.trunc(arg, ir.IntType(32))) for arg in args[1:])
        kept = builder.and_(builder.bitcast(args[0], mask.type), builder.not_(mask))
        return builder.bitcast(builder.or_(kept, builder.add(first, mask.type(list(range(LANES))))), args[0].type)

    return value(value, types.int64, types.int64), generate


@intrinsic
def largest(_: Any, value: Any) -> Any:
    """The highest of the lanes."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        found, index = args[0], ir.IntType(32)
        for gap in (8, 4, 2, 1):
            other = builder.shuffle_vector(found, found, ir.VectorType(index, LANES)([i ^ gap for i in range(LANES)]))
            found = builder.select(builder.fcmp_ordered(">", found, other), found, other)
        return builder.extract_element(found, index(0))

    return value.dtype(value), generate
