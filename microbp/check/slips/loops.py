"""Slips in the loop itself: where it starts, what it visits when, and how it adds."""

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice, permutations, product

from microbp.check.slips.layers import choices_of_layers, links
from microbp.check.slips.passes import Edge, Grads, Situation, Variants, by_op, edges_of
from microbp.graph import Graph, Node

_MOST_VISITS = 20_000  # without a visited set, their number can double with each layer
_MOST_MIXTURES = 128

Inputs = Callable[[Node], Sequence[Node]]  # a node's inputs, in the order that a search takes them


def _searches(situation: Situation) -> Iterator[Inputs]:
    """Left to right, and right to left.

    An engine that keeps its inputs in a set may mix the two. On a small graph, and only to match
    a learner's numbers, the mixtures are tried as well.
    """
    yield lambda node: node.inputs
    yield lambda node: node.inputs[::-1]
    if not situation.theirs:
        return
    inputs = {
        node: [x for x in dict.fromkeys(node.inputs) if x.op] for node in situation.graph.nodes
    }
    forks = [node for node in inputs if len(inputs[node]) > 1]
    if sum(math.lgamma(len(inputs[node]) + 1) for node in forks) <= math.log(_MOST_MIXTURES + 1):
        for orders in product(*(permutations(inputs[node]) for node in forks)):
            yield {**inputs, **dict(zip(forks, orders, strict=True))}.__getitem__


def _depth_first(output: Node, inputs: Inputs, once: bool) -> Iterator[tuple[Node, bool]]:
    """Each operation as a recursion enters it (True) and as it leaves it (False)."""
    seen, stack = set(), [(output, True)]
    while stack:
        node, entering = stack.pop()
        if not entering:
            yield node, False
        elif node.op is not None and not (once and node in seen):
            seen.add(node)
            yield node, True
            stack += [(node, False), *((x, True) for x in reversed(inputs(node)))]


def _as_entered(output: Node, inputs: Inputs, once: bool) -> Iterator[Node]:
    return (node for node, entering in _depth_first(output, inputs, once) if entering)


def _as_left(output: Node, inputs: Inputs, once: bool) -> Iterator[Node]:
    return (node for node, entering in _depth_first(output, inputs, once) if not entering)


def _as_queued(output: Node, inputs: Inputs, once: bool, stack: bool = False) -> Iterator[Node]:
    seen, queue = {output}, deque([output])
    while queue:
        yield (node := queue.pop() if stack else queue.popleft())
        for x in inputs(node):
            if x.op is not None and not (once and x in seen):
                seen.add(x)
                queue.append(x)


def order(situation: Situation) -> Variants:
    situation = replace(situation, carried={})  # what a node passes on is not its final gradient
    graph, output = situation.graph, situation.graph.output
    for inputs in _searches(situation):
        for how, nodes in (
            ("breadth first", _as_queued(output, inputs, True)),
            ("depth first", _as_entered(output, inputs, True)),
            ("depth first", _as_queued(output, inputs, True, stack=True)),
        ):
            how = f"the nodes are taken {how}, so a shared one passes on an unfinished gradient"
            yield how, situation.with_loop(edges_of(nodes))
    how = "the nodes are taken from the inputs to the output: the order is not reversed"
    yield how, situation.with_loop(edges_of(graph.nodes))


def revisit(situation: Situation) -> Variants:
    situation = replace(situation, carried={})  # as in `order`
    graph, output = situation.graph, situation.graph.output
    if _visits(graph) > _MOST_VISITS + len(graph.nodes):
        return
    again = "so a shared node passes on its total once for each path to it"
    for inputs in _searches(situation):
        for how, nodes in (
            ("the sort keeps no visited set", reversed(list(_as_left(output, inputs, False)))),
            ("the pass recurses into each input", _as_entered(output, inputs, False)),
            ("the queue keeps no visited set", _as_queued(output, inputs, False)),
        ):
            yield f"{how}, {again}", situation.with_loop(edges_of(nodes))
    yield f"the pass recurses along each edge, {again}", situation.with_loop(_along_edges(output))


def _visits(graph: Graph) -> float:
    """How many edges a search without a visited set would take."""
    visits: dict[Node, float] = {}
    for node in graph.nodes:
        visits[node] = sum(1.0 + visits[x] for x in node.inputs)
    return visits[graph.output]


def _along_edges(output: Node) -> Iterator[Edge]:
    stack = edges_of([output])[::-1]
    while stack:
        yield (edge := stack.pop())
        stack += edges_of([edge[0].operands[edge[1]]])[::-1]


def overwrite(situation: Situation) -> Variants:
    graph = situation.graph
    how = "each contribution replaces the one before it"
    sorts = [graph.operations]
    sorts += [tuple(_as_left(graph.output, f, True))[::-1] for f in _searches(situation)]
    orders = [edges_of(nodes) for nodes in dict.fromkeys(sorts)]
    for edges in orders:
        yield how, situation.with_loop(edges, overwrites=lambda edge: True)
    if situation.theirs:
        yield how, situation.with_loop(_survivors(graph, situation.theirs))
    for op, nodes in by_op(graph.operations).items():
        hit = set(edges_of(nodes))
        for edges in islice(orders, 16):
            yield f"in {op}, {how}", situation.with_loop(edges, overwrites=hit.__contains__)


def _survivors(graph: Graph, theirs: Grads) -> Iterable[Edge]:
    """Into each node, the one edge that best explains the learner's gradient there."""
    best: dict[Node, tuple[float, Edge]] = {}
    for node in graph.operations:
        for position, x, local in node.edges():
            sent = theirs.get(node, math.nan) * (local or 0.0)
            miss = abs(sent - theirs.get(x, math.nan))
            if x not in best or not miss > best[x][0]:
                best[x] = miss, (node, position)
    return sorted((edge for _, edge in best.values()), key=lambda edge: -edge[0].order)


def no_seed(situation: Situation) -> Variants:
    graph = situation.graph
    yield "the output's gradient stays 0, and so do all the others", dict.fromkeys(graph.nodes, 0.0)
    grads = situation.with_loop(edges_of(graph.operations), {graph.output: graph.output.value})
    yield "the pass starts from the output's value, not from 1", grads


def no_upstream(situation: Situation) -> Variants:
    graph = situation.graph
    edges = edges_of(graph.operations)

    def forgetting(some: Iterable[Edge]) -> Grads:
        return situation.with_loop(edges, forgets_upstream=set(some).__contains__)

    yield "each node passes on its local derivative alone", forgetting(edges)
    for op, nodes in by_op(graph.operations).items():
        yield f"{op} passes on its local derivative alone", forgetting(edges_of(nodes))
    for where, units in choices_of_layers(situation.neurons):
        products = [link for unit in units for link in links(unit)]
        yield f"δ is g′ alone {where}", forgetting(edges_of(unit.y for unit in units))
        how = f"the weights' gradients leave out δ {where}"
        yield how, forgetting(link.to_weight for link in products)
        how = f"the error that goes back is the sum of the weights, without δ, {where}"
        yield how, forgetting(link.to_input for link in products)


def stale_gradient(situation: Situation) -> Variants:
    graph, earlier = situation.graph, situation.earlier
    edges, seed = edges_of(graph.operations), {graph.output: 1.0}
    if earlier:
        leaves = {leaf: earlier.get(leaf, 0.0) for leaf in graph.leaves}
        yield "the leaves still hold an earlier pass", situation.with_loop(edges, leaves | seed)
        yield (
            "every node still holds an earlier pass",
            situation.with_loop(edges, {**earlier, **seed}),
        )
