"""Which nodes have steered Python's `if`, `max` and `while`.

A graph holds only the side of a branch that was taken. Where a weight helped to choose that side,
repeating the graph with a new weight may not give what the code would.
"""

from typing import Any, NamedTuple

from microbp.backward import topological
from microbp.support.operand import Op


class Comparison(NamedTuple):
    """One node against a constant, as in max(0, v) or `if loss < 0.01`."""

    order: int  # of that node
    op: Op
    numbers: tuple[float, ...]
    position: int

    def flips(self, number: float) -> bool:
        """Whether the branch would go the other way if the node held this number."""
        numbers = [number if i == self.position else x for i, x in enumerate(self.numbers)]
        return bool(self.op.value(numbers)) != bool(self.op.value(self.numbers))


class Branch(NamedTuple):
    """What a node remembers. It holds no other node, so it keeps no graph alive."""

    number: float  # what the node held when it last steered a branch
    comparison: Comparison | None  # the test, if it has steered just one with that number
    first: int  # the `order` of the first condition that it ever steered
    last: int


def note_branch(condition: Any, simple: bool = True) -> None:
    """Mark the nodes behind a condition. Those behind a marked node are marked already."""
    comparison = None
    positions = [i for i, x in enumerate(condition.operands) if type(x) is not float]
    if simple and len(positions) == 1:
        order = condition.operands[positions[0]].order
        comparison = Comparison(order, condition.op, condition.numbers, positions[0])
    reads = {condition: condition.data}
    for node in topological(condition, stop=lambda node: node.branch is not None):
        if node.branch is None:
            reads.update(
                (x, a) for x, a in zip(node.operands, node.numbers) if type(x) is not float
            )
    for node, number in reads.items():
        earlier = node.branch
        another = earlier and earlier.number == number and earlier.comparison != comparison
        first = earlier.first if earlier else condition.order
        node.branch = Branch(number, None if another else comparison, first, condition.order)


def may_have_steered(node: Any, number: float, output: Any) -> bool:
    """Whether the node, holding `number`, may have steered a test of anything but `output`."""
    if (branch := node.branch) is None:
        return False
    if branch.number != number:  # a later pass may have overwritten what this one did
        return branch.first < output.order < branch.last
    return branch.comparison is None or branch.comparison.order != output.order
