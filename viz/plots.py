"""Plots of training: the error curve, decision regions, learnt surfaces and gradient sizes.

Each returns a `Plot`: a matplotlib figure that shows in a notebook and has `.save(path)`.
"""

import io
import math
import os
from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.colors import ListedColormap, to_rgb
from matplotlib.figure import Figure
from matplotlib.font_manager import get_font_names
from matplotlib.ticker import MaxNLocator

from microbp import MLP
from microbp.support.arguments import real, table
from microbp.support.files import file_format, write_atomically
from microbp.support.text import printable

FORMATS = (".png", ".svg", ".pdf")
# Okabe and Ito's colours, which stay apart for colour-blind readers.
COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#444444"]
MARKERS = "os^Dv<>PX*h"
CJK_FONTS = {"Noto Sans CJK SC", "Microsoft YaHei", "Arial Unicode MS", "WenQuanYi Zen Hei"}


class Plot(Figure):
    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a .png, .svg or .pdf file."""
        write_atomically(path, self._render(file_format(path, FORMATS)[1:]))

    def _repr_png_(self) -> bytes:
        return self._render("png")

    def _render(self, kind: str) -> bytes:
        buffer = io.BytesIO()
        self.savefig(buffer, format=kind, dpi=150)
        return buffer.getvalue()


def _style() -> Any:
    """Each character is set in the first font that has it. DejaVu leads because Chinese fonts
    often lack the minus sign, which the ticks of a log scale take from the first font alone."""
    fallbacks = [*matplotlib.rcParams["font.family"], *sorted(CJK_FONTS & set(get_font_names()))]
    return matplotlib.rc_context(
        {
            "font.size": 11,
            "font.family": ["DejaVu Sans", *fallbacks],
            "axes.spines.top": False,
            "axes.spines.right": False,
            "legend.frameon": False,
        }
    )


def _literal(text: object) -> str:
    """Users' text, which matplotlib must not read as mathematics."""
    return printable(text).replace("$", r"\$")


def _axes(title: str, x: str, y: str) -> tuple[Plot, Any]:
    plot = Plot(figsize=(7, 4.4), layout="constrained")
    return plot, plot.add_subplot(title=_literal(title), xlabel=_literal(x), ylabel=_literal(y))


def _legend(plot: Plot, entries: Mapping[str, Any]) -> None:
    legend = plot.axes[0].legend(
        entries.values(), ["-"] * len(entries), loc="upper left", bbox_to_anchor=(1, 1),
        ncols=math.ceil(len(entries) / 14),
    )  # fmt: skip
    for text, label in zip(legend.get_texts(), entries, strict=True):
        text.set_text(_literal(label))  # set afterwards, since a leading _ would hide an entry


def _series(name: str, series: Any) -> dict[str, Any]:
    """One sequence or history, or several by name, as arrays by name."""
    named = series if isinstance(series, Mapping) else {"": series}
    arrays = {key: np.asarray(getattr(s, "loss", s), float) for key, s in named.items()}
    if not arrays or any(array.ndim != 1 or not array.size for array in arrays.values()):
        raise ValueError(f"{name} must be a list of numbers, or a dict of such lists")
    return arrays


def _lines(plot: Plot, series: dict[str, Any], dotted: int) -> dict[str, Any]:
    """Each series against 1, 2, 3, …, on a log scale if they span enough to need one."""
    axes, lines = plot.axes[0], {}
    for k, (name, ys) in enumerate(series.items()):
        style = ["-", "-.", ":"][k // len(COLOURS) % 3]
        marker = MARKERS[k % len(MARKERS)] if len(ys) <= dotted else None
        xs = np.arange(1, len(ys) + 1)
        (lines[name],) = axes.plot(xs, ys, style, color=COLOURS[k % len(COLOURS)], marker=marker)
    every = np.concatenate(list(series.values()))
    positive = every[every > 0]
    if positive.size and positive.max() > 20 * positive.min() and not (every < 0).any():
        axes.set_yscale("log", nonpositive="mask")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1, steps=[1, 2, 5, 10]))
    axes.grid(alpha=0.25)
    return {name: line for name, line in lines.items() if name != ""}


def error_curve(
    errors: Any, tolerance: float | None = None, *, label: str = "error", title: str = ""
) -> Plot:
    """The error after each epoch, with τ as a line. `errors` is a history or a list of numbers,
    or a dict of them by name; `tolerance` is in the same units."""
    with _style():
        plot, axes = _axes(title, "epoch", label)
        entries = _lines(plot, _series("errors", errors), dotted=30)
        if tolerance is not None and real("tolerance", tolerance):
            entries[f"τ = {tolerance:g}"] = axes.axhline(tolerance, color="black", ls="--", lw=1)
        if entries:
            _legend(plot, entries)
    return plot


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

    named = nets if isinstance(nets, Mapping) else {"": nets}
    series = _series("nets", {name: sizes(net) for name, net in named.items()})
    with _style():
        plot, _ = _axes(title, "layer of weights, from input to output", "size of ∂J/∂w (RMS)")
        if entries := _lines(plot, series, dotted=100):
            _legend(plot, entries)
    return plot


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
    with _style():
        plot, axes = _axes(title, names[0], names[1])
        axes.imshow(region.reshape(x1.shape), ListedColormap(0.78 + 0.22 * colours), vmin=-0.5,
                    vmax=len(classes) - 0.5, origin="lower", aspect="auto",
                    extent=(low[0], high[0], low[1], high[1]))  # fmt: skip
        size = min(120, max(6, 5000 / len(X)))
        dots = {
            name: axes.scatter(*X[truth == k].T, size, color=colours[k], edgecolors="white",
                               linewidths=0.5, marker=MARKERS[k % len(MARKERS)])
            for k, name in enumerate(classes)
        }  # fmt: skip
        _legend(plot, dots)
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
    with _style():
        plot = Plot(figsize=(3.6 * across, 3.3 * down), layout="constrained")
        for k, (title, z) in enumerate(panels, 1):
            axes: Any = plot.add_subplot(down, across, k, projection="3d")
            axes.plot_trisurf(*X.T, z[:, 0], cmap="viridis", vmin=low, vmax=high, linewidth=0,
                              antialiased=False)  # fmt: skip
            axes.set(xlabel=_literal(names[0]), ylabel=_literal(names[1]))
            axes.set_title(_literal(title), y=0.97)
            axes.set_zlim(low, high if high > low else low + 1)
            axes.set_box_aspect(None, zoom=0.86)
            axes.locator_params(nbins=4)
            axes.tick_params(labelsize=9, pad=0)
    return plot
