"""The record of one backward pass. Every view reads it, and none does calculus of its own.

Only the pass itself runs at once. The rest is worked out when a view first asks.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

from microbp.backward import CLOSED, gradients, topological
from microbp.explain.past import old_values
from microbp.graph.names import NOTATIONS, Names, notation_named
from microbp.graph.neurons import Unit, customary_role, find_neurons
from microbp.support.arguments import real
from microbp.value import Value


class Flow(NamedTuple):
    """What a node sends back along one edge: upstream × local = contribution."""

    position: int  # among the node's operands
    input: Value
    local: float
    contribution: float
    passes: bool  # False at a closed gate, and from a node that no gradient reached


class Record:
    """The pass from `output`. It changes no `.grad`, and a NaN is no error."""

    def __init__(self, output: Value, source: Callable[[Value], str | None] | None = None) -> None:
        if not isinstance(output, Value):
            hint = ": pass one item of it, or a loss" if isinstance(output, (list, tuple)) else ""
            raise TypeError(f"expected one Value, not {type(output).__name__}{hint}")
        self.output = output
        self.nodes = topological(output)
        self.grads = gradients(output, self.nodes)  # without the nodes that it never reached
        self.source = source or (lambda node: None)  # a node's line in the user's script
        self._names: dict[str, Names] = {}

    @staticmethod
    def of(subject: Value | Record) -> Record:
        return subject if isinstance(subject, Record) else Record(subject)

    def names(self, notation: str = "lecture") -> Names:
        words = notation_named(notation)
        if words.name not in self._names:
            self._names[words.name] = Names(self.nodes, self.neurons, words)
        return self._names[words.name]

    @cached_property
    def leaves(self) -> list[Value]:
        return [node for node in self.nodes if node.op is None]

    @cached_property
    def operations(self) -> list[Value]:
        """The nodes that are not leaves, in the order of the backward pass."""
        return [node for node in reversed(self.nodes) if node.op is not None]

    @cached_property
    def consumers(self) -> dict[Value, list[Value]]:
        """The nodes that use each node, in forward order."""
        consumers: dict[Value, list[Value]] = {node: [] for node in self.nodes}
        for node in self.nodes:
            for x in node.operands:
                if type(x) is not float and not ((users := consumers[x]) and users[-1] is node):
                    users.append(node)
        return consumers

    def flows(self, node: Value) -> list[Flow]:
        upstream = self.grads.get(node)
        return [
            Flow(i, x, local, 0.0, False)
            if upstream is None or local is CLOSED
            else Flow(i, x, local, upstream * local, True)
            for i, x, local in node.edges()
        ]

    def totals_after(self, k: int) -> dict[Value, float]:
        """Each node's running total once k steps are done, if anything has reached it by then."""
        if k >= len(self.operations):
            return dict(self.grads)
        totals = {self.output: 1.0}
        for node in self.operations[:k]:
            if (upstream := totals.get(node)) is not None:
                for _, x, local in node.edges():
                    if local is not CLOSED:
                        totals[x] = totals.get(x, 0.0) + upstream * local
        return totals

    # Values as the forward pass saw them

    @cached_property
    def _past(self) -> tuple[dict[Value, float], set[Value]]:
        return old_values(self.nodes)

    @property
    def changed(self) -> dict[Value, float]:
        """The leaves whose `.data` has changed since the forward pass, with their old values."""
        return self._past[0]

    @property
    def lost(self) -> set[Value]:
        """Leaves of which some have changed, where the graph does not tell their old values."""
        return self._past[1]

    def value(self, node: Value | float) -> float:
        if not isinstance(node, Value):
            return node
        return float(node.data if node.op is not None else self.changed.get(node, node.data))

    # Neurons

    @cached_property
    def neurons(self) -> list[Unit]:
        return find_neurons(self.nodes)

    @cached_property
    def neuron_of(self) -> dict[Value, Unit]:
        return {node: unit for unit in self.neurons for node in (*unit.parts, unit.s, unit.y)}

    def slope(self, unit: Unit) -> float:
        """g′(s): the recorded local derivative, or their chain if g is several operations."""
        between, seen = [unit.y], {unit.y}
        for node in between:
            fresh = [x for x in node.inputs if x.order >= unit.s.order and x not in seen]
            seen.update(fresh)
            between += dict.fromkeys(fresh)
        slopes = {unit.s: 1.0}
        for node in sorted(between, key=lambda node: node.order):
            terms = [slopes[x] * d for _, x, d in node.edges() if x in slopes and d is not CLOSED]
            if terms:
                slopes[node] = sum(terms)
        return slopes.get(unit.y, 0.0)

    def delta(self, unit: Unit, notation: str = "lecture") -> float | None:
        """δ: −∂J/∂s in the lecture's notation, +∂C/∂z in Nielsen's. None if nothing reached s."""
        grad = self.grads.get(unit.s)
        return None if grad is None else NOTATIONS[notation].sign * grad

    # Roles and the update

    @cached_property
    def _roles(self) -> dict[Value, str]:
        """A leaf's role: as given, or from its place in a neuron, or from its label."""
        given = {leaf: leaf.role for leaf in self.leaves if leaf.role}
        if len(given) == len(self.leaves):
            return given
        placed = {x: "input" for unit in self.neurons for x in unit.inputs}
        placed |= {w: "weight" for unit in self.neurons for w in unit.parameters}
        roles = {x: given.get(x) or placed.get(x) or customary_role(x) for x in self.leaves}
        if "weight" in given.values():  # the user has said which the weights are
            roles = {x: None if r == "weight" and not x.role else r for x, r in roles.items()}
        elif not self.neurons and not {"input", "target"} & set(roles.values()):
            roles = dict.fromkeys(roles)  # a plain function, such as (a + b)·(b + 1)
        elif not self.neurons:
            roles = {x: r or "weight" for x, r in roles.items()}
        if "weight" not in roles.values():
            roles = {x: given.get(x) for x in roles}
        return {x: r or "input" for x, r in roles.items()}

    def role(self, node: Value) -> str:
        if node.op is None:
            return self._roles[node]
        return "loss" if node is self.output else "operation"

    @cached_property
    def weights(self) -> list[Value]:
        """The leaves that an update moves. A plain function has no weights, so all of them."""
        found = [leaf for leaf in self.leaves if self._roles[leaf] == "weight"]
        return found or [leaf for leaf in self.leaves if not leaf.role] or self.leaves

    def moved(self, weight: Value, lr: float) -> float:
        """The weight after one step of gradient descent."""
        return self.value(weight) - lr * self.grads.get(weight, 0.0)

    def update(self, lr: float) -> dict[Value, float]:
        """Every node's value after one step of gradient descent. No node is changed."""
        lr = real("the step size lr", lr, positive=True)
        if self.lost:
            raise ValueError("leaves have changed since the forward pass, so this graph's update "
                             "is unknown: build the loss again")  # fmt: skip
        values = {w: self.moved(w, lr) for w in self.weights}
        for node in self.nodes:
            if node.op is None:
                values.setdefault(node, self.value(node))
            else:
                inputs = [x if type(x) is float else values[x] for x in node.operands]
                values[node] = node.op.value(inputs)
        return values
