"""One view of a pass, or of successive passes, to index, print and save."""

from __future__ import annotations

import os
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from contextlib import suppress
from copy import copy
from functools import cached_property
from typing import Any, Self

from microbp.explain import export
from microbp.explain.export import Grid, Section
from microbp.explain.formulas import Line, note
from microbp.explain.frames import PHASES, Chain, Frame, Lazy, Phase
from microbp.explain.table import HomeworkTable
from microbp.explain.views import VIEWS
from microbp.explain.writing import Writer
from microbp.graph import Node, Pass, descend
from microbp.support.arguments import digit_count, one_of
from microbp.value import Value

MAX_ECHOED = 200  # steps that a prompt or a notebook shows unasked
MAX_EXPORTED = 5000  # steps in one document

Key = int | str | Value | Node | slice


class Lesson(Sequence[Any]):
    """The frames of a view. Index them by position, name or node, or slice them."""

    def __init__(self, passes: Sequence[Pass], notation: str, digits: int, view: str) -> None:
        self.passes, self.view, self.digits = (
            passes,
            one_of("view", view, VIEWS),
            digit_count(digits),
        )
        self.writers = [Writer(graph, notation, digits) for graph, _ in passes]
        self.writer, self.graph, self.notation = self.writers[0], passes[0].graph, notation
        self._frames: dict[bool, Chain[Frame]] = {}
        self._slice: range | None = None
        self._focus: Node | None = None

    def frames(self, every: bool = False) -> Chain[Frame]:
        """The frames of the whole lesson, with a part for each pass."""
        if every not in self._frames:
            count = 1 if self.view == "symbols" else None  # a derivation is the same in every pass
            pairs = zip(self.writers[:count], self.passes, strict=False)
            parts = [VIEWS[self.view](write, update, every) for write, (_, update) in pairs]
            self._frames[every] = Chain(*parts)
        return self._frames[every]

    # Its items

    @cached_property
    def _items(self) -> Chain[Any]:
        return self.frames()

    @property
    def _indices(self) -> range:
        return range(len(self._items)) if self._slice is None else self._slice

    def __len__(self) -> int:
        return len(self._indices)

    def __iter__(self) -> Iterator[Any]:
        return map(self._items.__getitem__, self._indices)

    def __getitem__(self, key: Key) -> Any:
        if isinstance(key, slice):
            part = copy(self)
            part._slice = self._indices[key]
            return part
        if isinstance(key, (str, Value, Node)):
            return self._items[self.position(self.graph.find(key, self.notation))]
        if not -len(self) <= key < len(self):
            raise IndexError(f"there are {len(self):,} steps, which count from 0; not {key}")
        return self._items[self._indices[key]]

    def position(self, node: Node) -> int:
        """Which item of the first pass is about the node."""
        return self.frame_of(node)

    def about(self, name: str) -> Self:
        """Only the item that is about this node."""
        node = self.graph.find(name, self.notation)
        part = self.up_to(self.position(node), node)
        part._slice = part._indices[-1:]
        return part

    def up_to(self, index: int, focus: Node) -> Self:
        """The items as far as this one, which will not leave out the node `focus`."""
        part = copy(self)
        part._slice, part._focus = range(index + 1), focus
        return part

    # Finding a frame. Each index is one into `frames(every)`.

    def numbered(self, number: int, every: bool) -> range:
        """The frames that a step's number can mean, while that pass is on show."""
        return range(len(self.frames(every)))

    def item_frame(self, index: int, every: bool) -> int:
        """Which frame shows an item."""
        return index

    def items_before(self, index: int, every: bool) -> int:
        """How many items are shown before this frame."""
        return bisect_left(range(len(self._items)), index, key=lambda i: self.item_frame(i, every))

    def focused(self, index: int, focus: Node, every: bool) -> Frame:
        """A frame that does not leave out this node, if the view can help it."""
        return self.frames(every)[index]

    def frame_of(
        self, node: Node, number: int = 0, every: bool = False, phase: Phase = "backward"
    ) -> int:
        """The frame of one pass that is most about the node, in that phase if there is one."""
        frames = self.frames(every)
        about = [
            (frame.phase != phase, len(frame.nodes), i)
            for i, frame in enumerate(frames.parts[number])
            if node in frame.nodes or any(line.node is node for line in frame.lines)
        ]
        if not about:
            name = self.writers[number].name(node)
            raise ValueError(f"no step of the {self.view} view is about {name}: try the nodes view")
        return frames.starts[number] + min(about)[-1]

    def _phase(self, number: int, phase: Phase, every: bool) -> range:
        """A pass's phases come in order, so a long one is searched by halves."""
        frames, rank = self.frames(every), list(PHASES).index
        start, stop = (
            search(frames.parts[number], rank(phase), key=lambda frame: rank(frame.phase))
            for search in (bisect_left, bisect_right)
        )
        return range(frames.starts[number] + start, frames.starts[number] + stop)

    def phase_around(self, index: int, every: bool) -> range:
        frames = self.frames(every)
        found = self._phase(frames.locate(index)[0], frames[index].phase, every)
        return found if index in found else range(index, index + 1)

    def frame_like(self, other: Frame, number: int, every: bool) -> int:
        """The frame that is nearest to one of another view: the same node, or the same phase."""
        frames = self.frames(every)
        if number >= len(frames.parts):
            number, other = 0, other._replace(nodes=())
        for node in other.nodes[:1] if other.phase == "update" else other.nodes[-1:]:
            with suppress(ValueError):
                index = self.frame_of(node, number, every, other.phase)
                if frames[index].phase == other.phase:
                    return index
        return min(self._phase(number, other.phase, every).start, frames.starts[number + 1] - 1)

    # Its text

    def _shown(self, every: bool) -> Iterator[tuple[int, Frame]]:
        """The frames that are printed, each with the number of its pass."""
        frames = self.frames(every)
        if self._slice is None:
            return ((frames.locate(i)[0], frame) for i, frame in enumerate(frames))
        indices: Sequence[int] = self._slice
        if len(short := self.frames()) != len(frames):  # leaving nothing out renumbers them
            indices = [self.frame_like(short[i], short.locate(i)[0], every) for i in indices]
        if self._focus and every:
            indices = [self.frame_of(self._focus, every=every)]
        return ((frames.locate(i)[0], frames[i]) for i in indices)

    def _sections(self, every: bool, level: int = 2) -> Iterator[Section]:
        """A heading for each pass and phase. Frames that run on share the section before them."""
        place, open_section = None, None
        for number, frame in self._shown(every):
            opened = []
            if len(self.frames().parts) > 1 and (place is None or number != place[0]):
                opened.append((level - 1, f"Pass {number + 1:,} of {len(self.passes):,}"))
            if place != (place := (number, frame.phase)):
                opened.append((level, PHASES[frame.phase]))
            if not frame.runs_on and frame.title != PHASES[frame.phase]:
                opened.append((level + 1, frame.title))
            for depth, title in opened:
                if open_section:
                    yield open_section
                lines: list[Line] = []
                open_section = Section(depth, title, lines)
            lines += frame.lines
        if open_section:
            yield open_section

    def text(self, every: bool = False) -> Iterator[str]:
        """Plain text, a paragraph at a time."""
        return (export.step_text(title, lines) for _, title, lines in self._sections(every))

    def __str__(self) -> str:
        return "\n\n".join(self.text())

    def _echoed(self) -> tuple[Self, list[Line]]:
        if len(self) <= MAX_ECHOED:
            return self, []
        return self[:3], [
            note(f"⋯ and {len(self) - 3:,} more steps: index or slice them, or print all.")
        ]

    def __repr__(self) -> str:
        shown, rest = self._echoed()
        return "\n\n".join([*shown.text(), *map(str, rest)])

    def _repr_markdown_(self) -> str:
        """With small headings, which stay out of a notebook's table of contents."""
        shown, rest = self._echoed()
        return "\n".join([export.markdown(shown._sections(False, level=4)), *map(str, rest)])

    # Its documents

    def _with_lr(self, lr: float | None) -> Self:
        if lr is None or (self.passes[0].update and lr == self.passes[0].update.lr):
            return self
        if len(self.passes) > 1:
            raise ValueError("successive updates depend on lr: give the new one to steps()")
        other = copy(self)
        other.passes, other._frames = descend(self.graph, lr), {}
        return other

    def tables(
        self, lr: float | None = None, digits: int = 4, every: bool = False
    ) -> Sequence[HomeworkTable]:
        """The table of each pass."""

        self.writer.needs_values()

        def table(one: Pass) -> HomeworkTable:
            return HomeworkTable(Writer(one.graph, self.notation, digits), one.update, every)

        return Lazy(table, self._with_lr(lr).passes)

    def table(self, lr: float | None = None, digits: int = 4, every: bool = False) -> HomeworkTable:
        """Each neuron's s, y, e, g′ and δ; each weight's gradient and, given `lr`, new value."""
        return self.tables(lr, digits, every)[0]

    def _solution(self, lr: float | None, every: bool) -> tuple[list[Section], Grid | None]:
        if len(self) > MAX_EXPORTED:
            raise ValueError(
                f"a document holds at most {MAX_EXPORTED:,} steps, and this has {len(self):,}: "
                "take one sample's loss, or some of the steps, as in steps(J)[:100] or --only 1-100"
            )
        title = Section(1, "Backpropagation, step by step", [])
        return [title, *self._with_lr(lr)._sections(every)], None

    def markdown(self, lr: float | None = None, every: bool = False) -> str:
        """A worked solution."""
        return export.markdown(*self._solution(lr, every))

    def latex(self, lr: float | None = None, every: bool = False) -> str:
        """The same, as a whole LaTeX document."""
        return export.latex(*self._solution(lr, every))

    def save(
        self, path: str | os.PathLike[str], lr: float | None = None, every: bool = False
    ) -> None:
        """Write the worked solution as .md, .tex or .txt."""
        export.save(path, *self._solution(lr, every))
