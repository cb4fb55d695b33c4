"""`check_engine`: somebody's own micrograd-style class, held against microbp on random graphs."""

import operator
import random
from collections.abc import Iterator
from itertools import product
from typing import Any

from microbp import ops
from microbp.backward import gradients, topological
from microbp.ops import OPS, Op
from microbp.support.arguments import whole
from microbp.support.operand import Rule
from microbp.support.text import figure
from microbp.testing.graphs import (
    Assignment,
    Expression,
    Fault,
    Passed,
    random_expression,
    shrink,
    smooth,
    try_op,
)
from microbp.value import Value

# How Python spells the ops that are operators. Any other op is a method of the same name.
OPERATORS: dict[Op, Rule] = {
    ops.add: operator.add, ops.multiply: operator.mul, ops.subtract: operator.sub,
    ops.divide: operator.truediv, ops.power: operator.pow, ops.negate: operator.neg,
    ops.square: lambda a: a**2, ops.absolute: abs,
}  # fmt: skip
MISSING = (TypeError, AttributeError, AssertionError, NotImplementedError)  # how classes say no

Form = tuple[Op, tuple[bool, ...]]  # an op, and which of its operands are nodes


def check_engine(cls: Any, *, examples: int = 500, seed: int = 0) -> Passed:
    """Test a class with `.data`, `.grad` and `.backward()`, on the ops that it has.

    On a fault, raise `AssertionError` with the smallest formula and point that show it.
    """
    examples, engine = whole("examples", examples), _Engine(cls)
    rng, count = random.Random(whole("seed", seed, 0)), 0
    known = list(dict.fromkeys(op for op, _ in engine.forms))
    drawn = (random_expression(rng, known, max_steps=8, accept=engine.can) for _ in range(examples))
    for source in (engine.plain_cases(), drawn):
        for e in source:
            count += 1
            if engine.fault(e):
                small = shrink(e, lambda e: bool(engine.fault(e)), known)
                raise Fault(engine.explain(small), small)

    tested = [Expression((0, 0), (_step(form),)).formula[4:] for form in engine.forms]
    summary = f"{engine.name} agrees with microbp on {count} graphs made of: {', '.join(tested)}."
    return Passed(summary, [op.name for op in known])


def _step(form: Form, constant: float = 3.0) -> Assignment:
    op, is_node = form
    return Assignment(op, tuple(sum(is_node[:i]) if n else constant for i, n in enumerate(is_node)))


def _apply(op: Op, operands: list[Any]) -> Any:
    operands = [int(a) if type(a) is float and a.is_integer() else a for a in operands]
    if op in OPERATORS:
        return OPERATORS[op](*operands)
    return getattr(operands[0], op.name)(*operands[1:])


class _Engine:
    def __init__(self, cls: Any) -> None:
        self.cls, self.name = cls, getattr(cls, "__name__", "The engine")
        if not callable(cls):
            raise TypeError(f"check_engine takes the class itself, not {cls!r:.60}")
        if lacks := [a for a in ("data", "grad", "backward") if not hasattr(cls(2.0), a)]:
            raise TypeError(f"{self.name}(2.0) has no .{lacks[0]}: check_engine needs a class "
                            "with .data, .grad and .backward()")  # fmt: skip
        candidates = [op for op in OPS.values() if not op.lists and len(op.partials) <= 2]
        self.forms = [
            (op, is_node)
            for op in dict.fromkeys([*OPERATORS, *candidates])
            for is_node in product((True, False), repeat=len(op.partials))
            if any(is_node) and self._has((op, is_node))
        ]
        if not self.forms:
            raise TypeError(f"{self.name} has no op to test: give it __add__ or __mul__ at least")

    def _has(self, form: Form) -> bool:
        op, is_node = form
        if op not in OPERATORS:
            return is_node[0] and callable(getattr(self.cls(2.0), op.name, None))
        try:
            _apply(op, [self.cls(2.0) if node else 3.0 for node in is_node])
        except Exception as error:  # anything but a refusal is a fault, which the test will show
            special = "pow" if op is ops.square else OPERATORS[op].__name__
            if all(is_node) and special != "pow" and hasattr(self.cls(2.0), f"__{special}__"):
                return not isinstance(error, NotImplementedError)
            return not isinstance(error, MISSING)
        return True

    def can(self, node: Value) -> bool:
        """Whether the class has this step, at numbers that a textbook formula can take."""
        is_node = tuple(isinstance(x, Value) or node.op is ops.detach for x in node.operands)
        return (
            (node.op, is_node) in self.forms
            and smooth(node)
            and all(abs(x) <= 30 for x in (node.data, *node.local_grads))
            and not (node.op is ops.power and node.numbers[0] == 0)
        )

    def plain_cases(self) -> Iterator[Expression]:
        """Each op alone, then each pair in a chain: these blame one thing at a time."""
        for form in self.forms:
            for point, constant in (((2.0, 3.0), 3.0), ((0.5, 2.0), 2.0), ((-2.0, 0.5), 2.0)):
                yield Expression(point[: sum(form[1])], (_step(form, constant),))
        for first, second in product(self.forms, repeat=2):
            n = sum(first[1]) + sum(second[1]) - 1
            op, operands = _step(second)
            fed = tuple(n - a if isinstance(a, int) else a for a in operands)
            yield Expression((0.5, 2.0, 3.0)[:n], (_step(first), Assignment(op, fed)))

    def fault(self, e: Expression) -> str:
        """How the class's result differs from ours; "" if it does not, or the case is unfair."""

        def fair(op: Op, operands: list[Any]) -> Value | None:
            return None if any(x is None for x in operands) else try_op(op, operands, self.can)

        leaves = [Value(x) for x in e.point]
        if (J := e.run(leaves, fair)[-1]) is None:
            return ""
        grads = gradients(topological(J))
        try:
            theirs = [self.cls(x) for x in e.point]
            output = e.run(theirs, _apply)[-1]
            if not _close(output.data, J.data, 1.0):
                return f"J should be {_show(J.data)}, but it is {_show(output.data)}"
            output.backward()
            size = max(map(abs, grads.values()))  # flows this large may have cancelled
            return "; ".join(
                f"∂J/∂{name} should be {_show(right)}, but {name}.grad is {_show(x.grad)}"
                for name, ours, x in zip(e.names, leaves, theirs, strict=True)
                if not _close(x.grad, right := grads.get(ours, 0.0), size)
            )
        except Exception as error:  # the class under test may fail in any way
            return f"it raises {type(error).__name__}: {error}"

    def explain(self, e: Expression) -> str:
        fault = self.fault(e)
        point = ", ".join(f"{name} = {_show(x)}" for name, x in zip(e.names, e.point, strict=True))
        lines = [f"{self.name} is wrong on {e.formula} at {point}: {fault}."]
        if slip := _slip(e, fault):
            lines.append(f"Likely slip: {slip}.")
        return "\n".join([*lines, "To see the right steps, run:", f"  {e.command}"])


def _slip(e: Expression, fault: str) -> str:
    """Guess the cause from the shape of the smallest case."""
    shared = [i for i, count in e.uses.items() if count > 1]
    op, operands = e.steps[-1]
    if fault.startswith("it raises"):
        return ""
    if len(e.steps) == 1 and isinstance(operands[0], float):
        method = f"__r{OPERATORS[op].__name__}__"
        return f"{method}(self, other) computes with `other` on the left, so look at its order"
    if fault.startswith("J should"):
        return f"the forward rule of {op.name}"
    if any(i >= len(e.point) for i in shared):
        return (
            "a node passes its gradient on more than once, or before all of it has arrived; "
            "visit each node once, in reverse topological order"
        )
    if shared:
        return "a value that is used twice gets a gradient from each use; write `+=`, not `=`"
    if len(e.steps) == 1:
        return f"the local derivative of {op.name}"
    return (
        f"the rule of {e.steps[0].op.name} does not multiply by the gradient from above, or the "
        "nodes are visited in the wrong order"
    )


def _close(theirs: Any, ours: float, size: float) -> bool:
    return bool(abs((0.0 if theirs is None else theirs) - ours) <= 1e-7 * abs(ours) + 1e-9 * size)


def _show(x: Any) -> str:
    return figure(x, 7) if isinstance(x, (int, float)) else repr(x)
