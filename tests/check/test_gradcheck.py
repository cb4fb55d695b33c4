"""gradcheck's verdicts and sentences."""

import math
import random
import re

import numpy as np
import pytest

import microbp
from microbp import MLP, Value, define_op, grad, gradcheck, squared_error, total, where
from microbp.ops import weighted_sum


def test_false_alarms():
    at_corner = gradcheck(microbp.relu, 0.0)
    assert (at_corner.verdict, at_corner.ok, bool(at_corner)) == ("corner", False, False)
    assert "relu(0) has a corner, with slope 0 on the left and 1 on the right" in str(at_corner)
    assert gradcheck(lambda x: 1e12 + x, 1.0).ok


def shifted_by_data(x):
    top = max(a.data for a in x)
    return total((a - top).exp() for a in x).log() + top


@pytest.mark.parametrize(
    ("f", "x"),
    [
        *((microbp.log, x) for x in (1e-300, 1e-9, 1.0, 1e9, 1e300)),
        *((microbp.tanh, x) for x in (0.0, 1e-300, 12.0, 25.0, 1e300)),
        *((microbp.exp, x) for x in (-700.0, 709.78)),
        (microbp.sin, 1e9),
        (microbp.cos, math.pi),
        (lambda x: (x - 1).log(), 1 + 1e-12),
        (lambda x: x.relu() + 1, 1e-9),
        (lambda x: x.relu() ** 2, 0.0),
        (lambda x: 1e12 + x.sin(), 1.0),
        (lambda x: (1e20 + x) - 1e20, 1.0),
        (lambda x: 1e-200 * (1e30 * x).sin(), 0.0),
        (lambda x: x**3, 0.0),
        (lambda x: x - x, 1.0),
        (lambda x: x, 2.0),
        (lambda x: x[1], [2, 3]),
        (lambda x: x[0] * x[1], [1e150, 1e-150]),
        (lambda x: x @ x, np.arange(50.0)),
        (lambda x: x * x.detach(), 3.0),
        (lambda x: x + (x.relu() - x).detach(), -2.0),
        (lambda x: microbp.softmax(x)[0], [1, 2, 3]),
        (lambda x: (x**0.5 - 1).relu() + x, 1e-3),
        (lambda x: x * x if x > 0 else -x, 1e-7),
        (lambda x: grad(lambda y: x * x * y)(1.0), 2.0),
        (shifted_by_data, [1, 2, 3]),
    ],
)
def test_right_gradients_are_ok(f, x):
    assert gradcheck(f, x).verdict == "ok"


@pytest.mark.parametrize(
    ("f", "x"),
    [
        (abs, 0.0),
        (microbp.sqrt, 0.0),
        (microbp.maximum, [1, 1]),
        (max, [2, 2]),
        (lambda x: x**1.5, 0.0),
        (lambda x: x[0] ** x[1], [-2, 3]),
        (lambda x: x.relu() - (-x).relu(), 0.0),
        (lambda x: x.relu() + 1, 1e-300),
        (lambda x: 1e12 + x.relu(), 0.0),
        (lambda x: where(x > 0, x + 1, x), 0.0),
        (lambda x: where(x, 1.0, x.exp()), 0.0),  # the sides meet, and their slopes differ
        (lambda x: x if x > 0 else -x, 0.0),
        (define_op("ramp", lambda a: max(a, 0.0), lambda a, y: float(a > 0)), 0.0),
    ],
)
def test_corners_jumps_and_edges(f, x):
    assert gradcheck(f, x).verdict == "corner"


naive = define_op("naive", lambda a: math.log(1 + math.exp(a)), lambda a, y: 1 / (1 + math.exp(-a)))
single = define_op("single", lambda a: np.sin(np.float32(float(a))), lambda a, y: math.cos(a))
lossy = define_op("lossy", lambda a: (a + 1e20) - 1e20, lambda a, y: 1.0)
strict_log = define_op("strict_log", math.log, lambda a, y: 1 / a)


@pytest.mark.parametrize("op", [naive, single, lossy, strict_log])
def test_round_off_inside_a_users_op_is_never_called_wrong(op):
    for x in np.linspace(-45, 45, 301) if op is not strict_log else np.logspace(-300, 300, 50):
        assert gradcheck(op, x).verdict != "wrong", x


@pytest.mark.parametrize(
    ("f", "x"),
    [
        (microbp.sin, 1e300),
        (lambda x: (x * 1e20 + x) - x * 1e20, 1.0),  # the backward pass itself loses the 1
        (lambda x: 1e30 + x * x.data, 1.0),
        (define_op("buried", lambda a: 1e20 + math.sin(a), lambda a, y: 5.0 * math.cos(a)), 1.0),
    ],
)
def test_what_round_off_hides_is_not_called_ok(f, x):
    assert gradcheck(f, x).verdict == "inconclusive"


@pytest.mark.parametrize(
    ("forward", "partials", "x", "words"),
    [
        (math.cos, [lambda a, y: math.sin(a)], 1.5, r"mine\(1.5\) it gives 0.997495.*flipped sign"),
        (lambda a: a**3, [lambda a, y: 2 * a * a], 1.5, "constant factor.* 2/3 times"),
        (math.exp, [lambda a, y: 0], 0.4, "left at 0"),
        (math.tanh, [lambda a, y: -y * y], 0.4, "off by -1"),
        (microbp.sigmoid, [lambda a, y: a * (1 - a)], 0.3, "where the output belongs"),
        (microbp.softplus, [lambda a, y: microbp.exp(a) / (1 + microbp.exp(a))], 800, "stable"),
        (lambda a: 1e-30 * math.sin(a), [lambda a, y: 1e-30], 1.0, "its input is wrong"),
        (math.log, [lambda a, y: -1 / a], 1e-200, "flipped sign"),
        (math.tanh, [lambda a, y: y * y - 1], 12.0, "its input is wrong"),
        (lambda a: max(a, 0.0), [lambda a, y: 1.0], -2.0, "slope is 0"),
        (lambda a, b: a * b, [lambda a, b, y: a, lambda a, b, y: a], [2, 3], "input 1 .*swapped"),
        (lambda a, b: a / b, [lambda a, b, y: 1 / b, lambda a, b, y: -b / a**2], [2, 3],
         "input 2 .*swapped"),
    ],
)  # fmt: skip
def test_a_wrong_rule_is_named_with_its_input_point_and_slip(forward, partials, x, words):
    check = gradcheck(define_op("mine", forward, *partials), x)
    assert (check.verdict, check.wrong_ops) == ("wrong", ["mine"])
    assert re.search(words, str(check))


def test_a_wrong_rule_is_found_where_the_whole_cannot_show_it():
    flipped = define_op("flipped", microbp.sin, lambda a, y: -microbp.cos(a))
    for f in (lambda x: flipped(flipped(x)), lambda x: 1e30 + flipped(x), lambda x: 0 * flipped(x)):
        assert gradcheck(f, 1.0).wrong_ops == ["flipped"]


def overwritten(x):
    y = x * 2
    y.data *= 3
    return y.sin()


def closes_over_data(x):
    return define_op("scale", lambda a: a * x.data, lambda a, y: x.data)(x)


@pytest.mark.parametrize(
    ("f", "x", "words"),
    [
        (lambda x: x * x.data, 3, "gives 3 and the slope is 6"),
        (lambda x: x * x.data, 3, "In mul(3, 3), input 2 is a plain number"),
        (lambda x: x[0] + Value(x[1].data ** 2, label="h"), [1, 3], "along x[1]"),
        (lambda x: Value(math.sin(x.data), label="h"), 0, "leaf named h"),
        (lambda x: x - x.data, 1, "slope is 0"),
        (lambda x: x.detach() * x * x.data, 2, "gives 4 and the slope is 8"),
        (lambda x: total(x) + 1e-3 * x[37].data ** 2, list(range(100)), "along x[37]"),
        (overwritten, 1, "mul(1, 2) was changed through .data"),
        (closes_over_data, 2, "its rule reads one"),
    ],
)
def test_a_cut_through_data(f, x, words):
    check = gradcheck(f, x)
    assert (check.verdict, check.wrong_ops) == ("wrong", [])
    assert "the graph is cut" in str(check)
    assert words in str(check)


def test_random_functions():
    rng = random.Random(0)
    for f in (lambda x: x * rng.random(), lambda x: total(x * (rng.random() < 0.5) for _ in "abc")):
        check = gradcheck(f, 1.0)
        assert check.verdict == "inconclusive"
        assert "random" in str(check)
    assert gradcheck(lambda x: x * random.Random(0).random(), 1.0).ok


@pytest.mark.parametrize("activation", ["sigmoid", "tanh", "relu", "softplus"])
def test_a_network_costs_a_few_passes_not_one_a_weight(activation):
    net, calls = MLP([2, 10, 10, 1], activation, "linear", seed=0), []

    def make_loss():
        calls.append(1)
        return total(squared_error(net([k / 7, 1 - k / 3]), [0.3]) for k in range(12))

    check = gradcheck(make_loss, net.parameters())
    assert check.ok
    assert len(calls) < 20
    make_loss().backward()
    assert check.gradient == [w.grad for w in net.parameters()]


def test_one_wrong_partial_among_many_is_found(monkeypatch):
    def slopes(ws, xs, b, y):
        return [x * (1.001 if i == 123 else 1) for i, x in enumerate(xs)]

    monkeypatch.setattr(weighted_sum, "partials", (slopes, *weighted_sum.partials[1:]))
    net, x = MLP([200, 2, 1], seed=0), np.linspace(-1, 1, 200)
    assert "dot for item 124 of input 1" in str(gradcheck(lambda: net(x)[0], net))


@pytest.mark.parametrize("fail_at", [None, 1, 3, 6])
def test_data_and_grad_are_left_as_they_were(fail_at):
    w, other, calls = Value(0.1), Value(0.7), []
    w.grad, other.grad = 5.0, 6.0

    def make_loss():
        calls.append(1)
        (w * 2).backward()
        if len(calls) == fail_at:
            raise KeyboardInterrupt
        return (w * other).sin()

    if fail_at:
        with pytest.raises(KeyboardInterrupt):
            gradcheck(make_loss, [w])
    else:
        assert gradcheck(make_loss, [w]).ok
    assert (w.data, w.grad, other.data, other.grad) == (0.1, 5.0, 0.7, 6.0)


W = Value(2.0)
SQUARE = W * W


@pytest.mark.parametrize(
    ("f", "x", "error", "message"),
    [
        (lambda x: None, 1, TypeError, "must return a Value"),
        (lambda x: x.data, 1, TypeError, "must return a Value"),
        (lambda x: [x, x], 1, TypeError, "one Value"),
        (lambda a, b: a, [1, 2], TypeError, "one argument"),
        (microbp.log, -1, ValueError, r"domain.*log\(-1\)"),
        (microbp.log, 0, ValueError, r"domain.*log\(0\)"),
        (lambda x: ((x - 5).log() * 2).tanh(), 1, ValueError, r"log\(-4\)"),
        (microbp.relu, math.nan, ValueError, "finite point"),
        (SQUARE, [W], TypeError, "takes a function"),
        (lambda: SQUARE + 1, [W], ValueError, "built before"),
        (lambda: W * W, [SQUARE], ValueError, "leaves behind it"),
        (lambda: W * W, [2.0], TypeError, "must be a Value"),
        (lambda: W * W, [], ValueError, "empty"),
    ],
)
def test_bad_input(f, x, error, message):
    with pytest.raises(error, match=message):
        gradcheck(f, x)
