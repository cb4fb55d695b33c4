"""One epoch of `fit` equals the eager loop, on models wired at random."""

import random

import numpy as np
import pytest
from training.test_any_model import assert_trains_as_eager
from training.test_fit_equals_eager import OPTIMIZERS, by_hand, data

from microbp import Value, dot, fit, logsumexp, maximum, total, where

JOINS = [
    lambda a, b: a * b,
    lambda a, b: a - b,
    lambda a, b: (a + b).relu(),
    lambda a, b: maximum(a, b),
    lambda a, b: where(a > 0, (a * a * a).sqrt() * b, b),  # NaN behind the gate
    lambda a, b: logsumexp([a, b]).sin(),
    lambda a, b: a / (2 + b**2),
    lambda a, b: a.detach() * b,
]


def random_model(seed, inputs):
    """Blocks over slices of what came before, with weights that are shared, frozen or constant."""
    rng, weights, steps, size = random.Random(seed), [], [], inputs
    odd = rng.choice([0, 0, 0.1])

    def weight():
        if weights and rng.random() < odd:
            return rng.choice([rng.choice(weights), 0.25, Value(0.5)])
        weights.append(Value(rng.uniform(-0.5, 0.5)))
        return weights[-1]

    def some(n):
        start = rng.choice([0, size - n, rng.randrange(size - n + 1)])
        return range(start, start + n) if rng.random() < 0.7 else rng.choices(range(size), k=n)

    for first in [True] + [False] * rng.randrange(5):
        n = min(size, rng.choice([1, 2, 3, 5, 9, 17, 40]))
        if first or rng.random() < 0.6:
            units, at = rng.choice([1, 1, 2, 4, 7, 13]), some(n)
            rows = [([weight() for _ in at], weight()) for _ in range(units)]
            g = rng.choice([Value.tanh, Value.relu, Value.sigmoid])
            steps += [
                lambda v, r=r, at=at, g=g: g(dot(r[0], [v[i] for i in at], r[1])) for r in rows
            ]
            size += units
        else:
            join, w = rng.choice(JOINS), weight()
            pairs = list(zip(some(n), some(n), strict=True))
            steps += [lambda v, p=p, f=join, w=w: f(v[p[0]], w * v[p[1]]) for p in pairs]
            size += n

    def model(x):
        v = list(x)
        for step in steps:
            v.append(step(v))
        return [total(v[inputs:]) / size, v[-1]]

    return model, weights


@pytest.mark.parametrize("seed", range(200))
def test_a_random_model(seed):
    rng = random.Random(-seed)
    inputs, optimizer = rng.choice([1, 3, 18, 41]), OPTIMIZERS["momentum"]
    rows, batch_size = rng.choice([(3, 1), (3, 1), (7, 2), (11, 6), (21, 17), (300, None)])
    X, T = data(rows, inputs, 2, seed)
    (compiled, ours), (eager, theirs) = (random_model(seed, inputs) for _ in range(2))
    history = fit(compiled, X, T, optimizer(ours), epochs=1, batch_size=batch_size, shuffle=False)
    losses = by_hand(eager, X, T, optimizer(theirs), epochs=1, batch_size=batch_size)
    got, expected = [w.data for w in ours] + history.loss, [w.data for w in theirs] + losses
    np.testing.assert_allclose(got, expected, rtol=1e-12, atol=1e-13)


@pytest.mark.parametrize("seed", range(100))
def test_a_random_model_at_each_position(seed):
    """Its matrices are applied many times, side by side or in turn, on rows of several lengths."""
    rng = random.Random(-seed)
    width, recurrent = rng.choice([1, 3, 18]), rng.random() < 0.4
    rows, batch = rng.choice([(3, 1), (7, 2), (11, 6), (21, 17)])
    lengths = rng.choices([1, 2, 3, 5, 9], k=rng.choice([1, 3]))
    X = [[rng.random() for _ in range(width * rng.choice(lengths))] for _ in range(rows)]

    def build():
        cell, weights = random_model(seed, width + 2)

        def model(x):
            outputs = [[x[0], x[-1]]]
            for i in range(0, len(x), width):
                outputs.append(cell(x[i : i + width] + outputs[-1 if recurrent else 0]))
            return [total(column) / len(outputs) for column in zip(*outputs)]

        return model, weights

    T = data(rows, 1, 2, seed)[1]
    assert_trains_as_eager(build, X, T, batch, clip_norm=rng.choice([None, 0.05]))
