"""A laid-out figure as boxes, curves and texts, which every file format paints alike."""

import math
from typing import NamedTuple

from viz.diagram.figure import Card, Figure, Label, Link, Point
from viz.diagram.style import ROLES, SCRIPT, Scale, text_width
from viz.diagram.wording import code_lines, number

HEAD, ROW, PAD, MARGIN = 28, 19, 9, 18  # a card's heading and rows; space inside and around
NAME, NUMBER, SMALL = 17, 14, 12.5  # type sizes
KEY = 42  # room for a row's key, such as "value"
STACK = 8  # how far the sheets of a folded group stick out
GAUGE = 140  # the height of a repeat's bar, when it is full
WRONG = "✗ "  # before a rival's number that is not the right one


class Box(NamedTuple):
    x: float  # of the centre
    y: float
    width: float
    height: float
    fill: str  # a colour's name in style.THEMES, or "" for none
    rim: str = ""
    pen: float = 1.2
    round: bool = False
    part: str = ""  # the page finds a shape by this
    sharp: bool = False  # at the corners


class Curve(NamedTuple):
    points: list[Point]
    colour: str
    pen: float
    dashed: bool = False
    part: str = ""


class Text(NamedTuple):
    x: float
    y: float  # of the middle of the line
    text: str
    size: float
    colour: str = "ink"
    anchor: str = "start"
    bold: bool = False
    part: str = ""


Shape = Box | Curve | Text


class Group(NamedTuple):
    kind: str  # "link", "label", "card" or "legend"
    key: int
    shapes: list[Shape]
    tip: str = ""
    mood: str = ""


class Scene(NamedTuple):
    width: float
    height: float
    title: str
    groups: list[Group]


def name_width(name: Label, size: float = NAME) -> float:
    scripts = max(text_width(name.sub, size * SCRIPT), text_width(name.sup, size * SCRIPT))
    return text_width(name.base, size, bold=True) + scripts


def _bars_width(card: Card) -> float:
    return min(5 * len(card.bars), 90)


def card_size(card: Card) -> Point:
    if card.shape == "gauge":
        texts = [card.name.base, *card.rows.values()]
        width = max(text_width(text, NUMBER, bold=True) for text in texts)
        return max(width + PAD, 72 if card.rows else 28), HEAD + GAUGE + ROW * len(card.rows) + 14
    if card.shape == "code":
        lines = code_lines(card)
        rows = [text_width(f"{key} {text}", SMALL, bold=True) for key, text in card.rows.items()]
        foot = text_width(card.caption, SMALL) + _bars_width(card) + max(rows) + 20
        width = max(foot, *(text_width(line, NUMBER) for line in lines))
        return width + 2 * PAD, 9 + 18 * len(lines) + ROW * len(rows) + 5
    rows = [KEY + text_width(text, NUMBER, key != "value") for key, text in card.rows.items()]
    head = name_width(card.name) + text_width(card.caption, SMALL) + 12
    extra = STACK if card.shape == "stack" else 0
    return max(80, head, *rows) + 2 * PAD + extra, HEAD + ROW * len(rows) + 7 + extra


def label_size(link: Link) -> Point:
    width = max((text_width(line, SMALL) for line in link.lines), default=0)
    return max(width + 10, 22), 15 * len(link.lines) + 4


def straight(a: Point, b: Point) -> list[Point]:
    return [a, a, b, b]


def compose(figure: Figure, legend: bool = True) -> Scene:
    scale = flow_scale(figure)
    links = sorted(figure.links, key=lambda link: (link.mood != "dim", scale.width(link.flow)))
    groups = [Group("link", k.key, _link(k, figure, scale), k.tip, k.mood) for k in links]
    groups += [Group("label", k.key, _label(k, k.label_at), k.tip) for k in links if k.label_at]
    groups += [Group("card", c.key, _card(c), c.tip, c.mood) for c in figure.cards]
    width, height = figure.width, figure.height
    if legend:
        words = (word for note in figure.notes for word in note.split())
        width = max(width, 460, *(text_width(word, SMALL) + 2 * MARGIN for word in words))
        shapes, height = _legend(figure, scale, width)
        groups.append(Group("legend", 0, shapes))
    return Scene(width, height, figure.title, groups)


def flow_scale(figure: Figure) -> Scale:
    flows = [link.flow for link in figure.links] + figure.to_come
    return Scale(flows, 4.0 if figure.dense else 6.5)


def link_colour(link: Link) -> str:
    if link.mood == "dim":
        return "faint"
    if link.flow is None or link.flow == 0:
        return "idle"
    if math.isnan(link.flow):
        return "ink"
    if link.kind in ("size", "carried"):
        return link.kind
    return "mixed" if link.kind == "mixed" else "positive" if link.flow > 0 else "negative"


def _link(link: Link, figure: Figure, scale: Scale) -> list[Shape]:
    colour, pen = link_colour(link), scale.width(link.flow)
    dashed = link.kind == "closed" or colour == "ink"
    points, shapes = link.route, []
    if not figure.dense:
        (x, y), (x0, y0) = points[-1], next(p for p in reversed(points) if p != points[-1])
        size = (5.5 + 1.1 * pen) / math.hypot(x - x0, y - y0)
        dx, dy = (x - x0) * size, (y - y0) * size
        base = (x - dx, y - dy)
        points = [base if p == (x, y) else p for p in points]
        shapes.append(_arrowhead(base, dx, dy, colour))
    shapes.append(Curve(points, colour, pen, dashed, "line"))
    return [Curve(points, "glow", pen + 8), *shapes] if link.mood == "lit" else [*shapes]


def _arrowhead(base: Point, dx: float, dy: float, colour: str) -> Curve:
    """A triangle of half the size, stroked with a pen that fills it out."""
    corners = [(1 / 6, 0), (1 / 6, 0.29), (2 / 3, 0), (1 / 6, -0.29), (1 / 6, 0)]
    at = [(base[0] + u * dx - v * dy, base[1] + u * dy + v * dx) for u, v in corners]
    points = at[:1] + [p for i in range(4) for p in straight(at[i], at[i + 1])[1:]]
    return Curve(points, colour, math.hypot(dx, dy) / 3, part="head")


def _label(link: Link, at: Point) -> list[Shape]:
    x, y = at
    ink = "idle" if link.mood == "dim" else "ink"
    shapes: list[Shape] = [Box(x, y, *label_size(link), "paper", link_colour(link), 1)]
    for i, line in enumerate(link.lines):
        middle = y + 15 * (i - (len(link.lines) - 1) / 2)
        shapes.append(Text(x, middle, line, SMALL, _ink(line, ink), "middle", part=f"line{i}"))
    return shapes


def _name(name: Label, left: float, y: float, size: float, ink: str) -> list[Shape]:
    """Base and scripts are anchored where they meet, so that they meet in any font."""
    if not (name.sub or name.sup):
        return [Text(left, y, name.base, size, ink, bold=True)]
    x = left + text_width(name.base, size, bold=True)
    scripts = [(name.sub, 0.27), (name.sup, -0.36)]
    return [
        Text(x, y, name.base, size, ink, "end", bold=True),
        *(Text(x + 0.5, y + size * dy, text, size * SCRIPT, ink) for text, dy in scripts if text),
    ]


def _card(card: Card) -> list[Shape]:
    x, y, w, h = card.x, card.y, card.width, card.height
    dim = card.mood == "dim"
    ink, muted = ("idle", "idle") if dim else ("ink", "muted")
    tint, rim = ("card", "faint") if dim else (card.role, f"{card.role}-rim")
    if card.shape == "text":
        return [Text(x, y, card.name.base, SMALL + 1, muted, "middle", part="text")]
    shapes: list[Shape] = []
    if card.mood == "lit":
        shapes.append(Box(x, y, w + 12, h + 12, "glow", round=card.shape == "circle"))
    if card.shape == "circle":
        shapes.append(Box(x, y, w, h, tint, rim, 1.6, round=True, part="frame"))
        top = y - 8.5 * len(card.rows) - 2
        shapes += _name(card.name, x - name_width(card.name) / 2, top, NAME, ink)
        for i, (key, text) in enumerate(card.rows.items(), 1):
            line = text if key == "value" else f"{key} {text}"
            shapes.append(
                Text(x, top + 3 + 16 * i, line, SMALL + 0.5, _ink(text, ink), "middle", part=key)
            )
        return shapes
    if card.shape in ("code", "gauge"):
        paint = _code if card.shape == "code" else _gauge
        return [*shapes, Box(x, y, w, h, tint, rim, 1.4, part="frame"), *paint(card, ink, muted)]
    if card.shape == "stack":
        x, y, w, h = x - STACK / 2, y - STACK / 2, w - STACK, h - STACK
        shapes += [Box(x + d, y + d, w, h, tint, rim, 1) for d in (STACK, STACK / 2)]
    left, right, top = x - w / 2 + PAD, x + w / 2 - PAD, y - h / 2
    shapes += [
        Box(x, y, w, h, tint, rim, 1.4, part="frame"),
        Box(x, y + HEAD / 2 - 1.5, w - 6, h - HEAD - 3, "card"),
        *_name(card.name, left, top + HEAD / 2 + 0.5, NAME, ink),
        Text(right, top + HEAD / 2 + 1, card.caption, SMALL, muted, "end"),
    ]
    for i, (key, text) in enumerate(card.rows.items()):
        middle = top + HEAD + 2 + ROW * (i + 0.5)
        shapes.append(Text(left, middle, key, SMALL, muted))
        shapes.append(
            Text(right, middle, text, NUMBER, _ink(text, ink), "end", key != "value", key)
        )
    return shapes


def _bar(x: float, base: float, height: float, width: float, colour: str) -> Box:
    height = max(height, 0.6)
    return Box(x, base - height / 2, width, height, colour, pen=0, part="bar", sharp=True)


def _code(card: Card, ink: str, muted: str) -> list[Shape]:
    """The code, and under it its place, its repeats' bars and its gradient."""
    left, right = card.x - card.width / 2 + PAD, card.x + card.width / 2 - PAD
    bottom, foot = card.y + card.height / 2 - 3, ROW * len(card.rows) + 2
    lines = code_lines(card)
    top = card.y - (foot + 3) / 2 - 9 * (len(lines) - 1)
    shapes: list[Shape] = [Box(card.x, bottom - foot / 2, card.width - 6, foot, "card")]
    shapes += [Text(left, top + 18 * i, line, NUMBER, ink) for i, line in enumerate(lines)]
    y = bottom - foot + 1 + ROW / 2
    shapes.append(Text(left, y, card.caption, SMALL, muted))
    room = max(text_width(text, SMALL, bold=True) for text in card.rows.values()) + 5
    for i, (key, text) in enumerate(card.rows.items()):
        shapes.append(Text(right - room, y + ROW * i, key, SMALL, muted, "end"))
        shapes.append(Text(right, y + ROW * i, text, SMALL, _ink(text, ink), "end", True, key))
    end = right - room - max(text_width(key, SMALL) for key in card.rows) - 4
    for i, height in enumerate(card.bars):
        pitch = _bars_width(card) / len(card.bars)
        x = end - pitch * (len(card.bars) - i - 0.5)
        shapes.append(_bar(x, y + 7, 14 * height, 0.75 * pitch, "size" if ink == "ink" else ink))
    return shapes


def _gauge(card: Card, ink: str, muted: str) -> list[Shape]:
    """A repeat's name, and its gradient as one tall bar."""
    x, top = card.x, card.y - card.height / 2
    base = top + HEAD + GAUGE + 6
    shapes: list[Shape] = [
        Box(x, card.y + HEAD / 2 - 1.5, card.width - 6, card.height - HEAD - 3, "card"),
        Text(x, top + HEAD / 2 + 0.5, card.name.base, NUMBER, ink, "middle", bold=True),
        _bar(
            x, base, GAUGE * card.bars[0], 26 if card.rows else 14, "size" if ink == "ink" else ink
        ),
    ]
    for i, (key, text) in enumerate(card.rows.items()):
        y = base + 3 + ROW * (i + 0.5)
        shapes.append(Text(x, y, text, NUMBER, _ink(text, ink), "middle", True, key))
    return shapes


def _ink(text: str, ink: str) -> str:
    return "negative" if WRONG in text and ink == "ink" else ink


def legend_entries(figure: Figure, scale: Scale) -> list[tuple[str, float, str]]:
    """(colour, pen, words) for each kind of card and link in the figure. A card's pen is 0."""
    roles = {card.role for card in figure.cards if card.shape != "text"}
    words = {"operation": "neuron"} if any(c.shape == "circle" for c in figure.cards) else {}
    entries = [(role, 0.0, words.get(role, role)) for role in ROLES if role in roles]
    colours = {link_colour(link) for link in figure.links}
    if colours & {"positive", "negative", "mixed"}:
        entries.append(("", 0, f"{figure.measure}:"))
        entries += [(sign, 3, sign) for sign in ("positive", "negative")]
        entries += [("mixed", 3, "both")] if "mixed" in colours else []
        entries += [("muted", scale.width(size), number(size, 2)) for size in scale.samples()]
    elif colours & {"size", "carried"}:
        entries.append(("", 0, f"size of the {figure.measure}:"))
        entries += [("size", scale.width(size), number(size, 2)) for size in scale.samples()]
    if "carried" in colours:
        entries.append(("carried", 3, "from one repeat to a later one"))
    if "ink" in colours:
        entries.append(("ink", -2, "NaN"))
    if any(link.kind == "closed" for link in figure.links):
        entries.append(("idle", -1.5, "closed gate"))  # a negative pen is dashed
    return entries


def _wrapped(note: str, width: float) -> list[str]:
    lines: list[str] = []
    for word in note.split():
        if lines and text_width(f"{lines[-1]} {word}", SMALL) <= width:
            lines[-1] += f" {word}"
        else:
            lines.append(word)
    return lines


def _legend(figure: Figure, scale: Scale, width: float) -> tuple[list[Shape], float]:
    y = figure.height
    shapes: list[Shape] = [Curve(straight((MARGIN, y), (width - MARGIN, y)), "faint", 1)]
    x, y = float(MARGIN), y + 20
    entries = legend_entries(figure, scale)
    keys = [0 if not colour else 27 if pen else 21 for colour, pen, _ in entries]
    room = [key + text_width(e[2], SMALL) + 11 for key, e in zip(keys, entries, strict=True)]
    for i, (colour, pen, words) in enumerate(entries):
        needed = room[i] if colour else sum(room[i:])  # the links' keys stay together if they can
        if x > MARGIN and x + needed > width:
            x, y = MARGIN, y + 22
        if pen:
            shapes.append(Curve(straight((x, y), (x + 22, y)), colour, abs(pen), pen < 0))
        elif colour:
            shapes.append(Box(x + 8, y, 15, 15, colour, f"{colour}-rim"))
        shapes.append(Text(x + keys[i], y, words, SMALL, "ink" if colour else "muted"))
        x += room[i]
    y += 4
    for note in figure.notes:
        for line in _wrapped(note, width - 2 * MARGIN):
            y += 18
            shapes.append(Text(MARGIN, y, line, SMALL, "muted"))
    return shapes, y + MARGIN
