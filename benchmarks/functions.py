"""Value and gradient of a plain function, NumPy in and out. A repeat is one call."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from benchmarks.network_peers import buffered, load_jax, with_gcc
from benchmarks.race import Run

STEPS, DT = 200, 0.01


def rosenbrock(x: Any, sin: Any) -> Any:
    return sum(100 * (x[i + 1] - x[i] ** 2) ** 2 + (1 - x[i]) ** 2 for i in range(99))


def swing(state: Any, sin: Any) -> Any:
    angle, speed = state
    speed = speed - DT * 9.81 * sin(angle)
    return angle + DT * speed, speed


def pendulum(x: Any, sin: Any) -> Any:
    state = x[0], x[1]
    for _ in range(STEPS):
        state = swing(state, sin)
    return state[0] ** 2 + state[1] ** 2


@dataclass(frozen=True)
class Function:
    f: Any
    n: int
    points: int

    def data(self) -> Any:
        X = np.random.default_rng(0).uniform(-1, 1, (self.points, self.n))
        return X[0] if self.points == 1 else X


def repeat(call: Any, *arguments: Any) -> Run:
    def run(times: int) -> Any:
        for _ in range(times):
            result = call(*arguments)
        return result

    return run


def microbp_compile(w: Function) -> Run:
    import microbp

    return repeat(microbp.compile(lambda x: w.f(x, microbp.sin), w.n).value_and_grad, w.data())


def jax_vmap(w: Function) -> Run:
    """Slices for Rosenbrock and `scan` for the pendulum, under `vmap` and `jit`."""
    jax = load_jax()

    def f(x: Any) -> Any:
        if w.f is rosenbrock:
            return jax.numpy.sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2)
        step = lambda state, _: (swing(state, jax.numpy.sin), None)  # noqa: E731
        angle, speed = jax.lax.scan(step, (x[0], x[1]), length=STEPS)[0]
        return angle**2 + speed**2

    both = jax.value_and_grad(f)
    both = jax.jit(both if w.points == 1 else jax.vmap(both))
    return repeat(lambda x: [np.asarray(y) for y in both(x)], w.data())


def casadi_map(w: Function, gcc: bool = False) -> Run:
    import casadi as ca

    x = ca.SX.sym("x", w.n)
    both = ca.Function("f", [x], [(y := w.f(x, ca.sin)), ca.gradient(y, x)])
    both = with_gcc(both) if gcc else both
    both = both if w.points == 1 else both.map(w.points, "thread", 2)
    X, results = w.data(), [np.empty(w.points), np.empty((w.points, w.n))]
    given = np.empty_like(X)
    call = buffered(both, [given], results)

    def evaluate(x: Any) -> Any:
        given[:] = x
        call()
        return [y.copy() for y in results]

    return repeat(evaluate, X)


def casadi_gcc(w: Function) -> Run:
    return casadi_map(w, gcc=True)
