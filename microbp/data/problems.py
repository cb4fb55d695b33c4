"""The lecture's two problems, with its networks and settings."""

import math
from dataclasses import dataclass
from typing import Any

LOW, HIGH = 0.05, 0.95  # a sigmoid reaches neither 0 nor 1, so these stand for them
LR, MOMENTUM = 0.9, 0.6  # η and α


@dataclass(frozen=True)
class Problem:
    sizes: list[int]
    X: list[list[float]]
    T: list[list[float]]  # as the network sees them, within [LOW, HIGH]
    tolerance: float  # τ, for the mean of ‖t − z‖² in the original units
    scale: float = 1.0  # original = scale · z + offset
    offset: float = 0.0

    def original(self, z: Any) -> Any:
        """Outputs or targets, in the original units."""
        return self.scale * z + self.offset

    def target_loss(self, tolerance: float) -> float:
        """τ as a bound on the mean of ½‖t − z‖² in the network's units, which `fit` takes."""
        return tolerance / (2 * self.scale**2)


def xor() -> Problem:
    X = [[LOW, LOW], [LOW, HIGH], [HIGH, LOW], [HIGH, HIGH]]
    return Problem([2, 2, 1], X, [[LOW], [HIGH], [HIGH], [LOW]], tolerance=0.001)


def sincos(side: int = 25) -> Problem:
    """sin(x₁)·cos(x₂) on a `side` × `side` grid over [−π, π]², x₂ varying fastest."""
    axis = [math.pi * (2 * i / (side - 1) - 1) for i in range(side)]
    X = [[x1, x2] for x1 in axis for x2 in axis]
    scale = 2 / (HIGH - LOW)
    offset = -1 - scale * LOW
    T = [[(math.sin(x1) * math.cos(x2) - offset) / scale] for x1, x2 in X]
    return Problem([2, 10, 10, 1], X, T, tolerance=0.05, scale=scale, offset=offset)


PROBLEMS = {"xor": xor, "sincos": sincos}
