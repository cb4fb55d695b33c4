"""What all plots share: the figure that saves and shows itself, and its type and colours."""

import io
import math
import os
from collections.abc import Mapping
from typing import Any

import matplotlib
import numpy as np
from matplotlib.artist import setp
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.font_manager import get_font_names

from microbp.support.files import file_format, write_atomically
from microbp.support.text import printable
from viz import notebook
from viz.diagram.style import THEMES

FORMATS = (".png", ".svg", ".pdf")
# Okabe and Ito's colours, which stay apart for colour-blind readers.
COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#444444"]
MARKERS = "os^Dv<>PX*h"
CJK_FONTS = {"Noto Sans CJK SC", "Microsoft YaHei", "Arial Unicode MS", "WenQuanYi Zen Hei"}
# The colours that a notebook's dark theme replaces. The greys are matplotlib's, for a 3D box.
_IN_THE_DARK = {
    "paper": ("#ffffff", THEMES["dark"]["paper"]),
    "ink": ("#000000", THEMES["dark"]["ink"]),
    "blue": ("#0072b2", "#2f92e0"),
    "grey": ("#444444", "#b8bfca"),
    "grid": ("#b0b0b0", "#5d6879"),
    "left": ("#f2f2f2", "#2c3543"),
    "right": ("#e6e6e6", "#232b37"),
    "floor": ("#ececec", "#27303d"),
}
MOST_SHAPES = 300  # in a notebook, a larger collection is shown as pixels


class Plot(Figure):
    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a .png, .svg or .pdf file."""
        write_atomically(path, self._render(file_format(path, FORMATS)[1:]))

    def _repr_png_(self) -> bytes:
        return self._render("png")

    def _repr_html_(self) -> str | None:
        if to_hex(self.get_facecolor()) != "#ffffff":  # the user has chosen a style
            return None
        light, dark = ({name: pair[i] for name, pair in _IN_THE_DARK.items()} for i in (0, 1))
        title = ", ".join(filter(None, (axes.get_title() for axes in self.axes)))
        return notebook.picture(self._recoloured, light, dark, title or "A plot")

    def _recoloured(self, palette: notebook.Palette) -> str:
        crowds: Any = [
            shapes
            for axes in self.axes
            for shapes in axes.collections
            if max(len(shapes.get_paths()), np.shape(shapes.get_offsets())[0]) > MOST_SHAPES
            and not shapes.get_rasterized()
        ]
        setp(crowds, rasterized=True)
        try:
            # With no date and no random ids, a cell that is run again leaves its notebook the same.
            with matplotlib.rc_context({"svg.hashsalt": "microbp"}):
                svg = self._render("svg", metadata={"Date": None}).decode()
        finally:
            setp(crowds, rasterized=False)
        for name, (colour, _) in _IN_THE_DARK.items():
            svg = svg.replace(f": {colour}", f": {palette[name]}")
        # Black text has no fill of its own.
        return svg.replace("<svg ", f'<svg style="fill: {palette["ink"]}" ', 1)

    def _render(self, kind: str, **options: Any) -> bytes:
        buffer = io.BytesIO()
        self.savefig(buffer, format=kind, dpi=150, **options)
        return buffer.getvalue()


def style() -> Any:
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


def literal(text: object) -> str:
    """Users' text, which matplotlib must not read as mathematics."""
    return printable(text).replace("$", r"\$")


def new_plot(title: str, x: str, y: str) -> tuple[Plot, Any]:
    plot = Plot(figsize=(7, 4.4), layout="constrained")
    return plot, plot.add_subplot(title=literal(title), xlabel=literal(x), ylabel=literal(y))


def add_legend(axes: Any, entries: Mapping[str, Any], below: bool = False) -> None:
    """Beside the axes or below them, so that it hides nothing."""
    place: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1, 1)}
    columns = math.ceil(len(entries) / 14)
    if below:
        place = {"loc": "upper center", "bbox_to_anchor": (0.5, -0.16)}
        columns = 3 if len(entries) == 3 and max(map(len, entries)) < 25 else 2
    legend = axes.legend(entries.values(), ["-"] * len(entries), ncols=columns, **place)
    for text, label in zip(legend.get_texts(), entries, strict=True):
        text.set_text(literal(label))  # set afterwards, since a leading _ would hide an entry
