"""What Graphviz reads and does: a figure's DOT source, and a scene painted as PNG or PDF."""

import os
import sys
import threading
from collections.abc import Mapping
from html import escape

from microbp.support.layout_library import load_graphviz
from viz.diagram.figure import Card, Figure
from viz.diagram.shapes import Box, Curve, Scene, flow_scale, legend_entries, link_colour

MAX_PIXELS, MAX_SIDE = 40e6, 32_000  # of a PNG; cairo stops at 32,767 a side
_JUSTIFIED = {"start": (1, r"\l"), "middle": (0, ""), "end": (-1, r"\r")}
# PostScript's names: Quartz on macOS takes one such name, and Graphviz translates them for Pango.
_FONT, _BOLD_FONT = "Helvetica", "Helvetica-Bold"
_turn = threading.Lock()  # Graphviz keeps global state


def run(source: str, program: str, form: str) -> bytes:
    """Run the Graphviz that pygraphviz carries, in this process; or in a browser, Viz.js's."""
    if sys.platform == "emscripten":
        return _run_in_browser(source, program, form)
    with _turn:
        graph = load_graphviz().AGraph(string=source)
        graph.has_layout = True
        # Fontconfig writes to descriptor 2 about each system file that is newer than itself.
        stderr = os.dup(2)
        try:
            with open(os.devnull, "wb") as nowhere:
                os.dup2(nowhere.fileno(), 2)
            # Given `prog`, pygraphviz prints a warning about any graph of over 1,000 nodes.
            return graph.draw(format=form, args=f"-K{program}")
        finally:
            os.dup2(stderr, 2)
            os.close(stderr)
            graph.close()


def _run_in_browser(source: str, program: str, form: str) -> bytes:
    import js  # type: ignore[import-not-found]

    if form in ("png", "pdf"):
        raise ValueError("in a browser, a diagram can be saved as .svg, but not as .png or .pdf")
    if not hasattr(js, "graphviz"):
        raise ImportError("in a browser, this picture needs Viz.js: load it as docs/lab.md shows")
    return js.graphviz.renderString(source, engine=program, format=form).encode()


def _literal(text: str) -> str:
    r"""Graphviz reads entities such as &lt; and escapes such as \G in every kind of label."""
    return escape(text).replace("\\", "\\\\")


def source(figure: Figure, colours: Mapping[str, str]) -> str:
    """The figure as an ordinary digraph, for people to restyle and lay out themselves."""
    import graphviz

    scale, font = flow_scale(figure), {"fontname": _FONT, "fontcolor": colours["ink"]}
    legend = " ".join(
        f'<font color="{colours[colour if pen else f"{colour}-rim"]}">{"━" if pen else "■"}</font> '
        f"{_literal(words)}" if colour else _literal(words)
        for colour, pen, words in legend_entries(figure, scale) if colour != "muted"
    )  # fmt: skip
    caption = "<br/>".join([legend, *map(_literal, figure.notes)])
    graph = graphviz.Digraph(
        graph_attr={"rankdir": figure.direction, "bgcolor": colours["paper"], **font},
        node_attr={"shape": "box", "style": "rounded,filled", **font},
        edge_attr={"fontsize": "12", **font},
    )
    graph.attr(label=f"<{caption}>", fontsize="12")
    ids = {card: f"n{i}" for i, card in enumerate(figure.cards) if card.shape != "text"}
    for card, name in ids.items():
        tint, rim = (card.role, f"{card.role}-rim") if card.mood != "dim" else ("card", "faint")
        look = {"shape": "circle"} if card.shape == "circle" else {}
        look |= {"penwidth": "3"} if card.mood == "lit" else {}
        graph.node(name, _card_label(card), fillcolor=colours[tint], color=colours[rim], **look)
    for link in figure.links:
        look = {"color": colours[link_colour(link)], "penwidth": f"{scale.width(link.flow):.1f}"}
        look |= {"style": "dashed"} if link.kind == "closed" else {}
        look |= {"tooltip" if figure.dense else "label": r"\n".join(map(_literal, link.lines))}
        graph.edge(ids[link.source], ids[link.target], **look)
    return graph.source


def _card_label(card: Card) -> str:
    base, sub, sup = map(_literal, card.name)
    name = f"<b>{base or ' '}</b>"
    name += f"<sup>{sup}</sup>" if sup else ""
    name += f"<sub>{sub}</sub>" if sub else ""
    rows = (_literal(f"{key} {text}") for key, text in card.rows.items())
    return "<" + "<br/>".join([f"{name}  {_literal(card.caption)}", *rows]) + ">"


def paint(scene: Scene, colours: Mapping[str, str], form: str) -> bytes:
    """Pin each shape in its place as a node or an edge, so that Graphviz only does the painting.

    It finds an installed font for any script, which is why it has this job.
    """
    w, h = scene.width, scene.height
    zoom = min(2, (MAX_PIXELS / (w * h)) ** 0.5, MAX_SIDE / max(w, h)) if form == "png" else 1
    lines = [
        f'graph {{ graph [bgcolor="{colours["paper"]}" dpi={72 * zoom:.3f} notranslate=true '
        "pad=0 margin=0 "
        f'viewport="{w:.0f},{h:.0f},1,{w / 2:.1f},{h / 2:.1f}" outputorder=edgesfirst]',
        'node [shape=box fixedsize=true margin=0 label=""]',
        f'frame [pos="{w / 2},{h / 2}" width={w / 72:.3f} height={h / 72:.3f} style=invis]',
    ]
    shapes = (shape for group in scene.groups for shape in group.shapes)
    for i, shape in enumerate(shapes):
        if isinstance(shape, Curve):
            route = " ".join(f"{x:.2f},{h - y:.2f}" for x, y in shape.points)
            lines.append(
                f'frame -- frame [pos="{route}" color="{colours[shape.colour]}" '
                f"penwidth={shape.pen:.2f} style={'dashed' if shape.dashed else 'solid'}]"
            )
        elif isinstance(shape, Box):
            look = "shape=ellipse style=filled" if shape.round else 'style="rounded,filled"'
            look = "style=filled" if shape.sharp else look
            lines.append(
                f'{i} [pos="{shape.x:.2f},{h - shape.y:.2f}" width={shape.width / 72:.3f} {look} '
                f'height={shape.height / 72:.3f} fillcolor="{colours[shape.fill]}" '
                f'color="{colours[shape.rim or shape.fill]}" penwidth={shape.pen}]'
            )
        else:  # justified in a box wider than any text, whose side is the anchor
            side, end = _JUSTIFIED[shape.anchor]
            lines.append(
                f'{i} [pos="{shape.x + side * 36 * 40:.2f},{h - shape.y:.2f}" width=40 height=0.02 '
                f'shape=none label="{_literal(shape.text)}{end}" fontsize={shape.size:.1f} '
                f'fontname="{_BOLD_FONT if shape.bold else _FONT}" '
                f'fontcolor="{colours[shape.colour]}"]'
            )
    return run("\n".join([*lines, "}"]), "nop2", form)
