"""Graphs that the tests of the explanations share."""

import math
import re

from hypothesis import strategies as st

from microbp import MLP, Value, squared_error
from microbp.ops import OPS

LABELS = [
    "layer:0", "<w> <b>", 'a"b', "{a|b}", "</script>", "[red]", "权重", "&lt;", "\\G", "end\\",
    "$5 % _x_", "*a*",
]  # fmt: skip


def baydin():
    x1, x2 = Value(2, label="x1"), Value(5, label="x2")
    return x1.log() + x1 * x2 - x2.sin(), x1, x2


def mazur():
    net = MLP([2, 2, 2])
    net.set_weights([([[0.15, 0.2], [0.25, 0.3]], 0.35), ([[0.4, 0.45], [0.5, 0.55]], 0.6)])
    return squared_error(net([0.05, 0.1]), [0.01, 0.99]), net


def leaves(**values):
    return [Value(x, label=name) for name, x in values.items()]


def labelled():
    xs = [Value(i + 1, label=label) for i, label in enumerate(LABELS)]
    J = xs[0]
    for x in xs[1:]:
        J = J * x
    return J


@st.composite
def graphs(draw, size=8):
    """A graph over the whole op table, with shared nodes and constants; and its leaves."""
    numbers = st.sampled_from([0.0, 1.0, -1.0, 2.0, 12.0]) | st.floats(-3, 3)
    xs = [Value(x) for x in draw(st.lists(numbers, min_size=1, max_size=3))]
    nodes = list(xs)
    for _ in range(draw(st.integers(1, size))):
        op = OPS[draw(st.sampled_from(sorted(OPS)))]
        n = len(op.partials) + op.lists * draw(st.integers(0, 1))
        operands = [nodes[-1], *(draw(st.sampled_from(nodes) | numbers) for _ in range(n - 1))]
        nodes.append(op(*draw(st.permutations(operands))))
    return nodes[-1], xs


def arithmetic(text):
    """(line, what Python makes of its numbers, its result) for each line of plain arithmetic."""
    for line in text.splitlines():
        sides = re.sub(r"(?<=\S)  \(.*", "", line).split(" = ")
        if len(sides) > 2 and re.fullmatch(r"[-−+×·/²½().e\d ]+", sides[-2]):
            python = sides[-2].translate(
                {ord("−"): "-", ord("×"): "*", ord("·"): "*", ord("²"): "**2", ord("½"): "0.5"}
            )
            try:
                got, shown = eval(python), float(sides[-1])
            except (ArithmeticError, ValueError):  # Python has no 1/0, and no ∞ by that name
                continue
            if math.isfinite(got):
                yield line, got, shown
