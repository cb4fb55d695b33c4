"""Kernels for dense blocks. A matrix has a row for each input, padded with zeros to whole vectors.

For a tile of samples, the forward pass, BP2 and BP4 are all one matrix product with other strides.
For one sample they are three kernels that run across the units.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator

from microbp.tape.interpreter import Frame, kernel
from microbp.tape.kernels import QUAD, each_rule
from microbp.tape.simd import WIDTH, Int, Pointer, Variable, Vector, fma, loop, transposed, when

OVERWRITE, ADD, ADD_UNLESS_FRESH = range(3)
SAMPLES = -1  # as a size: the number of samples in the tile
NO_BIAS = 0  # as an offset


def _adds(m: Frame, mode: Int) -> Int:
    return mode.equals(ADD) | (mode.equals(ADD_UNLESS_FRESH) & m.tile("fresh").equals(0))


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
    m: Frame, c: Int, c_i: Int, a: Int, a_i: Int, a_k: Int, b: Int, b_k: Int,
    rows: Int, columns: Int, depth: Int, mode: Int,
) -> None:  # fmt: skip
    """C[i, j] = Σₖ A[i, k]·B[k, j], in blocks of 4 × 3 vectors that stay in registers."""
    rows, depth = (n.equals(SAMPLES).choose(m.count, n) for n in (rows, depth))
    A, B, C, adds = m.at(a), m.at(b), m.work + c, _adds(m, mode)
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
def forward_one(m: Frame, s: Int, x: Int, w: Int, b: Int, n: Int, units: Int) -> None:
    """s = W·x + b."""
    W, bias = m.at(w), m.at(b)
    for j, vectors in _pieces(units, 8, WIDTH):
        totals = [Variable((bias + j)[v * WIDTH]) for v in range(vectors)]
        for k in loop(n):
            x_k, row = m.work.one(x + k), W + (k * units + j)
            for v, total in enumerate(totals):
                total.set(fma(x_k, row[v * WIDTH], total.get()))
        for v, total in enumerate(totals):
            (m.work + (s + j))[v * WIDTH] = total.get()


@kernel
def backward_one(m: Frame, to: Int, delta: Int, w: Int, n: Int, units: Int) -> None:
    """∂J/∂x = Wᵀ·δ."""
    W, stride = m.at(w), (units + WIDTH - 1) & -WIDTH
    for k in loop(n, WIDTH):
        totals = [Variable(Vector(0.0)) for _ in QUAD]
        for j in loop(units, WIDTH):
            d = m.work[delta + j].keep(units - j)
            for r, total in enumerate(totals):
                total.set(fma(W[(k + r) * stride + j], d, total.get()))
        a, b, c, d = transposed([total.get() for total in totals])
        m.work[to + k] = (a + b) + (c + d)


def _outer(
    m: Frame, W: Pointer, bias: Pointer, has_bias: Int, x: Int, delta: Int, n: Int, units: Int,
    use: Callable[[Pointer, Vector], None],
) -> None:  # fmt: skip
    """Hands over ∂J/∂W = x·δᵀ and ∂J/∂b = δ, a vector at a time. δ owns its padding."""
    last = (units - 1) & -WIDTH
    m.work[delta + last] = m.work[delta + last].keep(units - last)
    for k in loop(n):
        x_k, row = m.work.one(x + k), W + k * (last + WIDTH)
        for j in loop(units, WIDTH):
            use(row + j, x_k * m.work[delta + j])
    with when(has_bias):
        for j in loop(units, WIDTH):
            use(bias + j, m.work[delta + j])


@kernel
def gradient_one(m: Frame, g: Int, x: Int, delta: Int, n: Int, units: Int, mode: Int) -> None:
    """∂J/∂W, kept for the update."""
    adds = _adds(m, mode)

    def keep(to: Pointer, gradient: Vector) -> None:
        to[0] = adds.choose(to[0] + gradient, gradient)

    _outer(m, m.work + g, m.work, Int(0).equals(1), x, delta, n, units, keep)


@kernel
def update_one(m: Frame, w: Int, b: Int, x: Int, delta: Int, n: Int, units: Int) -> None:
    """∂J/∂W and ∂J/∂b go straight into the update, for weights that nothing else uses."""
    for apply in each_rule(m):
        _outer(m, m.at(w), m.at(b), b < NO_BIAS, x, delta, n, units, apply)
