"""Works through a view's equations as a reader would: from the names on the page, in NumPy.

A reader knows only what it is given and what the equations define. It runs no code of the engine.
"""

import operator
import re
from functools import reduce

import numpy as np

from microbp.explain.formulas import Form, Number, Word


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def softmax(x, axis):
    return np.exp(x) / np.exp(x).sum(axis, keepdims=True)


FUNCTIONS = {
    "exp": np.exp, "log": np.log, "sqrt": np.sqrt, "sin": np.sin, "cos": np.cos, "tanh": np.tanh,
    "abs": np.abs, "sign": np.sign, "maximum": np.maximum, "minimum": np.minimum, "where": np.where,
    "sigmoid": sigmoid, "relu": lambda x: np.maximum(x, 0), "softmax": lambda x: softmax(x, 0),
    "softplus": lambda x: np.logaddexp(0, x), "swish": lambda x: x * sigmoid(x),
}  # fmt: skip
OPERATORS = {
    "+": operator.add, "-": operator.sub, "/": operator.truediv, "**": operator.pow,
    "*": operator.mul, "×": operator.mul, "⊙": operator.mul, "@": operator.matmul,
    "<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge, "==": operator.eq,
    "!=": operator.ne, "and": np.logical_and, "or": np.logical_or,
}  # fmt: skip


class Reader:
    """For equations in plain numbers. `known` holds each name's value."""

    def __init__(self, frames, given):
        self.known = {"½": 0.5, "π": np.pi, **given}
        self.new = {}  # what stands to the left of a ←
        formulas = [line.formula for frame in frames for line in frame.lines if line.formula]
        formulas = [x for f in formulas for x in (f.parts if f.kind == "," else [f])]
        todo = [f for f in formulas if f.kind == "="]
        with np.errstate(all="ignore"):
            while len(left := [f for f in todo if not self.learn(f.parts)]) < len(todo):
                todo = left  # an equation may come before what its terms are
            self.unread = [side for f in formulas if f.kind == "=" for side in self.check(f.parts)]
            for f in formulas:
                if f.kind == "←" and str(f) != "w ← w + Δw":
                    self.unread += self.check(f.parts[1].parts)
                    self.new[self.key(f.parts[0])] = self.value(f.parts[1].parts[0])

    def is_name(self, f):
        named_call = f.kind == "call" and f.function not in FUNCTIONS
        return isinstance(f, Word) or f.kind in ("d", "∇") or named_call

    def key(self, f):
        return str(f)

    def recall(self, f):
        return self.known[self.key(f)]

    def remember(self, f, value):
        self.known[self.key(f)] = value

    def value(self, f):
        if isinstance(f, Number):
            return np.float64(f.value)
        if self.is_name(f):
            return self.recall(f)
        xs = [self.value(part) for part in f.parts]
        if f.kind == "call":
            return FUNCTIONS[f.function](*xs)
        if f.kind in ("neg", "[]"):
            return -xs[0] if f.kind == "neg" else 1.0 * xs[0]
        return reduce(OPERATORS[f.kind], xs)

    def attempt(self, f):
        try:
            return self.value(f)
        except KeyError:
            return None

    def learn(self, sides):
        """Each name among the sides gets the value of the first side that can be worked out."""
        value = next((x for x in map(self.attempt, sides) if x is not None), None)
        for side in sides if value is not None else ():
            name, sign = (side.parts[0], -1) if side.kind == "neg" else (side, 1)
            if self.is_name(name) and self.attempt(name) is None:
                self.remember(name, sign * value)
        return value is not None

    def check(self, sides):
        """All sides must be equal. Returns those that hold a name which nothing defines."""
        values = list(map(self.attempt, sides))
        found = [x for x in values if x is not None]
        for x in found:
            assert np.allclose(x, found[0], rtol=1e-8, atol=1e-10), Form("=", *sides)
        return [side for side, x in zip(sides, values) if x is None]


class MatrixReader(Reader):
    """A sample is a column. Σ_i runs across, and any other Σ down."""

    def key(self, f):
        text = re.sub(r"\^?\(i\)|_j$", "", str(f))
        return "s_p" if text == "s" else text  # as in softmax(s)_p

    def learn(self, sides):
        """Never from a matrix that is shown, if there is a rule to go by."""
        rules = [side for side in sides if not side.tall and not isinstance(side, Number)]
        has_rule = len(rules) > 1 and any(
            not self.is_name(x) and x.kind != "neg" for x in rules[1:]
        )
        return super().learn(rules if has_rule else sides)

    def value(self, f):
        if f.kind == "matrix":
            return np.array([[x.value for x in row] for row in f.rows])
        if f.kind == "Σ":
            return self.value(f.parts[1]).sum(int(str(f.parts[0]) == "i"), keepdims=True)
        if f.kind == "@" and str(f.parts[0]) == "1ᵀ":
            return reduce(operator.matmul, map(self.value, f.parts[1:])).sum(0, keepdims=True)
        if f.kind in ("T", "_"):
            return self.value(f.parts[0]).T if f.kind == "T" else self.value(f.parts[0])
        return super().value(f)


AXES = ["i", *"djkmnpqr", "h6"]


class IndexReader(Reader):
    """Each index has an axis of its own. What is known is stored as [sample, *its indices]."""

    def indices(self, f):
        subscripts = " ".join(x.name.sub for x in f.walk() if isinstance(x, Word))
        return list(dict.fromkeys(re.findall(r"h\d|[a-z]", subscripts)))

    def key(self, f):
        """w^3_kj is w^3_jk with other letters, and δ^(i) is δ; but J^(i) is not J."""
        text = re.sub(r"(?<![JC])\^\(i\)|(?<=\d)\(i\)", "", str(f))
        if self.indices(f)[:1] == ["k"] and re.search(r"\^\d", text):
            text = re.sub("_[jk]+", lambda m: m[0].translate(str.maketrans("jk", "kj")), text)
        return text

    def axes(self, f):
        return [AXES.index(letter) for letter in ["i", *self.indices(f)]]

    def recall(self, f):
        stored, axes = np.asarray(super().recall(f)), self.axes(f)
        padded = stored.reshape(stored.shape + (1,) * (len(AXES) - stored.ndim))
        return np.moveaxis(padded, range(len(axes)), axes)

    def remember(self, f, value):
        axes = self.axes(f)
        value = np.moveaxis(value + np.zeros((1,) * len(AXES)), axes, range(len(axes)))
        super().remember(f, value.reshape(value.shape[: len(axes)]))  # fails if an index is loose

    def value(self, f):
        if f.kind == "Σ":
            return self.value(f.parts[1]).sum(AXES.index(str(f.parts[0])), keepdims=True)
        if f.kind == "_":
            (whole,), index = f.parts[0].parts, str(f.parts[1])
            return softmax(self.value(Word(whole.name._replace(sub=index))), AXES.index(index))
        return super().value(f)
