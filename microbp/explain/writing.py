"""Writes a record's equations: in symbols, then in numbers, then the recorded result."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import Any

from microbp.backward import blame
from microbp.explain.formulas import DOTS, Form, Formula, Line, Name, Number, equation, figure
from microbp.explain.templates import Application, Term, worked
from microbp.graph.graph import Record
from microbp.graph.neurons import is_loss
from microbp.support.arguments import real, whole
from microbp.support.text import printable
from microbp.value import Value

MAX_INLINED = 12  # operations written out in the loss's definition
ETA = Name("η")


def application(node: Value) -> Application:
    assert node.op is not None
    return Application(node.op, node.operands, node)


class Writer:
    def __init__(self, record: Record, notation: str, digits: int) -> None:
        if whole("digits", digits) > 17:
            raise ValueError(f"digits is at most 17, all that a float holds, not {digits}")
        self.record, self.names, self.digits = record, record.names(notation), digits
        self.words = self.names.notation

    def symbol(self, x: Any) -> Formula:
        return self.names[x] if isinstance(x, Value) else Number(x, max(self.digits, 6))

    def numbers(self, digits: int) -> Term:
        record = self.record
        return lambda x: DOTS if x in record.lost else Number(record.value(x), digits)

    def result(self, x: float) -> Number:
        return Number(x, self.digits, asked=True)

    def working(
        self, left: list[Formula | None], numbers: Callable[[int], Formula | None], result: float
    ) -> Form:
        """left = numbers = result. The numbers are left out if they cannot be made to add up."""
        middle = worked(numbers, result, self.digits)
        return equation(*left, None if isinstance(middle, Number) else middle, self.result(result))

    def forward(self, node: Value) -> Form:
        """s = w·x + b = 0.5 × 2 + 0 = 1."""
        name, value = self.names[node], self.record.value(node)
        if node.op is None:
            return equation(name, Number(value, self.digits))
        op = application(node)
        symbols = op.value(self.symbol)
        return self.working([name, symbols], lambda d: op.value(self.numbers(d)), value)

    def corner(self, node: Value) -> bool:
        """Whether the node sits where its slope jumps, and no formula for the slope holds."""
        op = node.op
        if op is None or op.corner is None or not self.record.lost.isdisjoint(node.inputs):
            return False
        return op.corner(*map(self.record.value, node.operands)) == 0

    def update(self, weight: Value, lr: float) -> Form:
        """w ← w − η·∂J/∂w."""
        lr = real("the step size lr", lr, positive=True)
        name, grad = self.names[weight], self.record.grads.get(weight, 0.0)
        rule = Form("-", name, Form("*", ETA, self.names.gradient(weight)))

        def numbers(d: int) -> Formula:
            return Form("-", self.numbers(d)(weight), Form("×", Number(lr, 17), Number(grad, d)))

        return Form("←", name, self.working([rule], numbers, self.record.moved(weight, lr)))

    def definition(self, node: Value) -> Form:
        """The node in terms of named nodes, as far as one line allows: J = (t − y)²/2."""
        budget = MAX_INLINED

        def inline(x: Any) -> Formula:
            nonlocal budget
            if not isinstance(x, Value) or x.op is None or not budget or self.names.given(x):
                return self.symbol(x)
            budget -= 1  # which also bounds the depth of these calls
            return application(x).value(inline)

        value = Number(self.record.value(node), self.digits)
        symbols = None if node.op is None else application(node).value(inline)
        return equation(self.names[node], symbols, value)

    def heading(self) -> list[Line]:
        """The loss's definition, and what a reader must know before the first step."""
        return list(self._heading)

    @cached_property
    def _heading(self) -> list[Line]:
        record, words = self.record, self.words
        lines = [Line("forward", self.definition(record.output))]
        sample = next(filter(is_loss, record.nodes), record.output)
        if sample is not record.output:
            lines.append(Line("forward", self.definition(sample)))
        if record.neurons:
            slope = Form("d", self.names[record.output], Name(words.sum))
            delta = equation(Name("δ"), slope if words.sign > 0 else Form("neg", slope))
            whose = "Nielsen's" if words.sign > 0 else "the lecture's"
            lines.append(Line("rule", delta, f"{whose} sign; {words.sum} is a unit's weighted sum"))
        if record.output.data != record.output.data:
            lines.append(
                Line("note", None, f"The result is NaN: {printable(blame(record.output))}.")
            )
        if record.changed:
            leaf, old = next(iter(record.changed.items()))
            lines.append(Line("note", None, (
                "Leaves have changed since the forward pass, and show here as they were then: "
                f"{self.names[leaf]} was {figure(old, 6)} and is now {figure(leaf.data, 6)}."
            )))  # fmt: skip
        if record.lost:
            some = ", ".join(str(self.names[x]) for x in record.leaves if x in record.lost)
            lines.append(Line("note", None, (
                "Leaves have changed since the forward pass, so lines that need their old values "
                f"show only what was recorded. In doubt: {some[:200]}."
            )))  # fmt: skip
        return lines
