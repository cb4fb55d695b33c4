"""A neuron's steps as the texts write them: e, g′ and δ in the lecture, BP1 to BP4 in Nielsen.

These lines only rename numbers of the graph. A formula is shown where those numbers bear it out.
"""

from collections.abc import Callable
from functools import cache, partial

from microbp import ops
from microbp.explain.formulas import Form, Formula, Line, Number, call, negated, note
from microbp.explain.templates import Application, Term, long_sum, product, tidy
from microbp.explain.writing import Writer
from microbp.graph import Node, Unit, is_loss
from microbp.support.text import figure

# Writes one side of an equation: in symbols given 0, or else in numbers of so many digits.
Side = Callable[[int], Formula | None]


class Textbook:
    def __init__(self, writer: Writer) -> None:
        self.write, self.graph, self.lecture = writer, writer.graph, writer.lecture
        self._weight_on = cache(_weight_on_each_input)

    def _signed(self, f: Formula) -> Formula:
        """−f in the lecture, whose e and δ point downhill."""
        return negated(f) if self.lecture else tidy(f)

    def delta(self, unit: Unit) -> float | None:
        return self.graph.delta(unit, self.write.notation.name)

    def error(self, unit: Unit) -> float | None:
        """e = −∂J/∂y, or ∂C/∂a."""
        return None if unit.y.grad is None else self.write.notation.sign * unit.y.grad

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

    def weight_rule(self, upstream: Formula, local: Formula) -> tuple[Formula, str]:
        """∂J/∂w = −δ·y, with the name of that equation in Nielsen's text."""
        if str(local) in ("1", "−1"):
            return negated(upstream) if local.signed else upstream, "" if self.lecture else "BP3"
        return (product(upstream, local), "") if self.lecture else (product(local, upstream), "BP4")

    def lines(self, unit: Unit) -> list[Line]:
        """The way to δ, once the gradient of the unit's output is complete."""
        write = self.write
        if (e := self.error(unit)) is None:
            return []
        side, remark = self._from_layer(unit, e) or self._from_loss(unit) or (lambda _: None, "")
        error: Formula = write.of_unit("e", unit) if self.lecture else write.gradient(unit.y)
        symbols = side(0) or (negated(write.gradient(unit.y)) if self.lecture else None)
        lines = [Line("rule", write.working([error, symbols], side, e), remark)]

        slope = self.graph.activation_slope(unit)
        g_prime = write.of_unit("g′", unit) if self.lecture else call("σ′", write.name(unit.s))
        if unit.y is unit.s:
            lines.append(Line("rule", Form("=", g_prime, Number(1)), "a linear unit"))
        else:
            side_of_slope = partial(self._slope, unit)
            symbols = side_of_slope(0) or Form("d", write.name(unit.y), write.name(unit.s))
            lines.append(Line("rule", write.working([g_prime, symbols], side_of_slope, slope)))

        if (delta := self.delta(unit)) is None:
            return [*lines, note(f"The gate is closed, so {write.of_unit('δ', unit)} counts as 0.")]
        if not self.lecture and not unit.is_output:
            error = side(0) or error
        rule = write.working(
            [write.of_unit("δ", unit), product(error, g_prime)],
            lambda digits: product(Number(e, digits), Number(slope, digits)),
            delta,
        )
        name = "" if self.lecture else "BP1" if unit.is_output else "BP2"
        return [*lines, Line("rule", rule, name)]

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
            return product(delta, weight) if self.lecture else product(weight, delta)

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
            factor = loss.grad
            remark = f"{figure(factor)} is {self.write.gradient(loss)}, this sample's share"

            def slope(term: Term) -> Formula | None:
                return Application(loss).partial(position, term)

        elif loss.op is ops.subtract and len(consumers(loss)) == 1:  # (t − z)², written by hand
            (squared,) = consumers(loss)
            twice = squared.op is ops.multiply and squared.inputs == [loss, loss]
            if squared.grad is None or not (squared.op is ops.square or twice):
                return None
            factor, target = 2 * squared.grad, 1 - position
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
            if factor == 1:
                return self._signed(f)
            return Form("×" if digits else "*", Number(factor, digits or 6), self._signed(f))

        return side, "" if factor == 1 else remark


def _weight_on_each_input(unit: Unit) -> dict[Node, Node]:
    return {x: w for x, w in zip(unit.inputs, unit.weights, strict=True) if isinstance(w, Node)}
