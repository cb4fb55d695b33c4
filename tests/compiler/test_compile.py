"""`compile` and `predict`: shapes, and functions that cannot be replayed."""

import math
import pickle
import random

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize, rosen, rosen_der

import microbp
from microbp import MLP, Layer, Value, define_op, relu, sin


def rosenbrock(x):
    return sum(100 * (x[i + 1] - x[i] ** 2) ** 2 + (1 - x[i]) ** 2 for i in range(len(x) - 1))


@pytest.mark.parametrize("n", [2, 5, 37])
@pytest.mark.parametrize("points", [1, 2, 3, 4, 5, 17, 70, 3001])
def test_many_points(n, points):
    X = np.random.default_rng(0).normal(size=(points, n))
    f = microbp.compile(rosenbrock, n)
    values, gradients = f.value_and_grad(X)
    assert_allclose(values, rosen(X.T), rtol=1e-13)
    assert_allclose(gradients, [rosen_der(x) for x in X], rtol=1e-12, atol=1e-11)
    assert_allclose(f(np.asfortranarray(X)), values, rtol=0)


def test_one_point_fits_scipy():
    f = pickle.loads(pickle.dumps(microbp.compile(rosenbrock, 4)))
    value, gradient = f.value_and_grad([0, 0, 0, 0])
    assert (type(value), value, gradient.tolist()) == (float, 3, [-2, -2, -2, 0])
    assert_allclose(minimize(f.value_and_grad, np.zeros(4), jac=True).x, 1, atol=1e-4)


def test_a_single_input_may_be_a_number():
    assert microbp.compile(lambda x: x[0] ** 2, 1).value_and_grad(3)[0] == 9


@pytest.mark.parametrize(
    ("f", "slope"), [(lambda x: x[1], 1), (lambda x: 2.0, 0), (lambda x: Value(2) * 1, 0)]
)
def test_trivial_functions(f, slope):
    value, gradient = microbp.compile(f, 2).value_and_grad([1, 2])
    assert (value, gradient.tolist()) == (2, [0, slope])


def test_a_long_chain():
    def f(x):
        y = x[0]
        for _ in range(10_000):
            y = y + 1e-4 * sin(y * x[1])
        return y

    xs = [Value(0.5), Value(1.5)]
    f(xs).backward()
    gradients = microbp.compile(f, 2).value_and_grad([[0.5, 1.5]] * 5)[1]
    assert_allclose(gradients, [[x.grad for x in xs]] * 5, rtol=1e-12)


@pytest.mark.parametrize("shape", [(3,), (4, 3), (2, 1), (0, 2), (1, 1, 2)])
def test_a_wrong_shape_gives_both_sizes(shape):
    with pytest.raises(ValueError, match=r"2 number\(s\)") as caught:
        microbp.compile(rosenbrock, 2).value_and_grad(np.ones(shape))
    assert str(shape) in str(caught.value)


@pytest.mark.parametrize(
    "f",
    [
        lambda x: x[0] if x[0] > 0 else -x[0],
        lambda x: x[0] if (2 * x[0]).data > 0 else -x[0],
        lambda x: max(x[0], 0),
        lambda x: x[0] * x[0].data,
        lambda x: x[0] * Value(x[0].data),
        lambda x: x[0] * math.exp(x[0].data),
        lambda x: x[0] * np.exp(x[0].data),
        lambda x: x[0] * round(x[0].data),
        lambda x: define_op("ramp", lambda a: a if a > 0 else 0, lambda a, y: 1)(x[0]),
    ],
)
def test_reading_a_traced_number_is_refused(f):
    with pytest.raises(TypeError, match="where"):
        microbp.compile(f, 1)


def test_a_random_function_is_refused():
    with pytest.raises(ValueError, match="random"):
        microbp.compile(lambda x: x[0] * random.random(), 1)


def test_a_function_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr("microbp.compiler.trace.watch.MAX_OPERATIONS", 100)
    with pytest.raises(ValueError, match="limit for compiling is 100"):
        microbp.compile(rosenbrock, 20)


def test_several_outputs_have_values_but_no_gradient():
    f = microbp.compile(lambda x: [x[1], 2 * x[0], 7], 2)
    assert f([1, 3]).tolist() == [3, 2, 7] and f([[1, 3]] * 5).shape == (5, 3)
    with pytest.raises(TypeError, match="one Value, not 3"):
        f.value_and_grad([1, 3])


def test_closed_over_values_are_followed():
    w = Value(2)
    f = microbp.compile(lambda x: w * x[0] + w.detach(), 1)
    assert f([3]) == 8
    w.data = 5
    assert f([3]) == 20


def test_a_users_rule_may_change_between_compilations():
    slope = [1.0]
    scaled = define_op("scaled", lambda a: slope[0] * a, lambda a, y: slope[0])
    for slope[0] in (2.0, 3.0):
        assert microbp.compile(lambda x: scaled(x[0]), 1)([1]) == slope[0]


@pytest.mark.parametrize("width", [2, 20])
def test_the_gradient_of_a_network_by_its_inputs(width):
    net = MLP([width, 5, 1], "relu", output="tanh", seed=0)
    X = np.random.default_rng(0).normal(size=(9, width))
    for x, gradient in zip(X, microbp.compile(net, width).value_and_grad(X)[1], strict=True):
        xs = list(map(Value, x))
        net(xs)[0].backward()
        assert_allclose(gradient, [v.grad for v in xs], atol=1e-14)


@pytest.mark.parametrize("sizes", [[1, 1], [3, 5, 2], [21, 9, 6]])
@pytest.mark.parametrize("rows", [1, 2, 7, 300, 20_001])
def test_predict(sizes, rows):
    net = MLP(sizes, "tanh", seed=0)
    expected = X = np.random.default_rng(0).normal(size=(rows, sizes[0]))
    for W, b in net.get_weights():
        expected = np.tanh(expected @ W.T + b)
    assert_allclose(net.predict(X), expected, atol=1e-14)


def test_predict_follows_every_change_to_the_network():
    net, x = MLP([2, 3, 1], seed=0), [0.3, -0.7]
    unit = net.layers[0].neurons[0]
    for change in (
        lambda: None,
        lambda: setattr(unit.w[0], "data", 5),
        lambda: unit.w.__setitem__(1, unit.w[0]),
        lambda: setattr(unit, "activation", "tanh"),
        lambda: setattr(unit, "activation", lambda s: relu(s) + 1),
        lambda: setattr(unit, "b", None),
        lambda: net.layers.append(Layer(1, 1, seed=0)),
    ):
        change()
        assert_allclose(net.predict([x]), [[net(x)[0].data]], rtol=1e-14)


def test_predict_names_what_is_wrong():
    with pytest.raises(ValueError, match=r"2 number\(s\), got 3"):
        MLP([2, 1]).predict(np.ones((4, 3)))
    with pytest.raises(ValueError, match="row 1, column 0"):
        MLP([2, 1]).predict([[1, 2], [math.nan, 2]])
