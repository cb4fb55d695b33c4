"""How pictures and pages show in a notebook: in its theme, and whether or not it is trusted.

An untrusted notebook, like a viewer on the web, drops frames, scripts, style sheets and SVG
outputs, but keeps an <img>. So each picture is an <img>, whose SVG holds both themes' colours.
"""

import base64
import re
from collections.abc import Callable, Mapping
from html import escape

Palette = Mapping[str, str]
SMALLEST = 0.6  # a wide picture shrinks to this share of its size, and then scrolls

# An image or a frame takes its theme from the element that holds it. JupyterLab sets that itself,
# but its HTML export has only this attribute.
THEME = (
    "<style>[data-jp-theme-light=true] .microbp { color-scheme: light }"
    " [data-jp-theme-light=false] .microbp { color-scheme: dark }</style>"
)
# Where the frame has been dropped, or could not run, the still picture stands in for it.
FRAME_OR_STILL = (
    "<style>.microbp > iframe + div { display: none } @media (scripting: none) {"
    " .microbp > iframe { display: none } .microbp > iframe + div { display: block } }</style>"
)


def picture(paint: Callable[[Palette], str], light: Palette, dark: Palette, title: str) -> str:
    """HTML for the SVG that `paint` makes from a palette, in whichever suits the notebook."""

    def variables(palette: Palette) -> str:
        return ":root{" + ";".join(f"--{name}:{colour}" for name, colour in palette.items()) + "}"

    style = f"{variables(light)}@media(prefers-color-scheme:dark){{{variables(dark)}}}"
    body, end, _ = paint({name: f"var(--{name})" for name in light}).rpartition("</svg>")
    data = base64.b64encode(f"{body}<style>{style}</style>{end}".encode()).decode()
    least = SMALLEST * float(re.findall(r'<svg [^>]*?\bwidth="([\d.]+)', body)[0])
    return (
        f'<div style="overflow:auto"><img class="microbp" alt="{escape(title)}" '
        f'style="max-width:100%;min-width:{least:.0f}px" '
        f'src="data:image/svg+xml;base64,{data}"></div>{THEME}'
    )


def player(page: str, still: str) -> str:
    """HTML for a page in a frame of its own, so that pages share no styles, ids or keys.

    `still` is the `picture` to show where the page cannot run.
    """
    return (
        f'<div class="microbp"><iframe srcdoc="{escape(page)}" '
        'title="Backpropagation, step by step" sandbox="allow-scripts allow-modals" '
        'allowfullscreen style="width:100%;height:680px;box-sizing:border-box;'
        'border:1px solid #8884;border-radius:8px"></iframe>'
        f"<div>{still}<p><em>A still picture. Run this cell to step through it.</em></p></div>"
        f"</div>{FRAME_OR_STILL}"
    )
