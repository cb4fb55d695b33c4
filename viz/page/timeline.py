"""At which step of a deck each number of a pass is found, and what a picture shows from then on."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from microbp.explain import Frame
from microbp.graph import Node, Pass
from viz.diagram.figure import Figure

NEVER = 10**9
PENDING = "?"


class Timeline:
    """It is read from the frames' phases and nodes. The first frame is step `start`."""

    def __init__(self, this: Pass, frames: Sequence[Frame], start: int) -> None:
        self.graph, self.update, self.start = this.graph, this.update, start
        self._first: dict[tuple[str, Node], int] = {}
        self._last: dict[str, int] = {}
        for step, frame in enumerate(frames, start):
            for node in frame.nodes:
                self._first.setdefault((frame.phase, node), step)
                if frame.phase != "update" or node.op is None:
                    self._last[frame.phase] = step
        self.finished = self._last.get("backward", start)
        # From here on, the picture shows the forward pass with the new weights.
        known = self.update and self.update.values is not None and self.graph.operations
        self.renewed = self._first.get(("update", self.graph.output), NEVER) if known else NEVER

    def step(self, phase: str, node: Node) -> int:
        """The first step of that phase for the node. If it has none, the phase's last."""
        return self._first.get((phase, node), self._last.get(phase, self.start))

    def made(self, node: Node) -> int:
        return self.start if node.op is None else self.step("forward", node)

    def weighed(self, weight: Node) -> int:
        """Where a view that goes by weights finds this one's gradient, or else its move."""
        found = ("backward", weight) in self._first or not self.update
        return self.step("backward" if found else "update", weight)


class Change(NamedTuple):
    """From this step on, a cell of a picture holds this text, after this key if it has one."""

    step: int
    text: str
    key: str = ""


class Cell(NamedTuple):
    group: str  # such as "card 3"
    part: str
    changes: list[Change]


@dataclass
class Scenery:
    """A laid-out figure, with all that the player needs in order to step it."""

    figure: Figure
    lit: Callable[[Frame], dict[str, list[int]]] = lambda frame: {}  # keys of "cards" and "links"
    card_of: Callable[[Node], int | None] | None = None
    cells: list[Cell] = field(default_factory=list)
    flows: list[tuple[int, int]] = field(default_factory=list)  # when each link is coloured
    leaves: dict[int, Any] = field(default_factory=dict)
    notes: Sequence[str] = ()
    finished: int = 0
    is_map: bool = False  # it holds names and no numbers
