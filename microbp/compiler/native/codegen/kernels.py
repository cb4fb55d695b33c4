"""Kernels that work number by number: the op table's rules, and moving rows.

A scalar of the program is a row of the workspace, with one lane for each sample of the tile. With
one lane (pattern mode) the same kernels run across a group's scalars in place of across samples.
"""

from collections.abc import Hashable, Iterator
from functools import partial
from math import inf

from microbp.compiler.chance import DRAWS, draw_for, row_salt
from microbp.compiler.lower.fused import FUSED, FUSED_SLOPES, MAXIMUM
from microbp.compiler.lower.scalars import DOT, FIRST_GATE, GATE, GATED_PRODUCT, LARGEST, SLOPE, SUM
from microbp.compiler.native.codegen import vector_math as vector_math  # fills FORMS
from microbp.compiler.native.codegen.interpreter import Frame, kernel, register
from microbp.compiler.native.codegen.simd import (
    WIDTH,
    Int,
    Pointer,
    Variable,
    Vector,
    fma,
    loop,
    transposed,
    vectors,
    when,
)
from microbp.compiler.trace.primitives import PRIMITIVES
from microbp.compiler.trace.rules import Callee
from microbp.ops import where
from microbp.support.operand import Rule

QUAD = range(WIDTH)
ADVANCE, HOLD = -1, 0  # masks for an operand's index: it moves along a row, or stays on a constant
NEGATIVE_ZERO = -(2**63)  # its bits


def _elementwise(rule: Rule, results: int, frame: Frame, size: Int, *fields: Int) -> None:
    """The fields are each result's offset, then each operand's offset and mask."""
    targets, sources = fields[:results], fields[results:]
    operands = list(zip(sources[::2], sources[1::2], strict=True))

    for i in vectors(size):
        ys = rule(*[frame.work[offset + (i & mask)] for offset, mask in operands])
        for offset, y in zip(targets, ys, strict=True):
            frame.work[offset + i] = y


def _register_elementwise(name: Hashable, rule: Rule, operands: int, results: int = 1) -> None:
    register(name, partial(_elementwise, rule, results), 1 + results + 2 * operands)


def _value(f: Callee, *operands: Vector) -> list[Vector]:
    return [Vector.apply(f, operands)]


def _value_and_slope(f: Callee, a: Vector) -> list[Vector]:
    y = Vector.apply(f, [a])
    return [y, *FUSED_SLOPES[f].replay([a, y], Vector.apply)]


def _gated_product(upstream: Vector, local: Vector) -> list[Vector]:
    return [upstream.bits().equals(NEGATIVE_ZERO).choose(upstream, upstream * local + 0.0)]


for _op in PRIMITIVES:
    _register_elementwise(_op, partial(_value, _op), len(_op.partials))
for _rule in FUSED:
    _register_elementwise(_rule, partial(_value, _rule), _rule.arity)
for _f in FUSED_SLOPES:
    _register_elementwise((SLOPE, _f), partial(_value_and_slope, _f), 1, results=2)
_register_elementwise(GATE, lambda g, closed: [where(closed, -0.0, g)], 2)
_register_elementwise(FIRST_GATE, lambda g, closed: [where(closed, -0.0, g + 0.0)], 2)
_register_elementwise(GATED_PRODUCT, _gated_product, 2)


def _fold(
    start: float, step: Rule, operands: int, frame: Frame, to: Int, n: Int, table: Pointer
) -> None:
    """Each of n rows is made of many. For each, the table has a count and that many offsets."""
    lanes, entry = frame.number("lanes"), Variable(table)
    for row in loop(n):
        offsets, target = entry.get() + 1, frame.work + (to + row * lanes)
        count = entry.get().integer(0)
        entry.set(offsets + count)

        def folded(load: Rule, offsets: Pointer = offsets, count: Int = count) -> Vector:
            result = Variable(Vector(start))
            for k in loop(count, operands):
                terms = [load(offsets.integer(k + i)) for i in range(operands)]
                result.set(step(result.get(), *terms))
            return result.get()

        with when(lanes.equals(1)):
            target[0] = folded(frame.work.one)  # a whole vector, which a load can take at once
        with when(lanes >= 2):
            for i in vectors(lanes):
                target[i] = folded((frame.work + i).__getitem__)


register(SUM, partial(_fold, -0.0, lambda total, a: total + a, 1), 2, table=True)
register(DOT, partial(_fold, -0.0, lambda total, a, b: fma(a, b, total), 2), 2, table=True)
register(LARGEST, partial(_fold, -inf, lambda *ab: Vector.apply(MAXIMUM, ab), 1), 2, table=True)


@kernel
def copy_rows(frame: Frame, to: Int, n: Int, table: Pointer) -> None:
    """n rows from anywhere, side by side."""
    lanes = frame.number("lanes")
    for i in vectors(lanes):
        for row in loop(n):
            frame.work[to + row * lanes + i] = frame.work[table.integer(row) + i]


@kernel
def pick(frame: Frame, to: Int, base: Int, n: Int, table: Pointer) -> None:
    """n single floats from anywhere, side by side."""
    source = frame.at(base)
    for i in loop(n, WIDTH):
        frame.work[to + i] = source.each([table.integer(i + k) for k in QUAD])


@kernel
def spread(frame: Frame, to: Int, n: Int, table: Pointer) -> None:
    """n weights, each across a row."""
    lanes, theta = frame.number("lanes"), frame.theta
    for row in loop(n):
        w = theta.one(table.integer(row))
        for i in loop(lanes, WIDTH):
            frame.work[to + row * lanes + i] = w


@kernel
def collect(frame: Frame, width: Int, n: Int, table: Pointer) -> None:
    """For n pairs (from, to): adds a row's samples, or one float if `width` is 1, to a float."""
    count = frame.count.at_most(width)
    for pair in loop(2 * n, 2):
        source, to = frame.work + table.integer(pair), table.integer(pair + 1)
        total = Variable(Vector(0.0))
        with when(count.equals(1)):
            total.set(source.one(0))
        with when(count >= 2):
            for i in loop(count, WIDTH):
                total.set(total.get() + source[i].keep(count - i))
            total.set(total.get().sum())
        frame.work.put(to, frame.work.one(to) + total.get())


@kernel
def fill(frame: Frame, to: Int, size: Int, table: Pointer) -> None:
    """The table holds the bits of one float."""
    for i in loop(size, WIDTH):
        frame.work[to + i] = table.one(0)


@kernel
def draw(frame: Frame, to: Int, n: Int) -> None:
    """n rows of numbers that are uniform from 0 to 1."""
    lanes, rows = frame.number("lanes"), frame.tile.address("rows")
    for lane in loop(lanes):
        row = frame.shape["number"], rows.integer(lane)
        salt = row_salt(frame.job["seed"], frame.tile["update"], *row)
        for i in loop(n):
            frame.work.put(to + i * lanes + lane, draw_for(salt, i).to_float() / DRAWS)


@kernel
def drop_spare(frame: Frame, at: Int, n: Int) -> None:
    """In n rows, zeroes the lanes that hold no sample of their own."""
    lanes, count = frame.number("lanes"), frame.count
    with when(count < lanes):
        for i in loop(lanes, WIDTH, count.rounded_down(WIDTH)):
            for row in loop(n):
                place = frame.work + (at + row * lanes + i)
                place[0] = place[0].keep(count - i)


@kernel
def clear(frame: Frame, to: Int, size: Int) -> None:
    """Zeroes gradients at the start of a part."""
    with when(frame.tile["fresh"].equals(1)):
        for i in loop(size, WIDTH):
            frame.work[to + i] = 0.0


def _sample(frame: Frame, field: str, source: Int, width: Int, lane: Int) -> Pointer:
    return frame.shape.pointer(field, source) + frame.tile.address("rows").integer(lane) * width


def _whole_vectors(width: Int) -> Iterator[Int]:
    with when(width >= WIDTH):
        yield from loop(width.rounded_down(WIDTH), WIDTH)


def _leftovers(width: Int) -> Iterator[Int]:
    with when(width.rounded_down(WIDTH) < width):
        yield from loop(width, start=width.rounded_down(WIDTH))


@kernel
def copy_samples(frame: Frame, to: Int, stride: Int, source: Int, width: Int) -> None:
    """The tile's samples, one after another."""
    for lane in loop(frame.count):
        row = _sample(frame, "sources", source, width, lane)
        target = frame.work + (to + lane * stride)
        for j in _whole_vectors(width):
            target[j] = row[j]
        j = width.rounded_down(WIDTH)
        with when(j < width):  # never reads past the end of the user's array
            target[j] = row.each([(j + k).at_most(width - 1) for k in QUAD])


@kernel
def load_columns(frame: Frame, to: Int, source: Int, width: Int) -> None:
    """The tile's samples, with each column as a row."""
    lanes = frame.number("lanes")
    for lane in loop(lanes, WIDTH):
        rows = [_sample(frame, "sources", source, width, lane + k) for k in QUAD]
        target = frame.work + (to + lane)
        for j in _whole_vectors(width):
            for k, column in enumerate(transposed([row[j] for row in rows])):
                target[(j + k) * lanes] = column
        for j in _leftovers(width):
            target[j * lanes] = transposed([row.one(j) for row in rows])[0]


@kernel
def store_columns(frame: Frame, result: Int, width: Int, table: Pointer) -> None:
    """The rows in the table go out as the columns of a result."""
    count = frame.count
    for lane in _whole_vectors(count):
        rows = [_sample(frame, "results", result, width, lane + k) for k in QUAD]
        source = frame.work + lane
        for j in _whole_vectors(width):
            columns = transposed([source[table.integer(j + k)] for k in QUAD])
            for row, column in zip(rows, columns, strict=True):
                row[j] = column
        for j in _leftovers(width):
            column = source[table.integer(j)]
            for k, row in enumerate(rows):
                row.put(j, column, k)
    for lane in _leftovers(count):
        row = _sample(frame, "results", result, width, lane)
        for j in loop(width):
            row.put(j, frame.work.one(table.integer(j) + lane))


@kernel
def transpose(frame: Frame, to: Int, stride: Int, n: Int, size: Int, table: Pointer) -> None:
    """The n rows in the table, each of `size` floats, become columns."""
    for i in loop(n, WIDTH):
        rows = [frame.work + table.integer(i + k) for k in QUAD]
        for j in loop(size, WIDTH):
            for k, column in enumerate(transposed([row[j] for row in rows])):
                frame.work[to + (j + k) * stride + i] = column
