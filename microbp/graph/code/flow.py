"""The gradient that arrives at parts and passes between them, and its size."""

import math
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from microbp.graph.code.scopes import Scope, Site
from microbp.graph.code.splitting import Part
from microbp.graph.node import Node

MEASURE = "A gradient's size is its Euclidean norm: the root of the sum of its squares."

Gradient = dict[Node, float | None]  # None where every edge is closed


def norm(grads: Collection[float | None]) -> float | None:
    """None if no gradient passes at all. `hypot` keeps a vanishing one from underflowing."""
    known = [grad for grad in grads if grad is not None]
    return None if not known else math.nan if any(map(math.isnan, known)) else math.hypot(*known)


@dataclass(eq=False)
class Transfer:
    """What `target` sends back to one variable of `source`."""

    source: Part
    target: Part
    variable: str  # or "" if there is none
    grads: Gradient = field(default_factory=dict)
    # The loops that carry it from one repeat to a later one; None for edges within a repeat.
    carriers: dict[Site | None, None] = field(default_factory=dict)

    @cached_property
    def size(self) -> float | None:
        return norm(self.grads.values())


class Series(NamedTuple):
    """The size of the gradient that arrives at a part, in each repeat of one loop."""

    loop: Site | None  # None for the parts of an outline
    names: list[str]
    sizes: list[float | None]

    @property
    def spread(self) -> float:
        """How many powers of ten lie between the smallest and the largest."""
        powers = [math.log10(size) for size in self.sizes if size and math.isfinite(size)]
        return max(powers, default=0) - min(powers, default=0)

    @property
    def varies(self) -> bool:
        return self.spread > 1e-9 or len({bool(size) for size in self.sizes}) > 1

    def heights(self) -> list[float]:
        """From 0 to 1, on a log scale, since gradients shrink by factors. 0 is for no gradient."""
        top = max((size for size in self.sizes if size and math.isfinite(size)), default=1.0)
        decades = 1.1 * max(self.spread, 1)
        return [
            0 if not size else 1 + (math.log10(size) - math.log10(top)) / decades
            if math.isfinite(size) else 1
            for size in self.sizes
        ]  # fmt: skip


def send(grads: Gradient, x: Node, user: Node, local: float | None) -> None:
    """Add what one edge sends back to x."""
    if user.grad is None or local is None:
        grads.setdefault(x, None)
    else:
        grads[x] = (grads.get(x) or 0.0) + user.grad * local


def carrier(earlier: Scope | None, later: Scope | None) -> Site | None:
    """The loop, or the repeated call, that has moved on between these two runs."""
    if earlier and later:
        for a, b in zip(earlier.stack(), later.stack(), strict=False):
            if a is not b:
                return a.site if a.site == b.site else None
    return None
