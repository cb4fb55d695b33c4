"""A few operations as one formula, and its derivatives by the op table. No value is ever read."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import Any, NamedTuple, NoReturn

from microbp.explain.algebra.simplify import ZERO, constant, is_zero, simplified, size
from microbp.explain.formulas import Form, Formula, call, joined
from microbp.explain.templates import filled
from microbp.ops import Op
from microbp.support.operand import as_float
from microbp.support.symbols import Symbol
from microbp.support.syntax import parse
from microbp.support.text import printable

MAX_RULE = 80  # symbols in the formula of a user's rule; a longer one goes by its name
_TESTS = ("<", "<=", ">", ">=", "==", "!=", "and", "or")

# Given a sum that many derivatives share, it may return a name for it.
Abbreviate = Callable[[Formula], Formula]


class Expression(NamedTuple):
    op: Op
    operands: Sequence[Expression | Formula]


def _in_full(f: Formula) -> Formula:
    return f


def written(e: Expression | Formula, abbreviate: Abbreviate = _in_full) -> Formula:
    """The expression as it was computed, but for a 0 that a sum starts from."""
    if not isinstance(e, Expression):
        return e
    operands = [written(x, abbreviate) for x in e.operands]
    if not e.op.formula:
        return call(printable(e.op.name), *operands)
    f = _Application(e.op, operands, ZERO, abbreviate).fill(e.op.formula)
    if f.kind == "+":
        terms = [x for part in f.parts for x in (part.parts if part.kind == "+" else [part])]
        return joined("+", [x for x in terms if not is_zero(x)] or [ZERO])
    return f


def derivatives(
    e: Expression | Formula, name: Formula | None = None, abbreviate: Abbreviate = _in_full
) -> dict[Formula, Formula]:
    """∂e/∂x for each word x in it, unless that is 0. They may use e's own `name`."""
    paths: dict[Formula, list[Formula]] = {}
    for x, factors in _paths(e, name, abbreviate):
        paths.setdefault(x, []).append(joined("*", factors or [constant(1)]))
    slopes = {x: simplified(joined("+", terms)) for x, terms in paths.items()}
    return {x: slope for x, slope in slopes.items() if not is_zero(slope)}


def _paths(
    e: Expression | Formula, name: Formula | None, abbreviate: Abbreviate
) -> Iterator[tuple[Formula, list[Formula]]]:
    """Each word in e, with the local derivatives on the way down to it."""
    if not isinstance(e, Expression):
        yield e, []
        return
    operands = [written(x, abbreviate) for x in e.operands]
    application = _Application(e.op, operands, name or written(e, abbreviate), abbreviate)
    for local, operand in zip(application.partials(), e.operands, strict=True):
        for x, factors in _paths(operand, None, abbreviate):
            yield x, [local, *factors]


class _Application:
    """An op on formulas, whose result is `y`."""

    def __init__(self, op: Op, operands: list[Formula], y: Formula, abbreviate: Abbreviate) -> None:
        self.op, self.operands, self.y, self.abbreviate = op, operands, y, abbreviate
        self.letters: dict[str, Any] = dict(zip("abc", op.split(operands), strict=False))
        self.items = range(len(self.letters["a"]) if op.lists else 0)
        self.shared_sum = cache(lambda body: self.abbreviate(self._sum(body)))

    def partials(self) -> Iterator[Formula]:
        """∂y/∂operand for each operand."""
        for which, rule in enumerate(self.op.partials):
            if not self.op.formula:
                yield _run(rule, [*self.operands, self.y]) or self._by_name(which)
            elif which < self.op.lists:
                yield from (self.fill(self.op.partial_formulas[which], i) for i in self.items)
            else:
                yield self.fill(self.op.partial_formulas[which])

    def _by_name(self, which: int) -> Formula:
        """f′(x), or ∂2f(x, y) for the derivative by the second of several inputs."""
        name = printable(self.op.name)
        return call(
            f"{name}′" if len(self.operands) == 1 else f"∂{which + 1}{name}", *self.operands
        )

    def _sum(self, body: str) -> Formula:
        return joined("+", [self.fill(body, i) for i in self.items] or [ZERO])

    def fill(self, formula: str, item: int | None = None) -> Formula:
        def known(part: ast.expr) -> Formula | None:
            match part:
                case ast.Name("y"):
                    return self.y
                case ast.Name(letter):
                    x = self.letters[letter]
                    return x if isinstance(x, Formula) else x[item]
                case ast.Call(ast.Name("sum"), [body]):
                    return (self._sum if item is None else self.shared_sum)(ast.unparse(body))
                case ast.Call(ast.Name("softmax"), [ast.Name(letter)]):
                    power = f"exp({letter})"
                    return Form("/", self.fill(power, item), self.shared_sum(power))
            return None

        f = filled(parse(formula), known)
        if f.kind == "×":  # which is for lines of numbers
            f = Form("*", *f.parts)
        elif f.kind in ("and", "or"):
            f = Form(f.kind, *map(_bare, f.parts))
        return Form("[]", f) if f.kind in _TESTS else f


def _bare(f: Formula) -> Formula:
    return f.parts[0] if f.kind == "[]" else f


class _Letter(Symbol):
    """What a user's rule is given in place of a number, so that it writes its own formula."""

    __slots__ = ("formula",)

    def __init__(self, formula: Formula) -> None:
        self.formula = formula

    def apply(self, op: Op, operands: Sequence[Any]) -> _Letter:
        f = written(Expression(op, list(map(_formula_of, operands))))
        if size(f) > MAX_RULE:
            raise OverflowError
        return _Letter(f)

    def __bool__(self) -> NoReturn:
        raise TypeError("a rule that branches has no one formula")


def _formula_of(x: Any) -> Formula:
    return x.formula if isinstance(x, _Letter) else constant(as_float(x))


def _run(rule: Callable[..., Any], inputs: Sequence[Formula]) -> Formula | None:
    """The formula of a user's rule, if it is written with operators and ops alone."""
    try:
        return _formula_of(rule(*map(_Letter, inputs)))
    except Exception:  # whatever a rule that wants real numbers may raise
        return None
