"""`MLP.predict`: a network's outputs for many rows, on the compiled path."""

from typing import Any

import numpy as np

from microbp.compiler import Array, Plan, evaluate, plan
from microbp.compiler.functions import numbers_of
from microbp.compiler.trace.tracer import trace
from microbp.nn.network import MLP
from microbp.support.arguments import table
from microbp.training.trace_cache import cached_trace


def predict(net: MLP, X: Any) -> Array:
    rows, width = table("X", X), len(net.layers[0].neurons[0].w)
    if rows.shape == (width, 1) and np.ndim(X) == 1:
        rows = rows.reshape(1, width)  # one sample, written flat

    def build() -> tuple[Plan, list[Any]]:
        graph, fixed = trace(net, (rows.shape[1],))
        return plan(graph, None), fixed

    forward, fixed = cached_trace(net, "predict", rows.shape[1], build)
    return evaluate(forward, rows, numbers_of(fixed))[0]
