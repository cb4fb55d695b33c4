"""A straight-line program of scalars, in which like ones fall into groups.

Two scalars share a group when they do the same thing as soon as the same earlier group is done.
Each group can be one vector instruction. A scalar's *stage* is the number of matrix products that
it waits for. Groups run stage by stage, so that the products at all the positions of a sequence can
be made at once; and within a stage, in the order in which they first arose.
"""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from functools import reduce
from itertools import chain
from typing import Any, NamedTuple

from microbp import ops
from microbp.compiler.lower.fused import FUSED, MAXIMUM, SLOPE_OF
from microbp.compiler.trace.primitives import on_floats
from microbp.compiler.trace.rules import Callee, RuleTracer, TracedRule
from microbp.support.symbols import Symbol

# A scalar's kind is a primitive op, a fused rule, or one of these.
CONSTANT = "constant"  # its tag is the number
COLUMN = "column"  # of the data; its tag is a DataColumn
WEIGHT = "weight"  # its tag is the index among the trace's shared numbers
DRAW = "draw"  # uniform from 0 to 1, for dropout; its tag counts the draws of one row
SUM = "sum"  # of its arguments, from left to right
DOT = "dot"  # a·b + c·d + …, for the arguments a, b, c, d, …
LARGEST = "largest"  # of its arguments
SLOPE = "slope"  # the fused partial of its argument
UNIT = "unit"  # an entry of W·x + b; its tag is the Block
BACK = "back"  # an entry of Wᵀ·δ; its tag is the Block

# Behind a gate, −0.0 is the gradient of a node that was not reached. It is the identity of
# addition, and these three kinds turn every other zero into +0.0.
FIRST_GATE = "first gate"  # (gradient, closed): −0.0 if closed, else gradient + 0.0
GATE = "gate"  # (gradient, closed): −0.0 if closed, else the gradient
GATED_PRODUCT = "gated product"  # (gradient, slope): −0.0 stays; else their product + 0.0

_SQUARE = RuleTracer(own_primitives=True).trace(lambda a: a * a, 1)
_IDENTITY = RuleTracer().trace(lambda a: a, 1)  # the rule of `detach`
FOLDS = {SUM, DOT, LARGEST}  # the kinds with any number of arguments
SHORT = 3  # terms: a longer sum is one step
STAGE = 2**32  # a group's number is its stage times this, plus a serial number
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
        self._groups: dict[Hashable, list[Scalar]] = {}
        self._known: dict[Hashable, Scalar] = {}
        self.scalar(0.0)  # so that the constants come first

    @property
    def groups(self) -> list[list[Scalar]]:
        """In the order in which they run."""
        return sorted(self._groups.values(), key=lambda group: group[0].group)

    def new(
        self, kind: Any, args: tuple[Scalar, ...], key: Hashable, tag: Any = None, after: int = 0
    ) -> Scalar:
        """A scalar among all those with this kind and key, in the stage of the group `after`."""
        x = Scalar()
        x.program, x.kind, x.args, x.tag = self, kind, args, tag
        group = self._groups.setdefault((kind, key), [])
        x.group = group[0].group if group else after - after % STAGE + len(self._groups)
        group.append(x)
        return x

    def product(
        self, kind: str, block: Any, operands: Sequence[Term], count: int, earliest: int = 0
    ) -> list[Scalar]:
        """The results of a matrix product, which start a stage after its operands'."""
        ready = max([x.group for x in operands if isinstance(x, Scalar)], default=0)
        stage = max(ready // STAGE + 1, earliest)
        return [self.new(kind, (), stage, block, stage * STAGE) for _ in range(count)]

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
            constants = None if kind in FOLDS else tuple([arg.kind is CONSTANT for arg in args])
            x = self._known[name] = self.new(kind, args, (ready, constants), None, ready)
        return x

    def total(self, terms: Sequence[Any]) -> Term:
        if Scalar not in map(type, terms):
            return sum(terms, 0.0)
        if len(terms) > SHORT:
            return self.compute(SUM, *terms)
        return reduce(lambda a, b: self.apply(ops.add, (a, b)), terms)

    def dot(self, pairs: Sequence[tuple[Term, Term]]) -> Term:
        """The sum of the pairs' products."""
        products = sum(type(a) is type(b) is Scalar for a, b in pairs)
        if len(pairs) > SHORT and products > 1:
            return self.compute(DOT, *chain.from_iterable(pairs))
        return self.total([a * b for a, b in pairs])

    def apply(self, f: Callee, terms: Sequence[Any]) -> Term:
        """A call on scalars and floats, simplified where that changes no result."""
        if f is ops.plain_sum:
            return self.total(terms)
        if f is ops.weighted_sum:
            left, right, bias = ops.weighted_sum.split(terms)
            return self.dot([*zip(left, right), (bias, 1.0)])
        known = [x if type(x) is float else None for x in terms]
        if isinstance(f, TracedRule):
            if None in known and f in FUSED:
                return self.compute(f, *terms)
            if None in known and f in SLOPE_OF:
                return self.compute(SLOPE, self.apply(SLOPE_OF[f], terms))
            if f == _IDENTITY and known == [None] and terms[0].kind == MAXIMUM:
                return self._largest(terms[0])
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

    def _largest(self, x: Scalar) -> Scalar:
        """A chain of maximums as one step. Softmax detaches one, so no gate needs its links."""
        later = []
        while x.kind == MAXIMUM:
            x, last = x.args
            later.append(last)
        return self.compute(LARGEST, x, *reversed(later))

    def _whole_power(self, a: Scalar, n: int) -> Term:
        if n == -1:
            return 1.0 / a
        if n == 0:
            return 1.0
        if n == 1:
            return a
        even = self.apply(_SQUARE, [self._whole_power(a, n // 2)])
        return even * a if n % 2 else even
