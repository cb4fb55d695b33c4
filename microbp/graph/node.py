"""A node of a frozen graph."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from microbp.ops import Op


class Node(NamedTuple):
    """What a `Value` held in the forward pass, and what the backward pass brought it."""

    order: int  # its index in the graph's nodes
    op: Op | None  # None for a leaf
    value: float
    operands: tuple[Any, ...]  # nodes, and floats for constants
    numbers: tuple[float, ...]  # what the op was given for each operand
    slopes: tuple[float | None, ...]  # ∂node/∂operand; None for a constant and at a closed gate
    grad: float | None  # None if every way here leads through a closed gate
    label: str | None
    role: str | None  # as the user declared it; `Graph.role` fills in the rest
    place: Any  # which neuron it belongs to, if a network made it
    origin: str | None  # the line of the user's script that made it

    def edges(self) -> Iterator[tuple[int, "Node", float | None]]:
        """(position, input, local derivative) for each operand that is a node."""
        for position, x in enumerate(self.operands):
            if type(x) is not float:
                yield position, x, self.slopes[position]

    @property
    def inputs(self) -> list["Node"]:
        return [x for x in self.operands if type(x) is not float]

    @property
    def at_corner(self) -> bool:
        """Whether the op's slope jumps here, so that no formula for it holds."""
        return bool(self.op and self.op.corner and self.op.corner(*self.numbers) == 0)

    # Comparing or printing the fields would recurse through the whole graph.
    __eq__, __ne__, __hash__ = object.__eq__, object.__ne__, object.__hash__  # type: ignore[misc]

    def __repr__(self) -> str:
        return f"Node({self.order}, {self.op or 'leaf'}, value={self.value}, grad={self.grad})"
