"""What a network of two inputs has learnt: its decision regions, or its surface."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.colors import ListedColormap, to_rgb

from microbp.support.arguments import table
from viz.plots.plot import COLOURS, MARKERS, Plot, add_legend, literal, new_plot, style


def _points(X: Any) -> Any:
    if (points := table("X", X)).shape[1] != 2:
        raise ValueError(f"this plot needs two inputs, but the rows of X have {points.shape[1]}")
    return points


def _column(name: str, values: Any, rows: int) -> Any:
    if len(array := table(name, values)) != rows:
        raise ValueError(f"X has {rows} rows, but {name} has {len(array)}")
    return array


def decision_regions(
    net: Any,
    X: Any,
    T: Any,
    *,
    classes: Sequence[str] | None = None,
    names: Sequence[str] = ("x₁", "x₂"),
    threshold: float | None = None,
    title: str = "",
) -> Plot:
    """Where a two-input classifier gives each class, under the rows X coloured by their class.

    `net` is a network, or a function from rows to outputs. T is one-hot, or one column of
    classes. A single output is cut at `threshold`: by default, midway between the two targets.
    """
    X = _points(X)
    T = _column("T", T, len(X))
    margin = np.where(np.ptp(X, axis=0) > 0, 0.1 * np.ptp(X, axis=0), 1)
    low, high = X.min(axis=0) - margin, X.max(axis=0) + margin
    x1, x2 = np.meshgrid(*np.linspace(low, high, 400).T)
    grid = np.c_[x1.ravel(), x2.ravel()]
    if (schema := getattr(net, "schema", None)) and schema.classes:  # trained on a table
        Z = net.predict(grid, probabilities=True)
        classes = schema.classes if classes is None else classes
    else:
        Z = table("the outputs", getattr(net, "predict", net)(grid))
    levels = np.unique(T)
    if Z.shape[1] == 1:
        if T.shape[1] > 1 or len(levels) != 2:
            raise ValueError("a classifier with one output needs one column of two target values")
        region = Z[:, 0] > (levels.mean() if threshold is None else threshold)
        truth, usual = T[:, 0] == levels[1], [f"t = {t:g}" for t in levels]
    else:
        region, usual = Z.argmax(axis=1), [f"class {k}" for k in range(Z.shape[1])]
        truth = T[:, 0] if T.shape[1] == 1 else T.argmax(axis=1)
        if T.shape[1] not in (1, len(usual)) or not np.isin(truth, range(len(usual))).all():
            raise ValueError(f"T must be one-hot, or whole numbers from 0 to {len(usual) - 1}")
    classes = usual if classes is None else list(classes)
    if len(classes) != len(usual):
        raise ValueError(f"there are {len(usual)} classes, but {len(classes)} names for them")

    spare = matplotlib.colormaps["turbo"](np.linspace(0.05, 0.95, len(classes)))[:, :3]
    few = len(classes) <= len(COLOURS)
    colours = np.array([to_rgb(c) for c in COLOURS[: len(classes)]]) if few else spare
    with style():
        plot, axes = new_plot(title, names[0], names[1])
        axes.imshow(region.reshape(x1.shape), ListedColormap(colours), alpha=0.22, vmin=-0.5,
                    vmax=len(classes) - 0.5, origin="lower", aspect="auto", interpolation="none",
                    extent=(low[0], high[0], low[1], high[1]))  # fmt: skip
        size = min(120, max(6, 5000 / len(X)))
        dots = {
            name: axes.scatter(*X[truth == k].T, size, color=colours[k], edgecolors="white",
                               linewidths=0.5, marker=MARKERS[k % len(MARKERS)])
            for k, name in enumerate(classes)
        }  # fmt: skip
        add_legend(axes, dots)
    return plot


def surfaces(
    X: Any, truth: Any, learnt: Mapping[str, Any], *, names: Sequence[str] = ("x₁", "x₂")
) -> Plot:
    """Learnt surfaces over the two-input rows X, then the true one, all on one scale.

    `learnt` maps each panel's title to that stage's outputs, such as `net.predict(X)`.
    """
    X = _points(X)
    if np.linalg.matrix_rank(X - X[0]) < 2:
        raise ValueError("the rows of X lie on one line, so they span no surface")
    if not isinstance(learnt, Mapping) or len(learnt) > 15:
        raise ValueError('learnt is a dict of up to 15 stages, as in {"epoch 1": net.predict(X)}')
    panels = [(title, _column(str(title), z, len(X))) for title, z in learnt.items()]
    panels.append(("true", _column("truth", truth, len(X))))
    if any(z.shape[1] != 1 for _, z in panels):
        raise ValueError("a surface has one height for each row of X")
    low, high = min(z.min() for _, z in panels), max(z.max() for _, z in panels)
    across = len(panels) if len(panels) <= 4 else 3 if len(panels) in (5, 6, 9) else 4
    down = math.ceil(len(panels) / across)
    with style():
        plot = Plot(figsize=(3.6 * across, 3.3 * down), layout="constrained")
        for k, (title, z) in enumerate(panels, 1):
            axes: Any = plot.add_subplot(down, across, k, projection="3d")
            axes.plot_trisurf(*X.T, z[:, 0], cmap="viridis", vmin=low, vmax=high, linewidth=0,
                              antialiased=False)  # fmt: skip
            axes.set(xlabel=literal(names[0]), ylabel=literal(names[1]))
            axes.set_title(literal(title), y=0.97)
            axes.set_zlim(low, high if high > low else low + 1)
            axes.set_box_aspect(None, zoom=0.86)
            axes.locator_params(nbins=4)
            axes.tick_params(labelsize=9, pad=0)
    return plot
