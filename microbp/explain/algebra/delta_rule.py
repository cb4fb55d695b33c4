"""The δ rule for any one unit of each layer, derived as the lecture and Nielsen derive it."""

from itertools import pairwise
from typing import NamedTuple

from microbp.explain.algebra.network import (
    REST,
    SAMPLE,
    Network,
    change_in,
    last_change_in,
    of_sample,
)
from microbp.explain.algebra.paging import paged
from microbp.explain.algebra.rules import WEIGHT
from microbp.explain.algebra.simplify import simplified, substituted
from microbp.explain.formulas import Form, Formula, Line, Word, call, equation, joined, note
from microbp.explain.frames import PHASES, Frame
from microbp.explain.writing import ALPHA, ETA
from microbp.graph import Name, Node
from microbp.support.text import listing

_W = Word("w")
MOVE = Line("derivation", Form("←", _W, Form("+", _W, change_in(_W))), "for each of them")


class _Parameter(NamedTuple):
    """Any one weight of a layer, or bias. One sample's gradient is ±Σ of the factors' product."""

    word: Word
    nodes: list[Node]
    factors: list[Word]
    over: Word | None  # the units that share it
    equation: str  # its name in Nielsen


def _line(*sides: Formula | None, remark: str = "") -> Line:
    return Line("derivation", equation(*sides), remark)


class DeltaRule:
    """In Nielsen's notation j is the layer's own unit, and k one of the layer before or after."""

    def __init__(self, net: Network) -> None:
        self.net, self.lecture = net, net.lecture
        self.J = net.J  # one sample's loss, without any penalty
        if net.samples > 1:
            self.J = of_sample(net.J)
        elif net.loss.has_rest:
            self.J = Word(Name(str(net.J), "0"))
        self.ops = {unit.y.op for layer in net.layers for unit in layer.firings}
        self.backwards = range(net.last, -1, -1)

    def d(self, x: Formula) -> Formula:
        return Form("d", self.J, x)

    def chain(self, l: int, nielsens: str = "j") -> list[Formula]:
        """A unit's sum, and its output unless that is the same."""
        s, y = self.net.sum(l, nielsens), self.net.output(l, nielsens)
        return [s] if str(s) == str(y) else [s, y]

    def problem(self) -> list[Frame]:
        net = self.net
        path = [x for l in range(net.last + 1) for x in self.chain(l, "")]
        lines = [Line("derivation", Form("→", net.weight(0), *path, self.J))]
        for l, (layer, g) in enumerate(zip(net.layers, net.activations, strict=True)):
            term = Form("*", net.weight(l, "jk"), net.output(l - 1, "k"))
            s: Formula = Form("Σ", Word(net.index(l - 1, "k")), term)
            lines.append(
                _line(net.sum(l, "j"), Form("+", s, net.bias(l, "j")) if layer.has_bias else s)
            )
            if len(self.chain(l)) > 1:
                y = net.of_unit(g.value, l) if g else call("g", net.sum(l, "j"))
                lines.append(
                    _line(net.output(l, "j"), y, remark="" if g else "each unit by its own g")
                )
        if net.loss.rule:
            remark = f"the loss of sample {SAMPLE}" if net.samples > 1 else ""
            lines.append(_line(self.J, net.of_unit(net.loss.rule.value, net.last), remark=remark))
        elif net.samples > 1:
            own = f"the loss of sample {SAMPLE}"
            whole = f"{net.J} as it varies with sample {SAMPLE} alone"
            lines.append(note(f"{self.J} is {own if net.loss.separate else whole}."))
        closing = [note(self.letters()), *net.cautions()]
        return paged("problem", f"A {net.shape} network", lines, (), self.ops, closing)

    def letters(self) -> str:
        net = self.net
        if not self.lecture:
            return "Layer 1 is the input. A weight with the indices jk leads from unit k to unit j."
        hidden = [net.index(l) for l in range(net.last)]
        middle = f"{listing(hidden)} the hidden units, " if hidden else ""
        return f"d counts the inputs, {middle}and p the outputs."

    def error(self, l: int) -> Formula | None:
        """The lecture's e, or ∂C/∂a."""
        net = self.net
        if l == net.last:
            return net.loss.rule and net.of_unit(simplified(net.signed(net.loss.rule.slope)), l)
        delta, w = net.word("δ", l + 1, "k"), net.weight(l + 1, "kj")
        term = Form("*", delta, w) if self.lecture else Form("*", w, delta)
        return Form("Σ", Word(net.index(l + 1, "k")), term)

    def by_chain(self, l: int) -> list[Frame]:
        """∂J/∂w as a product of local derivatives, and each of those."""
        net, g, w = self.net, self.net.activations[l], self.net.weight(l, "jk")
        path, y = [w, *self.chain(l)], net.output(l, "j")
        links = [Form("d", after, before) for before, after in pairwise(path)][::-1]
        if l == net.last:
            arrows = Line("derivation", Form("→", *path, self.J))
            rule = net.loss.rule
            slope = rule and net.of_unit(rule.slope, l)
            first = (
                _line(self.d(y), slope, remark=net.loss.remark)
                if slope
                else note("The first factor comes from the loss's own operations.")
            )
        else:
            above, index = net.sum(l + 1, "k"), Word(net.index(l + 1, "k"))
            arrows = Line(
                "derivation",
                Form("→", *path, above, self.J),
                f"unit {net.index(l)} feeds every unit {index}",
            )
            term = Form("×", self.d(above), Form("d", above, y))
            error = self.error(l)
            first = _line(self.d(y), Form("Σ", index, term), error and net.signed(error))
        lines = [arrows, _line(self.d(w), Form("×", self.d(y), *links)), first]
        if len(links) > 1:
            name = None if net.layers[l].is_linear else net.slope(l, "j")
            lines.append(_line(links[0], name, g and net.of_unit(g.slope, l)))
        lines.append(_line(links[-1], net.output(l - 1, "k")))
        return paged(
            "backward", f"{net.title(l)}: the chain rule", lines, net.layers[l].nodes, self.ops
        )

    def by_delta(self, l: int) -> list[Frame]:
        """The same, with δ for what all of a unit's weights have in common."""
        net, g, y = self.net, self.net.activations[l], self.net.output(l, "j")
        delta, error, lines = net.word("δ", l, "j"), self.error(l), []
        sides: list[Formula | None] = [delta, net.signed(self.d(net.sum(l, "j")))]
        if net.layers[l].is_linear:
            sides.append(error)
        else:
            slope = net.slope(l, "j")
            if self.lecture:
                lines.append(_line(net.word("e", l), net.signed(self.d(y)), error))
            sides.append(Form("*", net.word("e", l) if self.lecture else self.d(y), slope))
            if l < net.last and error:
                sides.append(
                    Form("*", error, net.of_unit(g.slope, l) if g and self.lecture else slope)
                )
            elif g and net.loss.rule:
                whole = net.signed(Form("*", net.loss.rule.slope, g.slope))
                sides.append(net.of_unit(simplified(whole), l))
        lines.append(
            _line(*sides, remark="" if self.lecture else "BP1" if l == net.last else "BP2")
        )
        parameters = self.parameters(l)
        for p in parameters:
            remark = "" if self.lecture else p.equation
            lines.append(_line(self.d(p.word), net.signed(_product(p)), remark=remark))
        nodes = [x for p in parameters for x in p.nodes]
        return paged("backward", f"{net.title(l)}: the δ rule", lines, nodes, self.ops)

    def parameters(self, l: int) -> list[_Parameter]:
        net, layer = self.net, self.net.layers[l]
        delta, y = net.word("δ", l, "j"), net.output(l - 1, "k")
        factors = [delta, y] if self.lecture else [y, delta]
        found = [_Parameter(net.weight(l, "jk"), layer.all_weights, factors, None, "BP4")]
        if layer.bias_nodes:
            over = Word(net.index(l)) if layer.shares_bias else None
            found.append(_Parameter(net.bias(l, "j"), layer.bias_nodes, [delta], over, "BP3"))
        return found if self.lecture else found[::-1]

    def whole(self) -> list[Frame]:
        """From one sample's loss to all of J."""
        net, batch = self.net, self.net.samples > 1
        if self.J is net.J:
            return []

        def over_samples(f: Formula) -> Formula:
            return net.averaged(Form("Σ", SAMPLE, f)) if batch else f

        lines = [_line(net.J, net.total(over_samples(self.J)))] if net.loss.separate else []
        for l in self.backwards:
            for p in self.parameters(l):
                marked = p._replace(factors=list(map(of_sample, p.factors))) if batch else p
                chain = [over_samples(self.d(p.word))]
                result = [net.signed(over_samples(_product(marked)))]
                if not net.loss.penalised.isdisjoint(p.nodes):
                    penalty = net.loss.penalty(p.nodes)
                    chain.append(Form("d", REST, p.word))
                    result.append(
                        substituted(penalty.slope, {WEIGHT: p.word}) if penalty else chain[-1]
                    )
                lines.append(
                    _line(Form("d", net.J, p.word), joined("+", chain), joined("+", result))
                )
        title = "The whole loss"
        if batch:
            title = f"The {'mean' if net.loss.mean else 'sum'} over the N samples"
        return paged("backward", title, lines)

    def update(self, momentum: bool) -> list[Frame]:
        net, lines, fixed, nodes = self.net, [], [], []
        for l in self.backwards:
            for p in self.parameters(l):
                nodes += (moved := net.moved(p.nodes))
                if not moved:
                    fixed.append(p.word)
                    continue
                remark = "" if len(moved) == len(p.nodes) else "for those that are trained"
                by_delta = net.signed(_product(p)) if self.J is net.J else None
                lines.append(
                    descent(
                        p.word, Form("d", net.J, p.word), by_delta, self.lecture, momentum
                    )._replace(note=remark)
                )
        closing = [MOVE] if self.lecture or momentum else []
        if fixed:
            closing.append(note(f"The update leaves {listing(fixed)} alone."))
        return paged("update", PHASES["update"], lines, nodes, closing=closing)


def _product(p: _Parameter) -> Formula:
    product = joined("*", p.factors)
    return Form("Σ", p.over, product) if p.over else product


def descent(
    w: Word, gradient: Formula, found: Formula | None, by_change: bool, momentum: bool
) -> Line:
    """w ← w − η·∂J/∂w, or else Δw = −η·∂J/∂w; and again with the gradient as it was `found`."""

    def step(g: Formula) -> Formula:
        if not (by_change or momentum):
            return Form("-", w, Form("*", ETA, g))
        down = Form("*", ETA, *g.parts) if g.kind == "neg" else Form("neg", Form("*", ETA, g))
        return Form("+", down, Form("*", ALPHA, last_change_in(w))) if momentum else down

    rule = equation(step(gradient), found and step(found))
    if by_change or momentum:
        return _line(change_in(w), *rule.parts)
    return Line("derivation", Form("←", w, rule))
