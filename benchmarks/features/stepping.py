"""Timed cases for the steps, the paths and the `step` and `draw` commands."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks.features.timing import Timed, command, scratch
from microbp import MLP, Value, paths, squared_error, steps

FORMULA = ["s = w*x + b; y = sigmoid(s); J = (t - y)^2 / 2", "w=0.5", "x=2", "b=0", "t=1"]
SCRIPT = """\
from microbp import Value
w = Value(0.5)
for epoch in range({}):
    loss = (w * 2 - 3) ** 2
    loss.backward()
"""


def chain(n: int) -> tuple[Value, Value]:
    y = x = Value(1.0)
    for _ in range(n):
        y = y + x
    return y, x


def first_step(n: int) -> Timed:
    y, _ = chain(n)
    return lambda: str(steps(y)[0])


def all_steps(n: int) -> Timed:
    y, _ = chain(n)
    return lambda: str(steps(y))


def network(*sizes: int) -> Timed:
    J = squared_error(MLP(sizes, seed=0)([0.5] * sizes[0]), [1.0] * sizes[-1])
    return lambda: steps(J).markdown(lr=0.5)


def doubling(n: int) -> Timed:
    y = x = Value(1.0)
    for _ in range(n):
        y = 0.5 * y + 0.25 * y
    return lambda: paths(y, x)[:10]


def script(calls: int) -> Timed:
    Path(scratch().name, "train.py").write_text(SCRIPT.format(calls))
    return command("step", "train.py", "--call", calls)


CASES: dict[str, Callable[[], Timed]] = {
    "first step of 100,000": partial(first_step, 100_000),
    "first step of 1,000,000": partial(first_step, 1_000_000),
    "print 1,000 steps": partial(all_steps, 1_000),
    "print 10,000 steps": partial(all_steps, 10_000),
    "worked solution, 2-2-1": partial(network, 2, 2, 1),
    "worked solution, 784-30-10": partial(network, 784, 30, 10),
    "10 largest of 2^100 paths": partial(doubling, 100),
    "10 largest of 2^1000 paths": partial(doubling, 1000),
    "microbp step FORMULA": partial(command, "step", *FORMULA),
    "microbp step 784-30-10": partial(command, "step", "784-30-10"),
    **{
        f"microbp step {sizes} --view {view}": partial(command, "step", sizes, "--view", view)
        for view in ("neurons", "matrices", "symbols")
        for sizes in ("2-2-1", "784-30-10")
    },
    "microbp step SCRIPT, call 10,000": partial(script, 10_000),
    "microbp step SCRIPT, call 100,000": partial(script, 100_000),
    "microbp draw 784-30-10": partial(command, "draw", "784-30-10", "-o", "g.svg"),
}
