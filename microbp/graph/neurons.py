"""Finds the neurons in a graph: a network's own, and any weighted sum that feeds an activation."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from microbp import ops
from microbp.graph.node import Node
from microbp.ops import Op

_SUMS = (ops.add, ops.subtract, ops.plain_sum, ops.weighted_sum)
_ACTIVATIONS = (ops.sigmoid, ops.tanh, ops.relu, ops.softplus)
_PARTS = (*_SUMS, ops.multiply)
PRODUCTS = (ops.multiply, ops.weighted_sum)


@dataclass(eq=False, slots=True)
class Unit:
    """One firing of a neuron: s = Σ weights·inputs + bias, and y = g(s)."""

    s: Node
    y: Node  # s itself, in a linear unit
    key: tuple[Any, ...]  # the same for each firing of one neuron
    weights: Sequence[Any]  # only of those products in which just one factor can be the weight
    inputs: Sequence[Any]  # nodes, or floats for constants
    bias: Node | None
    parts: Sequence[Node] = ()  # the products and sums inside s
    layer: int = 0
    index: int = 0  # within its layer
    firing: int = 0  # how often this neuron has fired before
    is_output: bool = True  # whether no weight is applied after it

    @property
    def parameters(self) -> list[Node]:
        return [x for x in (*self.weights, self.bias) if isinstance(x, Node) and x.op is None]


class Addend(NamedTuple):
    sign: int
    factors: tuple[Any, ...]  # two in a product, and one otherwise: nodes, or floats


def addends(unit: Unit) -> list[Addend]:
    """The terms of the unit's weighted sum, in the order in which they were written."""
    own, found = {unit.s, *unit.parts}, []
    todo: list[tuple[int, Any]] = [(1, unit.s)]
    while todo:
        sign, x = todo.pop()
        if x not in own:
            found += [Addend(sign, (x,))] if x != 0.0 else []
        elif x.op is ops.multiply:
            found.append(Addend(sign, x.operands))
        elif x.op is ops.weighted_sum:
            ws, xs, bias = x.op.split(x.operands)
            found += [Addend(sign, pair) for pair in zip(ws, xs, strict=True)]
            todo.append((sign, bias))
        elif x.op is ops.subtract:
            todo += [(-sign, x.operands[1]), (sign, x.operands[0])]
        else:
            todo += [(sign, term) for term in reversed(x.operands)]
    return found


def operations_of(unit: Unit) -> list[Node]:
    """All the nodes that make up the unit, in forward order."""
    found = [unit.y]
    for node in found:  # the list grows as we walk it
        if node is not unit.s:
            found += {x for x in node.inputs if x.op and x.order >= unit.s.order}.difference(found)
    return sorted({*unit.parts, *found}, key=lambda node: node.order)


def is_loss(node: Node) -> bool:
    """Whether the node is one of the losses: their two lists are outputs and targets."""
    return node.op is not None and node.op.lists == 2 == len(node.op.partials)


def find_neurons(
    nodes: Sequence[Node], roles: Mapping[Node, str], consumers: Callable[[Node], list[Node]]
) -> list[Unit]:
    trainable = {leaf for leaf, role in roles.items() if role in ("weight", "leaf")}
    units = _of_networks(nodes)
    inside = {x for u in units if u.y.order > u.s.order + 1 for x in nodes[u.s.order : u.y.order]}
    rest = [node for node in nodes if node.op and node.place is None and node not in inside]
    if by_hand := _HandBuilt(trainable, consumers).find(rest):
        units = sorted(units + by_hand, key=lambda unit: unit.s.order)
    if units:
        _number(nodes, units)
        _mark_outputs(nodes, units, trainable)
    return units


def _of_networks(nodes: Sequence[Node]) -> list[Unit]:
    """A `Neuron` marks its s and y with its place, and its s is dot(weights, inputs, bias)."""
    units: list[Unit] = []
    latest: dict[Any, Unit] = {}
    for node in nodes:
        if node.place is not None and node.op is ops.weighted_sum:
            n, bias = len(node.operands) // 2, node.operands[-1]
            ws, xs = node.operands[:n], node.operands[n:-1]
            unit = Unit(node, node, (ws[0], ws[-1]), ws, xs, None if type(bias) is float else bias)
            units.append(unit)
            latest[node.place] = unit
        elif node.place in latest:
            latest[node.place].y = node
    return units


class _HandBuilt:
    """Finds neurons by their shape: a sum of weighted products that only an activation uses."""

    def __init__(self, trainable: set[Node], consumers: Callable[[Node], list[Node]]) -> None:
        self.trainable, self.consumers = trainable, consumers
        self.taken: set[Node] = set()  # no node is in two sums, so the search takes linear time

    def find(self, nodes: list[Node]) -> list[Unit]:
        units: list[Unit | None] = []
        for node in nodes:
            if node.op in _PARTS:
                continue
            if is_loss(node):
                units += [self.unit(s, s) for s in node.inputs if self.is_private(s)]
            elif chain := _activation(node):
                s = chain[-1]
                if isinstance(s, Node) and s.op in _PARTS and all(map(self.is_private, chain)):
                    units.append(self.unit(s, node))
        if outputs := {unit.y for unit in units if unit}:
            units += [self.unit(s, s) for s in self.linear_sums(nodes, outputs)]
        return [unit for unit in units if unit]

    def is_private(self, x: Any) -> bool:
        """Whether this is an operation that no network made, and just one node uses."""
        if not isinstance(x, Node) or x.op is None or x.place is not None:
            return False
        return len(self.consumers(x)) == 1

    def linear_sums(self, nodes: list[Node], outputs: set[Node]) -> Iterator[Node]:
        """Weighted sums of neurons' outputs that feed no activation: a linear layer."""
        for s in nodes:
            if s.op not in PRODUCTS or s in self.taken or outputs.isdisjoint(s.operands):
                continue
            if self.trainable.isdisjoint(s.operands):
                continue
            while self.is_private(s) and self.adds_no_data(user := self.consumers(s)[0]):
                s = user
            yield s

    def adds_no_data(self, node: Node) -> bool:
        """A sum that takes in a target or a constant is the error, and no longer the neuron's."""
        return node.op in (ops.add, ops.plain_sum) and all(
            x == 0 if type(x) is float else x.op is not None or x in self.trainable
            for x in node.operands
        )

    def unit(self, s: Node, y: Node) -> Unit | None:
        products: list[Sequence[Any]] = []
        added, parts, todo = [], [], [s]
        while todo:
            x = todo.pop()
            if x in self.trainable:
                added.append(x)
            elif (x is s or self.is_private(x)) and x not in self.taken:
                if x.op is ops.multiply:
                    products.append(x.operands)
                elif x.op is ops.weighted_sum:
                    ws, xs, bias = x.op.split(x.operands)
                    products += zip(ws, xs, strict=True)
                    todo.append(bias)
                elif x.op in _SUMS:
                    todo += reversed(x.operands)
                else:
                    continue
                parts.append(x)
        self.taken.update(parts)
        factors = [x for pair in products for x in pair if x in self.trainable]
        if not factors:
            return None
        weights, inputs = [], []
        for a, b in products:
            if (a in self.trainable) != (b in self.trainable):
                weights.append(a if a in self.trainable else b)
                inputs.append(b if a in self.trainable else a)
        bias = added[0] if len(added) == 1 else None
        return Unit(s, y, (frozenset(factors),), weights, inputs, bias, parts[1:])


def _beside(node: Any, op: Op, constant: float, side: int | None = None) -> Any:
    """x, if the node is op(x, constant) or op(constant, x), with the constant on that side."""
    if isinstance(node, Node) and node.op is op:
        for i in (0, 1) if side is None else (side,):
            if type(node.operands[i]) is float and node.operands[i] == constant:
                return node.operands[1 - i]
    return None


def _activation(y: Node) -> list[Any]:
    """The nodes from y's input back to s, if y is g(s).

    g is a built-in activation, a user's op of one input, max(s, 0) or 1 / (1 + exp(−s)).
    """
    assert y.op is not None
    if y.op in _ACTIVATIONS or (len(y.operands) == 1 and not y.op.built_in):
        return [y.operands[0]]
    if y.op is ops.maximum:
        return [_beside(y, ops.maximum, 0.0)]
    denominator = _beside(y, ops.divide, 1.0, side=0) or _beside(y, ops.power, -1.0, side=1)
    e = _beside(denominator, ops.add, 1.0)
    if not isinstance(e, Node) or e.op is not ops.exp:
        return []
    minus_s = e.operands[0]
    s = minus_s.operands[0] if minus_s.op is ops.negate else _beside(minus_s, ops.multiply, -1.0)
    return [denominator, e, minus_s, s]


def _number(nodes: Sequence[Node], units: list[Unit]) -> None:
    """Give each unit its layer, its index in the layer, and the number of its firing."""
    first: dict[Any, Unit] = {}
    fired: Counter[Any] = Counter()
    for unit in units:
        first.setdefault(unit.key, unit)
        unit.firing = fired.get(unit.key, 0)
        fired[unit.key] = unit.firing + 1

    places = [unit.s.place for unit in first.values()]
    distinct = None not in places and len({(p.layer, p.unit) for p in places}) == len(places)
    if distinct and len({place.depth for place in places}) == 1:  # one network knows its own shape
        for unit in units:
            unit.layer, unit.index = unit.s.place.layer, unit.s.place.unit
        return

    unit_at = {unit.s: unit for unit in units}
    behind: dict[Node, int] = {}  # how many layers lie behind a node
    widths: Counter[int] = Counter()
    for node in nodes:
        depth = max([behind.get(x, 0) for x in node.operands], default=0)
        if (found := unit_at.get(node)) is not None:
            if found.firing:
                found.layer, found.index = first[found.key].layer, first[found.key].index
            else:
                found.layer, found.index = depth, widths[depth]
                widths[depth] += 1
            depth = max(depth, found.layer + 1)
        if depth:
            behind[node] = depth


def _mark_outputs(nodes: Sequence[Node], units: list[Unit], trainable: set[Node]) -> None:
    hidden: set[Any] = set()  # the nodes that have a weight between them and the output
    for node in reversed(nodes):
        if node in hidden or (node.op in PRODUCTS and not trainable.isdisjoint(node.operands)):
            hidden.update(node.operands)
    hidden_neurons = {unit.key for unit in units if unit.y in hidden}
    for unit in units:
        unit.is_output = unit.key not in hidden_neurons
