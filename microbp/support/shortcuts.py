"""For speed alone: `record` and `backward`, written out for their commonest cases.

Without this file the results are the same, to rounding. MICROBP_SHORTCUTS=0 leaves it out.
"""

from collections.abc import Sequence
from operator import attrgetter, countOf
from typing import Any

from microbp import ops
from microbp.support.operand import Op, Rule
from microbp.support.watching import DATA, tracer
from microbp.value import Value, clock

new = object.__new__
general_apply, general_power, general_backward = Value.apply, Value.__pow__, Value.backward
UNREACHED = float("0")  # a gradient is this very object until something is added to it


def node(op: Op, y: float, operands: Any, numbers: Any, slopes: Any) -> Value:
    out = new(Value)
    out.data, out.grad, out.order = y, 0.0, next(clock)
    out.op, out.operands, out.numbers = op, operands, numbers
    out.slopes, out.label = slopes, None
    out.role = out.place = out.branch = None
    return out


def unary(op: Op) -> Rule:
    def method(self: Value) -> Value:
        if type(a := self.data) is not float:
            return general_apply(self, op, (self,))
        y = op.forward(a)
        closed = op.gates and op.gates[0](a)
        return node(op, y, (self,), (a,), (None,) if closed else (op.partials[0](a, y),))

    return method


def binary(op: Op, reflected: bool) -> Rule:
    def method(self: Value, other: Any) -> Value:
        a = self.data
        if isinstance(other, Value):
            b = other.data
        else:
            b = other = float(other) if type(other) is int else other
        if type(a) is not float or type(b) is not float:
            return general_apply(self, op, (other, self) if reflected else (self, other))
        by_a, by_b = op.partials
        if reflected:
            y = op.forward(b, a)
            return node(op, y, (b, self), (b, a), (None, by_b(b, a, y)))
        out = new(Value)  # `node`, written out: its call would be a tenth of the time
        out.data = y = op.forward(a, b)
        out.grad, out.order, out.op = 0.0, next(clock), op
        out.operands, out.numbers = (self, other), (a, b)
        out.slopes = by_a(a, b, y), None if other is b else by_b(a, b, y)
        out.label = out.role = out.place = out.branch = None
        return out

    return method


def apply(self: Value, op: Op, operands: Sequence[Any]) -> Value:
    """An op with no gates, on Values. The last may be a float, as a missing bias is."""
    constant = operands[-1:] if type(operands[-1]) is float else ()
    values = operands[:-1] if constant else operands
    if not op.gates and countOf(map(type, values), Value) == len(values):
        # A tracer would look into each read of `.data`, only to find that it is the engine's.
        read = map(DATA.__get__, values) if tracer.get() else [x.data for x in values]
        numbers = (*read, *constant)
        if countOf(map(type, numbers), float) == len(numbers):
            slopes = op.slopes(numbers, y := op.value(numbers))
            if constant:
                slopes[-1] = None
            return node(op, y, tuple(operands), numbers, tuple(slopes))
    return general_apply(self, op, operands)


def power(self: Value, other: Any) -> Value:
    if type(other) is int or type(other) is float:
        return square(self) if other == 2 else constant_power(self, other)
    return general_power(self, other)


def backward(output: Value) -> None:
    """It adds straight into `.grad`, with no dict, and gives the leaves no turn."""
    if type(output.data) is not float or output.data != output.data or output.op is None:
        return general_backward(output)
    nodes, seen = [output], {output}
    for v in nodes:
        v.grad = UNREACHED
        for x in v.operands:
            if type(x) is not float and x.op is not None and x not in seen:
                seen.add(x)
                nodes.append(x)
    nodes.sort(key=attrgetter("order"), reverse=True)
    output.grad = 1.0
    for v in nodes:
        if (upstream := v.grad) is not UNREACHED:
            i = 0  # quicker than zip, for one or two operands
            for local in v.slopes:
                if local is not None:
                    v.operands[i].grad += upstream * local
                i += 1  # noqa: SIM113


square, constant_power = unary(ops.square), binary(ops.power, reflected=False)
methods: dict[str, Rule] = {"apply": apply, "backward": backward, "__pow__": power}
methods["__neg__"] = unary(ops.negate)
for op in (ops.exp, ops.log, ops.sqrt, ops.sin, ops.cos, ops.sigmoid, ops.tanh, ops.relu):
    methods[op.name] = unary(op)
for name, op in {
    "add": ops.add,
    "mul": ops.multiply,
    "sub": ops.subtract,
    "truediv": ops.divide,
}.items():
    methods[f"__{name}__"] = binary(op, reflected=False)
    methods[f"__r{name}__"] = binary(op, reflected=True)
for name, method in methods.items():
    method.__name__, method.__qualname__ = name, f"Value.{name}"  # pickle finds it by name
    setattr(Value, name, method)
