"""`dropout`: during training, each number is silenced at random."""

import random
from typing import Any

from microbp.ops import where
from microbp.support.arguments import real
from microbp.support.watching import tracer


def mask(draw: Any, p: float) -> Any:
    """0 with probability p. Otherwise it is more than 1, so that the mean is 1."""
    return where(draw < p, 0.0, 1 / (1 - p))


def dropout(xs: Any, p: float) -> list[Any]:
    """Each x becomes 0 with probability p, and otherwise x / (1 − p).

    `fit` and `trainer` draw afresh for each row and update. `predict` and validation drop nothing.
    """
    if not hasattr(xs, "__iter__") or getattr(xs, "ndim", 1) != 1:
        raise TypeError(f"dropout takes a flat list of Values first, not {xs!r:.60}")
    if not (p := real("dropout's p", p, below=1)):
        return list(xs)
    if watch := tracer.get():
        return [x * watch.new_mask(p) for x in xs]
    return [x * mask(random.random(), p) for x in xs]
