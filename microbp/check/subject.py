"""What a gradient check measures: a graph alone, or a function that can build it again.

Only a function can show a cut: a number that moves with the inputs, but has no edge from them.
We move the inputs, and compare the graph that the function now builds with the first graph,
replayed op by op. They are equal bit for bit unless a number left the graph through `.data`.
"""

import math
from collections.abc import Callable, Sequence

from microbp import ops
from microbp.backward import topological
from microbp.calculus import outputs_of
from microbp.check.rules import input_name
from microbp.graph import Graph, Node, replay, snapshot
from microbp.support.text import figure, printable, show_call
from microbp.value import Value

Move = dict[Node, float]  # new numbers for some of the leaves
ANOTHER_GRAPH = "The function builds a different graph when the input moves."


class Subject:
    """A graph, and the leaves whose gradients are to be checked."""

    def __init__(self, graph: Graph, leaves: Sequence[Node]) -> None:
        self.graph, self.leaves = graph, leaves
        self.detached = [node for node in graph.nodes if node.op is ops.detach]

    def replayed(self, move: Move) -> float:
        return replay(self.graph, move).get(self.graph.output, self.graph.output.value)

    def value(self, move: Move) -> float:
        """The output at a moved point, with whatever is detached held still."""
        return self.replayed(move)

    def lost(self, move: Move) -> float:
        """How much of the output's change the graph knows nothing about."""
        return 0.0

    def find_cut(self, move: Move) -> str | None:
        """The oldest place where the moved function and the replayed graph part, in words."""
        return None

    def is_random(self) -> bool:
        return False

    def reused(self) -> list[Node]:
        """The operations that are not built afresh for each point."""
        return []


class Function(Subject):
    def __init__(self, make: Callable[[], object], leaves: Sequence[Value]) -> None:
        self.make, self.live = make, dict[Node, Value]()
        graph = snapshot(self._build({}))
        by_serial = dict(zip(graph.serials, graph.nodes, strict=True))
        for leaf in leaves:  # one that the function never uses gets a node with no gradient
            node = by_serial.get(leaf.order) or snapshot(leaf).output._replace(grad=None)
            self.live[node] = leaf
        super().__init__(graph, list(self.live))

    def _build(self, move: Move) -> Value:
        before = [(leaf, leaf.data) for leaf in map(self.live.__getitem__, move)]
        try:
            for node, number in move.items():
                self.live[node].data = number
            (output,) = outputs_of(self.make(), several=False)
            return Value(output.data) if move and output.op is None else output
        finally:
            for leaf, data in before:
                leaf.data = data

    def _rebuild(self, move: Move) -> Value | None:
        """The output at a moved point, or None where the function refuses that point."""
        try:
            return self._build(move)
        except (ArithmeticError, ValueError, AssertionError):
            return None

    def value(self, move: Move) -> float:
        if self.detached:
            return self.lost(move) + self.replayed(move)
        return math.nan if (output := self._rebuild(move)) is None else output.data

    def lost(self, move: Move) -> float:
        if (output := self._rebuild(move)) is None:
            return math.nan
        followed = self._follow_detached(move, topological(output)) if self.detached else move
        return math.nan if followed is None else output.data - self.replayed(followed)

    def find_cut(self, move: Move) -> str | None:
        if (output := self._rebuild(move)) is None:
            return ANOTHER_GRAPH
        built, nodes = topological(output), self.graph.nodes
        if [v.op and v.op.name for v in built] != [node.op and node.op.name for node in nodes]:
            return ANOTHER_GRAPH
        replayed = replay(self.graph, self._follow_detached(move, built) or move)
        for old, new in zip(nodes, built, strict=True):
            if old.op is ops.detach or (old in self.live and new is not output):
                continue
            changed = _differ(replayed.get(old, old.value), new.data)
            if old.op is None and changed:
                name = "" if old.label is None else f" named {printable(old.label)}"
                return (f"A new leaf{name}, which holds {figure(old.value, 7)}, changes with the "
                        "inputs.")  # fmt: skip
            if old.op is not None and changed:
                call = show_call(old.op, old.numbers)
                for i, (a, b) in enumerate(zip(old.operands, new.operands, strict=False)):
                    if type(a) is float and type(b) is float and _differ(a, b):
                        which = input_name(old.op, old.numbers, i)
                        return (
                            f"In {call}, {which} is a plain number, yet it changes with the inputs."
                        )
                return f"The result of {call} was changed through .data, or its rule reads one."
        return None

    def _follow_detached(self, move: Move, built: list[Value]) -> Move | None:
        """`detach()` is a cut made on purpose, so the replay is told what it now holds."""
        now = [v.data for v in built if v.op is ops.detach]
        return move | dict(zip(self.detached, now)) if len(now) == len(self.detached) else None

    def is_random(self) -> bool:
        return any(self._build({}).data != self.graph.output.value for _ in range(8))

    def reused(self) -> list[Node]:
        built = topological(self._build({}))
        old = [v for v in built if v.op is not None and v.order <= self.graph.serials[-1]]
        return [self.graph.find(v) for v in old if v in self.graph]


def _differ(a: float, b: float) -> bool:
    return a != b and not (math.isnan(a) and math.isnan(b))
