"""The peers at a training workload, in float64."""

from __future__ import annotations

import os
import tempfile
from typing import Any

import numpy as np

from benchmarks.networks import ADAM, LR, MOMENTUM, Training
from benchmarks.race import Run


def load_jax() -> Any:
    import jax

    jax.config.update("jax_enable_x64", True)
    return jax


def _forward(w: Training, params: Any, x: Any, g: Any, join: Any) -> Any:
    """The last layer's weighted input, in any array library."""
    *hidden, (W_out, b_out) = zip(params[::2], params[1::2], strict=True)
    if w.steps:
        (W, b), n = hidden.pop(), w.sizes[0] - w.sizes[1]
        h = g(x[:, :n] @ W[-n:] + b)
        for t in range(1, w.steps):
            h = g(join([h, x[:, t * n : (t + 1) * n]], 1) @ W + b)
        x = h
    for W, b in hidden:
        x = g(x @ W + b)
    return x @ W_out + b_out


def fuse_loops() -> None:
    """Tells XLA to compile even a large loop body into one function."""
    option = "xla_cpu_small_while_loop_byte_threshold=1000000000"
    os.environ["XLA_FLAGS"] = f"--xla_backend_extra_options={option}"


def adam_step(state: Any, grads: Any, lr: Any) -> Any:
    jax = load_jax()
    (params, m, v, t), (_, b1, b2, eps), tree = state, ADAM, jax.tree.map
    m = tree(lambda m, g: b1 * m + (1 - b1) * g, m, grads)
    v = tree(lambda v, g: b2 * v + (1 - b2) * g * g, v, grads)
    rate, unbias = lr / (1 - b1 ** (t + 1)), 1 / (1 - b2 ** (t + 1))
    params = tree(lambda p, m, v: p - rate * m / (jax.numpy.sqrt(v * unbias) + eps), params, m, v)
    return params, m, v, t + 1


def jax_scan(w: Training) -> Run:
    """The whole loop under one `jit`, with `scan` over the batches."""
    jax = load_jax()
    jnp, tree = jax.numpy, jax.tree.map
    g = getattr(jax.nn, w.activation)

    def loss(params: Any, x: Any, t: Any) -> Any:
        s = _forward(w, params, x, g, jnp.concatenate)
        if w.softmax:
            return -jnp.sum(t * jax.nn.log_softmax(s)) / w.batch
        return 0.5 * jnp.sum((t - jax.nn.sigmoid(s)) ** 2) / w.batch

    def momentum(state: Any, batch: Any) -> Any:
        params, last = state
        change = tree(lambda v, g: MOMENTUM * v - LR * g, last, jax.grad(loss)(params, *batch))
        return (tree(jnp.add, params, change), change), None

    def adam(state: Any, batch: Any) -> Any:
        return adam_step(state, jax.grad(loss)(state[0], *batch), ADAM[0]), None

    @jax.jit
    def train(state: Any, batches: Any, epochs: int) -> Any:
        step = adam if w.adam else momentum
        return jax.lax.fori_loop(0, epochs, lambda _, s: jax.lax.scan(step, s, batches)[0], state)

    batches = [jnp.asarray(A.reshape(-1, w.batch, A.shape[1])) for A in w.data()]
    params = tree(jnp.asarray, w.weights())
    zeros = tree(jnp.zeros_like, params)
    state = (params, zeros, zeros, jnp.float64(0)) if w.adam else (params, zeros)

    def run(epochs: int) -> Any:
        nonlocal state
        for n in w.calls(epochs):
            state = jax.block_until_ready(train(state, batches, n))
        return state[0]

    return run


def jax_fused_loop(w: Training) -> Run:
    fuse_loops()
    return jax_scan(w)


def numpy_matrices(w: Training) -> Run:
    """The matrix form by hand, updating in place."""

    def sigmoid(s: Any) -> Any:
        return 1 / (1 + np.exp(-s))

    g, slope = {
        "sigmoid": (sigmoid, lambda s, y: y * (1 - y)),
        "tanh": (np.tanh, lambda s, y: 1 - y * y),
        "relu": (lambda s: np.maximum(s, 0), lambda s, y: s > 0),
        "swish": (lambda s: s * sigmoid(s), lambda s, y: y + sigmoid(s) * (1 - y)),
    }[w.activation]
    params, batches = w.weights(), [A.reshape(-1, w.batch, A.shape[1]) for A in w.data()]
    first, second = ([np.zeros_like(p) for p in params] for _ in range(2))
    count = 0

    def update(i: int, gradient: Any) -> None:
        m, v, (lr, b1, b2, eps) = first[i], second[i], ADAM
        if w.adam:
            m += (1 - b1) * (gradient - m)
            v += (1 - b2) * (gradient * gradient - v)
            params[i] -= lr / (1 - b1**count) * m / (np.sqrt(v / (1 - b2**count)) + eps)
        else:  # the step size is in δ already
            m *= MOMENTUM
            m -= gradient
            params[i] += m

    def run(epochs: int) -> Any:
        nonlocal count
        for x, t in (batch for _ in range(epochs) for batch in zip(*batches, strict=True)):
            count += 1
            ys, ss = [x], [None]
            for W, b in zip(params[:-2:2], params[1::2], strict=False):
                ss.append(ys[-1] @ W + b)
                ys.append(g(ss[-1]))
            s = ys[-1] @ params[-2] + params[-1]
            if w.softmax:
                e = np.exp(s - s.max(axis=1, keepdims=True))
                delta = e / e.sum(axis=1, keepdims=True) - t
            else:
                delta = ((z := sigmoid(s)) - t) * z * (1 - z)
            delta *= (1 if w.adam else LR) / w.batch
            for l in reversed(range(len(ys))):
                dW, db = ys[l].T @ delta, delta.sum(axis=0)
                if l:
                    delta = (delta @ params[2 * l].T) * slope(ss[l], ys[l])
                update(2 * l, dW)
                update(2 * l + 1, db)
        return params

    return run


def torch_eager(w: Training) -> Run:
    import torch
    from torch.nn import functional

    g = getattr(functional, w.activation.replace("swish", "silu"))
    params = [torch.tensor(p, requires_grad=True) for p in w.weights()]
    batches = [torch.from_numpy(A).split(w.batch) for A in w.data()]
    make, settings = (torch.optim.Adam, ADAM[:1]) if w.adam else (torch.optim.SGD, (LR, MOMENTUM))
    optimizer = make(params, *settings, fused=True)

    def run(epochs: int) -> Any:
        for x, t in (batch for _ in range(epochs) for batch in zip(*batches, strict=True)):
            optimizer.zero_grad()
            s = _forward(w, params, x, g, torch.cat)
            if w.softmax:
                functional.cross_entropy(s, t).backward()
            else:
                (functional.mse_loss(s.sigmoid(), t, reduction="sum") / (2 * w.batch)).backward()
            optimizer.step()
        return [p.detach().numpy() for p in params]

    return run


def with_gcc(function: Any) -> Any:
    """A CasADi function as generated C, built with every optimisation that keeps IEEE rules."""
    import subprocess

    import casadi

    with tempfile.TemporaryDirectory() as folder:
        generator = casadi.CodeGenerator("f.c")
        generator.add(function)
        source, library = generator.generate(f"{folder}/"), f"{folder}/f.so"
        flags = ["-O3", "-march=native", "-fno-math-errno", "-shared", "-fPIC"]
        subprocess.run(["gcc", *flags, source, "-o", library, "-lm"], check=True)
        return casadi.external(function.name(), library)


def buffered(function: Any, inputs: list[Any], outputs: list[Any]) -> Any:
    """A call of a CasADi function on NumPy's own memory, without conversions."""
    buffer, call = function.buffer()
    for i, array in enumerate(inputs):
        buffer.set_arg(i, memoryview(array.reshape(-1)))
    for i, array in enumerate(outputs):
        buffer.set_res(i, memoryview(array.reshape(-1)))
    call.memory = (buffer, inputs, outputs)  # which the call does not keep alive itself
    return call


def casadi_sx(w: Training, gcc: bool = False) -> Run:
    """One sample in SX; `map` over a batch and `fold` over an epoch. Sigmoid and momentum only."""
    import casadi as ca

    start, (X, T) = w.weights(), w.data()
    symbols = [ca.SX.sym("p", *p.shape[::-1]) for p in start]
    theta, x, t = ca.vvcat(symbols), ca.SX.sym("x", X.shape[1]), ca.SX.sym("t", T.shape[1])
    y = x
    for W, b in zip(symbols[::2], symbols[1::2], strict=True):
        y = 1 / (1 + ca.exp(-(W @ y + b)))
    gradient = ca.Function("g", [theta, x, t], [ca.gradient(ca.sumsqr(t - y) / 2, theta)])

    n, kind = theta.numel(), ca.SX if w.batch == 1 else ca.MX
    state, xs, ts = kind.sym("s", 2 * n), *(kind.sym("d", A.shape[1], w.batch) for A in (X, T))
    if w.batch > 1:
        gradient = gradient.map("sum", "serial", w.batch, [0], [0])
    change = MOMENTUM * state[n:] - LR / w.batch * gradient(state[:n], xs, ts)
    step = ca.Function("step", [state, xs, ts], [ca.vertcat(state[:n] + change, change)])
    epoch = step.fold(w.rows // w.batch)
    now = np.concatenate([*(p.ravel() for p in start), np.zeros(n)])
    after = np.empty_like(now)
    call = buffered(with_gcc(epoch) if gcc else epoch, [now, X, T], [after])

    def run(epochs: int) -> Any:
        for _ in range(epochs):
            call()
            now[:] = after
        return [now[:n]]

    return run


def casadi_gcc(w: Training) -> Run:
    return casadi_sx(w, gcc=True)
