"""Gives each twin its op and slopes: ours if the numbers bear out the name, or else measured."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from microbp import ops
from microbp.backward import topological
from microbp.graph.engines.twins import Call, Twin
from microbp.ops import Op
from microbp.support.slopes import Outcome, Slice
from microbp.value import Value, record

EXACT, NEAR = 1e-9, 1e-4  # how close a result is to ours, relative: rounding; or e = 2.71828
MOST_OPERANDS = 2000  # of an operation that is measured, which costs a call for each
_PLAIN = (int, float, str)


class Measured(NamedTuple):
    slope: float
    doubt: float


class Settler:
    def __init__(self) -> None:
        self.doubts: dict[Twin, float] = {}
        self.wrong_values: dict[Twin, float] = {}  # with what the result should have been
        self.cut: list[tuple[Twin, Call]] = []  # leaves that were made from other nodes' numbers
        self.by_hand: list[Twin] = []  # nodes that no function computed
        self._linked: set[Any] = set()  # the code of functions that were seen to pass gradients
        self._conventions: dict[Any, bool] = {}
        self._measured: dict[Any, Op] = {}

    def behind(self, output: Twin) -> list[Twin]:
        """The twins, in forward order. On the way it tells operations from new leaves."""
        twins: list[Any] = topological(output, stop=self._is_leaf)  # type: ignore[arg-type]
        return twins

    def _is_leaf(self, twin: Twin) -> bool:
        if (call := twin.call) is None:
            return True
        if call.meaning is not None:
            twin.operands = () if call.meaning.op is ops.detach else twin.operands
        elif not self._passes_gradients(call):
            self.cut += [] if _ignores_operands(call) else [(twin, call)]
            twin.call, twin.operands = None, ()
        elif call.handed and _ignores_operands(call):
            self.by_hand.append(twin)
        return not twin.operands

    def _passes_gradients(self, call: Call) -> bool:
        """`Value(p.data - lr * p.grad)` looks like an op from outside, but is a new leaf."""
        code = call.invocation.code
        if not call.linked and code not in self._linked:
            if not any((call.slopes_alone(call.numbers) or {}).values()):
                return False
            self._linked.add(code)
        return True

    def settle(self, twins: Sequence[Twin]) -> None:
        """Our own forward pass, so that the graph's numbers follow exactly from its leaves."""
        for twin in twins:
            if (call := twin.call) is None:
                continue
            op, positions = self._op_of(twin, call), range(len(call.operands))
            if op is ops.power and type(call.operands[1]) is float and call.operands[1] == 2:
                op, positions = ops.square, range(1)
            operands = [call.operands[i] if twin.operands else call.numbers[i] for i in positions]
            theirs = call.numbers[: len(positions)]
            ours = [_our_number(x, a) for x, a in zip(operands, theirs, strict=True)]
            made = record(op, *(Value(a) if type(x) is Twin else a for x, a in zip(operands, ours)))
            twin.op, twin.operands, twin.data = op, tuple(operands), made.data
            twin.numbers, twin.slopes = made.numbers, made.slopes
            if op.corner and op.corner(*theirs) == 0:
                if self._has_other_convention(twin, call):
                    self.doubts[twin] = 1.0  # any slope between those on either side is fair
            elif doubt := _doubt(twin, call, theirs):
                self.doubts[twin] = doubt

    def _has_other_convention(self, twin: Twin, call: Call) -> bool:
        """Whether the engine's slope at this corner may not be ours."""
        key = call.invocation.code, twin.op
        if key not in self._conventions:
            theirs = list((call.slopes_alone(call.numbers) or {}).values())
            self._conventions[key] = theirs != list(twin.local_grads)
        return self._conventions[key] or call.numbers != twin.numbers

    def _op_of(self, twin: Twin, call: Call) -> Op:
        name = call.name
        if call.meaning is not None:
            expected = call.meaning.op.value(call.numbers)
            if _is_close(call.result, expected, NEAR):
                return call.meaning.op
            name = f"your {name}"
            if call.plain and math.isfinite(expected):
                self.wrong_values[twin] = expected
        return self._measured_op(name, call)

    def _measured_op(self, name: str, call: Call) -> Op:
        """One op for all the calls of a function that differ only in their nodes."""
        if len(call.operands) > MOST_OPERANDS:
            raise ValueError(f"{call.name} takes {len(call.operands):,} nodes, and an operation "
                             f"that microbp does not know may take {MOST_OPERANDS:,}")  # fmt: skip
        if not all(_is_close(call.value_at(call.numbers), call.result, NEAR) for _ in range(3)):
            raise ValueError(
                f"{call.name} [{call.place}] is no operation that microbp knows, and it does not "
                "give its result again when called again, so differences cannot check it"
            )
        given = call.invocation.variables.values()
        nodes = [id(x) for x in given if type(x) is Twin]
        key: Any = call
        if nodes == [id(x) for x in call.operands if type(x) is Twin] and not call.dice:
            shape = [... if type(x) is Twin else x if type(x) in _PLAIN else id(x) for x in given]
            key = name, call.invocation.code, call.index, *shape
        if key not in self._measured:
            self._measured[key] = _by_differences(name, call)
        return self._measured[key]


def _is_close(theirs: float, ours: float, tolerance: float) -> bool:
    if not math.isfinite(ours):
        return repr(theirs) == repr(ours)
    return math.isclose(theirs, ours, rel_tol=tolerance, abs_tol=tolerance * 1e-3)


def _our_number(x: Any, theirs: float) -> float:
    """Ours may differ by rounding. A leaf, or a node whose `.data` was set, is taken as it was."""
    computed = type(x) is Twin and x.call is not None and x.call.result == theirs
    return x.data if computed else theirs


def _ignores_operands(call: Call) -> bool:
    moved = ([a + step for a in call.numbers] for step in (-1000.0, -0.37, 0.37, 1000.0))
    return all(call.value_at(numbers) == call.result for numbers in moved)


def _by_differences(name: str, call: Call) -> Op:
    def partial(i: int) -> Callable[..., float]:
        if type(call.operands[i]) is float:
            return lambda *numbers: 0.0
        return lambda *numbers: _measure(call, numbers[:-1], numbers[-1], i).slope

    partials = map(partial, range(len(call.operands)))
    return Op(name, lambda *numbers: call.value_at(numbers), *partials, table={})


def _measure(call: Call, point: Sequence[float], y: float, i: int) -> Measured:
    def f(h: float) -> float:
        return call.value_at([*point[:i], point[i] + h, *point[i + 1 :]])

    step = 3e-6 * (abs(point[i]) or 1.0)
    estimate = (f(step) - f(-step)) / (2 * step)
    found = Slice(f, y, abs(y) * call.rounding, point[i]).measure(estimate)
    if found.outcome is Outcome.CORNER and not math.isnan(found.sides[0]):
        left, right = found.sides
        return Measured((left + right) / 2, abs(right - left) / 2)
    return Measured(found.value, 10 * found.error)


def _doubt(twin: Twin, call: Call, theirs: Sequence[float]) -> float:
    """How far a right engine's local derivatives may be from ours at this node."""
    op = twin.op
    assert op is not None
    edges = [i for i, x in enumerate(twin.operands) if type(x) is Twin]
    if not op.built_in:
        drift = max(abs(a - b) for a, b in zip(theirs, twin.numbers, strict=True))
        doubts = [_measure(call, twin.numbers, twin.data, i).doubt for i in edges]
        return max(doubts) + drift + 1e-12
    doubt = 0.0
    if tuple(theirs) != twin.numbers:  # rounding has moved their point from ours
        there = record(op, *map(Value, theirs)).partials
        doubt = max((abs(there[i] - twin.partials[i]) for i in edges), default=0.0)
    if not _is_close(call.result, op.value(theirs), EXACT):
        doubt += 10 * NEAR * max(map(abs, twin.partials)) + 1e-6
    return doubt
