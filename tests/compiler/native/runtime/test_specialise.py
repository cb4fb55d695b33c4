"""A program's own machine code gives the interpreter's results, bit for bit."""

import numpy as np
import pytest
from training.test_fit_equals_eager import MODELS, OPTIMIZERS, data

import microbp
from microbp import SGD, fit
from microbp.compiler.back_end import forget_plans
from microbp.compiler.native.runtime import machine


def both_ways(monkeypatch, job):
    results, made = [], []

    def specialised(*args, real=machine.specialised, **known):
        made.append(known)
        return real(*args, **known)

    monkeypatch.setattr(machine, "specialised", specialised)
    for tiles in (0, 1):
        forget_plans()
        monkeypatch.setattr(machine, "break_even", lambda program, cycles, tiles=tiles: tiles)
        results.append(job())
        assert bool(made) == bool(tiles)
    np.testing.assert_equal(*results)


@pytest.mark.parametrize(
    ("model", "optimizer", "batch_size"),
    [
        ("tanh", "adam", 1),
        ("relu", "momentum", 1),
        ("relu", "plain", 5),
        ("recurrent", "momentum", 1),
        ("every other weight", "adam", 2),
        ("attention", "plain", 1),
    ],
)
def test_training(monkeypatch, model, optimizer, batch_size):
    def job():
        net, params = MODELS[model]()
        options = {"epochs": 20, "batch_size": batch_size, "seed": 0, "on_epoch": lambda h: None}
        history = fit(net, *data(7, 3, 2), OPTIMIZERS[optimizer](params), **options)
        return history.loss, [w.data for w in params]

    both_ways(monkeypatch, job)


def test_a_change_of_rule_during_training(monkeypatch):
    def job():
        net, params = MODELS["tanh"]()
        optimizer = SGD(params, 0.1)

        def add_momentum(history):
            optimizer.momentum = 0.5

        return fit(net, *data(7, 3, 2), optimizer, epochs=4, on_epoch=add_momentum).loss

    both_ways(monkeypatch, job)


def test_a_function(monkeypatch):
    def f(x):
        return microbp.logsumexp([x[0].sin() ** x[1], (x[0] / x[1]).softplus(), x[1].log().relu()])

    points = np.random.default_rng(0).normal(size=(30, 2)) * [1e9, 3]
    both_ways(monkeypatch, lambda: list(map(microbp.compile(f, 2).value_and_grad, points)))
