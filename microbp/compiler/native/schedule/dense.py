"""Instructions for dense blocks: Nielsen's matrix form, derived from the scalar graph."""

from __future__ import annotations

from typing import NamedTuple

from microbp.compiler.lower.passes import Block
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
    if lanes == 1 or len(block.x) < WIDE or block.x[0].kind is not COLUMN:
        return False
    source, first = block.x[0].tag
    return first % WIDTH == 0 and all(
        x.kind is COLUMN and x.tag == (source, j) for j, x in enumerate(block.x, first)
    )


class Dense:
    """Which kernel suits depends on whether there is one sample, and whether there is one unit."""

    def __init__(
        self, rows: Rows, layout: WeightLayout, widths: tuple[int, ...], grads: int
    ) -> None:
        self.rows, self.layout, self.widths = rows, layout, widths
        self.grads = grads  # where each trained weight's gradient lies, as in θ
        self.zero, self.one = rows.constant(0.0), rows.constant(1.0)
        self.written: set[Matrix] = set()  # whose gradients need no clearing
        self.scattered: list[Field] = []  # pairs (a float, the gradient that it belongs to)
        self._matrices: dict[Matrix, Field] = {}
        self._samples: dict[int, Field] = {}
        self._x: dict[Block, Strided] = {}  # with a row for each input and a column for each sample

    def _matrix(self, matrix: Matrix) -> Field:
        if matrix.offset is not None:
            return InTheta(matrix.offset)
        if matrix not in self._matrices:
            table = whole_vectors(self.layout.home[matrix.indices].ravel().tolist())
            self._matrices[matrix] = to = self.rows.buffer(len(table))
            self.rows.emit(kernels.pick, to, InTheta(0), len(table), table=table)
        return self._matrices[matrix]

    def forward(self, block: Block) -> None:
        """s = W·x + b."""
        rows, lanes, n, m = self.rows, self.rows.lanes, len(block.x), len(block.s)
        W, b = map(self._matrix, self.layout.blocks[block])
        stride, units = self.layout.blocks[block].W.stride, padded(m)
        direct = reads_samples(block, lanes)
        x = self._inputs(block) if direct else Strided(rows.together(block.x), lanes)
        self._x[block] = x
        s = rows.place(block.s, whole=direct)
        if lanes == 1 and stride == 1:
            rows.emit(dot, s, W, x.start, n, b)
        elif lanes == 1:
            rows.emit(combine, s, W, stride, n, units, x.start, b, 1)
        elif direct and stride > 1:  # a sample's sums come out side by side
            sums, ones = Strided(rows.buffer(lanes * units), units), Strided(self.one, 0, 0)
            self._emit_product(sums, ones, Strided(b, 0), SAMPLES, units, 1, OVERWRITE)
            self._product(sums, x.transposed(), Strided(W, stride), SAMPLES, units, n, ADD)
            table = [sums.at(lane, 0) for lane in range(lanes)]
            rows.emit(kernels.transpose, s, lanes, lanes, units, table=table)
        else:
            sums, ones = Strided(s, lanes), Strided(self.one, 0)
            self._emit_product(sums, Strided(b, 1, 0), ones, m, lanes, 1, OVERWRITE)
            if direct:
                rows.emit(dots, s, x.start, x.across, SAMPLES, n, W, ADD)
            else:
                self._product(sums, Strided(W, stride).transposed(), x, m, lanes, n, ADD)

    def _inputs(self, block: Block) -> Strided:
        source, first = block.x[0].tag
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
            for j, width in _cuts(columns, SIDE, 3 * WIDTH):
                for i, height in _cuts(rows, SIDE, 4):
                    c, b = Strided(C.at(i, j), C.down), Strided(B.at(k, j), B.down)
                    a = Strided(A.at(i, k), A.down, A.across)
                    self._emit_product(c, a, b, height, width, inner, ADD if k else mode)

    def _emit_product(
        self, C: Strided, A: Strided, B: Strided, rows: int, columns: int, depth: int, mode: int
    ) -> None:
        """Only A may have gaps between its columns."""
        operands = (C.start, C.down, A.start, A.down, A.across, B.start, B.down)
        self.rows.emit(product, *operands, rows, columns, depth, mode)

    def backward(self, block: Block, delta: list[Scalar], results: list[Scalar]) -> None:
        """∂J/∂x = Wᵀ·δ."""
        rows, lanes, n, m = self.rows, self.rows.lanes, len(block.x), len(block.s)
        matrix = self.layout.blocks[block].W
        W, d, to = self._matrix(matrix), rows.together(delta), rows.place(results)
        if lanes > 1:
            weights = Strided(W, matrix.stride)
            self._product(Strided(to, lanes), weights, Strided(d, lanes), n, lanes, m, OVERWRITE)
        elif matrix.stride == 1:
            rows.emit(combine, to, W, 0, 1, padded(n), d, self.zero, 0)
        else:
            rows.emit(dots, to, W, matrix.stride, n, m, d, OVERWRITE)

    def gradients(self, block: Block, delta: list[Scalar], at_once: set[Matrix]) -> None:
        """∂J/∂W = x·δᵀ and ∂J/∂b = δ. The matrices in `at_once` are updated on the spot."""
        rows, (W, b) = self.rows, self.layout.blocks[block]
        if rows.lanes == 1:
            self._of_sample(block, delta, at_once)
            return
        x = self._x[block]
        if W.stride == 1:
            d, n = rows.together(delta), len(block.x)
            for to, mode in self._destination(W):
                if x.across == 1:
                    rows.emit(dots, to, x.start, x.down, n, SAMPLES, d, mode)
                else:
                    operands = Strided(to, 0), Strided(d, 0), x.transposed()
                    self._emit_product(*operands, 1, padded(n), SAMPLES, mode)
        else:
            table = [rows.row[x] for x in delta] + [self.zero] * (W.stride - len(delta))
            by_sample = rows.buffer(rows.lanes * W.stride)
            rows.emit(kernels.transpose, by_sample, W.stride, W.stride, rows.lanes, table=table)
            self._in_chunks(W, x, Strided(by_sample, W.stride), W in at_once)
        for to, mode in self._destination(b):
            rows.emit(dots, to, rows.together(delta), rows.lanes, b.units, SAMPLES, self.one, mode)

    def _of_sample(self, block: Block, delta: list[Scalar], at_once: set[Matrix]) -> None:
        rows, (W, b), n = self.rows, self.layout.blocks[block], len(block.x)
        d = rows.alone(delta)
        if W.stride == 1:
            of_weights = (0, 1, n, d, rows.alone(block.x))
        else:
            of_weights = (W.stride, n, W.units, self._x[block].start, d)
        for matrix, shape in ((b, (0, 1, b.units, self.one, d)), (W, of_weights)):
            if matrix in at_once:
                rows.emit(update_outer, matrix.offset or 0, *shape)
            else:
                for to, mode in self._destination(matrix):
                    rows.emit(outer, to, *shape, mode)

    def _in_chunks(self, W: Matrix, x: Strided, delta: Strided, at_once: bool) -> None:
        rows, (n, stride) = self.rows, W.indices.shape
        if not at_once:
            for to, mode in self._destination(W):
                self._product(Strided(to, stride), x, delta, n, stride, SAMPLES, mode)
            return
        step = padded(CHUNK // stride + 1)
        chunk = Strided(rows.buffer(step * stride), stride)
        for i, count in _cuts(n, step, 4):
            some_inputs = Strided(x.at(i, 0), x.down, x.across)
            self._product(chunk, some_inputs, delta, count, stride, SAMPLES, OVERWRITE)
            rows.emit(update, (W.offset or 0) + i * stride, chunk.start, count * stride)

    def _destination(self, matrix: Matrix) -> list[tuple[Field, int]]:
        """Where a matrix's gradient goes, and whether it adds to what is there; none if frozen."""
        if not matrix.trained:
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
