"""Skips tracing a plain `MLP` again, for as long as its wiring stays the same.

Any other model is traced at each call, since its Python code may read anything.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

from microbp.nn import network
from microbp.nn.network import MLP, Layer, Neuron
from microbp.value import clock

R = TypeVar("R")
_known: WeakKeyDictionary[MLP, dict[str, tuple[Any, Any]]] = WeakKeyDictionary()


def is_plain(model: Any) -> bool:
    """Whether the model runs none of the user's code, so that its wiring fixes its graph."""
    if type(model) is not MLP:
        return False
    for method in (MLP.__call__, Layer.__call__, Neuron._fire):
        if getattr(method, "__globals__", None) is not vars(network):
            return False
    for layer in model.layers:
        if type(layer) is not Layer:
            return False
        for unit in layer.neurons:
            if type(unit) is not Neuron or type(unit.activation) is not str:
                return False
    return True


def _identical(a: Any, b: Any) -> bool:
    """Nested lists of the very same nodes. A node also equals its number, but that makes a node."""
    before = next(clock)
    return operator.eq(a, b) and next(clock) == before + 1


def cached_trace(model: Any, purpose: str, given: Any, build: Callable[[], R]) -> R:
    """`build()`, or what it gave last time if the model and `given` are as they were then."""
    if not is_plain(model):
        return build()
    wiring = [[(u.activation, u.w, u.b) for u in layer.neurons] for layer in model.layers]
    last = _known.get(model, {}).get(purpose)
    if last is not None and _identical(last[0], (given, wiring)):
        return last[1]
    result = build()
    kept = [[(g, list(w), b) for g, w, b in units] for units in wiring]
    _known.setdefault(model, {})[purpose] = ((given, kept), result)
    return result
