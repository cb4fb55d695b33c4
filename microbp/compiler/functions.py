"""`compile`: a scalar function's value and gradient, at one point or at many."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from microbp.compiler import Array, Group, Plan, check_rows, evaluate, plan
from microbp.compiler.trace.tracer import Traced, trace
from microbp.support.arguments import table, whole
from microbp.support.watching import numbers_of
from microbp.value import Value

_FLOAT = np.dtype(float)


class _Version(NamedTuple):
    """All that follows from one trace. It is replaced whole, so threads can share the function."""

    traced: Traced
    outside: list[Value]  # those that it looked into, and then those that it computes with
    numbers: list[float]  # what they held
    fixed: list[float]
    plans: dict[Any, Plan]

    @classmethod
    def now(cls, traced: Traced, plans: dict[Any, Plan]) -> "_Version":
        outside = traced.read + traced.frozen()
        return cls(traced, outside, numbers_of(outside), traced.numbers(), plans)


class Compiled:
    """A function of `n` numbers on the compiled path. Calling it gives the value alone."""

    def __init__(self, f: Callable[[list[Value]], Any], n: int) -> None:
        if not callable(f):
            raise TypeError(f"compile takes a function, not {type(f).__name__}")
        self.f, self.n = f, whole("n", n)
        self._retrace()

    def _retrace(self) -> None:
        def outputs(xs: list[Value]) -> list[Any]:
            self._outputs = len(ys := outputs_of(self.f(xs), "the function").ravel().tolist())
            return ys

        first, last = np.linspace(0.1, 0.9, 2 * self.n).reshape(2, 1, -1).tolist()
        traced = trace(outputs, first, last)
        if traced.trace.drops:
            raise ValueError("dropout draws random numbers, so it cannot be compiled on its own: "
                             "fit and trainer draw them, and predict leaves it out")  # fmt: skip
        self._version = _Version.now(traced, {})

    def _current(self) -> _Version:
        """It follows the Values that f closes over."""
        traced, outside, numbers, _, plans = self._version
        if (now := numbers_of(outside)) != numbers:
            if now[: len(traced.read)] != numbers[: len(traced.read)]:
                self._retrace()
            else:
                self._version = _Version.now(traced, plans)
        return self._version

    def _run(self, X: Array, respect: str | None, dense: bool = True) -> list[Array]:
        traced, _, _, fixed, plans = self._current() if self._version.outside else self._version
        if traced.probabilities or traced.indices:
            check_rows(traced, ["x"], Group(range(len(X)), (X,)))
        if (chosen := plans.get((respect, dense))) is None:
            if respect and self._outputs > 1:
                one_output([0.0] * self._outputs, "for its gradient, the function")
            chosen = plans[respect, dense] = plan((traced.trace,), respect, dense)
        results = evaluate(chosen, (X,), fixed)
        if chosen.gated and (bad := np.isnan(results[1]).any(axis=1)).any():
            results[1][bad] = self._run(X[bad], respect, dense=False)[1]
        return results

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


def outputs_of(result: Any, what: str) -> NDArray[Any]:
    """What a function returned, as an array of nodes and numbers. One alone is a list of one."""
    items = np.array(result, object, ndmin=1)
    if not items.size or not all(isinstance(y, (Value, int, float, np.number)) for y in items.flat):
        raise TypeError(f"{what} must return a Value, a list of them or equally long lists, "
                        f"not {result!r:.60}")  # fmt: skip
    return items


def one_output(result: Any, what: str) -> Any:
    """A function's single result. A list of one will do, since networks return lists."""
    if len(items := outputs_of(result, what).ravel()) > 1:
        advice = "add them up with total()"
        raise TypeError(f"{what} must return one Value, not {len(items)} of them: {advice}")
    return items[0]


def compile(f: Callable[[list[Value]], Any], n: int) -> Compiled:
    """Trace `f`, a function of a list of `n` values, for fast values and gradients.

    Plain numbers that `f` closes over are fixed now; `Value`s are followed as they change.
    """
    return Compiled(f, n)
