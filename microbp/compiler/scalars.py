"""A straight-line program of scalar primitives, in which like ones fall into groups.

Two scalars share a group when they do the same thing as soon as the same earlier group is done.
Each group becomes one vector instruction, and groups run in the order in which they first arose.
"""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from functools import reduce
from typing import Any, NoReturn

from microbp import ops
from microbp.support.operand import Op, as_float
from microbp.support.symbols import Symbol

# The kinds of scalar besides the ops. A dense block is the kind of its own outputs.
CONSTANT, COLUMN, WEIGHT, SUM, SLOPE, BACK = "constant", "column", "weight", "sum", "slope", "back"


class Scalar(Symbol):
    """One number of the program. Rules run on these to spell themselves out."""

    __slots__ = ("args", "group", "kind", "program", "tag")
    args: tuple[Scalar, ...]
    group: int
    kind: Any
    program: Scalars
    tag: Any  # a constant's value, a column's or weight's index

    def apply(self, op: Op, operands: Sequence[Any]) -> Any:
        return self.program.apply(op, operands)

    def __bool__(self) -> NoReturn:
        raise TypeError("a rule cannot branch: write where(condition, a, b) in place of `if`")


Term = Scalar | float


class Scalars:
    def __init__(self) -> None:
        self.groups: list[list[Scalar]] = [[]]  # the constants come first
        self._group_ids: dict[Hashable, int] = {(CONSTANT, None): 0}
        self._known: dict[Hashable, Scalar] = {}

    def new(self, kind: Any, args: tuple[Scalar, ...], key: Hashable, tag: Any = None) -> Scalar:
        x = Scalar()
        x.program, x.kind, x.args, x.tag = self, kind, args, tag
        x.group = self._group_ids.setdefault((kind, key), len(self.groups))
        if x.group == len(self.groups):
            self.groups.append([])
        self.groups[x.group].append(x)
        return x

    def leaf(self, kind: str, tag: Any, key: Hashable = None) -> Scalar:
        name = (kind, key, tag.hex() if kind == CONSTANT else tag)
        if name not in self._known:
            self._known[name] = self.new(kind, (), key, tag)
        return self._known[name]

    def scalar(self, x: Term) -> Scalar:
        return x if isinstance(x, Scalar) else self.leaf(CONSTANT, x)

    def compute(self, kind: Any, *terms: Term) -> Scalar:
        """`kind` applied to the terms; each distinct computation exists once."""
        args = tuple(map(self.scalar, terms))
        name = (kind, *map(id, args))
        if (x := self._known.get(name)) is None:
            groups = [arg.group for arg in args]
            constants = None if kind == SUM else tuple(map(bool, groups))
            x = self._known[name] = self.new(kind, args, (max(groups), constants))
        return x

    def apply(self, op: Op, operands: Sequence[Any]) -> Any:
        """An op on scalars and floats, simplified where that changes no result."""
        terms: list[Any] = [x if isinstance(x, Scalar) else as_float(x) for x in operands]
        known = [x if type(x) is float else None for x in terms]
        if None not in known:
            return op.value(terms)
        if op is ops.plain_sum:
            return reduce(ops.add, terms) if len(terms) <= 3 else self.compute(SUM, *terms)
        if op.lists or not op.built_in or op is ops.detach:
            return op.value(terms)
        if op is ops.multiply and 1.0 in known:
            return terms[1 - known.index(1.0)]
        if op is ops.select and known[0] is not None:
            return op.value(terms)
        if op is ops.either and any(known):
            return 1.0
        if op is ops.both and 0.0 in known:
            return 0.0
        if op is ops.power and known[1] in (-1, 0, 1, 2, 3, 4, 5, 6, 7, 8):
            return _whole_power(terms[0], int(terms[1]))
        return self.compute(op, *terms)


def _whole_power(a: Scalar, n: int) -> Term:
    if n <= 1:
        return a if n == 1 else 1.0 if n == 0 else 1 / a
    half = ops.square(_whole_power(a, n // 2))
    return half * a if n % 2 else half
