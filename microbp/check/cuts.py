"""Finding where a graph is cut: a number that moves with the inputs, but has no edge from them.

We move the inputs, and compare two things: the graph that the function now builds, and the first
graph replayed op by op. They are equal bit for bit unless a number left the graph through `.data`.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from microbp import ops
from microbp.backward import topological
from microbp.calculus import outputs_of
from microbp.check.rules import input_name, numbers, show_call
from microbp.support.text import printable
from microbp.value import Value

Move = dict[Value, float]  # new numbers for some of the leaves


class Cut(NamedTuple):
    node: Value  # in the first graph
    how: str  # "leaf", "constant", "overwritten" or "branch"
    position: int = 0

    def __str__(self) -> str:
        node = self.node
        if self.how == "branch":
            return "The function builds a different graph when the input moves."
        if node.op is None:
            name = "" if node.label is None else f" named {printable(node.label)}"
            return f"A new leaf{name}, which holds {node.data:.7g}, changes with the inputs."
        call = show_call(node.op, numbers(node))
        if self.how == "constant":
            return (
                f"In {call}, {input_name(node.op, node.operands, self.position)} is a plain "
                "number, yet it changes with the inputs."
            )
        return f"The result of {call} was changed through .data, or its rule reads one."


class Subject:
    """A function under test, with the graph that it built at the point itself."""

    def __init__(self, make: Callable[[], object], leaves: Sequence[Value]) -> None:
        self.make, self.point = make, {leaf: leaf.data for leaf in leaves}
        self.output = self.build({})
        self.nodes = topological(self.output)
        self.detached = [node for node in self.nodes if node.op is ops.detach]

    def build(self, move: Move) -> Value:
        try:
            for leaf, data in move.items():
                leaf.data = data
            (output,) = outputs_of(self.make(), several=False)
            return output.detach() if output in self.point and move else output
        finally:
            for leaf, data in self.point.items():
                leaf.data = data

    def rebuild(self, move: Move) -> Value | None:
        """The graph at a moved point, or None where the function refuses that point."""
        try:
            return self.build(move)
        except (ArithmeticError, ValueError, AssertionError):
            return None

    def replay(self, move: Move) -> dict[Value, float]:
        """Each node of the first graph, computed again with some of its leaves moved."""
        values: dict[Value, float] = {}
        for node in self.nodes:
            if node in move or node.op is None:
                values[node] = move.get(node, node.data)
                continue
            try:
                values[node] = node.op.value(
                    [x if type(x) is float else values[x] for x in node.operands]
                )
            except (ArithmeticError, ValueError):
                values[node] = math.nan
        return values

    def value(self, move: Move) -> float:
        """The function at a moved point, with whatever it detaches held still."""
        if self.detached:
            return self.lost(move) + self.replay(move)[self.output]
        return math.nan if (output := self.rebuild(move)) is None else output.data

    def lost(self, move: Move) -> float:
        """How much of the function's change the first graph knows nothing about."""
        if (output := self.rebuild(move)) is None:
            return math.nan
        if (followed := self._follow_detached(move, topological(output))) is None:
            return math.nan
        return output.data - self.replay(followed)[self.output]

    def find_cut(self, move: Move) -> Cut | None:
        """The oldest place where the moved function and the replayed graph part ways."""
        if (output := self.rebuild(move)) is None:
            return Cut(self.output, "branch")
        if self.output in self.point:  # the function returns one of its inputs
            same = output.data == move.get(self.output, self.output.data)
            return None if same else Cut(self.output, "branch")
        nodes = topological(output)
        if [str(node.op) for node in nodes] != [str(node.op) for node in self.nodes]:
            return Cut(self.output, "branch")
        values = self.replay(self._follow_detached(move, nodes) or move)
        for old, new in zip(self.nodes, nodes, strict=True):
            if new in self.point or old.op is ops.detach:
                continue
            for i, (a, b) in enumerate(zip(old.operands, new.operands, strict=False)):
                if type(a) is float and type(b) is float and _differ(a, b):
                    return Cut(old, "constant", i)
            if _differ(values[old], new.data):
                return Cut(old, "leaf" if old.op is None else "overwritten")
        return None

    def _follow_detached(self, move: Move, nodes: list[Value]) -> Move | None:
        """`detach()` is a cut made on purpose, so the replay is told what it now holds."""
        if not self.detached:
            return move
        now = [node.data for node in nodes if node.op is ops.detach]
        if len(now) != len(self.detached):
            return None
        return move | dict(zip(self.detached, now, strict=True))


def _differ(a: float, b: float) -> bool:
    return a != b and (a == a or b == b)
