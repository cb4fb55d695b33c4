"""Timed cases for tables, model files, `microbp train` and `microbp predict`."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

import numpy as np

from benchmarks.features.timing import Timed, command, scratch
from microbp import MLP, load
from microbp.tables.datasets import from_table
from microbp.tables.table import read_table


@cache
def table(rows: int, columns: int, classes: int = 0, european: bool = False) -> Path:
    """Random features and a target y. A European table has semicolons, decimal commas and gaps."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, columns - 1))
    y = X[:, :classes].argmax(axis=1) if classes else np.sin(X[:, 0]) + X[:, 1] * X[:, 2]
    if european:
        X[rng.random(X.shape) < 0.02] = np.nan
    path = Path(scratch().name, f"{rows}-{columns}-{classes}-{european}.csv")
    header = ",".join([*(f"x{j}" for j in range(1, columns)), "y"])
    np.savetxt(path, np.c_[X, y], "%.6g", ",", header=header, comments="")
    if european:
        path.write_text(path.read_text().replace(",", ";").replace(".", ",").replace("nan", "NA"))
    return path


def reading(rows: int, european: bool = False) -> Timed:
    """From the file to scaled arrays."""
    path = table(rows, 50, european=european)
    return lambda: from_table(read_table(path), ["y"])


def training(rows: int, columns: int, classes: int = 0) -> Timed:
    return command("train", table(rows, columns, classes), "--target", "y")


def predicting(rows: int) -> Timed:
    model = Path(scratch().name, "trained.json")
    command("train", table(1000, 12, 6), "--target", "y", "--epochs", 1, "-o", model)()
    return command("predict", model, table(rows, 12, 6))


def saving_and_loading(hidden: int) -> Timed:
    net, path = MLP([784, hidden, 10], seed=0), Path(scratch().name, "net.json")
    return lambda: (net.save(path), load(path))


CASES: dict[str, Callable[[], Timed]] = {
    "read 10,000 × 50": partial(reading, 10_000),
    "read 100,000 × 50": partial(reading, 100_000),
    "read 100,000 × 50, decimal commas and gaps": partial(reading, 100_000, european=True),
    "microbp train xor": partial(command, "train", "xor"),
    "microbp train sincos": partial(command, "train", "sincos"),
    "microbp train 150 × 5 (iris's size)": partial(training, 150, 5, 3),
    "microbp train 398 × 8 (auto-mpg's size)": partial(training, 398, 8),
    "microbp train 1,599 × 12 (wine quality's size)": partial(training, 1599, 12, 6),
    "microbp train 15,990 × 12": partial(training, 15_990, 12, 6),
    "microbp predict 10,000 × 12": partial(predicting, 10_000),
    "microbp predict 100,000 × 12": partial(predicting, 100_000),
    "save and load 784-30-10": partial(saving_and_loading, 30),
    "save and load 784-300-10": partial(saving_and_loading, 300),
}
