"""The table for checking homework: each neuron's s, y, e, g′ and δ, beside its weights."""

import math
import os
from itertools import zip_longest
from typing import Any

from microbp.explain import export
from microbp.explain.export import Grid, Row
from microbp.explain.formulas import DOTS, Form, Formula, Line, Number, Word, call, equation, note
from microbp.explain.textbook import Textbook
from microbp.explain.updating import settings
from microbp.explain.writing import ALPHA, ETA, Writer
from microbp.graph import Name, Node, Unit, Update
from microbp.graph.contrast import Contrast
from microbp.support.text import ends

MAX_LISTED = 17  # of one neuron's weights, or of its firings; more show their ends
MAX_ROWS = 2000  # likewise for the whole table
LAST_MOVE = Word(Name("Δw", "last"))
NONE = Word("none")  # in place of a gradient that never arrived


class HomeworkTable:
    """`header` and `rows` hold formulas, with None for an empty cell. `notes` follow them."""

    def __init__(self, writer: Writer, update: Update | None, every: bool) -> None:
        self._write, self._book, graph = writer, Textbook(writer), writer.graph
        self._update = update
        self._carries = bool(update and update.momentum and update.previous)
        J, s, y = writer.name(graph.output), Word(writer.notation.sum), Word(writer.notation.hidden)
        w = Word("w" if graph.neurons or "weight" in map(graph.role, graph.weights) else "x")
        slopes = [Word("e"), Word("g′")] if writer.lecture else [Form("d", J, y), call("σ′", s)]
        of_units: Row = [Word("unit"), s, y, *slopes, Word("δ")] if graph.neurons else []
        of_weights: Row = [Word("weight" if graph.neurons else "leaf"), w, Form("d", J, w)]
        self._contrast = graph.rival and Contrast(graph, writer.notation.name, writer.digits)
        if self._contrast:
            of_weights += [Word(self._contrast.label), Word("verdict")]
        if self._update:
            of_weights += [LAST_MOVE] * self._carries + [Word(f"new {w}")]
        self.header = of_units + of_weights

        neurons: dict[Any, list[Unit]] = {}
        for unit in sorted(graph.neurons, key=lambda unit: (unit.layer, unit.index)):
            neurons.setdefault(unit.key, []).append(unit)
        most_listed, most_rows = (math.inf, math.inf) if every else (MAX_LISTED, MAX_ROWS)
        listed: set[Node] = set()
        pairs: list[Any] = []  # of a unit and a weight. None is left out, and "" is an empty side
        for firings in neurons.values():
            weights = [x for x in dict.fromkeys(firings[0].parameters) if x not in listed]
            listed.update(weights)
            pairs += zip_longest(
                ends(firings, most_listed), ends(weights, most_listed), fillvalue=""
            )
        rest = [x for x in (graph.weights if neurons else graph.leaves) if x not in listed]
        listed.update(rest)
        self.rows: list[Row] = []
        for pair in ends(pairs + [("", x) for x in rest], most_rows, MAX_ROWS // 2):
            firing, weight = pair or (None, None)
            left = self._unit(firing) if firing else _gap(firing, len(of_units))
            right = self._weight(weight) if weight else _gap(weight, len(of_weights))
            self.rows.append(left + right)

        self.notes = writer.given([x for x in graph.leaves if x not in listed], MAX_LISTED)
        self.notes += self._activations(neurons)
        self.notes.append(Line("forward", writer.definition(graph.output)))
        if self._update:
            new = Form("-", w, Form("*", ETA, Form("d", J, w)))
            if self._update.momentum:
                new = Form("+", new, Form("*", ALPHA, LAST_MOVE))
            self.notes.append(Line("rule", Form(",", Form("←", w, new), *settings(self._update))))
            self.notes.append(note(writer.words.weights()))
            if self._update.values is None:
                self.notes.append(note(writer.words.left_out(self._update.why_unknown)))
            else:
                after = self._update.values.get(graph.output, graph.output.value)
                self.notes.append(
                    Line("forward", equation(J, self._number(after)), "after the update")
                )
        if graph.neurons and (n := writer.batch.divisor) > 1:
            self.notes.append(note(f"Here δ is of the mean: 1/{n} of the sample's own δ."))
        self.notes += writer.cautions
        cells = {cell for row in self.rows for cell in row}
        if DOTS in cells:
            self.notes.append(note("⋯ marks rows left out: every=True or --all."))
        if NONE in cells:
            self.notes.append(note("none: a closed gate lets no gradient get there."))
        self.grid = Grid(self.header, self.rows, {0, len(of_units)}, self.notes)

    def _number(self, x: float | None) -> Formula:
        return NONE if x is None else Number(x, self._write.digits)

    def _unit(self, unit: Unit) -> Row:
        name = self._write.names.of_unit("δ", unit)
        title = Word(Name(f"{name.sup},{name.sub}" if name.sup else name.sub, copy=name.copy))
        slope = self._write.graph.activation_slope(unit)
        numbers = [
            unit.s.value,
            unit.y.value,
            self._book.error(unit),
            slope,
            self._book.delta(unit),
        ]
        return [title, *map(self._number, numbers)]

    def _weight(self, w: Node) -> Row:
        row: Row = [self._write.name(w), self._number(w.value), self._number(w.grad)]
        if contrast := self._contrast:
            theirs = contrast.rival.grads.get(w)
            verdict = Word("wrong" if w in contrast.wrong else "right")
            row += (
                [None, None]
                if theirs is None
                else [Number(theirs, contrast.digits_for(w)), verdict]
            )
        if self._update:
            moved = self._update.weights
            if self._carries:
                row.append(self._number(self._update.previous.get(w, 0.0)))
            row.append(self._number(moved[w]) if w in moved else Word("fixed"))
        return row

    def _activations(self, neurons: dict[Any, list[Unit]]) -> list[Line]:
        """y = g(s), for the first neuron with each activation."""
        firsts = {
            unit.y.op: unit for unit, *_ in reversed(neurons.values()) if unit.y is not unit.s
        }
        return [Line("forward", self._write.definition(u.y)) for u in reversed(firsts.values())]

    def text(self, width: float = math.inf) -> str:
        """Plain text. If it is wider than `width`, the weights go below the neurons."""
        return export.text_table(self.grid, width)

    def markdown(self) -> str:
        return export.markdown([], self.grid)

    def latex(self) -> str:
        """A whole LaTeX document."""
        return export.latex([], self.grid)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write it as .md, .tex or .txt."""
        export.save(path, [], self.grid)

    def __repr__(self) -> str:
        return self.text()

    _repr_markdown_ = markdown


def _gap(item: Any, width: int) -> Row:
    """Cells for rows that are left out, given None; or else empty ones."""
    return [DOTS if item is None and not column else None for column in range(width)]
