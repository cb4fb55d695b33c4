"""Two classes of points in the plane, from easy to hard. They are the same on every machine."""

import math
import random
from collections.abc import Callable

from microbp.data.problems import HIGH, LOW, Problem

POINTS = 200


def _toy(sizes: list[int], place: Callable[[int, float], complex], noise: float) -> Problem:
    """`place(kind, u)` is a point of class 0 or 1, as u runs from 0 to 1."""
    gauss, X, T = random.Random(0).gauss, [], []
    for i in range(POINTS):
        z = place(i % 2, i / POINTS)
        X.append([round(x + gauss(0, noise), 2) for x in (z.real, z.imag)])
        T.append([(LOW, HIGH)[i % 2]])
    return Problem(sizes, X, T, tolerance=0.01)


def _polar(radius: float, turns: float) -> complex:
    return radius * complex(math.cos(math.tau * turns), math.sin(math.tau * turns))


def blobs() -> Problem:
    return _toy([2, 1], lambda kind, u: (2 * kind - 1) * (0.9 + 0.7j), noise=0.45)


def circle() -> Problem:
    return _toy([2, 4, 1], lambda kind, u: _polar(0.5 if kind else 1.7, u), noise=0.2)


def moons() -> Problem:
    def place(kind: int, u: float) -> complex:
        return (2 * kind - 1) * (_polar(1.3, u / 2) - (0.65 + 0.3j))

    return _toy([2, 6, 1], place, noise=0.12)


def spirals() -> Problem:
    return _toy([2, 12, 12, 1], lambda kind, u: _polar(0.2 + 2 * u, 1.4 * u + kind / 2), noise=0.06)


TOYS = {toy.__name__: toy for toy in (blobs, circle, moons, spirals)}
