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


def advice(net: MLP, data: Dataset, recipe: Recipe, run: Run, seed: int) -> list[str]:
    if run.converged or run.interrupted:
        return []

    def error_of(trained: MLP) -> float:
        return recipes.mean_squared_error(trained, trained.schema or data.schema, data.X, data.T)

    error, constant = error_of(net), data.schema.unscaled(data.T).var(axis=0).sum()
    if not constant or (error < LEARNT_LITTLE * constant and not recipe.tolerance):
        return []
    # A step size that falls to 0 has been small already, so only a fixed one is tried again.
    suspect = error >= LEARNT_LITTLE * constant and not recipe.anneal
    for smaller in (recipe.lr / 10, recipe.lr / 100) if suspect else ():
        again = recipes.network_for(data, recipe, seed)
        if recipes.run(again, data, replace(recipe, lr=smaller), seed).interrupted:
            return []
        if (better := error_of(again)) < min(error / 2, LEARNT_LITTLE * constant):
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
    return [*alarms, "Try more --epochs, another --seed or more --hidden units"]
