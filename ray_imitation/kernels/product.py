"""A matrix product for matrices that fit in the cache.

BLAS repacks its operands and clears the result at every call, which is costly on small tiles and
when the result is not in the cache. This kernel keeps a block of the result in vector registers
and reads the operands where they lie. It is written in LLVM's vector types, since Numba cannot be
told to do that.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from ray_imitation.kernels.jit import Floats, helper
from ray_imitation.kernels.vectors import FUSED, LANES, REGISTERS, call, spread

ROWS = 6
LINE = 16  # floats in a cache line
VECTORS = REGISTERS // 8  # in a row of the block, which so takes three quarters of the registers
COLUMNS = LANES * VECTORS


def _block(lanes: int, vectors: int) -> Any:
    """Compile `c[row : row + ROWS, column : column + lanes × vectors] (+)= a @ b`."""
    vector = ir.VectorType(ir.FloatType(), lanes)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        a, b, c = (
            context.make_array(kind)(context, builder, value)
            for kind, value in zip(signature.args[:3], arguments, strict=False)
        )
        row, column, accumulate = arguments[3:]
        whole = row.type

        def address(array: Any, i: Any, j: Any, kind: Any) -> Any:
            down, across = cgutils.unpack_tuple(builder, array.strides)
            across = across if array is a else whole(4)
            offset = builder.add(builder.mul(i, down), builder.mul(j, across))
            start = builder.bitcast(array.data, ir.IntType(8).as_pointer())
            return builder.bitcast(builder.gep(start, [offset]), kind.as_pointer())

        # Rows past the end repeat the last one, and store the same values again.
        height, depth = cgutils.unpack_tuple(builder, a.shape)
        last = builder.sub(height, whole(1))
        rows = [builder.add(row, whole(i)) for i in range(ROWS)]
        rows = [builder.select(builder.icmp_signed("<", i, last), i, last) for i in rows]
        columns = [builder.add(column, whole(lanes * j)) for j in range(vectors)]
        places = [address(c, i, j, vector) for i in rows for j in columns]
        sums = [cgutils.alloca_once_value(builder, vector(None)) for _ in places]
        with builder.if_then(accumulate):
            for place, total in zip(places, sums, strict=True):
                builder.store(builder.load(place, align=4), total)

        with cgutils.for_range(builder, depth) as loop:
            right = [builder.load(address(b, loop.index, j, vector), align=4) for j in columns]
            for at, i in enumerate(rows):
                scalar = builder.load(address(a, i, loop.index, ir.FloatType()))
                left = spread(builder, scalar, lanes)
                for part, total in zip(right, sums[at * vectors :], strict=False):
                    term = builder.fmul(left, part, flags=FUSED)
                    builder.store(builder.fadd(builder.load(total), term, flags=FUSED), total)
        for place, total in zip(places, sums, strict=True):
            builder.store(builder.load(total), place, align=4)

    def typed(context: Any, a: Any, b: Any, c: Any, row: Any, column: Any, add: Any) -> Any:
        return types.void(a, b, c, types.intp, types.intp, types.boolean), generate

    return intrinsic(typed)


_wide, _narrow, _single = _block(LANES, VECTORS), _block(LANES, 1), _block(1, 1)


@intrinsic  # type: ignore[untyped-decorator]
def _prefetch(context: Any, array: Any, offset: Any) -> Any:
    """Start to bring the line `offset` floats into the array to the second-level cache."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(array)(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), ir.IntType(8).as_pointer())
        to_read, level_2, is_data = map(ir.IntType(32), (0, 2, 1))
        call(builder, "prefetch.p0", ir.VoidType(), address, to_read, level_2, is_data)

    return types.void(array, types.intp), generate


@helper
def multiply(a: Floats, b: Floats, c: Floats, accumulate: bool, upcoming: Floats) -> None:
    """`c = a @ b`, or `c += a @ b`. Within a row of `b` or `c`, elements must be adjacent.

    The product leaves the memory bus idle, so it meanwhile fetches the array that is needed next.
    """
    width = c.shape[1]
    blocks = max(1, -(-len(a) // ROWS) * (width // COLUMNS))
    share, fetched = (upcoming.size // (blocks * LINE) + 1) * LINE, 0
    for row in range(0, len(a), ROWS):
        column = 0
        while column + COLUMNS <= width:
            for offset in range(fetched, min(fetched + share, upcoming.size), LINE):
                _prefetch(upcoming, offset)
            fetched += share
            _wide(a, b, c, row, column, accumulate)
            column += COLUMNS
        while column + LANES <= width:
            _narrow(a, b, c, row, column, accumulate)
            column += LANES
        while column < width:
            _single(a, b, c, row, column, accumulate)
            column += 1
