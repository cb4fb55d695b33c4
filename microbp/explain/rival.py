"""Sets a rival pass beside the right one, in the frames of any view."""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from microbp.explain.formulas import Line, note
from microbp.explain.frames import Frame
from microbp.explain.writing import Writer
from microbp.graph import Node, Update
from microbp.graph.contrast import Contrast, digits_apart
from microbp.support.text import figure

MOST = 8  # lines of the rival's in one frame
_DATA = ("input", "target")
_BY_NEURON = ("neurons", "matrices")  # these views find each δ, and each weight's gradient


def with_rival(
    frames: Sequence[Frame], write: Writer, update: Update | None, view: str
) -> Sequence[Frame]:
    """The frames with the rival's numbers in them, and one that sums up before the update."""
    if write.graph.rival is None or view == "symbols":  # a derivation has no numbers to compare
        return frames
    lines = RivalLines(write, update, view in _BY_NEURON)
    return _Beside(frames, lines, Frame("backward", lines.title, lines.summary()))


class RivalLines:
    def __init__(self, write: Writer, update: Update | None, by_neuron: bool = False) -> None:
        self.write, self.graph, self.update, self.by_neuron = write, write.graph, update, by_neuron
        self.contrast = Contrast(write.graph, write.notation.name, write.digits)
        self.grads = self.contrast.rival.grads
        self.title = f"Beside {self.contrast.subject}"
        self.whose = "Yours" if self.contrast.is_yours else "With the slip"

    def beside(self, frame: Frame) -> Frame:
        if (inside := frame.inside) is not None:
            frame = frame._replace(inside=lambda: _Beside(inside(), self, None))
        if frame.phase == "update" and self.update:
            moved = [
                w for w in frame.nodes if w in self.update.weights and w in self.contrast.wrong
            ]
            return frame._replace(lines=[*frame.lines, *self._few(moved, self._moves)])
        if frame.phase != "backward":
            return frame
        found = [node for node in dict.fromkeys(self._found_in(frame)) if node in self.grads]
        wrong = [node for node in found if node in self.contrast.wrong]
        wrong.sort(key=lambda node: node is not self.contrast.first)
        lines = self._few(wrong, self._differs)
        if agreeing := [node for node in found if node not in self.contrast.wrong]:
            same = self.write.words.names(agreeing)
            lines.append(Line("agrees", None, f"{self.whose}: the same at {same}."))
        return frame._replace(lines=[*frame.lines, *lines])

    def _found_in(self, frame: Frame) -> Iterator[Node]:
        """The nodes whose gradients are complete after this frame, and were not before it."""
        graph, own = self.graph, set(frame.nodes)
        if self.by_neuron:
            for node in frame.nodes:
                unit = graph.neuron_of.get(node)
                if node.op is None or (unit and node is unit.s) or node is self.contrast.first:
                    yield node
            return
        if graph.output in own and graph.output in self.contrast.wrong:
            yield graph.output
        for node in frame.nodes:
            for x in node.inputs:
                shown = x is self.contrast.first or (x not in own and graph.role(x) not in _DATA)
                if shown and graph.consumers(x)[0] in own:
                    yield x

    def _differs(self, node: Node) -> Line:
        name, sign = self.write.words.gradient(node), 1.0
        unit = self.graph.neuron_of.get(node)
        # In a batch the views give each sample's own δ, which is not the node's gradient.
        if self.by_neuron and unit and node is unit.s and self.graph.samples == 1:
            name, sign = str(self.write.of_unit("δ", unit)), self.write.notation.sign
        numbers = _not(sign * self.grads[node], sign * (node.grad or 0.0), self.write.digits)
        here = " The two passes part here." if node is self.contrast.first else ""
        return Line("rival", None, f"{self.whose}: {name} = {numbers}.{here}", node)

    def _moves(self, weight: Node) -> Line:
        """Where an update by the rival's gradient leads."""
        assert self.update is not None
        name, digits = self.write.words.name(weight), self.write.digits
        right, theirs = self.update.move(weight), self.update.move(weight, self.grads[weight])
        moves = _not(theirs, right, digits)
        ends = _not(weight.value + theirs, self.update.weights[weight], digits)
        return Line("rival", None, f"{self.whose}: Δ{name} = {moves}; so {name} ← {ends}.", weight)

    def _few(self, nodes: list[Node], line: Callable[[Node], Line]) -> list[Line]:
        more = len(nodes) - MOST
        return [*map(line, nodes[:MOST]), *([note(f"⋯ and {more:,} more.")] if more > 0 else [])]

    def summary(self) -> list[Line]:
        parting, *rest = self.contrast.sentences()
        lines = [
            Line("rival" if self.contrast.first else "agrees", None, parting),
            *map(note, rest),
        ]
        sources = self.contrast.rival.sources
        return lines + [Line("source", None, f"{what} {line}") for what, line in sources]


def _not(theirs: float, right: float, digits: int) -> str:
    """0.4, not 0.1."""
    digits = digits_apart(theirs, right, digits)
    return f"{figure(theirs, digits)}, not {figure(right, digits)}"


class _Beside(Sequence[Frame]):
    """It writes a frame only when that is asked for, as the views of long passes do."""

    def __init__(self, frames: Sequence[Frame], lines: RivalLines, summary: Frame | None) -> None:
        self.frames, self.lines, self.summary = frames, lines, summary
        self.at = len(frames)  # where the summary stands
        if summary and lines.update:
            self.at = bisect_left(frames, True, key=lambda frame: frame.phase == "update")

    def __len__(self) -> int:
        return len(self.frames) + (self.summary is not None)

    def __getitem__(self, key: Any) -> Any:
        index = range(len(self))[key]
        if isinstance(index, range):
            return [self[i] for i in index]
        if index == self.at:
            return self.summary
        return self.lines.beside(self.frames[index - (index > self.at)])
