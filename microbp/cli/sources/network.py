"""A network as SOURCE: xor, sincos, the one on the blackboard, or a saved model."""

import random
import re
from collections.abc import Sequence
from itertools import accumulate, pairwise
from math import isfinite
from pathlib import Path

from microbp.data.problems import PROBLEMS
from microbp.graph import as_given, snapshot
from microbp.graph.formula import number_in
from microbp.nn import MLP
from microbp.nn.losses import LOSSES
from microbp.support.operand import Rule
from microbp.value import Value

MAX_WEIGHTS = 1_000_000

Setup = tuple[MLP, list[Value], list[Value], Rule]  # a network, an input, a target and a loss


def _groups(option: str, text: str) -> list[list[float]]:
    """Numbers between commas or spaces, in groups between semicolons, brackets or lines."""
    groups = [re.findall(r"[^\s,]+", group) for group in re.split(r"[;|\n\[\]()]", text)]
    numbers = [[number_in(x, f"each of {option}") for x in group] for group in groups if group]
    if not all(isfinite(x) for group in numbers for x in group):
        raise ValueError(f"each of {option} must be finite")
    return numbers


def _sample(option: str, text: str | None, default: Sequence[float], role: str) -> list[Value]:
    numbers = default if text is None else [x for group in _groups(option, text) for x in group]
    if len(numbers) != len(default):
        raise ValueError(f"{option} has {len(numbers)} number(s), but the network takes "
                         f"{len(default)} {role}(s)")  # fmt: skip
    return [Value(x, role=role) for x in numbers]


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
    row: int | None = None,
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
        row = len(problem.X) // 3 + 1 if row is None else row
        if not 1 <= row <= len(problem.X):
            raise ValueError(f"--row is from 1 to {len(problem.X)} for {name}, not {row}")
        inputs, targets = problem.X[row - 1], problem.T[row - 1]
    else:
        draw = random.Random(seed + 1).random
        inputs = [round(draw(), 2) for _ in range(sizes[0])]
        targets = [1.0] + [0.0] * (sizes[-1] - 1)
    xs, ts = _sample("--x", x, inputs, "input"), _sample("--t", t, targets, "target")
    return net, xs, ts, LOSSES[loss]


def saved(
    path: str,
    data: Path | None = None,
    row: int = 1,
    encoding: str | None = None,
    x: str | None = None,
    t: str | None = None,
) -> Setup:
    """A model with one row of a table, or with --x and --t as the network sees them."""
    from microbp.nn.model_file import load

    net = load(path)
    inputs, targets = [0.0] * net.sizes[0], [0.0] * net.sizes[-1]
    if data is not None and x is None and t is None:
        from microbp.cli.table_options import naming_options
        from microbp.tables.samples import table_row

        with naming_options(only=["encoding", "row"]):
            inputs, targets = table_row(net, data, row, encoding)
    elif data is not None or x is None or t is None:
        raise ValueError("a model needs one sample: either --data FILE --row N, or --x and --t")
    xs, ts = _sample("--x", x, inputs, "input"), _sample("--t", t, targets, "target")
    return net, xs, ts, LOSSES[net.schema.loss if net.schema else "squared_error"]


def assign(J: Value, values: dict[str, float], notation: str) -> None:
    """Set leaves by the names that the views give them, as in w_d1q2=0.3."""
    graph, value_of = snapshot(J), as_given(J)
    for name, x in values.items():
        if (leaf := graph.find(name, notation)).op is not None:
            raise ValueError(f"{name} is computed: only weights, inputs and targets can be set")
        value_of(leaf).data = x
