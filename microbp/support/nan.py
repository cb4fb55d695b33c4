"""Comparing numbers that may be NaN, and finding where a NaN came from.

`nodes` are `Value`s or a `Graph`'s nodes, in topological order.
"""

from collections.abc import Sequence
from math import isclose, isnan
from typing import Any

from microbp.support.text import show_call


def agree(a: float, b: float, rtol: float = 1e-9, atol: float = 0.0) -> bool:
    """Whether two numbers are close, or are both NaN."""
    return isclose(a, b, rel_tol=rtol, abs_tol=atol) or (isnan(a) and isnan(b))


def first_nan(nodes: Sequence[Any]) -> Any:
    """The oldest node whose NaN travelled all the way to the last one."""
    carriers = {nodes[-1]}
    for node in reversed(nodes):
        if node in carriers:
            first = node
            edges = zip(node.operands, node.numbers, node.slopes)
            carriers.update(x for x, number, local in edges if isnan(number) and local is not None)
    return first


def blame(nodes: Sequence[Any]) -> str:
    node = first_nan(nodes)
    name = "" if node.label is None else f" (named {node.label!r})"
    if node.op is None:
        return f"a leaf{name} holds NaN"
    needs = f", and {node.op} needs {node.op.domain}" if node.op.domain else ""
    return f"it arose in {show_call(node.op, node.numbers)}{name}{needs}"


def outside_domain(nodes: Sequence[Any]) -> ValueError:
    return ValueError(f"the point is outside the function's domain. It gives NaN: {blame(nodes)}")
