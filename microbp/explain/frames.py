"""What every view of a pass is made of. The exports, the stepper and the page only show frames."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

from microbp.explain.formulas import Line
from microbp.explain.writing import Writer
from microbp.graph import Node, Update

Phase = Literal["problem", "forward", "backward", "update"]


class Frame(NamedTuple):
    """What goes on the board at once: one screen of the stepper, or one slide."""

    phase: Phase
    title: str
    lines: Sequence[Line]
    # A picture lights these, and from here on shows what this phase finds for them.
    nodes: Sequence[Node] = ()
    inside: Callable[[], Sequence[Frame]] | None = None  # the finer steps that this one is made of


# A view is given the pass, its update if there is one, and whether to leave nothing out.
# Where it does not suit the graph, it raises a ValueError that says why.
View = Callable[[Writer, Update | None, bool], Sequence[Frame]]
