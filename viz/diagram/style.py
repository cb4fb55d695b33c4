"""How pictures look: the colours of both themes, the type, and the scale of edges' widths."""

import math
import unicodedata
from collections.abc import Iterable

FONT = "Helvetica, Arial, 'Liberation Sans', sans-serif"
SCRIPT = 0.74  # the size of a subscript, against its base

ROLES = ["input", "leaf", "weight", "operation", "loss"]

# The hues are Okabe and Ito's, which colour-blind readers can tell apart. Signs get the two
# strongest, blue and vermilion; roles get tints of others, and each card also says its role.
_COLOURS = {
    "paper": ("#ffffff", "#12161d"),
    "card": ("#ffffff", "#1b212b"),
    "ink": ("#18202c", "#edf1f7"),
    "muted": ("#566173", "#a9b4c4"),
    "faint": ("#d9dee6", "#333c4a"),
    "idle": ("#aab3c0", "#5d6879"),
    "positive": ("#0072b2", "#56b4e9"),
    "negative": ("#d55e00", "#f58a3c"),
    "mixed": ("#76808f", "#8d98a9"),
    "size": ("#3f6f9f", "#7fb0e0"),
    "carried": ("#b8548c", "#dd8fba"),
    "glow": ("#ffe58a", "#6f5e1c"),
    "input": ("#d3f1e6", "#14463a"),
    "input-rim": ("#009e73", "#35c79d"),
    "weight": ("#fbf3bd", "#4b4315"),
    "weight-rim": ("#b39b00", "#d9c93c"),
    "operation": ("#e9edf3", "#2c3543"),
    "operation-rim": ("#7d8898", "#7d8aa0"),
    "loss": ("#f6dbea", "#532a43"),
    "loss-rim": ("#b8548c", "#dd8fba"),
}
_COLOURS |= {"leaf": _COLOURS["input"], "leaf-rim": _COLOURS["input-rim"]}
THEMES = {
    theme: {name: pair[i] for name, pair in _COLOURS.items()}
    for i, theme in enumerate(["light", "dark"])
}

# Widths in DejaVu Sans, the widest font that is likely to be used, and often Linux's only one.
_EMS = {
    **dict.fromkeys("ijlIJ.,' ·′", 0.32),
    **dict.fromkeys("frt:;|/\\-!()[]²³₁₂", 0.41),
    **dict.fromkeys('csz∂_*?"', 0.54),
    **dict.fromkeys("w#&+<=>^~−×→←∞", 0.84),
    **dict.fromkeys("mMW@%…⋯—½", 1.0),
}
_BOLD = 1.13


def text_width(text: str, size: float, bold: bool = False) -> float:
    """A slight overestimate. The reader's font is unknown, so nothing exact is to be had."""
    return size * (_BOLD if bold else 1) * sum(_EMS.get(c) or _ems(c) for c in text)


def _ems(c: str) -> float:
    if unicodedata.east_asian_width(c) in "WF":
        return 1.1
    return 0.78 if c.isupper() else 0.64


class Scale:
    """Widths for signed sizes. It is logarithmic, since gradients shrink by factors."""

    THIN, DECADES = 1.1, 4

    def __init__(self, flows: Iterable[float | None], thick: float = 6.5) -> None:
        sizes = [abs(flow) for flow in flows if flow and math.isfinite(flow)]
        self.thick, self.top = thick, max(sizes, default=1.0)
        spread = math.log10(self.top) - math.log10(min(sizes, default=1.0))
        self.decades = min(max(spread, 1), self.DECADES)

    def width(self, flow: float | None) -> float:
        if not flow:
            return self.THIN
        if not math.isfinite(flow):
            return self.thick / 2
        share = max(0.0, 1 + (math.log10(abs(flow)) - math.log10(self.top)) / self.decades)
        return self.THIN + (self.thick - self.THIN) * share**1.5

    def samples(self) -> list[float]:
        """Sizes for the legend: the smallest that has a width of its own, and the largest."""
        return [self.top * 10**-self.decades, self.top]
