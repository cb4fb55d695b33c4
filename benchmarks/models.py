"""Models that are no MLP, each written twice: in scalars, and in arrays for JAX and PyTorch."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

import microbp as m
from examples import gpt

Weights = dict[str, Any]  # arrays, or nested lists of Values


@dataclass(frozen=True)
class Model:
    """In `batch_loss`, `lib` is `Arrays` below."""

    def shapes(self) -> dict[str, tuple[int, ...]]:
        raise NotImplementedError

    def data(self, rows: int, rng: Any) -> tuple[Any, Any]:
        raise NotImplementedError

    def in_scalars(self, P: Weights) -> tuple[Any, Any]:
        """A model and a loss for `fit`."""
        raise NotImplementedError

    def batch_loss(self, lib: Arrays, P: Weights, X: Any, T: Any) -> Any:
        raise NotImplementedError

    def weights(self) -> Weights:
        rng = np.random.default_rng(1)
        return {k: rng.normal(size=shape) / shape[-1] ** 0.5 for k, shape in self.shapes().items()}


@dataclass(frozen=True)
class Arrays:
    """What the two array libraries spell differently."""

    xp: Any  # jax.numpy or torch
    nn: Any  # for relu, softmax and log_softmax
    take_along: Any
    scan: Any  # as jax.lax.scan
    convolve: Any  # images (N, 1, H, W) with filters (F, 1, 3, 3)

    def surprise(self, scores: Any, classes: Any) -> Any:
        return -self.take_along(self.nn.log_softmax(scores, -1), classes[..., None], -1)[..., 0]


@dataclass(frozen=True)
class Transformer(Model):
    """The GPT of examples/gpt.py. `ragged` rows are padded with −1, and arrays mask those out."""

    symbols: int = 27
    width: int = 16
    heads: int = 4
    context: int = 8
    ragged: bool = False

    def shapes(self) -> dict[str, tuple[int, ...]]:
        V, d = self.symbols, self.width
        square = dict.fromkeys(["Wq", "Wk", "Wv", "Wo"], (d, d))
        tables = {"token": (V, d), "position": (self.context, d)}
        return tables | square | {"W1": (4 * d, d), "W2": (d, 4 * d), "head": (V, d)}

    def data(self, rows: int, rng: Any) -> tuple[Any, Any]:
        text = rng.integers(self.symbols, size=(rows, self.context + 1))
        X, T = text[:, :-1].copy(), text[:, 1:].copy()
        if self.ragged:
            past_the_end = np.arange(self.context) >= rng.integers(3, self.context + 1, (rows, 1))
            X[past_the_end] = T[past_the_end] = -1
        return X, T

    def in_scalars(self, P: Weights) -> tuple[Any, Any]:
        model = object.__new__(gpt.GPT)
        vars(model).update(P, heads=self.heads)
        return model, gpt.loss

    def batch_loss(self, lib: Arrays, P: Weights, X: Any, T: Any) -> Any:
        xp, (N, n), size = lib.xp, X.shape, self.width // self.heads

        def rms_norm(x: Any) -> Any:
            return x * ((x * x).mean(-1)[..., None] + 1e-5) ** -0.5

        x = P["token"][X] + P["position"]
        h = rms_norm(x)
        q, k, v = ((h @ P[W].T).reshape(N, n, self.heads, size) for W in ("Wq", "Wk", "Wv"))
        fits = xp.einsum("bihd,bjhd->bhij", q, k) * size**-0.5
        shares = lib.nn.softmax(xp.where(xp.arange(n)[:, None] >= xp.arange(n), fits, -xp.inf), -1)
        x = x + xp.einsum("bhij,bjhd->bihd", shares, v).reshape(N, n, -1) @ P["Wo"].T
        x = x + lib.nn.relu(rms_norm(x) @ P["W1"].T) @ P["W2"].T
        if not self.ragged:
            return lib.surprise(x @ P["head"].T, T).mean()
        losses = lib.surprise(x @ P["head"].T, abs(T)) * (T >= 0)
        return (losses.sum(1) / (T >= 0).sum(1)).mean()


@dataclass(frozen=True)
class Recurrent(Model):
    """A character-level RNN, which predicts the next symbol at each step."""

    symbols: int = 27
    width: int = 32
    context: int = 16
    ragged = False
    data = Transformer.data

    def shapes(self) -> dict[str, tuple[int, ...]]:
        V, d = self.symbols, self.width
        return {"token": (V, d), "W": (d, d), "head": (V, d), "b": (V,)}

    def in_scalars(self, P: Weights) -> tuple[Any, Any]:
        def model(tokens: list[Any]) -> list[Any]:
            h, scores = [0.0] * self.width, []
            for token in tokens:
                h = [m.tanh(m.dot(w, h, e)) for w, e in zip(P["W"], m.take(P["token"], token))]
                scores.append([m.dot(w, h, b) for w, b in zip(P["head"], P["b"])])
            return scores

        return model, gpt.loss

    def batch_loss(self, lib: Arrays, P: Weights, X: Any, T: Any) -> Any:
        def cell(h: Any, e: Any) -> Any:
            h = lib.xp.tanh(h @ P["W"].T + e)
            return h, h

        embedded = P["token"][X.T]
        _, states = lib.scan(cell, lib.xp.zeros_like(embedded[0]), embedded)
        return lib.surprise(states @ P["head"].T + P["b"], T.T).mean()


@dataclass(frozen=True)
class Convolution(Model):
    """3 × 3 filters, ReLU, the mean of each 2 × 2 square, and a layer of scores."""

    side: int = 10
    filters: int = 8
    classes: int = 10

    def shapes(self) -> dict[str, tuple[int, ...]]:
        F, K, pooled = self.filters, self.classes, (self.side - 2) // 2
        return {"filters": (F, 9), "c": (F,), "W": (K, F * pooled**2), "b": (K,)}

    def data(self, rows: int, rng: Any) -> tuple[Any, Any]:
        return rng.random((rows, self.side**2)), rng.integers(self.classes, size=rows)

    def in_scalars(self, P: Weights) -> tuple[Any, Any]:
        def model(pixels: list[Any]) -> list[Any]:
            image, n, features = np.reshape(pixels, (self.side, -1)), self.side - 2, []
            for w, c in zip(P["filters"], P["c"]):
                y = np.empty((n, n), object)
                for i, j in np.ndindex(n, n):
                    y[i, j] = m.dot(w, image[i : i + 3, j : j + 3].flat, c).relu()
                for i, j in np.ndindex(n // 2, n // 2):
                    features.append(m.total(y[2 * i : 2 * i + 2, 2 * j : 2 * j + 2].flat) * 0.25)
            return [m.dot(w, features, b) for w, b in zip(P["W"], P["b"])]

        return model, m.softmax_cross_entropy

    def batch_loss(self, lib: Arrays, P: Weights, X: Any, T: Any) -> Any:
        N, F, half = len(X), self.filters, (self.side - 2) // 2
        s = lib.convolve(X.reshape(N, 1, self.side, -1), P["filters"].reshape(F, 1, 3, 3))
        y = lib.nn.relu(s + P["c"][:, None, None])
        features = y.reshape(N, F, half, 2, half, 2).mean((3, 5)).reshape(N, -1)
        return lib.surprise(features @ P["W"].T + P["b"], T).mean()


@dataclass(frozen=True)
class EmbeddingMLP(Model):
    """Predicts a symbol from the embeddings of the few before it."""

    symbols: int = 27
    embedding: int = 10
    context: int = 3
    width: int = 64

    def shapes(self) -> dict[str, tuple[int, ...]]:
        V, e, d = self.symbols, self.embedding, self.width
        return {"token": (V, e), "W1": (d, self.context * e), "b1": (d,), "W2": (V, d), "b2": (V,)}

    def data(self, rows: int, rng: Any) -> tuple[Any, Any]:
        text = rng.integers(self.symbols, size=(rows, self.context + 1))
        return text[:, :-1], text[:, -1]

    def in_scalars(self, P: Weights) -> tuple[Any, Any]:
        def model(tokens: list[Any]) -> list[Any]:
            x = [e for token in tokens for e in m.take(P["token"], token)]
            h = [m.dot(w, x, b).tanh() for w, b in zip(P["W1"], P["b1"])]
            return [m.dot(w, h, b) for w, b in zip(P["W2"], P["b2"])]

        return model, m.softmax_cross_entropy

    def batch_loss(self, lib: Arrays, P: Weights, X: Any, T: Any) -> Any:
        h = lib.xp.tanh(P["token"][X].reshape(len(X), -1) @ P["W1"].T + P["b1"])
        return lib.surprise(h @ P["W2"].T + P["b2"], T).mean()


@dataclass(frozen=True)
class PhysicsInformed(Model):
    """A network u(x) whose loss is (u″(x) − t)², with the derivatives taken by the library."""

    width: int = 16

    def shapes(self) -> dict[str, tuple[int, ...]]:
        d = self.width
        return {"w1": (d,), "b1": (d,), "W2": (d, d), "b2": (d,), "w3": (d,)}

    def data(self, rows: int, rng: Any) -> tuple[Any, Any]:
        x = rng.uniform(-1, 1, rows)
        return x, np.sin(3 * x)

    def in_scalars(self, P: Weights) -> tuple[Any, Any]:
        def u(x: Any) -> Any:
            h = [m.tanh(w * x + b) for w, b in zip(P["w1"], P["b1"])]
            return m.dot(P["w3"], [m.dot(w, h, b).tanh() for w, b in zip(P["W2"], P["b2"])])

        return lambda x: m.grad(m.grad(u))(x[0]), m.squared_error

    def batch_loss(self, lib: Arrays, P: Weights, X: Any, T: Any) -> Any:
        """Forward mode twice, which suits one input best. Only JAX runs this."""
        import jax

        def u(x: Any) -> Any:
            h = lib.xp.tanh(x[:, None] * P["w1"] + P["b1"])
            return lib.xp.tanh(h @ P["W2"].T + P["b2"]) @ P["w3"]

        def derivative(f: Any) -> Any:
            return lambda x: jax.jvp(f, (x,), (lib.xp.ones_like(x),))[1]

        return 0.5 * ((derivative(derivative(u))(X) - T) ** 2).mean()


def torch_arrays() -> Arrays:
    import torch
    from torch.nn import functional

    def scan(f: Any, state: Any, xs: Any) -> Any:
        ys = []
        for x in xs:
            state, y = f(state, x)
            ys.append(y)
        return state, torch.stack(ys)

    return Arrays(torch, functional, torch.take_along_dim, scan, functional.conv2d)


def as_values(arrays: Weights) -> Weights:
    return {name: np.vectorize(m.Value, [object])(a).tolist() for name, a in arrays.items()}


def unpadded(A: Any, model: Model) -> Any:
    """The rows as microbp's user has them."""
    return [row[row >= 0].tolist() for row in A] if getattr(model, "ragged", False) else A
