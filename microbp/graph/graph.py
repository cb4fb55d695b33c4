"""`Graph`: the facts of one pass. What follows from them is worked out when a view first asks."""

from bisect import bisect_left
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

from microbp.backward import gradients
from microbp.graph.code.outline import Outline, outline
from microbp.graph.code.scopes import Code, Scope
from microbp.graph.names import Names, notation_named
from microbp.graph.neurons import Unit, find_neurons
from microbp.graph.node import Node
from microbp.graph.rival import Rival
from microbp.graph.roles import Rule, find_roles, find_weights
from microbp.graph.samples import find_samples
from microbp.support.branches import Comparison
from microbp.support.collector import collector_paused
from microbp.value import Value


@dataclass(frozen=True, eq=False, repr=False)
class Graph:
    nodes: tuple[Node, ...]  # each after its inputs, and the output last
    chosen: frozenset[Node] = frozenset()  # the leaves that the caller says are weights
    stale: frozenset[Node] = frozenset()  # leaves whose `.grad` held another pass's gradient
    steering: frozenset[Node] = frozenset()  # the nodes that may have steered a Python branch
    output_test: Comparison | None = None  # a branch on the output itself, which can be tried again
    # What is seen only by watching a script.
    from_script: bool = False
    updated: frozenset[Node] = frozenset()  # the leaves that it changes after backward()
    dropped: frozenset[Node] = frozenset()  # the leaves that it no longer holds
    # A pickle lists the fields in order, so a new one goes here, at the end.
    rival: Rival | None = None  # the gradients of another engine, or of a slip
    code: Code | None = None  # each node's place in the user's code, if that was watched
    valueless: bool = False  # a formula typed without values: only its shape means anything
    serials: tuple[int, ...] = ()  # each node's `Value.order`, for `find`

    @property
    def output(self) -> Node:
        return self.nodes[-1]

    @cached_property
    def leaves(self) -> tuple[Node, ...]:
        return tuple([node for node in self.nodes if node.op is None])

    @cached_property
    def operations(self) -> tuple[Node, ...]:
        """The nodes that are not leaves, in the order of the backward pass."""
        return tuple([node for node in reversed(self.nodes) if node.op is not None])

    def consumers(self, node: Node) -> list[Node]:
        """The nodes that use this one, in forward order."""
        return self._consumers[node.order]

    @cached_property
    @collector_paused()
    def _consumers(self) -> list[list[Node]]:
        consumers: list[list[Node]] = [[] for _ in self.nodes]
        for node in self.nodes:
            for x in node.operands:
                if type(x) is not float:
                    users = consumers[x.order]
                    if not users or users[-1] is not node:  # x·x is one consumer
                        users.append(node)
        return consumers

    @cached_property
    def inconstant(self) -> Node | None:
        """A node whose `.data` was changed between two of its uses, if there is one."""
        for node in self.nodes:
            for x, number in zip(node.operands, node.numbers):
                is_same = type(x) is float or x.value is number
                if not is_same and repr(x.value) != repr(number):
                    return x
        return None

    def stack(self, node: Node) -> list[Scope]:
        """The lines, repeats and calls that the node was made in, outermost first."""
        scope = self.code and self.code.made_in[node.order]
        return scope.stack() if scope else []

    @property
    def has_lines(self) -> bool:
        """Whether any operation was made under watch."""
        code = self.code
        return code is not None and any(code.made_in[node.order] for node in self.operations)

    @cached_property
    def outline(self) -> Outline:
        """The pass by the user's lines. It is a ValueError if those were not watched."""
        return outline(self)

    # Weights and roles

    @cached_property
    def _weights(self) -> tuple[tuple[Node, ...], Rule]:
        return find_weights(self.leaves, self.chosen, self.updated, self.dropped)

    @property
    def weights(self) -> tuple[Node, ...]:
        """The leaves that an update moves."""
        return self._weights[0]

    @property
    def weights_rule(self) -> Rule:
        """Why it is those."""
        return self._weights[1]

    @cached_property
    def _roles(self) -> dict[Node, str]:
        return find_roles(self.leaves, *self._weights)

    def role(self, node: Node) -> str:
        """weight, input, target, operation or loss; or leaf, where nothing tells which it is."""
        if node.op is None:
            return self._roles[node]
        return "loss" if node is self.output else "operation"

    # Neurons and samples

    @cached_property
    def neurons(self) -> list[Unit]:
        """Each firing of a neuron, in forward order."""
        return find_neurons(self.nodes, self._roles, self.consumers)

    @cached_property
    def neuron_of(self) -> dict[Node, Unit]:
        return {node: unit for unit in self.neurons for node in (*unit.parts, unit.s, unit.y)}

    def activation_slope(self, unit: Unit) -> float:
        """g′(s): the recorded local derivative, or their chain if g is several operations."""
        between: Any = self.nodes[unit.s.order + 1 : unit.y.order + 1]
        return gradients(between).get(unit.s, 0.0) if between else 1.0  # type: ignore[call-overload]

    def delta(self, unit: Unit, notation: str = "lecture") -> float | None:
        """δ: −∂J/∂s in the lecture's notation, +∂C/∂z in Nielsen's. None if nothing reached s."""
        return None if unit.s.grad is None else notation_named(notation).sign * unit.s.grad

    @cached_property
    def sample_of(self) -> dict[Node, int]:
        """Each operation's sample, from 0, if the output adds up the losses of several."""
        return find_samples(self.nodes, self.weights)

    @cached_property
    def samples(self) -> int:
        return 1 + max(self.sample_of.values(), default=0)

    # Names

    @cached_property
    def _names(self) -> dict[str, Names]:
        return {}

    def names(self, notation: str = "lecture") -> Names:
        if notation_named(notation).name not in self._names:
            self._names[notation] = Names(self.nodes, self.neurons, notation_named(notation))
        return self._names[notation]

    def name(self, node: Node, notation: str = "lecture") -> str:
        """What every view calls the node."""
        return str(self.names(notation)[node])

    def find(self, key: Node | Value | str, notation: str = "lecture") -> Node:
        """The node that has this name, or was made from this Value."""
        if isinstance(key, str):
            return self.names(notation).find(key)
        if not isinstance(key, (Node, Value)):
            raise TypeError(f"expected a Value or a node's name, not {type(key).__name__}")
        if key not in self:
            raise ValueError(f"{key!r:.60} is not a node of this graph")
        return key if isinstance(key, Node) else self.nodes[bisect_left(self.serials, key.order)]

    def __contains__(self, key: Node | Value) -> bool:
        if isinstance(key, Node):
            return key in self.nodes[key.order : key.order + 1]
        i = bisect_left(self.serials, key.order)
        return key.order in self.serials[i : i + 1]

    def __reduce__(self) -> tuple[Any, ...]:
        """Without `serials`, which would stand for other Values in another process."""
        return Graph, tuple(getattr(self, field.name) for field in fields(self)[:-1])

    def __repr__(self) -> str:
        return f"<Graph of {self.name(self.output)}: {len(self.nodes):,} nodes>"
