"""`Value`: a number that remembers the operation that made it, and its local derivatives.

    w = Value(3.0)
    J = w * w + 1   # two calls of `record`, which is the forward pass
    J.backward()    # now w.grad is 6

Read this file, then backward.py, then ops.py. An `Op` from ops.py holds the rule for a value and
the rules for its slopes, the local derivatives. You can skip all that comes from support/, and all
that is "for the views": the printed steps and the pictures, which only look at a graph.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import count
from typing import Any, NoReturn

from microbp import ops
from microbp.backward import backward
from microbp.support.branches import compares_numbers, truth_of
from microbp.support.operand import Op, Operand, also_for_arrays, as_float

ROLES = (None, "weight", "input", "target")
clock = count()  # numbers the nodes as they are made


@also_for_arrays  # plumbing: skip it
def record(op: Op, *operands: Any) -> Value:
    """The whole forward pass: apply `op`, and keep each local derivative for the backward pass."""
    operands = tuple([x if isinstance(x, Value) else as_float(x) for x in operands])
    numbers = tuple([as_float(x.data) if isinstance(x, Value) else x for x in operands])
    out = Value(op.value(numbers))
    slopes = op.slopes(numbers, out.data)
    for i, closed in enumerate(op.closed(numbers)):
        if closed or not isinstance(operands[i], Value):
            slopes[i] = None  # no gradient goes to a constant, nor through a ReLU that is off
    out.op, out.operands, out.numbers, out.slopes = op, operands, numbers, tuple(slopes)
    return out


class Value(Operand):
    """A node of the computation graph: `data` is its number, and `grad` is ∂output/∂self."""

    def __init__(self, data: Any, *, label: str | None = None, role: str | None = None) -> None:
        if role not in ROLES:
            raise ValueError(f"role is 'weight', 'input' or 'target', not {role!r}")
        self.data = as_float(data)
        self.grad = 0.0
        self.order = next(clock)
        # A new Value is a leaf. For the result of an operation, `record` fills in these four.
        self.op: Op | None = None
        self.operands: tuple[Any, ...] = ()  # what the op was applied to: Values and constants
        self.numbers: tuple[float, ...] = ()  # what each operand held at that moment
        self.slopes: tuple[float | None, ...] = ()  # ∂self/∂operand for each
        # The rest is only for the views.
        self.label = label
        self.role = role
        self.place: Any = None  # which neuron this node belongs to, if a network made it
        self.branch: Any = None  # set when an `if` has depended on this node

    def __add__(self, other: Any) -> Value:
        return record(ops.add, self, other)

    def __mul__(self, other: Any) -> Value:
        return record(ops.multiply, self, other)

    def backward(self) -> None:
        """Add ∂self/∂leaf to the `.grad` of each leaf that self was computed from."""
        backward(self)

    # The other operators and functions go the same way: each records one op.

    def __sub__(self, other: Any) -> Value:
        return record(ops.subtract, self, other)

    def __truediv__(self, other: Any) -> Value:
        return record(ops.divide, self, other)

    def __pow__(self, other: Any) -> Value:
        if isinstance(other, (int, float)) and other == 2:
            return record(ops.square, self)  # the commonest power, with a simpler rule
        return record(ops.power, self, other)

    def __neg__(self) -> Value:
        return record(ops.negate, self)

    def __pos__(self) -> Value:
        return self

    def __abs__(self) -> Value:
        return record(ops.absolute, self)

    def exp(self) -> Value:
        return record(ops.exp, self)

    def log(self) -> Value:
        return record(ops.log, self)

    def sqrt(self) -> Value:
        return record(ops.sqrt, self)

    def sin(self) -> Value:
        return record(ops.sin, self)

    def cos(self) -> Value:
        return record(ops.cos, self)

    def sigmoid(self) -> Value:
        return record(ops.sigmoid, self)

    def tanh(self) -> Value:
        return record(ops.tanh, self)

    def relu(self) -> Value:
        return record(ops.relu, self)

    def softplus(self) -> Value:
        return record(ops.softplus, self)

    def log1p(self) -> Value:
        return record(ops.log1p, self)

    def conjugate(self) -> Value:
        return self  # np.var and np.std ask for it

    def apply(self, op: Op, operands: Sequence[Any]) -> Value:
        """A call such as `tanh(v)` or `maximum(0, v)` comes here when an operand is a Value."""
        return self.detach() if op is ops.detach else record(op, *operands)

    # Python calls these when the Value is on the right, as in 1 - v.

    def __radd__(self, other: Any) -> Value:
        return record(ops.add, other, self)

    def __rmul__(self, other: Any) -> Value:
        return record(ops.multiply, other, self)

    def __rsub__(self, other: Any) -> Value:
        return record(ops.subtract, other, self)

    def __rtruediv__(self, other: Any) -> Value:
        return record(ops.divide, other, self)

    def __rpow__(self, other: Any) -> Value:
        return record(ops.power, other, self)

    # A comparison is a node too, which holds 1 or 0. Use it in `where` or in `if`.

    def __lt__(self, other: Any) -> Value:
        return record(ops.less, self, other)

    def __le__(self, other: Any) -> Value:
        return record(ops.at_most, self, other)

    def __gt__(self, other: Any) -> Value:
        return record(ops.greater, self, other)

    def __ge__(self, other: Any) -> Value:
        return record(ops.at_least, self, other)

    def __and__(self, other: Any) -> Value:
        return record(ops.both, self, other)

    def __or__(self, other: Any) -> Value:
        return record(ops.either, self, other)

    __rand__, __ror__ = __and__, __or__

    # So is a == b. But `p in params` and the keys of a dict go by identity: they ask for that node.

    def __eq__(self, other: object) -> Any:
        return record(ops.equal, self, other) if compares_numbers(other) else NotImplemented

    def __ne__(self, other: object) -> Any:
        return record(ops.unequal, self, other) if compares_numbers(other) else NotImplemented

    __hash__ = object.__hash__

    def __bool__(self) -> bool:
        return truth_of(self)  # bool(self.data), noting for the views that the code has branched

    # For looking at a node. The backward pass uses only `operands` and `slopes`.

    @property
    def inputs(self) -> tuple[Value, ...]:
        """The operands that are nodes, without the constants."""
        return tuple([x for x in self.operands if isinstance(x, Value)])

    @property
    def partials(self) -> tuple[float, ...]:
        """`slopes`, with 0 in place of None."""
        return tuple([0.0 if slope is None else slope for slope in self.slopes])

    @property
    def local_grads(self) -> tuple[float, ...]:
        """∂self/∂input for each of `inputs`."""
        return tuple([d for x, d in zip(self.operands, self.partials) if isinstance(x, Value)])

    def named(self, label: str) -> Value:
        self.label = label
        return self

    def detach(self) -> Value:
        """The same number, cut loose from the graph behind it."""
        return record(ops.detach, self.data)

    def __float__(self) -> NoReturn:
        raise TypeError(
            "turning a Value into a float would cut the graph: write v.exp() or microbp.exp(v) "
            "in place of math.exp(v), and v.data for the bare number"
        )

    def __index__(self) -> NoReturn:
        raise TypeError("a Value is no whole number: in place of rows[v], write take(rows, v)")

    def __format__(self, spec: str) -> str:
        return format(self.data, spec) if spec else repr(self)

    def __repr__(self) -> str:
        label = "" if self.label is None else f", label={self.label!r}"
        return f"Value(data={self.data}, grad={self.grad}{label})"

    # Listing the attributes saves memory.
    __slots__ = ("data", "grad", "order", "op", "operands", "numbers", "slopes",
                 "label", "role", "place", "branch")  # fmt: skip
