"""The `neurons` view: what goes on the board. Two lines for each unit, and one for each weight."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, cached_property, partial
from itertools import groupby
from typing import Any

from microbp.explain.formulas import (
    DOTS,
    Form,
    Formula,
    Line,
    Number,
    Quantity,
    Word,
    negated,
    note,
)
from microbp.explain.frames import PHASES, Frame, Lazy, Phase
from microbp.explain.nodes import forward_frame, node_frame
from microbp.explain.templates import MAX_TERMS, Term, long_sum, product
from microbp.explain.textbook import Textbook
from microbp.explain.updating import (
    SEE_ALL,
    averaged,
    batch_gradient,
    move_lines,
    new_loss,
    settings,
)
from microbp.explain.writing import ETA, Writer
from microbp.graph import Name, Node, Unit, Update
from microbp.graph.neurons import Addend, addends
from microbp.support.text import counted

# With more than these, the first two and the last are shown.
MAX_UNITS = 6  # of a layer
MAX_WEIGHTS = 7  # of a unit, with its bias
MAX_SAMPLES = 4
MAX_STAGES = 24  # layers, or their turns in time, and named results between them

Maker = Callable[[], Frame]


def _split(items: Sequence[Any], most: float) -> tuple[Sequence[Any], ...]:
    """The first items, those left out, and the last."""
    return (items, (), ()) if len(items) <= most else (items[:2], items[2:-1], items[-1:])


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
    return x.value if isinstance(x, Node) else x


class _Board:
    def __init__(self, write: Writer, update: Update | None, every: bool) -> None:
        self.write, self.graph, self.update, self.every = write, write.graph, update, every
        self.book, self.addends = Textbook(write, own=True), cache(addends)

    def _parts(self, items: Sequence[Any], most: int) -> tuple[Sequence[Any], ...]:
        return _split(items, len(items) if self.every else most)

    # Which frames there are

    @cached_property
    def samples(self) -> list[list[list[Any]]]:
        """For each sample its stages in forward order: a layer's units, or one named result."""
        graph, names = self.graph, self.write.names
        items: list[list[Any]] = [[] for _ in range(graph.samples)]
        for node in reversed(graph.operations[1:]):
            unit = graph.neuron_of.get(node)
            if (node is unit.y) if unit else names.is_meaningful(node):
                items[graph.sample_of.get(node, 0)].append(unit or node)
        if (unit := graph.neuron_of.get(graph.output)) is not None:
            items[0].append(unit)

        def stage(x: Any) -> Any:
            return (x.layer, x.firing) if isinstance(x, Unit) else x

        return [[list(group) for _, group in groupby(xs, stage)] for xs in items]

    @cached_property
    def layers(self) -> list[list[tuple[Unit | None, list[Node]]]]:
        """Each neuron with its weights, layer by layer. Weights of no neuron come last."""
        left = dict.fromkeys(self.graph.weights)
        layers: dict[int, list[tuple[Unit | None, list[Node]]]] = {}
        for unit in sorted(self.graph.neurons, key=lambda unit: (unit.layer, unit.index)):
            if not unit.firing:
                used = dict.fromkeys(x for a in self.addends(unit) for x in a.factors)
                if weights := [w for w in used if left.pop(w, False) is None]:
                    layers.setdefault(unit.layer, []).append((unit, weights))
        return [*layers.values(), *([[(None, list(left))]] if left else [])]

    def _elided(
        self,
        phase: Phase,
        items: Sequence[Any],
        most: int,
        noun: str,
        makers: Callable[[Any], Iterator[Maker]],
    ) -> Iterator[Maker]:
        """The frames of the first and last items, and one that stands for those between."""
        first, gap, last = self._parts(items, most)

        def left_out() -> Frame:
            text = f"⋯ and {counted(len(gap), f'more {noun}')}, in the same way {SEE_ALL}."
            title = counted(len(gap), f"more {noun}")
            return Frame(phase, title, [note(text)], _nodes_in(gap), runs_on=True)

        for item in first:
            yield from makers(item)
        if gap:
            yield left_out
        for item in last:
            yield from makers(item)

    def _through(
        self, phase: Phase, layers: Sequence[Any], frame: Callable[[Any], Frame]
    ) -> Iterator[Maker]:
        def units(layer: Sequence[Any]) -> Iterator[Maker]:
            return self._elided(
                phase, layer, MAX_UNITS, "unit", lambda x: iter([partial(frame, x)])
            )

        return self._elided(phase, layers, MAX_STAGES, "layer", units)

    def makers(self) -> Iterator[Maker]:
        graph, update = self.graph, self.update

        def forward(stages: list[list[Any]]) -> Iterator[Maker]:
            return self._through("forward", stages, self.forward)

        def backward(stages: list[list[Any]]) -> Iterator[Maker]:
            layers = [stage for stage in reversed(stages) if isinstance(stage[0], Unit)]
            return self._through("backward", layers, self.backward)

        yield self.problem
        yield from self._elided("forward", self.samples, MAX_SAMPLES, "sample", forward)
        if graph.output not in graph.neuron_of:
            yield partial(self.forward, graph.output)
        yield from self._elided("backward", self.samples, MAX_SAMPLES, "sample", backward)
        last_first = self.layers[::-1]
        if update is None or graph.samples > 1:
            yield from self._through("backward", last_first, self.gradients)
        if update is not None:
            yield from self._through("update", last_first, self.moves)
            yield partial(new_loss, self.write, update)

    # What each frame says

    def _unit_name(self, unit: Unit, firing: bool = True) -> str:
        name = self.write.names.of_unit("δ", unit)
        text = f"unit {name.sub} of layer {name.sup}" if name.sup else f"unit {name.sub}"
        if firing and self.graph.samples > 1 and unit.s in self.graph.sample_of:
            return f"{text}, sample {self.graph.sample_of[unit.s] + 1:,}"
        return f"{text}, turn {name.copy:,}" if firing and name.copy else text

    def _values(self, leaves: Sequence[Node], most: int) -> list[Formula]:
        first, gap, last = self._parts(leaves, most)
        values: list[Formula] = [self.write.forward(x) for x in (*first, *last)]
        return [*values[:2], DOTS, *values[2:]] if gap else values

    def problem(self) -> Frame:
        graph, write, weights = self.graph, self.write, set(self.graph.weights)
        neurons = [unit for unit in graph.neurons if not unit.firing]
        fixed = {x for unit in neurons for x in unit.parameters}
        data: dict[int, dict[bool, list[Node]]] = {}
        for x in graph.leaves:
            if x not in weights and x not in fixed:
                k = graph.sample_of.get(graph.consumers(x)[0], 0)
                data.setdefault(k, {False: [], True: []})[graph.role(x) == "target"].append(x)

        def listed(rows: Sequence[Any], most: int, row: Callable[[Any], Any]) -> list[Line]:
            first, gap, last = self._parts(rows, most)
            lines = [Line("forward", Form(",", *row(x))) for x in (*first, *last)]
            return [*lines[:2], note("⋯"), *lines[2:]] if gap else lines

        def sample(k: int) -> list[Formula]:
            return [f for xs in data[k].values() for f in self._values(xs, MAX_WEIGHTS)]

        def of_neuron(item: tuple[Unit | None, list[Node]]) -> list[Formula]:
            unit, moved = item
            own = dict.fromkeys([*(unit.parameters if unit else ()), *moved])
            return self._values(list(own), MAX_WEIGHTS)

        lines = listed(sorted(data), MAX_SAMPLES, sample)
        first, gap, last = self._parts(self.layers, MAX_STAGES)
        lines += [line for layer in first for line in listed(layer, MAX_UNITS, of_neuron)]
        lines += [note("⋯")] if gap else []
        lines += [line for layer in last for line in listed(layer, MAX_UNITS, of_neuron)]
        loss = write.sample_loss(0) if self.book.scale > 1 else write.name(graph.output)
        rules = [*write.losses(), write.delta_rule(loss), *settings(self.update)]
        if len(write.losses()) > 1:
            lines.append(Line("forward", Form(",", *rules[:2])))
            rules = rules[2:]
        remark = "each sample has its own δ" if self.book.scale > 1 else ""
        lines.append(Line("rule", Form(",", *rules), remark))
        return Frame("problem", PHASES["problem"], lines + write.warnings, runs_on=True)

    def _sum(self, unit: Unit, term: Term) -> Formula:
        return _signed_sum(
            self.addends(unit), lambda factors: product(*(term(x, _number(x)) for x in factors))
        )

    def _sum_with_index(self, unit: Unit) -> Formula | None:
        """Σ_d w_dq·x_d + b_q, where the names are the textbook's."""
        names, lecture = self.write.names, self.write.lecture
        factors = [*unit.weights, *unit.inputs]
        if unit.s.place is None or len(unit.inputs) < 2:
            return None
        if any(not isinstance(x, Node) or x.label or not names.is_meaningful(x) for x in factors):
            return None
        kinds = {names[x]._replace(sub=names[x].sub.rstrip("0123456789")) for x in unit.inputs}
        if len(kinds) > 1 or unit.s.label:
            return None
        (x,), s = kinds, names[unit.s]
        index = x.sub if lecture else "k"
        if not index.isalpha():
            return None
        w = Name("w", index + s.sub) if lecture else Name("w", s.sub + index, s.sup)
        total = Form("Σ", Word(index), product(Word(w), Word(x._replace(sub=index))))
        return Form("+", total, self.write.name(unit.bias)) if unit.bias else total

    def _result(self, node: Node, side: Callable[[Term], Formula], rule: Formula | None) -> Line:
        write = self.write
        left: list[Formula | None] = [write.name(node), rule or side(write.symbol)]
        about = Quantity("value", node)
        return Line(
            "forward", write.working(left, lambda d: side(write.term(d)), node.value, about)
        )

    def forward(self, item: Unit | Node) -> Frame:
        write = self.write
        if isinstance(item, Node):
            line = self._result(item, partial(write.inlined, item), None)
            return Frame("forward", f"Forward: {write.name(item)}", [line], [item], runs_on=True)
        lines = [self._result(item.s, partial(self._sum, item), self._sum_with_index(item))]
        if item.y is not item.s:
            lines.append(self._result(item.y, partial(write.inlined, item.y), None))
        inside = partial(Lazy, partial(forward_frame, write), self._operations(item))
        title = f"Forward: {self._unit_name(item)}"
        return Frame("forward", title, lines, _nodes_in([item]), inside, runs_on=True)

    def _operations(self, unit: Unit) -> list[Node]:
        """All the nodes that make up the unit, in forward order."""
        found = [unit.y]
        for node in found:  # the list grows as we walk it
            found += [x for x in node.inputs if x.op and x.order >= unit.s.order and x not in found]
        return sorted({*unit.parts, *found}, key=lambda node: node.order)

    def backward(self, unit: Unit) -> Frame:
        lines, steps = self.book.lines(unit, brief=not self.every), self._operations(unit)[::-1]
        inside = partial(Lazy, partial(node_frame, self.write, every=self.every), steps)
        title = f"Backward: {self._unit_name(unit)}"
        return Frame("backward", title, lines, _nodes_in([unit]), inside, runs_on=True)

    @cached_property
    def _uses(self) -> Callable[[Unit], dict[Any, list[Addend]]]:
        @cache
        def of_unit(unit: Unit) -> dict[Any, list[Addend]]:
            uses: dict[Any, list[Addend]] = {}
            for sign, factors in self.addends(unit):
                for i, x in enumerate(factors):
                    uses.setdefault(x, []).append(Addend(sign, (*factors[:i], *factors[i + 1 :])))
            return uses

        return of_unit

    def _by_deltas(self, w: Node) -> Callable[[int], Formula] | None:
        """Σ δ·x over the weight's uses, if only neurons use it; in symbols, given 0 digits."""
        units = [self.graph.neuron_of.get(user) for user in self.graph.consumers(w)]
        if not all(unit and w in self._uses(unit) for unit in units):
            return None
        if self.book.scale > 1 and not all(u and u.s in self.graph.sample_of for u in units):
            return None
        firings = [unit for unit in dict.fromkeys(units) if unit]
        terms = [(sign, (unit, xs)) for unit in firings for sign, xs in self._uses(unit)[w]]

        def term(digits: int, use: tuple[Unit, Sequence[Any]]) -> Formula:
            unit, xs = use
            delta: Formula = self.write.of_unit("δ", unit)
            if digits:
                delta = Number(self.book.delta(unit) or 0.0, digits)
            if not xs:
                return delta
            return self.book.times(delta, self.write.term(digits)(xs[0], _number(xs[0])))

        return lambda digits: _signed_sum(terms, partial(term, digits))

    def _equation_name(self, unit: Unit | None, w: Node) -> str:
        return "" if self.write.lecture or not unit else "BP3" if w is unit.bias else "BP4"

    def _gradient(self, unit: Unit | None, w: Node) -> list[Line]:
        write, deltas = self.write, self._by_deltas(w)

        def side(digits: int) -> Formula | None:
            if deltas is None:
                return None
            total = averaged(write, deltas(digits))
            return negated(total) if write.lecture else total

        name = self._equation_name(unit, w) if deltas else ""
        if self.graph.samples > 1:
            return [batch_gradient(write, w, side(0))._replace(note=name)]
        users = self.graph.consumers(w)
        rule = side(0) or long_sum(len(users), lambda i: write.chain(users[i], w))
        about = Quantity("gradient", w)
        return [
            Line(
                "rule",
                write.working([write.gradient(w), rule], side, w.grad or 0.0, about),
                name,
                w,
            )
        ]

    def _move(self, unit: Unit | None, w: Node) -> list[Line]:
        assert self.update is not None
        write, lr = self.write, self.update.lr
        if self.graph.samples > 1:
            return move_lines(write, w, self.update)
        if (deltas := self._by_deltas(w)) is None:
            return self._gradient(unit, w) + move_lines(write, w, self.update)

        def descent(digits: int) -> Formula:
            if digits:
                return Form(
                    "×", Number(lr if write.lecture else -lr, 17), *_factors(deltas(digits))
                )
            return Form("*", ETA if write.lecture else Form("neg", ETA), *_factors(deltas(0)))

        return move_lines(write, w, self.update, descent)

    def _of_weights(
        self,
        phase: Phase,
        heading: str,
        lines_of: Callable[[Unit | None, Node], list[Line]],
        item: tuple[Unit | None, list[Node]],
    ) -> Frame:
        unit, weights = item
        first, gap, last = self._parts(weights, MAX_WEIGHTS)
        lines = [line for w in first for line in lines_of(unit, w)]
        if gap:
            lines.append(note(f"⋯ and {counted(len(gap), 'more weight')} {SEE_ALL}."))
        lines += [line for w in last for line in lines_of(unit, w)]
        whose = f"the weights of {self._unit_name(unit, False)}" if unit else "the other weights"
        return Frame(phase, f"{heading}: {whose}", lines, weights, runs_on=True)

    def gradients(self, item: tuple[Unit | None, list[Node]]) -> Frame:
        return self._of_weights("backward", "Gradients", self._gradient, item)

    def moves(self, item: tuple[Unit | None, list[Node]]) -> Frame:
        return self._of_weights("update", "Update", self._move, item)


def _factors(f: Formula) -> Sequence[Formula]:
    return f.parts if f.kind in ("*", "×") else [f]


def _nodes_in(items: Sequence[Any]) -> list[Node]:
    """The nodes of units, of named results and of neurons' weights, however they are nested."""
    found: list[Node] = []
    for item in items:
        if isinstance(item, Unit):
            found += dict.fromkeys([item.s, item.y])
        elif isinstance(item, Node):
            found.append(item)
        else:
            found += _nodes_in(item) if isinstance(item, list) else item[1]
    return found


def neurons(write: Writer, update: Update | None, every: bool) -> Sequence[Frame]:
    if not write.graph.neurons:
        raise ValueError(
            "the neurons view needs a network, and this graph has no neuron: no sum of weights "
            "times inputs feeds an activation or a loss. The nodes view suits any graph"
        )
    return Lazy(lambda make: make(), list(_Board(write, update, every).makers()))
