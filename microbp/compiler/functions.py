"""`compile`: a scalar function's value and gradient, at one point or at many."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from microbp.compiler import Array, Plan, Trace, evaluate, plan
from microbp.compiler.trace.tracer import trace
from microbp.support.arguments import table, whole
from microbp.value import Value


def numbers_of(fixed: Sequence[Any]) -> list[float]:
    return [x if type(x) is float else x.data for x in fixed]


class Compiled:
    """A function of `n` numbers on the compiled path. Calling it gives the value alone."""

    def __init__(self, f: Callable[[list[Value]], Any], n: int) -> None:
        if not callable(f):
            raise TypeError(f"compile takes a function, not {type(f).__name__}")
        self.f, self.n = f, whole("n", n)
        self._retrace()

    def _retrace(self) -> None:
        graph, fixed = trace(lambda xs: [one_output(self.f(xs), "the function")], (self.n,))
        outside = [x for x in fixed if isinstance(x, Value)]
        self._traced: tuple[Trace, list[float], dict[Any, Plan]]
        self._traced = (graph, numbers_of(fixed), {})
        self._outside, self._seen = outside, numbers_of(outside)

    def _run(self, X: Array, respect: str | None, dense: bool = True) -> tuple[Array, Array]:
        if self._outside and numbers_of(self._outside) != self._seen:
            self._retrace()  # a Value that f closes over has changed
        graph, numbers, plans = self._traced
        if (chosen := plans.get((respect, dense))) is None:
            chosen = plans[respect, dense] = plan(graph, respect, dense)
        values, gradients = evaluate(chosen, X, numbers)
        if chosen.passes.gated and (bad := np.isnan(gradients).any(axis=1)).any():
            gradients[bad] = self._run(X[bad], respect, dense=False)[1]
        return values, gradients

    def _points(self, x: Any) -> tuple[Array, bool]:
        """The points as rows, and whether there was just one."""
        X = np.ascontiguousarray(x)  # which makes a single number a list of one
        if X.dtype != _FLOAT:
            X = table("x", X, finite=False).reshape(X.shape)
        if one := X.ndim == 1:
            X = X[None]
        if X.ndim != 2 or X.shape[1] != self.n or not len(X):
            raise ValueError(
                f"x must be one point of {self.n} number(s) or an array of shape (N, {self.n}), "
                f"not of shape {np.shape(x)}"
            )
        return X, one

    def __call__(self, x: Any) -> Any:
        X, one = self._points(x)
        values = self._run(X, None)[0]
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


_FLOAT = np.dtype(float)


def one_output(result: Any, what: str) -> Any:
    """A function's single result. A list of one will do, since networks return lists."""
    if isinstance(result, (list, tuple, np.ndarray)) and np.size(result) == 1:
        result = np.ravel(result)[0]
    if not isinstance(result, (Value, int, float, np.number)):
        many = isinstance(result, (list, tuple, np.ndarray))
        got = f"{np.size(result)} of them: add them up with total()" if many else f"{result!r}"
        raise TypeError(f"{what} must return one Value, not {got}")
    return result


def compile(f: Callable[[list[Value]], Any], n: int) -> Compiled:
    """Trace `f`, a function of a list of `n` values, for fast values and gradients.

    Plain numbers that `f` closes over are fixed now; `Value`s are followed as they change.
    """
    return Compiled(f, n)
