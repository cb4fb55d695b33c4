"""The table for checking homework: each neuron's s, y, e, g′ and δ, beside its weights."""

from __future__ import annotations

import os
import unicodedata
from collections.abc import Sequence
from itertools import zip_longest
from typing import Any

from microbp.explain import export
from microbp.explain.formulas import DOTS, Form, Formula, Line, Name, Number, call, equation
from microbp.explain.textbook import Textbook
from microbp.explain.writing import ETA
from microbp.graph.neurons import Unit
from microbp.support.arguments import real
from microbp.value import Value

MAX_LISTED = 17  # of one neuron's weights, or of its samples; more show their ends
MAX_ROWS = 2000  # likewise for the whole table
NONE = Name("none")  # in place of a gradient that never arrived

Row = list[Formula | None]


def _ends(items: Sequence[Any], limit: float, kept: int = 3) -> list[Any]:
    return list(items) if len(items) <= limit else [*items[:kept], DOTS, *items[-kept:]]


def _width(text: str) -> int:
    """Columns in a terminal."""
    wide = sum(unicodedata.east_asian_width(c) in "WF" for c in text)
    return len(text) + wide - sum(map(bool, map(unicodedata.combining, text)))


def _aligned(rows: list[Row], names: set[int]) -> list[str]:
    cells = [["" if cell is None else str(cell) for cell in row] for row in rows]
    widths = [max(map(_width, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["─" * width for width in widths])
    lines = []
    for row in filter(any, cells):
        gaps = [" " * (width - _width(cell)) for cell, width in zip(row, widths, strict=True)]
        padded = [c + gaps[i] if i in names else gaps[i] + c for i, c in enumerate(row)]
        lines.append("  ".join(padded).rstrip())
    return lines


class Table:
    """`header` and `rows` hold formulas, with None for an empty cell. `notes` follow them."""

    def __init__(self, book: Textbook, lr: float | None, every: bool) -> None:
        self._book, record, words = book, book.record, book.words
        self._lr = None if lr is None else real("the step size lr", lr, positive=True)
        self._trained = set(record.weights)
        self._new = {} if lr is None or record.lost else record.update(lr)
        J, s, y = book.names[record.output], Name(words.sum), Name(words.hidden)
        of_units: Row = [Name("unit"), s, y, Name("e"), Name("g′"), Name("δ")]
        if not book.lecture:
            of_units[3:5] = Form("d", J, y), call("σ′", s)
        w = Name("w" if record.role((record.weights or [record.output])[0]) == "weight" else "x")
        self._left = len(of_units) if record.neurons else 0
        self.header: Row = [*of_units[: self._left], Name("weight" if self._left else "leaf")]
        self.header += [w, Form("d", J, w), *[Name(f"new {w}")] * (lr is not None)]
        self.name_columns = {0, self._left}

        neurons: dict[Any, list[Unit]] = {}
        for unit in record.neurons:
            neurons.setdefault(unit.key, []).append(unit)
        listed: set[Value] = set()
        limit, most = (float("inf"),) * 2 if every else (MAX_LISTED, MAX_ROWS)
        pairs: list[tuple[Any, Any]] = []
        for firings in sorted(neurons.values(), key=lambda f: (f[0].layer, f[0].unit)):
            weights = [w for w in dict.fromkeys(firings[0].parameters) if w not in listed]
            listed.update(weights)
            pairs += zip_longest(_ends(firings, limit), _ends(weights, limit))
        others = record.weights if neurons else record.leaves
        pairs += [(None, w) for w in others if w not in listed]
        self.rows = [self._unit(u) + self._weight(w) for u, w in (
            (DOTS, DOTS) if pair is DOTS else pair for pair in _ends(pairs, most, MAX_ROWS // 2)
        )]  # fmt: skip

        self.notes = [Line("forward", equation(J, self._number(record.value(record.output))))]
        if record.lost:
            self.notes.append(Line("note", None, "?: leaves have changed since the forward pass."))
        elif self._lr is not None:
            rule = Form("←", w, Form("-", w, Form("*", ETA, Form("d", J, w))))
            rule = Form(",", rule, equation(ETA, Number(self._lr, 15)))
            after = equation(J, self._number(self._new[record.output]))
            self.notes += [Line("rule", rule), Line("forward", after, "after the update")]
        if any(cell is DOTS for row in self.rows for cell in row):
            self.notes.append(Line("note", None, "⋯ marks rows left out: every=True or --all."))
        if any(cell is NONE for row in self.rows for cell in row):
            self.notes.append(Line("note", None, "none: a closed gate lets no gradient get there."))

    def _number(self, x: float | None) -> Formula:
        return NONE if x is None else Number(x, self._book.writer.digits)

    def _unit(self, unit: Any) -> Row:
        book, record = self._book, self._book.record
        if not isinstance(unit, Unit):
            return [unit, *[None] * 5][: self._left]
        name = book.names.delta(unit)
        title = f"{name.sup},{name.sub}" if name.sup else name.sub
        numbers = [record.value(unit.s), record.value(unit.y), book.error(unit), record.slope(unit)]
        numbers.append(record.delta(unit, book.words.name))
        return [Name(title, copy=name.copy), *map(self._number, numbers)]

    def _weight(self, w: Any) -> Row:
        record, columns = self._book.record, len(self.header) - self._left
        if not isinstance(w, Value):
            return [w, *[None] * (columns - 1)]
        value = Name("?") if w in record.lost else self._number(record.value(w))
        new = self._number(self._new[w]) if self._new else Name("?")
        new = new if w in self._trained else Name("fixed")
        row: Row = [self._book.names[w], value, self._number(record.grads.get(w)), new]
        return row[:columns]

    def text(self, width: float = float("inf")) -> str:
        """Plain text. If it is wider than `width`, the weights go below the neurons."""
        rows, left = [self.header, *self.rows], self._left
        lines = _aligned(rows, self.name_columns)
        if left and max(map(_width, lines)) > width:
            lines = _aligned([row[:left] for row in rows], {0})
            lines += ["", *_aligned([row[left:] for row in rows], {0})]
        return "\n".join([*lines, "", *map(str, self.notes)])

    def markdown(self) -> str:
        return export.markdown_table(self)

    def latex(self) -> str:
        """A whole LaTeX document."""
        return export.latex_document(export.latex_table(self))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write it as .md, .tex or .txt."""
        export.write(path, {".md": self.markdown, ".tex": self.latex, ".txt": lambda: f"{self}\n"})

    def __str__(self) -> str:
        return self.text()

    __repr__ = __str__
    _repr_markdown_ = markdown
