"""`gradcheck`: is the gradient right, and if not, whose fault is it?

This file reads the call. The verdict is reached in verdict.py.
"""

import math
from collections.abc import Callable, Iterable
from inspect import signature
from typing import Any

from microbp.calculus import entries, shaped_like
from microbp.check.subject import Function, Subject
from microbp.check.verdict import Check, Checker
from microbp.graph import Graph
from microbp.ops import Op
from microbp.support.collector import collector_paused
from microbp.support.text import printable
from microbp.value import Value


def gradcheck(f: Callable[..., Any], x: Any) -> Check:
    """Check the gradient of `f(x)`; or, given `(make_loss, params)`, of `make_loss()`.

    x is a number or a list of numbers. `make_loss` builds the loss afresh from the `Value`s in
    `params`, whose `.data` and `.grad` are left as they were.
    """
    if not callable(f):
        raise TypeError(
            f"gradcheck must build the graph more than once, so it takes a function, not "
            f"{f!r:.60}: write gradcheck(lambda: ..., params) or gradcheck(lambda x: ..., point)"
        )
    if isinstance(f, Op) or not _takes_nothing(f, x):
        leaves = [Value(getattr(a, "data", a)) for a in entries("x", x)]
        indexed = not isinstance(shaped_like(x, leaves), Value)
        names = [f"x[{i}]" if indexed else "x" for i in range(len(leaves))]

        def make() -> Any:
            return f(*leaves) if isinstance(f, Op) else f(shaped_like(x, leaves))

        return _check_function(make, leaves, names)

    leaves = _parameters(x)
    names = [printable(w.label or f"params[{i}]") for i, w in enumerate(leaves)]
    before = [w.grad for w in leaves]
    try:
        return _check_function(f, leaves, names)
    finally:
        for w, grad in zip(leaves, before, strict=True):
            w.grad = grad  # make_loss may have called backward()


def check_graph(graph: Graph, notation: str = "lecture") -> Check:
    """`gradcheck` for a pass that nothing can build again. A replay of the graph stands in."""
    if not (leaves := [leaf for leaf in graph.leaves if math.isfinite(leaf.value)]):
        return Check("inconclusive", ["No finite input has an edge into the graph."], [])
    check = Checker(Subject(graph, leaves), lambda leaf: graph.name(leaf, notation)).check()
    if graph.from_script:
        check.sentences.append("Only the recorded graph was checked: to find a cut through .data, "
                               "call gradcheck in the script.")  # fmt: skip
    return check


@collector_paused()
def _check_function(make: Callable[[], Any], leaves: list[Value], names: list[str]) -> Check:
    for leaf, name in zip(leaves, names, strict=True):
        if not math.isfinite(leaf.data):
            raise ValueError(f"{name} is {leaf.data}: a slope needs a finite point")
    subject = Function(make, leaves)
    return Checker(subject, dict(zip(subject.leaves, names, strict=True)).__getitem__).check()


def _takes_nothing(f: Callable[..., Any], x: Any) -> bool:
    def accepts(*arguments: Any) -> bool:
        try:
            signature(f).bind(*arguments)
        except TypeError:
            return False
        except ValueError:  # it publishes no signature
            return bool(arguments)
        return True

    if accepts() and accepts(x):  # a default argument, as in lambda net=net: ...
        first = x[0] if isinstance(x, (list, tuple)) and x else x
        return isinstance(first, Value) or hasattr(first, "parameters")
    if not accepts() and not accepts(x):
        raise TypeError("the function must take one argument, a number or a list: lambda x: x[0]")
    return accepts()


def _parameters(params: Any) -> list[Value]:
    params = params.parameters() if hasattr(params, "parameters") else params
    leaves = list(params) if isinstance(params, Iterable) else [params]
    if not leaves:
        raise ValueError("params is empty: there is nothing to check")
    for i, w in enumerate(leaves):
        if not isinstance(w, Value):
            raise TypeError(f"the function takes no argument, so params[{i}] must be a Value "
                            f"that it uses, not {w!r:.40}")  # fmt: skip
        if w.op is not None:
            raise ValueError(f"params[{i}] is the result of {w.op}: pass the leaves behind it")
    return list(dict.fromkeys(leaves))
