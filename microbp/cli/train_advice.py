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

    error, constant = error_of(net), data.schema.in_own_units(data.T).var(axis=0).sum()
    if error < LEARNT_LITTLE * constant and not recipe.tolerance:
        return []
    for smaller in (recipe.lr / 10, recipe.lr / 100) if error >= LEARNT_LITTLE * constant else ():
        again = recipes.network_for(data, recipe, seed)
        if recipes.run(again, data, replace(recipe, lr=smaller), seed).interrupted:
            return []
        if (better := error_of(again)) < min(error / 2, LEARNT_LITTLE * constant):
            return [
                f"η = {recipe.lr:g} is too large: from the same start, --lr {smaller:g} reaches a "
                f"mean squared error of {figure(better)}, against {figure(error)}"
            ]
    stride = math.ceil(len(data.X) / DIAGNOSED_ROWS)
    rows = list(zip(data.X[::stride], data.T[::stride], strict=True))
    alarms = diagnose(total(LOSSES[recipe.loss](net(x), t) for x, t in rows) / len(rows)).alarms
    return [*alarms, "Try more --epochs, another --seed or more --hidden units"]
