"""Start-up, the eager engine at depth, and the compiled path at scale."""

import pickle
from functools import partial

import numpy as np

import microbp
from benchmarks.features.timing import command, python
from benchmarks.model_races import Learning, microbp_fit
from benchmarks.models import Transformer
from microbp import MLP, SGD, Value
from microbp.compiler.back_end import forget_plans

FIRST_RUN = """
import os, tempfile
with tempfile.TemporaryDirectory() as os.environ["MICROBP_CACHE_DIR"]:
    import microbp
    microbp.compile(sum, 2)([1, 2])
"""


def chain(x, n):
    y = x[0]
    for _ in range(n // 2):
        y = (y * x[1]).sin()
    return y


def eager(n):
    return lambda: chain([Value(0.5), Value(1.1)], n).backward()


def pickled(n):
    y = chain([Value(0.5), Value(1.1)], n)
    return lambda: pickle.loads(pickle.dumps(y))


def compiling(n):
    sizes = iter(range(n, 2 * n, 2))  # another graph each time, so that no program is reused
    return lambda: microbp.compile(partial(chain, n=next(sizes)), 2).value_and_grad([0.5, 1.1])


def compiled(n, points):
    f, X = microbp.compile(partial(chain, n=n), 2), np.full((points, 2), 1.1)
    f.value_and_grad(X)
    return lambda: f.value_and_grad(X)


def predicting(sizes, rows):
    net, X = MLP(sizes, seed=0), np.random.default_rng(0).random((rows, sizes[0]))
    return lambda: net.predict(X)


def fitting(rows, batch_size):
    net, X = MLP([2, 10, 10, 1], seed=0), np.random.default_rng(0).random((rows, 2))
    optimizer, T = SGD(net.parameters(), 0.1, 0.6), X[:, :1].copy()
    return lambda: microbp.fit(net, X, T, optimizer, epochs=1, batch_size=batch_size)


def tracing_a_gpt():
    """Up to its first update."""

    def trace():
        forget_plans()
        run(1)

    run = microbp_fit(Learning(Transformer(), batch=1, updates=1))
    return trace


CASES = {
    "python, with nothing to do": partial(python, "-c", ""),
    "import microbp, as a process": partial(python, "-c", "import microbp"),
    "microbp --help": partial(command, "--help"),
    "microbp demo": partial(command, "demo"),
    "the first compiled call ever": partial(python, "-c", FIRST_RUN),
    "eager chain of 100,000": partial(eager, 100_000),
    "eager chain of a million": partial(eager, 1_000_000),
    "pickle a chain of 100,000": partial(pickled, 100_000),
    "compile a chain of 10,000": partial(compiling, 10_000),
    "compile a chain of 100,000": partial(compiling, 100_000),
    "compile a GPT of 7,578 nodes": tracing_a_gpt,
    "compiled chain of 100,000, one point": partial(compiled, 100_000, 1),
    "compiled chain of 100,000, 1,000 points": partial(compiled, 100_000, 1000),
    "predict 2-10-10-1, one row": partial(predicting, [2, 10, 10, 1], 1),
    "predict 2-10-10-1, a million rows": partial(predicting, [2, 10, 10, 1], 1_000_000),
    "predict 784-30-10, one row": partial(predicting, [784, 30, 10], 1),
    "predict 784-30-10, 10,000 rows": partial(predicting, [784, 30, 10], 10_000),
    "fit 2-10-10-1, one row": partial(fitting, 1, 1),
    "fit 2-10-10-1, 100,000 shuffled rows in batches of 32": partial(fitting, 100_000, 32),
    "fit 2-10-10-1, a million shuffled rows in batches of 32": partial(fitting, 1_000_000, 32),
    "fit 2-10-10-1, a million shuffled rows in pattern mode": partial(fitting, 1_000_000, 1),
}
