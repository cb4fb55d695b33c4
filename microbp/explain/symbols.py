"""The `symbols` view: the backward pass with no numbers, derived from the graph and the op table.

A network's layers get the δ rule, for any one unit of each. Any other graph gets each derivative
as an expression. Small layers that were built by hand get both, their own names first.
"""

from collections.abc import Sequence

from microbp.explain.algebra.delta_rule import DeltaRule, descent
from microbp.explain.algebra.derivatives import Derivation
from microbp.explain.algebra.layers import NotLayers
from microbp.explain.algebra.network import Network, change_in
from microbp.explain.algebra.simplify import ONE
from microbp.explain.formulas import Form, Line, Word, note
from microbp.explain.frames import Frame
from microbp.explain.writing import Writer
from microbp.graph import Node, Update
from microbp.support.text import listing

MAX_OPERANDS = 20_000  # in a graph whose derivatives are written one by one
MAX_BOTH = 20  # weights in hand-built layers that also get those


def symbols(write: Writer, update: Update | None, every: bool) -> Sequence[Frame]:
    graph, momentum = write.graph, bool(update and getattr(update, "momentum", 0.0))
    try:
        net = Network(write)
    except NotLayers as error:
        if _too_large(graph.operations):
            raise ValueError(
                f"symbols shows fully connected layers of any size, or another graph of up to "
                f"{MAX_OPERANDS:,} operands. This one has more, and {error.reason}"
            ) from None
        frames = _one_by_one(write, update, every)
    else:
        frames = []
        by_hand = any(unit.s.place is None for unit in graph.neurons)
        if (
            by_hand
            and (every or len(graph.weights) <= MAX_BOTH)
            and not _too_large(graph.operations)
        ):
            frames += _one_by_one(write, update, every)
        if not frames or any(len(layer.weights) > 1 for layer in net.layers):
            frames += _by_layers(net, momentum, every)
    if graph.steering:
        branch = note(
            "The code branched on values: these are the formulas of the branches it took."
        )
        frames[0] = frames[0]._replace(lines=[*frames[0].lines, branch])
    return frames


def _too_large(nodes: Sequence[Node]) -> bool:
    return sum(len(node.operands) for node in nodes) > MAX_OPERANDS


def _by_layers(net: Network, momentum: bool, every: bool) -> list[Frame]:
    rule = DeltaRule(net)
    frames = list(rule.problem())
    operations = [node for node in net.loss.above if node.op is not None]
    if net.loss.rule is None and not _too_large(operations):  # no one formula fits all the outputs
        loss = Derivation(net.write, operations, every)
        frames += [frame._replace(title="The loss") for frame in loss.forward()]
        frames += loss.backward(net.loss.outputs)
    for l in rule.backwards:
        frames += [*rule.by_chain(l), *rule.by_delta(l)]
    return [*frames, *rule.whole(), *rule.update(momentum)]


def _one_by_one(write: Writer, update: Update | None, every: bool) -> list[Frame]:
    graph = write.graph
    if not graph.operations:
        line = Line("derivation", Form("=", write.gradient(graph.output), ONE))
        return [Frame("problem", "The output is a leaf", [line], [graph.output])]
    known = graph.weights_rule.is_known
    leaves = graph.weights if known and not every else graph.leaves
    derivation = Derivation(write, graph.operations[::-1], every)
    first, *frames = derivation.forward()
    if data := [write.name(x) for x in graph.leaves if x not in set(leaves)]:
        hint = f"{listing(data)}: data, whose derivatives need every=True or --all."
        first = first._replace(lines=[*first.lines, note(hint)])
    frames = [first._replace(phase="problem"), *frames, *derivation.backward(leaves)]
    if update or known:
        momentum = bool(update and getattr(update, "momentum", 0.0))
        lines = [
            descent(write.name(w), write.gradient(w), None, False, momentum) for w in graph.weights
        ]
        if momentum:
            w = Word("w")
            lines.append(
                Line("derivation", Form("←", w, Form("+", w, change_in(w))), "for each of them")
            )
        frames += derivation.frames("update", "The update", lines, graph.weights)
    return frames
