"""The graph as the engine itself has it, in which a − b may be a + b × −1.

Some slips give other numbers there than on the graph that is shown.
"""

from collections.abc import Sequence
from typing import Any

from microbp.backward import topological
from microbp.graph.engines.classes import attributes
from microbp.graph.engines.twins import Twin, with_insides
from microbp.graph.graph import Graph
from microbp.graph.node import Node
from microbp.graph.values import freeze
from microbp.value import Value, record


def unfolded(
    output: Twin, unused: Sequence[Twin], as_searched: bool
) -> tuple[Graph, dict[Twin, Node]]:
    """The graph, and each twin's node. The `unused` twins hang from the output by closed gates.

    `as_searched` puts each node's operands in the order of the set that the engine keeps them in.
    """
    values: dict[Any, Value] = {}
    for twin in with_insides(output, *unused):
        if twin.inside is not None:
            values[twin] = values[twin.inside]
        elif (call := twin.call) is None or twin.rule is None or not twin.operands:
            values[twin] = Value(twin.data)
        else:
            values[twin] = record(twin.rule, *map(values.get, call.operands, call.operands))
            if as_searched:
                _reorder(values[twin], twin)
    top, hung = values[output], [values[x] for x in unused]
    top.operands += tuple(hung)
    top.numbers += tuple(x.data for x in hung)
    top.slopes += (None,) * len(hung)
    graph = freeze(topological(top))
    return graph, {twin: graph.find(value) for twin, value in values.items() if value in graph}


def _reorder(value: Value, twin: Twin) -> None:
    assert twin.call is not None
    for held in attributes(twin.node):
        if isinstance(held, (set, frozenset)):
            rank = {id(node): i for i, node in enumerate(held)}
            ranks = [rank.get(id(getattr(x, "node", None)), 0) for x in twin.call.operands]
            order = sorted(range(len(ranks)), key=ranks.__getitem__)
            for name in ("operands", "numbers", "slopes"):
                setattr(value, name, tuple(getattr(value, name)[i] for i in order))
            return
