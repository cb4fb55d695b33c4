"""`Value`s in Python's `if`, `max` and `while`, and which nodes have steered those.

A graph holds only the side of a branch that was taken. Where a weight helped to choose that side,
repeating the graph with a new weight may not give what the code would.
"""

import opcode
import sys
from numbers import Real
from typing import Any, NamedTuple

from microbp import ops
from microbp.backward import topological
from microbp.support.operand import Op, Operand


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


def compares_numbers(other: object) -> bool:
    """Whether a call of `Value.__eq__` means "equal numbers". `in`, `index` and dicts call it too,
    to find a node, so between nodes it does only where the user's code says == or !=."""
    if isinstance(other, Operand):
        caller = sys._getframe(2)
        return caller.f_code.co_code[caller.f_lasti] == opcode.opmap["COMPARE_OP"]
    return isinstance(other, Real)


def truth_of(condition: Any) -> bool:
    holds = bool(condition.data)
    if condition.op in (ops.equal, ops.unequal) and len(condition.inputs) == 2:
        if condition.inputs[0] is not condition.inputs[1] and holds == (condition.op is ops.equal):
            raise TypeError(
                "these two Values are different nodes with equal numbers, so == is ambiguous here: "
                "write `a is b` for the nodes, and where(a == b, …) or a - b == 0 for the numbers"
            )
    else:  # between nodes, the answer is that of `is`, and no update could change it
        note_branch(condition)
    return holds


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
