"""`CodeLevel`: the frames and the figure of one outline, and the way into each of its cards."""

from __future__ import annotations

import heapq
from collections.abc import Iterator, Sequence
from functools import cached_property

from microbp.explain import VIEWS, Frame, Writer
from microbp.graph import Outline, Update
from viz.diagram.code_view import CodeView
from viz.diagram.figure import Figure
from viz.diagram.layout import arrange


class CodeLevel:
    def __init__(
        self, write: Writer, outline: Outline, frames: Sequence[Frame], direction: str | None
    ) -> None:
        self._write, self._outline, self._direction = write, outline, direction
        self._view = CodeView(outline, write.notation.name, write.digits)
        self.frames, self.title = frames, outline.title or "the whole pass"
        # Each frame's part. Only the whole pass has frames before and after those.
        self._parts = dict(enumerate(reversed(outline.steps), 0 if outline.around else 1))

    @classmethod
    def of(
        cls, write: Writer, update: Update | None = None, direction: str | None = None
    ) -> CodeLevel:
        return cls(write, write.graph.outline, VIEWS["code"](write, update, False), direction)

    @cached_property
    def figure(self) -> Figure:
        arrange(figure := self._view.figure(self._direction))
        return figure

    def lit(self, i: int) -> tuple[list[int], list[int]]:
        """The keys of frame i's cards, and of the links along which those send gradient."""
        nodes, view = set(self.frames[i].nodes), self._view
        cards = [key for key, part in enumerate(view.parts) if not nodes.isdisjoint(part.nodes)]
        links = [key for key, t in enumerate(view.transfers) if view.key[t.target] in cards]
        return cards, links if i in self._parts else []

    def frame_of(self, card: int) -> int | None:
        """None for a card that only feeds this level."""
        part = self._view.parts[card]
        if part.kind == "leaves" and not self._outline.around:
            return len(self._parts) + 1
        return next((i for i, each in self._parts.items() if each is part), None)

    def can_open(self, i: int) -> bool:
        return i in self._parts and self._parts[i].kind != "node"

    def inside(self, i: int) -> CodeLevel | None:
        if not self.can_open(i) or (frames := self.frames[i].inside) is None:
            return None
        outline = self._outline.inside(self._parts[i])
        return CodeLevel(self._write, outline, frames(), self._direction)

    def by_interest(self) -> Iterator[tuple[tuple[int, ...], CodeLevel]]:
        """Every level with the frames that lead to it, each after its parent.

        First come the insides of the top cards. Then each is followed down to single nodes through
        its last repeat, since the other repeats are much the same, and then the search widens.
        """
        yield (), self
        todo: list[tuple[int, int, tuple[int, ...], CodeLevel]]
        todo = [(0, 0, (i,), self) for i in range(len(self.frames)) if self.can_open(i)]
        while todo:
            detours, depth, path, parent = heapq.heappop(todo)
            level = parent.inside(path[-1])
            assert level is not None
            yield path, level
            ways = [i for i in range(len(level.frames)) if level.can_open(i)]
            alike = level._outline.side_by_side or level._outline.parts[0].kind == "group"
            for rank, i in enumerate(ways):
                detour = rank if alike else 0
                heapq.heappush(todo, (detours + detour, depth + 1, (*path, i), level))
