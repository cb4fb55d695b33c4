"""Kernels that work number by number: the op table's rules, moving rows, and the update.

A scalar of the program is a row of the workspace, with one lane for each sample of the tile. With
one lane (pattern mode) the same kernels run across a group's scalars in place of across samples.
"""

from collections.abc import Callable, Iterator
from functools import partial

from microbp.compiler import vector_math as vector_math  # gives the primitives their kernel forms
from microbp.compiler.interpreter import Frame, kernel, register
from microbp.compiler.passes import FIRST_GATE, GATE, GATED_PRODUCT, has_slope_kernel
from microbp.compiler.records import TILE, word
from microbp.compiler.scalars import SLOPE
from microbp.compiler.simd import (
    WIDTH,
    Int,
    Pointer,
    Variable,
    Vector,
    doubled,
    loop,
    transposed,
    when,
)
from microbp.ops import OPS, Op, where
from microbp.support import updates
from microbp.support.operand import Rule
from microbp.support.stable import TINY

QUAD = range(WIDTH)


def _elementwise(rule: Rule, results: int, m: Frame, size: Int, *fields: Int) -> None:
    """The fields are each result's offset, then each operand's offset and mask. A mask of 0
    holds an operand in place, as for a constant."""
    operands = list(zip(fields[results::2], fields[results + 1 :: 2], strict=True))

    def apply(i: Int) -> None:
        ys = rule(*[m.work[offset + (i & mask)] for offset, mask in operands])
        for offset, y in zip(fields, ys if results > 1 else [ys], strict=False):
            m.work[offset + i] = y

    pairs = (size + WIDTH - 1) & -(2 * WIDTH)
    with when(pairs >= 1), doubled():
        for i in loop(pairs, 2 * WIDTH):
            apply(i)
    with when(pairs < size):
        apply(pairs)


def _with_slope(op: Op, a: Vector) -> tuple[Vector, Vector]:
    return (y := op(a)), op.partials[0](a, y)


def _gated_product(upstream: Vector, local: Vector) -> Vector:
    return upstream.bits().equals(-(2**63)).choose(upstream, upstream * local + 0.0)


for _op in OPS.values():
    if not _op.lists:
        register(_op, partial(_elementwise, _op, 1), 2 + 2 * len(_op.partials))
    if has_slope_kernel(_op):
        register((SLOPE, _op), partial(_elementwise, partial(_with_slope, _op), 2), 5)
register(GATE, partial(_elementwise, lambda g, closed: where(closed, -0.0, g), 1), 6)
register(FIRST_GATE, partial(_elementwise, lambda g, closed: where(closed, -0.0, g + 0.0), 1), 6)
register(GATED_PRODUCT, partial(_elementwise, _gated_product, 1), 6)


@kernel
def add_rows(m: Frame, to: Int, n: Int, table: Pointer) -> None:
    """Each of n rows is a sum of rows. For each, the table has a count and that many offsets."""
    lanes, entry = m.number("lanes"), Variable(table)
    for row in loop(n):
        terms, target = entry.get() + 1, m.work + (to + row * lanes)
        count = entry.get().integer(0)
        entry.set(terms + count)
        with when(lanes.equals(1)):
            total = Variable(Vector(-0.0))
            for k in loop(count):
                total.set(total.get() + m.work.one(terms.integer(k)))
            target[0] = total.get()  # a whole vector, which the next load can take at once
        with when(lanes >= 2):
            first = m.work + terms.integer(0)
            for i in loop(lanes, WIDTH):
                target[i] = first[i]
            with when(count >= 2):
                for k in loop(count, start=1):
                    term = m.work + terms.integer(k)
                    for i in loop(lanes, WIDTH):
                        target[i] = target[i] + term[i]


@kernel
def pick(m: Frame, to: Int, base: Int, n: Int, table: Pointer) -> None:
    """n single floats from anywhere, side by side."""
    source = m.at(base)
    for i in loop(n, WIDTH):
        m.work[to + i] = source.each([table.integer(i + k) for k in QUAD])


@kernel
def spread(m: Frame, to: Int, n: Int, table: Pointer) -> None:
    """n weights, each across a row."""
    lanes, theta = m.number("lanes"), m.theta
    for row in loop(n):
        w = theta.one(table.integer(row))
        for i in loop(lanes, WIDTH):
            m.work[to + row * lanes + i] = w


@kernel
def collect(m: Frame, width: Int, n: Int, table: Pointer) -> None:
    """For n pairs (from, to): adds a row's samples, or one float if `width` is 1, to a float."""
    count = m.count.at_most(width)
    for pair in loop(2 * n, 2):
        source, to = m.work + table.integer(pair), table.integer(pair + 1)
        total = Variable(Vector(0.0))
        with when(count.equals(1)):
            total.set(source.one(0))
        with when(count >= 2):
            for i in loop(count, WIDTH):
                total.set(total.get() + source[i].keep(count - i))
            total.set(total.get().sum())
        m.work.put(to, m.work.one(to) + total.get())


@kernel
def clear(m: Frame, to: Int, size: Int) -> None:
    """Zeroes gradients at the start of a part."""
    with when(m.tile("fresh").equals(1)):
        for i in loop(size, WIDTH):
            m.work[to + i] = 0.0


def _sample(m: Frame, field: str, source: Int, width: Int, lane: Int) -> Pointer:
    return m.job(field).pointer(source) + m.tile("rows", lane) * width


def _whole_vectors(width: Int) -> Iterator[Int]:
    with when(width >= WIDTH):
        yield from loop(width & -WIDTH, WIDTH)


def _leftovers(width: Int) -> Iterator[Int]:
    with when((width & -WIDTH) < width):
        yield from loop(width, start=width & -WIDTH)


@kernel
def copy_samples(m: Frame, to: Int, stride: Int, source: Int, width: Int) -> None:
    """The tile's samples, one after another."""
    for lane in loop(m.count):
        row, target = _sample(m, "sources", source, width, lane), m.work + (to + lane * stride)
        for j in _whole_vectors(width):
            target[j] = row[j]
        with when((j := width & -WIDTH) < width):  # never reads past the end of the user's array
            target[j] = row.each([(j + k).at_most(width - 1) for k in QUAD])


@kernel
def load_columns(m: Frame, to: Int, source: Int, width: Int) -> None:
    """The tile's samples, with each column as a row."""
    lanes = m.number("lanes")
    for lane in loop(lanes, WIDTH):
        rows = [_sample(m, "sources", source, width, lane + k) for k in QUAD]
        target = m.work + (to + lane)
        for j in _whole_vectors(width):
            for k, column in enumerate(transposed([row[j] for row in rows])):
                target[(j + k) * lanes] = column
        for j in _leftovers(width):
            target[j * lanes] = transposed([row.one(j) for row in rows])[0]


@kernel
def store_columns(m: Frame, result: Int, width: Int, table: Pointer) -> None:
    """The rows in the table go out as the columns of a result."""
    count = m.count
    for lane in _whole_vectors(count):
        rows = [_sample(m, "results", result, width, lane + k) for k in QUAD]
        source = m.work + lane
        for j in _whole_vectors(width):
            columns = transposed([source[table.integer(j + k)] for k in QUAD])
            for row, column in zip(rows, columns, strict=True):
                row[j] = column
        for j in _leftovers(width):
            column = source[table.integer(j)]
            for k, row in enumerate(rows):
                row.put(j, column, k)
    for lane in _leftovers(count):
        row = _sample(m, "results", result, width, lane)
        for j in loop(width):
            row.put(j, m.work.one(table.integer(j) + lane))


@kernel
def transpose(m: Frame, to: Int, stride: Int, n: Int, size: Int, table: Pointer) -> None:
    """The n rows in the table, each of `size` floats, become columns."""
    for i in loop(n, WIDTH):
        rows = [m.work + table.integer(i + k) for k in QUAD]
        for j in loop(size, WIDTH):
            for k, column in enumerate(transposed([row[j] for row in rows])):
                m.work[to + (j + k) * stride + i] = column


def each_rule(m: Frame) -> Iterator[Callable[[Pointer, Vector], None]]:
    """For each update rule, a branch, with a function that applies it to a vector of weights."""
    span, settings = m.number("span"), m.job("settings")
    for index, (rule, (count, kept)) in enumerate(updates.RULES.items()):
        with when(m.number("rule").equals(index)):
            step = rule(*map(settings.one, range(count)), t=m.work.one(word(TILE, "t")))

            def apply(w: Pointer, g: Vector, step: Rule = step, kept: int = kept) -> None:
                w[0], *state = step(w[0], g, *[w[span * (k + 1)] for k in range(kept)])
                for k, x in enumerate(state):  # state decays into subnormals, which are slow
                    w[span * (k + 1)] = where(abs(x) < TINY, 0.0, x)

            yield apply


@kernel
def update(m: Frame, w: Int, gradient: Int, size: Int) -> None:
    """This part's share of `size` weights moves by the mean gradient, summed in a fixed order."""
    share = (size // (2 * WIDTH * m.number("parts")) + 1) * (2 * WIDTH)
    alone, stride = m.number("parts").equals(1), m.number("stride")
    part, active = alone.choose(0, m.tile("part")), alone.choose(1, m.tile("active"))
    start, weights, first = share * part, m.theta + w, m.work + (gradient - part * stride)
    scale = m.work.one(word(TILE, "scale"))
    with when(start < size):
        for apply in each_rule(m):
            for i in loop((start + share).at_most(size), WIDTH, start):
                total = Variable(first[i])
                with when(active >= 2):
                    for other in loop(active, start=1):
                        total.set(total.get() + first[i + other * stride])
                apply(weights + i, total.get() * scale)
