"""The numbers that the lab's three charts plot."""

from typing import Any

import numpy as np

from microbp import predict, sigmoid, sigmoid_cross_entropy, softmax, squared_error
from viz.lab.experiment import Experiment

CURVE, REGIONS, SURFACE = 240, 48, 25  # points along a curve, and along each side of a grid


def _plain(numbers: Any) -> Any:
    """As JSON can hold them: short, and with null for what is not finite."""
    array = np.asarray(numbers, float)
    short = [float(f"{x:.4g}") if abs(x) < 1e300 else None for x in array.ravel().tolist()]
    return np.array(short, object).reshape(array.shape).tolist()


def error_curve(experiment: Experiment) -> dict[str, Any]:
    """The mean loss by epoch. A long run's is the mean over each stretch of epochs."""
    losses = np.array(experiment.losses)
    starts = np.unique([0, *np.linspace(1, len(losses), CURVE, endpoint=False).astype(int)])
    starts = starts[starts < len(losses)]
    counts = np.diff([*starts, len(losses)])
    with np.errstate(over="ignore"):
        means = np.add.reduceat(losses, starts) / counts
    return {"epochs": (starts + (counts - 1) / 2).tolist(), "losses": _plain(means)}


def layers(experiment: Experiment, moment: Any) -> list[dict[str, Any]]:
    survey = experiment.survey
    with np.errstate(all="ignore"):
        sizes, (_, shares) = survey.gradient_sizes(moment), survey.loss_and_flat_shares(moment)
    return [
        {"size": size, "flat": share, "dead": str(part.activation) == "relu"}
        for part, size, share in zip(survey.parts, _plain(sizes), _plain(shares), strict=True)
    ]


def outputs(experiment: Experiment) -> dict[str, Any]:
    """What the network makes of its inputs, in the picture that suits the task."""
    X, T = np.array(experiment.problem.X), np.array(experiment.problem.T)
    low, high = X.min(axis=0), X.max(axis=0)
    flat = np.where(high > low, 0, 1)
    if X.shape[1] == 1 and T.shape[1] == 1:
        line = np.linspace(low - flat, high + flat, 4 * SURFACE)
        curve = np.hstack([line, _answers(experiment, line)])
        return {"kind": "curve", "line": _plain(curve), "points": _plain(np.hstack([X, T]))}
    levels = np.unique(T)
    is_classes = len(levels) == 2 and (T.shape[1] == 1 or ((levels[1] == T).sum(axis=1) == 1).all())
    if X.shape[1] != 2 or (T.shape[1] > 1 and not is_classes):
        pairs = np.stack([T.ravel(), _answers(experiment, X).ravel()], axis=1)
        return {"kind": "against", "points": _plain(pairs[:: 1 + len(pairs) // 1000])}

    margin, side = (0.12 * (high - low), REGIONS) if is_classes else (0, SURFACE)
    box = np.array([low - margin - flat, high + margin + flat])
    grid = np.stack(np.meshgrid(*np.linspace(box[0], box[1], side).T), axis=-1).reshape(-1, 2)
    Z, chart = _answers(experiment, grid), {"box": _plain(box), "side": side}
    if not is_classes:
        Z, T = experiment.problem.original(Z), experiment.problem.original(T)
        points = _plain(np.hstack([X, T]))
        return chart | {"kind": "surface", "heights": _plain(Z[:, 0]), "points": points}
    if T.shape[1] == 1:  # as two outputs, so that the larger names the class
        Z, T = (np.hstack([levels[1] - A, A - levels[0]]) for A in (Z, T))
    with np.errstate(all="ignore"):
        second, first = np.sort(Z, axis=1)[:, -2:].T
        lead = np.nan_to_num(100 * (first - second) / np.ptp(levels)).clip(0, 100).astype(int)
    points = _plain(np.hstack([X, T.argmax(axis=1)[:, None]]))
    classes = Z.argmax(axis=1).tolist()
    return chart | {"kind": "regions", "classes": classes, "leads": lead.tolist(), "points": points}


def _answers(experiment: Experiment, X: Any) -> Any:
    """The outputs as the loss compares them with the targets."""
    net = experiment.net
    if experiment.loss is squared_error:
        return predict(net, X)
    if experiment.loss is sigmoid_cross_entropy:
        return predict(lambda x: list(map(sigmoid, net(x))), X)
    return predict(lambda x: softmax(net(x)), X)
