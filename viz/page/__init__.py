"""`walkthrough`: one HTML file from which to give a lecture on a backward pass.

Python works out every number and formula (decks.py); the player only shows and hides them.
"""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache, partial

from microbp import Value
from microbp.explain import VIEWS, passes_of
from microbp.graph import Graph, Pass, Weights, notation_named, snapshot
from microbp.support.arguments import digit_count, one_of, whole
from microbp.support.collector import collector_paused
from microbp.support.files import file_format, write_atomically
from viz import notebook
from viz.diagram.draw import DIRECTIONS, FOLDS, Diagram, draw
from viz.page.decks import MOST_EDGES_OPENED, Decks, within
from viz.page.player import document

FORMATS = (".html", ".htm")
MAX_UPDATES = 40


class Page:
    """A finished walkthrough. It needs no network and no server."""

    def __init__(self, html: str, still: Callable[[], Diagram]) -> None:
        self.html, self._still = html, cache(still)

    def save(self, path: str | os.PathLike[str]) -> None:
        file_format(path, FORMATS)
        write_atomically(path, self.html)

    def _repr_html_(self) -> str:
        return notebook.player(self.html, self._still()._repr_html_())

    def _repr_svg_(self) -> str:
        """For exports that take no HTML, such as PDF."""
        return self._still().svg

    def __repr__(self) -> str:
        return "<A walkthrough page: save it with .save('backprop.html')>"


@collector_paused()
def walkthrough(
    output: Value | Graph | Sequence[Value | Graph],
    lr: float | None = None,
    notation: str = "lecture",
    *,
    view: str | None = None,
    momentum: float = 0.0,
    updates: int | None = None,
    pattern: bool = False,
    direction: str | None = None,
    fold: str = "auto",
    digits: int = 4,
    weights: Weights = None,
    every: bool = False,
) -> Page:
    """A page that steps through backpropagation from `output` and, given `lr`, through updates.

    It opens on `view`, and has a switch for the other views that suit the graph. `momentum`,
    `updates`, `pattern` and `every` are as for `steps`, and the other options as for `draw`.
    No `.data` and no `.grad` changes.
    """
    notation = notation_named(notation).name
    outputs = output if pattern and isinstance(output, Sequence) else [output]
    count = len(outputs) if updates is None else whole("updates", updates)
    if not 1 <= count <= MAX_UPDATES:
        raise ValueError(f"a page holds 1 to {MAX_UPDATES} updates, not {count:,}")
    graphs = [snapshot(each, weights, notation) for each in outputs]  # type: ignore[arg-type]
    passes, after = passes_of(graphs, lr, momentum, updates), None
    if lr is not None and len(graphs) == 1 and within(passes, MOST_EDGES_OPENED):
        with suppress(ValueError):  # the graph does not determine that pass
            after = passes_of(graphs, lr, momentum, count + 1)[-1].graph
    return page_of(
        passes, notation, view, digits, direction=direction, fold=fold, after=after, every=every
    )


@collector_paused()
def page_of(
    passes: Sequence[Pass],
    notation: str = "lecture",
    view: str | None = None,
    digits: int = 4,
    *,
    direction: str | None = None,
    fold: str = "auto",
    after: Graph | None = None,
    every: bool = False,
) -> Page:
    """The page of ready passes. Where all are of one graph, `after` is the pass that follows."""
    notation, digits = notation_named(notation).name, digit_count(digits)
    view = None if view is None else one_of("view", view, VIEWS)
    direction = None if direction is None else one_of("direction", direction, DIRECTIONS)
    fold, graph = one_of("fold", fold, FOLDS), passes[0].graph
    data = Decks(passes, direction, fold, digits, every).page(view, notation, after)
    still = partial(draw, graph, direction=direction, notation=notation, fold=fold, digits=digits)
    return Page(document(data), still)
