"""Against overfitting: short trials choose how much to restrain the network on this table."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from microbp.cli import recipes
from microbp.cli.recipes import Recipe
from microbp.tables.datasets import Dataset, split

FEWEST_ROWS = 20  # with fewer, the rows set aside would decide by chance
SET_ASIDE = 0.25
HEAVY_DECAY, LINEAR_DECAY = 6.0, 1.0  # see recipes.weight_decay_for
# Squared error punishes a network for being too sure even where its classes are right. So for
# classes, more restraint has to lower the error by this share.
MARGIN = {"classification": 0.06, "regression": 0.0}


@dataclass(frozen=True)
class Trial:
    hidden: tuple[int, ...]
    weight_decay: float
    decay_follows_error: bool
    error: float  # the mean squared error on the rows set aside
    updates: int


def choose(
    data: Dataset, recipe: Recipe, given: Collection[str], seed: int
) -> tuple[Recipe, list[Trial]]:
    """The recipe that does best on some training rows set aside. Settings in `given` stand."""
    rows = len(data.X)
    if data.problem or rows < FEWEST_ROWS or "weight_decay" in given or recipe.tolerance:
        return recipe, []
    heavy = recipes.weight_decay_for(HEAVY_DECAY, rows)
    candidates = [recipe, replace(recipe, weight_decay=heavy, decay_follows_error=False)]
    if "hidden" not in given and "activation" not in given:
        light = recipes.weight_decay_for(LINEAR_DECAY, rows)
        candidates.append(replace(recipe, hidden=(), weight_decay=light))

    labels = data.T.argmax(axis=1) if data.schema.classes else None
    kept, aside = split(np.arange(rows), labels, SET_ASIDE, seed)
    if not len(aside):  # every row is a class of its own
        return recipe, []
    part = replace(data, X=data.X[kept], T=data.T[kept], X_test=data.X[aside], T_test=data.T[aside])
    # Each trial gets a ninth of the default work, which leaves two thirds for the run itself.
    budget = recipes.epochs_for(rows, recipe.batch_size)
    epochs = min(recipe.epochs, budget // 9)
    trials = [_try(part, replace(candidate, epochs=epochs), seed) for candidate in candidates]

    best = min(range(len(trials)), key=lambda k: trials[k].error)
    clearly_better = trials[best].error < (1 - MARGIN[data.schema.task]) * trials[0].error
    chosen = candidates[best] if clearly_better else recipe
    return chosen if "epochs" in given else replace(chosen, epochs=budget * 2 // 3), trials


def _try(data: Dataset, recipe: Recipe, seed: int) -> Trial:
    net = recipes.network_for(data, recipe, seed)
    run = recipes.run(net, data, recipe, seed)
    if run.interrupted:  # a trial's network is not worth keeping
        raise KeyboardInterrupt
    schema = replace(data.schema, loss=recipe.loss)
    with np.errstate(all="ignore"):
        error = recipes.mean_squared_error(net, schema, data.X_test, data.T_test)
    return Trial(recipe.hidden, recipe.weight_decay, recipe.decay_follows_error, error, run.updates)
