"""Writes a graph's equations: in symbols, then in numbers, then the recorded result."""

import math
from collections.abc import Callable, Collection
from functools import cached_property
from itertools import groupby
from typing import Any

from microbp.explain.formulas import Form, Formula, Line, Number, Word, equation, note
from microbp.explain.templates import Application, Term, worked
from microbp.graph import LECTURE, Graph, Node, Unit, Update, Words, is_loss
from microbp.support.arguments import digit_count
from microbp.support.nan import first_nan

MAX_INLINED = 12  # operations written out in the loss's definition
ETA = Word("η")


class Writer:
    def __init__(self, graph: Graph, notation: str, digits: int) -> None:
        self.graph, self.digits, self.words = graph, digit_count(digits), Words(graph, notation)
        self.names = graph.names(notation)
        self.notation, self.lecture = self.names.notation, self.names.notation is LECTURE

    def name(self, node: Node) -> Word:
        return Word(self.names[node])

    def gradient(self, node: Node) -> Form:
        return Form("d", self.name(self.graph.output), self.name(node))

    def of_unit(self, letter: str, unit: Unit) -> Word:
        return Word(self.names.of_unit(letter, unit))

    def symbol(self, x: Any, number: float) -> Formula:
        return self.name(x) if isinstance(x, Node) else Number(number, max(self.digits, 6))

    def term(self, digits: int) -> Term:
        """Writes operands as numbers of so many digits; or, given 0, as symbols."""
        return (lambda x, number: Number(number, digits)) if digits else self.symbol

    def working(
        self, left: list[Formula | None], numbers: Callable[[int], Formula | None], result: float
    ) -> Form:
        """left = numbers = result. The numbers are left out if they cannot be made to add up."""
        middle = worked(numbers, result, self.digits)
        middle = None if isinstance(middle, Number) else middle
        return equation(*left, middle, Number(result, self.digits, asked=True))

    def forward(self, node: Node) -> Form:
        """s = w·x + b = 0.5 × 2 + 0 = 1."""
        if node.op is None:
            return equation(self.name(node), Number(node.value, self.digits))
        op = Application(node)
        left: list[Formula | None] = [self.name(node), op.value(self.symbol)]
        # The op's own result, in case the user has since written another number to `.data`.
        result = node.op.value(node.numbers) if node.op.built_in else node.value
        return self.working(left, lambda digits: op.value(self.term(digits)), result)

    def given(self, leaves: Collection[Node], most: int) -> list[Line]:
        """The leaves' values, a few to a line."""
        role = self.graph.role
        shown = sorted(leaves, key=lambda leaf: (role(leaf), leaf.order))[:most]
        lines = []
        for _, group in groupby(shown, role):
            values = list(map(self.forward, group))
            for start in range(0, len(values), 4):
                lines.append(Line("forward", Form(",", *values[start : start + 4])))
        if len(leaves) > most:
            lines.append(note(f"⋯ and {len(leaves) - most:,} more."))
        return lines

    def update(self, weight: Node, update: Update) -> Form:
        """w ← w − η·∂J/∂w."""
        rule = Form("-", self.name(weight), Form("*", ETA, self.gradient(weight)))

        def numbers(digits: int) -> Formula:
            move = Form("×", Number(update.lr, 17), Number(weight.grad or 0.0, digits))
            return Form("-", Number(weight.value, digits), move)

        return Form("←", self.name(weight), self.working([rule], numbers, update.weights[weight]))

    def definition(self, node: Node) -> Form:
        """The node in terms of named nodes, as far as one line allows: J = (t − y)²/2."""
        budget = MAX_INLINED

        def inline(x: Any, number: float) -> Formula:
            nonlocal budget
            if not isinstance(x, Node) or not x.op or not budget or self.names.is_meaningful(x):
                return self.symbol(x, number)
            budget -= 1  # which also bounds the depth of these calls
            return Application(x).value(inline)

        symbols = None if node.op is None else Application(node).value(inline)
        return equation(self.name(node), symbols, Number(node.value, self.digits))

    @cached_property
    def heading(self) -> list[Line]:
        """The loss's definition, and what a reader must know before the first step."""
        graph, s = self.graph, self.notation.sum
        lines = [Line("forward", self.definition(graph.output))]
        sample = next(filter(is_loss, graph.nodes), graph.output)
        if sample is not graph.output:
            lines.append(Line("forward", self.definition(sample)))
        if graph.neurons:
            slope = Form("d", self.name(graph.output), Word(s))
            delta = equation(Word("δ"), Form("neg", slope) if self.lecture else slope)
            whose = "the lecture's" if self.lecture else "Nielsen's"
            lines.append(Line("rule", delta, f"{whose} sign; {s} is a unit's weighted sum"))
        if math.isnan(graph.output.value):
            lines.append(note(f"The result is NaN. {self.words.nan(first_nan(graph.nodes))}"))
        return lines + self.cautions

    @cached_property
    def cautions(self) -> list[Line]:
        stale = self.words.stale() if self.graph.from_script else None
        return [note(text) for text in (self.words.inconstant(), stale) if text]
