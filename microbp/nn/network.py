"""Neurons, layers and the multilayer perceptron. A neuron is two nodes: s = w·x + b, y = g(s)."""

from __future__ import annotations

import math
import os
from collections.abc import Iterable, Sequence
from itertools import islice, pairwise, repeat
from typing import TYPE_CHECKING, Any, NamedTuple

from microbp import ops
from microbp.nn.sample import as_nodes
from microbp.nn.weights import Seed, check_size, generator
from microbp.support.arguments import table, whole
from microbp.support.operand import Rule
from microbp.support.watching import all_at_once, end_loans, numbers_of
from microbp.value import Value

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from microbp.data.schema import Schema

ACTIVATIONS: dict[str, Rule] = {
    "sigmoid": Value.sigmoid,
    "tanh": Value.tanh,
    "relu": Value.relu,
    "softplus": Value.softplus,
    "linear": lambda s: s,
}

Activation = str | Rule  # a name above, or any function of one Value, such as a user's op


class Place(NamedTuple):
    """Where a neuron's s and y sit in their network, so that the views can name them."""

    layer: int  # as in net.layers[layer].neurons[unit]
    unit: int
    depth: int  # len(net.layers)
    width: int  # len(net.layers[layer].neurons)


def _limits(activation: Activation, n: int) -> tuple[float, float]:
    """Weights and the bias start uniform within ± these, so that signals keep their size."""
    if activation == "sigmoid":  # its slope is ¼; for narrow layers this is the textbook's ±1
        limit = min(1.0, 4 * math.sqrt(3 / n))
        return limit, limit
    gain = 2 if activation in ("relu", "softplus") else 1  # they pass half of their inputs
    return math.sqrt(3 * gain / n), math.sqrt(1 / n)


def _name(activation: Activation) -> str:
    return getattr(activation, "__name__", str(activation))


class Module:
    def parameters(self, biases: bool = True) -> list[Value]:
        raise NotImplementedError

    def zero_grad(self) -> None:
        for w in self.parameters():
            w.grad = 0.0


class Neuron(Module):
    """One unit with `n` inputs: weights `w`, and a bias `b` (None without one)."""

    def __init__(
        self, n: int, activation: Activation = "sigmoid", bias: bool = True, seed: Seed = None
    ) -> None:
        check_size("this neuron", n := whole("a neuron's number of inputs", n))
        if isinstance(activation, ops.Op) and activation.built_in:
            activation = activation.name if activation.name in ACTIVATIONS else activation
        if not callable(activation) and activation not in list(ACTIVATIONS):
            known = ", ".join(ACTIVATIONS)
            raise ValueError(f"activation is one of {known}, or a function; not {activation!r}")
        uniform, (w, b) = generator(seed).uniform, _limits(activation, n)
        self.w = [Value(uniform(-w, w), role="weight") for _ in range(n)]
        self.b = Value(uniform(-b, b), role="weight") if bias else None
        self.activation = activation
        self.place = Place(0, 0, 1, 1)

    def __call__(self, x: Any) -> Value:
        return self._fire(as_nodes("the neuron's input", x, "input", len(self.w)))

    def _fire(self, x: list[Value]) -> Value:
        s = ops.dot(self.w, x, 0.0 if self.b is None else self.b)
        g = self.activation
        y: Value = (ACTIVATIONS[g] if isinstance(g, str) else g)(s)
        s.place = y.place = self.place
        return y

    def parameters(self, biases: bool = True) -> list[Value]:
        return [*self.w, self.b] if biases and self.b is not None else list(self.w)

    def __repr__(self) -> str:
        bias = ", no bias" if self.b is None else ""
        return f"Neuron({len(self.w)} inputs, {_name(self.activation)}{bias})"


class Layer(Module):
    """`m` neurons that share `n` inputs."""

    def __init__(
        self,
        n: int,
        m: int,
        activation: Activation = "sigmoid",
        bias: bool = True,
        seed: Seed = None,
    ) -> None:
        check_size(
            "this layer", whole("a neuron's number of inputs", n) * whole("a layer's size", m)
        )
        rng = generator(seed)
        self.neurons = [Neuron(n, activation, bias, rng) for _ in range(m)]
        self._set_places(0, 1)

    def _set_places(self, layer: int, depth: int) -> None:
        for unit, neuron in enumerate(self.neurons):
            neuron.place = Place(layer, unit, depth, len(self.neurons))

    def __call__(self, x: Any) -> list[Value]:
        x = as_nodes("the input", x, "input", len(self.neurons[0].w))
        return [neuron._fire(x) if type(neuron) is Neuron else neuron(x) for neuron in self.neurons]

    def parameters(self, biases: bool = True) -> list[Value]:
        return [w for neuron in self.neurons for w in neuron.parameters(biases)]

    def __repr__(self) -> str:
        first = self.neurons[0]
        return f"Layer({len(first.w)} → {len(self.neurons)}, {_name(first.activation)})"


class MLP(Module):
    """Layers of the given sizes, the input's first: `MLP([2, 10, 1])`.

    `output` is the last layer's activation: None for the hidden one, "linear" for none.
    """

    schema: Schema | None = None  # the columns, scaling and classes, if trained from a table

    def __init__(
        self,
        sizes: Sequence[int],
        activation: Activation = "sigmoid",
        output: Activation | None = None,
        bias: bool = True,
        seed: Seed = None,
    ) -> None:
        if not isinstance(sizes, Iterable) or isinstance(sizes, str):
            advice = "write MLP([2, 10, 1])"
            if isinstance(activation, (list, tuple)):
                advice = (
                    f"""for micrograd's network, write MLP({[sizes, *activation]}, "relu", """
                    'output="linear"). Its result is always a list, so take net(x)[0]'
                )
            raise TypeError(f"MLP takes all its sizes in one list: {advice}")
        sizes = [whole("each of sizes", size) for size in sizes]
        if len(sizes) < 2:
            raise ValueError(f"sizes needs at least an input size and an output size, not {sizes}")
        check_size(str(sizes), sum(n * m for n, m in pairwise(sizes)))
        rng, depth = generator(seed), len(sizes) - 1
        self.layers: list[Layer] = []
        for index, (n, m) in enumerate(pairwise(sizes)):
            g = activation if output is None or index < depth - 1 else output
            self.layers.append(Layer(n, m, g, bias, rng))
            self.layers[-1]._set_places(index, depth)

    @property
    def sizes(self) -> list[int]:
        return [len(self.layers[0].neurons[0].w), *(len(layer.neurons) for layer in self.layers)]

    def __call__(self, x: Any) -> list[Value]:
        for layer in self.layers:
            x = layer(x)
        return list(x)

    def parameters(self, biases: bool = True) -> list[Value]:
        return [w for layer in self.layers for w in layer.parameters(biases)]

    def predict(self, X: Any, *, probabilities: bool = False) -> NDArray[Any]:
        """The outputs for each row of X, as an (N, outputs) array, on the compiled path.

        A model trained on a table takes that table's own values, and gives the targets in their
        own units, or each row's class, or with `probabilities` those of `schema.classes`.
        """
        from microbp.training.prediction import predict

        if probabilities and not (self.schema and self.schema.classes):
            raise ValueError("probabilities=True is for a model trained on a table's classes")
        if self.schema is None:
            return predict(self, X)
        from microbp.tables.rows import inputs_of

        return self.schema.answers(predict(self, inputs_of(self.schema, X)), probabilities)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a model file, which `microbp.load` reads back exactly."""
        from microbp.nn.model_file import save

        save(self, path)

    def get_weights(self) -> list[tuple[NDArray[Any], NDArray[Any]]]:
        """(W, b) for each layer, with W shaped (outputs, inputs). Missing biases read as 0."""
        return self._arrays(numbers_of(self.parameters()))

    def get_grads(self) -> list[tuple[NDArray[Any], NDArray[Any]]]:
        """Each weight's `.grad`, shaped as `get_weights` is."""
        return self._arrays([w.grad for w in self.parameters()])

    def _arrays(self, numbers: list[float]) -> list[tuple[NDArray[Any], NDArray[Any]]]:
        """One number for each of `parameters()`, as each layer's (W, b)."""
        import numpy as np

        rest, pairs = iter(numbers), []
        for layer in self.layers:
            W, b = [], []
            for unit in layer.neurons:
                W.append(list(islice(rest, len(unit.w))))
                b.append(0.0 if unit.b is None else next(rest))
            pairs.append((np.array(W, float), np.array(b, float)))
        return pairs

    def set_weights(self, pairs: Iterable[tuple[Any, Any]]) -> None:
        """Set every weight from (W, b) pairs; or none, if any pair does not fit.

        One number as b serves the whole layer. A layer without biases takes None or 0.
        """
        import numpy as np

        pairs = list(pairs)
        changes: list[tuple[Value, float]] = []
        if len(pairs) != len(self.layers) or any(len(pair) != 2 for pair in pairs):
            raise ValueError(f"expected a (W, b) pair for each of {len(self.layers)} layer(s)")
        for index, (layer, (W, b)) in enumerate(zip(self.layers, pairs, strict=True)):
            m, n = len(layer.neurons), len(layer.neurons[0].w)
            W, b = table(f"W of layer {index}", W), np.ravel(0.0 if b is None else b)
            b = table(f"b of layer {index}", b).ravel()
            if W.shape != (m, n) or len(b) not in (1, m):
                raise ValueError(f"layer {index} needs W of shape {(m, n)} and {m} bias(es), "
                                 f"not {W.shape} and {len(b)}")  # fmt: skip
            for unit, row, b_j in zip(layer.neurons, W.tolist(), np.resize(b, m), strict=True):
                changes += zip(unit.w, row, strict=True)
                if unit.b is not None:
                    changes.append((unit.b, float(b_j)))
                elif b_j:
                    raise ValueError(f"layer {index} has no biases, so its b must be None or 0")
        weights, numbers = zip(*changes, strict=True)
        end_loans(weights)
        all_at_once(map(setattr, weights, repeat("data"), numbers))

    def __repr__(self) -> str:
        shape = "-".join(map(str, self.sizes))
        kinds = dict.fromkeys(_name(layer.neurons[0].activation) for layer in self.layers)
        return f"MLP({shape}, {' then '.join(kinds)}, {len(self.parameters()):,} parameters)"
