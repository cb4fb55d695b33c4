"""Slips in a local derivative: a sign, a constant, or the slope of an activation."""

import math
from collections.abc import Callable, Iterator
from typing import Any

from microbp import ops
from microbp.backward import gradients
from microbp.check.slips.layers import choices_of_layers, with_activation_slope
from microbp.check.slips.passes import Situation, Slopes, Variants, by_op, edges_of, scaled
from microbp.graph import Graph, Node, Unit, is_loss, summands
from microbp.support.text import figure

# The derivatives that are usually written in terms of the result.
IN_TERMS_OF_Y: dict[Any, Callable[[float], float]] = {
    ops.sigmoid: lambda y: y * (1 - y),
    ops.tanh: lambda y: 1 - y * y,
    ops.exp: lambda y: y,
}


def sign(situation: Situation) -> Variants:
    graph = situation.graph
    everything = scaled(edges_of([graph.output]), -1)
    yield "the loss's own derivative has the wrong sign", situation.with_slopes(everything)
    yield "the pass starts from −1", {node: -(node.grad or 0.0) for node in graph.nodes}
    for op, nodes in by_op(graph.operations).items():
        changes = scaled(edges_of(nodes), -1)
        yield f"the derivative of {op} has the wrong sign", situation.with_slopes(changes)
        if any(len(node.operands) == 2 and not is_loss(node) for node in nodes):
            for position, which in enumerate(("first", "second")):
                changes = scaled([edge for edge in edges_of(nodes) if edge[1] == position], -1)
                how = f"the derivative of {op} by its {which} input has the wrong sign"
                yield how, situation.with_slopes(changes)
    for where, units in choices_of_layers(situation.neurons):
        changes = scaled(edges_of(unit.y for unit in units), -1)
        yield f"δ changes sign {where}", situation.with_slopes(changes)


def factor(situation: Situation) -> Variants:
    graph = situation.graph
    first = edges_of([graph.output])
    yield "a ½ is lost, so every gradient is doubled", situation.with_slopes(scaled(first, 2))
    yield "a 2 is lost, so every gradient is halved", situation.with_slopes(scaled(first, 0.5))
    means = _means(graph)  # losing their constant has a name of its own
    having = [node for node in graph.operations if _constant(node) and node not in means]
    for op, nodes in by_op(having).items():
        changes: Slopes = {}
        for node in nodes:
            changes |= scaled(edges_of([node]), 1 / _constant(node))
        yield f"the derivative of {op} loses its constant", situation.with_slopes(changes)
    powers = {node: k for node in graph.operations if (k := _exponent(node))}
    changes = {}
    for node, k in powers.items():
        changes |= scaled(edges_of([node]), 1 / k)
    yield "the derivative of a power loses its exponent", situation.with_slopes(changes)
    for node in having[:8]:  # by hand, it happens in one place
        changes = scaled(edges_of([node]), 1 / _constant(node))
        how = f"the derivative of one {node.op} loses its constant {figure(_constant(node))}"
        yield how, situation.with_slopes(changes)
    if not situation.layers:  # an engine has one rule for each op
        for op, nodes in by_op(graph.operations).items():
            for times, word in ((2, "doubled"), (0.5, "halved")):
                changes = scaled(edges_of(nodes), times)
                yield f"the derivative of {op} is {word}", situation.with_slopes(changes)


def _exponent(node: Node) -> float:
    """The k of x^k, or 0 if the node is no constant power."""
    if node.op is ops.power and type(node.operands[1]) is float:
        return node.operands[1]
    return 2.0 if node.op is ops.square else 0.0


def _constant(node: Node) -> float:
    """The constant factor of the node's derivative, such as the 3 of 3x². If it has none, 0."""
    constant = None
    if _exponent(node):
        constant = _exponent(node)
    elif node.op is ops.sqrt:
        constant = 0.5
    elif node.op is ops.multiply and len(node.inputs) == 1:
        constant = next(node.edges())[2]
    elif node.op is ops.divide and type(node.operands[1]) is float:
        constant = node.slopes[0]
    return abs(constant) if constant and abs(constant) != 1 else 0.0  # −1 is a matter of sign


def sum_for_mean(situation: Situation) -> Variants:
    graph = situation.graph
    if means := _means(graph):
        changes = scaled(edges_of(means), graph.samples)
        how = f"the {graph.samples:,} samples' gradients are added, and not divided by their number"
        yield how, situation.with_slopes(changes)
    if not situation.layers:
        changes = {}
        for node in filter(_is_mean, graph.operations):
            changes |= scaled(edges_of([node]), len(node.operands))
        yield "a mean sends each term its whole gradient", situation.with_slopes(changes)


def _is_mean(node: Node) -> bool:
    """Whether this is one operation that averages its operands, as an engine's own may."""
    n = len(node.operands)
    return n > 1 and all(math.isclose(n * (slope or 0.0), 1, rel_tol=1e-6) for slope in node.slopes)


def _means(graph: Graph) -> list[Node]:
    """The nodes that divide by the number of samples, or by twice that, as in (1/2N) Σ."""
    if graph.samples < 2:
        return []
    sums, terms = summands(graph.output)
    above = [graph.output]
    while above[-1] not in sums:
        above.append(above[-1].inputs[0])
    for nodes in ([node] for node in above), [sums], [terms]:
        for group in nodes:
            for n in (graph.samples, 2 * graph.samples):
                if found := [node for node in group if _divides_by(node, n)]:
                    return found
    return []


def _divides_by(node: Node, n: int) -> bool:
    return node.op in (ops.multiply, ops.divide) and math.isclose(_constant(node) * n, 1)


def no_slope(situation: Situation) -> Variants:
    for where, units in _choices_of_functions(situation):
        changes = with_activation_slope(situation.graph, units, lambda unit: 1.0)
        yield f"g′ is left out {where}", situation.with_slopes(changes)


def slope_of_output(situation: Situation) -> Variants:
    graph = situation.graph
    for where, units in _choices_of_functions(situation):
        changes = with_activation_slope(graph, units, lambda u: _slope_at(graph, u, u.y.value))
        yield f"g′ is given the output of g, not its input, {where}", situation.with_slopes(changes)
    for where, units in _choices_of_functions(situation):
        units = [unit for unit in units if unit.y.op in IN_TERMS_OF_Y]
        changes = with_activation_slope(graph, units, lambda u: IN_TERMS_OF_Y[u.y.op](u.s.value))
        how = f"the input of g is put into the formula for g′ that is meant for its output, {where}"
        yield how, situation.with_slopes(changes)


def _choices_of_functions(situation: Situation) -> Iterator[tuple[str, list[Unit]]]:
    """Where g may have gone wrong: in some layers, or in one op, be it in a neuron or not."""
    yield from choices_of_layers([unit for unit in situation.neurons if unit.y is not unit.s])
    plain = (ops.negate, ops.detach, ops.plain_sum, ops.log_sum_exp)
    functions = [
        y for y in situation.graph.operations if len(y.operands) == 1 and y.op not in plain
    ]
    for op, nodes in by_op(functions).items():
        yield f"in {op}", [Unit(y.operands[0], y, (), (), (), None) for y in nodes if y.inputs]


def _slope_at(graph: Graph, unit: Unit, s: float) -> float:
    """g′ at another input. g may be several operations, so they are run again from there."""
    alone = unit.y.inputs == [unit.s]
    between = (unit.y,) if alone else graph.nodes[unit.s.order + 1 : unit.y.order + 1]
    again: dict[Any, Any] = {unit.s: unit.s._replace(op=None, value=s)}
    for node in between:
        if node.op is not None and any(x in again for x in node.inputs):
            operands: Any = tuple(map(again.get, node.operands, node.operands))
            numbers = tuple([x if type(x) is float else x.value for x in operands])
            try:
                y = node.op.value(numbers)
                slopes = node.op.slopes(numbers, y)
            except (ArithmeticError, ValueError):  # a user's op may raise outside its domain
                return math.nan
            gated = [None if shut else d for d, shut in zip(slopes, node.op.closed(numbers))]
            again[node] = node._replace(value=y, operands=operands, slopes=tuple(gated))
    return gradients(list(again.values())).get(again[unit.s], 0.0)
