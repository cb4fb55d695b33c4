"""What a student's sheet says, and its worked solution. `printing` sets them on paper."""

import math
from itertools import groupby
from typing import NamedTuple

from microbp import ops
from microbp.explain import PHASES, VIEWS, Application, Form, Formula, Line, Number, Word, Writer
from microbp.explain.export import Section
from microbp.explain.formulas import call, equation
from microbp.explain.writing import ETA
from microbp.graph import Graph, Node, update
from microbp.homework.problem import Box, Homework, Student
from microbp.nn.losses import SIGMOID_ENTROPY, SOFTMAX_ENTROPY

_ONE, _U = Number(1), Word("u")
_SIGMOID = Form("/", _ONE, Form("+", _ONE, call("exp", Form("neg", _U))))
_SOFTMAX = Form("/", call("exp", _U), Form("Σ", Word("v"), call("exp", Word("v"))))
_FUNCTIONS = {
    ops.sigmoid: ("sigmoid", _SIGMOID),
    SIGMOID_ENTROPY: ("sigmoid", _SIGMOID),
    SOFTMAX_ENTROPY: ("softmax", _SOFTMAX),
    ops.relu: ("relu", call("max", _U, Number(0))),
    ops.softplus: ("softplus", call("log", Form("+", _ONE, call("exp", _U)))),
}
_PARTS = {"value": "Forward pass", "delta": "Backward pass", "gradient": "Gradients",
          "new": "New weights"}  # fmt: skip


class Blank(NamedTuple):
    """A box as the sheet shows it."""

    symbol: Formula
    column: str
    answer: str  # for the key


class Sheet:
    def __init__(self, homework: Homework, student: Student, by_neuron: bool) -> None:
        self.homework, self.student, self.by_neuron = homework, student, by_neuron
        self.graph: Graph = homework.graph(student)
        self._write = Writer(self.graph, homework.notation, 4)
        changes = [abs(homework.judged(b, self.graph)) for b in homework.boxes if b.kind == "new"]
        least = min(filter(None, changes), default=1.0)
        for_three_digits = 2 - math.floor(math.log10(least))  # of the smallest Δw
        self._decimals = min(15, max(4, for_three_digits))

    def task(self) -> str:
        what = "the gradients" if self.homework.lr is None else "the gradients, and one update"
        text = (
            f"Work out the forward pass and {what}. Keep at least four significant digits "
            "throughout"
        )
        if self.homework.lr is not None:
            text += f", and give the new weights to {self._decimals} decimals"
        text += (
            ". Right work from an earlier wrong answer still earns credit, so fill in every box."
        )
        if self.by_neuron and self.graph.samples > 1:
            text += " Each sample has its own δ, from its own loss."
        if any(node.op in (ops.sin, ops.cos) for node in self.graph.operations):
            text += " Angles are in radians."
        return text

    def given(self) -> list[list[Formula]]:
        """The numbers, a row for each neuron or each kind of leaf."""
        graph, write = self.graph, self._write
        units = graph.neurons if self.by_neuron else []
        owner = {w: i for i, unit in enumerate(units) if not unit.firing for w in unit.parameters}

        def row(leaf: Node) -> tuple[bool, int]:
            return graph.role(leaf) == "weight", owner.get(leaf, -1)

        leaves = sorted(graph.leaves, key=lambda leaf: (row(leaf), graph.role(leaf)))
        rows: list[list[Formula]] = [
            [equation(write.name(leaf), Number(leaf.value, 15)) for leaf in group]
            for _, group in groupby(leaves, row)
        ]
        if self.homework.lr is not None:
            rows[0].append(equation(ETA, Number(self.homework.lr, 15)))
        return rows

    def definitions(self) -> list[Formula]:
        graph, write = self.graph, self._write
        formulas: list[Formula] = [
            Form("=", write.name(node), Application(node).value(write.symbol))
            for node in reversed(graph.operations)
        ]
        used = dict(_FUNCTIONS[node.op] for node in graph.operations if node.op in _FUNCTIONS)
        formulas += [Form("=", call(name, _U), body) for name, body in used.items()]
        J, w = write.name(graph.output), Word("w")
        if self.by_neuron:
            formulas.append(write.delta_rule(write.sample_loss(0) if graph.samples > 1 else J))
        if self.homework.lr is not None:
            rule = Form("-", w, Form("*", ETA, Form("d", J, w)))
            formulas.append(Form("=", _new(w), rule))
        return formulas

    def blanks(self) -> list[tuple[str, list[Blank]]]:
        """The boxes, under their headings."""
        parts = groupby(self.homework.boxes, lambda box: box.kind)
        return [(_PARTS[kind], list(map(self._blank, boxes))) for kind, boxes in parts]

    def _blank(self, box: Box) -> Blank:
        node, write = self.graph.nodes[box.node], self._write
        x = self.homework.origin(box, self.graph) + self.homework.judged(box, self.graph)
        if box.kind == "new":
            return Blank(_new(write.name(node)), box.column, f"{x:.{self._decimals + 2}f}")
        symbol: Formula = write.name(node) if box.kind == "value" else write.gradient(node)
        if box.kind == "delta":
            symbol = write.of_unit("δ", self.graph.neuron_of[node])
        return Blank(symbol, box.column, f"{x + 0.0:.7g}")

    def solution(self) -> list[Section]:
        lr = self.homework.lr
        view = VIEWS["neurons" if self.by_neuron else "nodes"]
        frames = list(view(self._write, None, True))
        # On its way to Δw, a view may pass over the gradients that were asked for.
        if lr is not None:
            moving = view(self._write, update(self.graph, lr), True)
            frames = [moving[0], *frames[1:], *(f for f in moving if f.phase == "update")]
        sections = []
        for phase, group in groupby(frames, lambda frame: frame.phase):
            lines: list[Line] = []
            sections.append(Section(2, PHASES[phase], lines))
            for frame in group:
                if not frame.runs_on and frame.title != PHASES[phase]:
                    sections.append(Section(3, frame.title, lines := []))
                lines += frame.lines
        return sections


def _new(weight: Formula) -> Formula:
    return Form("@", Word("new"), weight)
