"""`CodeLevel`: the frames and the figure of one outline, and the way into each of its cards."""

from __future__ import annotations

import heapq
from collections.abc import Iterator
from functools import cached_property

from microbp.explain import Writer, code_steps
from microbp.graph import Outline, Update
from viz.diagram.code_view import CodeView
from viz.diagram.figure import Figure
from viz.diagram.layout import arrange


class CodeLevel:
    def __init__(
        self, write: Writer, outline: Outline, update: Update | None, direction: str | None
    ) -> None:
        self._write, self._outline, self._direction = write, outline, direction
        self._view = CodeView(outline, write.notation.name, write.digits)
        self._steps = code_steps(write, outline, update)
        self.frames = [step.frame for step in self._steps]
        self.title = outline.title or "the whole pass"

    @classmethod
    def of(
        cls, write: Writer, update: Update | None = None, direction: str | None = None
    ) -> CodeLevel:
        return cls(write, write.graph.outline, update, direction)

    @cached_property
    def figure(self) -> Figure:
        arrange(figure := self._view.figure(self._direction))
        return figure

    def lit(self, i: int) -> tuple[list[int], list[int]]:
        """The keys of frame i's cards, and of the links along which those send gradient."""
        nodes, view = set(self.frames[i].nodes), self._view
        cards = [key for key, part in enumerate(view.parts) if not nodes.isdisjoint(part.nodes)]
        links = [key for key, t in enumerate(view.transfers) if view.key[t.target] in cards]
        return cards, links if self._steps[i].part else []

    def frame_of(self, card: int) -> int | None:
        """None for a card that only feeds this level."""
        part, steps = self._view.parts[card], list(enumerate(self._steps))
        if part.kind == "leaves":
            return next((i for i, step in steps if part.nodes[0] in step.frame.nodes), None)
        return next((i for i, step in steps if step.part is part), None)

    def can_open(self, i: int) -> bool:
        return (part := self._steps[i].part) is not None and part.kind != "node"

    def inside(self, i: int) -> CodeLevel | None:
        if (part := self._steps[i].part) is None or not self.can_open(i):
            return None
        return CodeLevel(self._write, self._outline.inside(part), None, self._direction)

    def by_interest(self) -> Iterator[tuple[tuple[int, ...], CodeLevel]]:
        """Every level with the frames that lead to it, each after its parent.

        First come the insides of the top cards. Then each is followed down to single nodes through
        its last repeat, since the other repeats are much the same, and then the search widens.
        """
        yield (), self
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
