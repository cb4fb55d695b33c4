"""A formula as people type it, turned into a graph. `ast` parses it; Python never runs it."""

import ast
import keyword
import math
import re
import unicodedata
import warnings
from collections.abc import Callable, Iterator, Sequence
from difflib import get_close_matches
from typing import Any, NoReturn

from microbp import ops
from microbp.ops import OPS, Op
from microbp.support.syntax import OPERATORS, operator_in
from microbp.support.text import narrow, printable
from microbp.value import Value

MAX_LENGTH, MAX_NESTING = 5000, 100  # characters, and brackets within brackets

_TYPED = {
    "^": "**", "²": "**2", "³": "**3", "½": "(1/2)", "≤": "<=", "≥": ">=", "≠": "!=", "\ufeff": "",
    **dict.fromkeys("−–—", "-"), **dict.fromkeys("×·⋅∗", "*"), **dict.fromkeys("÷∕", "/"),
    **dict(zip("₀₁₂₃₄₅₆₇₈₉", "0123456789", strict=True)),
}  # fmt: skip
_ALIASES = {"ln": "log", "σ": "sigmoid", "sigma": "sigmoid", "max": "maximum", "min": "minimum"}
_CONSTANTS = {"pi": math.pi, "π": math.pi}


def number_in(text: str, what: str) -> float:
    """A number as typed: −0.5, 1e-3, 1/3, inf."""
    top, slash, bottom = "".join(_TYPED.get(c, c) for c in narrow(text)).partition("/")
    try:
        return ops.divide(float(top), float(bottom)) if slash else float(top)
    except ValueError:
        hint = ": write a decimal point" if re.fullmatch(r"-?\d+,\d+", text) else ""
        raise ValueError(f"{what} must be a number, not {text!r}{hint}") from None


def named_values(arguments: list[str]) -> dict[str, float]:
    """NAME=VALUE pairs, also where spaces surround the = or a comma follows the value."""
    values: dict[str, float] = {}
    typed = re.sub(r"\s*=\s*", "=", narrow(" ".join(arguments)))
    for pair in re.sub(r"[,;](?=[^\W\d]\w*=)", " ", typed).split():
        name, equals, text = pair.rstrip(",;").partition("=")
        if not name or not equals:
            raise ValueError(f"expected NAME=VALUE, such as x=2, not {pair!r}; "
                             "put quotes around a formula that has spaces")  # fmt: skip
        name = unicodedata.normalize("NFKC", name)  # as `ast` spells names
        if name in values:
            raise ValueError(f"{name} is given two values")
        values[name] = number_in(text, name)
    return values


class _Statement:
    """One statement in Python's spelling, with each character's place in what was typed."""

    def __init__(self, typed: str) -> None:
        self.typed, self.text = typed, ""
        self.places: list[int] = []

    def refuse(self, offset: int, problem: str) -> NoReturn:
        place = self.places[offset] if offset < len(self.places) else self.places[-1] + 1
        start = self.typed.rfind("\n", 0, place) + 1
        before, after = self.typed[start:place], self.typed[place:].partition("\n")[0]
        before = printable(("…" + before[-50:] if len(before) > 50 else before).replace("\t", " "))
        wide = sum(unicodedata.east_asian_width(c) in "WF" for c in before)
        pointer = " " * (len(before) + wide) + "^"
        raise ValueError(f"{problem}\n  {before}{printable(after[:25].rstrip())}\n  {pointer}")

    def refuse_at(self, tree: ast.expr | ast.stmt, problem: str) -> NoReturn:
        self.refuse(len(self.text.encode()[: tree.col_offset].decode()), problem)

    def parse(self) -> ast.stmt:
        if odd := re.search(r"""['"\\\x00\ud800-\udfff]""", self.text):
            self.refuse(odd.start(), "a formula cannot hold this character")
        number = r"(?<![\w.])(?>\d+\.?\d*|\.\d+)(?>[eE][-+]?\d+)?+"
        word = r"(?!(?:and|or|if|else)\b)"
        if gap := re.search(rf"(?:{number} *(?=[^\W\d]|\()|\) *(?=[\w(])){word}(?!_\d)", self.text):
            self.refuse(gap.end(), "an operator is missing here: write 2*x for 2x")
        for name in re.finditer(rf"\b{word}\w+", self.text):
            if keyword.iskeyword(name[0]):
                self.refuse(name.start(), f"'{name[0]}' cannot be a name: choose another")
        try:
            with warnings.catch_warnings(action="ignore"):
                return ast.parse(self.text).body[0]
        except SyntaxError as error:
            problem = re.sub(r"(\. Perhaps| here\. Maybe|; use an).*", "", error.msg)
            offset = error.offset or len(self.text) + 1
            self.refuse(offset - 1, f"the formula cannot be read here: {problem}")
        except (RecursionError, MemoryError):
            self.refuse(0, "this statement nests too deeply: split it up, as in a = …; b = …")


def _statements(typed: str) -> Iterator[_Statement]:
    """Semicolons and, outside brackets, new lines end a statement. # starts a comment."""
    statement, depth = _Statement(typed), 0
    blanked = re.sub("#.*", lambda comment: " " * len(comment[0]), narrow(typed))
    for place, c in enumerate(blanked + ";"):
        if c == ";" or (c == "\n" and depth <= 0):
            if statement.text:
                yield statement
            statement, depth = _Statement(typed), 0
            continue
        spelt = " " if c.isspace() else _TYPED.get(c, c)
        if statement.text or spelt != " ":
            statement.text += spelt
            statement.places += [place] * len(spelt)
        if (depth := depth + (c in "([") - (c in ")]")) > MAX_NESTING:
            problem = f"brackets nest at most {MAX_NESTING} deep: name an inner part, as in a = …"
            statement.refuse(len(statement.text) - 1, problem)


def _call(statement: _Statement, tree: ast.Call) -> tuple[Op, list[ast.expr]]:
    name = tree.func.id if isinstance(tree.func, ast.Name) else ast.unparse(tree.func)
    if (op := OPS.get(_ALIASES.get(name, name))) is None:
        known = sorted({*_ALIASES, *OPS} - {op.name for op in OPERATORS.values()})
        near = get_close_matches(name.rpartition(".")[2].lower(), known, 1)
        hint = f"did you mean {near[0]}?" if near else f"the functions are {', '.join(known)}"
        hint = f"for a product, write {name}*(…)" if len(name) == 1 else hint
        statement.refuse_at(tree, f"'{name}' is not a function: {hint}")
    arguments = tree.args
    if op is ops.weighted_sum and len(arguments) == 2:
        arguments = [*arguments, ast.Constant(0)]
    lists = [x.elts for x in arguments[: op.lists] if isinstance(x, ast.List)]
    if tree.keywords or len(arguments) != len(op.partials):
        statement.refuse_at(tree, f"{name} takes {len(op.partials)} input(s), without names")
    if len(lists) != op.lists or len(set(map(len, lists))) > 1 or not all(lists):
        statement.refuse_at(tree, f"{name} takes {op.lists} list(s) of one length first, as [a, b]")
    return op, [x for items in lists for x in items] + arguments[op.lists :]


def _operation(
    statement: _Statement, tree: ast.expr, names: dict[str, Any]
) -> tuple[Callable[..., Any], Sequence[ast.expr]]:
    match tree:
        case ast.BinOp(a, ast.Pow(), ast.Constant(2)):
            return ops.square, [a]
        case ast.BinOp(ast.Name("e"), ast.Pow(), b) if "e" not in names:
            return ops.exp, [b]
        case ast.UnaryOp(ast.UAdd(), a):
            return (lambda x: x), [a]
        case ast.IfExp(condition, a, b):
            return ops.select, [condition, a, b]
        case ast.Call():
            return _call(statement, tree)
    if found := operator_in(tree):
        return found
    statement.refuse_at(tree, "a formula has only numbers, names, + - * / ^, tests and functions")


def _evaluate(
    statement: _Statement, tree: ast.expr, names: dict[str, Value], used: dict[str, Any]
) -> Any:
    """Left to right, on a stack of its own. `used` notes what each name first stood for."""
    todo: list[Any] = [tree]
    done: list[Any] = []
    while todo:
        match item := todo.pop():
            case (op, n):
                done[-n:] = [op(*done[-n:])]
            case ast.Constant(int(x) | float(x)):
                done.append(float(str(x)))  # a huge whole number becomes inf
            case ast.Name(name) if name in _CONSTANTS and name not in names:
                done.append(_CONSTANTS[name])
            case ast.Name(name):
                if name not in names and _ALIASES.get(name, name) in OPS and len(name) > 2:
                    statement.refuse_at(item, f"{name} needs brackets, {name}(…), or a value")
                used.setdefault(name, names.get(name))
                done.append(names.get(name, 1.0))  # all missing names are reported together
            case _:
                op, operands = _operation(statement, item, names)
                todo += [(op, len(operands)), *reversed(operands)]
    return done[0]


def read_formula(typed: str, values: dict[str, float], symbolic: bool = False) -> Value:
    """The formula's result, with a leaf for each of the values.

    If it is wanted only in symbols, a name may lack a value. Its leaf then holds NaN.
    """
    if len(typed) > MAX_LENGTH:
        raise ValueError(f"a formula has at most {MAX_LENGTH:,} characters, and this has "
                         f"{len(typed):,}: write it as a script instead")  # fmt: skip
    program: list[tuple[_Statement, str | None, ast.expr]] = []
    for statement in _statements(typed):
        if program and program[-1][1] is None:
            program[-1][0].refuse(0, "only the last statement may lack a name: write NAME = …")
        match tree := statement.parse():
            case ast.Assign([ast.Name(target)], body):
                program.append((statement, target, body))
            case ast.Expr(body):
                program.append((statement, None, body))
            case _:
                statement.refuse_at(tree, "a statement is NAME = expression, or an expression")
    if not program:
        raise ValueError('the formula is empty: try "J = (w*x - t)^2" w=0.5 x=2 t=3')
    leaves = {name: Value(x, label=name) for name, x in values.items()}
    names = dict(leaves)
    used: dict[str, Value | None] = {}
    for statement, name, body in program:
        result = _evaluate(statement, body, names, used)
        result = result if isinstance(result, Value) else Value(result)  # w = 0.5 makes a leaf too
        if name is not None:
            names[name] = result.named(result.label or name)
    if missing := [name for name in used if used[name] is None]:
        example = " ".join(f"{name}=1" for name in missing[:4])
        problem = f"no value for {', '.join(missing)}: add it after the formula, as in {example}"
        if re.fullmatch(r"\w{2,}", typed):
            raise ValueError(
                f"{problem}. Or did you mean xor, sincos, 2-2-1, FILE.py or FILE.json?"
            )
        if not symbolic:
            raise ValueError(problem)
        return read_formula(typed, values | dict.fromkeys(missing, math.nan))
    if unused := [name for name in leaves if used.get(name) is not leaves[name]]:
        raise ValueError(f"the formula never uses the value given for {', '.join(unused)}")
    return result
