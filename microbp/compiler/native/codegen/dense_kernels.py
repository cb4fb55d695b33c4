"""Kernels for dense blocks. A matrix has a row for each input, padded with zeros to whole vectors.

For a tile of samples, the forward pass, BP2 and BP4 are all one matrix product with other strides.
Where there is one sample, or one unit, a side is a vector, and the other kernels serve.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext
from math import nan

from microbp.compiler.native.codegen.interpreter import Frame, kernel
from microbp.compiler.native.codegen.jit import has_wide_registers
from microbp.compiler.native.codegen.kernels import QUAD
from microbp.compiler.native.codegen.simd import (
    WIDTH,
    Int,
    Pointer,
    Variable,
    Vector,
    call,
    code,
    doubled,
    fma,
    loop,
    stretches,
    transposed,
    vectors,
    when,
)
from microbp.compiler.native.codegen.update_kernels import each_rule
from microbp.ops import where

OVERWRITE, ADD, ADD_UNLESS_FRESH = range(3)
SAMPLES = -1  # as a size: the number of samples in the tile


def _size(frame: Frame, n: Int) -> Int:
    return n.equals(SAMPLES).choose(frame.count, n)


def _adds(frame: Frame, mode: Int) -> Int:
    return mode.equals(ADD) | (mode.equals(ADD_UNLESS_FRESH) & frame.tile["fresh"].equals(0))


def _pieces(total: Int, most: int, unit: int = 1) -> Iterator[tuple[Int, int]]:
    """Cuts `total` into pieces of up to `most` units. Yields (start, size) once for each size,
    so that the kernel is written out for each. A last piece of one would leave registers idle."""
    step = Variable(total)
    for start in loop(total, step):
        left = (total - start) // unit
        size = left.equals(most + 1).choose((most + 2) // 2, left.at_most(most))
        step.set(size * unit)
        for n in range(1, most + 1):
            with when(size.equals(n)):
                yield start, n


@kernel
def product(
    frame: Frame, c: Int, c_i: Int, a: Int, a_i: Int, a_k: Int, b: Int, b_k: Int,
    rows: Int, columns: Int, depth: Int, mode: Int,
) -> None:  # fmt: skip
    """C[i, j] = Σₖ A[i, k]·B[k, j], in blocks that stay in registers.

    Each entry is summed in the same order whatever the blocks are, so they do not affect results.
    """
    rows, depth = _size(frame, rows), _size(frame, depth)
    A, B, C, adds = frame.at(a), frame.at(b), frame.work + c, _adds(frame, mode)
    wide = has_wide_registers()
    width = 2 * WIDTH if wide else WIDTH
    for j, count in _pieces((columns + width - 1).rounded_down(width), 3, width):
        for i, height in _pieces(rows, width):
            with doubled() if wide else nullcontext():
                sums = {(r, v): Variable(Vector(0.0)) for r in range(height) for v in range(count)}
                a_rows = [A + (i + r) * a_i for r in range(height)]
                for k in loop(depth):
                    b_row = [(B + (k * b_k + j))[v * width] for v in range(count)]
                    for (r, v), total in sums.items():
                        total.set(fma(a_rows[r].one(k * a_k), b_row[v], total.get()))
                places = {(r, v): C + ((i + r) * c_i + j + v * width) for r, v in sums}
                with when(adds):
                    for key, total in sums.items():
                        total.set(total.get() + places[key][0])
                entries = [(places[r, v], sums[r, v].get(), v == count - 1) for r, v in sums]
                _store(entries, overhangs=j + count * width >= columns + 1 if wide else None)


def _store(entries: list[tuple[Pointer, Vector, bool]], overhangs: Int | None) -> None:
    """(place, vector, whether it ends its row). Half of such a one may lie past the last column."""
    ends = [(place, x) for place, x, last in entries if last and overhangs]
    for place, x, last in entries:
        if not (last and overhangs):
            place[0] = x
    if overhangs:
        with when(overhangs):
            for place, x in ends:
                place.put_narrow(0, x)
        with when(~overhangs):
            for place, x in ends:
                place[0] = x


@kernel
def combine(
    frame: Frame, to: Int, a: Int, stride: Int, rows: Int, columns: Int, x: Int, b: Int, b_j: Int
) -> None:
    """to[j] = b[j] + Σₖ x[k]·A[k, j]: the rows of A, weighted by x."""
    A, start = frame.at(a), frame.at(b)
    for j, count in _pieces(columns, 8, WIDTH):
        even = [Variable(start[(j + v * WIDTH) * b_j]) for v in range(count)]
        odd = [Variable(Vector(-0.0)) for _ in even]

        def add(totals: list[Variable], k: Int, j: Int = j) -> None:
            x_k, row = frame.work.one(x + k), A + (k * stride + j)
            for v, total in enumerate(totals):
                total.set(fma(x_k, row[v * WIDTH], total.get()))

        for k in loop(rows, 2):
            add(even, k)
            with when(k + 1 < rows):
                add(odd, k + 1)
        for v in range(count):
            (frame.work + (to + j))[v * WIDTH] = even[v].get() + odd[v].get()


def _dots(rows: list[Pointer], x: Pointer, n: Int) -> list[Vector]:
    """Each row times x, still to be summed across the lanes. What lies past n is left out."""
    last = (n - 1).rounded_down(WIDTH)
    totals = [Variable(Vector(0.0)) for _ in rows]
    with when(last >= WIDTH):
        for j in loop(last, WIDTH):
            for row, total in zip(rows, totals, strict=True):
                total.set(fma(row[j], x[j], total.get()))
    pairs = zip(rows, totals, strict=True)
    return [total.get() + (row[last] * x[last]).keep(n - last) for row, total in pairs]


@kernel
def dots(frame: Frame, to: Int, a: Int, stride: Int, rows: Int, n: Int, x: Int, mode: Int) -> None:
    """to[i] = Σⱼ A[i, j]·x[j]: each row of A times x."""
    rows, n = _size(frame, rows), _size(frame, n)
    A, adds = frame.at(a), _adds(frame, mode)
    for i in loop(rows, WIDTH):
        quad = [A + (i + r).at_most(rows - 1) * stride for r in QUAD]
        p, q, r, s = transposed(_dots(quad, frame.at(x), n))
        sums = ((p + q) + (r + s)).keep(rows - i)
        frame.work[to + i] = adds.choose(frame.work[to + i] + sums, sums)


@kernel
def dot(frame: Frame, to: Int, w: Int, x: Int, n: Int, b: Int) -> None:
    """w·x + b."""
    W, X, head = frame.at(w), frame.work + x, (n - 1).rounded_down(4 * WIDTH)
    total = Variable(_dots([W + head], X + head, n - head)[0])
    with when(head >= 1):  # four sums that do not wait for each other
        totals = [total, *(Variable(Vector(0.0)) for _ in range(3))]
        for j in loop(head, 4 * WIDTH):
            for v, part in enumerate(totals):
                part.set(fma(W[j + v * WIDTH], X[j + v * WIDTH], part.get()))
        p, q, r, s = (part.get() for part in totals)
        total.set((p + q) + (r + s))
    frame.work[to] = total.get().sum() + frame.at(b).one(0)


def _outer(
    frame: Frame, A: Pointer, stride: Int, rows: Int, columns: Int, u: Int, v: Int,
    uses: Callable[[], Iterable[Callable[[Pointer, Vector], None]]],
) -> None:  # fmt: skip
    """Hands over u·vᵀ a vector at a time, each with its place in A. v must own its padding."""
    for start, stop in stretches(columns):
        last = start + (stop - start - 1).rounded_down(code.width)
        frame.work[v + last] = frame.work[v + last].keep(columns - last)
        for use in uses():
            for k in loop(rows):
                u_k, row = frame.work.one(u + k), A + k * stride
                for j in loop(stop, code.width, start):
                    use(row + j, u_k * frame.work[v + j])


@kernel
def outer(
    frame: Frame, g: Int, stride: Int, rows: Int, columns: Int, u: Int, v: Int, mode: Int
) -> None:
    """One sample's ∂J/∂W, kept for the update."""
    adds = _adds(frame, mode)

    def keep(to: Pointer, gradient: Vector) -> None:
        to[0] = adds.choose(to[0] + gradient, gradient)

    _outer(frame, frame.work + g, stride, rows, columns, u, v, lambda: [keep])


@kernel
def update_outer(
    frame: Frame, w: Int, stride: Int, rows: Int, columns: Int, u: Int, v: Int
) -> None:
    """One sample's ∂J/∂W goes straight into the update, for weights that nothing else uses."""
    _outer(frame, frame.theta + w, stride, rows, columns, u, v, lambda: each_rule(frame))


def _rows_named(index: Vector, rows: Int) -> tuple[Vector, Vector]:
    """Whether each lane names one of the rows; and the lanes, with 0 in those that do not."""
    valid = (index >= 0) & (index < rows.to_float()) & (call("floor", index) == index)
    return valid, where(valid, index, 0.0)


@kernel
def look_up(
    frame: Frame, to: Int, columns: Int, a: Int, stride: Int, rows: Int, units: Int, index: Int
) -> None:
    """Each column is the row of A that its index names, or NaN if there is no such row."""
    for c in loop(columns, WIDTH):
        valid, named = _rows_named(frame.work[index + c], rows)
        chosen = [frame.at(a) + named.integer(k) * stride for k in QUAD]
        for j in loop(units, WIDTH):
            for k, entries in enumerate(transposed([row[j] for row in chosen])):
                frame.work[to + (j + k) * columns + c] = where(valid, entries, nan)


@kernel
def look_up_backward(
    frame: Frame, g: Int, stride: Int, rows: Int, delta: Int, n: Int, index: Int
) -> None:
    """Adds each of the n rows of δ to the row of the table's gradient that its index names."""
    for c in loop(_size(frame, n)):
        row = _rows_named(frame.work.one(index + c), rows)[1].integer(0)
        target, source = frame.work + (g + row * stride), frame.work + (delta + c * stride)
        for j in vectors(stride):
            target[j] = target[j] + source[j]
