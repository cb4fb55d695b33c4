"""`compile`: a scalar function's value and gradient, at one point or at many."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from microbp.compiler import Array, Plan, evaluate, plan
from microbp.compiler.trace.tracer import Traced, trace
from microbp.support.arguments import probabilities, table, whole
from microbp.support.watching import numbers_of
from microbp.value import Value

_FLOAT = np.dtype(float)


class _Version(NamedTuple):
    """All that follows from one trace. It is replaced whole, so threads can share the function."""

    traced: Traced
    read: list[float]  # what `traced.read` held
    fixed: list[float]
    plans: dict[Any, Plan]


class Compiled:
    """A function of `n` numbers on the compiled path. Calling it gives the value alone."""

    def __init__(self, f: Callable[[list[Value]], Any], n: int) -> None:
        if not callable(f):
            raise TypeError(f"compile takes a function, not {type(f).__name__}")
        self.f, self.n = f, whole("n", n)
        self._retrace()

    def _retrace(self) -> None:
        def outputs(xs: list[Value]) -> list[Any]:
            self._outputs = len(ys := outputs_of(self.f(xs), "the function"))
            return ys

        first, last = np.linspace(0.1, 0.9, 2 * self.n).reshape(2, 1, -1).tolist()
        traced = trace(outputs, first, last)
        self._version = _Version(traced, numbers_of(traced.read), traced.numbers(), {})

    def _run(self, X: Array, respect: str | None, dense: bool = True) -> tuple[Array, Array]:
        traced, read, fixed, plans = self._version
        if read and numbers_of(traced.read) != read:
            self._retrace()  # a Value that f closes over has changed
            traced, read, fixed, plans = self._version
        for _, j in traced.probabilities:
            probabilities("x", X, j)
        if (chosen := plans.get((respect, dense))) is None:
            if respect and self._outputs > 1:
                one_output([0.0] * self._outputs, "for its gradient, the function")
            chosen = plans[respect, dense] = plan(traced.trace, respect, dense)
        values, gradients = evaluate(chosen, X, fixed)
        if chosen.passes.gated and (bad := np.isnan(gradients).any(axis=1)).any():
            gradients[bad] = self._run(X[bad], respect, dense=False)[1]
        return values, gradients

    def _points(self, x: Any) -> tuple[Array, bool]:
        """The points as rows, and whether there was just one."""
        X = np.ascontiguousarray(x)  # which makes a single number a list of one
        if X.dtype != _FLOAT or (X is not x and hasattr(x, "mask")):
            X = table("x", np.atleast_1d(x) if X.size == 1 else x, finite=False).reshape(X.shape)
        if one := X.ndim == 1:
            X = X[None]
        if X.ndim != 2 or X.shape[1] != self.n or not len(X):
            raise ValueError(
                f"x must be one point of {self.n} number(s) or an array of shape (N, {self.n}), "
                f"not of shape {np.shape(x)}"
            )
        return X, one

    def __call__(self, x: Any) -> Any:
        """A function that returns several values gives one more axis, for those."""
        X, one = self._points(x)
        values = self._run(X, None)[0]
        if values.shape[1] > 1:
            return values[0] if one else values
        return values.item() if one else values[:, 0]

    def value_and_grad(self, x: Any) -> tuple[Any, Array]:
        """For one point, a float and an (n,) array; for N points, an (N,) and an (N, n) array."""
        X, one = self._points(x)
        values, gradients = self._run(X, "inputs")
        return (values.item(), gradients[0]) if one else (values[:, 0], gradients)

    def __reduce__(self) -> tuple[Any, ...]:
        return Compiled, (self.f, self.n)

    def __repr__(self) -> str:
        return f"compile({getattr(self.f, '__name__', self.f)}, {self.n})"


def outputs_of(result: Any, what: str) -> list[Any]:
    """What a function returned, as a flat list of nodes and numbers."""
    items = np.ravel(result).tolist() if isinstance(result, np.ndarray) else result
    items = list(items) if isinstance(items, (list, tuple)) else [items]
    if not items or not all(isinstance(y, (Value, int, float, np.number)) for y in items):
        raise TypeError(f"{what} must return a Value or a list of them, not {result!r:.60}")
    return items


def one_output(result: Any, what: str) -> Any:
    """A function's single result. A list of one will do, since networks return lists."""
    if len(items := outputs_of(result, what)) > 1:
        advice = "add them up with total()"
        raise TypeError(f"{what} must return one Value, not {len(items)} of them: {advice}")
    return items[0]


def compile(f: Callable[[list[Value]], Any], n: int) -> Compiled:
    """Trace `f`, a function of a list of `n` values, for fast values and gradients.

    Plain numbers that `f` closes over are fixed now; `Value`s are followed as they change.
    """
    return Compiled(f, n)
