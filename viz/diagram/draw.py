"""`draw`: a picture of a graph or a network, as SVG, PNG, PDF or DOT."""

from __future__ import annotations

import os
from collections.abc import Collection
from functools import cached_property
from pathlib import Path

from microbp import MLP, Value
from microbp.graph.graph import Record
from microbp.graph.names import notation_named
from microbp.support.arguments import whole
from microbp.support.collector import collector_paused
from microbp.support.files import write_atomically
from viz.diagram import dot
from viz.diagram.figure import Figure
from viz.diagram.network_view import NetworkView
from viz.diagram.shapes import compose
from viz.diagram.style import THEMES
from viz.diagram.svg import to_svg

FORMATS = (".svg", ".png", ".pdf", ".dot", ".gv")
FOLDS = ("auto", "none", "neuron", "layer", "sample")
DIRECTIONS = ("LR", "TB", "RL", "BT")


def one_of(name: str, choice: object, choices: Collection[str]) -> str:
    for known in choices:
        if isinstance(choice, str) and choice.lower() == known.lower():
            return known
    raise ValueError(f"{name} is one of {', '.join(choices)}; not {choice!r}")


class Diagram:
    """A finished picture. It shows in a notebook, and later changes to the graph leave it be."""

    def __init__(self, figure: Figure, theme: str) -> None:
        self.figure, self._colours = figure, THEMES[theme]
        self.scene = compose(figure)

    @cached_property
    def svg(self) -> str:
        return to_svg(self.scene, self._colours)

    @cached_property
    def source(self) -> str:
        """The picture in Graphviz's DOT language."""
        return dot.source(self.figure, self._colours)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the format that the file's suffix names."""
        suffix = one_of("a diagram's format", Path(path).suffix, FORMATS)
        if suffix in (".png", ".pdf"):
            write_atomically(path, dot.paint(self.scene, self._colours, suffix[1:]))
        else:
            write_atomically(path, self.svg if suffix == ".svg" else self.source)

    def _repr_svg_(self) -> str:
        return self.svg

    def __repr__(self) -> str:
        return f"<{self.figure.title}: save it with .save('graph.svg')>"


@collector_paused()
def draw(
    subject: Value | Record | MLP,
    loss: Value | Record | None = None,
    *,
    direction: str = "LR",
    highlight: Value | str | None = None,
    step: int | None = None,
    notation: str = "lecture",
    fold: str = "auto",
    theme: str = "light",
    digits: int = 4,
) -> Diagram:
    """Draw the graph behind a node; or a network's neurons and weights, with the δs of `loss`.

    The gradients come from a backward pass of the picture's own, which changes no `.grad`.
    `highlight` is a leaf, or its name, whose paths stand out. `step=k` shows the pass after k
    steps. `fold` is "auto", "none", "neuron", "layer" or "sample".
    """
    direction, fold = one_of("direction", direction, DIRECTIONS), one_of("fold", fold, FOLDS)
    theme, digits = one_of("theme", theme, THEMES), min(whole("digits", digits), 17)
    notation = notation_named(notation).name
    if isinstance(subject, MLP):
        if step is not None or fold != "auto":
            raise ValueError(
                "step and fold apply to a graph: write draw(loss, ...) without the net"
            )
        view = NetworkView(subject, None if loss is None else Record.of(loss), notation, digits)
        leaf = view.names.find(highlight) if isinstance(highlight, str) else highlight
        return Diagram(view.figure(direction, leaf), theme)
    if loss is not None:
        raise TypeError(f"loss goes with an MLP, not a {type(subject).__name__}: write draw(loss)")
    from viz.diagram.graph_view import graph_figure  # it loads NumPy, which a network does not need

    return Diagram(graph_figure(subject, direction, highlight, step, notation, fold, digits), theme)
