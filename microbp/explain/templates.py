"""The op table's formulas, filled in: once with names, and once with numbers.

Rounded numbers can make a true equation look false: σ(12) rounds to 1, and 1·(1 − 1) is not its
slope. So each line of numbers is worked out as a reader would, and gets more digits if it needs.
"""

import ast
import math
from collections.abc import Callable
from functools import reduce
from typing import Any

from microbp import ops
from microbp.explain.formulas import (
    DOTS,
    HALF,
    Form,
    Formula,
    Number,
    call,
    joined,
    negated,
)
from microbp.graph import Node
from microbp.ops import OPS
from microbp.support.syntax import OPERATORS, operator_in, parse
from microbp.support.text import printable

MAX_TERMS = 5  # a longer sum shows its ends

# How to write an operand, given the node or constant and the number that it held.
Term = Callable[[Any, float], Formula]
_SIGNS = {
    op: op.formula[1:-1].strip() for op in OPERATORS.values() if op is not ops.negate
}  # "a + b"
_OPS = {sign: op for op, sign in _SIGNS.items()} | {"×": ops.multiply}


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
    """A node's op applied to its operands, ready to be written out."""

    def __init__(self, node: Node) -> None:
        assert node.op is not None
        self.node, self.op = node, node.op
        # Each letter of the formula stands for an operand's position, or for a range of them.
        self.letters = dict(zip("abc", self.op.split(range(len(node.operands))), strict=False))
        self.length = len(self.letters["a"]) if self.op.lists else 0

    def value(self, term: Term) -> Formula:
        if not self.op.formula:  # a user's op
            listed = long_sum(len(self.node.operands), lambda i: self._operand(i, term), ",")
            return call(printable(self.op.name), listed)
        return self._fill(parse(self.op.formula), term, 0)

    def partial(self, position: int, term: Term) -> Formula | None:
        """∂result/∂operand, or None for an op that has no formula."""
        if not self.op.formula:
            return None
        listed = self.op.lists * self.length
        if position < listed:
            which, item = divmod(position, self.length)
        else:
            which, item = self.op.lists + position - listed, 0
        return self._fill(parse(self.op.partial_formulas[which]), term, item)

    def _operand(self, position: int, term: Term) -> Formula:
        return term(self.node.operands[position], self.node.numbers[position])

    def _fill(self, tree: ast.expr, term: Term, item: int) -> Formula:
        def known(part: ast.expr) -> Formula | None:
            match part:
                case ast.Name("y"):
                    return term(self.node, self.node.value)
                case ast.Name(letter):
                    place = self.letters[letter]
                    return self._operand(place[item] if isinstance(place, range) else place, term)
                case ast.Call(ast.Name("sum"), [body]):
                    return long_sum(self.length, lambda i: self._fill(body, term, i))
                case ast.BinOp(products, ast.Add(), ast.Name("c")) if self.node.operands[-1] == 0:
                    return filled(products, known)  # a neuron without a bias has a constant 0 there
                case ast.BinOp(
                    ast.Call(ast.Name("sum"), [ast.Name(letter)]), ast.Mult(), right
                ) if sum(self.node.numbers[i] for i in self.letters[letter]) == 1:
                    return filled(right, known)  # one-hot targets, so the textbook's softmax(s) − t
            return None

        return filled(tree, known)


def filled(tree: ast.expr, known: Callable[[ast.expr], Formula | None]) -> Formula:
    """A formula of the op table. `known` writes its letters and sums, and may write more."""
    if (written := known(tree)) is not None:
        return written
    match tree:
        case ast.Constant(int(x) | float(x)):
            return Number(x)
        case ast.Call(ast.Name(function), arguments):
            return call(function, *(filled(argument, known) for argument in arguments))
        case ast.BinOp(ast.Constant(1), ast.Div(), ast.Constant(2)):
            return HALF
    if (found := operator_in(tree)) is None:
        raise ValueError(f"the formula of an op cannot hold {ast.unparse(tree)!r}")
    op, parts = found[0], [filled(part, known) for part in found[1]]
    return product(*parts) if op is ops.multiply else Form(_SIGNS.get(op, "neg"), *parts)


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
    return float(OPS[f.function](*xs) if f.function else reduce(_OPS[f.kind], xs))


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
        if abs(x - result) <= slack or repr(x) == repr(result):
            return numbers
    return None
