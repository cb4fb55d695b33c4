"""A frozen pass in words and formulas: its views, the paths, and the table for homework."""

from microbp.explain.export import FORMATS, indent
from microbp.explain.formulas import Form, Formula, Line, Number, Quantity, Word, equation, note
from microbp.explain.frames import PHASES, Frame
from microbp.explain.lesson import Lesson
from microbp.explain.nodes import node_frame
from microbp.explain.paths import Path, Paths
from microbp.explain.plain_text import text_rows
from microbp.explain.rival import with_rival
from microbp.explain.steps import Steps, lesson_of, passes_of
from microbp.explain.stops import STOPS, first_stop
from microbp.explain.templates import Application
from microbp.explain.views import VIEWS
from microbp.explain.writing import Writer

# fmt: off
__all__ = [
    "FORMATS", "PHASES", "STOPS", "VIEWS", "Application", "Form", "Formula", "Frame", "Lesson",
    "Line", "Number", "Path", "Paths", "Quantity", "Steps", "Word", "Writer", "equation",
    "first_stop", "indent", "lesson_of", "node_frame", "note", "passes_of", "text_rows",
    "with_rival",
]
# fmt: on
