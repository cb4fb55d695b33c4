"""`steps`: the backward pass in any view. In the `nodes` view, a step is one operation's turn."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from itertools import groupby
from typing import Any

from microbp.explain import export
from microbp.explain.export import Grid, Section
from microbp.explain.formulas import Line
from microbp.explain.frames import Chain, Frame, Lazy, Phase
from microbp.explain.lesson import Lesson
from microbp.explain.nodes import forward_frame, node_frame, problem, step_of, step_title
from microbp.explain.rival import with_rival
from microbp.explain.views import VIEWS
from microbp.explain.writing import Writer
from microbp.graph import Flow, Graph, Node, Pass, Weights, as_given, descend, snapshot
from microbp.support.arguments import one_of
from microbp.support.collector import collector_paused
from microbp.value import Value


def _frame(write: Writer, node: Node, every: bool, focus: Node | None) -> Frame:
    return with_rival([node_frame(write, node, every, focus)], write, None, "nodes")[0]


class Step:
    """One operation's turn. `grad` is what reached it: 0 if, behind a closed gate, nothing did."""

    def __init__(self, write: Writer, given: Callable[[Node], Any], index: int) -> None:
        self._write, self._given = write, given
        self.index, self.operation = index, write.graph.operations[index]
        self.name, self.title = write.words.name(self.operation), step_title(write, index)
        self.reached = self.operation.grad is not None
        self.grad = self.operation.grad or 0.0
        self.focus: Node | None = None  # the input that it was looked up by

    @property
    def node(self) -> Any:
        return self._given(self.operation)

    @cached_property
    def flows(self) -> list[Flow]:
        flows = self._write.ledger.flows(self.index)
        return [flow._replace(input=self._given(flow.input)) for flow in flows]

    def lines(self, every: bool = False) -> list[Line]:
        """A step that is shown alone gives its own part of the forward pass too."""
        rule, *rest = _frame(self._write, self.operation, every, self.focus).lines
        return [rule._replace(formula=self._write.forward(self.operation)), *rest]

    def text(self, every: bool = False) -> str:
        return export.step_text(self.title, self.lines(every))

    def __repr__(self) -> str:
        return self.text()

    def _repr_markdown_(self) -> str:
        return export.markdown([Section(5, self.title, self.lines())])


class Steps(Lesson):
    """One `Step` for each operation, in backward order."""

    def __init__(
        self,
        passes: Sequence[Pass],
        notation: str,
        digits: int,
        given: Callable[[Node], Any] = lambda node: node,
    ) -> None:
        super().__init__(passes, notation, digits, "nodes")
        self._given = given

    @cached_property
    def _items(self) -> Chain[Any]:
        parts = []
        for write in self.writers:  # later passes were made from no Values
            given = self._given if write is self.writer else lambda node: node
            parts.append(Lazy(partial(Step, write, given), range(len(write.graph.operations))))
        return Chain(*parts)

    def __getitem__(self, key: Any) -> Any:
        """A leaf has no step of its own, so it gives the step that completes its gradient."""
        found = super().__getitem__(key)
        if isinstance(key, (str, Value, Node)):
            found.focus = self.graph.find(key, self.notation)
        return found

    def position(self, node: Node) -> int:
        return step_of(self.graph, node)

    def numbered(self, number: int, every: bool) -> range:
        """Before the steps of a pass come its problem, and a frame forward for each operation."""
        count = len(self._items.parts[number])
        start = self.frames(every).starts[number] + 1 + count
        return range(start, start + count)

    def item_frame(self, index: int, every: bool) -> int:
        number, step = self._items.locate(index)
        return self.numbered(number, every)[step]

    def frame_of(
        self, node: Node, number: int = 0, every: bool = False, phase: Phase = "backward"
    ) -> int:
        step, backward = step_of(self.passes[number].graph, node), self.numbered(number, every)
        return backward.start - 1 - step if phase == "forward" else backward[step]

    def focused(self, index: int, focus: Node, every: bool) -> Frame:
        number = self.frames(every).locate(index)[0]
        if index not in (backward := self.numbered(number, every)):
            return self.frames(every)[index]
        write = self.writers[number]
        return _frame(write, write.graph.operations[index - backward.start], every, focus)

    def _shown(self, every: bool) -> Iterator[tuple[int, Frame]]:
        """Some of the steps come with their own part of the problem and of the forward pass."""
        if self._slice is None:
            yield from super()._shown(every)
            return
        for number, group in groupby(self._slice, lambda index: self._items.locate(index)[0]):
            write, indices = self.writers[number], list(group)
            nodes = sorted((self._items[i].operation for i in indices), key=lambda x: x.order)
            leaves = {x for node in nodes for x in node.inputs if x.op is None}
            yield number, problem(write, None, leaves)
            yield from ((number, forward_frame(write, node)) for node in nodes)
            for i in indices:
                index = self.item_frame(i, every)
                if self._focus and i == self._slice[-1]:
                    yield number, self.focused(index, self._focus, every)
                else:
                    yield number, self.frames(every)[index]

    def _solution(self, lr: float | None, every: bool) -> tuple[list[Section], Grid | None]:
        """One pass ends with its table."""
        sections, _ = super()._solution(lr, every)
        if len(self.passes) > 1:
            return sections, None
        return [*sections, Section(2, "Summary", [])], self.table(lr, self.digits, every).grid


def lesson_of(passes: Sequence[Pass], notation: str, digits: int, view: str) -> Lesson:
    """A view of passes that are at hand. It raises a ValueError if the view does not suit them."""
    shown = (
        Steps(passes, notation, digits)
        if view == "nodes"
        else Lesson(passes, notation, digits, view)
    )
    shown.frames()
    return shown


def passes_of(
    graphs: Sequence[Graph], lr: float | None, momentum: float = 0.0, updates: int | None = None
) -> list[Pass]:
    """Without `lr` there is one pass, and no update."""
    if lr is not None:
        return descend(graphs, lr, momentum, updates)
    if momentum or updates is not None or len(graphs) > 1:
        raise ValueError("updates need a step size: give lr, or --lr")
    return [Pass(graphs[0], None)]


@collector_paused()
def steps(
    output: Value | Graph | Sequence[Value | Graph],
    notation: str = "lecture",
    digits: int = 4,
    weights: Weights = None,
    view: str = "nodes",
    *,
    lr: float | None = None,
    momentum: float = 0.0,
    updates: int | None = None,
    pattern: bool = False,
) -> Lesson:
    """The backward pass from `output`, step by step. It changes no `.grad` and no `.data`.

    Given `lr`, it goes on through one update or several, as `SGD` makes them. With `pattern`,
    `output` is a list of the samples' losses, which get an update each in turn.
    """
    view = one_of("view", view, VIEWS)
    if pattern and (not isinstance(output, (list, tuple)) or not output):
        raise TypeError("pattern mode takes a list with one loss for each sample")
    outputs: Any = output if pattern else [output]
    if isinstance(weights, Iterator):
        weights = list(weights)
    passes = passes_of([snapshot(x, weights, notation) for x in outputs], lr, momentum, updates)
    if view == "nodes":
        return Steps(passes, notation, digits, as_given(outputs[0]))
    return lesson_of(passes, notation, digits, view)
