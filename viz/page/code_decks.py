"""The code view: a deck for the whole pass, and one inside each card, as far as there is room."""

from typing import Any

from microbp.explain import Writer, note
from microbp.graph import Update
from viz.diagram.code_levels import CodeLevel
from viz.page import markup
from viz.page.data import PageData, Slide, slide
from viz.page.timeline import NEVER, Scenery

# Of one notation, over all passes. The characters shrink more than tenfold in the file.
MOST_LEVELS, MOST_CHARACTERS = 200, 8_000_000
LEFT_OUT = "To keep this page small, the inside of this step is left out."
TERMINAL = "microbp step --view code opens every one."


def code_slides(
    data: PageData, write: Writer, update: Update | None, direction: str | None, share: float
) -> list[Slide]:
    """The slides of the whole pass. The decks inside them are added to the data, until they have
    taken their `share` of the room."""
    top, start = CodeLevel.of(write, update, direction), data.size
    levels: dict[tuple[int, ...], tuple[CodeLevel, list[Slide]]] = {}
    for path, level in top.by_interest():
        levels[path] = level, _slides(data, write, level)
        if path:
            levels[path[:-1]][1][path[-1]]["inside"] = data.add_deck(levels[path][1])
        if len(levels) > share * MOST_LEVELS or data.size - start > share * MOST_CHARACTERS:
            break
    closed = [
        each
        for level, slides in levels.values()
        for i, each in enumerate(slides)
        if level.can_open(i) and "inside" not in each
    ]
    for each in closed:
        each["html"] += markup.sections([note(LEFT_OUT)])
    slides = levels[()][1]
    if closed:
        kept = (f"To stay small, this page opens {len(levels) - 1:,} cards, and leaves out the "
                f"insides of {len(closed):,}, each of which says so. {TERMINAL}")  # fmt: skip
        slides[0]["html"] += markup.sections([note(kept)])
    return slides


def _slides(data: PageData, write: Writer, level: CodeLevel) -> list[Slide]:
    figure = level.figure
    flows = [(0, NEVER)] * len(figure.links)
    picture = data.add_picture(Scenery(figure, flows=flows, notes=figure.notes))
    ends = {link.key: link.source.key for link in figure.links}
    slides = []
    for i, frame in enumerate(level.frames):
        cards, links = level.lit(i)
        lit: dict[str, Any] = {"cards": cards, "links": links, "near": [ends[k] for k in links]}
        own = [card for card in cards if level.frame_of(card) == i]
        slides.append(slide(frame, write, None, picture=picture, own=own, **lit))
    return slides
