"""A neuron's steps as the texts write them: e, g′ and δ in the lecture, BP1 to BP4 in Nielsen.

These lines only rename numbers of the record. A formula is shown where those numbers bear it out.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from microbp import ops
from microbp.explain.formulas import Form, Formula, Line, Name, Number, call, figure, negated
from microbp.explain.templates import Term, long_sum, product, tidy
from microbp.explain.writing import Writer, application
from microbp.graph.names import LECTURE
from microbp.graph.neurons import Unit, is_loss
from microbp.value import Value

# Writes one side of an equation: in symbols given 0, or else in numbers of so many digits.
Side = Callable[[int], Formula | None]


class Textbook:
    def __init__(self, writer: Writer) -> None:
        self.writer, self.record, self.names = writer, writer.record, writer.names
        self.words, self.lecture = writer.words, writer.words is LECTURE
        self._weights: dict[Unit, dict[Any, Value]] = {}

    def _term(self, digits: int) -> Term:
        return self.writer.numbers(digits) if digits else self.writer.symbol

    def _signed(self, f: Formula) -> Formula:
        """−f in the lecture, whose e and δ point downhill."""
        return negated(f) if self.lecture else tidy(f)

    def _delta(self, unit: Unit) -> float:
        return self.record.delta(unit, self.words.name) or 0.0

    def error(self, unit: Unit) -> float | None:
        """e = −∂J/∂y, or ∂C/∂a."""
        grad = self.record.grads.get(unit.y)
        return None if grad is None else self.words.sign * grad

    def upstream(self, node: Value) -> Formula | None:
        """The node's gradient in terms of δ, if the node is a neuron's sum or a part of it."""
        unit, grads = self.record.neuron_of.get(node), self.record.grads
        if unit is None or (node is unit.y and node is not unit.s) or unit.s not in grads:
            return None
        if node is not unit.s and (len(self.record.consumers[node]) > 1 or not grads.get(node)):
            return None
        minus_delta = (
            Form("neg", self.names.delta(unit)) if self.lecture else self.names.delta(unit)
        )
        if node is unit.s or grads[node] == grads[unit.s]:
            return minus_delta
        return negated(minus_delta) if grads[node] == -grads[unit.s] else None

    def weight_rule(self, upstream: Formula, local: Formula) -> tuple[Formula, str]:
        """∂J/∂w = −δ·y, with the name of that equation in Nielsen's text."""
        if str(local) in ("1", "−1"):
            return negated(upstream) if local.signed else upstream, "" if self.lecture else "BP3"
        if self.lecture:
            return product(upstream, local), ""
        return product(local, upstream), "BP4"

    def lines(self, unit: Unit) -> list[Line]:
        """The way to δ, once the gradient of the unit's output is complete."""
        write, names, words = self.writer, self.names, self.words
        if (e := self.error(unit)) is None:
            return []
        side, note = self._from_layer(unit, e) or self._from_loss(unit) or (lambda d: None, "")
        slope = names.gradient(unit.y)
        error: Formula = names.of_unit("e", unit) if self.lecture else slope
        symbols = side(0) or (self._signed(slope) if self.lecture else None)
        lines = [Line("rule", write.working([error, symbols], side, e), note)]

        g = self.record.slope(unit)
        g_prime: Formula = names.of_unit("g′", unit) if self.lecture else call("σ′", names[unit.s])
        if unit.y is unit.s:
            lines.append(Line("rule", Form("=", g_prime, Number(1)), "a linear unit"))
        else:
            direct = unit.y.inputs == (unit.s,) and not write.corner(unit.y)
            position = next(unit.y.edges())[0] if direct else 0

            def partial(d: int) -> Formula | None:
                return application(unit.y).partial(position, self._term(d)) if direct else None

            symbols = partial(0) or Form("d", names[unit.y], names[unit.s])
            lines.append(Line("rule", write.working([g_prime, symbols], partial, g)))

        delta = self.record.delta(unit, words.name)
        if delta is None:
            note = f"The gate is closed, so {names.delta(unit)} counts as 0."
            return [*lines, Line("note", None, note)]
        if len(self.record.consumers[unit.s]) > 1 and not math.isclose(e * g, delta):
            return lines  # s is also used elsewhere, so δ is not complete yet
        if not self.lecture and not unit.is_output:
            error = side(0) or error
        rule = write.working(
            [names.delta(unit), product(error, g_prime)],
            lambda d: product(Number(e, d), Number(g, d)),
            delta,
        )
        name = "" if self.lecture else "BP1" if unit.is_output else "BP2"
        return [*lines, Line("rule", rule, name)]

    def _from_layer(self, unit: Unit, e: float) -> tuple[Side, str] | None:
        """e_q = Σ δ_p·w_qp, if only neurons use this unit."""
        terms = []
        for consumer in self.record.consumers[unit.y]:
            if (above := self.record.neuron_of.get(consumer)) is None:
                return None
            if above not in self._weights:
                pairs = zip(above.inputs, above.weights, strict=True)
                self._weights[above] = {x: w for x, w in pairs if isinstance(x, Value)}
            if (w := self._weights[above].get(unit.y)) is None:
                return None
            if above.s in self.record.grads:
                terms.append((above, w))
        products = [self._delta(above) * self.record.value(w) for above, w in terms]
        if not terms or not abs(sum(products) - e) <= 1e-9 * sum(map(abs, products)):
            return None

        def term(i: int, d: int) -> Formula:
            above, w = terms[i]
            factors = [Number(self._delta(above), d) if d else self.names.delta(above)]
            factors.insert(self.lecture, self._term(d)(w))  # type: ignore[arg-type]
            return product(*factors)

        return lambda d: long_sum(len(terms), lambda i: term(i, d)), ""

    def _from_loss(self, unit: Unit) -> tuple[Side, str] | None:
        """e_p = t_p − z_p and its kin, if only the loss uses this unit."""
        grads, consumers, z = self.record.grads, self.record.consumers, unit.y
        if len(consumers[z]) != 1 or (loss := consumers[z][0]) not in grads:
            return None
        positions = [i for i, x, _ in loss.edges() if x is z]
        if len(positions) > 1:
            return None
        if is_loss(loss):
            factor = grads[loss]
            note = f"{figure(factor)} is {self.names.gradient(loss)}, this sample's share"

            def slope(term: Term) -> Formula | None:
                return application(loss).partial(positions[0], term)

        elif loss.op is ops.subtract and len(consumers[loss]) == 1:  # (t − z)², written by hand
            squared = consumers[loss][0]
            twice = squared.op is ops.multiply and squared.inputs == (loss, loss)
            if squared not in grads or not (squared.op is ops.square or twice):
                return None
            factor, t = 2 * grads[squared], loss.operands[1 - positions[0]]
            note = f"this loss holds {figure(factor)} times the textbook's ½·(…)²"

            def slope(term: Term) -> Formula | None:
                return Form("-", term(z), term(t))

        else:
            return None

        def side(d: int) -> Formula | None:
            f = self._signed(slope(self._term(d)) or Name("?"))
            return f if factor == 1 else Form("×" if d else "*", Number(factor, d or 6), f)

        return side, "" if factor == 1 else note
