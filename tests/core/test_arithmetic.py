"""The rules of arithmetic, on each engine."""

import math
from math import inf, nan

import numpy as np
import pytest
from helpers.engines import compiled, compiled_batch, each_engine
from numpy.testing import assert_allclose

import microbp
from microbp import Value as V
from microbp import (
    define_op,
    dot,
    logsumexp,
    maximum,
    minimum,
    softmax,
    softmax_cross_entropy,
    total,
    where,
)
from microbp.nn.losses import SOFTMAX_ENTROPY

inverse = define_op("inverse", lambda a: 1 / a, lambda a, y: -y * y)
hypot = define_op(
    "hypot", lambda a, b: (a * a + b * b) ** 0.5, lambda a, b, y: a / y, lambda a, b, y: b / y
)

CASES = {
    "shared node": (lambda x: (h := 2 * x) * h + h, [3], 42, [26]),
    "node to a node": (lambda a, b: a**b, [3, 2], 9, [6, 9 * math.log(3)]),
    "number to a node": (lambda b: 3**b, [2], 9, [9 * math.log(3)]),
    "number minus node": (lambda x: 10 - x, [3], 7, [-1]),
    "number over node": (lambda x: 6 / x, [3], 2, [-2 / 3]),
    "NumPy number": (lambda x: np.float32(2) * x - np.int64(1), [3], 5, [2]),
    "polynomial at 0": (lambda x: 4 * x**0 + 5 * x**1 + 6 * x**2, [0], 4, [5]),
    "negative base": (lambda a, b: a**b, [-2, 3], -8, [12, nan]),
    "negative base, constant": (lambda a: a**3 + a**-1, [-2], -8.5, [11.75]),
    "zero base": (lambda a, b: a**b, [0, 2], 0, [0, 0]),
    "closed ReLU": (lambda x: (x**0.5 - 1).relu() + x, [0], 0, [1]),
    "side not taken": (lambda x: where(x > 0, x.sqrt(), -x), [-4], 4, [-1]),
    "side not the maximum": (lambda x: maximum(x.sqrt(), 1) + minimum(1 / x, 2), [0], 3, [0]),
    "gate behind a gate": (lambda x: maximum(where(x < 1, x.sqrt(), 2), 1), [0], 1, [0]),
    "arithmetic zero": (lambda x: 0 * x.sqrt(), [0], 0, [nan]),
    "negative zero through a gate": (lambda x: -0.0 * (x.sqrt() + 1).relu(), [0], 0, [nan]),
    "zero behind an open gate": (lambda x: (x.sqrt() * -0.0 + 1).relu(), [0], 1, [nan]),
    "closed gate on a dot": (lambda x: dot([2, 1], [x.sqrt(), x], -1).relu() + x, [0], 0, [1]),
    "detach": (lambda x: x.detach() * x + microbp.sqrt(x - 3).detach(), [3], 9, [3]),
    "softplus at 0": (lambda x: x.softplus(), [0], math.log(2), [0.5]),
    "logsumexp at a tie": (lambda *x: logsumexp(x), [1, 1], 1 + math.log(2), [0.5, 0.5]),
    "corners": (lambda x: x.relu() + abs(x), [0], 0, [0]),
    "ties": (lambda a, b: maximum(a, b) + 3 * minimum(a, b), [1, 1], 4, [2, 2]),
    "tanh far out": (lambda x: x.tanh(), [400], 1, [0]),
    "sigmoid far out": (lambda x: x.sigmoid(), [-800], 0, [0]),
    "exp overflows": (lambda x: x.exp(), [1000], inf, [inf]),
    "power overflows": (lambda x: x**7, [-1e100], -inf, [inf]),
    "division by zero": (lambda x: 1 / x, [0], inf, [-inf]),
    "log of zero": (lambda x: x.log(), [0], -inf, [inf]),
    "sigmoid at 40": (lambda x: x.sigmoid(), [40], 1, [math.exp(-40)]),
    "sigmoid at -40": (lambda x: x.sigmoid(), [-40], math.exp(-40), [math.exp(-40)]),
    "huge quotient": (lambda a, b: a / b, [1e200, 1e200], 1, [1e-200, -1e-200]),
    "huge score": (lambda *s: softmax_cross_entropy(s, [1, 0]), [0, 800], 800, [-1, 1]),
    "confident class": (
        lambda *s: 1e20 * softmax_cross_entropy(s, [1, 0]) + 1,
        [45, 0],
        1,
        [-1e20 * math.exp(-45), 1e20 * math.exp(-45)],
    ),
    "all scores masked": (
        lambda a, b, c: logsumexp([logsumexp([a, b]), c]),
        [-inf, -inf, 5],
        5,
        [0, 0, 1],
    ),
    "huge targets": (
        lambda s: SOFTMAX_ENTROPY(s, 0, 1e308, 1e308) * 0.5,
        [-800],
        inf,
        [-5e307],
    ),
    "softmax": (lambda *s: softmax(s)[0], [900, 900], 0.5, [0.25, -0.25]),
    "order of addition": (lambda a, b: 1 + (a + b), [1e20, -1e20], 1, [1, 1]),
    "conditions": (lambda x: where((x > 0) & (x != 2) | (x == -1), x * x, x), [3], 9, [6]),
    "empty sums": (lambda x: x + total([]) + dot([], [], x), [2], 4, [2]),
    "a user's op at a pole": (inverse, [0], inf, [-inf]),
    "a user's op with a constant": (lambda a: hypot(a, 4), [3], 5, [0.6]),
}


@each_engine
@pytest.mark.parametrize("case", CASES)
def test_value_and_gradient(engine, case):
    f, point, value, gradient = CASES[case]
    got = engine(f, *point)
    assert_allclose([got[0], *got[1]], [value, *gradient], rtol=1e-14, atol=0)


NANS = {
    "pow(-4, 0.5)": lambda x: x**0.5,
    "log(-4)": lambda x: (x.log() * 2).tanh(),
    "sqrt(-4)": lambda x: maximum(0, minimum(x.sqrt().relu(), 1)),
    "sub(∞, ∞)": lambda x: (y := (x * -1000).exp()) - y,
    "sin(∞)": lambda x: (x * -1000).exp().sin(),
}


@pytest.mark.parametrize("culprit", NANS)
def test_a_nan_stays_and_is_blamed(culprit):
    x = V(-4)
    y = NANS[culprit](x)
    assert type(y.data) is float and math.isnan(y.data)
    with pytest.raises(FloatingPointError) as caught:
        y.backward()
    assert culprit in str(caught.value) and x.grad == 0
    for engine in (compiled, compiled_batch):
        assert math.isnan(engine(NANS[culprit], -4)[0])


def test_a_nan_behind_a_closed_gate_is_not_blamed():
    x = V(-4)
    with pytest.raises(FloatingPointError, match=r"log\(-4\)"):
        where(x > 0, x.sqrt(), x.log()).backward()


def test_a_nan_leaf_is_named():
    with pytest.raises(FloatingPointError, match="'x'"):
        V(nan, label="x").relu().backward()


def test_a_users_op_is_never_complex():
    root = define_op("root", lambda a: abs(a**0.5), lambda a, y: 0.5 / y)
    assert math.isnan(root(V(-4)).data) and math.isnan(root(-4))


@pytest.mark.parametrize(
    "name", ["exp", "log", "sqrt", "sin", "cos", "tanh", "sigmoid", "relu", "softplus"]
)
def test_functions_take_numbers_and_nodes(name):
    f = getattr(microbp, name)
    assert type(f(2)) is float
    assert f(2) == f(np.float32(2)) == f(V(2)).data == getattr(V(2), name)().data
