"""The list of races: those that microbp was built for, then others to find slow corners."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import Any

from benchmarks import eager, functions, model_races, models, startup
from benchmarks import network_peers as peers
from benchmarks.functions import Function, pendulum, rosenbrock
from benchmarks.networks import Training, microbp_fit
from benchmarks.race import Contender, Race


def training(target: float, sizes: str, batch: int, rows: int, **options: Any) -> Race:
    w = Training(tuple(map(int, sizes.split("-"))), batch, rows, **options)
    weights = sum(p.size for p in w.weights())
    contenders: dict[str, Contender] = {"microbp": microbp_fit, "JAX": peers.jax_scan}
    if weights * batch < 200_000:
        contenders["JAX, fused loop"] = peers.jax_fused_loop
    if weights < 1000 and set(options) <= {"call_each_epoch"}:  # SX grows with each weight
        contenders |= {"CasADi + gcc": peers.casadi_gcc, "CasADi": peers.casadi_sx}
    if not w.steps:
        contenders["NumPy"] = peers.numpy_matrices
    contenders["PyTorch"] = peers.torch_eager
    notes = [sizes, "pattern mode" if batch == 1 else f"batches of {batch}"]
    notes += [w.activation.replace("swish", "a user's op")] * ("activation" in options)
    notes += ["cross-entropy"] * w.softmax + ["Adam"] * w.adam
    notes += [f"recurrent over {w.steps} steps"] * bool(w.steps)
    notes += [f"a call for each {rows} rows"] * w.call_each_epoch
    return Race(", ".join(notes), w, contenders, target, rows // batch)


def function(target: float, f: Any, n: int, points: int) -> Race:
    contenders: dict[str, Contender] = {
        "microbp": functions.microbp_compile,
        "JAX": functions.jax_vmap,
        "CasADi + gcc": functions.casadi_gcc,
        "CasADi": functions.casadi_map,
    }
    name = f"{f.__name__}, " + ("one point" if points == 1 else f"{points:,} points")
    return Race(name, Function(f, n, points), contenders, target)


def learning(target: float, name: str, model: models.Model, batch: int, updates: int = 100) -> Race:
    contenders: dict[str, Contender] = {
        "microbp": model_races.microbp_fit,
        "JAX": model_races.jax_scan,
        "JAX, fused loop": partial(model_races.jax_scan, fused=True),
    }
    if isinstance(model, (models.Recurrent, models.Convolution)):
        contenders["JAX, unrolled"] = partial(model_races.jax_scan, by_hand=True)
    name += ", one row at a time" if batch == 1 else f", batches of {batch}"
    return Race(name, model_races.Learning(model, batch, updates), contenders, target, updates, 3.0)


def other_models(folder: str) -> Iterator[Race]:
    gpt = models.Transformer()
    anew = {
        "microbp": model_races.microbp_fit,
        "JAX": model_races.jax_scan,
        "JAX, warm disk cache": partial(model_races.jax_scan, cache=folder),
    }
    anew = {name: partial(model_races.from_scratch, f) for name, f in anew.items()}
    name = "GPT, 1,000 rows one at a time, from tracing on"
    yield Race(name, model_races.Learning(gpt, 1, 1000), anew, 2, 1000)
    yield learning(2, "GPT", gpt, 1, 1000)
    yield learning(2, "GPT", gpt, 32)
    yield learning(1.5, "GPT of width 32 and context 12", models.Transformer(40, 32, 4, 12), 16)
    yield learning(1.5, "GPT of width 8 and context 4", models.Transformer(12, 8, 2, 4), 128)
    yield learning(1.5, "GPT on rows of 3 to 8 symbols", models.Transformer(ragged=True), 32)
    pair = {"microbp": model_races.microbp_steps, "JAX": model_races.jax_steps}
    for batch in (1, 32):
        name = "GPT, a Python loop with a new rate for each "
        name += "row" if batch == 1 else f"batch of {batch}"
        yield Race(name, model_races.Learning(gpt, batch), pair, 2, 100)
    yield learning(1.5, "RNN of width 32 over 16 steps", models.Recurrent(), 32)
    yield learning(1.5, "convolution, 8 filters on 10 × 10", models.Convolution(), 32)
    yield learning(1.5, "physics-informed loss, 1-16-16-1", models.PhysicsInformed(), 64)
    yield learning(1.5, "embedding MLP, 3 symbols to 64 units", models.EmbeddingMLP(), 32)


def races(folder: str) -> Iterator[Race]:
    yield training(2, "2-10-10-1", 1, 625)
    yield training(3, "2-10-10-1", 625, 625)
    yield training(2, "784-30-10", 10, 50_000)
    yield training(1.2, "784-100-10", 128, 49_920)
    yield training(1, "2-2-1", 1, 1000)
    yield from other_models(folder)

    yield function(1, rosenbrock, 100, 10_000)
    yield function(2, pendulum, 2, 10_000)
    yield function(1, rosenbrock, 100, 1)
    yield function(1, pendulum, 2, 1)

    ours = {"microbp": eager.microbp_expression}
    theirs = {"micrograd": eager.micrograd_expression, "PyTorch": eager.torch_expression}
    theirs["HIPS autograd"] = eager.autograd_expression
    yield Race("eager, 13 operations", None, ours | theirs, 2)
    yield Race("eager, 13 operations, against C++", None, ours | {"XAD": eager.xad_expression}, 1)
    pair = {"microbp": eager.microbp_network, "micrograd": eager.micrograd_network}
    yield Race("eager, 2-16-16-1 over 100 samples", Training((2, 16, 16, 1), 100, 100), pair, 15)
    yield Race("eager, 2-16-16-1 on one sample", Training((2, 16, 16, 1), 1, 1), pair, 2)
    pair = {"microbp": startup.microbp_process, "JAX": startup.jax_process}
    yield Race("sin·cos as a whole process", folder, pair, 2)

    yield training(1, "13-37-19-3", 7, 1400, activation="tanh")
    yield training(1, "4-8-3", 2, 150)
    yield training(1.5, "20-64-64-1", 32, 3200, activation="tanh", adam=True)
    yield training(1, "50-100-100-10", 256, 10_240, activation="relu", softmax=True, adam=True)
    yield training(1, "30-50-1", 1000, 20_000, activation="relu")
    yield training(1.1, "256-512-256-10", 500, 10_000, activation="relu", softmax=True)
    yield training(1, "64-32-10", 1, 1797, activation="relu", softmax=True, adam=True)
    yield training(1, "784-30-10", 1, 5000)
    yield training(1, "300-1", 1, 2000)
    yield training(1, "300-1", 100, 2000)
    yield training(1, "8-24-24-2", 16, 1600, activation="swish")
    yield training(1, "19-16-2", 20, 1000, activation="tanh", steps=12)
    yield training(1, "2-10-10-1", 1, 100, call_each_epoch=True)
