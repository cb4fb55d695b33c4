"""On random networks: the engine = the lecture's δ rule = BP1 to BP4."""

import math

import numpy as np
import pytest
from helpers.agreement import assert_four_equations_agree, assert_same_grads, engine_grads, flat
from hypothesis import given, settings
from hypothesis import strategies as st

from microbp import (
    MLP,
    SGD,
    fit,
    sigmoid_cross_entropy,
    sin,
    softmax_cross_entropy,
    squared_error,
)
from microbp.backward import topological
from microbp.nn import matrix_backprop
from microbp.testing import batches, networks

G = {  # the activation, and its slope in terms of its own output, as a lecture writes them
    "sigmoid": (lambda s: 1 / (1 + math.exp(-s)), lambda y: y * (1 - y)),
    "tanh": (math.tanh, lambda y: 1 - y * y),
    "relu": (lambda s: max(s, 0.0), lambda y: float(y > 0)),
    "softplus": (lambda s: math.log(1 + math.exp(s)), lambda y: 1 - math.exp(-y)),
    "linear": (lambda s: s, lambda y: 1.0),
}


def delta_rule(net, x, t):
    """∂J/∂w = −δ·y for one sample, unit by unit, with δ = e·g′."""
    layers, ys = [layer.neurons for layer in net.layers], [x]
    for units in layers:
        s = [sum(w.data * y for w, y in zip(u.w, ys[-1], strict=True)) for u in units]
        s = [s_q + (0 if u.b is None else u.b.data) for s_q, u in zip(s, units, strict=True)]
        ys.append([G[units[0].activation][0](s_q) for s_q in s])
    e, grads = [t_p - z_p for t_p, z_p in zip(t, ys[-1], strict=True)], []
    for units, below, above in reversed(list(zip(layers, ys, ys[1:], strict=False))):
        delta = [e_q * G[units[0].activation][1](y) for e_q, y in zip(e, above, strict=True)]
        biases = [-d * (units[0].b is not None) for d in delta]
        grads.insert(0, ([[-d * y for y in below] for d in delta], biases))
        e = [sum(d * u.w[q].data for d, u in zip(delta, units, strict=True))
             for q in range(len(below))]  # fmt: skip
    return grads


@given(networks(), st.data())
def test_the_engine_follows_the_delta_rule(net, data):
    X, T = data.draw(batches(net, max_rows=1))
    assert_same_grads(engine_grads(net, X, T)[1], delta_rule(net, X[0], T[0]))


def losses(net):
    """Those that are not refused for this network."""
    raw = net.layers[-1].neurons[0].activation != "sigmoid"
    fitting = {
        squared_error: True,
        sigmoid_cross_entropy: raw,
        softmax_cross_entropy: raw and net.sizes[-1] > 1,
    }
    return st.sampled_from([loss for loss in fitting if fitting[loss]])


@given(networks(), st.data())
def test_the_engine_follows_the_four_equations(net, data):
    loss = data.draw(losses(net))
    assert_four_equations_agree(net, *data.draw(batches(net)), loss)


@settings(max_examples=50)
@given(networks(), st.data())
def test_a_batch_gradient_is_the_mean_of_its_samples(net, data):
    loss = data.draw(losses(net))
    X, T = data.draw(batches(net))
    each = [flat(engine_grads(net, [x], [t], loss)[1]) for x, t in zip(X, T, strict=True)]
    mean = [[np.mean(each, axis=0)]]
    assert_same_grads(engine_grads(net, X, T, loss)[1], mean)
    assert_same_grads(matrix_backprop(net, X, T, loss).grads, mean)

    before = flat(net.get_weights())  # one compiled step with η = 1 moves by the gradient
    fit(net, X, T, SGD(net.parameters(), lr=1.0), loss=loss, epochs=1)
    assert_same_grads([[before - flat(net.get_weights())]], mean)


@given(networks(), st.data())
def test_z_a_and_delta_are_the_graphs_own(net, data):
    (x,), (t,) = data.draw(batches(net, max_rows=1))
    J = squared_error(net(x), t)
    J.backward()
    matrix = matrix_backprop(net, x, t)
    for place in {node.place for node in topological(J)} - {None}:
        s, *_, y = [node for node in topological(J) if node.place == place] * 2
        ours = [v[place.layer][place.unit] for v in (matrix.z, matrix.a, matrix.delta)]
        assert ours == pytest.approx([s.data, y.data, s.grad], rel=1e-11, abs=1e-11)


def test_mazurs_example():
    net = MLP([2, 2, 2])
    net.set_weights([([[0.15, 0.2], [0.25, 0.3]], 0.35), ([[0.4, 0.45], [0.5, 0.55]], 0.6)])
    matrix = matrix_backprop(net, [0.05, 0.1], [0.01, 0.99])
    assert matrix.cost == pytest.approx(0.298371109, abs=1e-9)
    assert matrix.grads[0][0][0, 0] == pytest.approx(0.000438568, abs=1e-9)
    assert matrix.grads[1][0][0, 0] == pytest.approx(0.082167041, abs=1e-9)
    assert all(w.grad == 0 for w in net.parameters())


@pytest.mark.parametrize(
    ("sizes", "X", "T", "shape"),
    [
        ([2, 3, 1], [1, 2], 0.5, (3,)),
        ([2, 3, 1], [[1, 2]], [0.5], (3, 1)),
        ([2, 3, 1], np.ones((5, 2)), np.ones(5), (3, 5)),
        ([1, 3, 1], 2.0, 0.5, (3,)),
        ([1, 3, 1], [1, 2, 3, 4], [1, 2, 3, 4], (3, 4)),
    ],
)
def test_a_batch_has_one_column_a_sample(sizes, X, T, shape):
    assert matrix_backprop(MLP(sizes), X, T).delta[0].shape == shape


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((MLP([2, 1]), [1, 2, 3], [1]), "2 input.*of 3"),
        ((MLP([2, 1]), [[1, 2], [3, 4]], [1]), "2 sample.*T has 1"),
        ((MLP([2, 1], sin), [1, 2], [1]), "activation"),
        ((MLP([2, 1]), [1, 2], [1], abs), "loss is"),
    ],
)
def test_bad_input(arguments, message):
    with pytest.raises(ValueError, match=message):
        matrix_backprop(*arguments)
