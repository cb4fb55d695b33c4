"""Runs on the machine under test. It fails unless compiled code gives the eager engine's numbers,
and prints a digest of them, by which a second run is compared with the first."""

import hashlib
import math
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

import microbp
from microbp import MLP, SGD, Adam, Value, fit, softmax_cross_entropy, squared_error, total

FUNCTIONS = ["exp", "log", "sqrt", "tanh", "sigmoid", "softplus", "relu", "sin", "cos"]
EXTREMES = [0.0, -0.0, 1e-310, 700.0, -745.0, 1e5, 3e9, 1e18, math.inf, math.nan]

rng, digest = np.random.default_rng(0), hashlib.sha256()


def agree(what: str, compiled: Any, eager: Any, tolerance: float) -> None:
    np.testing.assert_allclose(compiled, eager, tolerance, tolerance / 1000, err_msg=what)
    digest.update(np.array(compiled).tobytes())


def function(name: str, f: Callable[[Any], Any]) -> None:
    points, expected = [], []
    for x in [*rng.uniform(-6, 6, 50), *EXTREMES]:
        with suppress(ArithmeticError, ValueError):  # the point is outside the domain
            (y := f(leaf := Value(x))).backward()
            points.append([x])
            expected.append([y.data, leaf.grad])
    assert len(points) > 20, name
    values, gradients = microbp.compile(lambda x: f(x[0]), 1).value_and_grad(np.array(points))
    agree(name, np.c_[values, gradients], expected, 1e-12)


def training(
    sizes: list[int],
    rows: int,
    batch: int,
    epochs: int,
    optimizer: type[SGD | Adam],
    loss: Callable[..., Any] = squared_error,
    **options: Any,
) -> None:
    X, T = rng.uniform(-1, 1, (rows, sizes[0])), np.eye(sizes[-1])[rng.choice(sizes[-1], rows)]
    compiled, eager = (MLP(sizes, seed=0, **options) for _ in range(2))
    fit(compiled, X, T, optimizer(compiled.parameters(), lr=0.1), loss=loss, epochs=epochs,
        batch_size=batch, shuffle=False)  # fmt: skip
    by_hand, samples = optimizer(eager.parameters(), lr=0.1), list(zip(X.tolist(), T.tolist()))
    for start in [*range(0, rows, batch)] * epochs:
        losses = [loss(eager(x), t) for x, t in samples[start : start + batch]]
        by_hand.zero_grad()
        (total(losses) / len(losses)).backward()
        by_hand.step()
    found, expected = ([w.data for w in net.parameters()] for net in (compiled, eager))
    agree(f"fit {sizes}", found, expected, 1e-9)
    outputs = [[z.data for z in compiled(x)] for x, _ in samples[:5]]
    agree(f"predict {sizes}", compiled.predict(X)[:5], outputs, 1e-11)


for name in FUNCTIONS:
    function(name, getattr(microbp, name))
function("power", lambda x: abs(x) ** 1.7)
training([2, 2, 2], 4, 1, 20, SGD)
training([3, 9, 7, 3], 21, 8, 3, Adam, softmax_cross_entropy, activation="tanh", output="linear")
training([20, 30, 3], 600, 600, 1, SGD, activation="relu")
print("digest", digest.hexdigest())
