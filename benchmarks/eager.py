"""Building a graph and running backward, without compiling. A repeat is one of each."""

from __future__ import annotations

import tracemalloc
from typing import Any

import numpy as np

from benchmarks.functions import repeat
from benchmarks.networks import Training
from benchmarks.race import Run

POINT = (1.5, 2.0, 0.3)


def expression(a: Any, b: Any, c: Any, relu: Any) -> Any:
    """Thirteen operations, of the kinds that every peer has."""
    d = a * b + c**2
    e = relu(d * (a - b) + 3 * d)
    return e / b + c * a - 1


def _scalars(make: Any) -> Run:
    def once() -> Any:
        a, b, c = make(POINT[0]), make(POINT[1]), make(POINT[2])
        expression(a, b, c, type(a).relu).backward()
        return a.grad, b.grad, c.grad

    return repeat(once)


def microbp_expression(w: None) -> Run:
    from microbp import Value

    return _scalars(Value)


def micrograd_expression(w: None) -> Run:
    from micrograd.engine import Value

    return _scalars(Value)


def torch_expression(w: None) -> Run:
    import torch

    return _scalars(lambda x: torch.tensor(x, dtype=torch.float64, requires_grad=True))


def autograd_expression(w: None) -> Run:
    import autograd
    from autograd.numpy import maximum

    return repeat(autograd.grad(expression, (0, 1, 2)), *POINT, lambda x: maximum(x, 0.0))


def xad_expression(w: None) -> Run:
    from xad import math
    from xad.adj_1st import Real, Tape

    tape = Tape()
    tape.activate()

    def once() -> Any:
        tape.clearAll()
        xs = Real(POINT[0]), Real(POINT[1]), Real(POINT[2])
        for x in xs:
            tape.registerInput(x)
        tape.newRecording()
        y = expression(*xs, lambda x: math.max(x, 0.0))
        tape.registerOutput(y)
        y.derivative = 1.0
        tape.computeAdjoints()
        return xs[0].derivative, xs[1].derivative, xs[2].derivative

    return repeat(once)


def _network_loss(w: Training, net: Any, loss: Any) -> Run:
    start, (X, T) = w.weights(), w.data()
    numbers = [np.vstack([W, b]).T.ravel() for W, b in zip(start[::2], start[1::2], strict=True)]
    params, rows = net.parameters(), list(zip(X.tolist(), T.tolist(), strict=True))
    for p, data in zip(params, np.concatenate(numbers).tolist(), strict=True):
        p.data = data

    def once() -> Any:
        net.zero_grad()
        sum(loss(net(x), t) for x, t in rows).backward()
        return [[p.grad for p in params]]

    return repeat(once)


def microbp_network(w: Training) -> Run:
    from microbp import MLP

    return _network_loss(w, MLP(w.sizes, "relu", "linear"), lambda z, t: (z[0] - t[0]) ** 2)


def micrograd_network(w: Training) -> Run:
    from micrograd.nn import MLP

    return _network_loss(w, MLP(w.sizes[0], list(w.sizes[1:])), lambda z, t: (z - t[0]) ** 2)


def bytes_per_operation(value: Any, operations: int = 100_000) -> float:
    """For a graph of sums and products, after backward."""
    w, x = value(0.5), value(2.0)
    tracemalloc.start()
    graphs = [(w * x + w) * x + x for _ in range(operations // 4)]
    for y in graphs:
        y.backward()
    import gc

    gc.collect()
    size = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    return size / operations
