"""Numbers from every part of the compiled path. test_javascript.py runs this on both back ends."""

import json
import math
import random

import numpy as np

import microbp as m
import viz
from microbp import ops
from microbp.data.problems import sincos


def every_op():
    corners = [0.0, -0.0, 1.0, -1.0, 0.3, -2.5, 700.0, math.inf, -math.inf, math.nan]
    points = np.array([[a, b, 0.5] for a in corners for b in corners])
    for name, op in ops.OPS.items():
        count = 2 * op.lists + len(op.partials) - op.lists
        if "entropy" not in name:
            f = m.compile(lambda x, op=op, n=count: op(*(x + x)[:n]) * x[2], 3)
            yield name, np.column_stack(f.value_and_grad(points))


def sequences(batch, make_optimizer):
    rng = random.Random(0)
    E, W, V = (m.parameters(shape, seed=rng) for shape in [(4, 5), (5, 5), (3, 5)])
    frozen = m.Value(0.5)

    def model(tokens):
        h = [0.0] * 5
        for token in tokens:
            h = [m.dot(w, h, e * frozen).relu() for w, e in zip(W, m.take(E, token))]
        h = m.dropout(m.softmax(h), 0.2)
        return [m.dot(v, h) for v in V]

    X = [rng.choices(range(4), k=rng.randint(1, 4)) for _ in range(23)]
    T = rng.choices(range(3), k=23)
    history = m.fit(model, X, T, make_optimizer([E, W, V]), loss=m.softmax_cross_entropy, epochs=9,
                    batch_size=batch, seed=1, validation=(X[:5], T[:5]), each_update=True,
                    record=True)  # fmt: skip
    gradient = history.recording.at(3).trainer.gradient(np.arange(7))
    series = history.loss, history.validation, history.update_losses, history.weights(7), gradient
    return np.concatenate([*series, m.predict(model, X).ravel()])


def results():
    yield from every_op()
    yield "descent", sequences(1, lambda params: m.SGD(params, 0.1, weight_decay=0.01))
    yield "momentum", sequences(5, lambda params: m.SGD(params, 0.1, 0.5, clip_norm=0.1))
    yield "adam", sequences(None, lambda params: m.Adam(params, 0.01))

    net, problem = m.MLP([2, 10, 10, 1], seed=0), sincos()
    optimizer = m.SGD(net.parameters(), 0.9, 0.6)
    history = m.fit(net, problem.X, problem.T, optimizer, epochs=50, batch_size=1, seed=0,
                    target_loss=0.005)  # fmt: skip
    yield "converging", [history.converged, history.updates, *history.loss]

    w = m.Value(1)
    try:
        m.fit(lambda x: (w - x[0]).log(), [0, 0.5, 0], [-9] * 3, m.SGD([w], 0.001), epochs=999)
    except m.DivergenceError as error:
        yield "diverging", [error.epoch, error.row, w.data]

    J = m.squared_error(m.MLP([2, 2, 1], seed=0)([0, 1]), 1)
    yield "views", [len(viz.draw(J).figure.cards), len(str(m.steps(J)))]


if __name__ == "__main__":
    print(json.dumps({name: np.asarray(x, float).tolist() for name, x in results()}))
