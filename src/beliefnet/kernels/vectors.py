"""Eight floats, or a wide 32, as one value in a kernel.

LLVM vectorises long loops only, and one time step has short ones. These operations map to
whichever vector instructions the processor has.
"""

import math
from collections.abc import Callable, Iterator
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

WIDTH, WIDE = 8, 32
_FLOATS = ir.VectorType(ir.DoubleType(), WIDTH)
_BITS = ir.VectorType(ir.IntType(64), WIDTH)
_LANE = ir.IntType(32)
_LEAST_EXPONENT = -700.0  # anything smaller becomes 0, so that no result is subnormal
_LOG_TWO = (6.93147180369123816490e-01, 1.90821492927058770002e-10)  # its high bits, and the rest
_ROUNDER = 1.5 * 2**52  # adding it leaves the nearest whole number in the low bits


class _Vector(types.Type):  # type: ignore[misc]
    def __init__(self, count: int, holds_codes: bool = False) -> None:
        self.count, self.holds_codes = count, holds_codes
        super().__init__(f"Vector({count}, {holds_codes})")


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, vector: _Vector) -> None:
        element = (_BITS if vector.holds_codes else _FLOATS).element
        super().__init__(manager, vector, ir.VectorType(element, vector.count))


_NARROW = _Vector(WIDTH)


def _operation(result: Any = None) -> Callable[[Callable[..., Any]], Any]:
    """Make `build(builder, *arguments)` callable in kernels. Arrays arrive as `at(index, span)`.

    `result` is a type, or a function of the last argument's; by default it is that argument's.
    """

    def decorate(build: Callable[..., Any]) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            pairs = zip(signature.args[0], cgutils.unpack_tuple(builder, values[0]), strict=True)
            made = build(builder, *(_argument(context, builder, *pair) for pair in pairs))
            return context.get_dummy_value() if made is None else made

        def typed(typing_context: Any, *arguments: Any) -> Any:
            kind = arguments[-1] if result is None else result
            if not isinstance(kind, types.Type):
                kind = kind(arguments[-1])
            return kind(types.StarArgTuple.from_types(arguments)), generate

        typed.__name__ = typed.__qualname__ = build.__name__
        return intrinsic(typed)

    return decorate


def _argument(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    if isinstance(kind, types.Integer):
        return context.cast(builder, value, kind, types.int64)
    if not isinstance(kind, types.Array):
        return value
    array = context.make_array(kind)(context, builder, value)

    def at(index: Any, span: int = WIDTH) -> Any:
        if context.enable_boundscheck:
            for reached in (index, builder.add(index, index.type(span - 1))):
                cgutils.do_boundscheck(context, builder, reached, array.nitems)
        wide = (
            array.data.type.pointee if span == 1 else ir.VectorType(array.data.type.pointee, span)
        )
        return builder.bitcast(builder.gep(array.data, [index]), wide.as_pointer())

    return at


def _all(value: float, kind: Any = _FLOATS) -> Any:
    return ir.Constant(kind, [value] * WIDTH)


def _spread(builder: Any, value: Any) -> Any:
    first = builder.insert_element(ir.VectorType(value.type, WIDTH)(ir.Undefined), value, _LANE(0))
    return builder.shuffle_vector(first, first, _all(0, ir.VectorType(_LANE, WIDTH)))


def _multiply_add(builder: Any, left: Any, right: Any, addend: Any) -> Any:
    kind, name = ir.FunctionType(left.type, [left.type] * 3), f"llvm.fmuladd.v{left.type.count}f64"
    function = cgutils.get_or_insert_function(builder.module, kind, name)
    return builder.call(function, [left, right, addend])


def _larger(builder: Any, left: Any, right: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", left, right), left, right)


def _polynomial(builder: Any, x: Any, coefficients: list[float]) -> Any:
    """By Estrin's scheme, whose steps do not wait for each other."""
    terms = list(map(_all, coefficients))
    while len(terms) > 1:
        pairs = zip(terms[::2], terms[1::2], strict=False)
        odd_one = terms[len(terms) // 2 * 2 :]
        terms = [*(_multiply_add(builder, high, x, low) for low, high in pairs), *odd_one]
        x = builder.fmul(x, x)
    return terms[0]


def _fold(builder: Any, values: Any, combine: Callable[[Any, Any], Any]) -> Any:
    for distance in (4, 2, 1):
        partners = ir.VectorType(_LANE, WIDTH)([lane ^ distance for lane in range(WIDTH)])
        values = combine(values, builder.shuffle_vector(values, values, partners))
    return builder.extract_element(values, _LANE(0))


def _through(
    builder: Any, values: Any, rows: Any, times: Callable[..., Any], plus: Callable[..., Any]
) -> Any:
    """Each lane of `values` times its row, added in pairs so that few steps wait for others."""
    lanes = (_all(lane, ir.VectorType(_LANE, WIDTH)) for lane in range(WIDTH))
    terms = [
        times(builder.shuffle_vector(values, values, lane), builder.extract_value(rows, row), row)
        for row, lane in enumerate(lanes)
    ]
    while len(terms) > 1:
        terms = list(map(plus, terms[::2], terms[1::2]))
    return terms[0]


def _best_through(builder: Any, values: Any, rows: Any) -> Any:
    def better(first: Any, second: Any) -> Any:
        wins = builder.fcmp_ordered(">", second[0], first[0])
        return [builder.select(wins, *pair) for pair in zip(second, first, strict=True)]

    return _through(
        builder, values, rows, lambda x, y, row: (builder.fadd(x, y), _all(row, _BITS)), better
    )


spread = _operation(_NARROW)(_spread)
spread_code = _operation(_Vector(WIDTH, holds_codes=True))(_spread)
multiply_add = _operation()(_multiply_add)
larger = _operation()(_larger)


@_operation(_NARROW)
def load(builder: Any, array: Any, start: Any) -> Any:
    return builder.load(array(start), align=8)


@_operation(_Vector(WIDE))
def load_wide(builder: Any, array: Any, start: Any) -> Any:
    return builder.load(array(start, WIDE), align=8)


@_operation(lambda vector: _Vector(WIDE, vector.holds_codes))
def widen(builder: Any, values: Any) -> Any:
    """The first lane, in every lane of a wide vector."""
    return builder.shuffle_vector(values, values, ir.VectorType(_LANE, WIDE)([0] * WIDE))


@_operation(_NARROW)
def load_one(builder: Any, array: Any, index: Any) -> Any:
    """One cell in every lane."""
    return _spread(builder, builder.load(array(index, 1)))


@_operation(_NARROW)
def gather(builder: Any, array: Any, base: Any, offsets: Any, start: Any) -> Any:
    """`array[base + offsets[start + lane]]`, with `offsets` read as a flat array."""
    result = _FLOATS(ir.Undefined)
    for lane in range(WIDTH):
        offset = builder.load(offsets(builder.add(start, start.type(lane)), 1))
        cell = builder.load(array(builder.add(base, builder.zext(offset, base.type)), 1))
        result = builder.insert_element(result, cell, _LANE(lane))
    return result


@_operation(types.none)
def store(builder: Any, array: Any, start: Any, values: Any) -> None:
    builder.store(values, array(start), align=8)


def _pieces(builder: Any, start: Any, values: Any, count: Any) -> Iterator[tuple[Any, Any]]:
    """The first `count` runs of WIDTH lanes, each with its place from `start`."""
    for first in range(0, values.type.count, WIDTH):
        lanes = ir.VectorType(_LANE, WIDTH)([*range(first, first + WIDTH)])
        with builder.if_then(builder.icmp_signed(">", count, count.type(first // WIDTH))):
            piece = builder.shuffle_vector(values, values, lanes)
            yield builder.add(start, start.type(first)), piece


@_operation(types.none)
def store_pieces(builder: Any, array: Any, start: Any, values: Any, count: Any) -> None:
    for place, piece in _pieces(builder, start, values, count):
        builder.store(piece, array(place), align=8)


@_operation(types.none)
def store_codes(
    builder: Any, array: Any, start: Any, values: Any, count: Any, distance: Any
) -> None:
    """The low bytes of `count` pieces; and their high bytes `distance` on, unless that is 0."""
    kind = ir.VectorType(ir.IntType(8), WIDTH)
    for place, piece in _pieces(builder, start, values, count):
        builder.store(builder.trunc(piece, kind), array(place), align=1)
        with builder.if_then(builder.icmp_signed("!=", distance, distance.type(0))):
            high = builder.trunc(builder.lshr(piece, _all(8, _BITS)), kind)
            builder.store(high, array(builder.add(place, distance)), align=1)


@_operation()
def where_greater(builder: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", left, right), then, otherwise)


@_operation(_NARROW)
def first_lanes(builder: Any, values: Any, count: Any, fill: Any) -> Any:
    """`values` in the first `count` lanes, and `fill` in any others."""
    counts = _spread(builder, builder.sitofp(count, ir.DoubleType()))
    is_inside = builder.fcmp_ordered("<", _FLOATS([*map(float, range(WIDTH))]), counts)
    return builder.select(is_inside, values, _spread(builder, fill))


@_operation(_NARROW)
def sum_through(builder: Any, values: Any, rows: Any) -> Any:
    """A vector times a matrix, which is a tuple of WIDTH rows."""
    return _through(builder, values, rows, lambda x, y, _: builder.fmul(x, y), builder.fadd)


@_operation(_NARROW)
def best_through(builder: Any, values: Any, rows: Any) -> Any:
    """The same in logarithms, with the largest term in place of the sum."""
    return _best_through(builder, values, rows)[0]


@_operation(_Vector(WIDTH, holds_codes=True))
def winners_through(builder: Any, values: Any, rows: Any) -> Any:
    """The first row that gives each lane of `best_through`."""
    return _best_through(builder, values, rows)[1]


@_operation(types.boolean)
def any_greater(builder: Any, left: Any, right: Any) -> Any:
    lanes = builder.bitcast(builder.fcmp_ordered(">", left, right), ir.IntType(WIDTH))
    return builder.icmp_unsigned("!=", lanes, lanes.type(0))


@_operation(types.float64)
def total(builder: Any, values: Any) -> Any:
    return _fold(builder, values, builder.fadd)


@_operation(types.float64)
def largest(builder: Any, values: Any) -> Any:
    return _fold(builder, values, lambda left, right: _larger(builder, left, right))


@_operation()
def exp(builder: Any, values: Any) -> Any:
    """For values up to 700. NaN gives 0, as is right for the difference of two -inf."""
    x = _larger(builder, values, _all(_LEAST_EXPONENT))
    rounded = _multiply_add(builder, x, _all(1 / math.log(2)), _all(_ROUNDER))
    twos = builder.fsub(rounded, _all(_ROUNDER))
    for part in _LOG_TWO:
        x = _multiply_add(builder, twos, _all(-part), x)
    series = _polynomial(builder, x, [1 / math.factorial(power) for power in range(13)])
    exponent = builder.shl(builder.bitcast(rounded, _BITS), _all(52, _BITS))
    result = builder.bitcast(builder.add(builder.bitcast(series, _BITS), exponent), _FLOATS)
    is_in_range = builder.fcmp_ordered(">", values, _all(_LEAST_EXPONENT))
    return builder.select(is_in_range, result, _all(0.0))


@_operation()
def log(builder: Any, values: Any) -> Any:
    """For values of 1 or more; smaller ones count as 1."""
    x = _larger(builder, values, _all(1.0))
    centred = builder.bitcast(builder.fmul(x, _all(math.sqrt(2))), _BITS)
    twos = builder.sub(builder.lshr(centred, _all(52, _BITS)), _all(1023, _BITS))
    rest = builder.sub(builder.bitcast(x, _BITS), builder.shl(twos, _all(52, _BITS)))
    near_one = builder.bitcast(rest, _FLOATS)
    ratio = builder.fdiv(builder.fsub(near_one, _all(1.0)), builder.fadd(near_one, _all(1.0)))
    odd_powers = [2 / power for power in range(1, 21, 2)]  # log x = 2 atanh((x - 1) / (x + 1))
    series = builder.fmul(ratio, _polynomial(builder, builder.fmul(ratio, ratio), odd_powers))
    whole = builder.sitofp(builder.trunc(twos, ir.VectorType(_LANE, WIDTH)), _FLOATS)
    return _multiply_add(builder, whole, _all(math.log(2)), series)


add = _operation()(lambda builder, left, right: builder.fadd(left, right))
subtract = _operation()(lambda builder, left, right: builder.fsub(left, right))
multiply = _operation()(lambda builder, left, right: builder.fmul(left, right))
