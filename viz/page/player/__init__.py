"""The player: HTML, styles and scripts that show one data object, which `viz.page.data` makes."""

import base64
import gzip
import json
from html import escape
from importlib.resources import files
from string import Template
from typing import Any

from viz.diagram.style import THEMES

STYLES = ("page", "picture", "panel", "print")
SCRIPTS = ("dom", "camera", "picture", "overview", "panel", "stage", "answers", "quiz", "paths",
           "player", "bars", "controls", "address", "print", "start")  # fmt: skip


def document(data: dict[str, Any]) -> str:
    """One file that holds the player and its data."""
    text = json.dumps(data, ensure_ascii=False, separators=(",", ":"))
    packed = gzip.compress(text.encode(), 6, mtime=0)  # MathML and SVG shrink twentyfold
    return Template(_read("page.html")).substitute(
        title=escape(data["title"]),
        css=_palettes() + "".join(_read(f"{name}.css") for name in STYLES),
        data=base64.b64encode(packed).decode(),
        js="\n".join(_read(f"{name}.js") for name in SCRIPTS),
    )


def _read(name: str) -> str:
    return files(__name__).joinpath(name).read_text("utf-8")


def _palettes() -> str:
    """Paper is light, whatever the screen's theme."""
    selectors = {"light": ":root, #sheets", "dark": ":root[data-theme=dark]"}
    return "".join(
        f"{selectors[theme]} {{ color-scheme: {theme}; "
        + " ".join(f"--{name}: {colour};" for name, colour in colours.items())
        + " }\n"
        for theme, colours in THEMES.items()
    )
