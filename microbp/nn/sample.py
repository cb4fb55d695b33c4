"""One sample, as users pass it to a network or a loss."""

from collections.abc import Iterable
from typing import Any

from microbp.value import Value


def as_nodes(name: str, xs: Any, role: str | None, size: int | None = None) -> list[Value]:
    """A list of nodes, with numbers made into leaves. A single number stands for a list of one."""
    if type(xs) is not list:
        if getattr(xs, "ndim", 1) > 1:
            raise _many_rows(name, size, f"an array of shape {xs.shape}")
        xs = xs.tolist() if hasattr(xs, "tolist") else xs
        xs = list(xs) if isinstance(xs, Iterable) and not isinstance(xs, str) else [xs]
    if xs and isinstance(xs[0], (list, tuple)):
        raise _many_rows(name, size, f"{len(xs)} row(s) of {len(xs[0])}")
    if size is not None and len(xs) != size:
        raise ValueError(f"{name}: expected {size} number(s), got {len(xs)}")
    return [x if isinstance(x, Value) else Value(x, role=role) for x in xs]


def _many_rows(name: str, size: int | None, got: str) -> ValueError:
    wanted = "one sample" if size is None else f"one sample of {size} number(s)"
    advice = "pass one row, or use predict or fit for many"
    return ValueError(f"{name}: expected {wanted}, got {got}; {advice}")
