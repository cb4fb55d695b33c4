"""What every view of a pass is made of. The exports, the stepper and the page only show frames."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import Any, Literal, NamedTuple, TypeVar, overload

from microbp.explain.formulas import Line
from microbp.explain.writing import Writer
from microbp.graph import Node, Update

T = TypeVar("T")

Phase = Literal["problem", "forward", "backward", "update"]
PHASES: dict[Phase, str] = {
    "problem": "The problem",
    "forward": "Forward pass",
    "backward": "Backward pass",
    "update": "Update",
}


class Frame(NamedTuple):
    """What goes on the board at once: one screen of the stepper, or one slide."""

    phase: Phase
    title: str
    lines: Sequence[Line]
    # A picture lights these, and from here on shows what this phase finds for them.
    nodes: Sequence[Node] = ()
    inside: Callable[[], Sequence[Frame]] | None = None  # the finer steps that this one is made of
    runs_on: bool = False  # its lines need no title, so a document sets them under the phase's


# A view is given the pass, its update if there is one, and whether to leave nothing out.
# Where it does not suit the graph, it raises a ValueError that says why.
View = Callable[[Writer, Update | None, bool], Sequence[Frame]]


class Lazy(Sequence[T]):
    """`make(item)` for each of the items, made only when it is asked for."""

    def __init__(self, make: Callable[[Any], T], items: Sequence[Any]) -> None:
        self._make, self._items = make, items

    def __len__(self) -> int:
        return len(self._items)

    @overload
    def __getitem__(self, index: int) -> T: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[T]: ...
    def __getitem__(self, index: int | slice) -> T | Sequence[T]:
        if isinstance(index, slice):
            return Lazy(self._make, self._items[index])
        return self._make(self._items[index])


class Chain(Lazy[T]):
    """Several sequences end to end, as lazy as they are."""

    def __init__(self, *parts: Sequence[T]) -> None:
        self.parts, self.starts = parts, [0, *accumulate(map(len, parts))]
        super().__init__(self._item, range(self.starts[-1]))

    def locate(self, index: int) -> tuple[int, int]:
        """Which part an item is in, and where in it."""
        part = bisect_right(self.starts, index) - 1
        return part, index - self.starts[part]

    def _item(self, index: int) -> T:
        part, place = self.locate(index)
        return self.parts[part][place]
