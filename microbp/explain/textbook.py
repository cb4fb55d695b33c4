"""A neuron's steps as the texts write them: e, g′ and δ in the lecture, BP1 to BP4 in Nielsen.

These lines only rename numbers of the graph. A formula is shown where those numbers bear it out.
"""

import math
from collections.abc import Callable
from functools import cache, partial

from microbp import ops
from microbp.explain.formulas import Form, Formula, Line, Number, Quantity, call, negated, note
from microbp.explain.templates import Application, Term, long_sum, product, tidy
from microbp.explain.writing import Writer
from microbp.graph import Node, Unit, is_loss
from microbp.support.text import figure

CORNER = "a corner, taken as flat"

# Writes one side of an equation: in symbols given 0, or else in numbers of so many digits.
Side = Callable[[int], Formula | None]


class Textbook:
    """With `own`, e and δ are each sample's own, as if the batch held no other."""

    def __init__(self, writer: Writer, own: bool = False) -> None:
        self.write, self.graph, self.lecture = writer, writer.graph, writer.lecture
        self.scale = writer.batch.divisor if own else 1
        self._weight_on = cache(_weight_on_each_input)

    def _signed(self, f: Formula) -> Formula:
        """−f in the lecture, whose e and δ point downhill."""
        return negated(f) if self.lecture else tidy(f)

    def _downhill(self, node: Node) -> float | None:
        return None if node.grad is None else self.write.notation.sign * self.scale * node.grad

    def delta(self, unit: Unit) -> float | None:
        return self._downhill(unit.s)

    def error(self, unit: Unit) -> float | None:
        """e = −∂J/∂y, or ∂C/∂a."""
        return self._downhill(unit.y)

    def upstream(self, node: Node) -> Formula | None:
        """The node's gradient in terms of δ, if the node is a neuron's sum or a part of it."""
        unit = self.graph.neuron_of.get(node)
        if unit is None or unit.s.grad is None or (node is unit.y and node is not unit.s):
            return None
        of_sum = self._signed(self.write.of_unit("δ", unit))
        if node is unit.s:
            return of_sum
        if not node.grad:  # at 0, the numbers do not tell whether a part is added or subtracted
            return None
        return of_sum if node.grad == unit.s.grad else negated(of_sum)

    def times(self, delta: Formula, x: Formula) -> Formula:
        """δ·x, which Nielsen writes the other way round."""
        return product(delta, x) if self.lecture else product(x, delta)

    def g_prime(self, unit: Unit) -> Formula:
        if self.lecture:
            return self.write.of_unit("g′", unit)
        return call("σ′", self.write.name(unit.s))

    def delta_equation(self, unit: Unit) -> str:
        """The name of the equation that gives this δ in Nielsen's text."""
        return "" if self.lecture else "BP1" if unit.is_output else "BP2"

    def lines(self, unit: Unit, brief: bool = False) -> list[Line]:
        """The way to δ: e, g′ and their product. If `brief`, it takes two lines."""
        write, name = self.write, self.write.of_unit("δ", unit)
        if (e := self.error(unit)) is None:
            return [
                note(f"Every way back to this unit meets a closed gate, so {name} counts as 0.")
            ]

        def about(kind: str) -> Quantity | None:
            return Quantity(kind, unit.s) if self.scale == 1 else None

        side, remark = self._from_layer(unit, e) or self._from_loss(unit) or (lambda _: None, "")
        gradient = self._gradient(unit.y)
        error: Formula = write.of_unit("e", unit) if self.lecture else gradient
        symbols = side(0) or (negated(gradient) if self.lecture else None)
        delta, slope = self.delta(unit), self.graph.activation_slope(unit)
        if unit.y is unit.s:
            remarks = [self.delta_equation(unit), f"linear, so {self.g_prime(unit)} = 1", remark]
            linear = write.working([name, symbols or error], side, e, about("delta"))
            return [Line("rule", linear, "; ".join(filter(None, remarks)))]

        error_line = Line("rule", write.working([error, symbols], side, e, about("error")), remark)
        packed = brief and self.lecture and delta is not None  # g′ and δ share a line
        rule = self._slope(unit, 0) or Form("d", write.name(unit.y), write.name(unit.s))
        numbers: Side = (lambda _: None) if packed else partial(self._slope, unit)
        g_prime = write.working([self.g_prime(unit), rule], numbers, slope, about("slope"))
        slope_line = Line("rule", g_prime, CORNER if unit.y.at_corner else "")
        if delta is None:
            closed = f"the gate is closed, so {name} counts as 0"
            return [error_line, slope_line._replace(note=closed)]

        in_one = brief and not self.lecture  # Nielsen has no name for e

        def factors(digits: int) -> Formula | None:
            first = (side(digits) if in_one else None) or Number(e, digits)
            return None if packed else product(first, Number(slope, digits))

        first = error if self.lecture else symbols or error
        left: list[Formula | None] = [name, product(first, self.g_prime(unit))]
        result = write.working(left, factors, delta, about("delta"))
        if packed:
            return [error_line, slope_line._replace(formula=Form(",", g_prime, result))]
        remarks = [self.delta_equation(unit), remark if in_one else ""]
        delta_line = Line("rule", result, "; ".join(filter(None, remarks)))
        return [slope_line, delta_line] if in_one else [error_line, slope_line, delta_line]

    def _gradient(self, node: Node) -> Formula:
        if self.scale == 1 or node not in self.graph.sample_of:
            return self.write.gradient(node)
        return Form("d", self.write.sample_loss(self.graph.sample_of[node]), self.write.name(node))

    def _slope(self, unit: Unit, digits: int) -> Formula | None:
        """g′ by its op's formula, if g is a single op."""
        if unit.y.inputs != [unit.s] or unit.y.at_corner:
            return None
        return Application(unit.y).partial(unit.y.operands.index(unit.s), self.write.term(digits))

    def _from_layer(self, unit: Unit, e: float) -> tuple[Side, str] | None:
        """e_q = Σ δ_p·w_qp, if only neurons use this unit."""
        terms = []
        for consumer in self.graph.consumers(unit.y):
            above = self.graph.neuron_of.get(consumer)
            if above is None or (w := self._weight_on(above).get(unit.y)) is None:
                return None
            if (delta := self.delta(above)) is not None:
                terms.append((above, delta, w))
        products = [delta * w.value for _, delta, w in terms]
        if not terms or not abs(sum(products) - e) <= 1e-9 * sum(map(abs, products)):
            return None

        def term(i: int, digits: int) -> Formula:
            above, number, w = terms[i]
            delta = Number(number, digits) if digits else self.write.of_unit("δ", above)
            weight = self.write.term(digits)(w, w.value)
            return self.times(delta, weight)

        return lambda digits: long_sum(len(terms), partial(term, digits=digits)), ""

    def _from_loss(self, unit: Unit) -> tuple[Side, str] | None:
        """e_p = t_p − z_p and its kin, if only the loss uses this unit."""
        z, consumers = unit.y, self.graph.consumers
        if len(consumers(z)) != 1:
            return None
        (loss,) = consumers(z)
        if loss.grad is None or loss.operands.count(z) > 1:
            return None
        position = loss.operands.index(z)
        if is_loss(loss):
            factor = self.scale * loss.grad
            remark = f"{figure(factor)} is {self._gradient(loss)}, this sample's share"

            def slope(term: Term) -> Formula | None:
                return Application(loss).partial(position, term)

        elif loss.op is ops.subtract and len(consumers(loss)) == 1:  # (t − z)², written by hand
            (squared,) = consumers(loss)
            twice = squared.op is ops.multiply and squared.inputs == [loss, loss]
            if squared.grad is None or not (squared.op is ops.square or twice):
                return None
            factor, target = 2 * self.scale * squared.grad, 1 - position
            remark = f"this loss holds {figure(factor)} times the textbook's ½·(…)²"

            def slope(term: Term) -> Formula | None:
                return Form(
                    "-", term(z, z.value), term(loss.operands[target], loss.numbers[target])
                )

        else:
            return None

        def side(digits: int) -> Formula | None:
            if (f := slope(self.write.term(digits))) is None:
                return None
            if math.isclose(factor, 1):
                return self._signed(f)
            return Form("×" if digits else "*", Number(factor, digits or 6), self._signed(f))

        return side, "" if math.isclose(factor, 1) else remark


def _weight_on_each_input(unit: Unit) -> dict[Node, Node]:
    return {x: w for x, w in zip(unit.inputs, unit.weights, strict=True) if isinstance(w, Node)}
