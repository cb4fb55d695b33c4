"""The `symbols` view: the backward pass with no numbers, derived from the graph and the op table.

A network's layers get the δ rule, for any one unit of each. Any other graph gets each derivative
as an expression. Small layers that were built by hand get both, their own names first.
"""

from collections.abc import Iterator, Sequence

from microbp.explain.algebra.delta_rule import MOVE, DeltaRule, descent
from microbp.explain.algebra.derivatives import Derivation
from microbp.explain.algebra.layers import NotLayers
from microbp.explain.algebra.network import Network
from microbp.explain.algebra.paging import MAX_LINES
from microbp.explain.algebra.simplify import ONE
from microbp.explain.formulas import Form, Line, note
from microbp.explain.frames import PHASES, Frame
from microbp.explain.updating import SEE_ALL
from microbp.explain.writing import Writer
from microbp.graph import Node, Update
from microbp.support.text import listing

MAX_OPERANDS = 20_000  # in a graph whose derivatives are written one by one
MAX_BOTH = 20  # weights in hand-built layers that also get those


def symbols(write: Writer, update: Update | None, every: bool) -> Sequence[Frame]:
    graph, momentum = write.graph, bool(update and update.momentum)
    try:
        net = Network(write)
    except NotLayers as error:
        if _too_large(graph.operations):
            raise ValueError(
                f"symbols shows fully connected layers of any size, or another graph of up to "
                f"{MAX_OPERANDS:,} operands. This one has more, and {error.reason}"
            ) from None
        net = None
    by_hand = any(unit.s.place is None for unit in graph.neurons)
    small = (every or len(graph.weights) <= MAX_BOTH) and not _too_large(graph.operations)
    if net and not (by_hand and small):
        frames = _by_layers(net, momentum, every)
    else:
        frames = _one_by_one(write, every)
        if net and any(len(layer.weights) > 1 for layer in net.layers):
            for frame in _by_layers(net, momentum, every):  # the backward pass once more
                frames.append(
                    frame if frame.phase == "update" else frame._replace(phase="backward")
                )
        elif graph.operations and (update or graph.weights_rule.is_known):
            frames += _update(write, momentum)
    if graph.steering:
        branch = note("The code branched on values: these formulas are of the branches it took.")
        frames[0] = frames[0]._replace(lines=[*frames[0].lines, branch])
    return frames


def _too_large(nodes: Sequence[Node]) -> bool:
    return sum(len(node.operands) for node in nodes) > MAX_OPERANDS


def _by_layers(net: Network, momentum: bool, every: bool) -> list[Frame]:
    rule = DeltaRule(net)
    frames = rule.problem()
    operations = [node for node in net.loss.above if node.op is not None]
    if net.loss.rule is None and not _too_large(operations):  # no one formula fits all the outputs
        loss = Derivation(net.write, operations, every)
        frames += loss.forward("The loss")
        frames += loss.backward(net.loss.outputs)
    for l in rule.backwards:
        frames += [*rule.by_chain(l), *rule.by_delta(l)]
    return [*frames, *rule.whole(), *rule.update(momentum)]


def _one_by_one(write: Writer, every: bool) -> list[Frame]:
    graph = write.graph
    leaves = graph.weights if graph.weights_rule.is_known and not every else graph.leaves
    data, names = set(graph.leaves).difference(leaves), list(map(write.name, leaves))
    lines = [
        note(f"Find the derivative of {write.name(graph.output)} by {listing(names) or 'nothing'}.")
    ]
    if data:
        names = [write.name(x) for x in graph.leaves if x in data]
        lines.append(note(f"The data are left out: {listing(names)} {SEE_ALL}."))
    if graph.output in leaves:
        lines.append(Line("derivation", Form("=", write.gradient(graph.output), ONE)))
        return [Frame("problem", PHASES["problem"], lines, [graph.output])]
    derivation = Derivation(write, graph.operations[::-1], every)
    return [
        Frame("problem", PHASES["problem"], lines),
        *derivation.forward(PHASES["forward"]),
        *derivation.backward(leaves),
    ]


def _update(write: Writer, momentum: bool) -> Iterator[Frame]:
    for start in range(0, len(write.graph.weights), MAX_LINES):
        weights = write.graph.weights[start : start + MAX_LINES]
        lines = [descent(write.name(w), write.gradient(w), None, False, momentum) for w in weights]
        yield Frame("update", PHASES["update"], [*lines, MOVE] if momentum else lines, weights)
