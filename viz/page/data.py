"""The one object that the player shows: plain lists and dicts, ready for JSON.

views     {view: {notation: a deck's index}}
decks     each has its slides. A slide has its HTML and questions, the picture that it lights,
          the step `at` which that picture stands, and perhaps the deck `inside` it
pictures  each has a drawing's index, and what its cells and links show from which step on
drawings  SVG and a legend, each stored once
"""

import json
from html import escape
from typing import Any

from microbp.explain import Frame, Writer
from viz.diagram.figure import Card, Link
from viz.diagram.shapes import compose, flow_scale, legend_entries
from viz.diagram.style import THEMES
from viz.diagram.svg import to_svg
from viz.page import markup
from viz.page.questions import slip_words
from viz.page.timeline import Scenery

Slide = dict[str, Any]
COLOURS = {name: f"var(--{name})" for name in THEMES["light"]}


class PageData:
    def __init__(self) -> None:
        self.views: dict[str, dict[str, int]] = {}
        self.decks: list[dict[str, list[Slide]]] = []
        self.pictures: list[dict[str, Any]] = []
        self._drawings: dict[tuple[str, str, bool], int] = {}
        self.size = 0  # characters of drawings and decks so far

    def add_deck(self, slides: list[Slide]) -> int:
        self.decks.append({"slides": slides})
        self.size += len(json.dumps(slides))
        return len(self.decks) - 1

    def add_picture(self, scenery: Scenery) -> int:
        parts: list[Card | Link] = [*scenery.figure.cards, *scenery.figure.links]
        for part in parts:
            part.mood = "" if part.mood == "lit" else part.mood  # only the step may light a part
        svg = to_svg(compose(scenery.figure, legend=False), COLOURS)
        drawing = svg, "" if scenery.is_map else _legend(scenery), scenery.is_map
        self.size += len(svg)
        self.pictures.append({
            "drawing": self._drawings.setdefault(drawing, len(self._drawings)),
            "cells": scenery.cells, "flows": scenery.flows, "leaves": scenery.leaves,
            "finished": scenery.finished,
        })  # fmt: skip
        return len(self.pictures) - 1

    def whole(self, title: str, view: str, notation: str) -> dict[str, Any]:
        drawings = [dict(zip(("svg", "legend", "map"), d, strict=True)) for d in self._drawings]
        return {
            "title": title, "view": view, "notation": notation, "views": self.views,
            "decks": self.decks, "pictures": self.pictures, "drawings": drawings,
            "slips": slip_words(),
        }  # fmt: skip


def slide(frame: Frame, write: Writer, scenery: Scenery | None, **more: Any) -> Slide:
    return {
        "phase": frame.phase, "name": frame.title, "title": markup.title(frame, write),
        "html": markup.sections(frame.lines, scenery.card_of if scenery else None),
        "pass": 0, "at": 0, "questions": [], "cards": [], "links": [],
        **(scenery.lit(frame) if scenery else {}), **more,
    }  # fmt: skip


def _legend(scenery: Scenery) -> str:
    figure, items = scenery.figure, []
    for colour, pen, words in legend_entries(figure, flow_scale(figure)):
        line = f"border-top:{abs(pen):.1f}px {'dashed' if pen < 0 else 'solid'} var(--{colour})"
        box = f"background:var(--{colour});border-color:var(--{colour}-rim)"
        key = f'<i style="{line}"></i>' if pen else f'<b style="{box}"></b>' if colour else ""
        kind = ' class="size"' if pen and any(map(str.isdigit, words)) else ""
        items.append(f"<span{kind}>{key}{escape(words)}</span>")
    items += [f"<em>{escape(note)}</em>" for note in scenery.notes]
    return f'<div class="legend">{"".join(items)}</div>'
