"""A recorded run in four panels: its error, gradients, flat units and weights."""

from typing import Any

import matplotlib
import numpy as np
from matplotlib.ticker import PercentFormatter

from microbp import ops
from microbp.training.history import History
from microbp.training.survey import Part
from viz.plots.curves import draw_errors, finish
from viz.plots.plot import COLOURS, Plot, literal, style

MOST_PATHS = 60  # of weights; more would hide one another
MOST_KEYS = 18  # in the legend of layers


def training(
    history: History, tolerance: float | None = None, *, label: str = "error", title: str = ""
) -> Plot:
    """A run of `fit(..., record=True)`: the error, the size of each layer's gradient, its share of
    saturated or dead units, and the weights' paths."""
    if not isinstance(history, History):
        raise TypeError(f"this plot takes the history that fit returns, not {history!r:.60}")
    survey = history.survey()
    if not history.loss and not history.update_losses:
        raise ValueError("this run has no error to plot, since it did not finish an epoch")
    parts, followed = survey.parts, _followed(survey.parts)
    by_update = bool(history.update_losses)
    with style():
        plot = Plot(figsize=(11, 7.4), layout="constrained")
        error, gradient, flat, paths = plot.subplots(2, 2, sharex=True).flat
        keys = draw_errors(error, history, tolerance, by_update)
        error.set(title="Error", ylabel=literal(label))
        if keys := {name: shape for name, shape in keys.items() if name}:
            error.legend(keys.values(), keys, fontsize=9, frameon=True, edgecolor="none")

        updates = survey.updates(logarithmic=error.get_xscale() == "log")
        sizes, shares, weights = [], [], []
        with np.errstate(all="ignore"):  # a run that diverged has its last moments too
            for moment in map(history.recorded().at, updates):
                sizes.append(survey.gradient_sizes(moment))
                shares.append(survey.loss_and_flat_shares(moment)[1])
                weights.append(moment.weights[np.concatenate(followed)])
        x = np.array(updates) / (1 if by_update else history.updates_per_epoch)
        colours = _colours(len(parts))
        lines = _lines(gradient, x, sizes, colours)
        gradient.set(title="Gradient of each layer", ylabel="size of ∂J/∂w (RMS)")
        finish(gradient)
        _flat_units(flat, x, np.array(shares), parts, colours)
        pens = [colour for colour, own in zip(colours, followed, strict=True) for _ in own]
        _lines(paths, x, weights, pens, linewidth=1, alpha=0.8)
        count = sum(len(part.weights) for part in parts)
        some = f" ({len(pens)} of {count:,})" if len(pens) < count else ""
        paths.set(title=f"Weights{some}", ylabel="w")
        for axes in flat, paths:
            axes.set_xlabel(error.get_xlabel())
            axes.grid(alpha=0.25)
        error.set_xlabel("")

        shown = _spread(range(len(parts)), MOST_KEYS)
        legend = plot.legend(
            [lines[i] for i in shown], ["-"] * len(shown), loc="outside lower center", ncols=6
        )
        for text, i in zip(legend.get_texts(), shown, strict=True):
            text.set_text(literal(parts[i].name))
        if title:
            plot.suptitle(literal(title))
    return plot


def _spread(items: Any, most: int) -> list[int]:
    """Evenly chosen, with the first and the last."""
    places = np.linspace(0, len(items) - 1, min(most, len(items)))
    return [items[i] for i in places.round().astype(int)]


def _followed(parts: list[Part]) -> list[list[int]]:
    """For each part, the weights whose paths are drawn."""
    if sum(len(part.weights) for part in parts) <= MOST_PATHS:
        return [part.weights for part in parts]
    return [_spread(part.weights, max(1, MOST_PATHS // len(parts))) for part in parts]


def _colours(count: int) -> list[Any]:
    if count <= len(spare := COLOURS[2:]):  # the first two are the errors'
        return spare[:count]
    return list(matplotlib.colormaps["turbo"](np.linspace(0.05, 0.95, count)))


def _lines(axes: Any, x: Any, rows: Any, colours: list[Any], **pen: Any) -> list[Any]:
    """One for each column."""
    columns = np.transpose(np.where(np.abs(rows) < 1e300, rows, np.nan))
    return [axes.plot(x, y, color=c, **pen)[0] for y, c in zip(columns, colours, strict=True)]


def _flat_units(axes: Any, x: Any, shares: Any, parts: list[Part], colours: list[Any]) -> None:
    measured = np.flatnonzero(~np.isnan(shares).all(axis=0))
    kinds = {"dead" if parts[i].activation is ops.relu else "saturated" for i in measured}
    words = " or ".join(sorted(kinds or {"dead", "saturated"}, reverse=True))
    axes.set(title=f"{words.capitalize()} units", ylabel="share of the layer", ylim=(-0.03, 1.03))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    _lines(axes, x, shares[:, measured], [colours[i] for i in measured])
    if not kinds:
        axes.text(
            0.5,
            0.5,
            "Measured for a Layer's sigmoid, tanh\nand ReLU units. This model has none.",
            ha="center",
            va="center",
            transform=axes.transAxes,
        )
