"""A training workload, and microbp at it. A repeat is one epoch, with the rows in order."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from benchmarks.race import Run

LR, MOMENTUM = 0.1, 0.6
ADAM = (0.001, 0.9, 0.999, 1e-8)


@dataclass(frozen=True)
class Training:
    sizes: tuple[int, ...]
    batch: int
    rows: int
    activation: str = "sigmoid"  # "swish" is a user's op
    softmax: bool = False  # cross-entropy on linear outputs, or squared error on sigmoid ones
    adam: bool = False
    steps: int = 0  # if set, the first layer is a recurrent cell, applied this many times
    call_each_epoch: bool = False

    def data(self) -> tuple[Any, Any]:
        rng = np.random.default_rng(0)
        width = self.steps * (self.sizes[0] - self.sizes[1]) if self.steps else self.sizes[0]
        X, T = rng.random((self.rows, width)), rng.random((self.rows, self.sizes[-1]))
        return X, np.eye(self.sizes[-1])[T.argmax(axis=1)] if self.softmax else T

    def weights(self) -> list[Any]:
        """W¹, b¹, W², b², …, with each W shaped (inputs, outputs)."""
        rng = np.random.default_rng(1)
        shapes = [(n, shape) for n, m in pairwise(self.sizes) for shape in ((n, m), (m,))]
        return [rng.normal(size=shape) / n**0.5 for n, shape in shapes]

    def calls(self, epochs: int) -> list[int]:
        """The epochs to ask for in each call."""
        return [1] * epochs if self.call_each_epoch else [epochs]


def microbp_fit(w: Training) -> Run:
    import microbp as m

    def swish_slope(a: Any, y: Any) -> Any:
        return y + m.sigmoid(a) * (1 - y)

    swish = m.define_op("swish", lambda a: a * m.sigmoid(a), swish_slope)
    activation = swish if w.activation == "swish" else w.activation
    net = m.MLP(w.sizes, activation, "linear" if w.softmax else "sigmoid")
    start, (X, T) = w.weights(), w.data()
    net.set_weights([(W.T, b) for W, b in zip(start[::2], start[1::2], strict=True)])
    optimizer = m.Adam(net.parameters()) if w.adam else m.SGD(net.parameters(), LR, MOMENTUM)
    loss = m.softmax_cross_entropy if w.softmax else m.squared_error

    def recurrent(x: list[Any]) -> list[Any]:
        h: list[Any] = [0.0] * w.sizes[1]
        for x_t in np.split(np.array(x), w.steps):
            h = net.layers[0]([*h, *x_t])
        return net.layers[1](h)

    def weights() -> Any:  # a generator: only the check reads them
        for W, b in net.get_weights():
            yield from (W.T, b)

    def run(epochs: int) -> Any:
        for n in w.calls(epochs):
            m.fit(recurrent if w.steps else net, X, T, optimizer, loss=loss, epochs=n,
                  batch_size=w.batch, shuffle=False, progress=False)  # fmt: skip
        return weights()

    return run
