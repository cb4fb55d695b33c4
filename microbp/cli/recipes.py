"""Training on a dataset: the default settings, the stopping rule, and the held-out scores."""

import math
from array import array
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from microbp.data import problems
from microbp.data.schema import Array, Schema
from microbp.nn import MLP, SGD, Adam
from microbp.nn.losses import LOSSES
from microbp.support.arguments import real, whole
from microbp.tables.datasets import Dataset
from microbp.training.history import History
from microbp.training.prediction import predict

UPDATES = 6000  # about this many, trials included, whatever the table's size
# Strengths for weight_decay_for. Regression's is multiplied by the share of variance unexplained.
DECAY = {"classification": 0.5, "regression": 10.0}


@dataclass(frozen=True)
class Recipe:
    hidden: tuple[int, ...]
    activation: str
    loss: str
    optimizer: str  # "adam" or "sgd"
    lr: float
    momentum: float
    batch_size: int
    epochs: int
    tolerance: float  # τ; 0 never stops training
    weight_decay: float
    bias: bool = True
    anneal: bool = False  # whether the step size falls to 0 along half a cosine
    decay_follows_error: bool = False  # whether weight_decay is multiplied by the scaled error


def weight_decay_for(strength: float, rows: int) -> float:
    """More rows need less restraint. The floor keeps a small table's curve from going flat."""
    return strength / max(rows, 250)


def epochs_for(rows: int, batch_size: int) -> int:
    """The passes over the rows that the trials and the run have between them."""
    return max(30, min(600, math.ceil(UPDATES / math.ceil(rows / batch_size))))


def recipe_for(data: Dataset, **given: Any) -> Recipe:
    """The defaults that suit the data, overruled by each setting that is given and not None."""
    given = {name: value for name, value in given.items() if value is not None}
    rows = len(data.X)
    if given.get("optimizer") == "adam" and "momentum" in given:
        raise ValueError("--momentum is a setting of --optimizer sgd; Adam has its own")
    optimizer = given.get("optimizer", "sgd" if data.problem or "momentum" in given else "adam")
    if "batch_size" in given:
        given["batch_size"] = min(rows, whole("--batch-size", given["batch_size"], 0) or rows)

    if problem := data.problem:
        recipe = Recipe(
            hidden=tuple(problem.sizes[1:-1]),
            activation="sigmoid",
            loss="squared_error",
            optimizer=optimizer,
            lr=problems.LR if optimizer == "sgd" else 0.01,
            momentum=problems.MOMENTUM if optimizer == "sgd" else 0.0,
            batch_size=1,
            epochs=10_000,
            tolerance=problem.tolerance,
            weight_decay=0.0,
        )
    else:
        batch_size = given.get("batch_size", min(rows, 32 if rows < 20_000 else 128))
        recipe = Recipe(
            hidden=(32, 32),
            activation="relu",
            loss=data.schema.loss,
            optimizer=optimizer,
            lr=0.01,
            momentum=0.9 if optimizer == "sgd" else 0.0,
            batch_size=batch_size,
            epochs=epochs_for(rows, batch_size),
            tolerance=0.0,
            weight_decay=weight_decay_for(DECAY[data.schema.task], rows),
            anneal="lr" not in given,
            decay_follows_error=not data.schema.classes and "weight_decay" not in given,
        )
    recipe = replace(recipe, **given)

    whole("--epochs", recipe.epochs)
    real("--lr", recipe.lr, positive=True)
    real("--momentum", recipe.momentum, below=1)
    real("--tolerance", recipe.tolerance)
    real("--weight-decay", recipe.weight_decay)
    fitting = ["squared_error"]
    fitting += ["sigmoid_cross_entropy"] if data.problem or data.schema.classes else []
    fitting += ["softmax_cross_entropy"] if data.schema.classes else []
    if recipe.loss not in fitting:
        raise ValueError(f"--loss {recipe.loss} is for classes; here use {' or '.join(fitting)}")
    return recipe


def network_for(data: Dataset, recipe: Recipe, seed: int) -> MLP:
    inputs, outputs = data.schema.sizes
    bounded = recipe.loss == "squared_error" and (data.problem or data.schema.classes)
    output = "sigmoid" if bounded else "linear"
    net = MLP([inputs, *recipe.hidden, outputs], recipe.activation, output, recipe.bias, seed)
    net.schema = replace(data.schema, loss=recipe.loss)
    for d in np.flatnonzero(~data.X.any(axis=0)):  # no training row can teach these weights
        for unit in net.layers[0].neurons:
            unit.w[d].data = 0.0
    return net


@dataclass
class Run:
    curve: History  # the errors to plot
    measure: str  # what those are
    tolerance: float  # τ, or 0 if it bounds some other measure
    epochs: int
    updates: int
    converged: bool
    interrupted: bool


def mean_squared_error(net: MLP, schema: Schema, X: Array, T: Array) -> float:
    """(1/N) Σ ‖t − z‖² in the targets' own units: what τ bounds."""
    gaps = schema.estimates(predict(net, X)) - schema.unscaled(T)
    return float((gaps * gaps).sum(axis=1).mean())


def run(
    net: MLP,
    data: Dataset,
    recipe: Recipe,
    seed: int,
    progress: bool | None = None,
    each_update: bool = False,
    record: bool = False,
) -> Run:
    """Train `net`. Ctrl-C ends the run with the weights that it had reached."""
    from microbp import DivergenceError, fit

    schema = replace(data.schema, loss=recipe.loss)
    weights = net.parameters()
    optimizer = (
        Adam(weights, recipe.lr, weight_decay=recipe.weight_decay)
        if recipe.optimizer == "adam"
        else SGD(weights, recipe.lr, recipe.momentum, recipe.weight_decay)
    )
    # With squared error on one scale, the error is a multiple of the loss, and `fit` watches it.
    scales = {column.scale for column in schema.targets}
    factor = 2 * scales.pop() ** 2 if recipe.loss == "squared_error" and len(scales) == 1 else None
    measured = bool(recipe.tolerance) and factor is None
    errors: list[float] = []
    interrupted = False

    def adjust(history: Any) -> None:
        if recipe.anneal:
            turn = min(history.epochs, recipe.epochs - 1) / recipe.epochs
            optimizer.lr = recipe.lr * math.cos(math.pi / 2 * turn) ** 2
        if recipe.decay_follows_error:  # noisy targets need restraint, and exact ones do not
            unexplained = min(1.0, 2 * history.loss[-1] / data.T.shape[1])
            optimizer.weight_decay = recipe.weight_decay * unexplained

    def measure(history: Any) -> bool:
        errors.append(mean_squared_error(net, schema, data.X, data.T))
        return errors[-1] < recipe.tolerance

    try:
        history = fit(
            net, data.X, data.T, optimizer, loss=LOSSES[recipe.loss], epochs=recipe.epochs,
            batch_size=recipe.batch_size, seed=seed, progress=progress,
            each_update=each_update, record=record,
            target_loss=recipe.tolerance / factor if recipe.tolerance and factor else None,
            schedule=adjust if recipe.anneal or recipe.decay_follows_error else None,
            on_epoch=measure if measured else None,
        )  # fmt: skip
    except DivergenceError as error:
        raise ArithmeticError(f"training diverged in epoch {error.epoch}, and nothing was saved: "
                              f"try an --lr below {recipe.lr:g}") from error  # fmt: skip
    except KeyboardInterrupt as interrupt:
        if not optimizer.updates or not hasattr(interrupt, "history"):
            raise
        history, interrupted = interrupt.history, True
    converged = history.converged or any(error < recipe.tolerance for error in errors[-1:])
    curve = replace(history, loss=[(factor or 1) * loss for loss in history.loss])
    what = "mean squared error" if factor else recipe.loss.replace("_", " ")
    tolerance = recipe.tolerance if factor else 0
    if each_update:
        curve.update_losses = array("d", ((factor or 1) * loss for loss in history.update_losses))
        if recipe.batch_size == 1:
            what = f"{what.removeprefix('mean ')} of the update's row"
        elif recipe.batch_size < len(data.X):
            what += " of the update's batch"
    elif errors:
        curve.loss, what, tolerance = errors, "mean squared error", recipe.tolerance
    return Run(curve, what, tolerance, history.epochs, optimizer.updates, converged, interrupted)


def scores(net: MLP, data: Dataset, X: Array, T: Array) -> tuple[dict[str, Any], dict[str, Any]]:
    """The network's scores on these rows, and those of the best constant for the training rows."""
    schema = net.schema or data.schema
    constant = np.broadcast_to(schema.unscaled(data.T.mean(axis=0, keepdims=True)), T.shape)
    truth = schema.unscaled(T)

    def score(answers: Array) -> dict[str, Any]:
        if schema.classes:
            return {"accuracy": float((answers.argmax(axis=1) == truth.argmax(axis=1)).mean())}
        squares = ((answers - truth) ** 2).mean(axis=0)
        found: dict[str, Any] = {"rmse": math.sqrt(squares.mean())}
        if len(squares) > 1:
            names = [column.name for column in schema.targets]
            found["rmse_by_target"] = dict(zip(names, np.sqrt(squares).tolist(), strict=True))
        if data.problem and len(np.unique(data.problem.T)) == 2:  # XOR's targets stand for classes
            found["accuracy"] = float(((answers > 0.5) == (truth > 0.5)).mean())
        return found

    return score(schema.estimates(predict(net, X))), score(constant)
