"""Gradient descent on a frozen graph: an update, and the passes after it where they are known."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from typing import Any, NamedTuple

from microbp import ops
from microbp.backward import gradients
from microbp.graph.graph import Graph
from microbp.graph.node import Node
from microbp.support.arguments import real, whole
from microbp.support.collector import collector_paused
from microbp.value import Value, record

MAX_UPDATES = 10_000
MAX_REPEATED = 2_000_000  # nodes, in all the passes after the first


class Update(NamedTuple):
    """Δw = −lr·∂J/∂w + momentum·(the last Δw), as in `SGD`."""

    lr: float
    weights: dict[Node, float]  # their new values
    values: dict[Node, float] | None  # each operation's, if the graph determines them
    why_unknown: str = ""
    momentum: float = 0.0
    previous: Mapping[Node, float] = {}  # each weight's last Δw; empty in the first update
    number: int = 1  # of this update

    def move(self, weight: Node, grad: float | None = None) -> float:
        """Δw, for the weight's own gradient unless another is given."""
        grad = (weight.grad or 0.0) if grad is None else grad
        return self.momentum * self.previous.get(weight, 0.0) - self.lr * grad


class Pass(NamedTuple):
    graph: Graph
    update: Update | None


def replay(graph: Graph, moved: Mapping[Node, float]) -> dict[Node, float]:
    """The forward pass again, with new values for some nodes. Other leaves are as recorded."""
    values = dict(moved)
    for node in reversed(graph.operations):
        if node not in moved and node.op is not None:
            try:
                values[node] = node.op.value(tuple(map(values.get, node.operands, node.numbers)))
            except (ArithmeticError, ValueError):  # a user's op may raise outside its domain
                values[node] = math.nan
    return values


def update(
    graph: Graph,
    lr: float,
    momentum: float = 0.0,
    previous: Mapping[Node, float] | None = None,
    number: int = 1,
) -> Update:
    lr, momentum = real("the step size lr", lr, positive=True), real("momentum", momentum, below=1)
    rule = Update(lr, {}, None, "", momentum, previous or {}, number)
    weights = {w: w.value + rule.move(w) for w in graph.weights}
    values = replay(graph, weights)
    why = _why_unknown(graph, values)
    return rule._replace(weights=weights, values=None if why else values, why_unknown=why)


@collector_paused()
def descend(
    graphs: Graph | Sequence[Graph], lr: float, momentum: float = 0.0, updates: int | None = None
) -> list[Pass]:
    """Successive updates, each with its pass. Several graphs take turns, as in pattern mode.

    There is one update for each graph, unless `updates` says otherwise.
    """
    graphs = [graphs] if isinstance(graphs, Graph) else graphs
    updates = len(graphs) if updates is None else whole("updates", updates, 1)
    most = min(MAX_UPDATES, 1 + MAX_REPEATED // max(len(graph.nodes) for graph in graphs))
    if updates > most:
        raise ValueError(f"the limit for a graph of this size is {most:,} update(s), not "
                         f"{updates:,}: to train for longer, use fit or microbp train")  # fmt: skip
    if len(graphs) > 1 and not all(graph.serials for graph in graphs):
        raise ValueError("a pickled graph no longer knows which weights it shares with another")

    passes: list[Pass] = []
    values: dict[int, float] = {}  # of the weights moved so far, by their serial numbers
    moves: dict[int, float] = {}
    for k in range(updates):
        graph = graphs[k % len(graphs)]
        serials = graph.serials or range(len(graph.nodes))
        if passes:
            moved = {
                x: values[serials[x.order]] for x in graph.leaves if serials[x.order] in values
            }
            graph = _next_pass(graph, moved, k)
        own = {w: serials[w.order] for w in graph.weights}
        previous = {w: moves[serial] for w, serial in own.items() if serial in moves}
        step = update(graph, lr, momentum, previous, k + 1)
        for serial in moves.keys() - own.values():  # momentum moves a weight that this row lacks
            moves[serial] *= step.momentum
            values[serial] += moves[serial]
        for w, serial in own.items():
            values[serial], moves[serial] = step.weights[w], step.move(w)
        passes.append(Pass(graph, step))
    return passes


def _next_pass(graph: Graph, moved: dict[Node, float], done: int) -> Graph:
    if not all(map(math.isfinite, moved.values())):
        raise ValueError(f"update {done:,} leaves a weight that is not finite, so no pass follows "
                         f"it: ask for {done:,} update(s), or try a smaller lr")  # fmt: skip
    if why := _why_unknown(graph, replay(graph, moved)):
        raise ValueError(f"the graph does not determine the pass after update {done:,}: {why}")
    return _again(graph, moved)


def _again(graph: Graph, moved: dict[Node, float]) -> Graph:
    """Both passes again, with new values for some leaves."""
    live: dict[Any, Value] = {}
    for node in graph.nodes:
        if node.op is None:
            live[node] = Value(moved.get(node, node.value))
        else:
            live[node] = record(node.op, *map(live.get, node.operands, node.operands))
    grads = gradients(list(live.values()))
    new: dict[Any, Node] = {}
    for node, v in live.items():
        operands = tuple(map(new.get, node.operands, node.operands))
        new[node] = node._replace(
            value=v.data, operands=operands, numbers=v.numbers, slopes=v.slopes, grad=grads.get(v)
        )
    sets: dict[str, Any] = {
        field.name: frozenset(map(new.get, held))
        for field in fields(graph)
        if isinstance(held := getattr(graph, field.name), frozenset)
    }
    sets["stale"] = frozenset()
    return replace(graph, **sets, nodes=tuple(new.values()), rival=None)


def _why_unknown(graph: Graph, new: dict[Node, float]) -> str:
    """Why the code, run again on the new weights, might not do what the graph does."""
    output, advice = graph.output, "Write maximum or where to keep both sides in the graph"
    if any(new.get(node, node.value) != node.value for node in graph.steering):
        did = "branched on, or read the .data of," if graph.from_script else "branched on"
        return f"the code {did} a value that the update changes, so a branch may flip. {advice}"
    if graph.output_test and graph.output_test.flips(new.get(output, output.value)):
        return f"the code branched on it, and the update would flip that branch. {advice}"

    def result(moved: Mapping[Node, float]) -> float:
        return replay(graph, moved).get(output, output.value)

    if repr(result({w: w.value for w in graph.weights})) != repr(output.value):
        return "a .data, or a number that an op's rule reads, was changed after it was computed"
    # Softmax detaches a shift that cancels. Any other detached number may move with the weights.
    detached = {node: node.value + 1 for node in graph.operations if node.op is ops.detach}
    if detached and not math.isclose(result(detached), output.value, abs_tol=1e-14):
        return "the graph does not say how its detached values depend on the weights"
    return ""
