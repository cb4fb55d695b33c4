"""Held-out scores of `microbp train`'s defaults beside scikit-learn's MLP and its linear model.

    python -m benchmarks.accuracy FILE TARGET [--task TASK] [--encoding NAME]
    python -m benchmarks.accuracy

With no file, it runs on tables that scikit-learn ships or generates. All three models get the
same rows over five seeds, with the same scaling of inputs and targets.
"""

import argparse
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from sklearn import datasets
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.neural_network import MLPClassifier, MLPRegressor

from microbp.cli import recipes
from microbp.cli.trials import choose
from microbp.tables.datasets import Dataset, from_table
from microbp.tables.table import Reading, Table, read_table

SEEDS = range(5)
BUILT_IN: dict[str, Callable[[], Any]] = {
    "diabetes": partial(datasets.load_diabetes, return_X_y=True, scaled=False),
    "breast cancer": partial(datasets.load_breast_cancer, return_X_y=True),
    "wine cultivars": partial(datasets.load_wine, return_X_y=True),
    "digits": partial(datasets.load_digits, return_X_y=True),
    "3 classes, 30% of labels random": partial(
        datasets.make_classification, 600, 12, n_informative=5, n_classes=3, flip_y=0.3,
        random_state=7,
    ),
    "overlapping blobs": partial(
        datasets.make_blobs, 500, 6, centers=4, cluster_std=8, random_state=7
    ),
    "noisy circles": partial(datasets.make_circles, 500, noise=0.25, factor=0.5, random_state=7),
    "noisy linear": partial(datasets.make_regression, 300, 25, noise=120, random_state=7),
    "noisy Friedman 3": partial(datasets.make_friedman3, 400, noise=0.2, random_state=7),
}  # fmt: skip


def ours(data: Dataset, seed: int) -> tuple[float, int]:
    """The score, and the updates that it took, with those of the trials."""
    recipe, trials = choose(data, recipes.recipe_for(data), (), seed)
    net = recipes.network_for(data, recipe, seed)
    run = recipes.run(net, data, recipe, seed, progress=False)
    (score,) = recipes.scores(net, data, data.X_test, data.T_test)[0].values()
    return score, run.updates + sum(trial.updates for trial in trials)


def theirs(data: Dataset, classifier: Any, regressor: Any) -> float:
    if data.schema.classes:
        classifier.fit(data.X, data.T.argmax(axis=1))
        return classifier.score(data.X_test, data.T_test.argmax(axis=1))
    errors = regressor.fit(data.X, data.T[:, 0]).predict(data.X_test) - data.T_test[:, 0]
    return data.schema.targets[0].scale * np.sqrt(np.mean(errors**2))


def compare(name: str, table: Table, target: str, task: str | None = None) -> None:
    """Print one row of a Markdown table."""
    rows, most_updates = [], 0
    for seed in SEEDS:
        data = from_table(table, [target], task=task, seed=seed)
        score, updates = ours(data, seed)
        most_updates = max(most_updates, updates)
        settings = {"max_iter": 2000, "random_state": seed}
        mlp = theirs(data, MLPClassifier(**settings), MLPRegressor(**settings))
        linear = theirs(data, LogisticRegression(max_iter=2000), LinearRegression())
        rows.append([score, mlp, linear])
    if data.schema.classes:
        measure, scores, form = "accuracy, %", 100 * np.transpose(rows), "{:.1f} ± {:.1f}"
    else:
        measure, scores, form = "RMSE", np.transpose(rows), "{:.4g} ± {:.2g}"
    figures = [form.format(found.mean(), found.std(ddof=1)) for found in scores]
    print("|", " | ".join([name, measure, *figures, f"{most_updates:,}"]), "|", flush=True)


def generated(name: str) -> Table:
    X, y = BUILT_IN[name]()
    header = ",".join([*(f"x{j}" for j in range(X.shape[1])), "y"])
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        np.savetxt(path, np.c_[X, y], "%.8g", ",", header=header, comments="")
        return read_table(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", nargs="?")
    parser.add_argument("target", nargs="?")
    parser.add_argument("--task", choices=["classification", "regression"])
    parser.add_argument("--encoding", default="utf-8")
    args = parser.parse_args()
    if args.file and not args.target:
        parser.error("a file needs a target")
    print("| Table | Measure | microbp | MLP | linear | microbp's updates |")
    if args.file:
        table = read_table(args.file, Reading(args.encoding), names=[args.target])
        compare(Path(args.file).name, table, args.target, args.task)
    else:
        for name in BUILT_IN:
            compare(name, generated(name), "y")


if __name__ == "__main__":
    main()
