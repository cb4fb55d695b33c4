"""Where the weights live while a program runs: one array θ, with dense blocks as matrices.

θ holds the trained weights, two copies of that length for the optimizer's state, then the rest.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from microbp.compiler.lower.blocks import Affine
from microbp.compiler.lower.passes import Passes
from microbp.compiler.lower.scalars import WEIGHT
from microbp.compiler.native.codegen.simd import WIDTH

ZERO = -1  # the index of the padding's 0.0, which follows all the shared numbers
LONG = 8  # a lone unit with this many inputs keeps its weights as a vector, with no padding


def divide_up(n: int, divisor: int) -> int:
    return (n + divisor - 1) // divisor


def padded(n: int, unit: int = WIDTH) -> int:
    return divide_up(n, unit) * unit


def _stride(inputs: int, units: int, looks_up: bool) -> int:
    """From one input's weights to the next's."""
    if units == 1 and inputs >= LONG and not looks_up:
        return 1
    stride = padded(units, WIDTH if units <= 16 else 2 * WIDTH)  # doubled vectors stay aligned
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


class Matrices(NamedTuple):
    W: Matrix
    b: Matrix | None


class WeightLayout:
    """One layout serves the passes for all the lengths of row."""

    def __init__(self, every: Sequence[Passes]) -> None:
        n = every[0].trace.trained
        count = n + max(len(passes.trace.fixed) for passes in every) + 1
        self.home = np.full(count, -1)  # each weight's place in θ
        self.of: dict[Affine, Matrices] = {}
        loose = np.zeros(count, bool)  # weights that are read one at a time
        distinct: dict[Any, Matrix] = {}
        # The longest rows show best which weights belong together, so theirs are placed first.
        for passes in sorted(every, key=lambda passes: -len(passes.trace.operations)):
            self._find_matrices(passes, distinct)
            read = (x.tag for group in passes.groups if group[0].kind is WEIGHT for x in group)
            loose[list(read)] = True

        self._slots: list[NDArray[Any]] = []
        self._size = 0
        for matrix in distinct.values():
            real = matrix.indices[:, : matrix.units].ravel()
            if _all_trained(real, n) and (self.home[real] < 0).all() and _distinct(real):
                matrix.offset = self._place(matrix.indices)
            elif matrix.trained:
                loose[matrix.indices] = True
        self._place(np.flatnonzero(self.home[:n] < 0))
        self.size = self._size
        # So that a weight and its state do not alias in the cache.
        self.span = padded(self.size, 2 * WIDTH) + 10 * WIDTH
        self._place(np.full(3 * self.span - self.size, ZERO))
        for matrix in distinct.values():
            matrix.private &= not loose[matrix.indices[matrix.indices != ZERO]].any()
            if not matrix.trained:
                matrix.offset = self._place(matrix.indices)
        loose[ZERO] = False
        self._place(np.append(np.flatnonzero(loose & (self.home < 0)), ZERO))
        self.sources = np.concatenate(self._slots)  # which weight each place of θ holds
        self.homes = self.home[:n]  # of the trained weights

    def _find_matrices(self, passes: Passes, distinct: dict[Any, Matrix]) -> None:
        used: set[Matrix] = set()

        def matrix(units: Any, looks_up: bool = False) -> Matrix:
            inputs = len(units[0])
            indices = np.full((inputs, _stride(inputs, len(units), looks_up)), ZERO)
            indices[:, : len(units)] = np.array(units).T
            trained = bool(((indices != ZERO) & (indices < passes.trace.trained)).any())
            key = (inputs, len(units), indices.tobytes())
            found = distinct.setdefault(key, Matrix(indices, len(units), trained))
            found.private &= found not in used
            used.add(found)
            return found

        affines = dict.fromkeys(block.affine for block in passes.blocks)
        for affine in sorted(affines, key=lambda affine: -affine.uses):  # the busiest get a place
            biases = [[ZERO if b is None else b] for b in affine.b]
            self.of[affine] = Matrices(
                matrix(affine.W, affine.looks_up),
                matrix(biases) if set(affine.b) != {None} else None,
            )

    def _place(self, indices: NDArray[Any]) -> int:
        # A large matrix starts a cache line.
        gap = -self._size % (2 * WIDTH) if indices.ndim == 2 and indices.size > 64 else 0
        offset, slots = self._size + gap, np.full(gap + padded(indices.size), ZERO)
        slots[gap : gap + indices.size] = indices.ravel()
        self.home[slots] = np.arange(self._size, self._size + len(slots))
        self._slots.append(slots)
        self._size += len(slots)
        return offset

    def real_stretches(self) -> list[int]:
        """The start and the size of each stretch of trained weights that has no padding in it."""
        real = np.concatenate([[False], self.sources[: self.size] != ZERO, [False]])
        edges = np.flatnonzero(np.diff(real))
        edges[1::2] -= edges[::2]
        return edges.tolist()


def _all_trained(indices: NDArray[Any], trained: int) -> bool:
    return bool(indices.min() > ZERO and indices.max() < trained)


def _distinct(indices: NDArray[Any]) -> bool:
    return len(set(indices.tolist())) == len(indices)
