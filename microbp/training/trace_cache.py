"""Skips tracing a plain `MLP` again, for as long as its wiring stays the same.

Any other model is traced at each call, since its Python code may read anything.
"""

from collections.abc import Callable
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

from microbp.nn.network import MLP, Layer, Neuron

R = TypeVar("R")
_known: WeakKeyDictionary[MLP, dict[str, tuple[Any, Any]]] = WeakKeyDictionary()


def _wiring(net: MLP) -> list[Any]:
    return [
        [(unit.activation, unit.w, unit.b) for unit in layer.neurons]
        if type(layer) is Layer and set(map(type, layer.neurons)) == {Neuron}
        else None
        for layer in net.layers
    ]


def cached_trace(model: Any, purpose: str, given: Any, build: Callable[[], R]) -> R:
    """`build()`, or what it gave last time if the model and `given` are as they were then."""
    if type(model) is not MLP:
        return build()
    wiring = _wiring(model)
    last = _known.get(model, {}).get(purpose)
    if last is not None and last[0] == (given, wiring):
        return last[1]
    result = build()
    if None not in wiring and all(type(g) is str for units in wiring for g, _, _ in units):
        kept = [[(g, list(w), b) for g, w, b in units] for units in wiring]
        _known.setdefault(model, {})[purpose] = ((given, kept), result)
    return result
