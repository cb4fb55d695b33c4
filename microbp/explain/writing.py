"""Writes a graph's equations: in symbols, then in numbers, then the recorded result."""

import heapq
import math
from collections.abc import Callable, Collection
from functools import cached_property
from itertools import groupby
from typing import Any

from microbp.explain.formulas import Form, Formula, Line, Number, Quantity, Word, equation, note
from microbp.explain.templates import Application, Term, worked
from microbp.graph import LECTURE, Graph, Ledger, Name, Node, Unit, Update, Words, is_loss
from microbp.graph.samples import Batch, find_batch
from microbp.support.arguments import digit_count
from microbp.support.nan import first_nan
from microbp.support.text import figure

MAX_INLINED = 12  # operations written out in the loss's definition
ETA, ALPHA = Word("η"), Word("α")


class Writer:
    def __init__(self, graph: Graph, notation: str, digits: int) -> None:
        self.graph, self.digits, self.words = graph, digit_count(digits), Words(graph, notation)
        self.names = graph.names(notation)
        self.notation, self.lecture = self.names.notation, self.names.notation is LECTURE

    @cached_property
    def ledger(self) -> Ledger:
        return Ledger(self.graph)

    @cached_property
    def data(self) -> set[Node]:
        """The inputs and targets that no update moves."""
        graph = self.graph
        return {x for x in graph.leaves if graph.role(x) in ("input", "target")} - {*graph.weights}

    @cached_property
    def batch(self) -> Batch:
        return find_batch(self.graph.output, self.graph.sample_of)

    def needs_values(self) -> None:
        if self.graph.valueless:
            raise ValueError("only the symbols view does without values: give them, as in x=2")

    def sample_loss(self, k: int) -> Word:
        """The name of one sample's loss: J#2."""
        if (loss := self.batch.losses[k]) and self.names.is_meaningful(loss):
            return self.name(loss)
        return Word(Name(self.names[self.graph.output].base, f"sample{k + 1}"))

    def name(self, node: Node) -> Word:
        return Word(self.names[node])

    def gradient(self, node: Node) -> Form:
        return Form("d", self.name(self.graph.output), self.name(node))

    def local(self, node: Node, x: Node) -> Form:
        return Form("d", self.name(node), self.name(x))

    def chain(self, node: Node, x: Node) -> Form:
        """∂J/∂node × ∂node/∂x."""
        return Form("×", self.gradient(node), self.local(node, x))

    def digits_between(self, old: float, new: float) -> int:
        """Enough digits to show a change."""
        differ = (d for d in range(self.digits, 18) if figure(old, d) != figure(new, d))
        return next(differ, self.digits)

    def of_unit(self, letter: str, unit: Unit) -> Word:
        return Word(self.names.of_unit(letter, unit))

    def symbol(self, x: Any, number: float) -> Formula:
        return self.name(x) if isinstance(x, Node) else Number(number, max(self.digits, 6))

    def term(self, digits: int) -> Term:
        """Writes operands as numbers of so many digits; or, given 0, as symbols."""
        return (lambda x, number: Number(number, digits)) if digits else self.symbol

    def working(
        self,
        left: list[Formula | None],
        numbers: Callable[[int], Formula | None],
        result: float,
        about: Quantity | None = None,
    ) -> Form:
        """left = numbers = result. The numbers are left out if they cannot be made to add up."""
        middle = worked(numbers, result, self.digits)
        middle = None if isinstance(middle, Number) else middle
        return equation(*left, middle, Number(result, self.digits, asked=True, about=about))

    def forward(self, node: Node) -> Form:
        """s = w·x + b = 0.5 × 2 + 0 = 1."""
        if node.op is None:
            return equation(self.name(node), Number(node.value, self.digits))
        op = Application(node)
        left: list[Formula | None] = [self.name(node), op.value(self.symbol)]
        # The op's own result, in case the user has since written another number to `.data`.
        result = node.op.value(node.numbers) if node.op.built_in else node.value
        about = Quantity("value", node)
        return self.working(left, lambda digits: op.value(self.term(digits)), result, about)

    def given(self, leaves: Collection[Node], most: int) -> list[Line]:
        """The leaves' values, a few to a line."""
        role, users = self.graph.role, self.graph.consumers

        def by_first_use(leaf: Node) -> tuple[str, list[int], int]:
            return role(leaf), [user.order for user in users(leaf)[:1]], leaf.order

        shown = heapq.nsmallest(most, leaves, by_first_use)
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

        new = self.working([rule], numbers, update.weights[weight], Quantity("new", weight))
        return Form("←", self.name(weight), new)

    def inlined(self, node: Node, term: Term) -> Formula:
        """An operation in terms of named nodes, as far as one line allows: (t − y)²/2."""
        budget = MAX_INLINED

        def inline(x: Any, number: float) -> Formula:
            nonlocal budget
            if not isinstance(x, Node) or not x.op or not budget or self.names.is_meaningful(x):
                return term(x, number)
            budget -= 1  # which also bounds the depth of these calls
            return Application(x).value(inline)

        return Application(node).value(inline)

    def definition(self, node: Node, with_value: bool = True) -> Form:
        """J = (t − y)²/2 = 0.125. A leaf has only its value."""
        symbols = None if node.op is None else self.inlined(node, self.symbol)
        value = Number(node.value, self.digits) if with_value or not symbols else None
        return equation(self.name(node), symbols, value)

    def losses(self) -> list[Form]:
        """The output's definition, and one sample's loss if that is another node."""
        sample = next(filter(is_loss, self.graph.nodes), self.graph.output)
        return [
            self.definition(x, with_value=False) for x in dict.fromkeys([self.graph.output, sample])
        ]

    def delta_rule(self, loss: Formula) -> Form:
        """δ = −∂J/∂s, or δ = ∂C/∂z."""
        slope = Form("d", loss, Word(self.notation.sum))
        return equation(Word("δ"), Form("neg", slope) if self.lecture else slope)

    @cached_property
    def warnings(self) -> list[Line]:
        """The cautions, after word of a NaN."""
        if not math.isnan(self.graph.output.value):
            return self.cautions
        cause = self.words.nan(first_nan(self.graph.nodes))
        return [note(f"The result is NaN. {cause}"), *self.cautions]

    @cached_property
    def cautions(self) -> list[Line]:
        stale = self.words.stale() if self.graph.from_script else None
        return [note(text) for text in (self.words.inconstant(), stale) if text]
