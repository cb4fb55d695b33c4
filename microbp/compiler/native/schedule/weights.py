"""Where the weights live while a program runs: one array θ, with dense blocks as matrices.

θ holds the trained weights, two copies of that length for the optimizer's state, then the rest.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from microbp.compiler.lower.passes import Block, Passes
from microbp.compiler.lower.scalars import WEIGHT
from microbp.compiler.native.codegen.simd import WIDTH

LONG = 8  # a lone unit with this many inputs keeps its weights as a vector, with no padding


def divide_up(n: int, divisor: int) -> int:
    return (n + divisor - 1) // divisor


def padded(n: int, unit: int = WIDTH) -> int:
    return divide_up(n, unit) * unit


def _stride(inputs: int, units: int) -> int:
    """From one input's weights to the next's."""
    if units == 1 and inputs >= LONG:
        return 1
    stride = padded(units)
    if inputs > 32 and stride % 64 == 0:
        return stride + 8  # rows a power of two apart compete for the same places in the cache
    return stride


@dataclass(eq=False)
class Matrix:
    """A block's weights, or its biases as a matrix of one row."""

    indices: NDArray[Any]  # which weight is at (input, unit)
    units: int
    trained: bool
    offset: int | None = None  # None if it mixes frozen weights in or shares some: then it is built
    private: bool = True  # no other part of the program uses these weights

    @property
    def stride(self) -> int:
        return self.indices.shape[1]

    @property
    def size(self) -> int:
        return padded(self.indices.size)


class BlockWeights(NamedTuple):
    W: Matrix
    b: Matrix


class WeightLayout:
    def __init__(self, passes: Passes) -> None:
        n = passes.trace.trained
        self.zero = n + len(passes.trace.fixed)  # the index of the padding's 0.0
        self.home = np.full(self.zero + 1, -1)  # each weight's place in θ
        self.blocks: dict[Block, BlockWeights] = {}
        distinct: dict[Any, Matrix] = {}
        for block in passes.blocks.values():
            biases = [[self.zero if b is None else b] for b in block.b]
            W, b = (self._matrix(units, n, distinct) for units in (block.W, biases))
            self.blocks[block] = BlockWeights(W, b)
        self.matrices = list(distinct.values())

        loose = np.zeros(self.zero + 1, bool)  # weights that are read one at a time
        loose[[x.tag for group in passes.program.groups for x in group if x.kind is WEIGHT]] = True
        self._slots: list[NDArray[Any]] = []
        self._size = 0
        for matrix in self.matrices:
            real = matrix.indices[:, : matrix.units].ravel()
            if (real < n).all() and (self.home[real] < 0).all() and _distinct(real):
                matrix.offset = self._place(matrix.indices)
            elif matrix.trained:
                loose[matrix.indices] = True
        self._place(np.flatnonzero(self.home[:n] < 0))
        self.size = self._size
        self.span = self.size + 10 * WIDTH  # so that a weight and its state do not alias in cache
        self._place(np.full(3 * self.span - self.size, self.zero))
        for matrix in self.matrices:
            matrix.private &= not loose[matrix.indices[matrix.indices < n]].any()
            if not matrix.trained:
                matrix.offset = self._place(matrix.indices)
        self._place(np.append(np.flatnonzero(loose & (self.home < 0)), self.zero))
        self.sources = np.concatenate(self._slots)  # which weight each place of θ holds

    def _matrix(self, units: Any, trained: int, distinct: dict[Any, Matrix]) -> Matrix:
        indices = np.full((len(units[0]), _stride(len(units[0]), len(units))), self.zero)
        indices[:, : len(units)] = np.array(units).T
        key = (len(units), indices.tobytes())
        if key in distinct:
            distinct[key].private = False
        else:
            distinct[key] = Matrix(indices, len(units), bool((indices < trained).any()))
        return distinct[key]

    def _place(self, indices: NDArray[Any]) -> int:
        offset, slots = self._size, np.full(padded(indices.size), self.zero)
        slots[: indices.size] = indices.ravel()
        self.home[slots] = np.arange(offset, offset + len(slots))
        self._slots.append(slots)
        self._size += len(slots)
        return offset


def _distinct(indices: NDArray[Any]) -> bool:
    return len(set(indices.tolist())) == len(indices)
