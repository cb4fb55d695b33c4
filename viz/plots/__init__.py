"""Plots of training: a whole run, the error curve, decision regions, surfaces and gradients.

Each returns a `Plot`: a matplotlib figure that shows in a notebook and has `.save(path)`.
"""

from viz.plots.curves import error_curve, gradient_sizes
from viz.plots.outputs import decision_regions, surfaces
from viz.plots.overview import training
from viz.plots.plot import FORMATS, Plot

__all__ = [
    "FORMATS",
    "Plot",
    "decision_regions",
    "error_curve",
    "gradient_sizes",
    "surfaces",
    "training",
]
