"""A scene as SVG. It has no ids and no style sheet, so any number can share a notebook."""

from collections.abc import Mapping
from html import escape

from viz.diagram.shapes import Box, Curve, Scene, Shape
from viz.diagram.style import FONT


def to_svg(scene: Scene, colours: Mapping[str, str]) -> str:
    w, h = f"{scene.width:.0f}", f"{scene.height:.0f}"
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{w}" height="{h}" viewBox="0 0 {w} {h}" '
        f'font-family="{FONT}" aria-label="{escape(scene.title)}">',
        f'<rect width="{w}" height="{h}" rx="8" fill="{colours["paper"]}"/>',
    ]
    for group in scene.groups:
        tip = f"<title>{escape(group.tip, False)}</title>" if group.tip else ""
        shapes = "".join(_shape(shape, colours) for shape in group.shapes)
        kind = f"{group.kind} {group.mood}".strip()
        lines.append(f'<g class="{kind}" data-key="{group.key}">{tip}{shapes}</g>')
    return "\n".join([*lines, "</svg>\n"])


def _shape(shape: Shape, colours: Mapping[str, str]) -> str:
    part = f' data-part="{escape(shape.part)}"' if shape.part else ""
    if isinstance(shape, Curve):
        start, *rest = (f"{x:.1f},{y:.1f}" for x, y in shape.points)
        dashes = ' stroke-dasharray="5 4"' if shape.dashed else ""
        return (
            f'<path d="M{start}C{" ".join(rest)}" fill="none" stroke="{colours[shape.colour]}" '
            f'stroke-width="{shape.pen:.1f}"{dashes}{part}/>'
        )
    if isinstance(shape, Box):
        w, h = shape.width, shape.height
        radius = min(w, h) / 2 if shape.round else 0 if shape.sharp else min(8, h / 3)
        rim = f' stroke="{colours[shape.rim]}" stroke-width="{shape.pen}"' if shape.rim else ""
        return (
            f'<rect x="{shape.x - w / 2:.1f}" y="{shape.y - h / 2:.1f}" width="{w:.1f}" '
            f'height="{h:.1f}" rx="{radius:.1f}" fill="{colours[shape.fill]}"{rim}{part}/>'
        )
    style = ' font-weight="bold"' if shape.bold else ""
    style += ' xml:space="preserve"' if "  " in shape.text else ""
    return (
        f'<text x="{shape.x:.1f}" y="{shape.y + 0.35 * shape.size:.1f}" '
        f'font-size="{shape.size:.1f}" fill="{colours[shape.colour]}" '
        f'text-anchor="{shape.anchor}"{style}{part}>{escape(shape.text, False)}</text>'
    )
