"""Held-out scores of `microbp train`'s defaults beside scikit-learn's MLP, over five seeds.

    python -m benchmarks.accuracy FILE TARGET [classification|regression]

Both get the same rows, with the same scaling of inputs and targets.
"""

import sys

import numpy as np
from sklearn.neural_network import MLPClassifier, MLPRegressor

from microbp.cli import recipes
from microbp.tables.datasets import Dataset, from_table
from microbp.tables.table import read_table


def ours(data: Dataset, seed: int) -> float:
    recipe = recipes.recipe_for(data)
    net = recipes.network_for(data, recipe, seed)
    recipes.run(net, data, recipe, seed, progress=False)
    (score,) = recipes.scores(net, data, data.X_test, data.T_test)[0].values()
    return score


def theirs(data: Dataset, seed: int) -> float:
    if data.schema.classes:
        model = MLPClassifier(max_iter=2000, random_state=seed).fit(data.X, data.T.argmax(axis=1))
        return model.score(data.X_test, data.T_test.argmax(axis=1))
    model = MLPRegressor(max_iter=2000, random_state=seed).fit(data.X, data.T[:, 0])
    errors = model.predict(data.X_test) - data.T_test[:, 0]
    return data.schema.targets[0].scale * np.sqrt(np.mean(errors**2))


def main(path: str, target: str, task: str | None = None) -> None:
    table = read_table(path, names=[target])
    splits = [from_table(table, [target], task=task, seed=seed) for seed in range(5)]
    measure = "accuracy" if splits[0].schema.classes else "RMSE"
    for name, score in [("microbp", ours), ("scikit-learn", theirs)]:
        found = [score(data, seed) for seed, data in enumerate(splits)]
        print(f"{name:<13} {measure} {np.mean(found):.4g} ± {np.std(found, ddof=1):.2g}")


if __name__ == "__main__":
    main(*sys.argv[1:])
