"""The ops that every back end implements itself. All other ops reach these through their rules."""

import math
from collections.abc import Sequence

from microbp import ops
from microbp.support import stable
from microbp.support.operand import Op, Rule

OPERATORS = (
    *(ops.add, ops.subtract, ops.multiply, ops.negate),
    *(ops.less, ops.at_most, ops.greater, ops.at_least, ops.equal, ops.unequal),
    *(ops.both, ops.either, ops.select),
)
# Each with the function of floats that a back end's own form stands for.
FUNCTIONS: dict[Op, Rule] = {
    ops.divide: stable.divide,
    ops.power: stable.power,
    ops.absolute: abs,
    ops.sqrt: stable.sqrt,
    ops.exp: stable.exp,
    ops.tanh: math.tanh,
    ops.log: stable.log,
    ops.log1p: stable.log1p,
    ops.sin: stable.sin,
    ops.cos: stable.cos,
}
PRIMITIVES = (*OPERATORS, *FUNCTIONS)
SUMS = (ops.plain_sum, ops.weighted_sum)  # of any length, which lowering spells out

# The ops that sums are made of, each with sample operands and then its value and slopes there.
_SUM_OPS = {
    ops.add: ((2.0, 3.0), [5, 1, 1]),
    ops.multiply: ((2.0, 3.0), [6, 3, 2]),
    ops.plain_sum: ((2.0, 3.0), [5, 1, 1]),
    ops.weighted_sum: ((2.0, 3.0, 5.0), [11, 3, 2, 1]),
}


def is_primitive(op: Op) -> bool:
    """Whether the back ends' own form gives the op's value: not if a program has replaced it."""
    if op in FUNCTIONS:
        return op.forward is FUNCTIONS[op]
    return op in OPERATORS and _from_op_table(op.forward)


def on_floats(op: Op, numbers: Sequence[float]) -> float:
    """What the back ends' form of a primitive gives."""
    return FUNCTIONS.get(op, op.forward)(*numbers)


def sums_are_standard() -> bool:
    """Whether sums and products have their usual rules, so that they may be rearranged."""
    for op, (operands, expected) in _SUM_OPS.items():
        if op.gates or not all(map(_from_op_table, (op.forward, *op.partials))):
            return False
        y = op.value(operands)
        if [y, *op.slopes(operands, y)] != expected:  # the table's own rules, but swapped
            return False
    return True


def _from_op_table(rule: Rule) -> bool:
    return getattr(rule, "__globals__", None) is vars(ops)
