"""The op table's formulas, filled in: once with names, and once with numbers.

Rounded numbers can make a true equation look false: σ(12) rounds to 1, and 1·(1 − 1) is not its
slope. So each line of numbers is worked out as a reader would, and gets more digits if it needs.
"""

from __future__ import annotations

import ast
import math
import operator
from collections.abc import Callable, Sequence
from functools import cache, reduce
from typing import Any

from microbp import ops
from microbp.explain.formulas import DOTS, HALF, Form, Formula, Number, call, joined, negated
from microbp.ops import OPS, Op
from microbp.support.text import printable

MAX_TERMS = 5  # a longer sum shows its ends

Term = Callable[[Any], Formula]  # how to write one node or constant: by name, or as a number
_KINDS: dict[type, str] = {
    ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.Pow: "**", ast.And: "and",
    ast.Or: "or", ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=", ast.Eq: "==",
    ast.NotEq: "!=",
}  # fmt: skip
_ARITHMETIC: dict[str, Callable[..., Any]] = {
    "+": operator.add, "-": operator.sub, "*": operator.mul, "×": operator.mul, "/": ops.divide,
    "**": ops.power, "and": ops.both, "or": ops.either, "<": ops.less, "<=": ops.at_most,
    ">": ops.greater, ">=": ops.at_least, "==": ops.equal, "!=": ops.unequal,
}  # fmt: skip


@cache
def _parsed(template: str) -> ast.expr:
    return ast.parse(template, mode="eval").body


def long_sum(n: int, term: Callable[[int], Formula], kind: str = "+") -> Formula:
    """term(0) + term(1) + ⋯ + term(n − 1)."""
    if n > MAX_TERMS:
        return Form(kind, term(0), term(1), DOTS, term(n - 1))
    return joined(kind, [term(i) for i in range(n)]) if n else Number(0)


def product(*factors: Formula) -> Formula:
    """w·x in symbols, and 0.5 × 2 in numbers."""
    numeric = any(isinstance(factor, Number) for factor in factors[1:])
    return joined("×" if numeric else "*", list(factors))


class Application:
    """An op applied to its operands, ready to be written out."""

    def __init__(self, op: Op, operands: Sequence[Any], result: Any) -> None:
        self.op, self.operands = op, operands
        self.letters = dict(zip("abc", op.split(operands), strict=False), y=result)
        self.length = len(self.letters["a"]) if op.lists else 0

    def value(self, term: Term) -> Formula:
        if not self.op.formula:  # a user's op
            listed = long_sum(len(self.operands), lambda i: term(self.operands[i]), ",")
            return call(printable(self.op.name), listed)
        return self._fill(_parsed(self.op.formula), term, 0)

    def partial(self, position: int, term: Term) -> Formula | None:
        """∂result/∂operand, or None for an op that has no formula."""
        if not self.op.formula:
            return None
        listed = self.op.lists * self.length
        if position < listed:
            which, item = divmod(position, self.length)
        else:
            which, item = self.op.lists + position - listed, 0
        return self._fill(_parsed(self.op.partial_formulas[which]), term, item)

    def _fill(self, tree: ast.expr, term: Term, item: int) -> Formula:
        def fill(part: ast.expr) -> Formula:
            return self._fill(part, term, item)

        match tree:
            case ast.Name(letter):
                x = self.letters[letter]
                return term(x[item] if isinstance(x, (list, tuple)) else x)
            case ast.Constant(int(x) | float(x)):
                return Number(x)
            case ast.UnaryOp(_, operand):
                return Form("neg", fill(operand))
            case ast.BinOp(ast.Constant(1), ast.Div(), ast.Constant(2)):
                return HALF
            case ast.BinOp(ast.Call(ast.Name("sum")) as left, ast.Add(), right):
                bias = fill(right)  # a neuron without a bias has a constant 0 there
                absent = isinstance(self.letters["c"], float) and not self.letters["c"]
                return fill(left) if absent else Form("+", fill(left), bias)
            case ast.BinOp(ast.Call(ast.Name("sum"), [ast.Name(letter)]), ast.Mult(), right) if (
                sum(getattr(x, "data", x) for x in self.letters[letter]) == 1
            ):
                return fill(right)  # one-hot targets, so the textbook's softmax(s) − t
            case ast.BinOp(left, ast.Mult(), right):
                return product(fill(left), fill(right))
            case ast.BinOp(left, sign, right):
                return Form(_KINDS[type(sign)], fill(left), fill(right))
            case ast.Compare(left, [test], [right]):
                return Form(_KINDS[type(test)], fill(left), fill(right))
            case ast.BoolOp(junction, parts):
                return Form(_KINDS[type(junction)], *map(fill, parts))
            case ast.Call(ast.Name("sum"), [body]):
                return long_sum(self.length, lambda i: self._fill(body, term, i))
            case ast.Call(ast.Name(function), arguments):
                return call(function, *map(fill, arguments))
        raise ValueError(f"the formula of op {self.op} holds {ast.unparse(tree)!r}")


def tidy(f: Formula) -> Formula:
    """−(t − z) as z − t."""
    return negated(f.parts[0]) if f.kind == "neg" and f.parts[0].kind == "-" else f


def evaluate(f: Formula) -> float:
    """What a reader gets from the digits shown. Raises LookupError if they do not suffice."""
    if isinstance(f, Number):
        return float(f.shown) if math.isfinite(f.value) else f.value
    if f is HALF:
        return 0.5
    if not isinstance(f, Form):
        raise LookupError(f)
    xs = [evaluate(part) for part in f.parts]
    if f.kind == "neg":
        return -xs[0]
    if f.function == "sign":
        return float((xs[0] > 0) - (xs[0] < 0))
    return float(OPS[f.function](*xs) if f.function else reduce(_ARITHMETIC[f.kind], xs))


def close(a: float, b: float) -> bool:
    return math.isclose(a, b, rel_tol=1e-12) or (a != a and b != b)


def worked(write: Callable[[int], Formula | None], result: float, digits: int) -> Formula | None:
    """`write(d)` for the fewest digits d with which it comes to `result`; None if none do."""
    size = math.floor(math.log10(abs(result))) if result and math.isfinite(result) else -400
    slack = 2 * 10.0 ** (size + 1 - min(digits, 13))  # rounding may cost the last digit this much
    for d in sorted({min(17, digits + more) for more in (0, 1, 2, 4, 6, 9, 17)}):
        if (numbers := write(d)) is None:
            break
        try:
            x = evaluate(numbers)
        except LookupError:
            break
        if abs(x - result) <= slack or close(x, result):
            return numbers
    return None
