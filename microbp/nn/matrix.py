"""Backpropagation as four matrix equations, in the notation of Nielsen's chapter 2.

This file shares no derivative with the engine, so each can be checked against the other.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

from microbp.nn.losses import sigmoid_cross_entropy, softmax_cross_entropy, squared_error
from microbp.support.arguments import table
from microbp.support.blocks import captioned
from microbp.support.text import figure

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from microbp.nn.network import MLP

    Array = NDArray[Any]


class MatrixPass(NamedTuple):
    """One entry for each of `net.layers`. A mini-batch has one column for each sample."""

    z: list[Array]  # weighted inputs
    a: list[Array]  # activations
    delta: list[Array]  # ∂C/∂z, of each sample's own cost C
    grads: list[tuple[Array, Array]]  # the means of ∂C/∂w and ∂C/∂b, as in net.get_grads()
    cost: float  # the mean of C

    def __repr__(self) -> str:
        """As matrices, with the layers numbered as Nielsen does: the input is layer 1."""
        parts = [f"C = {figure(self.cost)}"]
        for l, (z, a, delta, (w, b)) in enumerate(zip(*self[:4], strict=True), 2):
            named = {f"z^{l}": z, f"a^{l}": a, f"δ^{l}": delta, f"∂C/∂b^{l}": b, f"∂C/∂w^{l}": w}
            parts.append(captioned(named))
        return "\n\n".join(parts)


def matrix_backprop(
    net: MLP, X: Any, T: Any, loss: Any = squared_error, columns: bool = False
) -> MatrixPass:
    """BP1 to BP4 for one sample, or for a mini-batch with one sample in each row of X and T.

    A sample may also be Nielsen's column vector. With `columns=True`, each column is one.
    """
    import numpy as np

    x, t, form = _columns(net, X, T, columns)
    if loss in (sigmoid_cross_entropy, softmax_cross_entropy):
        loss(net(x[:, 0]), t[:, np.abs(t - 0.5).max(axis=0).argmax()])  # which refuses a misuse
    w, b = zip(*net.get_weights(), strict=True)
    sigma, sigma_prime = zip(*map(_activation, net.layers), strict=True)
    L, m = len(w), x.shape[1]

    z, a = [], [x]  # a[l] feeds layer l
    for l in range(L):
        z.append(w[l] @ a[l] + b[l][:, None])
        a.append(sigma[l](z[l]))
    cost, nabla_a = _cost(loss, a[-1], t)

    delta = [nabla_a * sigma_prime[-1](z[-1])]  # BP1
    for l in reversed(range(L - 1)):
        delta.insert(0, (w[l + 1].T @ delta[0]) * sigma_prime[l](z[l]))  # BP2
    nabla_b = [delta[l].mean(axis=1) for l in range(L)]  # BP3
    nabla_w = [delta[l] @ a[l].T / m for l in range(L)]  # BP4

    for layer, nabla in zip(net.layers, nabla_b, strict=True):
        nabla[[unit.b is None for unit in layer.neurons]] = 0.0  # no bias, so no gradient
    if form == "columns":
        nabla_b = [nabla[:, None] for nabla in nabla_b]
    z, a, delta = ([v[:, 0] if form == "flat" else v for v in vs] for vs in (z, a[1:], delta))
    return MatrixPass(z, a, delta, list(zip(nabla_w, nabla_b, strict=True)), float(np.mean(cost)))


def _sigmoid(z: Array) -> Array:
    import numpy as np

    return np.exp(-np.logaddexp(0, -z))  # 1 / (1 + e⁻ᶻ), with no overflow


def _activation(layer: Any) -> tuple[Callable[[Array], Array], Callable[[Array], Array]]:
    """σ and σ′. Writing 1 − σ(z) as σ(−z) keeps the digits of a saturated unit."""
    import numpy as np

    known: dict[Any, tuple[Callable[[Array], Array], Callable[[Array], Array]]] = {
        "sigmoid": (_sigmoid, lambda z: _sigmoid(z) * _sigmoid(-z)),
        "tanh": (np.tanh, lambda z: 4 * _sigmoid(2 * z) * _sigmoid(-2 * z)),
        "relu": (lambda z: np.maximum(z, 0), lambda z: 1.0 * (z > 0)),
        "softplus": (lambda z: np.logaddexp(0, z), _sigmoid),
        "linear": (np.copy, np.ones_like),
    }
    first, *others = {unit.activation for unit in layer.neurons}
    if others or first not in known:
        raise ValueError(f"the matrix form needs one activation a layer, out of {', '.join(known)}")
    return known[first]


def _cost(loss: Any, a: Array, t: Array) -> tuple[Array, Array]:
    """Each sample's cost C, and ∇ₐC."""
    import numpy as np

    if loss is squared_error:
        return 0.5 * ((a - t) ** 2).sum(axis=0), a - t
    if loss is sigmoid_cross_entropy:
        terms = t * np.logaddexp(0, -a) + (1 - t) * np.logaddexp(0, a)
        return terms.sum(axis=0), _sigmoid(a) - t
    if loss is softmax_cross_entropy:
        log_p = a - np.logaddexp.reduce(a, axis=0)
        return -(t * log_p).sum(axis=0), t.sum(axis=0) * np.exp(log_p) - t
    raise ValueError("loss is squared_error, sigmoid_cross_entropy or softmax_cross_entropy")


def _columns(net: MLP, X: Any, T: Any, columns: bool) -> tuple[Array, Array, str]:
    """The samples as columns, and the form they came in: "flat" for one, "rows" or "columns"."""
    import numpy as np

    n, k = net.sizes[0], net.sizes[-1]
    if listed := _is_list_of_columns(X):  # as in Nielsen's mini-batches
        X, T = np.asarray(X)[:, :, 0], np.asarray(T)[:, :, 0] if _is_list_of_columns(T) else T
    x, t = (table(name, [v] if np.isscalar(v) else v) for name, v in (("X", X), ("T", T)))
    form = "columns" if listed else "rows"
    is_column = x.shape == (n, 1) and t.shape == (k, 1) and n * k > 1  # and so cannot be rows
    if np.ndim(X) < 2 and (n > 1 or len(x) == 1):
        x, t, form = x.reshape(1, -1), t.reshape(1, -1), "flat"
    elif np.ndim(X) == 2 and not listed and (columns or is_column):
        x, t, form = x.T, t.reshape(1, -1) if k == 1 and np.ndim(T) < 2 else t.T, "columns"
    if x.shape[1] != n or t.shape != (len(x), k):
        fits = form == "rows" and len(x) == n and t.shape in ((k, x.shape[1]), (x.shape[1], 1))
        raise ValueError(
            f"the network has {n} input(s) and {k} output(s), but X has {len(x)} sample(s) of "
            f"{x.shape[1]} and T has {len(t)} of {t.shape[1]}"
            + (": if each column is a sample, pass columns=True" if fits else "")
        )
    return x.T, t.T, form


def _is_list_of_columns(X: Any) -> bool:
    import numpy as np

    try:
        return np.shape(X)[2:] == (1,)
    except ValueError:  # ragged, which `table` explains
        return False
