"""The `matrices` view: a pass through fully connected layers, a layer at a time.

The equations come from the layers' shape, and every entry is a number of the graph. A sample is a
column, whose δ is of its own loss, so a mean's 1/N first appears in the gradients of the weights.
"""

from collections.abc import Iterator, Sequence

from microbp.explain.algebra.arrays import entrywise
from microbp.explain.algebra.layers import Operand, value_of
from microbp.explain.algebra.network import (
    REST,
    SAMPLE,
    SAMPLES,
    Network,
    change_in,
    last_change_in,
    of_sample,
)
from microbp.explain.algebra.paging import paged
from microbp.explain.algebra.pass_matrices import Parameters, PassMatrices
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
from microbp.explain.updating import new_loss, settings
from microbp.explain.writing import ALPHA, ETA, Writer
from microbp.graph import Node, Update
from microbp.support.text import listing

MAX_TALL = 3  # layers whose weights share a frame
MAX_SMALL = 9  # entries of a batch's δ that is found within one frame


def matrices(write: Writer, update: Update | None, every: bool) -> Sequence[Frame]:
    view = _Frames(Network(write), every)
    layers = range(len(view.net.layers))
    return [
        view.problem(update),
        *(view.given(layers[start : start + MAX_TALL]) for start in layers[::MAX_TALL]),
        *map(view.forward, layers),
        view.loss(),
        *(frame for l in reversed(layers) for frame in view.delta(l)),
        *map(view.gradients, reversed(layers)),
        *(view.updates(update) if update else ()),
        *([new_loss(write, update)._replace(runs_on=False)] if update else ()),
    ]


class _Frames:
    def __init__(self, net: Network, every: bool) -> None:
        self.net, self.write, self.lecture = net, net.write, net.lecture
        self.m = PassMatrices(net, every)
        self.gradient_of: dict[Word, Formula] = {}

    def of_layer(self, f: Formula, l: int) -> Formula:
        return entrywise(f, {SUM: self.m.s[l], OUTPUT: self.m.y[l], TARGET: self.m.t})

    def frame(self, phase: Phase, title: str, lines: list[Line], l: int) -> Frame:
        nodes = self.net.layers[l].nodes
        (frame,) = paged(phase, title, lines, nodes, {x.op for x in nodes})
        return frame

    # The problem and the forward pass

    def problem(self, update: Update | None) -> Frame:
        net, m = self.net, self.m
        batch = f" Each of its N = {net.samples:,} samples is a column." if net.samples > 1 else ""
        w, row, column = ("W", "from", "to") if self.lecture else ("w", "to", "from")
        lines = [
            note(f"A {net.shape} network.{batch}"),
            note(
                f"A row of {w} holds the weights {row} one unit, and a column those {column} one."
            ),
            note("⊙ multiplies entry by entry, and ᵀ transposes."),
            m.stated([m.y[-1], m.t] if net.loss.targets else [m.y[-1]]),
        ]
        constants = {
            x for f in filter(None, [*net.activations, net.loss.rule]) for x in f.constants
        }
        lines += self.write.given(constants, len(constants))
        lines += [Line("forward", Form(",", *settings(update)))] if update else []
        return Frame("problem", "The matrix form", [*lines, *net.cautions(), *self.write.cautions])

    def given(self, layers: range) -> Frame:
        lines, nodes = [], []
        for l in layers:
            w, b = self.m.w[l], self.m.b[l]
            lines.append(
                self.m.stated([w.name, b.name] if self.net.layers[l].has_bias else [w.name])
            )
            nodes += w.nodes + b.nodes
        return Frame("problem", "The weights", lines, nodes)

    def forward(self, l: int) -> Frame:
        net, m, layer, g = self.net, self.m, self.net.layers[l], self.net.activations[l]
        w, b, remark = m.w[l].name, m.b[l].name, ""
        rule: Formula = Form("@", Form("T", w) if self.lecture else w, m.y[l - 1])
        if layer.has_bias:
            rule = Form("+", rule, b)
            if layer.shares_bias or net.samples > 1:
                remark = f"the bias is added to each {'entry' if layer.shares_bias else 'column'}"
        lines = [m.worked(m.s[l], rule, remark, kind="forward")]
        if not (layer.is_linear and l == net.last):
            rule = self.of_layer(g.value, l) if g else call("g", m.s[l])
            lines.append(m.worked(m.y[l], rule, "" if g else "each unit's own g", kind="forward"))
        return self.frame("forward", f"{net.title(l)}: forward", lines, l)

    def loss(self) -> Frame:
        net, output, digits = self.net, self.net.graph.output, self.write.digits
        rule, lines = None, []
        if net.loss.rule:
            rule = net.of_unit(net.loss.rule.value, net.last, sample=net.samples > 1)
            rule = net.total(net.averaged(Form("Σ", SAMPLE, rule)) if net.samples > 1 else rule)
            if net.loss.has_rest:
                lines.append(Line("forward", equation(REST, Number(net.loss.rest, digits))))
        value = Number(output.value, digits, asked=True, about=Quantity("value", output))
        lines.append(Line("derivation", equation(net.J, rule, value)))
        return Frame("forward", "The loss", lines, [output])

    # The backward pass

    def delta(self, l: int) -> Iterator[Frame]:
        """BP1 or BP2: the error, the slope, and their product."""
        net, m, g, is_last = self.net, self.m, self.net.activations[l], l == self.net.last
        rule, remark = self.from_loss() if is_last else (self.from_above(l), "")
        defined = [net.signed(self.nabla())] if is_last else []
        if net.layers[l].is_linear:  # its slope is 1, so δ is the error itself
            lines = [m.worked(m.delta[l], rule, remark or "a linear layer", defined)]
        else:
            if self.lecture:
                error = m.error(net.word("e", l), l)
            else:  # Nielsen has no letter for it
                error = m.error(self.nabla() if is_last else self.from_above(l), l)
            slope = m.slope(l)
            lines = [
                m.worked(error, rule, remark, defined),
                m.worked(slope, g and self.of_layer(g.slope, l)),
                m.worked(m.delta[l], Form("⊙", error, slope)),
            ]
        first, rest = lines[:1], lines[1:]
        if is_last and net.samples > 1 and net.loss.separate:
            ending = ", so it has no 1/N" if net.loss.mean else ""
            first.append(note(f"Column {SAMPLE} is of sample {SAMPLE}'s own loss{ending}."))
        title = net.title(l) if self.lecture else f"BP{1 if is_last else 2}, layer {l + 2}"
        if rest and net.samples > 1 and len(net.layers[l].firings) > MAX_SMALL:
            yield self.frame("backward", f"{title}: the error", first, l)._replace(nodes=())
            first = []
        yield self.frame("backward", f"{title}: δ", first + rest, l)

    def nabla(self) -> Formula:
        net = self.net
        J = of_sample(net.J) if net.samples > 1 and net.loss.separate else net.J
        return Form("∇", Word(net.output(net.last).name.base), J)

    def from_loss(self) -> tuple[Formula | None, str]:
        net, rule = self.net, self.net.loss.rule
        if rule is None or any(part.kind == "Σ" for part in rule.slope.walk()):
            return None, "the symbols view derives it"
        return self.of_layer(simplified(net.signed(rule.slope)), net.last), net.loss.remark

    def from_above(self, l: int) -> Formula:
        w = self.m.w[l + 1].name
        return Form("@", w if self.lecture else Form("T", w), self.m.delta[l + 1])

    def gradients(self, l: int) -> Frame:
        """BP3 and BP4. A product with a column of ones adds up."""
        net, m, layer = self.net, self.m, self.net.layers[l]
        down, across = (m.y[l - 1], m.delta[l]) if self.lecture else (m.delta[l], m.y[l - 1])
        lines = self.gradient(m.w[l], Form("@", down, Form("T", across)), "BP4")
        if layer.bias_nodes:
            factors = [m.delta[l]]
            if net.samples > 1:
                factors.append(m.ones(str(SAMPLES), net.samples))
            if layer.shares_bias:
                factors.insert(0, Form("T", m.ones("", len(layer.biases))))
            complete = all(isinstance(bias, Node) for bias in layer.biases)
            of_biases = self.gradient(m.b[l], joined("@", factors) if complete else None, "BP3")
            lines = lines + of_biases if self.lecture else of_biases + lines
        if net.samples > 1:
            mean = ", and 1/N makes that their mean" if net.loss.mean else ""
            lines.append(note(f"The product adds up the samples{mean}."))
        equations = "BP3 and BP4" if layer.bias_nodes else "BP4"
        title = net.title(l) if self.lecture else f"{equations}, layer {l + 2}"
        return Frame("backward", f"{title}: the gradients", lines, m.w[l].nodes + m.b[l].nodes)

    def gradient(self, p: Parameters, product: Formula | None, name: str) -> list[Line]:
        net, m, lines = self.net, self.m, []
        gradient = m.of_parameters(Form("d", net.J, p.name), p, _gradient, "gradient")
        self.gradient_of[p.name] = gradient
        if product is None:
            return [m.worked(gradient, None, "0 for a unit without a bias")]
        rule = net.signed(net.averaged(product))
        if not net.loss.penalised.isdisjoint(p.nodes):
            penalty = net.loss.penalty(p.nodes)
            if penalty and not penalty.constants:
                direct = entrywise(penalty.slope, {WEIGHT: p.name})
            else:
                direct = m.of_parameters(Form("d", REST, p.name), p, net.loss.direct)
                lines.append(m.stated([direct]))
            rule = Form("+", rule, direct)
        return [*lines, m.worked(gradient, rule, "" if self.lecture else name)]

    # The update

    def updates(self, update: Update) -> Iterator[Frame]:
        net, m = self.net, self.m
        m.scalar(ETA, update.lr)
        m.scalar(ALPHA, update.momentum)
        fixed = [p.name for p in m.w + m.b if p.nodes and not net.moved(p.nodes)]
        notes = [note(f"The update leaves {listing(fixed)} alone.")] if fixed else []
        for l in reversed(range(len(net.layers))):
            for what, p in (("weights", m.w[l]), ("biases", m.b[l])):
                if moved := net.moved(p.nodes):
                    lines, notes = self.update(p, update) + notes, []
                    yield Frame("update", f"{net.title(l)}: the new {what}", lines, moved)

    def update(self, p: Parameters, update: Update) -> list[Line]:
        m, gradient, lines = self.m, self.gradient_of[p.name], []
        if len(self.net.moved(p.nodes)) < p.shape[0] * p.shape[1]:
            moves = Word(p.name.name._replace(base="M" if p.name.name.base != "b" else "m"))
            m.of_parameters(moves, p, lambda w: float(w in update.weights))
            lines.append(m.stated([moves], "1 where the update moves an entry"))
            gradient = Form("⊙", moves, gradient)

        def change(w: Operand) -> float:
            return update.move(w) if w in update.weights else 0.0

        new = m.of_parameters(
            Word(p.name.name), p, lambda w: update.weights.get(w, value_of(w)), "new"
        )
        step: Formula = Form("*", ETA, gradient)
        carried = update.momentum and update.previous
        if not (self.lecture or carried):
            return [*lines, m.assigned(new, Form("-", p.name, step))]
        step = Form("neg", step)
        if carried:
            last = m.of_parameters(last_change_in(p.name), p, lambda w: update.previous.get(w, 0.0))
            step = Form("+", step, Form("*", ALPHA, last))
        moved = m.of_parameters(change_in(p.name), p, change, "change")
        lines.append(m.worked(moved, step, kind="update"))
        return [*lines, m.assigned(new, Form("+", p.name, moved))]


def _gradient(x: Operand) -> float:
    return (x.grad or 0.0) if isinstance(x, Node) else 0.0
