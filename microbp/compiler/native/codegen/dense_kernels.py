"""Kernels for dense blocks. A matrix has a row for each input, padded with zeros to whole vectors.

For a tile of samples, the forward pass, BP2 and BP4 are all one matrix product with other strides.
Where there is one sample, or one unit, a side is a vector, and the other kernels serve.
"""

from collections.abc import Callable, Iterator

from microbp.compiler.native.codegen.interpreter import Frame, kernel
from microbp.compiler.native.codegen.kernels import QUAD
from microbp.compiler.native.codegen.simd import (
    WIDTH,
    Int,
    Pointer,
    Variable,
    Vector,
    fma,
    loop,
    transposed,
    when,
)
from microbp.compiler.native.codegen.update_kernels import each_rule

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
    """C[i, j] = Σₖ A[i, k]·B[k, j], in blocks of 4 × 3 vectors that stay in registers."""
    rows, depth = _size(frame, rows), _size(frame, depth)
    A, B, C, adds = frame.at(a), frame.at(b), frame.work + c, _adds(frame, mode)
    for j, vectors in _pieces(columns, 3, WIDTH):
        for i, height in _pieces(rows, 4):
            block = {(r, v): Variable(Vector(0.0)) for r in range(height) for v in range(vectors)}
            a_rows = [A + (i + r) * a_i for r in range(height)]
            for k in loop(depth):
                b_row = [(B + (k * b_k + j))[v * WIDTH] for v in range(vectors)]
                for (r, v), total in block.items():
                    total.set(fma(a_rows[r].one(k * a_k), b_row[v], total.get()))
            c_rows = [C + ((i + r) * c_i + j) for r in range(height)]
            with when(adds):
                for (r, v), total in block.items():
                    total.set(total.get() + c_rows[r][v * WIDTH])
            for (r, v), total in block.items():
                c_rows[r][v * WIDTH] = total.get()


@kernel
def combine(
    frame: Frame, to: Int, a: Int, stride: Int, rows: Int, columns: Int, x: Int, b: Int, b_j: Int
) -> None:
    """to[j] = b[j] + Σₖ x[k]·A[k, j]: the rows of A, weighted by x."""
    A, start = frame.at(a), frame.at(b)
    for j, vectors in _pieces(columns, 8, WIDTH):
        totals = [Variable(start[(j + v * WIDTH) * b_j]) for v in range(vectors)]
        for k in loop(rows):
            x_k, row = frame.work.one(x + k), A + (k * stride + j)
            for v, total in enumerate(totals):
                total.set(fma(x_k, row[v * WIDTH], total.get()))
        for v, total in enumerate(totals):
            (frame.work + (to + j))[v * WIDTH] = total.get()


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
    use: Callable[[Pointer, Vector], None],
) -> None:  # fmt: skip
    """Hands over u·vᵀ a vector at a time, each with its place in A. v must own its padding."""
    last = (columns - 1).rounded_down(WIDTH)
    frame.work[v + last] = frame.work[v + last].keep(columns - last)
    for k in loop(rows):
        u_k, row = frame.work.one(u + k), A + k * stride
        for j in loop(columns, WIDTH):
            use(row + j, u_k * frame.work[v + j])


@kernel
def outer(
    frame: Frame, g: Int, stride: Int, rows: Int, columns: Int, u: Int, v: Int, mode: Int
) -> None:
    """One sample's ∂J/∂W, kept for the update."""
    adds = _adds(frame, mode)

    def keep(to: Pointer, gradient: Vector) -> None:
        to[0] = adds.choose(to[0] + gradient, gradient)

    _outer(frame, frame.work + g, stride, rows, columns, u, v, keep)


@kernel
def update_outer(
    frame: Frame, w: Int, stride: Int, rows: Int, columns: Int, u: Int, v: Int
) -> None:
    """One sample's ∂J/∂W goes straight into the update, for weights that nothing else uses."""
    for apply in each_rule(frame):
        _outer(frame, frame.theta + w, stride, rows, columns, u, v, apply)
