"""A matrix product for matrices that fit in the cache.

BLAS repacks its operands and clears the result at every call, which is costly on small tiles and
when the result is not in the cache. This kernel keeps a block of the result in vector registers
and reads the operands where they lie. It is written in LLVM's vector types, since Numba cannot be
told to do that.

In reduced precision both operands are `Pairs`: each word holds two bfloat16 numbers that are
neighbours in the sum. One instruction multiplies and adds both, and the sum stays in 32 bits.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from llvmlite import ir
from numba import carray, types
from numba.core import cgutils
from numba.extending import intrinsic, overload

from ray_imitation.kernels.jit import Floats, Pairs, helper
from ray_imitation.kernels.vectors import (
    FUSED,
    LANES,
    REGISTERS,
    WIDTH,
    call,
    load,
    pair_lanes,
    pair_neighbours,
    spread,
    store,
)

ROWS = 6
SQUARE = 8  # the side of a block that is transposed in registers
LINE = 16  # floats in a cache line
VECTORS = REGISTERS // 8  # in a row of the block, which so takes three quarters of the registers
COLUMNS = LANES * VECTORS
_BYTES = ir.IntType(8).as_pointer()


class _BFloat(ir.Type):  # type: ignore[misc]
    def _to_string(self) -> str:
        return "bfloat"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _BFloat)

    def __hash__(self) -> int:
        return hash(_BFloat)


def _add_pairs(builder: Any, total: Any, left: Any, right: Any) -> Any:
    """Emit `vdpbf16ps`, which takes a whole register: a single lane is repeated to fill one."""

    def resized(vector: Any, lanes: int) -> Any:
        picks = ir.VectorType(ir.IntType(32), lanes)(
            [at % vector.type.count for at in range(lanes)]
        )
        return builder.shuffle_vector(vector, vector, picks)

    halves = ir.VectorType(_BFloat(), 2 * LANES)
    sums = resized(total, LANES)
    operands = [builder.bitcast(resized(each, LANES), halves) for each in (left, right)]
    sums = call(builder, "x86.avx512bf16.dpbf16ps.512", sums.type, sums, *operands)
    return resized(sums, total.type.count)


def _block_function(module: Any, lanes: int, vectors: int, is_paired: bool) -> Any:
    """Emit the product of one block, as a function that is never inlined.

    Inside a large kernel LLVM runs out of registers, and keeps this loop's pointers on the stack.
    """
    name = f"block_{lanes}x{vectors}{'_paired' * is_paired}"
    if name in module.globals:
        return module.globals[name]
    whole, vector = ir.IntType(64), ir.VectorType(ir.FloatType(), lanes)
    kind = ir.FunctionType(ir.VoidType(), [*[_BYTES] * 3, *[whole] * 6, ir.IntType(1)])
    function = ir.Function(module, kind, name)
    function.linkage = "internal"
    function.attributes.add("noinline")
    builder = ir.IRBuilder(function.append_basic_block())
    a, b, c, a_down, a_across, b_down, c_down, last, depth, accumulate = function.args

    def add_product(total: Any, left: Any, right: Any) -> Any:
        if is_paired:
            return _add_pairs(builder, total, left, right)
        return builder.fadd(total, builder.fmul(left, right, flags=FUSED), flags=FUSED)

    def moved(start: Any, count: Any, stride: Any) -> Any:
        return builder.gep(start, [builder.mul(count, stride)])

    def vectors_at(start: Any) -> list[Any]:
        first = builder.bitcast(start, vector.as_pointer())
        return [builder.gep(first, [whole(j)]) for j in range(vectors)]

    # Rows past the end repeat the last one, and store the same values again.
    rows = [
        builder.select(builder.icmp_signed("<", i, last), i, last) for i in map(whole, range(ROWS))
    ]
    places = [place for i in rows for place in vectors_at(moved(c, i, c_down))]
    sums = [cgutils.alloca_once_value(builder, vector(None)) for _ in places]
    with builder.if_then(accumulate):
        for place, total in zip(places, sums, strict=True):
            builder.store(builder.load(place, align=4), total)

    with cgutils.for_range(builder, depth) as loop:
        right = [builder.load(each, align=4) for each in vectors_at(moved(b, loop.index, b_down))]
        for at, i in enumerate(rows):
            address = moved(moved(a, i, a_down), loop.index, a_across)
            scalar = builder.load(builder.bitcast(address, ir.FloatType().as_pointer()))
            left = spread(builder, scalar, lanes)
            for part, total in zip(right, sums[at * vectors :], strict=False):
                builder.store(add_product(builder.load(total), left, part), total)
    for place, total in zip(places, sums, strict=True):
        builder.store(builder.load(total), place, align=4)
    builder.ret_void()
    return function


def _block(lanes: int, vectors: int) -> Any:
    """Compile `c[row : row + ROWS, column : column + lanes × vectors] (+)= a @ b`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        a, b, c = (
            context.make_array(kind)(context, builder, value)
            for kind, value in zip(signature.args[:3], arguments, strict=False)
        )
        row, column, accumulate = arguments[3:]
        a_strides, (b_down, _), (c_down, _) = (
            cgutils.unpack_tuple(builder, each.strides) for each in (a, b, c)
        )
        height, depth = cgutils.unpack_tuple(builder, a.shape)
        starts = [
            cgutils.pointer_add(builder, a.data, builder.mul(row, a_strides[0]), _BYTES),
            builder.bitcast(builder.gep(b.data, [column]), _BYTES),
            cgutils.pointer_add(
                builder, builder.gep(c.data, [column]), builder.mul(row, c_down), _BYTES
            ),
        ]
        last = builder.sub(builder.sub(height, row), row.type(1))
        is_paired = signature.args[0].dtype == types.uint32
        function = _block_function(builder.module, lanes, vectors, is_paired)
        builder.call(function, [*starts, *a_strides, b_down, c_down, last, depth, accumulate])

    def typed(context: Any, a: Any, b: Any, c: Any, row: Any, column: Any, add: Any) -> Any:
        return types.void(a, b, c, types.intp, types.intp, types.boolean), generate

    return intrinsic(typed)


_wide, _narrow, _four, _single = (
    _block(LANES, VECTORS),
    _block(LANES, 1),
    _block(4, 1),
    _block(1, 1),
)


@intrinsic  # type: ignore[untyped-decorator]
def _transpose_square(context: Any, source: Any, target: Any, row: Any, column: Any) -> Any:
    """Interleaving the first half of the rows with the second, three times, transposes eight."""
    vector, picks = ir.VectorType(ir.FloatType(), SQUARE), ir.VectorType(ir.IntType(32), SQUARE)
    lanes = [lane + side for lane in range(SQUARE) for side in (0, SQUARE)]

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        def addresses(at: int, i: Any, j: Any) -> Iterator[Any]:
            kind = signature.args[at]
            array = context.make_array(kind)(context, builder, arguments[at])
            for down in range(SQUARE):
                place = [builder.add(i, i.type(down)), j]
                start = cgutils.get_item_pointer(context, builder, kind, array, place)
                yield builder.bitcast(start, vector.as_pointer())

        i, j = arguments[2:]
        rows = [builder.load(address, align=4) for address in addresses(0, i, j)]
        for _ in range(3):
            rows = [
                builder.shuffle_vector(rows[at], rows[at + SQUARE // 2], picks(half))
                for at in range(SQUARE // 2)
                for half in (lanes[:SQUARE], lanes[SQUARE:])
            ]
        for values, address in zip(rows, addresses(1, j, i), strict=True):
            builder.store(values, address, align=4)

    return types.void(source, target, types.intp, types.intp), generate


@helper
def transpose(source: Floats, target: Floats) -> None:
    """Write `source.T` into the top left of `target`. Within a row, elements must be adjacent."""
    height, width = source.shape
    rows, columns = height - height % SQUARE, width - width % SQUARE
    for top in range(0, rows, LINE):  # so that whole cache lines are written
        for column in range(0, columns, SQUARE):
            for row in range(top, min(top + LINE, rows), SQUARE):
                _transpose_square(source, target, row, column)
    for row in range(height):
        for column in range(columns if row < rows else 0, width):
            target[column, row] = source[row, column]


@intrinsic  # type: ignore[untyped-decorator]
def _prefetch(context: Any, array: Any, offset: Any) -> Any:
    """Start to bring the line `offset` floats into the array to the second-level cache."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(array)(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), _BYTES)
        to_read, level_2, is_data = map(ir.IntType(32), (0, 2, 1))
        call(builder, "prefetch.p0", ir.VoidType(), address, to_read, level_2, is_data)

    return types.void(array, types.intp), generate


def _if_reduced(pair: Callable[[Floats, Pairs], Pairs]) -> Callable[[Floats, Pairs | None], Any]:
    """Make a helper that, given None for its `buffer`, leaves the matrix in full precision."""

    def full(matrix: Floats, buffer: Pairs | None) -> Floats:
        return matrix

    @overload(full, jit_options={"forceinline": True}, strict=False)  # type: ignore[untyped-decorator]
    def by_type(matrix: Any, buffer: Any) -> Any:
        return full if buffer == types.none else pair

    return full


@_if_reduced
def paired_before(matrix: Floats, buffer: Pairs) -> Pairs:
    """What `paired_down` left there."""
    return buffer


@_if_reduced
def paired_across(matrix: Floats, buffer: Pairs) -> Pairs:
    """A left operand, whose width is even."""
    rows, width = len(matrix), matrix.shape[1] // 2
    for row in range(rows):
        source, target = _adjacent(matrix, row), _adjacent(buffer, row)
        for j in range(0, width, WIDTH):
            left = width - j
            start = load(source, 0, 2 * j, 2 * left)
            rest = load(source, 0, 2 * j + WIDTH, 2 * left - WIDTH)
            store(target, 0, j, left, pair_neighbours(start, rest))
    return buffer[:rows, :width]


@_if_reduced
def paired_down(matrix: Floats, buffer: Pairs) -> Pairs:
    """A right operand; or, once transposed, a left one."""
    rows, width = matrix.shape
    for row in range(0, rows, 2):
        upper, lower = _adjacent(matrix, row), _adjacent(matrix, min(row + 1, rows - 1))
        target, share = _adjacent(buffer, row // 2), np.float32(row + 1 < rows)
        for j in range(0, width, WIDTH):
            left = width - j
            pairs = pair_lanes(load(upper, 0, j, left), share * load(lower, 0, j, left))
            store(target, 0, j, left, pairs)
    return buffer[: (rows + 1) // 2, :width]


@helper
def _adjacent(matrix: Floats | Pairs, row: int) -> Floats:
    """One row of a slice, as `load` and `store` take it. Its elements must be adjacent."""
    return carray(_start(matrix[row]), (1, matrix.shape[1]))


@intrinsic  # type: ignore[untyped-decorator]
def _start(context: Any, array: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(array)(context, builder, arguments[0]).data
        return builder.bitcast(data, ir.FloatType().as_pointer())

    return types.CPointer(types.float32)(array), generate


@helper
def multiply(
    a: Floats | Pairs, b: Floats | Pairs, c: Floats, accumulate: bool, upcoming: Floats
) -> None:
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
        while column + 4 <= width:
            _four(a, b, c, row, column, accumulate)
            column += 4
        while column < width:
            _single(a, b, c, row, column, accumulate)
            column += 1
