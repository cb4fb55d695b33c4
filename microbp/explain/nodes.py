"""The `nodes` view: each operation forwards, and then the chain rule at each, backwards.

A node that is used twice gets a part of its gradient from each use. Only when all have arrived may
it take its own step: that is why the order is topological.
"""

import heapq
import math
from bisect import bisect_left
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial

from microbp import ops
from microbp.explain.formulas import Form, Formula, Line, Number, Quantity, equation, negated, note
from microbp.explain.frames import PHASES, Chain, Frame, Lazy, Phase
from microbp.explain.templates import Application, tidy
from microbp.explain.textbook import CORNER, Textbook
from microbp.explain.updating import (
    SEE_ALL,
    batch_gradient,
    batch_rule,
    largest,
    move_lines,
    new_loss,
    reminders,
    settings,
)
from microbp.explain.writing import Writer
from microbp.graph import Flow, Graph, Node, Update
from microbp.support.text import listing

MAX_INPUTS, KEPT_INPUTS = 24, 8  # a step with more inputs than the first shows only its largest
MAX_GIVEN = 60  # leaves listed in the problem
MAX_WEIGHTS, WEIGHTS_A_FRAME = 24, 6  # in the update, and in a batch's mean
_SUMS = (ops.add, ops.plain_sum)


def step_of(graph: Graph, node: Node) -> int:
    """The node's step, from 0. A leaf has none, so it gives the one that completes its gradient."""
    if not graph.operations:
        raise ValueError("the output is a leaf, so there are no steps")
    node = node if node.op is not None else graph.consumers(node)[0]
    return bisect_left(graph.operations, -node.order, key=lambda x: -x.order)


def step_title(write: Writer, index: int) -> str:
    operations = write.graph.operations
    return f"Step {index + 1:,} of {len(operations):,}: {write.name(operations[index])}"


class _ChainRule:
    """The lines of one operation's step backward."""

    def __init__(self, write: Writer, index: int) -> None:
        self.write, self.graph, self.book = write, write.graph, Textbook(write)
        self.node, self.flows = self.graph.operations[index], write.ledger.flows(index)
        self.grad, self.op = self.node.grad or 0.0, Application(self.node)
        # In a batch, δ is kept for each sample's own, which the other views show.
        self.has_deltas = bool(self.graph.neurons) and write.batch.divisor == 1

    def lines(self, every: bool, focus: Node | None) -> list[Line]:
        node, write = self.node, self.write
        rule = equation(write.name(node), self.op.value(write.symbol))
        lines = [Line("forward", rule, self._remark())]
        if node.origin:
            lines.append(Line("source", None, node.origin))
        if node.grad is None:
            why = "every way back to it meets a closed gate"
            lines.append(note(f"No gradient reaches {write.name(node)}: {why}."))
        shown = wanted = [flow for flow in self.flows if every or self._is_wanted(flow, focus)]
        if len(wanted) > MAX_INPUTS and not every:
            shown = self._largest(wanted, focus)
        for flow in shown:
            lines += self._passing(flow) if flow.passes else self._blocked(flow)
        if left_out := len(wanted) - len(shown):
            lines.append(note(f"⋯ and {left_out:,} more inputs, in the same way {SEE_ALL}."))
        if not self.flows:
            lines.append(note("It has no inputs, so the gradient stops here."))
        elif not wanted and node.grad is not None:
            lines.append(note(f"Its inputs are data, which need no gradient {SEE_ALL}."))
        return lines

    def _remark(self) -> str:
        if self.node is self.graph.output:
            return f"the pass starts here, from {self.write.gradient(self.node)} = 1"
        if self.node.op in _SUMS and self.node.grad is not None:
            return "a sum hands its gradient to each term"
        return f"{self.write.gradient(self.node)} is 1" if self.grad == 1 else ""

    def _is_wanted(self, flow: Flow, focus: Node | None) -> bool:
        """Nothing uses the gradients of the data, but one that is not finite is a clue."""
        clue = not math.isfinite(flow.total)
        return flow.input is focus or clue or flow.input not in self.write.data

    def _largest(self, flows: list[Flow], focus: Node | None) -> list[Flow]:
        def interest(flow: Flow) -> tuple[bool, bool, float]:
            return flow.input is focus, math.isnan(flow.contribution), abs(flow.contribution)

        return sorted(heapq.nlargest(KEPT_INPUTS, flows, interest), key=lambda flow: flow.position)

    def _blocked(self, flow: Flow) -> Iterator[Line]:
        x, write = flow.input, self.write
        if self.node.grad is not None:
            yield Line("chain", None, f"The gate to {write.name(x)} is closed: nothing passes.", x)
        if flow.before is not None:
            stays = equation(write.gradient(x), Number(flow.total, write.digits))
            yield Line("total", stays, f"unchanged; {self._state(flow)}", x)
        elif flow.complete and x.op is None:
            yield Line("total", None, f"{write.name(x)} gets no gradient.", x)

    def _passing(self, flow: Flow) -> Iterator[Line]:
        node, x, write = self.node, flow.input, self.write

        def slope(digits: int) -> Formula | None:
            return None if node.at_corner else self.op.partial(flow.position, write.term(digits))

        def factors(digits: int) -> Formula | None:
            if 1 in (self.grad, abs(flow.local)):
                return None
            return Form("×", Number(self.grad, digits), Number(flow.local, digits))

        gradient, local, symbols = write.gradient(node), write.local(node, x), slope(0)
        delta = self.book.upstream(node) if self.has_deltas else None
        chain = None if node is self.graph.output else write.chain(node, x)
        numbers: Callable[[int], Formula | None] = factors
        sides: list[Formula | None] = [chain]
        remarks = [self._textbook_remark(x, symbols)]
        corner = ("a corner: a tie splits evenly" if flow.local else CORNER) * node.at_corner
        if str(symbols) in ("1", "−1"):
            upstream = delta or gradient
            sides = [chain and (upstream if flow.local > 0 else negated(upstream))]
        elif self.grad == 1:
            sides, numbers = [chain, symbols], slope
            remarks.append(corner)
        elif symbols and not symbols.parts:  # a slope that is just a name needs no line of its own
            sides.append(self.book.times(delta, symbols) if delta else Form("×", gradient, symbols))
        else:
            unit = self.graph.neuron_of.get(node)
            of_unit = unit is not None and node is unit.y and x is unit.s
            names = [self.book.g_prime(unit), local] if unit and of_unit else [local]
            about = Quantity("slope", x) if of_unit else None
            worked = write.working([*names, symbols and tidy(symbols)], slope, flow.local, about)
            yield Line("local", worked, corner, x)

        total, remark = write.gradient(x), "; ".join(filter(None, remarks))
        if flow.before is None and flow.complete:
            whole = write.working([total, *sides], numbers, flow.total, Quantity("gradient", x))
            yield Line("chain", whole, remark, x)
            return
        part = Form("+=", total, write.working(sides, numbers, flow.contribution))
        if (before := flow.before) is None:
            yield Line("chain", part, "; ".join(filter(None, [*remarks[1:], self._state(flow)])), x)
            return
        yield Line("chain", part, "".join(remarks[1:]), x)
        added = write.working(
            [total],
            lambda digits: Form("+", Number(before, digits), Number(flow.contribution, digits)),
            flow.total,
            Quantity("gradient", x) if flow.complete else None,
        )
        named = remarks[0] if flow.complete and x.op is not None else ""
        yield Line("total", added, "; ".join(filter(None, [self._state(flow), named])), x)

    def _state(self, flow: Flow) -> str:
        """Whether more is to come, and from where."""
        if flow.complete:
            return "all its parts are in"
        name = self.write.words.name
        if not flow.waiting:
            return f"so far; {name(self.node)} uses it again"
        coming = self.graph.consumers(flow.input)[max(0, flow.waiting - 3) : flow.waiting]
        users = listing([name(user) for user in reversed(coming)], total=flow.waiting)
        return f"so far; more will come from {users}"

    def _textbook_remark(self, x: Node, slope: Formula | None) -> str:
        """What the texts call the gradient of x, or the equation that gives it."""
        write, unit = self.write, self.graph.neuron_of.get(x)
        if not self.has_deltas:
            return ""
        if unit and x is unit.s:
            name = f"= {self.book.upstream(x)}"
            return name if write.lecture else f"{name}, {self.book.delta_equation(unit)}"
        is_weight = self.graph.role(x) in ("weight", "leaf")
        if is_weight and not write.lecture and self.book.upstream(self.node):
            return "BP3" if str(slope) in ("1", "−1") else "BP4"
        return ""


def node_frame(write: Writer, node: Node, every: bool = False, focus: Node | None = None) -> Frame:
    """One operation's step backward. The input `focus` is never left out."""
    index = step_of(write.graph, node)
    lines = _ChainRule(write, index).lines(every, focus)
    return Frame("backward", step_title(write, index), lines, [node])


def forward_frame(write: Writer, node: Node) -> Frame:
    lines = [Line("forward", write.forward(node))]
    return Frame("forward", f"Forward: {write.name(node)}", lines, [node], runs_on=True)


def problem(write: Writer, update: Update | None, leaves: Collection[Node]) -> Frame:
    lines = [Line("forward", loss) for loss in write.losses()]
    if write.graph.operations:
        lines += write.given(leaves, MAX_GIVEN)
    if update:
        lines.append(Line("forward", Form(",", *settings(update))))
    if write.graph.neurons and write.batch.divisor == 1:
        whose = "the lecture's" if write.lecture else "Nielsen's"
        remark = f"{whose} sign; {write.notation.sum} is a unit's weighted sum"
        lines.append(Line("rule", write.delta_rule(write.name(write.graph.output)), remark))
    return Frame("problem", PHASES["problem"], lines + reminders(write, update), runs_on=True)


def _of_weights(
    graph: Graph, phase: Phase, title: str, lines_of: Callable[[Node], list[Line]], every: bool
) -> Sequence[Frame]:
    """Frames with a few weights to each."""
    count = len(graph.weights) if every else min(len(graph.weights), MAX_WEIGHTS)
    shown = graph.weights if every else largest(graph.weights, count)

    def frame(start: int) -> Frame:
        weights = shown[start : start + WEIGHTS_A_FRAME]
        lines = [line for w in weights for line in lines_of(w)]
        if start + WEIGHTS_A_FRAME >= count and (left_out := len(graph.weights) - count):
            lines.append(note(f"⋯ and {left_out:,} more, whose gradients are smaller {SEE_ALL}."))
            weights = graph.weights
        runs_on = phase == "update" or start > 0
        return Frame(phase, title, lines, weights, runs_on=runs_on)

    return Lazy(frame, range(0, count, WEIGHTS_A_FRAME))


def batch_frames(write: Writer, every: bool) -> Sequence[Frame]:
    if write.graph.samples == 1:
        return []
    title = batch_rule(write)
    return _of_weights(write.graph, "backward", title, lambda w: [batch_gradient(write, w)], every)


def update_frames(write: Writer, update: Update | None, every: bool) -> Sequence[Frame]:
    if update is None:
        return []

    def lines_of(w: Node) -> list[Line]:
        if update.momentum:
            return move_lines(write, w, update)
        return [Line("update", write.update(w, update), "", w)]

    moves = _of_weights(write.graph, "update", PHASES["update"], lines_of, every)

    def frame(i: int) -> Frame:
        lines = moves[i].lines
        return moves[i]._replace(lines=lines if i else [note(write.words.weights()), *lines])

    return Chain(Lazy(frame, range(len(moves))), Lazy(partial(new_loss, write), [update]))


def nodes(write: Writer, update: Update | None, every: bool) -> Sequence[Frame]:
    """The problem, a frame for each operation forwards, one for each backwards, and the rest."""
    graph = write.graph
    return Chain(
        Lazy(partial(problem, write, update), [graph.leaves]),
        Lazy(partial(forward_frame, write), graph.operations[::-1]),
        Lazy(partial(node_frame, write, every=every), graph.operations),
        batch_frames(write, every),
        update_frames(write, update, every),
    )
