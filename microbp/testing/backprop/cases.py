"""The networks to try, smallest first, so that the first to fail needs no shrinking."""

from __future__ import annotations

import random
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from microbp.nn.matrix import matrix_backprop
from microbp.nn.network import MLP

Array = NDArray[Any]

# Where the layers are of one size, a wrong matrix still fits, and its numbers tell which it is.
# fmt: off
_SIZES = [
    (1, 1), (1, 1, 1), (2, 2), (2, 2, 2), (2, 2, 2, 2), (3, 3, 3), (2, 2, 2, 2, 2),
    (2, 1), (1, 2), (2, 3), (1, 2, 1), (2, 1, 2), (2, 3, 1), (2, 3, 4), (4, 3, 2), (3, 2, 4, 2),
]
# fmt: on
MILD = 1.0  # numbers up to this size saturate no neuron, which would hide a slip
_SCALES = (MILD, MILD, 4.0)


@dataclass(frozen=True, eq=False)
class Case:
    """A network and one sample, in Nielsen's shapes: every vector is a column."""

    weights: list[Array]
    biases: list[Array]
    x: Array
    y: Array
    scale: float = MILD

    @cached_property
    def sizes(self) -> tuple[int, ...]:
        return len(self.x), *map(len, self.biases)

    @property
    def name(self) -> str:
        return "-".join(map(str, self.sizes))

    @property
    def is_square(self) -> bool:
        return len(set(self.sizes)) == 1

    def network(self, layers: int | None = None) -> MLP:
        """microbp's own network with these weights, or with those of the first few layers."""
        pairs = [(w, b.ravel()) for w, b in zip(self.weights, self.biases, strict=True)][:layers]
        net = MLP(self.sizes[: len(pairs) + 1], seed=0)
        net.set_weights(pairs)
        return net

    @cached_property
    def a(self) -> list[Array]:
        """The activations. `a[i]` is the input of `weights[i]`."""
        forward = matrix_backprop(self.network(), self.x.T, self.y.T)
        return [self.x, *forward.a]

    def delta(self, i: int, following: Array | None) -> Array:
        """The δ that goes with `biases[i]`: by BP1, or by BP2 from the next layer's δ."""
        a = self.a[i + 1]
        error = a - self.y if following is None else self.weights[i + 1].T @ following
        return error * a * (1 - a)


def draw(rng: random.Random, sizes: tuple[int, ...], scale: float = MILD) -> Case:
    """Numbers with one decimal, so that the case can be typed. None is 0 or 1, which hide slips."""
    tenths = [k / 10 for k in range(-int(10 * scale), int(10 * scale) + 1) if abs(k) not in (0, 10)]

    def array(rows: int, columns: int = 1) -> Array:
        n = rows * columns
        numbers = rng.sample(tenths, n) if n <= len(tenths) else rng.choices(tenths, k=n)
        return np.reshape(numbers, (rows, columns))

    weights = [array(m, n) for n, m in pairwise(sizes)]
    y = np.array([[rng.choice((0.0, 1.0, 0.1, 0.9))] for _ in range(sizes[-1])])
    return Case(weights, [array(m) for m in sizes[1:]], array(sizes[0]), y, scale)


def cases(examples: int, seed: int) -> list[Case]:
    """Each size of a fixed list three times, and then `examples` networks of random sizes."""
    rng = random.Random(seed)
    fixed = [draw(rng, sizes, scale) for sizes in _SIZES for scale in _SCALES]
    sizes = [tuple(rng.choices(range(1, 7), k=rng.randint(2, 5))) for _ in range(examples)]
    return fixed + [draw(rng, each, rng.choice((2.0, 4.0))) for each in sorted(sizes, key=sum)]


def with_equal_inputs(z: float) -> Case:
    """A network whose hidden and output neurons both have this weighted input."""
    one, a = np.ones((1, 1)), 1 / (1 + np.exp(-z))
    return Case(
        [0.5 * one, 0.7 * one], [(z - 0.4) * one, (z - 0.7 * a) * one], 0.8 * one, 0.1 * one
    )


def agree(theirs: Array, right: Array) -> bool:
    """Near saturation, σ(1 − σ) keeps only its absolute accuracy."""
    miss = np.abs(theirs - right).max()
    return bool(miss <= 1e-7 * np.abs(right).max() + 1e-13)
