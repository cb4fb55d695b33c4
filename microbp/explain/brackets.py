"""A bracketed matrix as a part of a formula."""

from collections.abc import Callable

from microbp.explain.formulas import Formula, Number
from microbp.support.blocks import MAX_WHOLE, shown_entries

OPENING, CLOSING = r"\left[\begin{array}", r"\end{array}\right]"


class Matrix(Formula):
    """`rows` holds the entries that are shown, and None where the middle is left out."""

    __slots__ = ("parts", "rows", "shape")
    kind = "matrix"

    def __init__(
        self, shape: tuple[int, int], entry: Callable[[int, int], Number], most: int = MAX_WHOLE
    ) -> None:
        self.shape, self.rows = shape, shown_entries(shape, entry, most)
        self.parts = tuple(x for row in self.rows for x in row if x is not None)

    def _cells(self, write: Callable[[Formula], str], *dots: str) -> list[list[str]]:
        """`dots` stand for a gap across, down, and both."""
        across, down, both = dots
        return [
            [
                write(x) if x else across if row[0] else down if top else both
                for x, top in zip(row, self.rows[0], strict=True)
            ]
            for row in self.rows
        ]

    def __str__(self) -> str:
        return f"[{'; '.join(map(' '.join, self._cells(str, '⋯', '⋮', '⋯')))}]"

    def latex(self) -> str:
        cells = self._cells(lambda x: x.latex(), r"\cdots", r"\vdots", r"\ddots")
        body = r" \\ ".join(map(" & ".join, cells))
        return f"{OPENING}{{{'r' * len(cells[0])}}} {body} {CLOSING}"

    def mathml(self) -> str:
        cells = self._cells(lambda x: x.mathml(), *(f"<mi>{dots}</mi>" for dots in "⋯⋮⋱"))
        body = "".join(f"<mtr><mtd>{'</mtd><mtd>'.join(row)}</mtd></mtr>" for row in cells)
        return f'<mrow><mo>[</mo><mtable columnalign="right">{body}</mtable><mo>]</mo></mrow>'
