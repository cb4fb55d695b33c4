"""Why a training run fell short. Each reason is tried out or measured, and none is assumed."""

import math
from dataclasses import replace

from microbp import MLP, diagnose, total
from microbp.cli import recipes
from microbp.cli.recipes import Recipe, Run
from microbp.nn.losses import LOSSES
from microbp.support.text import figure
from microbp.tables.datasets import Dataset

DIAGNOSED_ROWS = 32
LEARNT_LITTLE = 0.8  # of the error that the best constant makes
STARTS = 3  # with biases too, XOR stalls from about one start in ten


def advice(net: MLP, data: Dataset, recipe: Recipe, run: Run, seed: int) -> list[str]:
    if run.converged or run.interrupted:
        return []
    try:
        return _reasons(net, data, recipe, seed)
    except KeyboardInterrupt:  # the run itself is done, and is still to be reported
        return []


def _reasons(net: MLP, data: Dataset, recipe: Recipe, seed: int) -> list[str]:
    def error_of(trained: MLP) -> float:
        return recipes.mean_squared_error(trained, trained.schema or data.schema, data.X, data.T)

    def error_with(changed: Recipe, seed: int) -> float:
        again = recipes.network_for(data, changed, seed)
        try:
            if recipes.run(again, data, changed, seed).interrupted:
                raise KeyboardInterrupt
        except ArithmeticError:  # it diverged
            return math.inf
        return error_of(again)

    error, constant = error_of(net), data.schema.unscaled(data.T).var(axis=0).sum()
    if not constant or (error < LEARNT_LITTLE * constant and not recipe.tolerance):
        return []
    clearly_better = min(error / 2, LEARNT_LITTLE * constant)
    for start in range(seed, seed + (STARTS if data.problem else 1)) if not recipe.bias else ():
        if (better := error_with(replace(recipe, bias=True), start)) < clearly_better:
            other = "" if start == seed else f" and with --seed {start}"
            return [
                f"Biases help here: without --no-bias{other}, the same settings reach a mean "
                f"squared error of {figure(better)}, against {figure(error)}"
            ]
    # A step size that falls to 0 has been small already, so only a fixed one is tried again.
    suspect = error >= LEARNT_LITTLE * constant and not recipe.anneal
    for smaller in (recipe.lr / 10, recipe.lr / 100) if suspect else ():
        if (better := error_with(replace(recipe, lr=smaller), seed)) < clearly_better:
            return [
                f"η = {recipe.lr:g} is too large: from the same start, --lr {smaller:g} reaches a "
                f"mean squared error of {figure(better)}, against {figure(error)}"
            ]
    if recipe.anneal and not recipe.tolerance:
        left = f"{error / constant:.0%} of the constant's squared error is left"
        return [f"{left}. The target may be mostly noise; if not, try more --epochs or --hidden"]
    stride = math.ceil(len(data.X) / DIAGNOSED_ROWS)
    rows = list(zip(data.X[::stride], data.T[::stride], strict=True))
    alarms = diagnose(total(LOSSES[recipe.loss](net(x), t) for x, t in rows) / len(rows)).alarms
    if not recipe.bias:  # no number of epochs and no seed is known to get 2-2-1 through XOR
        return [*alarms, "Try more --epochs without --no-bias, or with more --hidden units"]
    return [*alarms, "Try more --epochs, another --seed or more --hidden units"]
