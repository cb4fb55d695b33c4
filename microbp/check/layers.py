"""The classic failures of a network: layers that are dead, saturated or identical, and a gradient
that vanishes or explodes on its way back. A few units that are off do no harm, so each of these
is judged a layer at a time.
"""

import math
import operator
from collections import Counter, defaultdict
from itertools import pairwise
from typing import Any

from microbp.check.edges import FLAT, activation_name
from microbp.check.residuals import FITTED
from microbp.graph import PRODUCTS, Graph, Node, Unit, Words
from microbp.support.text import counted, figure, listing

Neuron = list[Unit]  # its firings
STEEPEST = {"sigmoid": 0.25, "tanh": 1.0}  # the largest slope of each activation that saturates
CHOKED = 0.05  # a saturated layer passes on less than this share of what it could, over 4 samples
STALLED = 0.2  # and at least this share of the error is unexplained
# The gradient vanishes or explodes if it changes by the first factor over many layers, or by the
# second over any.
MANY_LAYERS, SLOWLY, SHARPLY = 5, 300, 1e5


def _layers(graph: Graph) -> list[list[Neuron]]:
    layers: dict[tuple[int, bool], dict[Any, Neuron]] = defaultdict(lambda: defaultdict(list))
    for unit in graph.neurons:
        layers[unit.layer, unit.is_output][unit.key].append(unit)
    return [list(layers[key].values()) for key in sorted(layers)]


def _place(unit: Unit) -> str:
    return "the output layer" if unit.is_output else f"hidden layer {unit.layer + 1}"


def _subject(words: Words, neurons: list[Neuron]) -> str:
    names = [str(words.graph.names(words.notation)[n[0].y]._replace(copy=0)) for n in neurons]
    distinct = len(set(names)) == len(names)
    return listing(names, 6) if distinct else words.names([n[0].y for n in neurons])


def stuck(words: Words, error: float) -> tuple[list[str], list[str]]:
    """An alarm for the layers that let next to no gradient through, and notes on lesser cases."""
    graph, found, notes = words.graph, {}, []
    for layer in _layers(graph):
        flat = [neuron for neuron in layer if all(_is_flat(graph, unit) for unit in neuron)]
        unit, uses = (flat or layer)[0][0], len((flat or layer)[0])
        if unit.y is unit.s or unit.y.op is None:
            continue
        kind, place, dead = activation_name(unit.y), _place(unit), bool(unit.y.op.gates)
        each = "samples" if uses == graph.samples else "uses"
        when = f" on all {uses:,} {each}" if uses > 1 else ""
        count = f"{len(flat):,} of {len(layer):,} in {place}"
        whole = len(flat) >= (0.9 if uses >= 8 else 1) * len(layer)
        by_chance = dead and uses == 1 and len(layer) < 6 and any(_nearly_on(u) for u, *_ in flat)
        if whole and error > FITTED and not by_chance:
            s, edge = f"{words.name(unit.s)} = {figure(unit.s.value)}", words.edge(unit.s, unit.y)
            slope = figure(graph.activation_slope(unit))
            state, why = "saturated", f"at {s}, {edge} multiplies the gradient by {slope}"
            if dead:
                state, why = "dead", f"{s} closes {edge}, so no gradient reaches the weights behind"
            are = f"is a {state} {kind} unit" if len(flat) == 1 else f"are {state} {kind} units"
            found[place] = f"{_subject(words, flat)} {are}{when} ({count}): {why}."
        elif error > STALLED and (passed := _share_passed(layer, kind)) < CHOKED * min(uses, 4) / 4:
            found[place] = (
                f"The {kind} units of {place} ({_subject(words, layer)}) are saturated where the "
                f"error is: they pass on {passed:.2%} of what their steepest slope would."
            )
        elif flat:
            state = "off" if dead else "flat"
            verdict = "but the outputs are right already" if whole else "which is normal"
            if whole and error > FITTED:
                verdict = "so this sample teaches the weights behind them nothing. Another may"
            notes.append(f"{kind} units that are {state}{when}: {count}, {verdict}.")
    if not found:
        return [], notes
    (_, alarm), *others = found.items()
    if others:
        alarm += f" Next to nothing gets through {listing([place for place, _ in others])} either."
    if error < math.inf:
        alarm += f" An error remains all the same: the loss is {figure(graph.output.value)}."
    return [alarm], notes


def _is_flat(graph: Graph, unit: Unit) -> bool:
    if unit.y.op is None or unit.y is unit.s:
        return False
    slope, s = graph.activation_slope(unit), unit.s.value
    return slope == 0 if unit.y.op.gates else abs(s) > 1 and abs(slope * s) < FLAT


def _nearly_on(unit: Unit) -> bool:
    """A few ReLUs may all be off for one sample by chance, if their sums have positive terms."""
    terms = [unit.bias.value] if unit.bias else []
    for node in (unit.s, *unit.parts):
        if node.op in PRODUCTS:
            n = len(node.numbers) // 2
            terms += map(operator.mul, node.numbers[:n], node.numbers[n : 2 * n])
    return sum(term for term in terms if term > 0) > abs(unit.s.value) / 4


def _share_passed(layer: list[Neuron], kind: str) -> float:
    """Σ|δ| over what it would be with every unit on the steepest part of its activation."""
    units = [unit for neuron in layer for unit in neuron]
    arrives = sum(abs(unit.y.grad or 0.0) for unit in units)
    if kind not in STEEPEST or not arrives:
        return 1.0
    return sum(abs(unit.s.grad or 0.0) for unit in units) / arrives / STEEPEST[kind]


def identical(words: Words) -> list[str]:
    """Hidden units with equal weights in and out get equal gradients, so they never part."""
    graph = words.graph
    for layer in _layers(graph):
        alike: dict[Any, list[Neuron]] = defaultdict(list)
        for neuron in layer:
            first = neuron[0]
            if not first.is_output:
                incoming = tuple(node.numbers for node in (*first.parts, first.s))
                results = tuple((unit.y.value, unit.y.grad) for unit in neuron)
                alike[incoming, results].append(neuron)
        for group in (group for group in alike.values() if len(group) > 1):
            outgoing = [_outgoing(graph, neuron[0].y) for neuron in group]
            twins = [
                neuron for neuron, out in zip(group, outgoing, strict=True) if out == outgoing[0]
            ]
            if len(twins) > 1 and 2 * len(twins) > len(layer):
                return [
                    f"{_subject(words, twins)} are identical ({len(twins):,} of {len(layer):,} in "
                    f"{_place(twins[0][0])}) and will stay so: with equal weights in and out, they "
                    "get equal gradients. Break the symmetry by starting from random weights."
                ]
    return []


def _outgoing(graph: Graph, y: Node) -> list[float | None]:
    return [node.slopes[node.operands.index(y)] for node in graph.consumers(y)]


def vanishing_or_exploding(words: Words) -> list[str]:
    """Compares the gradient that reaches each depth of weights. It needs no neurons."""
    graph, weights = words.graph, set(words.graph.weights)
    depth = {graph.output: 0}  # how many products with a weight lie between a node and the output
    largest: dict[int, Node] = {}  # at each depth, the product with the largest gradient
    for node in graph.operations:
        behind = depth[node]
        if node.op in PRODUCTS and not weights.isdisjoint(node.operands):
            if abs(node.grad or 0.0) > abs(largest[behind].grad or 0.0 if behind in largest else 0):
                largest[behind] = node
            behind += 1
        for x in node.operands:
            if type(x) is not float and x.op is not None and depth.get(x, -1) < behind:
                depth[x] = behind
    # The output layer is left out, since its weights carry the targets' units.
    products = [largest[k] for k in sorted(largest) if k]
    sizes = [abs(node.grad or 0.0) for node in products]
    if len(sizes) < 2:
        return []
    steps, change = len(sizes) - 1, math.log(sizes[-1]) - math.log(sizes[0])
    steady = sum((b < a) == (change < 0) for a, b in pairwise(sizes)) >= 2 / 3 * steps
    if not steady or abs(change) < math.log(SLOWLY if steps >= MANY_LAYERS else SHARPLY):
        return []

    uses = Counter(x for node in products for x in weights.intersection(node.operands))
    if max(uses.values()) > 2:
        how, stride, effect = "through the repeats", "repeat", "The early repeats hardly count."
    else:
        how, stride, effect = "layer by layer", "layer", "The first layers will hardly learn."
    if change > 0:
        effect = "A step size that suits one end is wrong for the other."
    first, last = products[0], products[-1]
    distance = counted(depth[last] - depth[first], stride)
    return [
        f"The gradient {'vanishes' if change < 0 else 'explodes'} {how}: {words.gradient(first)} "
        f"is {figure(first.grad or 0.0)}, but {distance} further back the largest is "
        f"{words.gradient(last)} = {figure(last.grad or 0.0)}. Each {stride} multiplies it by "
        f"about {figure(math.exp(change / steps), 2)}. {effect}"
    ]
