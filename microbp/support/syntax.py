"""Formulas as Python's `ast` holds them. Typed formulas and the op table's own are read alike."""

import ast
from collections.abc import Sequence
from copy import deepcopy
from functools import cache

from microbp import ops
from microbp.ops import Op

OPERATORS: dict[type, Op] = {
    ast.Add: ops.add, ast.Sub: ops.subtract, ast.Mult: ops.multiply, ast.Div: ops.divide,
    ast.Pow: ops.power, ast.USub: ops.negate, ast.Lt: ops.less, ast.LtE: ops.at_most,
    ast.Gt: ops.greater, ast.GtE: ops.at_least, ast.Eq: ops.equal, ast.NotEq: ops.unequal,
    ast.And: ops.both, ast.Or: ops.either, ast.BitAnd: ops.both, ast.BitOr: ops.either,
}  # fmt: skip


@cache
def parse(formula: str) -> ast.expr:
    return ast.parse(formula, mode="eval").body


def operator_in(tree: ast.expr) -> tuple[Op, Sequence[ast.expr]] | None:
    """The op of an expression such as `a + b`, and its operands."""
    match tree:
        case ast.BinOp(a, sign, b) | ast.Compare(a, [sign], [b]) | ast.BoolOp(sign, [a, b]):
            operands = [a, b]
        case ast.UnaryOp(sign, a):
            operands = [a]
        case _:
            return None
    return (OPERATORS[type(sign)], operands) if type(sign) in OPERATORS else None


def spell(op: Op, operands: Sequence[ast.expr]) -> ast.expr:
    """The other way: an op on these operands, as an operator if it has one, or else as a call."""
    template = parse(op.formula or "None")
    if op is ops.square or ((found := operator_in(template)) and found[0] is op):
        return _Fill(dict(zip("ab", operands, strict=False))).visit(deepcopy(template))
    parts = op.split(operands)
    arguments = [ast.List(list(part)) if i < op.lists else part for i, part in enumerate(parts)]
    return ast.Call(ast.Name(op.name), arguments, [])


class _Fill(ast.NodeTransformer):
    def __init__(self, letters: dict[str, ast.expr]) -> None:
        self.letters = letters

    def visit_Name(self, node: ast.Name) -> ast.expr:
        return self.letters[node.id]
