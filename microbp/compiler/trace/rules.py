"""An op's rules as data: the calls that each one made when it was traced.

A rule is a Python function, which may read a variable or be replaced. The later stages never call
one, so a compiled function keeps the meaning that it had when it was traced.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple, NoReturn

from microbp.compiler.trace.primitives import PRIMITIVES, SUMS, is_primitive, sums_are_standard
from microbp.compiler.trace.watch import BRANCHES
from microbp.support.operand import Op, Rule, as_float
from microbp.support.symbols import Symbol

Position = int  # counts through a rule's inputs and then the results of its calls
Argument = Position | float  # a float is a constant


class Call(NamedTuple):
    callee: Callee
    arguments: tuple[Argument, ...]


class TracedRule:
    """A straight-line function. Two are equal if they read the same."""

    def __init__(self, arity: int, calls: Sequence[Call], results: Sequence[Argument]) -> None:
        self.arity, self.calls, self.results = arity, calls, results
        self.text = _text(arity, calls, results)

    def replay(self, inputs: Sequence[Any], apply: Callable[[Callee, list[Any]], Any]) -> list[Any]:
        """The results for these inputs, with `apply` making each call."""
        values = list(inputs)
        for callee, arguments in self.calls:
            values.append(apply(callee, [values[x] if type(x) is int else x for x in arguments]))
        return [values[x] if type(x) is int else x for x in self.results]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, TracedRule) and self.text == other.text

    def __hash__(self) -> int:
        return hash(self.text)

    def __repr__(self) -> str:
        return self.text


Callee = Op | TracedRule  # a primitive, `total` or `dot`; or the forward rule of any other op


class Rules(NamedTuple):
    """An op's rules for one number of operands."""

    op: Op
    arity: int
    forward: Callee
    partials: tuple[TracedRule, ...]  # one for each operand, or for each list of operands
    gates: tuple[TracedRule, ...]


class RuleTracer:
    """Traces each rule once, as it is at that moment.

    With `own_primitives`, a primitive means the back ends' form even if its op has been changed.
    """

    def __init__(self, own_primitives: bool = False) -> None:
        self._primitives = set(PRIMITIVES if own_primitives else filter(is_primitive, PRIMITIVES))
        self.standard_sums = sums_are_standard()
        self.rules, self._traced_forward = lru_cache(self._rules), lru_cache(self._forward)

    def _rules(self, op: Op, arity: int) -> Rules:
        def partial(rule: Rule) -> TracedRule:
            return self.trace(lambda *xs: rule(*op.split(xs[:-1]), xs[-1]), arity + 1)

        try:
            forward, partials = self.forward(op, arity), tuple(map(partial, op.partials))
            gates = tuple(self.trace(gate, arity) for gate in op.gates)
        except TypeError as error:
            raise TypeError(f"in a rule of op {op.name!r}: {error}") from error
        return Rules(op, arity, forward, partials, gates)

    def forward(self, op: Op, arity: int) -> Callee:
        if op in self._primitives or (op in SUMS and self.standard_sums):
            return op
        return self._traced_forward(op, arity)

    def _forward(self, op: Op, arity: int) -> TracedRule:
        return self.trace(lambda *xs: op.value(xs), arity)

    def trace(self, rule: Rule, arity: int) -> TracedRule:
        """`rule` takes `arity` numbers, and returns a number or a sequence of them."""
        calls: list[Call] = []

        def record(op: Op, operands: Sequence[Any]) -> _Unknown:
            callee = self.forward(op, len(operands))
            if callee is not op and op in PRIMITIVES:
                # On floats, some rules would use the replacement and others Python's own.
                raise TypeError(f"it uses {op.name}, whose forward rule has been replaced")
            calls.append(Call(callee, tuple(map(_argument, operands))))
            return _Unknown(arity + len(calls) - 1, record)

        result = rule(*[_Unknown(position, record) for position in range(arity)])
        results = tuple(map(_argument, result if isinstance(result, (list, tuple)) else [result]))
        return TracedRule(arity, calls, results)


class _Unknown(Symbol):
    """A number inside a rule that is being traced."""

    __slots__ = ("position", "record")

    def __init__(self, position: Position, record: Callable[[Op, Sequence[Any]], Any]) -> None:
        self.position, self.record = position, record

    def apply(self, op: Op, operands: Sequence[Any]) -> Any:
        return self.record(op, operands)

    def refuse(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise TypeError(BRANCHES)

    __bool__ = __float__ = __index__ = __round__ = __array__ = __hash__ = refuse
    __mod__ = __rmod__ = __floordiv__ = __rfloordiv__ = refuse


def _argument(x: Any) -> Argument:
    return x.position if isinstance(x, _Unknown) else as_float(x)


def _text(arity: int, calls: Sequence[Call], results: Sequence[Argument]) -> str:
    """Such as `{v0: v1 = mul(2.0, v0); v1}`. It tells −0.0 from 0.0, and NaN equals NaN in it."""

    def listed(arguments: Sequence[Argument]) -> str:
        return ", ".join([f"v{x}" if type(x) is int else repr(x) for x in arguments])

    steps = [f"v{i} = {f}({listed(xs)}); " for i, (f, xs) in enumerate(calls, arity)]
    return f"{{{listed(range(arity))}: {''.join(steps)}{listed(results)}}}"
