"""Whole processes: the lecture's sin·cos run from `python` to exit. A repeat is one process."""

from __future__ import annotations

import json
import subprocess
import sys

from benchmarks.functions import repeat
from benchmarks.race import Run

# Both print the mean squared error after four epochs in pattern mode, from the same weights.
SET_UP = """
import numpy as np
from microbp.data.problems import sincos
X, T = np.array(sincos().X), np.array(sincos().T)
rng = np.random.default_rng(0)
order = rng.permutation(len(X))
X, T = X[order], T[order]
shapes = (10, 2), (10, 10), (1, 10)
start = [(rng.uniform(-1, 1, shape), rng.uniform(-1, 1, shape[0])) for shape in shapes]
"""
MICROBP = """
from microbp import MLP, SGD, fit
net = MLP([2, 10, 10, 1])
net.set_weights(start)
fit(net, X, T, SGD(net.parameters(), 0.9, 0.6), epochs=4, batch_size=1, shuffle=False)
print([float(np.mean((net.predict(X) - T) ** 2))])
"""
JAX = """
import jax
jax.config.update("jax_enable_x64", True)
jax.config.update("jax_compilation_cache_dir", CACHE)
jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
def net(params, x):
    for W, b in params:
        x = jax.nn.sigmoid(x @ W.T + b)
    return x
def step(state, row):
    grads = jax.grad(lambda p: ((row[1] - net(p, row[0])) ** 2).sum() / 2)(state[0])
    change = jax.tree.map(lambda v, g: 0.6 * v - 0.9 * g, state[1], grads)
    return (jax.tree.map(jax.numpy.add, state[0], change), change), None
@jax.jit
def train(params, X, T):
    state = params, jax.tree.map(jax.numpy.zeros_like, params)
    state = jax.lax.fori_loop(0, 4, lambda _, s: jax.lax.scan(step, s, (X, T))[0], state)
    return ((net(state[0], X) - T) ** 2).mean()
print([float(train(start, X, T))])
"""


def _process(code: str) -> Run:
    return repeat(lambda: json.loads(subprocess.check_output([sys.executable, "-c", code])))


def microbp_process(cache: str) -> Run:
    return _process(SET_UP + MICROBP)


def jax_process(cache: str) -> Run:
    """With JAX's own compilation cache, warm."""
    return _process(f"CACHE = {cache!r}" + SET_UP + JAX)
