"""Instructions for dense blocks: Nielsen's matrix form, derived from the scalar graph."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache
from itertools import chain
from operator import attrgetter
from typing import NamedTuple

from microbp.compiler.lower.blocks import Block
from microbp.compiler.lower.scalars import COLUMN, Scalar
from microbp.compiler.native.codegen import kernels
from microbp.compiler.native.codegen.dense_kernels import (
    ADD,
    ADD_UNLESS_FRESH,
    OVERWRITE,
    SAMPLES,
    combine,
    dot,
    dots,
    look_up,
    look_up_backward,
    outer,
    product,
    update_outer,
)
from microbp.compiler.native.codegen.simd import WIDTH
from microbp.compiler.native.codegen.update_kernels import update
from microbp.compiler.native.schedule.assembly import Field, InTheta, shift
from microbp.compiler.native.schedule.rows import Rows, whole_vectors
from microbp.compiler.native.schedule.weights import Matrix, WeightLayout, divide_up, padded

WIDE = 16  # with this many inputs from the data, samples are not turned into rows first
DEPTH = 200  # inputs in one product, so that its strip of weights stays in the first cache
CHUNK = 2048  # likewise, gradients that are made and used at a time
SIDE = 144  # rows or columns in one product


class Strided(NamedTuple):
    """A matrix in memory."""

    start: Field
    down: int  # words from one row to the next
    across: int = 1  # and from one column to the next

    def at(self, row: int, column: int) -> Field:
        return shift(self.start, row * self.down + column * self.across)

    def transposed(self) -> Strided:
        return Strided(self.start, self.across, self.down)


def _cuts(total: int, most: int, unit: int = 1) -> list[tuple[int, int]]:
    """(start, size) of about equal pieces, in whole units."""
    if total == SAMPLES:
        return [(0, SAMPLES)]
    step = padded(divide_up(total, divide_up(total, most)), unit)
    return [(start, min(step, total - start)) for start in range(0, total, step)]


def reads_samples(block: Block, lanes: int) -> bool:
    """Whether a block takes its inputs straight from the data, sample by sample."""
    if lanes == 1 or block.affine.uses > 1 or len(block.x) < WIDE or block.x[0].kind is not COLUMN:
        return False
    source, first = block.x[0].tag
    return first % WIDTH == 0 and all(
        x.kind is COLUMN and x.tag == (source, j) for j, x in enumerate(block.x, first)
    )


class Stack:
    """Blocks that apply one affine map, as one product with a column for each block and sample."""

    def __init__(self, blocks: list[Block], lanes: int) -> None:
        self.affine, self.first, self.several = blocks[0].affine, blocks[0], len(blocks) > 1
        self.samples = len(blocks) * lanes if self.several else SAMPLES  # the columns that count
        fills_vectors = lanes == 1 and (self.several or self.affine.looks_up)
        self._blocks = whole_vectors(blocks) if fills_vectors else blocks
        self.columns = len(self._blocks) * lanes

    def rows(self, of: Callable[[Block], Sequence[Scalar]]) -> tuple[Scalar, ...]:
        """The blocks' first scalars, then their second ones, and so on."""
        return tuple(chain.from_iterable(zip(*map(of, self._blocks), strict=True)))


class Dense:
    """Which kernel suits depends on whether there is one column, and whether there is one unit."""

    def __init__(
        self, rows: Rows, layout: WeightLayout, widths: tuple[int, ...], grads: int
    ) -> None:
        self.rows, self.layout, self.widths = rows, layout, widths
        self.grads = grads  # where each trained weight's gradient lies, as in θ
        self.written: set[Matrix] = set()  # whose gradients need no clearing
        self.scattered: list[Field] = []  # pairs (a float, the gradient that it belongs to)
        self._matrices: dict[Matrix, Field] = {}
        self._samples: dict[int, Field] = {}
        self._together = cache(rows.together)  # the gradient needs what the passes have gathered

    def _matrix(self, matrix: Matrix) -> Field:
        if matrix.offset is not None:
            return InTheta(matrix.offset)
        if matrix not in self._matrices:
            table = whole_vectors(self.layout.home[matrix.indices].ravel().tolist())
            self._matrices[matrix] = to = self.rows.buffer(len(table))
            self.rows.emit(kernels.pick, to, InTheta(0), len(table), table=table)
        return self._matrices[matrix]

    def forward(self, stack: Stack) -> None:
        """s = W·x + b."""
        rows, columns, (matrix, biases) = self.rows, stack.columns, self.layout.of[stack.affine]
        W, b = self._matrix(matrix), biases and self._matrix(biases)
        (n, stride), m = matrix.indices.shape, matrix.units
        x, direct = self._inputs(stack), reads_samples(stack.first, rows.lanes)
        s = rows.place(stack.rows(attrgetter("s")), room=padded(m) * columns)
        mode = OVERWRITE if b is None else ADD
        if stack.affine.looks_up:
            rows.emit(look_up, s, columns, W, stride, n, m, x.start)
        elif columns == 1 and stride == 1:
            rows.emit(dot, s, W, x.start, n, b or rows.constant(0.0))
        elif columns == 1:
            start = (b, 1) if b else (rows.constant(0.0), 0)
            rows.emit(combine, s, W, stride, n, padded(m), x.start, *start)
        elif direct and stride > 1:  # a sample's sums come out side by side
            sums = Strided(rows.buffer(columns * padded(m)), padded(m))
            if b:
                ones = Strided(rows.constant(1.0), 0, 0)
                self._emit_product(sums, ones, Strided(b, 0), SAMPLES, padded(m), 1, OVERWRITE)
            self._product(sums, x.transposed(), Strided(W, stride), SAMPLES, padded(m), n, mode)
            table = [sums.at(column, 0) for column in range(columns)]
            rows.emit(kernels.transpose, s, columns, columns, padded(m), table=table)
        else:
            sums = Strided(s, columns)
            if b:
                ones = Strided(rows.constant(1.0, columns), 0)
                self._emit_product(sums, Strided(b, 1, 0), ones, m, columns, 1, OVERWRITE)
            if direct:
                rows.emit(dots, s, x.start, x.across, SAMPLES, n, W, mode)
            else:
                self._product(sums, Strided(W, stride).transposed(), x, m, columns, n, mode)

    def _inputs(self, stack: Stack) -> Strided:
        """With a row for each input."""
        if not reads_samples(stack.first, self.rows.lanes):
            return Strided(self._together(stack.rows(attrgetter("x"))), stack.columns)
        source, first = stack.first.x[0].tag
        stride = padded(self.widths[source], 8) | 8  # odd, in cache lines: rows do not collide
        if source not in self._samples:
            self._samples[source] = to = self.rows.buffer(self.rows.lanes * stride)
            self.rows.emit(kernels.copy_samples, to, stride, source, self.widths[source])
        return Strided(shift(self._samples[source], first), 1, stride)

    def _product(
        self, C: Strided, A: Strided, B: Strided, rows: int, columns: int, depth: int, mode: int
    ) -> None:
        """C = A·B, cut into blocks whose operands stay in the second cache."""
        for k, inner in _cuts(depth, DEPTH):
            for j, width in _cuts(columns, SIDE, 6 * WIDTH):
                for i, height in _cuts(rows, SIDE, 2 * WIDTH):
                    c, b = Strided(C.at(i, j), C.down), Strided(B.at(k, j), B.down)
                    a = Strided(A.at(i, k), A.down, A.across)
                    self._emit_product(c, a, b, height, width, inner, ADD if k else mode)

    def _emit_product(
        self, C: Strided, A: Strided, B: Strided, rows: int, columns: int, depth: int, mode: int
    ) -> None:
        """Only A may have gaps between its columns."""
        operands = (C.start, C.down, A.start, A.down, A.across, B.start, B.down)
        self.rows.emit(product, *operands, rows, columns, depth, mode)

    def backward(self, stack: Stack, results: Callable[[Block], list[Scalar]]) -> None:
        """∂J/∂x = Wᵀ·δ."""
        rows, columns, matrix = self.rows, stack.columns, self.layout.of[stack.affine].W
        (n, stride), m = matrix.indices.shape, matrix.units
        W, d = self._matrix(matrix), self._together(stack.rows(attrgetter("delta")))
        to = rows.place(stack.rows(results))
        if columns > 1:
            operands = Strided(to, columns), Strided(W, stride), Strided(d, columns)
            self._product(*operands, n, columns, m, OVERWRITE)
        elif stride == 1:
            rows.emit(combine, to, W, 0, 1, padded(n), d, rows.constant(0.0), 0)
        else:
            rows.emit(dots, to, W, stride, n, m, d, OVERWRITE)

    def gradients(self, stack: Stack, at_once: set[Matrix]) -> None:
        """∂J/∂W = x·δᵀ and ∂J/∂b = δ. The matrices in `at_once` are updated on the spot."""
        rows, columns, (W, b) = self.rows, stack.columns, self.layout.of[stack.affine]
        if columns == 1:
            self._of_sample(stack, at_once)
            return
        d = Strided(self._together(delta := stack.rows(attrgetter("delta"))), columns)
        if stack.several and rows.lanes > 1:  # the spare lanes lie among those that count
            rows.emit(kernels.drop_spare, d.start, len(delta))
        if W.trained:
            self._of_columns(stack, d, W in at_once)
        for to, mode in self._destination(b):
            ones = rows.constant(1.0, columns)
            rows.emit(dots, to, d.start, columns, W.units, stack.samples, ones, mode)

    def _of_sample(self, stack: Stack, at_once: set[Matrix]) -> None:
        rows, block, (W, b) = self.rows, stack.first, self.layout.of[stack.affine]
        n, d = len(block.x), rows.alone(block.delta)
        if W.stride == 1:
            of_weights = (0, 1, n, d, rows.alone(block.x))
        else:
            of_weights = (W.stride, n, W.units, self._inputs(stack).start, d)
        for matrix, shape in ((b, (0, 1, W.units, rows.constant(1.0), d)), (W, of_weights)):
            if matrix and matrix in at_once:
                rows.emit(update_outer, matrix.offset or 0, *shape)
            else:
                for to, mode in self._destination(matrix):
                    rows.emit(outer, to, *shape, mode)

    def _of_columns(self, stack: Stack, d: Strided, at_once: bool) -> None:
        rows, W, x = self.rows, self.layout.of[stack.affine].W, self._inputs(stack)
        (n, stride), samples = W.indices.shape, stack.samples
        if stride == 1:
            ((to, mode),) = self._destination(W)
            if x.across == 1:
                rows.emit(dots, to, x.start, x.down, n, samples, d.start, mode)
            else:
                operands = Strided(to, 0), Strided(d.start, 0), x.transposed()
                self._emit_product(*operands, 1, padded(n), samples, mode)
            return

        table = [d.at(unit, 0) for unit in range(W.units)]
        table += [rows.constant(0.0, stack.columns)] * (stride - W.units)
        by_sample = Strided(rows.buffer(stack.columns * stride), stride)
        rows.emit(kernels.transpose, by_sample.start, stride, stride, stack.columns, table=table)
        if at_once:
            step = padded(CHUNK // stride + 1, 2 * WIDTH)
            chunk = Strided(rows.buffer(step * stride), stride)
            for i, count in _cuts(n, step, 2 * WIDTH):
                some_inputs = Strided(x.at(i, 0), x.down, x.across)
                self._product(chunk, some_inputs, by_sample, count, stride, samples, OVERWRITE)
                rows.emit(update, (W.offset or 0) + i * stride, chunk.start, count * stride)
            return
        ((to, mode),) = self._destination(W)
        if not stack.affine.looks_up:
            self._product(Strided(to, stride), x, by_sample, n, stride, samples, mode)
            return
        if mode == OVERWRITE:
            rows.emit(kernels.fill, to, W.size, table=[0])
        elif mode == ADD_UNLESS_FRESH:
            rows.emit(kernels.clear, to, W.size)
        rows.emit(look_up_backward, to, stride, n, by_sample.start, samples, x.start)

    def _destination(self, matrix: Matrix | None) -> list[tuple[Field, int]]:
        """Where a matrix's gradient goes, and whether it adds to what is there; none if frozen."""
        if not (matrix and matrix.trained):
            return []
        if matrix.offset is not None:
            mode = ADD if matrix in self.written else ADD_UNLESS_FRESH
            self.written.add(matrix)
            return [(self.grads + matrix.offset, mode)]
        to = self.rows.buffer(matrix.size)
        for i, home in enumerate(self.layout.home[matrix.indices].ravel().tolist()):
            if home < self.layout.size:
                self.scattered += (shift(to, i), self.grads + home)
        return [(to, OVERWRITE)]
