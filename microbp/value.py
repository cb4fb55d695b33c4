"""`Value`: a number that remembers the operation that made it, and its local derivatives.

`record` is the whole forward pass. `_unary` and `_binary` only do the same in fewer steps.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import count
from numbers import Real
from operator import countOf
from typing import Any, NoReturn

from microbp import ops
from microbp.backward import CLOSED, backward
from microbp.ops import Op, Operand, Rule, number

ROLES = (None, "weight", "input", "target")
tick = count().__next__  # numbers the nodes as they are made
new = object.__new__


def node(op: Op | None, y: Any, a: Any, da: Any, b: Any, db: Any) -> Value:
    """A node with operands a and b and partials da and db. A constant's partial is CLOSED.

    Two operands sit in the node's own fields, because allocation is most of an engine's time.
    Where a is None, b and db list any number of them.
    """
    out = new(Value)
    out.data, out.grad, out.op = y, 0.0, op
    out._a, out._da, out._b = a, da, b
    out._db, out.order = db, tick()
    out.label = out.role = out.place = None
    return out


def record(op: Op, operands: Sequence[Any]) -> Value:
    """Apply `op` to nodes and numbers, and keep each local derivative for the backward pass."""
    if constants := countOf(map(type, operands), Value) != len(operands):
        operands = [x if isinstance(x, Value) else number(x) for x in operands]
    inputs = [x if type(x) is float else x.data for x in operands]
    if countOf(map(type, inputs), float) != len(inputs):
        for x in inputs:
            if isinstance(x, Operand):  # the compiler is tracing, and has hidden the numbers
                return node(op, x, None, None, operands, ())
        inputs = [number(x) for x in inputs]
    y = op.value(inputs)
    partials = op.slopes(inputs, y)
    if constants or op.gates:
        for i, x in enumerate(operands):
            if type(x) is float or (op.gates and op.gates[i](*inputs)):
                partials[i] = CLOSED
    return node(op, y, None, None, operands, partials)


def _unary(op: Op) -> Rule:
    """`record`, unrolled for one input."""

    def method(self: Value) -> Value:
        if type(a := self.data) is not float:
            return record(op, (self,))
        y = op.forward(a)
        da = CLOSED if op.gates and op.gates[0](a) else op.partials[0](a, y)
        return node(op, y, self, da, 0.0, CLOSED)

    return method


def _binary(op: Op, reflected: bool = False) -> Rule:
    """`record`, unrolled for an arithmetic operator."""
    general = ops.method(op, reflected)

    def method(self: Value, other: Any) -> Any:
        a = self.data
        if type(other) is Value:
            b = other.data
        else:
            b = other = float(other) if type(other) is int else other
        if type(a) is not float or type(b) is not float:
            return general(self, other)
        da, db = op.partials
        if reflected:
            y = op.forward(b, a)
            return node(op, y, b, CLOSED, self, db(b, a, y))
        out = new(Value)  # `node`, written out: its call would be a tenth of the time
        out.data = y = op.forward(a, b)
        out._a, out._da = self, da(a, b, y)
        out._b, out._db = other, CLOSED if other is b else db(a, b, y)
        out.grad, out.op, out.order = 0.0, op, tick()
        out.label = out.role = out.place = None
        return out

    return method


class Value(Operand):
    """A scalar in a computation graph: `data` is its value and `grad` is ∂output/∂self."""

    __slots__ = ("_a", "_b", "_da", "_db", "data", "grad", "label", "op", "order", "place", "role")

    def __init__(self, data: Any, *, label: str | None = None, role: str | None = None) -> None:
        if type(data) is not float:
            if isinstance(data, Value):
                raise TypeError("this is a Value already: use it as it is, or write v.detach()")
            data = number(data)
        if role not in ROLES:
            raise ValueError(f"role is 'weight', 'input' or 'target', not {role!r}")
        self.data: float = data
        self.grad = 0.0
        self.op: Op | None = None
        self.order = tick()
        self.label = label
        self.role = role
        self.place: Any = None  # for a neuron's s and y: where in the network they sit
        self._a: Any = None
        self._da: Any = None
        self._b: Any = ()
        self._db: Any = ()

    @property
    def operands(self) -> tuple[Any, ...]:
        """What the op was applied to: nodes, and plain floats for constants."""
        if self._a is None or self.op is None:
            return tuple(self._b)
        return (self._a, self._b)[: len(self.op.partials)]

    @property
    def partials(self) -> tuple[float, ...]:
        """∂self/∂operand for each of `operands`; CLOSED for a constant and at a closed gate."""
        if self._a is None or self.op is None:
            return tuple(self._db)
        return (self._da, self._db)[: len(self.op.partials)]

    def edges(self) -> Iterator[tuple[int, Value, float]]:
        """(position, input, partial) for each operand that is a node."""
        pairs = enumerate(zip(self.operands, self.partials, strict=False))
        return ((i, x, d) for i, (x, d) in pairs if type(x) is not float)

    @property
    def inputs(self) -> tuple[Value, ...]:
        """The operands that are nodes."""
        return tuple(x for x in self.operands if isinstance(x, Value))

    @property
    def local_grads(self) -> tuple[float, ...]:
        """∂self/∂input for each of `inputs`, as recorded in the forward pass."""
        return tuple(float(d) for _, _, d in self.edges())

    def named(self, label: str) -> Value:
        self.label = label
        return self

    def detach(self) -> Value:
        """The same number, cut loose from the graph behind it."""
        if isinstance(self.data, Operand):  # a trace must still know where the number comes from
            return record(ops.detach, (self,))
        return record(ops.detach, (self.data,))

    backward = backward

    def apply(self, op: Op, operands: Sequence[Any]) -> Value:
        return self.detach() if op is ops.detach else record(op, operands)

    __add__, __radd__ = _binary(ops.add), _binary(ops.add, reflected=True)
    __sub__, __rsub__ = _binary(ops.subtract), _binary(ops.subtract, reflected=True)
    __mul__, __rmul__ = _binary(ops.multiply), _binary(ops.multiply, reflected=True)
    __truediv__, __rtruediv__ = _binary(ops.divide), _binary(ops.divide, reflected=True)
    __neg__, __abs__, _square = _unary(ops.negate), _unary(ops.absolute), _unary(ops.square)
    exp, log, sqrt = _unary(ops.exp), _unary(ops.log), _unary(ops.sqrt)
    sin, cos, tanh = _unary(ops.sin), _unary(ops.cos), _unary(ops.tanh)
    sigmoid, relu, softplus = _unary(ops.sigmoid), _unary(ops.relu), _unary(ops.softplus)
    _power = _binary(ops.power)

    def __pow__(self, b: Any) -> Any:
        return self._square() if isinstance(b, (int, float)) and b == 2 else self._power(b)

    def __eq__(self, other: object) -> Any:
        """Against a number, a condition. Between nodes, identity, so that they can be keys."""
        return record(ops.equal, (self, other)) if isinstance(other, Real) else NotImplemented

    def __ne__(self, other: object) -> Any:
        return record(ops.unequal, (self, other)) if isinstance(other, Real) else NotImplemented

    __hash__ = object.__hash__

    def __bool__(self) -> bool:
        return bool(self.data)

    def __float__(self) -> NoReturn:
        raise TypeError(
            "turning a Value into a float would cut the graph: write v.exp() or microbp.exp(v) "
            "in place of math.exp(v), and v.data for the bare number"
        )

    def __format__(self, spec: str) -> str:
        return format(self.data, spec) if spec else repr(self)

    def __repr__(self) -> str:
        label = "" if self.label is None else f", label={self.label!r}"
        return f"Value(data={self.data}, grad={self.grad}{label})"
