"""Short loops as vector instructions, which the compiler does badly by itself.

Each works on runs of 64-bit words in contiguous arrays of any shape, given by their flat offsets.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

LANES = 8  # words in a vector; a run is a whole number of vectors
_WORD = ir.IntType(64)
_VECTOR, _FLOATS = ir.VectorType(_WORD, LANES), ir.VectorType(ir.DoubleType(), LANES)


class _Code:
    """Writes instructions on the arguments of one intrinsic."""

    def __init__(self, context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        self._context, self._builder = context, builder
        self._types, self._arguments = signature.args, arguments

    def address(self, which: int, index: Any) -> Any:
        """In the array that is argument `which`, past the offset that is the next argument."""
        builder, arguments = self._builder, self._arguments
        array = self._context.make_array(self._types[which])
        data = array(self._context, builder, arguments[which]).data
        word = builder.gep(data, [builder.add(arguments[which + 1], index)])
        return builder.bitcast(word, _VECTOR.as_pointer())

    def load(self, which: int, index: Any) -> Any:
        return self._builder.load(self.address(which, index), typ=_VECTOR, align=8)

    def call(self, name: str, result: Any, value: Any) -> Any:
        kind, module = ir.FunctionType(result, [_VECTOR]), self._builder.module
        function = cgutils.get_or_insert_function(module, kind, f"llvm.{name}.v{LANES}i64")
        return self._builder.call(function, [value])

    def vectors(self) -> Any:
        """A loop over as many words as the last argument says."""
        return cgutils.for_range_slice(self._builder, _WORD(0), self._arguments[-1], _WORD(LANES))


@intrinsic  # type: ignore[untyped-decorator]
def intersect(typing: Any, one: Any, at: Any, other: Any, to: Any, out: Any, on: Any, words: Any):  # type: ignore[no-untyped-def]
    """Write the bits that two bit sets share, and tell whether there are any."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        code = _Code(context, builder, signature, arguments)
        seen = cgutils.alloca_once_value(builder, _VECTOR(None))
        with code.vectors() as (index, _):
            both = builder.and_(code.load(0, index), code.load(2, index))
            builder.store(both, code.address(4, index), align=8)
            builder.store(builder.or_(builder.load(seen), both), seen)
        ones = code.call("vector.reduce.or", _WORD, builder.load(seen))
        return builder.icmp_unsigned("!=", ones, _WORD(0))

    return types.boolean(one, at, other, to, out, on, words), generate


@intrinsic  # type: ignore[untyped-decorator]
def add_scaled(typing: Any, sums: Any, at: Any, numbers: Any, to: Any, factor: Any, words: Any):  # type: ignore[no-untyped-def]
    """Add a multiple of a run of floats to another."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        code, floats = _Code(context, builder, signature, arguments), _FLOATS(None)
        for lane in range(LANES):
            floats = builder.insert_element(floats, arguments[4], _WORD(lane))
        with code.vectors() as (index, _):
            old, new = (builder.bitcast(code.load(which, index), _FLOATS) for which in (0, 2))
            total = builder.fadd(old, builder.fmul(new, floats))
            builder.store(builder.bitcast(total, _VECTOR), code.address(0, index), align=8)
        return context.get_dummy_value()

    return types.void(sums, types.int64, numbers, types.int64, factor, words), generate


@intrinsic  # type: ignore[untyped-decorator]
def weigh(typing: Any, masks: Any, at: Any, bits: Any, to: Any, shifts: Any, on: Any, words: Any):  # type: ignore[no-untyped-def]
    """For each of four masks that lie end to end, the weight that it shares with a bit set.

    That is the sum over the words of popcount(mask & bits) << shift.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        code = _Code(context, builder, signature, arguments)
        totals = [cgutils.alloca_once_value(builder, _VECTOR(None)) for _ in range(4)]
        with code.vectors() as (index, _):
            line, shift = code.load(2, index), code.load(4, index)
            for number, total in enumerate(totals):
                mask = code.load(0, builder.add(index, builder.mul(_WORD(number), arguments[-1])))
                ones = code.call("ctpop", _VECTOR, builder.and_(mask, line))
                builder.store(builder.add(builder.load(total), builder.shl(ones, shift)), total)
        sums = [code.call("vector.reduce.add", _WORD, builder.load(total)) for total in totals]
        return context.make_tuple(builder, signature.return_type, sums)

    return types.UniTuple(types.int64, 4)(masks, at, bits, to, shifts, on, words), generate
