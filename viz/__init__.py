"""Pictures of microbp's graphs: diagrams, the walkthrough page, the terminal stepper and plots."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from viz.diagram.draw import draw
    from viz.page import walkthrough
    from viz.plots import decision_regions, error_curve, gradient_sizes, surfaces, training

# Each loads on first use, with the libraries that it needs.
_HOMES = {
    "draw": "diagram.draw",
    "walkthrough": "page",
    **dict.fromkeys(
        ["decision_regions", "error_curve", "gradient_sizes", "surfaces", "training"], "plots"
    ),
}
__all__ = [
    "decision_regions",
    "draw",
    "error_curve",
    "gradient_sizes",
    "surfaces",
    "training",
    "walkthrough",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'viz' has no attribute {name!r}")
    return getattr(import_module(f"viz.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
