"""Worked examples from the literature."""

import pytest
from helpers.engines import each_engine
from numpy.testing import assert_allclose
from pytest import approx

from microbp import MLP, SGD, fit, log, sigmoid, sin, squared_error

# Matt Mazur, "A Step by Step Backpropagation Example". His biases are not trained.
X, T = [0.05, 0.10], [0.01, 0.99]


def mazur():
    net = MLP([2, 2, 2])
    net.set_weights([([[0.15, 0.20], [0.25, 0.30]], 0.35), ([[0.40, 0.45], [0.50, 0.55]], 0.60)])
    return net


def train_eagerly(net, updates):
    optimizer = SGD(net.parameters(biases=False), lr=0.5)
    for _ in range(updates):
        net.zero_grad()
        squared_error(net(X), T).backward()
        optimizer.step()


def train_compiled(net, updates):
    fit(net, [X], [T], SGD(net.parameters(biases=False), lr=0.5), epochs=updates)


def test_mazur_gradients():
    net = mazur()
    J = squared_error(net(X), T)
    J.backward()
    assert J.data == approx(0.298371109, abs=1e-9)
    assert net.layers[0].neurons[0].w[0].grad == approx(0.000438568, abs=1e-9)
    assert net.layers[1].neurons[0].w[0].grad == approx(0.082167041, abs=1e-9)


@pytest.mark.parametrize("train", [train_eagerly, train_compiled])
def test_mazur_updates(train):
    net = mazur()
    train(net, 1)
    (W1, b1), (W2, b2) = net.get_weights()
    assert_allclose(W1, [[0.149780716, 0.19956143], [0.24975114, 0.29950229]], 0, 5e-9)
    assert_allclose(W2, [[0.35891648, 0.408666186], [0.511301270, 0.561370121]], 0, 5e-9)
    assert [*b1, *b2] == [0.35, 0.35, 0.60, 0.60]
    # The post's 0.291027924 comes from using updated output weights for the hidden gradients.
    assert squared_error(net(X), T).data == approx(0.291027773693599, abs=1e-14)
    train(net, 9999)
    assert squared_error(net(X), T).data == approx(3.51018778e-5, abs=1e-13)


@each_engine
def test_baydin_et_al_2018(engine):
    value, gradient = engine(lambda x1, x2: log(x1) + x1 * x2 - sin(x2), 2, 5)
    assert [value, *gradient] == approx([11.652, 5.5, 1.716], abs=5e-4)


@each_engine
def test_cs231n(engine):
    def neuron(w0, w1, w2, x0, x1):
        return sigmoid(w0 * x0 + w1 * x1 + w2)

    value, gradient = engine(neuron, 2, -3, -3, -1, -2)
    assert [value, *gradient] == approx([0.73, -0.20, -0.39, 0.20, 0.39, -0.59], abs=5e-3)


@each_engine
def test_olah_2015(engine):
    assert engine(lambda a, b: (a + b) * (b + 1), 2, 1) == (6, [2, 5])
