"""grad, value_and_grad, jvp, jacobian and hessian."""

import math
from itertools import pairwise

import numpy as np
import pytest
from scipy.optimize import minimize, rosen_der, rosen_hess

import microbp
from microbp import (
    MLP,
    SGD,
    Value,
    define_op,
    fit,
    grad,
    hessian,
    jacobian,
    jvp,
    squared_error,
    total,
    value_and_grad,
    where,
)


def rosenbrock(x):
    return total(100 * (b - a**2) ** 2 + (1 - a) ** 2 for a, b in pairwise(x))


def tangent(f):
    return lambda x: jvp(f, x, 1.0)[1]


def test_results_mirror_the_argument():
    assert value_and_grad(lambda x: x**3)(2) == (8.0, 12.0)
    assert type(grad(lambda x: x**3)(np.float32(2))) is float
    assert grad(lambda x: x[0] * x[1])((2, 3)) == [3.0, 2.0]
    assert grad(lambda x: x[0] * x[0])([2, 3]) == [4.0, 0.0]
    assert grad(lambda x: x)(5.0) == 1.0
    array = grad(lambda x: x @ x)(np.array([1.0, 2.0]))
    assert array.dtype == float
    assert array.tolist() == [2.0, 4.0]
    assert jvp(lambda x: [x[0] * x[1], x[1], 7.0], [2, 3], [1, 10]) == ([6, 3, 7], [23, 10, 0])
    assert hessian(lambda x: x**3)(2.0) == 12.0


@pytest.mark.parametrize(
    ("f", "x", "expected"),
    [
        (lambda x: [x[0] * x[1]], [2, 3], [[3, 2]]),
        (lambda x: [x[0] * x[1], x[0], 5 * x[1]], [2, 3], [[3, 2], [1, 0], [0, 5]]),
        (lambda x: [x * x, -x], 3, [6, -1]),
        (lambda x: x[0] * x[1], [2, 3], [3, 2]),
    ],
)
def test_jacobian(f, x, expected):
    assert jacobian(f)(x) == expected
    assert jacobian(f)(np.array(x, float)) == pytest.approx(np.array(expected))


def test_rosenbrock_on_100_inputs_matches_scipy():
    x = np.linspace(-1, 2, 100)
    np.testing.assert_allclose(grad(rosenbrock)(x), rosen_der(x), rtol=1e-12)
    np.testing.assert_allclose(hessian(rosenbrock)(x), rosen_hess(x), rtol=1e-12)
    f, H = value_and_grad(rosenbrock), hessian(rosenbrock)
    assert minimize(f, [-1.2, 1], jac=True, hess=H, method="trust-exact").x == pytest.approx(
        1, 1e-4
    )


@pytest.mark.parametrize("outer", [grad, tangent])
@pytest.mark.parametrize("inner", [grad, tangent])
def test_nested_derivatives_keep_their_variables_apart(outer, inner):
    assert outer(lambda x: x * inner(lambda y: x + y)(1.0))(1.0) == 1
    assert outer(lambda x: x * inner(lambda y: x + y)(x))(1.0) == 1
    assert outer(lambda x: x * inner(lambda y: x * y)(2.0))(3.0) == 6
    assert outer(lambda x: inner(lambda y: x * y * y)(x))(3.0) == 12
    assert outer(inner(lambda x: 3 * x))(1.0) == 0
    assert outer(inner(outer(inner(microbp.sin))))(0.5) == pytest.approx(math.sin(0.5), rel=1e-15)


@pytest.mark.parametrize("x", [0.0, -2.0])
def test_powers_to_any_order(x):
    f, expected = lambda x: x**4, [4 * x**3, 12 * x**2, 24 * x, 24, 0, 0]
    for slope in expected:
        f = grad(f)
        assert f(x) == slope


def test_a_hessian_vector_product_needs_no_hessian():
    x, v = [0.5, -1.0, 2.0], [1.0, 2.0, 3.0]
    assert jvp(grad(rosenbrock), x, v)[1] == pytest.approx(rosen_hess(np.array(x)) @ v)


def test_one_value_given_twice_is_two_variables():
    v = Value(3.0)
    assert [d.data for d in grad(lambda x: x[0] ** 2 * x[1])([v, v])] == [18, 9]


@pytest.mark.parametrize(
    "call", [grad, value_and_grad, jacobian, hessian, tangent, lambda f: grad(grad(grad(f)))]
)
@pytest.mark.parametrize("boxed", [False, True])
def test_no_grad_outside_is_disturbed(call, boxed):
    w, x = Value(2.0), Value(0.5)
    h = w * w
    (h * x).backward()
    call(lambda x: (h * x + w).tanh())(x if boxed else 0.5)
    assert (w.grad, h.grad, x.grad) == (2.0, 0.5, 4.0)


def test_values_in_give_a_graph_that_reaches_closed_over_weights():
    w, x = Value(2.0), Value(3.0)
    assert grad(lambda x: w * x * x)(3.0) == 12.0
    grad(lambda x: w * x * x)(x).backward()
    assert (w.grad, x.grad) == (6.0, 4.0)
    v = Value(5.0)
    jvp(lambda x: x * x, 3.0, v)[1].backward()
    assert v.grad == 6.0


GATED = [
    (lambda x: (x**0.5 - 1).relu() + x * x, 0.0, 0.0, 2.0),
    (lambda x: x.relu().sqrt() + x**3, -1.0, 3.0, -6.0),
    (lambda x: where(x > 0, x.log(), x**3), -1.0, 3.0, -6.0),
    (lambda x: microbp.maximum(x.sqrt(), 1) * x, 0.0, 1.0, 0.0),
    (lambda x: x * x * x.detach(), 2.0, 8.0, 4.0),
]


@pytest.mark.parametrize(("f", "x", "first", "second"), GATED)
@pytest.mark.parametrize("d", [grad, tangent])
def test_closed_gates_pass_nothing_at_any_order_on_either_engine(f, x, first, second, d):
    assert (d(f)(x), d(grad(f))(x), d(tangent(f))(x)) == (first, second, second)
    value, (slope,) = microbp.compile(lambda xs: d(f)(xs[0]), 1).value_and_grad([x])
    assert (value, slope) == (first, second)


def test_a_compiled_derivative_follows_its_gates_from_point_to_point():
    slope = microbp.compile(lambda x: grad(lambda a: where(a > 0, a.log(), a * a))(x[0]), 1)
    assert slope(np.array([[4.0], [-3.0], [0.0]])).tolist() == [0.25, -6.0, 0.0]


def test_a_zero_tangent_leaves_its_variable_out():
    assert jvp(lambda x: x[0] ** x[1], [-2, 3], [1, 0]) == (-8, 12)


@pytest.mark.parametrize("activation", ["tanh", "relu"])
def test_fit_can_train_on_a_derivative(activation):
    nets = [MLP([1, 4, 1], activation, "linear", seed=1) for _ in range(2)]
    eager, fast = (lambda x, net=net: grad(lambda x: net(x)[0])(x) for net in nets)
    X, T = [[0.5], [-1.0], [2.0]], [[1.0], [0.0], [-1.0]]
    J = total(squared_error(eager([Value(x)]), t) for (x,), t in zip(X, T, strict=True)) / 3
    J.backward()
    SGD(nets[0].parameters(), lr=0.1).step()
    fit(fast, X, T, SGD(nets[1].parameters(biases=False), lr=0.1), epochs=1)
    slow, quick = ([w.data for w in net.parameters(biases=False)] for net in nets)
    assert quick == pytest.approx(slow, rel=1e-12)


def test_a_users_op_has_higher_derivatives():
    op = define_op("a2b", lambda a, b: a * a * b, lambda a, b, y: 2 * b * a, lambda a, b, y: a * a)
    assert hessian(lambda x: op(*x))([2, 3]) == [[6, 4], [4, 0]]
    assert grad(grad(lambda x: op(x, 3.0)))(2.0) == 6
    by_grad = define_op("by_grad", microbp.sin, lambda a, y: grad(microbp.sin)(a))
    assert grad(grad(by_grad))(1.0) == -math.sin(1.0)


def test_nothing_recurses():
    def long(x):
        y = x
        for _ in range(5000):
            y = y + x * x
        return y

    assert (grad(grad(long))(1.0), jvp(long, 1.0, 1.0)[1]) == (10000, 10001)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: grad(lambda x: None)(1), TypeError, "`return` missing"),
        (lambda: grad(lambda x: x.data)(1), TypeError, "must return a Value"),
        (lambda: grad(lambda x: [x, x])(1), TypeError, "one Value.*list of 2"),
        (lambda: hessian(lambda x: x)([1, 2]), TypeError, "one Value"),
        (lambda: jacobian(lambda x: [1.0])([1]), TypeError, "must return a Value"),
        (lambda: grad(microbp.log)(-1), ValueError, r"domain.*log\(-1\)"),
        (lambda: hessian(microbp.log)(-1), ValueError, "domain"),
        (lambda: jvp(microbp.sqrt, -1, 1), ValueError, "domain"),
        (lambda: jvp(total, [1, 2], [1]), ValueError, "x has 2.*v has 1"),
        (lambda: grad(total)([]), ValueError, "empty"),
        (lambda: grad(total)([[1, 2]]), ValueError, "flat list"),
        (lambda: grad(total)({1, 2}), TypeError, "not a set"),
        (lambda: grad(abs)("3"), TypeError, "real number"),
        (lambda: grad(Value(1)), TypeError, "backward"),
    ],
)
def test_bad_input(call, error, message):
    with pytest.raises(error, match=message):
        call()
    assert grad(lambda x: x * x)(3.0) == 6.0
