"""The `matrices` view: a pass through fully connected layers, a layer at a time.

The equations come from the layers' shape, and every entry is a number of the graph. A sample is a
column, whose δ is of its own loss, so a mean's 1/N first appears in the gradients of the weights.
"""

from collections.abc import Callable, Iterator, Sequence

from microbp.explain.algebra.arrays import Arrays, entrywise
from microbp.explain.algebra.expressions import legend
from microbp.explain.algebra.layers import Operand, value_of
from microbp.explain.algebra.network import ALPHA, REST, SAMPLE, SAMPLES, Network, change_in
from microbp.explain.algebra.rules import OUTPUT, SUM, TARGET, WEIGHT
from microbp.explain.algebra.simplify import simplified
from microbp.explain.formulas import (
    Form,
    Formula,
    Line,
    Number,
    Quantity,
    Word,
    call,
    equation,
    joined,
    note,
)
from microbp.explain.frames import Frame, Phase
from microbp.explain.writing import ETA, Writer
from microbp.graph import Name, Node, Unit, Update
from microbp.support.text import listing


def matrices(write: Writer, update: Update | None, every: bool) -> Sequence[Frame]:
    view = _Matrices(Network(write), every)
    layers = range(len(view.net.layers))
    return [
        view.problem(),
        *map(view.given, layers),
        *map(view.forward, layers),
        view.loss(),
        *map(view.delta, reversed(layers)),
        *map(view.gradients, reversed(layers)),
        *(view.updates(update) if update else ()),
    ]


class _Parameters:
    """A layer's weights or its biases, as they stand in a matrix."""

    def __init__(
        self,
        name: Word,
        shape: tuple[int, int],
        at: Callable[[int, int], Operand],
        nodes: list[Node],
    ) -> None:
        self.name, self.shape, self.at, self.nodes = name, shape, at, nodes
        self.gradient: Formula = name  # until the backward pass has named it


class _Matrices:
    def __init__(self, net: Network, every: bool) -> None:
        self.net, self.write, self.graph, self.lecture = net, net.write, net.graph, net.lecture
        self.arrays = Arrays(self.write.digits, every)
        self.arrays.scalar(SAMPLES, net.samples)
        self.sign = self.write.notation.sign * net.loss.scale  # from a node's gradient to e and δ

        layers, inputs = list(enumerate(net.layers)), net.layers[0].inputs
        self.s = [self.of_units(net.sum(l), l, "value", lambda u: u.s.value) for l, _ in layers]
        self.y = {
            l: self.of_units(net.output(l), l, "output", lambda u: u.y.value) for l, _ in layers
        }
        self.y[-1] = self.arrays.matrix(
            net.output(-1), (len(inputs[0]), net.samples), lambda k, i: value_of(inputs[i][k])
        )
        self.deltas = [
            self.of_units(net.word("δ", l), l, "delta", lambda u: self.sign * (u.s.grad or 0.0))
            for l, _ in layers
        ]
        self.t = net.target()
        if targets := net.loss.targets:
            width = len(net.layers[-1].weights)
            self.arrays.matrix(
                self.t, (width, net.samples), lambda j, i: value_of(targets[i * width + j])
            )
        self.w = [self.weights(l) for l, _ in layers]
        self.b = [self.biases(l) for l, _ in layers]

    # The matrices

    def of_units(
        self, name: Formula, l: int, kind: str, number: Callable[[Unit], float]
    ) -> Formula:
        """A number for each unit of a layer, down, and each sample, across."""
        units = self.net.layers[l].units

        def about(j: int, i: int) -> Quantity | None:
            if kind in ("error", "delta") and self.net.loss.mean:
                return None  # it is N times the graph's own
            return (
                Quantity("value", units[i][j].y)
                if kind == "output"
                else Quantity(kind, units[i][j].s)
            )

        shape = len(units[0]), len(units)
        return self.arrays.matrix(name, shape, lambda j, i: number(units[i][j]), about)

    def of_parameters(
        self, name: Formula, p: _Parameters, number: Callable[[Operand], float], kind: str = ""
    ) -> Formula:
        def about(i: int, j: int) -> Quantity | None:
            return Quantity(kind, p.at(i, j)) if kind and isinstance(p.at(i, j), Node) else None

        return self.arrays.matrix(name, p.shape, lambda i, j: number(p.at(i, j)), about)

    def weights(self, l: int) -> _Parameters:
        """The lecture's indices are from, to. Nielsen's are to, from."""
        layer = self.net.layers[l]
        w, shape = layer.weights, (len(layer.weights), len(layer.weights[0]))
        if self.lecture:
            name = self.net.weight(l, letter="W")
            p = _Parameters(name, shape[::-1], lambda k, j: w[j][k], layer.all_weights)
        else:
            p = _Parameters(self.net.weight(l), shape, lambda j, k: w[j][k], layer.all_weights)
        self.of_parameters(p.name, p, value_of)
        return p

    def biases(self, l: int) -> _Parameters:
        layer = self.net.layers[l]
        shape = 1 if layer.shares_bias else len(layer.biases), 1
        p = _Parameters(self.net.bias(l), shape, lambda j, _: layer.biases[j], layer.bias_nodes)
        self.of_parameters(p.name, p, value_of)
        return p

    def ones(self, index: str, n: int) -> Formula:
        return self.arrays.matrix(Word(Name("1", index)), (n, 1), lambda *_: 1.0)

    def of_layer(self, f: Formula, l: int) -> Formula:
        return entrywise(f, {SUM: self.s[l], OUTPUT: self.y[l], TARGET: self.t})

    def frame(self, phase: Phase, title: str, lines: list[Line], l: int) -> Frame:
        nodes = list(dict.fromkeys(x for u in self.net.layers[l].firings for x in (u.s, u.y)))
        return Frame(phase, title, lines + legend(lines, {x.op for x in nodes}), nodes)

    # The frames

    def problem(self) -> Frame:
        net, stated = self.net, self.arrays.stated
        batch = f" Each of its N = {net.samples:,} samples is a column." if net.samples > 1 else ""
        w, row, column = ("W", "from", "to") if self.lecture else ("w", "to", "from")
        lines = [
            note(f"A {net.shape} network.{batch}"),
            note(
                f"A row of {w} holds the weights {row} one unit, and a column those {column} one."
            ),
            note("⊙ multiplies entry by entry, and ᵀ transposes."),
            stated([self.y[-1], self.t] if net.loss.targets else [self.y[-1]]),
        ]
        rules = filter(None, [*net.activations, net.loss.rule])
        lines += self.write.given({x for rule in rules for x in rule.constants}, 8)
        return Frame("problem", "The matrix form", [*lines, *net.cautions(), *self.write.cautions])

    def given(self, l: int) -> Frame:
        layer, w, b = self.net.layers[l], self.w[l], self.b[l]
        lines = [self.arrays.stated([w.name, b.name] if layer.has_bias else [w.name])]
        return Frame("problem", f"{self.net.title(l)}: the weights", lines, w.nodes + b.nodes)

    def forward(self, l: int) -> Frame:
        net, layer, g = self.net, self.net.layers[l], self.net.activations[l]
        w, b = self.w[l].name, self.b[l].name
        rule: Formula = Form("@", Form("T", w) if self.lecture else w, self.y[l - 1])
        remark = ""
        if layer.has_bias:
            rule = Form("+", rule, b)
            if layer.shares_bias or net.samples > 1:
                remark = f"{b} is added to each {'entry' if layer.shares_bias else 'column'}"
        lines = [self.arrays.worked("forward", self.s[l], rule, remark)]
        if not (layer.is_linear and l == net.last):
            rule = self.of_layer(g.value, l) if g else call("g", self.s[l])
            remark = "" if g else "each unit by its own g"
            lines.append(self.arrays.worked("forward", self.y[l], rule, remark))
        return self.frame("forward", f"{net.title(l)}: forward", lines, l)

    def loss(self) -> Frame:
        net, output, digits = self.net, self.graph.output, self.write.digits
        rule, lines = None, []
        if net.loss.rule:
            rule = net.of_unit(net.loss.rule.value, net.last, sample=net.samples > 1)
            rule = net.total(net.averaged(Form("Σ", SAMPLE, rule)) if net.samples > 1 else rule)
        if rule and net.loss.has_rest:
            lines.append(Line("forward", equation(REST, Number(net.loss.rest, digits))))
        value = Number(output.value, digits, asked=True, about=Quantity("value", output))
        lines.append(Line("derivation", equation(net.J, rule, value)))
        return Frame("forward", "The loss", lines, [output])

    def delta(self, l: int) -> Frame:
        net, worked, delta = self.net, self.arrays.worked, self.deltas[l]
        rule, remark = self.from_loss() if l == net.last else (self.from_above(l), "")
        if self.lecture:
            name: Formula = net.word("e", l)
        else:
            name = rule if rule and l < net.last else self.nabla()
        if net.layers[l].is_linear:  # its slope is 1, so δ is the error itself
            left = [] if l < net.last else [net.signed(self.nabla())]
            lines = [worked("rule", delta, rule, remark or "a linear layer", left)]
        else:
            # BP2's product goes by its own formula, so it needs a name that is another object.
            name = Form(name.kind, *name.parts) if name is rule else name
            error = self.of_units(name, l, "error", lambda u: self.sign * (u.y.grad or 0.0))
            slope = self.of_units(net.slope(l), l, "slope", self.graph.activation_slope)
            g = net.activations[l]
            left = [net.signed(self.nabla())] if self.lecture and l == net.last else []
            lines = [
                worked("rule", error, rule, remark, left),
                worked("rule", slope, g and self.of_layer(g.slope, l)),
                worked("rule", delta, Form("⊙", error, slope)),
            ]
        if l == net.last and net.samples > 1 and net.loss.separate:
            ending = ", so it has no 1/N" if net.loss.mean else ""
            lines.append(note(f"Each column is of its own sample's loss{ending}."))
        title = net.title(l) if self.lecture else f"BP{1 if l == net.last else 2}, layer {l + 2}"
        return self.frame("backward", f"{title}: {delta}", lines, l)

    def nabla(self) -> Formula:
        return Form("∇", Word(self.net.output(self.net.last).name.base), self.net.J)

    def from_loss(self) -> tuple[Formula | None, str]:
        net, rule = self.net, self.net.loss.rule
        if rule is None or any(part.kind == "Σ" for part in rule.slope.walk()):
            return None, "from the loss's own operations"
        return self.of_layer(simplified(net.signed(rule.slope)), net.last), net.loss.remark

    def from_above(self, l: int) -> Formula:
        w = self.w[l + 1].name
        return Form("@", w if self.lecture else Form("T", w), self.deltas[l + 1])

    def gradients(self, l: int) -> Frame:
        net, layer, delta, y = self.net, self.net.layers[l], self.deltas[l], self.y[l - 1]
        w, b = self.w[l], self.b[l]
        down, across = (y, delta) if self.lecture else (delta, y)
        lines = [self.gradient(w, Form("@", down, Form("T", across)), "BP4")]
        if b.nodes and all(isinstance(bias, Node) for bias in layer.biases):
            factors = [delta, self.ones(str(SAMPLES), net.samples)] if net.samples > 1 else [delta]
            if layer.shares_bias:
                factors.insert(0, Form("T", self.ones("", len(layer.biases))))
            lines.insert(
                len(lines) if self.lecture else 0, self.gradient(b, joined("@", factors), "BP3")
            )
        elif b.nodes:
            lines.append(self.gradient(b, None, "BP3"))
        if net.samples > 1:
            mean = ", and 1/N makes that their mean" if net.loss.mean else ""
            lines.append(note(f"The product adds up the samples{mean}."))
        title = net.title(l) if self.lecture else f"{'BP3 and ' * bool(b.nodes)}BP4, layer {l + 2}"
        return Frame("backward", f"{title}: the gradients", lines, w.nodes + b.nodes)

    def gradient(self, p: _Parameters, product: Formula | None, name: str) -> Line:
        net = self.net
        p.gradient = self.of_parameters(Form("d", net.J, p.name), p, _gradient, "gradient")
        if product is None:
            return self.arrays.worked("rule", p.gradient, None, "0 for a unit without a bias")
        rule, remark = net.signed(net.averaged(product)), "" if self.lecture else name
        if not net.loss.penalised.isdisjoint(p.nodes):
            penalty = net.loss.penalty(p.nodes)
            if penalty and not penalty.constants:
                direct = entrywise(penalty.slope, {WEIGHT: p.name})
            else:
                direct = self.of_parameters(Form("d", REST, p.name), p, net.loss.direct)
            rule = Form("+", rule, direct)
        return self.arrays.worked("rule", p.gradient, rule, remark)

    def updates(self, update: Update) -> Iterator[Frame]:
        self.arrays.scalar(ETA, update.lr)
        self.arrays.scalar(ALPHA, getattr(update, "momentum", 0.0))
        for l in reversed(range(len(self.net.layers))):
            for what, p in (("weights", self.w[l]), ("biases", self.b[l])):
                if moved := self.net.moved(p.nodes):
                    title = f"{self.net.title(l)}: the new {what}"
                    yield Frame("update", title, self.update(p, update), moved)
        yield self.result(update)

    def update(self, p: _Parameters, update: Update) -> list[Line]:
        worked, gradient, lines = self.arrays.worked, p.gradient, []
        if len(self.net.moved(p.nodes)) < p.shape[0] * p.shape[1]:
            mask = self.of_parameters(Word("M"), p, lambda w: float(w in update.weights))
            lines.append(self.arrays.stated([mask], "1 where the update moves an entry"))
            gradient = Form("⊙", mask, gradient)

        def new_value(w: Operand) -> float:
            return update.weights.get(w, value_of(w))

        def change(w: Operand) -> float:
            return new_value(w) - value_of(w)

        new = self.of_parameters(Word(p.name.name), p, new_value, "new")
        step: Formula = Form("*", ETA, gradient)
        if not (self.lecture or getattr(update, "momentum", 0.0)):
            return [*lines, worked("rule", new, Form("-", p.name, step), sign="←")]
        step = Form("neg", step)
        if getattr(update, "momentum", 0.0):
            last = call("last", change_in(p.name))
            self.of_parameters(last, p, lambda w: update.previous.get(w, 0.0))
            step = Form("+", step, Form("*", ALPHA, last))
        moved = self.of_parameters(change_in(p.name), p, change, "change")
        return [
            *lines,
            worked("rule", moved, step),
            worked("rule", new, Form("+", p.name, moved), sign="←"),
        ]

    def result(self, update: Update) -> Frame:
        net, output, digits = self.net, self.graph.output, self.write.digits
        if update.values is None:
            lines = [note(f"{net.J} after the update is not known: {update.why_unknown}.")]
        else:
            was = f"it was {Number(output.value, digits)}"
            lines = [Line("forward", equation(net.J, Number(update.values[output], digits)), was)]
        if fixed := [p.name for p in (*self.w, *self.b) if p.nodes and not net.moved(p.nodes)]:
            lines.append(note(f"The update leaves {listing(fixed)} alone."))
        return Frame("update", "After the update", lines, [output])


def _gradient(x: Operand) -> float:
    return x.grad or 0.0 if isinstance(x, Node) else 0.0
