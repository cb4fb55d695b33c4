"""Derivatives of functions: `grad`, `value_and_grad`, `jvp`, `jacobian` and `hessian`.

Each runs f once on fresh variables, and applies the chain rule to the graph that f built. Numbers
in give numbers out. If the point is a `Value`, or f uses one from outside, the result is a `Value`:
the op table's rules then run on the nodes themselves, so a derivative is a graph like any other.
"""

import math
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from microbp.backward import gradients, topological
from microbp.support.nan import outside_domain
from microbp.support.operand import as_float, where
from microbp.support.watching import tracer
from microbp.value import Value, clock

Function = Callable[[Any], Any]
Edge = tuple[Value, Value, Any, Any]  # from, to, the local derivative, whether the gate is closed


def grad(f: Function) -> Function:
    """The function x ↦ ∂f/∂x, for an f that returns one `Value`. The result is shaped like x."""
    both = value_and_grad(f)
    return lambda *x: both(*x)[1]


def value_and_grad(f: Function) -> Function:
    """The function x ↦ (f(x), ∂f/∂x), from one run of f and one backward pass."""
    _need_function(f)

    def evaluate(*x: Any) -> tuple[Any, Any]:
        run = _Run(f, _one_argument(x), several=False)
        return run.value(), run.like_input(run.backward(run.outputs[0]))

    return evaluate


def jvp(f: Function, x: Any, v: Any) -> tuple[Any, Any]:
    """Forward mode: f(x), and how fast f changes as x moves along v."""
    _need_function(f)
    n, tangents = len(entries("x", x)), entries("v", v)
    if len(tangents) != n:
        raise ValueError(f"v must be shaped like x: x has {n} number(s), and v has {len(tangents)}")
    run = _Run(f, x, symbolic=any(isinstance(t, Value) for t in tangents))
    return run.value(), run.like_output(run.forward(tangents))


def jacobian(f: Function) -> Function:
    """The function x ↦ J, where J[i][j] is ∂f(x)[i]/∂x[j]. A single number has no index."""
    _need_function(f)

    def evaluate(*x: Any) -> Any:
        run = _Run(f, _one_argument(x))
        n = len(run.variables)
        rows: Iterable[Sequence[Any]]
        if n < len(run.outputs):  # one pass an input, or one an output: whichever is fewer
            columns = [run.forward([float(i == j) for i in range(n)]) for j in range(n)]
            rows = zip(*columns, strict=True)
        else:
            rows = map(run.backward, run.outputs)
        return run.like_output([run.like_input(row) for row in rows])

    return evaluate


def hessian(f: Function) -> Function:
    """The function x ↦ H, where H[i][j] is ∂²f/∂x[i]∂x[j], for an f that returns one `Value`."""
    return jacobian(grad(f))


class _Variable(Value):
    """While f runs, a dict or a set in the user's code finds a variable by its number."""

    __slots__ = ()

    def __hash__(self) -> int:
        is_ours = sys._getframe(1).f_globals.get("__name__", "").startswith("microbp.")
        return object.__hash__(self) if is_ours else hash(self.data)


class _Run:
    """One run of f, and the passes over its graph."""

    def __init__(self, f: Function, x: Any, several: bool = True, symbolic: bool = False) -> None:
        given, start, tracing = entries("x", x), next(clock), tracer.get() is not None
        # A fresh node for each variable keeps nested derivatives apart, even of the same Value.
        self.variables = [a * 1.0 if isinstance(a, Value) else Value(a) for a in given]
        try:
            for variable in () if tracing else self.variables:
                variable.__class__ = _Variable
            self.x, self.y = x, f(shaped_like(x, self.variables))
        finally:
            for variable in self.variables:
                variable.__class__ = Value
        # A plain number is a fair result where f has chosen it, as max(0, 1 − x) may.
        chosen = any(variable.branch for variable in self.variables)
        self.outputs = outputs_of(self.y, several, chosen)
        for y in () if tracing else self.outputs:
            _need_defined(y)
        self.nodes = topological(*self.outputs)
        uses_outer_values = self.nodes[0].order < start or any(isinstance(a, Value) for a in given)
        self.symbolic = symbolic or tracing or uses_outer_values
        self._edges: list[Edge] | None = None

    def backward(self, y: Value) -> list[Any]:
        """∂y/∂variable for each variable."""
        if self.symbolic:
            against = ((b, a, local, closed) for a, b, local, closed in reversed(self.edges()))
            found = _sweep({y: 1.0}, against)
        else:
            found = gradients(self.nodes if len(self.outputs) == 1 else topological(y))
        return self._read(found, self.variables)

    def forward(self, tangents: Sequence[Any]) -> list[Any]:
        """Each output's tangent. A variable whose tangent is a plain 0 stays out of the pass."""
        pairs = zip(self.variables, tangents, strict=True)
        seeds = {x: t for x, t in pairs if isinstance(t, Value) or t}
        return self._read(_sweep(seeds, self.edges()), self.outputs)

    def edges(self) -> list[Edge]:
        """The edges that lead on from the variables, oldest first."""
        if self._edges is None:
            self._edges, moving = [], set(self.variables)
            for node in self.nodes:
                if node not in moving and not moving.isdisjoint(node.operands):
                    found = _derived(node, moving) if self.symbolic else _recorded(node, moving)
                    if passing := [edge for edge in found if edge[3] is not True]:
                        self._edges += passing
                        moving.add(node)
        return self._edges

    def _read(self, found: Mapping[Value, Any], nodes: Sequence[Value]) -> list[Any]:
        numbers = [found.get(node, 0.0) for node in nodes]
        if self.symbolic:
            return [d if isinstance(d, Value) else Value(d) for d in numbers]
        return numbers

    def value(self) -> Any:
        return self.like_output([y if self.symbolic else y.data for y in self.outputs])

    def like_input(self, items: Sequence[Any]) -> Any:
        return shaped_like(self.x, items)

    def like_output(self, items: Sequence[Any]) -> Any:
        """One item for each output, nested as f's result is."""
        rest = iter(items)

        def fill(y: Any) -> Any:
            if not _is_many(y):
                return next(rest)
            return shaped_like(self.x if _is_many(self.x) else y, list(map(fill, y)))

        return fill(self.y)


def _recorded(node: Value, moving: set[Value]) -> list[Edge]:
    """A node's edges, with the numbers that the forward pass recorded."""
    edges = zip(node.operands, node.slopes)
    return [(x, node, local, local is None) for x, local in edges if x in moving]


def _derived(node: Value, moving: set[Value]) -> list[Edge]:
    """A node's edges, with its op's rules run on the nodes: partials and gates are graphs."""
    op, operands = node.op, node.operands
    assert op is not None
    slopes = op.slopes(operands, node) if op.lists else None
    return [
        (
            x,
            node,
            slopes[i] if slopes else op.partials[i](*operands, node),
            op.gates[i](*operands) if op.gates else False,
        )
        for i, x in enumerate(operands)
        if isinstance(x, Value) and x in moving
    ]


def _sweep(seeds: dict[Value, Any], edges: Iterable[Edge]) -> dict[Value, Any]:
    """The chain rule: carry the seeds along the edges, multiplying on each and adding at each node.

    Forward and reverse mode differ only in the edges' direction. A closed gate passes nothing,
    not even 0·∞, so each node also keeps the condition under which nothing has reached it.
    """
    sums, unreached = dict(seeds), dict.fromkeys(seeds, False)
    for source, target, local, closed in edges:
        if source not in sums:
            continue
        before = unreached[source]
        blocked = closed if before is False else before if closed is False else before | closed
        term = where(blocked, 0.0, _times(sums[source], local))
        if target not in sums:
            sums[target], unreached[target] = term, blocked
        else:
            sums[target] = sums[target] + term
            if unreached[target] is not False:
                unreached[target] = False if blocked is False else unreached[target] & blocked
    return sums


def _times(a: Any, b: Any) -> Any:
    """a·b, with no node for a factor of 1."""
    if type(a) is float and a == 1:
        return b
    return a if type(b) is float and b == 1 else a * b


def _one_argument(arguments: Sequence[Any]) -> Any:
    if len(arguments) != 1:
        raise TypeError(
            f"a derivative takes one argument, not {len(arguments)}. For several variables, take "
            "one list: grad(lambda x: x[0] * x[1])([2, 3])"
        )
    return arguments[0]


def _need_function(f: Any) -> None:
    if not callable(f):
        built = isinstance(f, Value)
        advice = ": for a graph that is already built, call .backward()" if built else ""
        raise TypeError(f"expected a function such as lambda x: x * x, not {f!r:.60}{advice}")


def _is_many(x: Any) -> bool:
    if isinstance(x, (float, Value, str, bytes, Mapping)):
        return False
    return isinstance(x, Iterable) and getattr(x, "ndim", 1) > 0


def entries(name: str, x: Any) -> list[Any]:
    """A number, or a flat list of numbers, as a list of floats and `Value`s."""
    if _is_many(x) and not hasattr(x, "__getitem__"):
        raise TypeError(f"{name} must be a number or a list, not a {type(x).__name__}")
    items = list(x) if _is_many(x) else [x]
    if not items:
        raise ValueError(f"{name} is empty: there is nothing to differentiate by")
    if _is_many(items[0]):
        raise ValueError(f"{name} must be a number or a flat list of numbers, not rows of them")
    return [a if isinstance(a, Value) else as_float(a) for a in items]


def shaped_like(x: Any, items: Sequence[Any]) -> Any:
    """One item where x is a number, an array where it is an array, and else a list."""
    if not _is_many(x):
        return items[0]
    if hasattr(x, "ndim"):
        import numpy as np

        return np.array(items)
    return list(items)


def _flat(y: Any) -> list[Any]:
    return [item for part in y for item in _flat(part)] if _is_many(y) else [y]


def outputs_of(y: Any, several: bool, constant: bool = False) -> list[Value]:
    """What a function returned, as a flat list of nodes. Given `constant`, none need be one yet."""
    items = _flat(y)
    if y is None or not (constant or any(isinstance(item, Value) for item in items)):
        advice = (
            "is a `return` missing?"
            if y is None
            else "compute it with operators and microbp's functions, since .data leaves the graph"
        )
        raise TypeError(f"the function must return a Value, but it returned {y!r:.60}: {advice}")
    if _is_many(y) and not several:
        raise TypeError(
            f"the function must return one Value, but it returned a list of {len(items)}: "
            "pick one with [0], add them up with total(...), or use jacobian"
        )
    return [item if isinstance(item, Value) else Value(item) for item in items]


def _need_defined(y: Value) -> None:
    if math.isnan(y.data):
        raise outside_domain(topological(y))
