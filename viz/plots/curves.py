"""Curves: the error as training goes on, and the gradient's size from layer to layer."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator, StrMethodFormatter

from microbp import MLP
from microbp.support.arguments import real
from viz.plots.plot import COLOURS, MARKERS, Plot, add_legend, new_plot, style

MARKED = 30  # a curve of so few points marks each
MOST_DOTS = 20_000  # a longer run's updates are drawn as a band, along a log axis
MEANS = 60  # about so many points make the line through the dots
SHORTEST_STRETCH = 20  # updates, unless an epoch is shorter


def _named(what: str, series: Any) -> Mapping[str, Any]:
    if isinstance(series, Mapping) and not series:
        raise ValueError(f"{what} must be a list of numbers, or a dict of such lists")
    return series if isinstance(series, Mapping) else {"": series}


def _numbers(what: str, series: Any) -> Any:
    if (array := np.asarray(series, float)).ndim != 1 or not array.size:
        raise ValueError(f"{what} must be a list of numbers, or a dict of such lists")
    return array


def _line(axes: Any, ys: Any, k: int, xs: Any = None, dotted: int = MARKED, **pen: Any) -> Any:
    """The line of the kth series, by default against 1, 2, 3, …"""
    usual = {
        "linestyle": ["-", "-.", ":"][k // len(COLOURS) % 3],
        "color": COLOURS[k % len(COLOURS)],
        "marker": MARKERS[k % len(MARKERS)] if len(ys) <= dotted else None,
    }
    return axes.plot(np.arange(1, len(ys) + 1) if xs is None else xs, ys, **usual | pen)[0]


def finish(axes: Any, tolerance: float | None = None) -> dict[str, Any]:
    """Choose the scales, which are logarithmic if the lines span enough. Gives the key of τ."""
    entries = {}
    heights = np.concatenate([np.asarray(line.get_ydata()) for line in axes.lines])
    positive = heights[heights > 0]
    if tolerance is not None and real("tolerance", tolerance):
        entries[f"τ = {tolerance:g}"] = axes.axhline(tolerance, color="black", ls="--", lw=1)
    if positive.size and positive.max() > 20 * positive.min() and not (heights < 0).any():
        axes.set_yscale("log", nonpositive="mask")
        # One row's error can be all but 0, and a few such would flatten the lines.
        floor = min(positive.min(), tolerance or math.inf) / 100
        if axes.collections and axes.get_ylim()[0] < floor:
            axes.set_ylim(floor, 2 * axes.dataLim.y1)
    if axes.get_xscale() == "linear":
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1, steps=[1, 2, 5]))
        axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    axes.grid(alpha=0.25)
    return entries


def _add_named(axes: Any, entries: dict[str, Any]) -> None:
    if entries := {name: line for name, line in entries.items() if name != ""}:
        add_legend(axes, entries, below=bool(axes.collections))


def _stretches(updates: int, per_epoch: int, growing: bool) -> Any:
    """The bounds of the stretches of updates to average.

    Where it can be, a stretch is whole epochs, so that each row counts equally in its mean.
    """
    bounds = [0]
    while bounds[-1] < updates:
        wanted = bounds[-1] // 10 if growing else updates // MEANS
        if per_epoch and per_epoch <= max(2 * wanted, SHORTEST_STRETCH):
            length = max(1, round(wanted / per_epoch)) * per_epoch
            bounds.append(bounds[-1] + length - bounds[-1] % per_epoch)
        else:
            bounds.append(bounds[-1] + max(wanted, SHORTEST_STRETCH))
    # What is left over joins the last whole stretch, since a short one's mean would jump.
    kept = bounds[:-1] if bounds[-1] == updates or len(bounds) == 2 else bounds[:-2]
    return np.array([*kept, updates])


def _updates(axes: Any, ys: Any, k: int, per_epoch: int, long: bool) -> dict[str, Any]:
    """Each update's error, and a line through it where the batches differ. Gives their keys."""
    if per_epoch == 1 or len(ys) <= MARKED:
        return {"each update": _line(axes, ys, k)}
    colour, bounds = COLOURS[k % len(COLOURS)], _stretches(len(ys), per_epoch, long)
    parts, middles = np.split(ys, bounds[1:-1]), (bounds[:-1] + 1 + bounds[1:]) / 2
    line = _line(axes, [part.mean() for part in parts], k, middles, dotted=1, linewidth=2)
    if long:
        low, high = np.transpose([np.percentile(part, [5, 95]) for part in parts])
        band = axes.fill_between(middles, low, high, color=colour, alpha=0.25, linewidth=0)
        return {"middle 90% of updates": band, "mean of nearby updates": line}
    size = min(14, max(2, 8000 / len(ys)))
    axes.scatter(np.arange(1, len(ys) + 1), ys, size, colour, alpha=0.3, linewidths=0)
    dot = Line2D([], [], linestyle="", marker=".", color=colour, alpha=0.6)  # large enough to see
    return {"each update": dot, f"mean of {bounds[1]:,} updates": line}


def error_curve(
    errors: Any,
    tolerance: float | None = None,
    *,
    label: str = "error",
    title: str = "",
    each_update: bool | None = None,
) -> Plot:
    """The error in each epoch or update, with τ as a line, and a history's validation loss.

    `errors` is a history or a list of numbers, or a dict of them by name; `tolerance` is in the
    same units. By default the curve is by update if every history has kept its updates' losses.
    """
    with style():
        plot, axes = new_plot(title, "", label)
        _add_named(axes, draw_errors(axes, errors, tolerance, each_update))
    return plot


def draw_errors(
    axes: Any, errors: Any, tolerance: float | None, each_update: bool | None
) -> dict[str, Any]:
    """`error_curve`, on these axes. Gives the legend's entries."""
    runs = _named("errors", errors)
    kept = {name: ys for name, run in runs.items() if (ys := getattr(run, "update_losses", None))}
    if each_update is None:
        each_update = len(kept) == len(runs)
    if each_update and any(hasattr(run, "loss") and name not in kept for name, run in runs.items()):
        raise ValueError("this history has no loss for each update: use fit(..., each_update=True)")
    series = {
        name: _numbers("errors", kept.get(name, run) if each_update else getattr(run, "loss", run))
        for name, run in runs.items()
    }
    long = each_update and max(map(len, series.values())) > MOST_DOTS
    axes.set_xlabel("update" if each_update else "epoch")
    if long:
        axes.set(xscale="log", xlabel="update (log scale)")
    entries = {}
    for k, (name, ys) in enumerate(series.items()):
        per_epoch = getattr(runs[name], "updates_per_epoch", 0) if each_update else 1
        held_out = getattr(runs[name], "validation", [])
        if each_update:
            drawn = _updates(axes, ys, k, per_epoch, long)
        else:
            drawn = {"training" if held_out else "": _line(axes, ys, k)}
        if held_out:
            pen: Any = {"color": COLOURS[1]} if len(runs) == 1 else {"linestyle": "--"}
            ends = per_epoch * np.arange(1, len(held_out) + 1)
            drawn["validation"] = _line(axes, held_out, k, ends, markersize=4, **pen)
        for what, shape in drawn.items():
            entries[": ".join(filter(None, [str(name), what]))] = shape
    return entries | finish(axes, tolerance)


def gradient_sizes(nets: Any, *, title: str = "") -> Plot:
    """The root mean square of each layer's weight gradients, after `backward()`.

    `nets` is a network or a list of sizes, or a dict of them by name.
    """

    def sizes(net: Any) -> Any:
        if not isinstance(net, MLP):
            return net
        found = [math.hypot(*W.flat) / math.sqrt(W.size) for W, _ in net.get_grads()]
        if not any(found):
            raise ValueError("every gradient of this network is 0: call backward() on a loss first")
        return found

    series = {name: _numbers("nets", sizes(net)) for name, net in _named("nets", nets).items()}
    with style():
        plot, axes = new_plot(
            title, "layer of weights, from input to output", "size of ∂J/∂w (RMS)"
        )
        lines = {
            name: _line(axes, ys, k, dotted=100) for k, (name, ys) in enumerate(series.items())
        }
        finish(axes)
        _add_named(axes, lines)
    return plot
