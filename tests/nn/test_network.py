"""Networks, losses and optimizers, on the eager engine."""

import math

import numpy as np
import pytest
from pytest import approx

from microbp import (
    MLP,
    SGD,
    Adam,
    Neuron,
    Value,
    sigmoid_cross_entropy,
    softmax_cross_entropy,
    squared_error,
)


def test_a_neuron_is_two_nodes():
    neuron = Neuron(3, seed=0)
    y = neuron([1, 2, 3])
    (s,) = y.inputs
    assert (y.op.name, s.op.name) == ("sigmoid", "dot")
    assert all(x.op is None for x in s.inputs) and s.inputs[:3] == tuple(neuron.w)


def test_a_network_returns_a_list_at_any_width():
    assert len(MLP([3, 1, 2])([1, 2, 3])) == 2
    assert len(MLP([1, 1])(0.5)) == 1


def test_a_seed_fixes_the_weights():
    a, b, c = ([w.data for w in MLP([2, 3, 1], seed=s).parameters()] for s in (0, 0, 1))
    assert a == b != c and len(set(a)) == 13


@pytest.mark.parametrize("activation", ["tanh", "relu"])
def test_signals_keep_their_size_at_the_start(activation):
    x = np.random.default_rng(0).normal(size=(50, 64))
    z = MLP([64] * 7, activation, output="linear", seed=0).predict(x)
    assert 0.2 < z.std() < 3


@pytest.mark.parametrize(
    ("mistake", "error", "message"),
    [
        (lambda: MLP(3, [4, 4, 1]), TypeError, r"MLP\(\[3, 4, 4, 1\], "),
        (lambda: MLP([3]), ValueError, "output size"),
        (lambda: MLP([3, 0, 1]), ValueError, "at least 1"),
        (lambda: MLP([3, 1], "sigmod"), ValueError, "sigmoid, tanh"),
        (lambda: MLP([10**5, 10**5]), ValueError, "limit"),
        (lambda: Neuron(3)([1] * 5), ValueError, "3.*5"),
        (lambda: Neuron(3)(np.ones((5, 3))), ValueError, r"3.*\(5, 3\)"),
        (lambda: MLP([3, 1])([[1, 2, 3]] * 5), ValueError, "3.*5 row"),
        (lambda: squared_error([1, 2], [1, 2, 3]), ValueError, "2 output.*3 target"),
        (lambda: softmax_cross_entropy([1, 2], 2), ValueError, "is 2, .* classes 0 to 1"),
        (lambda: SGD([Value(1)], 0), ValueError, "lr must be positive"),
        (lambda: SGD([Value(1)], math.nan), ValueError, "lr must be positive"),
        (lambda: SGD([Value(1)], 0.1, momentum=1), ValueError, "momentum"),
        (lambda: SGD([], 0.1), ValueError, "empty"),
        (lambda: SGD([Value(1) * 2], 0.1), ValueError, "leaves"),
        (lambda: Adam(MLP([1, 1])), TypeError, r"parameters\(\)"),
    ],
)
def test_mistakes_are_named(mistake, error, message):
    with pytest.raises(error, match=message):
        mistake()


def test_set_weights_changes_all_or_nothing():
    net = MLP([2, 2, 1], seed=0)
    before = [w.data for w in net.parameters()]
    with pytest.raises(ValueError, match=r"layer 1 needs W of shape \(1, 2\)"):
        net.set_weights([(np.ones((2, 2)), [0, 0]), (np.ones((2, 1)), [0])])
    assert [w.data for w in net.parameters()] == before


def test_losses():
    assert squared_error([1, 2], [0, 4]).data == 2.5
    assert squared_error([1, 2], [0, 4], half=False).data == 5
    assert sigmoid_cross_entropy([0, 40], [1, 0]).data == approx(math.log(2) + 40)
    assert sigmoid_cross_entropy([40], [1]).data == approx(math.exp(-40), abs=0)
    assert softmax_cross_entropy([0, math.log(3)], [0, 1]).data == approx(math.log(4 / 3))


def moves(optimizer_for, gradients):
    w = Value(1)
    optimizer = optimizer_for([w, w])
    for w.grad in gradients:
        optimizer.step()
        yield w.data


def test_momentum_adds_a_share_of_the_last_change():
    assert list(moves(lambda ws: SGD(ws, 0.1, momentum=0.5), [2, 1])) == approx([0.8, 0.6])


def test_weight_decay():
    assert list(moves(lambda ws: SGD(ws, 0.1, weight_decay=0.5), [2])) == approx([0.75])


def test_adam_follows_its_paper():
    m, v = (0.9 * 0.2 + 0.1 * -1) / (1 - 0.9**2), (0.999 * 0.004 + 0.001) / (1 - 0.999**2)
    assert list(moves(lambda ws: Adam(ws, 0.1), [2, -1])) == approx([0.9, 0.9 - 0.1 * m / v**0.5])


@pytest.mark.parametrize("make", [lambda ws: SGD(ws, 0.1, 0.5), Adam])
@pytest.mark.parametrize("bad", [math.nan, math.inf])
def test_no_weight_moves_on_a_gradient_that_is_not_finite(make, bad):
    ws = [Value(1), Value(2)]
    ws[0].grad, ws[1].grad = 1, bad
    optimizer = make(ws)
    with pytest.raises(FloatingPointError, match=r"params\[1\]"):
        optimizer.step()
    assert [w.data for w in ws] == [1, 2] and not any(map(any, optimizer.state))
