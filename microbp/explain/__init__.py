"""A frozen pass in words and formulas: the steps, the paths, and the table for homework."""

from microbp.explain.export import FORMATS, indent
from microbp.explain.formulas import Form, Formula, Line, Number, Word, equation, note
from microbp.explain.paths import Path, Paths
from microbp.explain.steps import Steps
from microbp.explain.templates import Application

# fmt: off
__all__ = [
    "FORMATS", "Application", "Form", "Formula", "Line", "Number", "Path", "Paths", "Steps", "Word",
    "equation", "indent", "note",
]
# fmt: on
