"""diagnose: its alarms, and its silence on healthy graphs."""

import math
import random

import pytest

import microbp
from microbp import MLP, SGD, Value, diagnose, fit, squared_error, total, where
from microbp.nn.network import ACTIVATIONS

X, T = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]


def loss(net, X=X, T=T):
    return total(squared_error(net(x), t) for x, t in zip(X, T, strict=True))


def repeat(f, n):
    def chain(x):
        for _ in range(n):
            x = f(x)
        return x

    return chain


@pytest.mark.parametrize(
    ("f", "x", "phrases"),
    [
        (lambda x: ((x - 5).log() * 2).tanh(), 1, ["first NaN", "forward", "log(-4)", "positive"]),
        (lambda x: x.relu(), math.nan, ["first NaN is in the leaf x"]),
        (lambda x: x.exp() * 2, 1000, ["first infinity", "forward", "exp(1000): it overflows"]),
        (lambda x: x.exp() - x.exp(), 1000, ["exp(1000)", "first NaN", "sub(∞, ∞)"]),
        (lambda x: 1 / x, 0, ["div(1, 0)", "other than 0"]),
        (lambda x: where(x > 0, x.log(), x.sqrt()), -1, ["sqrt(-1)"]),
        (lambda x: x.exp().sigmoid(), 1000, ["exp(1000)", "backward pass first makes a NaN"]),
        (lambda x: x.sqrt(), 0, ["backward pass first makes an infinity", "sqrt(0)"]),
        (lambda x: (x * x).sqrt(), 0, ["sqrt(0)", "∞ is multiplied by 0", "∂J/∂x is NaN"]),
        (lambda x: (-2) ** x, 3, ["backward pass first makes a NaN", "pow(-2, 3)"]),
        (repeat(lambda y: y * 1e100, 4), 1e-300, ["backward", "1e300 is multiplied by 1e100"]),
        (lambda x: x.relu().named("y") * 2, -1, ["∂J/∂x is 0", "dead ReLU", "edge x → y"]),
        (lambda x: x.sigmoid().named("y") * 2, 40, ["saturated", "x → y", "4.248e-18"]),
        (lambda x: x.tanh() + Value(1), 10, ["tanh(10) is saturated"]),
        (lambda x: x * Value(0, label="k"), 2, ["factor of zero", "the value of k"]),
        (lambda x: (x * 2).tanh() + Value(3, label="c") * 0, 0.1, ["∂J/∂c is 0"]),
        (lambda x: x * 1e-12, 2, ["only 1e-12", "factor of 1e-12"]),
        (lambda x: microbp.maximum(x, 5), 2, ["maximum(2, 5) passes nothing back"]),
        (lambda x: (h := x.sin().named("h")) * 3 - h * 3, 2, ["paths that meet at h cancel"]),
        (lambda x: x.sin() ** 2 + x.cos() ** 2, 0.7, ["paths that meet at x cancel"]),
        (repeat(Value.sigmoid, 30), 1, ["vanishes", "30 edges"]),
        (repeat(Value.sigmoid, 5000), 1, ["∂J/∂x is 0", "vanishes"]),
        (repeat(lambda y: y * 3, 50), 1, ["explode", "7.179e23", "50 edges"]),
        (repeat(lambda y: y + y, 50), 1, ["explode", "paths add up"]),
        (lambda x: (1 / x).named("r") + 1, 1e-5, ["explode", "x → r"]),
    ],
)
def test_alarms(f, x, phrases):
    found = diagnose(f(Value(x, label="x")))
    assert not found.ok
    assert not found
    for phrase in phrases:
        assert phrase in str(found)


def micrograd_style(a):
    z = 2 * a + 2 + a
    q = z.relu() + z * a
    return (z * z).relu() + q + q * a


@pytest.mark.parametrize(
    ("f", "x"),
    [
        (lambda x: x, 1),
        (lambda x: x.log() + x * 5 - x.sin(), 2),
        (lambda x: x.log(), 1e12),
        (lambda x: (x - 1) ** 2, 1),
        (lambda x: (x**0.5 - 1).relu() + x, 0),
        (lambda x: where(x > 0, x.log(), x), -1),
        (lambda x: microbp.maximum(x, Value(5)), 2),
        (lambda x: microbp.logsumexp([x, -math.inf]), 2),
        (micrograd_style, -4),
    ],
)
def test_healthy_formulas(f, x):
    assert diagnose(f(Value(x))).ok


def test_dead_units_are_named():
    net = MLP([2, 2, 1], "relu", seed=0)
    for w in net.layers[0].parameters():
        w.data = -1.0
    J = loss(net)
    assert "y_q1 and y_q2 are dead ReLU units on all 4 samples" in str(diagnose(J))
    assert "a^2_1 and a^2_2 are dead" in str(diagnose(J, "nielsen"))
    assert not diagnose(J).ok


@pytest.mark.parametrize(
    ("sizes", "activation", "change", "phrase"),
    [
        ([2, 3, 1], "sigmoid", lambda w: 30.0, "are saturated sigmoid units"),
        ([2, 3, 1], "sigmoid", lambda w: 0.0, "identical"),
        ([2, *[4] * 15, 1], "sigmoid", lambda w: w, "vanishes"),
        ([2, *[4] * 10, 1], "linear", lambda w: 5 * w, "explode"),
    ],
)
def test_sick_networks(sizes, activation, change, phrase):
    net = MLP(sizes, activation, seed=0)
    for w in net.parameters():
        w.data = change(w.data)
    found = diagnose(loss(net, X[1:], T[1:]))
    assert phrase in found.alarms[0]
    assert len(found.alarms) <= 2


@pytest.mark.parametrize(
    "activation", [*ACTIVATIONS, microbp.sin, lambda s: where(s > 0, s, s / 9)]
)
def test_healthy_networks_get_no_alarm(activation):
    rng = random.Random(0)
    for seed in range(25):
        hidden = [rng.randint(10, 16) for _ in range(rng.randint(1, 3))]
        net = MLP([3, *hidden, 2], activation, "linear", seed=seed)
        X = [
            [rng.choice([0, rng.gauss(0, 1)]) for _ in range(3)] for _ in range(rng.choice([1, 5]))
        ]
        found = diagnose(loss(net, X, [[rng.random(), 1] for _ in X]))
        assert found.ok, found


def test_a_hand_built_relu_network_is_judged_by_layers():
    rng = random.Random(0)

    def layer(x, m, bias):
        weights = [[Value(rng.uniform(-1, 1)) for _ in x] for _ in range(m)]
        return [sum((w * a for w, a in zip(ws, x, strict=True)), Value(bias)) for ws in weights]

    for bias, ok in ((0.0, True), (-9.0, False)):
        y = [Value(0.5), Value(-1.0)]
        for _ in range(2):
            y = [s.relu() for s in layer(y, 12, bias)]
        assert diagnose((layer(y, 1, 0.0)[0] - 1) ** 2).ok is ok


@pytest.mark.parametrize("activation", ["sigmoid", "tanh", "relu"])
def test_a_trained_network_gets_no_alarm(activation):
    net = MLP([2, 8, 1], activation, "sigmoid", seed=0)
    fit(net, X, T, SGD(net.parameters(), lr=2, momentum=0.9), epochs=20000)
    for J in (loss(net), *(loss(net, [x], [t]) for x, t in zip(X, T, strict=True))):
        assert J.data < 1e-4
        assert diagnose(J).ok


def test_least_squares_at_its_minimum_gets_no_alarm():
    net = MLP([2, 1], "linear")
    net.set_weights([([[0, 0]], 0.5)])  # the best line through XOR, where the samples' flows cancel
    assert diagnose(loss(net)).ok


def test_it_changes_no_grad_and_shows_labels_as_text():
    x = Value(-1.0, label="a\x1b[2Jb")
    x.grad = 7.0
    assert "a\\x1b[2Jb" in str(diagnose(x.relu()))
    assert x.grad == 7.0


def test_many_faults_make_a_short_report():
    assert len(diagnose(total(Value(k) * 0 for k in range(2000))).alarms) == 6


def test_bad_input():
    with pytest.raises(TypeError, match="one Value"):
        diagnose([Value(1.0)])
    with pytest.raises(ValueError, match="nielsen"):
        diagnose(Value(1.0), "leibniz")
