"""What all the units of a layer have in common, as a formula for any one of them.

The formulas are in stand-ins, which each view replaces with its own names.
"""

from collections.abc import Sequence
from typing import NamedTuple

from microbp import ops
from microbp.explain.algebra.expressions import Expression, derivatives, written
from microbp.explain.algebra.layers import Layer, Operand
from microbp.explain.algebra.simplify import ONE, ZERO, constant
from microbp.explain.formulas import Form, Formula, Word
from microbp.explain.writing import Writer
from microbp.graph import Node

MAX_OPERATIONS = 40  # in one such formula

SUM, OUTPUT, TARGET, WEIGHT, INDEX = map(Word, "sytwj")


class Unlike(Exception):
    """The units do not share a formula, or it is too long to show."""


class Rule(NamedTuple):
    value: Formula
    slope: Formula
    constants: Sequence[Node] = ()  # the leaves that it names


class Pattern:
    """Reads one formula from many copies of it, each of which has its own `variable`."""

    def __init__(self, write: Writer, variable: Word, copies: Sequence[Node]) -> None:
        self.write, self.variable, self.copies = write, variable, list(copies)
        self.targets: list[Operand] | None = None  # the one other thing in which they may differ
        self.constants: dict[Node, Word] = {}
        self.budget = MAX_OPERATIONS

    def of(self, xs: Sequence[Operand]) -> Expression | Formula:
        """`xs` are what stands at one place in each copy."""
        if (xs := list(xs)) == self.copies:
            return self.variable
        first = xs[0]
        if all(not isinstance(x, Node) or x.op is None for x in xs):
            return self._given(xs)
        self.budget -= 1
        shapes = {(x.op, len(x.operands)) if isinstance(x, Node) else None for x in xs}
        if len(shapes) > 1 or self.budget < 0 or first.op is ops.detach:
            raise Unlike
        places = zip(*(x.operands for x in xs), strict=True)
        return Expression(first.op, list(map(self.of, places)))

    def _given(self, xs: list[Operand]) -> Formula:
        first = xs[0]
        if xs.count(first) == len(xs):
            if not isinstance(first, Node):
                return constant(first)
            if self.write.graph.role(first) != "target" or self.variable is not OUTPUT:
                return self.constants.setdefault(first, self.write.name(first))
        if self.variable is OUTPUT and self.targets in (None, xs):
            self.targets = xs
            return TARGET
        if self.targets and xs == [None if isinstance(t, Node) else 1 - t for t in self.targets]:
            return Form("-", ONE, TARGET)  # which Python worked out, from a plain number
        raise Unlike


def activation(write: Writer, layer: Layer) -> Rule | None:
    """The OUTPUT of a unit in terms of its SUM; None if the units differ."""
    units = layer.firings
    pattern = Pattern(write, SUM, [unit.s for unit in units])
    try:
        g = pattern.of([unit.y for unit in units])
    except Unlike:
        return None
    return Rule(written(g), derivatives(g, OUTPUT).get(SUM, ZERO), list(pattern.constants))
