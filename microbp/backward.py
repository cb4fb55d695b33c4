"""The backward pass: the chain rule, applied to each node after all the nodes that use it."""

from __future__ import annotations

from collections.abc import Iterable
from operator import attrgetter
from threading import Lock
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from microbp.value import Value


class Closed(float):
    """The partial at a closed gate. Unlike a plain zero, it stops even an infinity or a NaN."""

    def __reduce__(self) -> str:
        return "CLOSED"


CLOSED = Closed(0.0)
UNREACHED = float("0")  # a gradient is this very object until something is added to it
age = attrgetter("order")  # a node is made after its inputs, so age is a topological order
_borrowing = Lock()  # `gradients` borrows each `.grad`, which another thread's graph may share


def backward(output: Value) -> None:
    """Add ∂output/∂leaf to each leaf's `.grad`. Inner nodes hold this pass only."""
    if output.data != output.data:
        raise FloatingPointError(f"backward() from a NaN: {blame(output)}")
    nodes, seen = [] if output.op is None else [output], {output}
    for node in nodes:  # the list grows as we walk it, so nothing recurses
        node.grad = UNREACHED
        for x in node._b if node._a is None else (node._a, node._b):
            if type(x) is not float and x.op is not None and x not in seen:
                seen.add(x)
                nodes.append(x)
    nodes.sort(key=age, reverse=True)
    chain_rule(output, nodes)


def chain_rule(output: Value, nodes: Iterable[Value]) -> None:
    """Each node, youngest first, adds upstream × local derivative to each of its inputs."""
    output.grad += 1.0
    for node in nodes:
        if (upstream := node.grad) is UNREACHED:
            continue
        if node._a is None:
            for x, local in zip(node._b, node._db):  # noqa: B905
                if local is not CLOSED:
                    x.grad += upstream * local
        else:
            if node._da is not CLOSED:
                node._a.grad += upstream * node._da
            if node._db is not CLOSED:
                node._b.grad += upstream * node._db


def topological(*outputs: Value) -> list[Value]:
    """Every node behind the outputs, leaves too, each after its inputs."""
    nodes = list(dict.fromkeys(outputs))
    seen = set(nodes)
    for node in nodes:
        if not seen.issuperset(operands := node.operands):  # a neuron's mostly are
            for x in operands:
                if type(x) is not float and x not in seen:
                    seen.add(x)
                    nodes.append(x)
    return sorted(nodes, key=age)


def gradients(output: Value, nodes: list[Value]) -> dict[Value, float]:
    """The pass as a record: ∂output/∂node for each of `topological(output)` that it reaches.

    Every `.grad` is left as it was, and a NaN is no error.
    """
    with _borrowing:
        before = [node.grad for node in nodes]
        try:
            for node in nodes:
                node.grad = UNREACHED
            chain_rule(output, reversed(nodes))
            return {node: node.grad for node in nodes if node.grad is not UNREACHED}
        finally:
            for node, grad in zip(nodes, before, strict=True):
                node.grad = grad


def first_nan(output: Value) -> Value:
    """The oldest node whose NaN travelled all the way to `output`."""
    spoilt = {output}
    for node in reversed(topological(output)):
        if node in spoilt:
            spoilt.update(x for _, x, d in node.edges() if x.data != x.data and d is not CLOSED)
    return min(spoilt, key=age)


def blame(output: Value) -> str:
    """Where the NaN in `output` arose, in words."""
    node = first_nan(output)
    name = "" if node.label is None else f" (named {node.label!r})"
    if node.op is None:
        return f"a leaf{name} holds NaN"
    shown = ", ".join(f"{x:g}" for x in node.operands[:8]) + ", …" * (len(node.operands) > 8)
    needs = f", and {node.op} needs {node.op.domain}" if node.op.domain else ""
    return f"it arose in {node.op}({shown}){name}{needs}"
