"""`diagnose` finds the textbook's failures in any units, and is quiet on networks that train."""

import random

import numpy as np
import pytest

import microbp
from microbp import MLP, SGD, Adam, Value, diagnose, dot, fit, squared_error, total
from microbp.data.problems import LR, MOMENTUM, xor

XOR = xor()
every_unit = pytest.mark.parametrize("unit", [1e-9, 1e-3, 1, 1e3, 1e9])


def mean_loss(net, X=XOR.X, T=XOR.T, loss=squared_error):
    return total(loss(net(x), t) for x, t in zip(X, T, strict=True)) / len(X)


def alarms(J):
    return " ".join(diagnose(J).alarms)


@every_unit
@pytest.mark.parametrize("seed", range(10))
def test_a_deep_sigmoid_network(seed, unit):
    net = MLP([2, *[8] * 9, 1], seed=seed)
    for J in (mean_loss(net), squared_error(net([0.3, 0.8]), [1])):
        assert "vanishes layer by layer" in alarms(J * unit)


@pytest.mark.parametrize("weight", [0.5, 0.0])
def test_equal_weights(weight):
    net = MLP([2, 2, 1])
    for w in net.parameters():
        w.data = weight
    assert "identical" in alarms(mean_loss(net))
    net.layers[1].neurons[0].w[0].data = 0.7  # now the two get different gradients, and part
    assert "identical" not in alarms(mean_loss(net))


@pytest.mark.parametrize("batch_size", [1, None])
def test_xor_stalls_are_told_from_solutions(batch_size):
    stalls = 0
    for seed in range(20):
        net = MLP(XOR.sizes, seed=seed)
        optimizer = SGD(net.parameters(), LR, MOMENTUM)
        history = fit(net, XOR.X, XOR.T, optimizer, batch_size=batch_size, epochs=10_000,
                      target_loss=XOR.target_loss(XOR.tolerance), seed=seed)  # fmt: skip
        found = alarms(mean_loss(net))
        stalls += not history.converged
        assert not found if history.converged else "saturated" in found and "error" in found
    assert stalls


@every_unit
def test_a_recurrence(unit):
    wx, wh, b, h = Value(0.5), Value(0.3), Value(0.1), Value(0.0)
    for _ in range(40):
        h = dot([wx, wh], [1.0, h], b).tanh()
    assert "vanishes through the repeats" in alarms((h - 1) ** 2 * unit)


@every_unit
@pytest.mark.parametrize("rows", [1, 3])
def test_dead_units(unit, rows):
    net = MLP([2, 4, 1], "relu", "linear", seed=0)
    net.set_weights([(-np.ones((4, 2)), -1), (np.arange(4)[None] / 4, 0)])
    T = unit * np.array([0.02, 0.03, 0.04])
    assert "dead" in alarms(mean_loss(net, XOR.X[:rows], T[:rows]))


@every_unit
def test_a_healthy_network_in_any_units(unit):
    net = MLP([2, 8, 8, 1], "relu", "linear", seed=0)
    assert diagnose(mean_loss(net, XOR.X, unit * np.array(XOR.T))).ok
    w, b = Value(0.5), Value(0.1)
    assert diagnose(total((w * x + b - unit * x) ** 2 for x in (1, 2, 3))).ok


def transformer(seed, std, width=8):
    rng = random.Random(seed)

    def matrix(m, n):
        return [[Value(rng.gauss(0, std)) for _ in range(n)] for _ in range(m)]

    def linear(W, x):
        return [sum(w * a for w, a in zip(row, x, strict=True)) for row in W]

    def norm(x):
        scale = (sum(a * a for a in x) / len(x) + 1e-5) ** -0.5
        return [a * scale for a in x]

    table, Q, K, V, out, head = (matrix(width, width) for _ in range(6))
    up, down = matrix(2 * width, width), matrix(width, 2 * width)
    keys, values, losses = [], [], []
    for token, following in [(0, 3), (3, 1), (1, 2)][: 1 + seed % 3]:
        x = norm(table[token])
        keys.append(linear(K, x))
        values.append(linear(V, x))
        q = linear(Q, x)
        attention = microbp.softmax(dot(q, k) / width**0.5 for k in keys)
        mixed = [dot(attention, column) for column in zip(*values, strict=True)]
        x = [a + b for a, b in zip(x, linear(out, mixed), strict=True)]
        hidden = [s.relu() for s in linear(up, norm(x))]
        x = [a + b for a, b in zip(x, linear(down, hidden), strict=True)]
        losses.append(-microbp.softmax(linear(head, x))[following].log())
    return sum(losses) / len(losses)


@pytest.mark.parametrize("std", [0.02, 0.3])
@pytest.mark.parametrize("seed", range(3))
def test_a_small_transformer(seed, std):
    found = diagnose(transformer(seed, std))
    assert found.ok and "output layer" not in str(found) and "∂J/∂u" not in str(found)


def test_an_all_clear_says_what_was_looked_at():
    text = str(diagnose(mean_loss(MLP([2, 3, 1], seed=0))))
    assert "13 weights" in text and "4 samples" in text and "saturated" in text


def test_fresh_networks_that_train_well_raise_no_alarm():
    rng, quiet = random.Random(0), []
    for seed in range(150):
        n, g = rng.choice([1, 2, 5, 12]), rng.choice(["sigmoid", "tanh", "relu", "softplus"])
        hidden = [rng.choice([3, 4, 8, 16]) for _ in range(rng.randint(1, 5))]
        X = np.random.default_rng(seed).normal(size=(64, n))
        T = np.tanh(X[:, 0] - 0.5 * X[:, -1] ** 2) * 0.4 + 0.5
        net = MLP([n, *hidden, 1], g, rng.choice(["linear", "sigmoid"]), seed=seed)
        rows = rng.choice([1, 4, 16])
        ok = diagnose(mean_loss(net, X[:rows], T[:rows])).ok
        fit(net, X, T, Adam(net.parameters(), 0.01), epochs=600)
        if np.mean((net.predict(X)[:, 0] - T) ** 2) < 0.05 * T.var():
            quiet.append(ok)
    assert len(quiet) > 100 and np.mean(quiet) >= 0.95


def test_a_step_size_that_is_too_large(command):
    assert "η = 100 is too large" in command("train xor --lr 100")
    assert "too large" not in command("train xor --lr 0.001 --epochs 50")


def test_micrograds_way_to_make_a_network_gets_the_whole_recipe():
    recipe = r"""MLP\(\[2, 16, 16, 1\], "relu", output="linear"\).*list"""
    with pytest.raises(TypeError, match=recipe):
        MLP(2, [16, 16, 1])
