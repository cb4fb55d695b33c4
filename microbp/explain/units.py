"""A unit's frames: its s and y, its e, g′ and δ, and its weights' gradients and moves."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any, NamedTuple

from microbp.explain.formulas import Form, Formula, Line, Number, Quantity, Word, negated, note
from microbp.explain.frames import Frame, Lazy, Phase
from microbp.explain.nodes import forward_frame, node_frame
from microbp.explain.templates import MAX_TERMS, Term, long_sum, product
from microbp.explain.textbook import Textbook
from microbp.explain.updating import SEE_ALL, averaged, batch_gradient, move_lines
from microbp.explain.writing import ETA, Writer
from microbp.graph import Name, Node, Unit, Update
from microbp.graph.neurons import Addend, addends, operations_of
from microbp.support.text import counted

MAX_WEIGHTS = 7  # of a unit, with its bias


class Neuron(NamedTuple):
    unit: Unit | None  # its first firing; None stands for the weights that are in no neuron
    weights: list[Node]


def split(items: Sequence[Any], most: int, every: bool) -> tuple[Sequence[Any], ...]:
    """The first items, those left out, and the last."""
    return (items, (), ()) if every or len(items) <= most else (items[:2], items[2:-1], items[-1:])


def _signed_sum(terms: Sequence[tuple[int, Any]], write: Callable[[Any], Formula]) -> Formula:
    """a + b − c, or its ends if it is long."""

    def term(i: int) -> Formula:
        sign, item = terms[i]
        return write(item) if sign > 0 else negated(write(item))

    if len(terms) > MAX_TERMS or all(sign > 0 for sign, _ in terms[1:]):
        return long_sum(len(terms), term)
    total = term(0)
    for sign, item in terms[1:]:
        total = Form("+" if sign > 0 else "-", total, write(item))
    return total


def _number(x: Any) -> float:
    return float(x.value if isinstance(x, Node) else x)


def _factors(f: Formula) -> Sequence[Formula]:
    return f.parts if f.kind in ("*", "×") else [f]


def _uses(unit: Unit) -> dict[Any, list[Addend]]:
    """For each factor in the unit's sum, what it is multiplied by."""
    uses: dict[Any, list[Addend]] = {}
    for sign, factors in addends(unit):
        for i, x in enumerate(factors):
            uses.setdefault(x, []).append(Addend(sign, (*factors[:i], *factors[i + 1 :])))
    return uses


class UnitFrames:
    def __init__(self, write: Writer, update: Update | None, every: bool) -> None:
        self.write, self.graph, self.update, self.every = write, write.graph, update, every
        self.book, self.uses = Textbook(write, own=True), cache(_uses)

    def _name(self, unit: Unit, firing: bool = True) -> str:
        name = self.write.names.of_unit("δ", unit)
        text = f"unit {name.sub} of layer {name.sup}" if name.sup else f"unit {name.sub}"
        if unit.s.label:  # a script may have one name for the sums of all its units
            text = f"unit {unit.index + 1:,} of layer {unit.layer + 1 + (not self.write.lecture):,}"
        if firing and unit.s in self.graph.sample_of:
            return f"{text}, sample {self.graph.sample_of[unit.s] + 1:,}"
        return f"{text}, use {unit.firing + 1:,}" if firing and unit.firing else text

    # Forward

    def _sum_with_index(self, unit: Unit) -> Formula | None:
        """Σ_d w_dq·x_d + b_q, where the names are the textbook's."""
        names, lecture = self.write.names, self.write.lecture
        if unit.s.place is None or unit.s.label or len(unit.inputs) < 2:
            return None
        factors = [*unit.weights, *unit.inputs]
        if any(not isinstance(x, Node) or x.label or not names.is_meaningful(x) for x in factors):
            return None
        kinds = {names[x]._replace(sub=names[x].sub.rstrip("0123456789")) for x in unit.inputs}
        x, s = kinds.pop(), names[unit.s]
        if kinds or not (index := x.sub if lecture else "k").isalpha():
            return None
        w = Name("w", index + s.sub) if lecture else Name("w", s.sub + index, s.sup)
        total = Form("Σ", Word(index), product(Word(w), Word(x._replace(sub=index))))
        return Form("+", total, self.write.name(unit.bias)) if unit.bias else total

    def _value(
        self, node: Node, side: Callable[[Term], Formula] | None = None, rule: Formula | None = None
    ) -> Line:
        write, of_terms = self.write, side or partial(self.write.inlined, node)
        left: list[Formula | None] = [write.name(node), rule or of_terms(write.symbol)]

        def numbers(digits: int) -> Formula:
            return of_terms(write.term(digits))

        return Line("forward", write.working(left, numbers, node.value, Quantity("value", node)))

    def result(self, node: Node) -> Frame:
        """A named node outside the units, such as the loss."""
        title = f"Forward: {self.write.name(node)}"
        return Frame("forward", title, [self._value(node)], [node], runs_on=True)

    def forward(self, unit: Unit) -> Frame:
        terms, operations = addends(unit), operations_of(unit)

        def weighted_sum(term: Term) -> Formula:
            return _signed_sum(terms, lambda xs: product(*(term(x, _number(x)) for x in xs)))

        lines = [self._value(unit.s, weighted_sum, self._sum_with_index(unit))]
        after = [node for node in operations if node.order > unit.s.order]
        lines += map(self._value, filter(self.write.names.is_meaningful, after))
        inside = partial(Lazy, partial(forward_frame, self.write), operations)
        title, nodes = f"Forward: {self._name(unit)}", list(dict.fromkeys([unit.s, unit.y]))
        return Frame("forward", title, lines, nodes, inside, runs_on=True)

    # Backward

    def backward(self, unit: Unit) -> Frame:
        lines, steps = self.book.lines(unit, brief=not self.every), operations_of(unit)[::-1]
        inside = partial(Lazy, partial(node_frame, self.write, every=self.every), steps)
        title, nodes = f"Backward: {self._name(unit)}", list(dict.fromkeys([unit.s, unit.y]))
        return Frame("backward", title, lines, nodes, inside, runs_on=True)

    def _by_deltas(self, w: Node) -> Callable[[int], Formula] | None:
        """Σ δ·x over the weight's uses, if only neurons use it; in symbols, given 0 digits."""
        graph, firings = self.graph, {}
        for user in graph.consumers(w):
            unit = graph.neuron_of.get(user)
            if unit is None or user.order > unit.s.order or w not in self.uses(unit):
                return None
            firings[unit] = self.uses(unit)[w]
        terms = [(sign, (unit, xs)) for unit, uses in firings.items() for sign, xs in uses]

        def term(digits: int, use: tuple[Unit, Sequence[Any]]) -> Formula:
            unit, xs = use
            delta: Formula = self.write.of_unit("δ", unit)
            if digits:
                delta = Number(self.book.delta(unit) or 0.0, digits)
            if not xs:
                return delta
            return self.book.times(delta, self.write.term(digits)(xs[0], _number(xs[0])))

        return lambda digits: _signed_sum(terms, partial(term, digits))

    def _gradient(self, unit: Unit | None, w: Node) -> list[Line]:
        write, deltas, users = self.write, self._by_deltas(w), self.graph.consumers(w)

        def side(digits: int) -> Formula | None:
            if deltas is None:
                return None
            total = averaged(write, deltas(digits))
            if not write.lecture:
                return total
            first, *rest = _factors(total)
            if isinstance(first, Number):  # the sign goes into δ's number
                return product(Number(-first.value, digits), *rest)
            return negated(total)

        name = "" if write.lecture or not (unit and deltas) else "BP3" if w is unit.bias else "BP4"
        if self.graph.samples > 1:
            return [batch_gradient(write, w, side(0))._replace(note=name)]
        rule = side(0) or long_sum(len(users), lambda i: write.chain(users[i], w))
        found = write.working(
            [write.gradient(w), rule], side, w.grad or 0.0, Quantity("gradient", w)
        )
        return [Line("rule", found, name, w)]

    def _move(self, unit: Unit | None, w: Node) -> list[Line]:
        assert self.update is not None
        write, lr = self.write, self.update.lr
        if self.graph.samples > 1:  # the batch's gradient has had its own line
            return move_lines(write, w, self.update)
        if (deltas := self._by_deltas(w)) is None:
            return self._gradient(unit, w) + move_lines(write, w, self.update)

        def descent(digits: int) -> Formula:
            if digits:
                rate = Number(lr if write.lecture else -lr, 17)
                return Form("×", rate, *_factors(deltas(digits)))
            return Form("*", ETA if write.lecture else Form("neg", ETA), *_factors(deltas(0)))

        return move_lines(write, w, self.update, descent)

    def _of_weights(
        self,
        phase: Phase,
        heading: str,
        lines_of: Callable[[Unit | None, Node], list[Line]],
        neuron: Neuron,
    ) -> Frame:
        unit, weights = neuron
        first, gap, last = split(weights, MAX_WEIGHTS, self.every)
        lines = [line for w in first for line in lines_of(unit, w)]
        if gap:
            lines.append(note(f"⋯ and {counted(len(gap), 'more weight')} {SEE_ALL}."))
        lines += [line for w in last for line in lines_of(unit, w)]
        whose = f"the weights of {self._name(unit, False)}" if unit else "the other weights"
        return Frame(phase, f"{heading}: {whose}", lines, weights, runs_on=True)

    def gradients(self, neuron: Neuron) -> Frame:
        return self._of_weights("backward", "Gradients", self._gradient, neuron)

    def moves(self, neuron: Neuron) -> Frame:
        return self._of_weights("update", "Update", self._move, neuron)
