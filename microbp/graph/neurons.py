"""Finds the neurons in a graph: a network's own, and any weighted sum that feeds an activation."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Any

from microbp import ops
from microbp.nn.network import ACTIVATIONS
from microbp.ops import OPS
from microbp.value import Value

_SUMS = (ops.add, ops.subtract, ops.plain_sum, ops.weighted_sum)
_CUSTOMARY = re.compile(
    r"(?:(?P<weight>w|b|bias|weights?|theta|θ)|(?P<input>x|xs|inputs?)|(?P<target>t|y|ys|targets?))"
    r"(?![a-z])",
    re.IGNORECASE,
)


@dataclass(eq=False, slots=True)
class Unit:
    """One firing of a neuron: s = Σ weights·inputs + bias, and y = g(s)."""

    s: Value
    y: Value  # s itself, in a linear unit
    weights: list[Value] = field(default_factory=list)
    inputs: list[Any] = field(default_factory=list)  # nodes, or floats for constants
    bias: Value | None = None
    parts: list[Value] = field(default_factory=list)  # the products and sums inside s
    layer: int = 0
    unit: int = 0
    sample: int = 0  # how often this neuron has fired before
    is_output: bool = True

    @property
    def key(self) -> tuple[Value, ...]:
        """The same for each firing of one neuron."""
        return (self.weights[0], self.weights[-1]) if self.weights else (self.s,)

    @property
    def parameters(self) -> list[Value]:
        return self.weights if self.bias is None else [*self.weights, self.bias]


def customary_role(leaf: Value) -> str | None:
    """The role given to a leaf, or else the one that its label suggests: w1, x_2, target."""
    if leaf.role or leaf.label is None:
        return leaf.role
    match = _CUSTOMARY.match(str(leaf.label))
    return match and match.lastgroup


def is_loss(node: Value) -> bool:
    """Whether the node is one of the losses: their two lists are outputs and targets."""
    return node.op is not None and node.op.lists == 2 == len(node.op.partials)


def find_neurons(nodes: list[Value]) -> list[Unit]:
    """The neurons among `nodes`, which are in forward order, as the result is."""
    units: list[Unit] = []
    firing: dict[Any, Unit] = {}  # the latest unit at each place
    taken: set[Value] = set()  # no node is in two sums, so the search is linear
    for node in nodes:
        if (op := node.op) is None:
            continue
        if node.place is not None:
            if op is ops.weighted_sum:
                *operands, b = node.operands
                n, bias = len(operands) // 2, None if type(b) is float else b
                units.append(Unit(node, node, operands[:n], operands[n:], bias))
                firing[node.place] = units[-1]
                taken.add(node)
            elif node.place in firing:
                firing[node.place].y = node
        elif op not in _SUMS and op is not ops.multiply:
            for s in node.operands if is_loss(node) else [_activated(node)]:
                if unit := _weighted_sum(s, s if is_loss(node) else node, taken):
                    units.append(unit)
    if any(unit.s.place is None for unit in units):
        units = _without_inner(units) + _linear_outputs(nodes, units, taken)
        units.sort(key=lambda unit: unit.s.order)
    if units:
        _seat(nodes, units)
    return units


def _without_inner(units: list[Unit]) -> list[Unit]:
    """A network's activation may be any function. What happens inside it is no neuron."""
    kept, end = [], -1
    for unit in sorted(units, key=lambda unit: unit.s.order):
        if unit.s.place is not None:
            end = unit.y.order
        if unit.s.place is not None or unit.s.order > end:
            kept.append(unit)
    return kept


def _beside(node: Any, op: ops.Op, constant: float) -> Any:
    """x, if the node is op(x, constant) or op(constant, x)."""
    if isinstance(node, Value) and node.op is op:
        for a, b in (node.operands, node.operands[::-1]):
            if type(a) is float and a == constant:
                return b
    return None


def _activated(y: Value) -> Any:
    """s, if y is g(s): a built-in activation, a user's op, max(s, 0) or 1 / (1 + exp(−s))."""
    op = y.op
    assert op is not None
    if op.name in ACTIVATIONS or (op.name not in OPS and len(op.partials) == 1):
        return y.operands[0]
    if op is ops.maximum:
        return _beside(y, op, 0.0)
    below = _beside(y, ops.divide, 1.0) if op is ops.divide else _beside(y, ops.power, -1.0)
    e = _beside(below, ops.add, 1.0)
    if isinstance(e, Value) and e.op is ops.exp:
        minus_s = e.operands[0]
        if minus_s.op is ops.negate:
            return minus_s.operands[0]
        return _beside(minus_s, ops.multiply, -1.0)
    return None


def _weight_first(a: Any, b: Any) -> tuple[Any, Any]:
    """Two factors as (weight, input). The weight is None if neither can be one."""

    def claim(x: Any) -> int:
        if not isinstance(x, Value) or x.op is not None:
            return 0
        return {"weight": 3, None: 2}.get(customary_role(x), 0)

    if not claim(a) and not claim(b):
        return None, None
    return (a, b) if claim(a) >= claim(b) else (b, a)


def _weighted_sum(s: Any, y: Value, taken: set[Value]) -> Unit | None:
    """The unit whose sum is `s`, if `s` is a sum with a product in it."""
    if not isinstance(s, Value) or s in taken or s.op is None:
        return None
    unit, todo, weighted = Unit(s, y), [s], False
    while todo:
        x = todo.pop()
        if not isinstance(x, Value) or x in taken or x.place is not None:
            continue
        if x.op is None and customary_role(x) in ("weight", None):
            unit.bias = x
        if x.op is not ops.multiply and x.op not in _SUMS:
            continue
        taken.add(x)
        unit.parts.append(x)
        if x.op is ops.multiply:
            pairs = [x.operands]
        elif x.op is ops.weighted_sum:
            ws, xs, bias = x.op.split(x.operands)
            pairs = list(zip(ws, xs, strict=True))
            todo.append(bias)
        else:
            pairs = []
            todo += reversed(x.operands)
        for a, b in pairs:
            weighted = True
            w, other = _weight_first(a, b)
            if w is not None:
                unit.weights.append(w)
                unit.inputs.append(other)
    del unit.parts[:1]  # s itself
    return unit if weighted and (unit.weights or unit.parts) else None


def _linear_outputs(nodes: list[Value], units: list[Unit], taken: set[Value]) -> list[Unit]:
    """Weighted sums of hand-built neurons that feed no activation: a last, linear layer."""
    ys = {unit.y for unit in units}
    ends: dict[Value, Value] = {}  # for each weighted y, the last sum that has grown from it
    roots: dict[Value, Value] = {}
    for node in nodes:
        if node.op is None or node in taken:
            continue
        if node.op is ops.multiply or node.op is ops.weighted_sum:
            weight, x = _weight_first(*(node.op.split(node.operands)[:2] if not node.op.lists else
                                        (node.operands[0], node.operands[-2])))  # fmt: skip
            if weight is not None and x in ys:
                roots[node] = ends[node] = node
        elif node.op is ops.add or node.op is ops.plain_sum:
            grown = [roots[x] for x in node.inputs if x in roots]
            if grown and not any(
                x.op is None and customary_role(x) == "target" for x in node.inputs
            ):
                for root in grown[1:]:
                    ends.pop(root, None)
                roots[node], ends[grown[0]] = grown[0], node
    found = (_weighted_sum(s, s, taken) for s in ends.values())
    return [unit for unit in found if unit]


def _seat(nodes: list[Value], units: list[Unit]) -> None:
    """Number each unit's layer, its place in the layer, and its sample."""
    firings: dict[Any, list[Unit]] = defaultdict(list)
    for unit in units:
        unit.sample = len(earlier := firings[unit.key])
        earlier.append(unit)
    first = {key: fired[0] for key, fired in firings.items()}

    places = [unit.s.place for unit in first.values()]
    if (
        None not in places
        and len({p[:2] for p in places}) == len(places)
        and len({p.depth for p in places}) == 1
    ):
        for unit in units:  # one network, which knows its own shape
            unit.layer, unit.unit, depth, _ = unit.s.place
            unit.is_output = unit.layer == depth - 1
        return

    sums = {unit.s: unit for unit in units}
    above: dict[Value, int] = {}  # how many layers lie behind a node
    widths: Counter[int] = Counter()
    for node in nodes:
        if node.op is None:
            continue
        depth = max([above[x] for x in node.inputs if x in above], default=0)
        if unit := sums.get(node):  # type: ignore[assignment]
            if unit.sample:
                unit.layer, unit.unit = first[unit.key].layer, first[unit.key].unit
            else:
                unit.layer, unit.unit = depth, widths[depth]
                widths[depth] += 1
            depth = max(depth, unit.layer + 1)
        if depth:
            above[node] = depth
    last = max(widths)
    for unit in units:
        unit.is_output = unit.layer == last
