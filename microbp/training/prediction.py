"""`predict`: any model's outputs for many rows, on the compiled path."""

from collections.abc import Callable
from typing import Any

import numpy as np

from microbp.compiler import Array, Plan, evaluate, plan
from microbp.compiler.functions import outputs_of
from microbp.compiler.trace.tracer import Traced, trace
from microbp.nn.network import MLP
from microbp.support.arguments import table
from microbp.training.trace_cache import cached_trace
from microbp.value import Value


def predict(model: Callable[[list[Value]], Any], X: Any) -> Array:
    """The model's own outputs for each row of X, as an (N, outputs) array. Nothing is scaled."""
    if not callable(model):
        raise TypeError(f"model must be a function, not {model!r:.60}")
    rows = table("X", X)
    if rows.shape[1] == 1 and np.ndim(X) == 1 and isinstance(model, MLP):
        rows = rows.T if len(rows) == model.sizes[0] else rows  # one sample, written flat

    def build() -> tuple[Traced, Plan]:
        first, last = rows[:1].tolist(), rows[-1:].tolist()
        traced = trace(lambda x: outputs_of(model(x), "the model"), first, last)
        return traced, plan(traced.trace, None)

    traced, forward = cached_trace(model, "predict", rows.shape[1], build)
    return evaluate(forward, rows, traced.numbers())[0]
