"""The backward pass as steps: at each node, upstream × local derivative = contribution.

A step also shows each input's running total, and how many of its consumers are still to come.
Only when none is left may the input take its own step: that is why the order is topological.
"""

from __future__ import annotations

import heapq
import math
import os
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from copy import copy
from functools import cached_property
from typing import Any, overload

from microbp.explain import export
from microbp.explain.export import Section
from microbp.explain.formulas import Form, Formula, Line, Number, equation, note
from microbp.explain.table import HomeworkTable
from microbp.explain.templates import Application, tidy
from microbp.explain.textbook import Textbook
from microbp.explain.writing import Writer
from microbp.graph import Flow, Graph, Ledger, Node, Weights, as_given, snapshot
from microbp.support.collector import collector_paused
from microbp.support.text import counted
from microbp.value import Value

MAX_INPUTS, KEPT_INPUTS = 24, 8  # a step with more inputs than the first shows only its largest
MAX_ECHOED = 200  # steps that a prompt or a notebook shows unasked
MAX_EXPORTED = 5000  # steps in one document
MAX_GIVEN = 60  # leaves listed at its start


class Step:
    """One operation's turn. `grad` is what reached it: 0 if, behind a closed gate, nothing did."""

    def __init__(self, steps: Steps, index: int) -> None:
        self._steps, self._write, self._graph = steps, steps.writer, steps.graph
        self.index, self.operation = index, steps.graph.operations[index]
        self.name = self._write.words.name(self.operation)
        self.title = f"Step {index + 1:,} of {len(steps.graph.operations):,}: {self.name}"
        self.reached = self.operation.grad is not None
        self.grad = self.operation.grad or 0.0

    @property
    def node(self) -> Any:
        return self._steps.as_given(self.operation)

    @cached_property
    def flows(self) -> list[Flow]:
        flows = self._steps.ledger.flows(self.index)
        return [flow._replace(input=self._steps.as_given(flow.input)) for flow in flows]

    def lines(self, every: bool = False, focus: Node | None = None) -> list[Line]:
        """All that a view prints. Of very many inputs: the largest and `focus`, or `every` one."""
        lines = [Line("forward", self._write.forward(self.operation))]
        if self.operation.origin:
            lines.append(Line("source", None, self.operation.origin))
        lines += self._arrival()
        shown = flows = self._steps.ledger.flows(self.index)
        if len(flows) > MAX_INPUTS and not every:
            shown = self._largest(flows, focus)
        for flow in shown:
            lines += self._lines_of(flow)
        if left_out := len(flows) - len(shown):
            lines.append(
                note(f"⋯ and {left_out:,} more inputs, in the same way (every=True or --all).")
            )
        if not flows:
            lines.append(note("It has no inputs, so the gradient stops here."))
        return lines

    def _largest(self, flows: list[Flow], focus: Node | None) -> list[Flow]:
        def interest(flow: Flow) -> tuple[bool, bool, bool, float]:
            size, role = abs(flow.contribution), self._graph.role(flow.input)
            return flow.input is focus, math.isnan(size), role != "input", size

        return sorted(heapq.nlargest(KEPT_INPUTS, flows, interest), key=lambda flow: flow.position)

    def _arrival(self) -> list[Line]:
        node, write, book = self.operation, self._write, self._steps.textbook
        if not self.reached:
            why = "every way to it leads through a closed gate"
            return [note(f"No gradient reaches {self.name}: {why}.")]
        remark = "the pass starts here" if node is self._graph.output else ""
        if (consumers := len(self._graph.consumers(node))) > 1:
            remark = f"the sum over its {consumers:,} consumers"
        unit = self._graph.neuron_of.get(node)
        rules = book.lines(unit) if unit and node is unit.y else []
        if rules and not write.lecture:  # Nielsen has no e: the first rule gives ∂C/∂a itself
            return [rules[0]._replace(kind="gradient", note=rules[0].note or remark), *rules[1:]]
        arrived = equation(
            write.gradient(node), book.upstream(node), Number(self.grad, write.digits)
        )
        return [Line("gradient", arrived, remark), *rules]

    def _lines_of(self, flow: Flow) -> Iterator[Line]:
        node, x, write, book = self.operation, flow.input, self._write, self._steps.textbook
        if not flow.passes:
            if self.reached:
                closed = f"The gate to {write.name(x)} is closed: nothing passes."
                yield Line("chain", None, closed, x)
            yield self._total(flow)
            return

        op, corner = Application(node), node.at_corner

        def partial(digits: int) -> Formula | None:
            return None if corner else op.partial(flow.position, write.term(digits))

        slope, symbols = Form("d", write.name(node), write.name(x)), partial(0)
        # A slope that is just a name or a number needs no line of its own.
        simple = symbols if symbols and (not symbols.parts or str(symbols) == "−1") else None
        unit = self._graph.neuron_of.get(node)
        if corner:
            remark = "a corner: a tie splits evenly" if flow.local else "a corner, taken as flat"
            yield Line("local", equation(slope, Number(flow.local, write.digits)), remark, x)
        elif not simple and not (unit and node is unit.y and x is unit.s):  # there it is g′
            yield Line("local", write.working([slope, symbols], partial, flow.local), "", x)

        gradient, delta = write.gradient(node), book.upstream(node)
        chain = write.working(
            [Form("×", gradient, slope), simple and Form("×", delta or gradient, simple)],
            lambda digits: Form("×", Number(self.grad, digits), Number(flow.local, digits)),
            flow.contribution,
        )
        yield Line("chain", chain, "", x)
        if delta and simple and self._graph.role(x) in ("weight", "leaf"):
            yield self._total(flow, *book.weight_rule(delta, tidy(simple)))
        else:
            yield self._total(flow)

    def _total(self, flow: Flow, rule: Formula | None = None, rule_name: str = "") -> Line:
        x, before, write = flow.input, flow.before, self._write
        if flow.waiting:
            coming = self._graph.consumers(x)[max(0, flow.waiting - 3) : flow.waiting]
            listed = ", ".join(map(write.words.name, reversed(coming)))
            state = f"so far; {counted(flow.waiting, 'consumer')} to come: {listed}"
            state += ", …" if flow.waiting > 3 else ""
        else:
            state = "complete" if flow.complete else f"so far; {self.name} uses it again"
        if before is None and not flow.passes:
            ending = "" if flow.complete else f" {state}"
            return Line("total", None, f"{write.name(x)} gets no gradient{ending}.", x)

        def numbers(digits: int) -> Formula | None:
            if before is None or not flow.passes:
                return None
            return Form("+", Number(before, digits), Number(flow.contribution, digits))

        alone = before is None and flow.complete
        total = write.working([write.gradient(x), rule if alone else None], numbers, flow.total)
        return Line("total", total, f"{rule_name}; {state}" if rule_name else state, x)

    def text(self, every: bool = False) -> str:
        return export.step_text(self.title, self.lines(every))

    def __repr__(self) -> str:
        return self.text()


class Steps(Sequence[Step]):
    """One step for each operation, in backward order. Index it by position, name or node."""

    def __init__(
        self, output: Value | Graph, notation: str, digits: int, weights: Weights = None
    ) -> None:
        self.graph, self.as_given = snapshot(output, weights, notation), as_given(output)
        self.writer = Writer(self.graph, notation, digits)
        self.notation, self.digits = notation, self.writer.digits
        self.textbook, self.ledger = Textbook(self.writer), Ledger(self.graph)
        self._indices = range(len(self.graph.operations))

    def __len__(self) -> int:
        return len(self._indices)

    def __iter__(self) -> Iterator[Step]:
        return (Step(self, index) for index in self._indices)

    @overload
    def __getitem__(self, key: int | str | Value | Node) -> Step: ...
    @overload
    def __getitem__(self, key: slice) -> Steps: ...
    def __getitem__(self, key: int | str | Value | Node | slice) -> Step | Steps:
        """A leaf has no step of its own, so it gives the step that completes its gradient."""
        if isinstance(key, slice):
            part = copy(self)
            part._indices = self._indices[key]
            return part
        if not isinstance(key, (str, Value, Node)):
            if not -len(self) <= key < len(self):
                raise IndexError(f"there are {len(self):,} steps, which count from 0; not {key}")
            return Step(self, self._indices[key])
        node, operations = self.graph.find(key, self.notation), self.graph.operations
        if not operations:
            raise ValueError("the output is a leaf, so there are no steps")
        node = node if node.op is not None else self.graph.consumers(node)[0]
        return Step(self, bisect_left(operations, -node.order, key=lambda x: -x.order))

    def table(self, lr: float | None = None, digits: int = 4, every: bool = False) -> HomeworkTable:
        """Each neuron's s, y, e, g′ and δ; each weight's gradient and, given `lr`, new value."""
        return HomeworkTable(Writer(self.graph, self.notation, digits), lr, every)

    def text(self, every: bool = False) -> Iterator[str]:
        """The heading, and then each step, a paragraph at a time."""
        yield "\n".join(map(str, self.writer.heading))
        yield from (step.text(every) for step in self)

    def _solution(self, lr: float | None, every: bool) -> tuple[list[Section], export.Grid]:
        if len(self) > MAX_EXPORTED:
            raise ValueError(
                f"a document holds at most {MAX_EXPORTED:,} steps, and this has {len(self):,}: "
                "take one sample's loss, or some of the steps, as in steps(J)[:100] or --only 1-100"
            )
        write = self.writer
        nodes = [self.graph.operations[index] for index in sorted(self._indices, reverse=True)]
        leaves = {x for node in nodes for x in node.inputs if x.op is None}
        sections = [
            Section(1, "Backpropagation, step by step", write.heading),
            Section(2, "Given", write.given(leaves, MAX_GIVEN)),
            Section(2, "Forward pass", [Line("forward", write.forward(node)) for node in nodes]),
            Section(2, "Backward pass", []),
            *(Section(3, step.title, step.lines(every)) for step in self),
            Section(2, "Summary", []),
        ]
        return sections, self.table(lr, self.digits, every).grid

    def markdown(self, lr: float | None = None, every: bool = False) -> str:
        """A worked solution: the forward pass, the steps and the table."""
        return export.markdown(*self._solution(lr, every))

    def latex(self, lr: float | None = None, every: bool = False) -> str:
        """The same, as a whole LaTeX document."""
        return export.latex(*self._solution(lr, every))

    def save(
        self, path: str | os.PathLike[str], lr: float | None = None, every: bool = False
    ) -> None:
        """Write the worked solution as .md, .tex or .txt."""
        export.save(path, *self._solution(lr, every))

    def __str__(self) -> str:
        return "\n\n".join(self.text())

    def __repr__(self) -> str:
        if len(self) <= MAX_ECHOED:
            return str(self)
        rest = f"⋯ and {len(self) - 3:,} more steps: index or slice them, or print all."
        return f"{self[:3]}\n\n{rest}"


@collector_paused()
def steps(
    output: Value | Graph, notation: str = "lecture", digits: int = 4, weights: Weights = None
) -> Steps:
    """The backward pass from `output`, step by step. It changes no `.grad`."""
    return Steps(output, notation, digits, weights)
