"""`draw`: a picture of a graph or a network, as SVG, PNG, PDF or DOT."""

import os
from functools import cached_property, partial

from microbp import MLP, Value
from microbp.graph import Graph, Node, Weights, exceeds, snapshot
from microbp.support.arguments import digit_count, one_of
from microbp.support.collector import collector_paused
from microbp.support.files import file_format, write_atomically
from viz import notebook
from viz.diagram import dot
from viz.diagram.code_view import code_figure, suits_code
from viz.diagram.figure import Figure
from viz.diagram.limits import MOST, too_large
from viz.diagram.network_view import NetworkView
from viz.diagram.shapes import compose
from viz.diagram.style import THEMES
from viz.diagram.svg import to_svg

FORMATS = (".svg", ".png", ".pdf", ".dot", ".gv")
FOLDS = ("auto", "none", "neuron", "layer", "sample", "code")
DIRECTIONS = ("LR", "TB", "RL", "BT")


class Diagram:
    """A finished picture. It shows in a notebook, and later changes to the graph leave it be."""

    def __init__(self, figure: Figure, theme: str) -> None:
        self.figure = figure
        self._colours = THEMES["dark" if theme == "dark" else "light"]
        self._in_the_dark = THEMES["light" if theme == "light" else "dark"]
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
        suffix = file_format(path, FORMATS)
        if suffix in (".png", ".pdf"):
            write_atomically(path, dot.paint(self.scene, self._colours, suffix[1:]))
        else:
            write_atomically(path, self.svg if suffix == ".svg" else self.source)

    def _repr_svg_(self) -> str:
        return self.svg

    def _repr_html_(self) -> str:
        paint = partial(to_svg, self.scene)
        return notebook.picture(paint, self._colours, self._in_the_dark, self.figure.title)

    def __repr__(self) -> str:
        return f"<{self.figure.title}: save it with .save('graph.svg')>"


@collector_paused()
def draw(
    subject: Value | Graph | MLP,
    loss: Value | Graph | None = None,
    *,
    direction: str | None = None,
    highlight: Value | Node | str | None = None,
    step: int | None = None,
    notation: str = "lecture",
    fold: str = "auto",
    theme: str = "auto",
    digits: int = 4,
    weights: Weights = None,
    inside: int | str | None = None,
) -> Diagram:
    """Draw the graph behind a node; or a network's neurons and weights, with the δs of `loss`.

    The gradients come from a backward pass of the picture's own, which changes no `.grad`.
    `highlight` is a leaf, or its name, whose paths stand out. `step=k` shows the pass after k
    steps. `fold` is "auto", "none", "neuron", "layer", "sample" or "code". `inside` opens the
    card of a line, or lays a loop's repeats side by side: give its line's number or variable.
    """
    direction = None if direction is None else one_of("direction", direction, DIRECTIONS)
    fold = one_of("fold", fold, FOLDS)
    theme, digits = one_of("theme", theme, ("auto", *THEMES)), digit_count(digits)
    if isinstance(subject, MLP):
        if step is not None or fold != "auto" or inside is not None:
            raise ValueError(
                "step and fold apply to a graph: write draw(loss, ...) without the net"
            )
        graph = None if loss is None else snapshot(loss, weights, notation)
        view = NetworkView(subject, graph, notation, digits)
        return Diagram(view.figure(direction or "LR", highlight), theme)
    if loss is not None:
        raise TypeError(f"loss goes with an MLP, not a {type(subject).__name__}: write draw(loss)")
    if fold == "none" and exceeds(subject, MOST.cards, MOST.links):
        raise too_large(fold)
    graph = snapshot(subject, weights, notation)
    if inside is not None and fold not in ("auto", "code"):
        raise ValueError(f"inside opens a card of fold='code', so it does not go with {fold!r}")
    by_code = fold == "code" or inside is not None
    if by_code and step is not None:
        raise ValueError("step counts single nodes, so it does not go with fold='code' or inside")
    if by_code or (fold == "auto" and step is None and suits_code(graph)):
        leaf = None if highlight is None else graph.find(highlight, notation)
        return Diagram(code_figure(graph, inside, direction, leaf, notation, digits), theme)
    from viz.diagram.graph_view import graph_figure  # it loads NumPy, which the others do not need

    figure = graph_figure(graph, direction or "LR", highlight, step, notation, fold, digits)
    return Diagram(figure, theme)
