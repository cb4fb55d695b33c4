"""`walkthrough`: one HTML file that steps through the forward pass, the backward pass and the
update. Python works out every number and formula; the page's script only shows and hides them.
"""

import base64
import gzip
import json
import os
from html import escape
from importlib.resources import files
from string import Template

from microbp import Value
from microbp.graph import NOTATIONS, Graph, Weights, exceeds, notation_named, snapshot
from microbp.support.arguments import digit_count, one_of
from microbp.support.files import file_format, write_atomically
from viz.diagram.draw import DIRECTIONS, FOLDS
from viz.diagram.figure import Figure
from viz.diagram.folding import fold as folded
from viz.diagram.graph_view import GraphView
from viz.diagram.layout import arrange
from viz.diagram.shapes import compose, flow_scale, legend_entries
from viz.diagram.style import THEMES
from viz.diagram.svg import to_svg
from viz.diagram.wiring import Wiring
from viz.page.story import Story

FORMATS = (".html", ".htm")
MAX_STEPS, MAX_EDGES = 1000, 500_000


class Page:
    """A finished walkthrough. It needs no network and no server."""

    def __init__(self, html: str) -> None:
        self.html = html

    def save(self, path: str | os.PathLike[str]) -> None:
        file_format(path, FORMATS)
        write_atomically(path, self.html)

    def _repr_html_(self) -> str:
        """In a frame of its own, so that pages share no styles, ids or keys."""
        return (
            f'<iframe srcdoc="{escape(self.html)}" title="Backpropagation, step by step" '
            'sandbox="allow-scripts" allowfullscreen '
            'style="width:100%;height:680px;border:1px solid #8884;border-radius:8px"></iframe>'
        )

    def __repr__(self) -> str:
        return "<A walkthrough page: save it with .save('backprop.html')>"


def walkthrough(
    output: Value | Graph,
    lr: float | None = None,
    notation: str = "lecture",
    *,
    direction: str = "LR",
    fold: str = "auto",
    digits: int = 4,
    weights: Weights = None,
) -> Page:
    """A page that steps through backpropagation from `output`, and through one update given `lr`.

    No `.data` and no `.grad` changes. The other options are as for `draw`.
    """
    notation, digits = notation_named(notation).name, digit_count(digits)
    direction, fold = one_of("direction", direction, DIRECTIONS), one_of("fold", fold, FOLDS)
    if exceeds(output, MAX_STEPS, MAX_EDGES):
        raise ValueError(
            f"a page holds at most {MAX_STEPS:,} steps and {MAX_EDGES:,} edges, and this graph "
            "has more: pass one sample's loss or an inner node, or draw it, which folds it"
        )
    view = GraphView(folded(Wiring(snapshot(output, weights, notation)), fold), digits)
    story = Story(view, lr)
    figures = {name: view.figure(name, direction) for name in NOTATIONS}
    texts = {name: story.in_notation(name, figure) for name, figure in figures.items()}
    for name, figure in figures.items():  # each card is sized for the longest text it will hold
        for card, rows in zip(figure.cards, texts[name].cards, strict=True):
            card.rows = {
                row: max((c.text for c in changes), key=len) for row, changes in rows.items()
            }
    arrange(*figures.values())

    colours = {name: f"var(--{name})" for name in THEMES["light"]}
    graphs = (
        f'<template id="{name}">{to_svg(compose(figure, legend=False), colours)}'
        f"{_legend(figure, view.folding.notes)}</template>"
        for name, figure in figures.items()
    )
    cards = {name: text.cards for name, text in texts.items()}
    plan = {"notation": notation, "frames": story.frames, "flows": story.flows, "cards": cards}
    words = {name: {"frames": t.frames, "leaves": t.leaves} for name, t in texts.items()}
    parts = {name: files(__name__).joinpath(f"page.{name}").read_text("utf-8")
             for name in ("html", "css", "js")}  # fmt: skip
    return Page(
        Template(parts["html"]).substitute(
            title=escape(figures[notation].title),
            css=_palettes() + parts["css"],
            graphs="\n".join(graphs),
            plan=json.dumps(plan, separators=(",", ":")).replace("<", r"\u003c"),
            # MathML is wordy, and shrinks twentyfold.
            words=base64.b64encode(gzip.compress(json.dumps(words).encode(), 6, mtime=0)).decode(),
            camera=files(__name__).joinpath("camera.js").read_text("utf-8"),
            js=parts["js"],
        )
    )


def _palettes() -> str:
    return "".join(
        f":root{'[data-theme=dark]' if theme == 'dark' else ''} {{ color-scheme: {theme}; "
        + " ".join(f"--{name}: {colour};" for name, colour in colours.items())
        + " }\n"
        for theme, colours in THEMES.items()
    )


def _legend(figure: Figure, notes: list[str]) -> str:
    items = []
    for colour, pen, words in legend_entries(figure, flow_scale(figure)):
        line = f"border-top:{abs(pen):.1f}px {'dashed' if pen < 0 else 'solid'} var(--{colour})"
        box = f"background:var(--{colour});border-color:var(--{colour}-rim)"
        key = f'<i style="{line}"></i>' if pen else f'<b style="{box}"></b>' if colour else ""
        items.append(f"<span>{key}{escape(words)}</span>")
    items += [f"<em>{escape(note)}</em>" for note in notes]
    return f'<div class="legend">{"".join(items)}</div>'
