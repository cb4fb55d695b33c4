"""`snapshot`: from live `Value`s to a `Graph`."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import cache
from typing import Any

from microbp.backward import gradients, topological
from microbp.graph.code.log import log
from microbp.graph.graph import Graph
from microbp.graph.node import Node
from microbp.support.branches import may_have_steered
from microbp.support.collector import collector_paused
from microbp.support.nan import agree
from microbp.support.operand import as_float
from microbp.value import Value

Weights = Iterable[Value | Node | str] | Value | Node | str | None


@collector_paused()
def snapshot(output: Value | Graph, weights: Weights = None, notation: str = "lecture") -> Graph:
    """The backward pass from `output`, frozen. It changes no `.grad`, and a NaN is no error.

    `weights` are the leaves that an update moves, or their names in that notation.
    """
    if not isinstance(output, (Value, Graph)):
        hint = ": pass one item of it, or a loss" if isinstance(output, (list, tuple)) else ""
        raise TypeError(f"expected one Value, not {type(output).__name__}{hint}")
    graph = output if isinstance(output, Graph) else _freeze_output(output)
    return graph if weights is None else _with_weights(graph, weights, notation)


def _freeze_output(output: Value) -> Graph:
    values = topological(output)
    if not log.saw_any(values):
        return freeze(values)
    graph = freeze_with_code(values, log.holders(values))
    # A leaf from before the block may be held where the watch could not see it.
    dropped = frozenset(leaf for leaf in graph.dropped if leaf.origin)
    return replace(graph, dropped=dropped if len(dropped) < len(graph.leaves) else frozenset())


def as_given(output: Value | Graph) -> Callable[[Node], Any]:
    """Turns a frozen node into the kind that the caller has: its `Value`, if the output was one."""
    if isinstance(output, Graph):
        return lambda node: node
    values = cache(lambda: topological(output))
    return lambda node: values()[node.order]


def exceeds(output: Value | Graph, operations: int, edges: int) -> bool:
    """Whether the graph is larger than this. It looks no further, so that a refusal is quick."""

    def is_over(node: Any) -> bool:
        nonlocal operations, edges
        if node.op is not None:
            operations, edges = operations - 1, edges - len(node.inputs)
        return min(operations, edges) < 0

    top: Any = output if isinstance(output, Value) else snapshot(output).output
    topological(top, stop=is_over)
    return min(operations, edges) < 0


def _with_weights(graph: Graph, weights: Any, notation: str) -> Graph:
    """A Value that is not in the graph is passed over, so that a model's whole list will do."""
    single = isinstance(weights, (str, Node)) or not isinstance(weights, Iterable)
    chosen = set()
    for w in [weights] if single else weights:
        if not isinstance(w, Value) or w in graph:
            if (node := graph.find(w, notation)).op is not None:
                name = graph.name(node, notation)
                raise ValueError(f"{name} is computed, and only a leaf can be a weight")
            chosen.add(node)
    if not chosen:
        raise ValueError("the output was computed from none of the given weights")
    return replace(graph, chosen=frozenset(chosen))


def freeze(
    values: list[Value],
    labels: Mapping[Value, str] | None = None,
    origin: Callable[[Value], str | None] | None = None,
) -> Graph:
    """The graph of `topological(output)`. A script also knows more labels, and each origin."""
    grads, output = gradients(values), values[-1]
    first_read = {output: as_float(output.data)}  # `.data` may have changed since it was read
    for v in reversed(values):
        if v.op is not None:
            if len(v.numbers) != len(v.operands):
                raise ValueError(f"the numbers that this {v.op} was given are not recorded: "
                                 "compute the output again")  # fmt: skip
            for x, number in zip(v.operands, v.numbers):
                first_read[x] = number

    nodes: dict[Any, Node] = {}
    frozen, new = nodes.get, tuple.__new__  # which takes half the time that Node(…) does
    for order, v in enumerate(values):
        operands = v.operands and tuple(map(frozen, v.operands, v.operands))
        label = labels.get(v, v.label) if labels else v.label
        fields = (order, v.op, first_read[v], operands, v.numbers, v.slopes, grads.get(v),
                  label, v.role, v.place, origin and origin(v))  # fmt: skip
        nodes[v] = new(Node, fields)

    held = [v for v in values if v.grad and v.op is None]
    tested = [v for v in values if v.branch]
    return Graph(
        tuple(nodes.values()),
        stale=frozenset(nodes[v] for v in held if not _equal(v.grad, grads.get(v))),
        steering=frozenset(nodes[v] for v in tested if may_have_steered(v, first_read[v], output)),
        output_test=output.branch and output.branch.comparison,
        serials=tuple([v.order for v in values]),
    )


def freeze_with_code(values: list[Value], held: Mapping[Value, str]) -> Graph:
    """A label wins, then the variable assigned, then a network's own name, then ws[2]."""
    networks = {x for v in values if v.place is not None for x in (v, *v.operands)}
    assigned = log.assigned(values)
    names = {v: name for v, name in held.items() if v not in networks} | assigned
    graph = freeze(values, {v: name for v, name in names.items() if v.label is None}, log.origin)

    leaves = [v for v in values if v.op is None]
    # A variable that has let one leaf go, such as a loop's row, holds its last one by chance.
    reused = {(assigned[v], log.origin(v)) for v in leaves if v in assigned and v not in held}
    dropped = [v for v in leaves if v not in held or (held[v], log.origin(v)) in reused]
    code = log.code(values, held)
    return replace(graph, code=code, dropped=frozenset(map(graph.find, dropped)))


def _equal(held: object, grad: float | None) -> bool:
    return isinstance(held, float) and grad is not None and agree(held, grad)
