"""A straight-line program of scalars, in which like ones fall into groups.

Two scalars share a group when they do the same thing as soon as the same earlier group is done.
Groups run in the order in which they first arose, and each can be one vector instruction.
"""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from functools import reduce
from typing import Any, NamedTuple

from microbp import ops
from microbp.compiler.lower.fused import FUSED
from microbp.compiler.trace.primitives import on_floats
from microbp.compiler.trace.rules import Callee, RuleTracer, TracedRule
from microbp.support.symbols import Symbol

# A scalar's kind is a primitive op, a fused rule, the `Block` whose output it is, or one of these.
CONSTANT = "constant"  # its tag is the number
COLUMN = "column"  # of the data; its tag is a DataColumn
WEIGHT = "weight"  # its tag is the index among the trace's shared numbers
SUM = "sum"  # of its arguments, from left to right
SLOPE = "slope"  # the fused partial of its argument
BACK = "back"  # an entry of Wᵀ·δ; its tag is the Block

# Behind a gate, −0.0 is the gradient of a node that was not reached. It is the identity of
# addition, and these three kinds turn every other zero into +0.0.
FIRST_GATE = "first gate"  # (gradient, closed): −0.0 if closed, else gradient + 0.0
GATE = "gate"  # (gradient, closed): −0.0 if closed, else the gradient
GATED_PRODUCT = "gated product"  # (gradient, slope): −0.0 stays; else their product + 0.0

_SQUARE = RuleTracer(own_primitives=True).trace(lambda a: a * a, 1)
_WHOLE_POWERS = range(-1, 9)  # exponents for which multiplying is faster than pow


class DataColumn(NamedTuple):
    source: int  # 0 for X, 1 for T
    position: int


class Scalar(Symbol):
    """One number of the program. Arithmetic on it adds more."""

    __slots__ = ("args", "group", "kind", "program", "tag")
    args: tuple[Scalar, ...]
    group: int
    kind: Any
    program: ScalarProgram
    tag: Any

    def apply(self, op: Callee, operands: Sequence[Term]) -> Term:
        return self.program.apply(op, operands)


Term = Scalar | float


class ScalarProgram:
    def __init__(self) -> None:
        self.groups: list[list[Scalar]] = [[]]  # the constants come first
        self._group_ids: dict[Hashable, int] = {(CONSTANT, None): 0}
        self._known: dict[Hashable, Scalar] = {}

    def new(self, kind: Any, args: tuple[Scalar, ...], key: Hashable, tag: Any = None) -> Scalar:
        """A scalar in the group of all those with this kind and key."""
        x = Scalar()
        x.program, x.kind, x.args, x.tag = self, kind, args, tag
        x.group = self._group_ids.setdefault((kind, key), len(self.groups))
        if x.group == len(self.groups):
            self.groups.append([])
        self.groups[x.group].append(x)
        return x

    def scalar(self, x: Term) -> Scalar:
        if isinstance(x, Scalar):
            return x
        if (name := x.hex()) not in self._known:
            self._known[name] = self.new(CONSTANT, (), None, x)
        return self._known[name]

    def compute(self, kind: Any, *terms: Term) -> Scalar:
        """`kind` applied to the terms; each distinct computation exists once."""
        args = tuple([x if type(x) is Scalar else self.scalar(x) for x in terms])
        name = (kind, *map(id, args))
        if (x := self._known.get(name)) is None:
            ready = max([arg.group for arg in args])
            constants = None if kind is SUM else tuple([arg.kind is CONSTANT for arg in args])
            x = self._known[name] = self.new(kind, args, (ready, constants))
        return x

    def total(self, terms: Sequence[Any]) -> Term:
        if Scalar not in map(type, terms):
            return sum(terms, 0.0)
        if len(terms) > 3:
            return self.compute(SUM, *terms)
        return reduce(lambda a, b: self.apply(ops.add, (a, b)), terms)

    def apply(self, f: Callee, terms: Sequence[Any]) -> Term:
        """A call on scalars and floats, simplified where that changes no result."""
        if f is ops.plain_sum:
            return self.total(terms)
        known = [x if type(x) is float else None for x in terms]
        if isinstance(f, TracedRule):
            if None in known and f in FUSED:
                return self.compute(f, *terms)
            return f.replay(terms, self.apply)[0]
        if None not in known:
            return on_floats(f, terms)
        if f is ops.multiply and 1.0 in known:
            return terms[1] if known[0] == 1 else terms[0]
        if f is ops.select and known[0] is not None:
            return terms[1] if known[0] else terms[2]
        if f is ops.either and any(known):
            return 1.0
        if f is ops.both and 0.0 in known:
            return 0.0
        if f is ops.power and known[1] in _WHOLE_POWERS:
            return self._whole_power(terms[0], int(terms[1]))
        return self.compute(f, *terms)

    def _whole_power(self, a: Scalar, n: int) -> Term:
        if n == -1:
            return 1.0 / a
        if n == 0:
            return 1.0
        if n == 1:
            return a
        even = self.apply(_SQUARE, [self._whole_power(a, n // 2)])
        return even * a if n % 2 else even
