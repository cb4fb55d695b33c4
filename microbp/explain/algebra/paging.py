"""Lines as frames that each fit a slide."""

from collections.abc import Collection, Sequence

from microbp import ops
from microbp.explain.formulas import Line, note
from microbp.explain.frames import Frame, Phase
from microbp.graph import Node
from microbp.ops import Op

MAX_LINES = 7  # in a frame, besides a remark or two


def paged(
    phase: Phase,
    title: str,
    lines: Sequence[Line],
    nodes: Sequence[Node] = (),
    used: Collection[Op | None] = (),
    closing: Sequence[Line] = (),
) -> list[Frame]:
    """Frames of equal length, and `closing` after the last. `used` are the ops behind the lines."""
    count = max(1, -(-len(lines) // MAX_LINES))
    parts = [
        list(lines[len(lines) * k // count : len(lines) * (k + 1) // count]) for k in range(count)
    ]
    parts[-1] += closing
    return [
        Frame(phase, title, part + _legend(part, used), nodes, runs_on=k > 0)
        for k, part in enumerate(parts)
    ]


def _legend(lines: Sequence[Line], used: Collection[Op | None]) -> list[Line]:
    if not any(x.kind == "[]" for line in lines if line.formula for x in line.formula.walk()):
        return []
    ties = "; a tie splits evenly" if ops.maximum in used or ops.minimum in used else ""
    return [note(f"[test] is 1 where the test holds, and 0 elsewhere{ties}.")]
