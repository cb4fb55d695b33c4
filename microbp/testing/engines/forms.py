"""The ways in which an op can be written, such as x - y, x - 3 and 3 - x, and their names."""

import operator
from collections.abc import Iterable, Sequence
from itertools import product
from typing import Any, NamedTuple

from microbp import ops
from microbp.ops import OPS, Op
from microbp.support.operand import Rule
from microbp.testing.graphs import Assignment, Expression

# How Python spells the ops that are operators. Any other op is a method of the same name.
OPERATORS: dict[Op, Rule] = {
    ops.add: operator.add, ops.multiply: operator.mul, ops.subtract: operator.sub,
    ops.divide: operator.truediv, ops.power: operator.pow, ops.negate: operator.neg,
    ops.square: lambda a: a**2, ops.absolute: abs,
}  # fmt: skip
_OTHER_NAMES = {"+": "add", "-": "sub", "*": "mul", "/": "div", "**": "pow", "truediv": "div",
                "rtruediv": "rdiv"}  # fmt: skip


class Form(NamedTuple):
    op: Op
    is_node: tuple[bool, ...]  # for each operand; the others are plain numbers

    @property
    def inputs(self) -> int:
        return sum(self.is_node)

    @property
    def is_reflected(self) -> bool:
        return not self.is_node[0]

    @property
    def name(self) -> str:
        """As `require=` has it."""
        return "r" * self.is_reflected + self.op.name

    @property
    def method(self) -> str:
        if self.op not in OPERATORS:
            return self.op.name
        name = "pow" if self.op is ops.square else OPERATORS[self.op].__name__
        return f"__{'r' * self.is_reflected}{name}__"

    def step(self, inputs: Sequence[int] = (0, 1), constant: float = 3.0) -> Assignment:
        """The op on these variables or earlier steps."""
        nodes = iter(inputs)
        return Assignment(self.op, tuple(next(nodes) if n else constant for n in self.is_node))

    def __str__(self) -> str:
        return Expression((0, 0), (self.step(),)).formula.removeprefix("J = ")


def form_of(step: Assignment) -> Form:
    return Form(step.op, tuple(isinstance(a, int) for a in step.operands))


def all_forms() -> list[Form]:
    """The operators first. Of one op's forms, the plainest is first."""
    candidates = [op for op in OPS.values() if not op.lists and len(op.partials) <= 2]
    return [
        Form(op, is_node)
        for op in dict.fromkeys([*OPERATORS, *candidates])
        for is_node in product((True, False), repeat=len(op.partials))
        if is_node[0] or (any(is_node) and op in OPERATORS)
    ]


def apply(op: Op, operands: list[Any]) -> Any:
    """Do an op as a user of the engine writes it."""
    operands = [int(a) if type(a) is float and a.is_integer() else a for a in operands]
    if op in OPERATORS:
        return OPERATORS[op](*operands)
    return getattr(operands[0], op.name)(*operands[1:])


class Requirement(NamedTuple):
    name: str
    forms: tuple[Form, ...]  # any one of them meets it


def requirements(names: Iterable[str | Op] | str | Op) -> list[Requirement]:
    """From "add, mul, tanh|relu", or a list of such names or of ops."""
    items = [names] if isinstance(names, (str, Op)) else list(names)
    if not all(isinstance(item, (str, Op)) for item in items):
        raise TypeError(f'require lists ops by name, as in ["add", "tanh"]; not {names!r:.60}')
    words = [word for item in items for word in str(item).replace(",", " ").split()]
    choices = [[_forms_named(name) for name in word.split("|")] for word in words]
    found = (
        Requirement("|".join(forms[0].name for forms in choice), sum(choice, ()))
        for choice in choices
    )
    return list(dict.fromkeys(found))


def _forms_named(word: str) -> tuple[Form, ...]:
    name = word.strip("_").lower()
    if not (forms := [form for form in all_forms() if form.name == _OTHER_NAMES.get(name, name)]):
        known = ", ".join(dict.fromkeys(form.name for form in all_forms()))
        raise ValueError(f"there is no op called {word!r} to require; the ops are {known}")
    # Most engines take only a plain number as the exponent, and some take only a node.
    return tuple(forms[::-1] if forms[0].op is ops.power else forms[:1])
