"""Instructions for dense blocks: Nielsen's matrix form, derived from the scalar graph."""

from __future__ import annotations

from microbp.tape import kernels
from microbp.tape.assembly import Field, shift
from microbp.tape.dense_kernels import (
    ADD,
    ADD_UNLESS_FRESH,
    NO_BIAS,
    OVERWRITE,
    SAMPLES,
    backward_one,
    forward_one,
    gradient_one,
    product,
    update_one,
)
from microbp.tape.passes import Block
from microbp.tape.rows import Rows, whole_vectors
from microbp.tape.scalars import COLUMN, Scalar
from microbp.tape.weights import Layout, Matrix, padded

WIDE = 16  # with this many inputs from the data, samples are not turned into rows first
DEPTH = 200  # inputs in one product, so that its strip of weights stays in the first cache
CHUNK = 2048  # likewise, gradients that are made and used at a time


def reads_samples(block: Block, lanes: int) -> bool:
    """Whether a block takes its inputs straight from the data, sample by sample."""
    if lanes == 1 or len(block.x) < WIDE or block.x[0].kind is not COLUMN:
        return False
    source, first = block.x[0].tag
    return all(x.kind is COLUMN and x.tag == (source, j) for j, x in enumerate(block.x, first))


class Dense:
    def __init__(self, rows: Rows, layout: Layout, widths: tuple[int, ...], grads: int) -> None:
        self.rows, self.layout, self.widths = rows, layout, widths
        self.grads = grads  # where each trained weight's gradient lies, as in θ
        self.zero, self.one = rows.constant(0.0), rows.constant(1.0)
        self.written: set[Matrix] = set()  # whose gradients need no clearing
        self.scattered: list[Field] = []  # pairs (a float, the gradient that it belongs to)
        self._matrices: dict[Matrix, Field] = {}
        self._samples: dict[int, Field] = {}
        self._x: dict[Block, tuple[Field, int, int]] = {}  # and its strides by input and by sample

    def _matrix(self, matrix: Matrix) -> Field:
        if matrix.offset is not None:
            return ~matrix.offset
        if matrix not in self._matrices:
            table = self.layout.home[matrix.indices].ravel().tolist()
            spare = 3 * matrix.indices.shape[1]  # `backward_one` reads four rows at a time
            self._matrices[matrix] = to = (self.rows.buffer(len(table) + spare), 0)
            self.rows.emit(kernels.pick, to, ~0, len(table), table=table)
        return self._matrices[matrix]

    def forward(self, block: Block) -> None:
        rows, lanes, n, m = self.rows, self.rows.lanes, len(block.x), len(block.s)
        W, b = map(self._matrix, self.layout.blocks[block])
        units, s = padded(m), rows.place(block.s, whole=True)
        if reads_samples(block, lanes):
            source, first = block.x[0].tag
            stride = padded(self.widths[source], 8) | 8  # odd, in cache lines: rows do not collide
            if source not in self._samples:
                self._samples[source] = to = (rows.buffer(lanes * stride), 0)
                rows.emit(kernels.copy_samples, to, stride, source, self.widths[source])
            x, by_sample = shift(self._samples[source], first), (rows.buffer(lanes * units), 0)
            self._x[block] = (x, 1, stride)
            rows.emit(product, by_sample, units, self.one, 0, 0, b, 0, SAMPLES, units, 1, OVERWRITE)
            self._product(by_sample, units, x, stride, 1, W, units, SAMPLES, units, n, ADD)
            table = [shift(by_sample, lane * units) for lane in range(lanes)]
            rows.emit(kernels.transpose, s, lanes, lanes, units, table=table)
            return
        self._x[block] = (x := rows.together(block.x), lanes, 1)
        if lanes == 1:
            rows.emit(forward_one, s, x, W, b, n, units)
        else:
            rows.emit(product, s, lanes, b, 1, 0, self.one, 0, m, lanes, 1, OVERWRITE)
            self._product(s, lanes, W, 1, units, x, lanes, m, lanes, n, ADD)

    def _product(
        self, c: Field, c_i: int, a: Field, a_i: int, a_k: int, b: Field, b_k: int,
        rows: int, columns: int, depth: int, mode: int,
    ) -> None:  # fmt: skip
        step = -(-depth // -(-depth // DEPTH))
        for k in range(0, depth, step):
            self.rows.emit(product, c, c_i, shift(a, k * a_k), a_i, a_k, shift(b, k * b_k), b_k,
                           rows, columns, min(step, depth - k), ADD if k else mode)  # fmt: skip

    def backward(self, block: Block, delta: list[Scalar], results: list[Scalar]) -> None:
        """∂J/∂x from δ."""
        rows, lanes, n, m = self.rows, self.rows.lanes, len(block.x), len(block.s)
        W = self._matrix(self.layout.blocks[block][0])
        d, to = rows.together(delta), rows.place(results)
        if lanes == 1:
            rows.emit(backward_one, to, d, W, n, m)
        else:
            self._product(to, lanes, W, padded(m), 1, d, lanes, n, lanes, m, OVERWRITE)

    def gradients(self, block: Block, delta: list[Scalar], direct: set[Matrix]) -> None:
        """∂J/∂W and ∂J/∂b from δ. Matrices in `direct` are updated on the spot."""
        rows, lanes, m = self.rows, self.rows.lanes, len(block.s)
        W, b = self.layout.blocks[block]
        if lanes == 1:
            d = rows.row[delta[0]] if rows.owns_padding(delta) else rows.copy(delta)
        else:
            d, table = (rows.buffer(lanes * padded(m)), 0), [rows.row[x] for x in delta]
            table = whole_vectors(table, self.zero)
            rows.emit(kernels.transpose, d, padded(m), len(table), lanes, table=table)
        inputs = {W: self._x[block], b: (self.one, 0, 1)}
        if lanes == 1 and W in direct:
            bias = self._matrix(b) if b in direct else NO_BIAS
            rows.emit(update_one, self._matrix(W), bias, inputs.pop(W)[0], d, len(block.x), m)
            inputs = {} if b in direct else inputs
        for matrix, x in inputs.items():
            if matrix.trained:
                self._gradient(matrix, x, d, matrix in direct)

    def _gradient(
        self, matrix: Matrix, inputs: tuple[Field, int, int], d: Field, now: bool
    ) -> None:
        rows, (n, units), (x, x_i, x_k) = self.rows, matrix.indices.shape, inputs
        step = n if rows.lanes == 1 else padded(CHUNK // units + 1)
        to: Field
        if now or matrix.offset is None:
            to, mode = (rows.buffer((min(step, n) if now else n) * units), 0), OVERWRITE
        else:
            to = self.grads + matrix.offset
            mode = ADD if matrix in self.written else ADD_UNLESS_FRESH
            self.written.add(matrix)
        for i in range(0, n, step):
            chunk, count = to if now else shift(to, i * units), min(step, n - i)
            if rows.lanes == 1:
                rows.emit(gradient_one, chunk, x, d, n, matrix.units, mode)
            else:
                rows.emit(product, chunk, units, shift(x, i * x_i), x_i, x_k, d, units,
                          count, units, SAMPLES, mode)  # fmt: skip
            if now and matrix.offset is not None:
                rows.emit(kernels.update, matrix.offset + i * units, chunk, count * units)
        if matrix.offset is None:
            for i, home in enumerate(self.layout.home[matrix.indices].ravel().tolist()):
                if home < self.layout.size:
                    self.scattered += (shift(to, i), self.grads + home)
