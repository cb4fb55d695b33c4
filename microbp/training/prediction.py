"""`predict`: any model's outputs for many rows, on the compiled path."""

from collections.abc import Callable
from typing import Any

import numpy as np

from microbp.compiler import Array, Group, Plan, Samples, check_rows, evaluate, plan, samples_of
from microbp.compiler.functions import outputs_of
from microbp.compiler.trace.tracer import Traced, trace
from microbp.nn.network import MLP
from microbp.training.trace_cache import cached_trace
from microbp.training.traces import naming_the_row
from microbp.value import Value


def predict(model: Callable[[list[Value]], Any], X: Any) -> Any:
    """The model's own outputs for each row of X, as an (N, outputs) array. Nothing is scaled.

    Nested outputs give more axes. If the rows differ in their number of outputs, the result is a
    list with an array for each.
    """
    if not callable(model):
        raise TypeError(f"model must be a function, not {model!r:.60}")
    samples = samples_of(("X",), (X,))
    one_column = samples.places is None and samples.groups[0].widths == (1,)
    if one_column and isinstance(model, MLP) and np.ndim(X) == 1 and len(X) == model.sizes[0]:
        samples = samples_of(("X",), ([X],))  # one sample, written flat
    outputs = [_outputs(model, samples, group) for group in samples.groups]
    if samples.places is None:
        return outputs[0]
    rows = [outputs[group][place] for group, place in samples.places.tolist()]
    return np.array(rows) if len({some.shape[1:] for some in outputs}) == 1 else rows


def _outputs(model: Callable[[list[Value]], Any], samples: Samples, group: Group) -> Array:
    def build() -> tuple[Traced, Plan, tuple[int, ...]]:
        shapes = []

        def flat(x: list[Value]) -> list[Any]:
            shapes.append((outputs := outputs_of(model(x), "the model")).shape)
            return outputs.ravel().tolist()

        with naming_the_row(samples, group, usual=samples.places is None):
            traced = trace(flat, group.row(0), group.row(-1))
        return traced, plan((traced.trace,), None), shapes[0]

    traced, forward, shape = cached_trace(model, "predict", group.widths, build)
    check_rows(traced, samples.names, group)
    return evaluate(forward, group.arrays, traced.numbers())[0].reshape(-1, *shape)
