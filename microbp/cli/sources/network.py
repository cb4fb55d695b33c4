"""A network as SOURCE: xor, sincos, the one on the blackboard, or a saved model."""

import random
import re
from collections.abc import Sequence
from itertools import accumulate, pairwise
from math import isfinite
from pathlib import Path
from typing import NamedTuple

from microbp.data.problems import PROBLEMS
from microbp.graph import as_given, snapshot
from microbp.graph.formula import number_in
from microbp.nn import MLP
from microbp.nn.losses import LOSSES
from microbp.ops import total
from microbp.support.operand import Rule
from microbp.value import Value

MAX_WEIGHTS = 1_000_000  # counted once for each row

Rows = Sequence[Sequence[float]]


class Setup(NamedTuple):
    net: MLP
    inputs: list[list[Value]]  # of each row
    targets: list[list[Value]]
    loss: Rule

    def losses(self) -> list[Value]:
        return [self.loss(self.net(x), t) for x, t in zip(self.inputs, self.targets, strict=True)]

    def mean_loss(self) -> Value:
        losses = self.losses()
        return losses[0] if len(losses) == 1 else total(losses) / len(losses)


def _groups(option: str, text: str) -> list[list[float]]:
    """Numbers between commas or spaces, in groups between semicolons, brackets or lines."""
    groups = [re.findall(r"[^\s,]+", group) for group in re.split(r"[;|\n\[\]()]", text)]
    numbers = [[number_in(x, f"each of {option}") for x in group] for group in groups if group]
    if not all(isfinite(x) for group in numbers for x in group):
        raise ValueError(f"each of {option} must be finite")
    return numbers


def _typed_rows(option: str, text: str, size: int, role: str) -> Rows:
    """Each group is a row, unless all the numbers together make just one."""
    rows = _groups(option, text)
    if len(numbers := [x for row in rows for x in row]) == size:
        return [numbers]
    for k, row in enumerate(rows or [[]], 1):
        if len(row) != size:
            which = f"row {k} of {option}" if len(rows) > 1 else option
            hint = ": put ; between rows" if row and len(row) % size == 0 else ""
            raise ValueError(f"{which} has {len(row)} number(s), but the network takes "
                             f"{size} {role}(s){hint}")  # fmt: skip
    return rows


def _chosen_rows(text: str, count: int, source: object) -> list[int]:
    """The rows that 2, 1,3, 1-4 or all stands for, from 1."""
    if text.strip().lower() == "all":
        return list(range(1, count + 1))
    rows: list[int] = []
    for part in re.findall(r"[^\s,;]+", re.sub(r"\s*[-–]\s*", "-", text)) or [""]:
        if not (span := re.fullmatch(r"(\d{1,18})(?:-(\d{1,18}))?", part)):
            raise ValueError(f"--row takes rows such as 2, 1,3 or 1-4, or all; not {text!r}")
        first, last = int(span[1]), int(span[2] or span[1])
        if not 1 <= first <= last <= count:
            raise ValueError(f"--row is from 1 to {count:,} for {source}, not {part}")
        rows += range(first, last + 1)
    return rows


def _check_size(net: MLP, rows: int) -> None:
    if rows > (most := max(1, MAX_WEIGHTS // len(net.parameters(biases=False)))):
        raise ValueError(f"the limit for a view of this network is {most:,} row(s), not {rows:,}")


def _setup(net: MLP, X: Rows, T: Rows, x: str | None, t: str | None, loss: str) -> Setup:
    """--x and --t take the place of the rows X and T."""
    X = X if x is None else _typed_rows("--x", x, net.sizes[0], "input")
    T = T if t is None else _typed_rows("--t", t, net.sizes[-1], "target")
    if len(X) != len(T):
        raise ValueError(
            f"there are {len(X):,} row(s) of inputs and {len(T):,} of targets: give each row its "
            'own target, as in --x "0,1;1,0" --t "1;1"'
        )
    _check_size(net, len(X))
    inputs = [[Value(number, role="input") for number in row] for row in X]
    targets = [[Value(number, role="target") for number in row] for row in T]
    return Setup(net, inputs, targets, LOSSES[loss])


def _set_weights(net: MLP, text: str) -> None:
    groups, params = _groups("--weights", text), net.parameters()
    sizes = [len(unit.parameters()) for layer in net.layers for unit in layer.neurons]
    numbers, bias = [x for group in groups for x in group], net.layers[0].neurons[0].b is not None
    order = "unit by unit from the first hidden one, its weights"
    order += " and then its bias" if bias else ""
    if len(numbers) != len(params):
        fits = len(numbers) == len(net.parameters(biases=False))
        hint = ". Add --no-bias if there are none" if fits else ""
        raise ValueError(f"--weights has {len(numbers)} number(s), but the network needs "
                         f"{len(params)}: {order}{hint}")  # fmt: skip
    if not set(accumulate(map(len, groups))) <= set(accumulate(sizes)):
        raise ValueError(f"a group in --weights ends within a unit. The order is: {order}")
    for w, x in zip(params, numbers, strict=True):
        w.data = x


def fresh(
    name: str,
    weights: str | None = None,
    x: str | None = None,
    t: str | None = None,
    no_bias: bool = False,
    activation: str = "sigmoid",
    loss: str = "squared_error",
    seed: int = 0,
    row: str | None = None,
) -> Setup:
    """What is not given is drawn from the seed, to two decimals, so that it can be copied down."""
    problem = PROBLEMS[name]() if name in PROBLEMS else None
    sizes = problem.sizes if problem else [int(n) for n in re.findall(r"\d+", name)]
    if (count := sum(n * m for n, m in pairwise(sizes))) > MAX_WEIGHTS:
        raise ValueError(f"{name} has {count:,} weights; the limit for a view is {MAX_WEIGHTS:,}")
    if (loss := loss.replace("-", "_")) not in LOSSES:
        raise ValueError(f"--loss is one of {', '.join(LOSSES)}; not {loss!r}")
    hidden, _, last = activation.lower().partition(",")
    output = last.strip() or (None if loss == "squared_error" else "linear")
    if loss != "squared_error" and output != "linear":
        raise ValueError(f"{loss} takes raw scores, so the last activation must be linear")
    net = MLP(sizes, hidden, output, bias=not no_bias, seed=seed)
    for w in net.parameters():
        w.data = round(w.data, 2)
    if weights is not None:
        _set_weights(net, weights)

    if problem:
        rows = _chosen_rows(
            str(len(problem.X) // 3 + 1) if row is None else row, len(problem.X), name
        )
        X, T = [problem.X[k - 1] for k in rows], [problem.T[k - 1] for k in rows]
    else:
        draw = random.Random(seed + 1).random
        X, T = [[round(draw(), 2) for _ in range(sizes[0])]], [[1.0] + [0.0] * (sizes[-1] - 1)]
    return _setup(net, X, T, x, t, loss)


def saved(
    path: str,
    data: Path | None = None,
    row: str = "1",
    encoding: str | None = None,
    x: str | None = None,
    t: str | None = None,
) -> Setup:
    """A model with rows of a table, or with --x and --t as the network sees them."""
    from microbp.nn.model_file import load

    net, samples = load(path), []

    def choose(count: int) -> list[int]:
        rows = _chosen_rows(row, count, data)
        _check_size(net, len(rows))
        return rows

    if data is not None and x is None and t is None:
        from microbp.cli.table_options import naming_options
        from microbp.tables.samples import table_rows

        with naming_options(only=["encoding", "row"]):
            samples = table_rows(net, data, choose, encoding)
    elif data is not None or x is None or t is None:
        raise ValueError("a model needs a sample: either --data FILE --row N, or --x and --t")
    X, T = [inputs for inputs, _ in samples], [targets for _, targets in samples]
    return _setup(net, X, T, x, t, net.schema.loss if net.schema else "squared_error")


def assign(J: Value, values: dict[str, float], notation: str) -> list[Value]:
    """Set leaves by the names that the views give them, as in w_d1q2=0.3, and return them."""
    graph, value_of, assigned = snapshot(J), as_given(J), []
    for name, x in values.items():
        if (leaf := graph.find(name, notation)).op is not None:
            raise ValueError(f"{name} is computed: only weights, inputs and targets can be set")
        assigned.append(value_of(leaf))
        assigned[-1].data = x
    return assigned
