"""microbp and JAX at the models of models.py, with Adam. A repeat is one epoch, in order."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from benchmarks.models import Arrays, Model, as_values, unpadded
from benchmarks.network_peers import adam_step, fuse_loops, load_jax
from benchmarks.networks import ADAM
from benchmarks.race import Run


@dataclass(frozen=True)
class Learning:
    model: Model
    batch: int
    updates: int = 100

    def data(self) -> tuple[Any, Any]:
        return self.model.data(self.batch * self.updates, np.random.default_rng(0))

    def batches(self, A: Any) -> list[Any]:
        return [A[i : i + self.batch] for i in range(0, len(A), self.batch)]

    def rate(self, update: int) -> float:
        return ADAM[0] * (1 - update / self.updates)


def _microbp(w: Learning) -> tuple[Any, ...]:
    import microbp

    optimizer = microbp.Adam(P := as_values(w.model.weights()))
    X, T = (unpadded(A, w.model) for A in w.data())
    return *w.model.in_scalars(P), optimizer, X, T


def _numbers(optimizer: Any) -> Any:  # a generator: only the check reads them
    yield [w.data for w in optimizer.params]


def microbp_fit(w: Learning) -> Run:
    """Each call of `fit` traces the model again, and that is timed too."""
    from microbp import fit

    model, loss, optimizer, X, T = _microbp(w)

    def run(epochs: int) -> Any:
        fit(model, X, T, optimizer, loss=loss, epochs=epochs, batch_size=w.batch, shuffle=False,
            progress=False)  # fmt: skip
        return _numbers(optimizer)

    return run


def microbp_steps(w: Learning) -> Run:
    from microbp import trainer

    model, loss, optimizer, X, T = _microbp(w)
    step, batches = trainer(model, optimizer, loss), list(zip(w.batches(X), w.batches(T)))

    def run(epochs: int) -> Any:
        for _ in range(epochs):
            for k, (x, t) in enumerate(batches):
                optimizer.lr = w.rate(k)
                step(x, t)
        return _numbers(optimizer)

    return run


def _jax(w: Learning, by_hand: bool) -> tuple[Any, ...]:
    """`by_hand` unrolls recurrences and cuts images into patches, which is often faster."""
    jax = load_jax()
    jnp = jax.numpy

    def convolve(images: Any, filters: Any) -> Any:
        if not by_hand:
            return jax.lax.conv(images, filters, (1, 1), "VALID")
        n = images.shape[-1] - 2
        patches = jnp.stack([images[:, 0, i : i + n, j : j + n] for i, j in np.ndindex(3, 3)], -1)
        return jnp.einsum("bijk,fk->bfij", patches, filters.reshape(-1, 9))

    lib = Arrays(jnp, jax.nn, jnp.take_along_axis, partial(jax.lax.scan, unroll=by_hand), convolve)
    P = jax.tree.map(jnp.asarray, w.model.weights())
    m, v = (jax.tree.map(jnp.zeros_like, P) for _ in range(2))
    return jax, jax.value_and_grad(partial(w.model.batch_loss, lib)), (P, m, v, jnp.float64(0))


def jax_scan(w: Learning, by_hand: bool = False, fused: bool = False, cache: str = "") -> Run:
    """The whole loop under one `jit`. JAX keeps what it compiles in the folder `cache`."""
    if cache:
        load_jax().config.update("jax_compilation_cache_dir", cache)
        load_jax().config.update("jax_persistent_cache_min_compile_time_secs", 0)
    if fused:
        fuse_loops()
    jax, value_and_grad, state = _jax(w, by_hand)

    def step(state: Any, batch: Any) -> Any:
        return adam_step(state, value_and_grad(state[0], *batch)[1], ADAM[0]), None

    @jax.jit
    def train(state: Any, batches: Any, epochs: int) -> Any:
        return jax.lax.fori_loop(0, epochs, lambda _, s: jax.lax.scan(step, s, batches)[0], state)

    batches = [jax.numpy.asarray(np.stack(w.batches(A))) for A in w.data()]

    def run(epochs: int) -> Any:
        nonlocal state
        state = jax.block_until_ready(train(state, batches, epochs))
        return [state[0][name] for name in w.model.shapes()]

    return run


def jax_steps(w: Learning) -> Run:
    """A jitted step with its state donated. No step waits for the last, or for its loss."""
    jax, value_and_grad, state = _jax(w, by_hand=False)

    @partial(jax.jit, donate_argnums=0)
    def step(state: Any, x: Any, t: Any, lr: float) -> Any:
        loss, grads = value_and_grad(state[0], x, t)
        return adam_step(state, grads, lr), loss

    batches = list(zip(*map(w.batches, w.data())))

    def run(epochs: int) -> Any:
        nonlocal state
        for _ in range(epochs):
            for k, (x, t) in enumerate(batches):
                state, _ = step(state, x, t, w.rate(k))
        jax.block_until_ready(state)
        return [state[0][name] for name in w.model.shapes()]

    return run


def from_scratch(contender: Any, w: Learning) -> Run:
    """Each repeat traces and compiles anew. The check is made early, before rounding has grown."""
    first = [contender(replace(w, updates=100))]

    def run(repeats: int) -> Any:
        if first:
            return first.pop()(1)
        for _ in range(repeats):
            _forget(contender)
            contender(w)(1)

    return run


def _forget(contender: Any) -> None:
    if contender is microbp_fit:
        from microbp.compiler.back_end import forget_plans

        forget_plans()
    else:
        load_jax().clear_caches()
