"""Named matrices, and an equation in their names worked through in their numbers."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from microbp.explain.algebra.simplify import rebuilt
from microbp.explain.brackets import Matrix
from microbp.explain.formulas import Form, Formula, Line, Number, Quantity, equation, joined
from microbp.support.blocks import MAX_WHOLE

MAX_EVERY = 32  # rows or columns that are shown even when all are asked for
_WORKED = ("+", "-", "neg", "*", "@", "⊙")  # what is also written out in numbers


class _Array(NamedTuple):
    shape: tuple[int, int]
    entry: Callable[[int, int], float]
    about: Callable[[int, int], Quantity | None]


class Arrays:
    """A name is a formula, known by its identity. Only the entries that are shown are ever read."""

    def __init__(self, digits: int, every: bool) -> None:
        self.digits, self.most = digits, MAX_EVERY if every else MAX_WHOLE
        self._arrays: dict[Formula, _Array] = {}
        self._scalars: dict[Formula, Number] = {}

    def matrix(
        self,
        name: Formula,
        shape: tuple[int, int],
        entry: Callable[[int, int], float],
        about: Callable[[int, int], Quantity | None] = lambda i, j: None,
    ) -> Formula:
        self._arrays[name] = _Array(shape, entry, about)
        return name

    def scalar(self, name: Formula, value: float) -> None:
        self._scalars[name] = Number(value, 15)

    def _shown(self, name: Formula, asked: bool = False) -> Matrix:
        shape, entry, about = self._arrays[name]
        return Matrix(
            shape, lambda i, j: Number(entry(i, j), self.digits, asked, about(i, j)), self.most
        )

    def _in_numbers(self, f: Formula) -> Formula:
        """Raises LookupError for a function of a matrix, which is clearer as its result alone."""
        if f in self._arrays:
            return self._shown(f)
        if f.kind == "T":
            shape, entry, _ = self._arrays[f.parts[0]]
            return Matrix(shape[::-1], lambda i, j: Number(entry(j, i), self.digits), self.most)
        result = self._scalars.get(f) or rebuilt(f, map(self._in_numbers, f.parts))
        if result.tall and f.kind not in _WORKED:
            raise LookupError
        return result

    def stated(self, names: Sequence[Formula], remark: str = "") -> Line:
        """Each name and its matrix; and their shapes, if a middle is left out."""
        shapes = [self._arrays[name].shape for name in names]
        if max(map(max, shapes)) > self.most:
            sizes = ", and ".join(f"{rows} by {columns}" for rows, columns in shapes)
            remark = f"{sizes}; {remark}" if remark else sizes
        formula = joined(",", [Form("=", name, self._shown(name)) for name in names])
        return Line("forward", formula, remark)

    def _working(self, name: Formula, sides: Sequence[Formula], rule: Formula | None) -> Formula:
        """sides = rule = the rule in numbers = the named matrix."""
        try:
            numbers = rule and self._in_numbers(rule)
        except LookupError:
            numbers = None
        if numbers and (not numbers.tall or numbers.kind == "matrix"):
            numbers = None  # it would only repeat the rule or the result
        written = [*equation(*sides, rule).parts, numbers, self._shown(name, asked=True)]
        return Form("=", *filter(None, written))

    def worked(
        self,
        name: Formula,
        rule: Formula | None,
        remark: str = "",
        defined: Sequence[Formula] = (),
        kind: str = "rule",
    ) -> Line:
        return Line(kind, self._working(name, [name, *defined], rule), remark)

    def assigned(self, name: Formula, rule: Formula) -> Line:
        return Line("update", Form("←", name, self._working(name, [], rule)))


def entrywise(f: Formula, vectors: Mapping[Formula, Formula]) -> Formula:
    """A formula for one unit as the formula for a layer, with these names and with ⊙."""
    if f in vectors:
        return vectors[f]
    parts = [entrywise(part, vectors) for part in f.parts]
    if f.kind not in ("*", "×"):
        return rebuilt(f, parts)
    varies = [any(x in vectors for x in part.walk()) for part in f.parts]
    scalars = [part for part, varying in zip(parts, varies, strict=True) if not varying]
    factors = [part for part, varying in zip(parts, varies, strict=True) if varying]
    return joined("⊙", [joined("*", scalars + factors[:1]), *factors[1:]])
