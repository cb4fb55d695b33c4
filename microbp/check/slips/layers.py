"""Slips that need a network: the wrong weights, or numbers from the wrong layer."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from microbp import ops
from microbp.check.slips.passes import Edge, Situation, Slopes, Variants, edges_of, scaled
from microbp.graph import PRODUCTS, Graph, Node, Unit
from microbp.support.text import figure

_MOST_LAYERS = 8  # each tried alone, from the output back, so that a deep network stays quick


def choices_of_layers(units: Sequence[Unit]) -> Iterator[tuple[str, list[Unit]]]:
    """Where a slip may have been made: everywhere, in the output or hidden layers, or in one."""
    if not units:
        return
    outputs, hidden = [u for u in units if u.is_output], [u for u in units if not u.is_output]
    if outputs and hidden:
        yield "in every layer", list(units)
    layers = sorted({unit.layer for unit in hidden}, reverse=True)
    if len(layers) > 1:
        yield "in the hidden layers", hidden
    for layer in layers[:_MOST_LAYERS]:
        yield f"in hidden layer {layer + 1}", [unit for unit in hidden if unit.layer == layer]
    if outputs:
        yield "in the output layer", outputs


def with_activation_slope(
    graph: Graph, units: Iterable[Unit], slope_of: Callable[[Unit], float | None]
) -> Slopes:
    """The changes that give each unit another g′. Where that is None, the unit keeps its own."""
    changes: Slopes = {}
    for unit in units:
        if unit.y is unit.s or (slope := slope_of(unit)) is None:
            continue
        edges = edges_of([unit.y])
        if unit.y.inputs == [unit.s]:
            changes[edges[0]] = slope
        elif right := graph.activation_slope(unit):  # g is several operations
            changes |= scaled(edges, slope / right)
    return changes


class Link(NamedTuple):
    """One product w·x of a neuron."""

    weight: Node
    input: Node | float
    to_weight: Edge  # its local derivative is x
    to_input: Edge  # its local derivative is w


def links(unit: Unit) -> list[Link]:
    """The neuron's products, in the order of its weights."""
    place = {w: k for k, w in enumerate(unit.weights) if isinstance(w, Node)}
    found = []
    for node in (unit.s, *unit.parts):
        if node.op in PRODUCTS:
            n = 1 if node.op is ops.multiply else len(node.operands) // 2
            for k in range(n):
                w, x = (k, k + n) if node.operands[k] in place else (k + n, k)
                if node.operands[w] in place:
                    found.append(Link(node.operands[w], node.operands[x], (node, w), (node, x)))
    return sorted(found, key=lambda link: place[link.weight])


class _Layers:
    """The network as matrices. In a batch, each sample has its own firing of a layer."""

    def __init__(self, situation: Situation) -> None:
        self.links = {unit: links(unit) for unit in situation.neurons}
        self._units: dict[tuple[int, int], list[Unit]] = {}
        for unit in sorted(situation.neurons, key=lambda unit: unit.index):
            self._units.setdefault((unit.layer, unit.firing), []).append(unit)

    def beside(self, unit: Unit, step: int) -> list[Unit]:
        """The layer that lies `step` nearer to the output than this unit's."""
        return self._units.get((unit.layer + step, unit.firing), [])

    def counterpart(self, unit: Unit, step: int) -> Unit | None:
        """The unit in the same place in that layer. As in NumPy, a single one serves for all."""
        layer = self.beside(unit, step)
        if len(layer) == 1:
            return layer[0]
        fits = unit.index < len(layer) == len(self.beside(unit, 0))
        return layer[unit.index] if fits else None

    def mirrored(self, unit: Unit) -> Iterator[tuple[Link, Link]]:
        """(w_jk, w_kj) along this unit's row, if its layer's matrix is square."""
        layer = self.beside(unit, 0)
        if unit.index < len(layer) and all(len(self.links[u]) == len(layer) for u in layer):
            for link, other in zip(self.links[unit], layer, strict=True):
                yield link, self.links[other][unit.index]


def _to_inputs(pairs: Iterable[tuple[Link, float]]) -> Slopes:
    """The changes that send the gradient back through other weights."""
    return {link.to_input: w for link, w in pairs if isinstance(link.input, Node)}


def updated_weights(situation: Situation) -> Variants:
    graph, lr = situation.graph, situation.lr
    if lr is None:
        return
    moved = set(graph.weights)
    changes: Slopes = {}
    grads = situation.with_slopes(changes)
    for layer in range(max((unit.layer for unit in situation.neurons), default=0), 0, -1):
        changes |= _to_inputs(
            (link, link.weight.value - lr * grads[link.weight])
            for unit in situation.neurons
            if unit.layer == layer
            for link in links(unit)
            if link.weight in moved
        )
        grads = situation.with_slopes(changes)
    how = f"each layer is updated, with η = {figure(lr)}, before the error goes back through it"
    yield how, grads


def no_transpose(situation: Situation) -> Variants:
    layers = _Layers(situation)
    for where, units in choices_of_layers([unit for unit in situation.neurons if unit.layer]):
        pairs = [pair for unit in units for pair in layers.mirrored(unit)]
        changes = _to_inputs((link, mirror.weight.value) for link, mirror in pairs)
        yield f"the error goes back through W, not Wᵀ, {where}", situation.with_slopes(changes)
    right = situation.with_slopes({})
    for where, units in choices_of_layers(situation.neurons):
        pairs = [pair for unit in units for pair in layers.mirrored(unit)]
        swapped = {link.weight: right[mirror.weight] for link, mirror in pairs}
        yield f"the weights' gradients are transposed {where}", {**right, **swapped}


def wrong_layer(situation: Situation) -> Variants:
    graph, layers = situation.graph, _Layers(situation)

    def slope_from(step: int) -> Callable[[Unit], float | None]:
        def slope(unit: Unit) -> float | None:
            other = layers.counterpart(unit, step)  # a linear one has no g′ to take
            return graph.activation_slope(other) if other and other.y is not other.s else None

        return slope

    def own_outputs(unit: Unit) -> Slopes:
        mine, layer = layers.links[unit], layers.beside(unit, 0)
        if len(layer) != len(mine):
            return {}
        return {link.to_weight: other.y.value for link, other in zip(mine, layer, strict=True)}

    def own_output(unit: Unit) -> Slopes:
        return {link.to_weight: unit.y.value for link in layers.links[unit]}

    def earlier_links(unit: Unit) -> Iterable[tuple[Link, Link]]:
        """Each link, beside the one in its place in the layer before."""
        layer, mine = layers.beside(unit, -1), layers.links[unit]
        theirs = layers.links[layer[unit.index]] if unit.index < len(layer) else []
        return zip(mine, theirs, strict=True) if len(mine) == len(theirs) else ()

    def earlier_inputs(unit: Unit) -> Slopes:
        pairs = earlier_links(unit)
        return {link.to_weight: o.to_input[0].numbers[o.to_input[1]] for link, o in pairs}

    def earlier_weights(unit: Unit) -> Slopes:
        return _to_inputs((link, other.weight.value) for link, other in earlier_links(unit))

    for where, units in choices_of_layers(situation.neurons):
        for step, which in ((1, "next"), (-1, "previous")):
            if changes := with_activation_slope(graph, units, slope_from(step)):
                yield f"g′ is taken from the {which} layer {where}", situation.with_slopes(changes)
        for change, how in (
            (own_outputs, "the weights' gradients use the layer's outputs, not its inputs,"),
            (own_output, "a weight's gradient uses its neuron's output, not its input,"),
            (earlier_inputs, "the weights' gradients use the previous layer's inputs"),
            (earlier_weights, "the error goes back through the previous layer's weights"),
        ):
            if changes := {edge: slope for u in units for edge, slope in change(u).items()}:
                yield f"{how} {where}", situation.with_slopes(changes)
