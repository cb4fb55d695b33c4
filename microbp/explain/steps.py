"""The backward pass as steps: at each node, upstream × local derivative = contribution.

A step also shows each input's running total, and how many of its consumers are still to come.
Only when none is left may the input take its own step: that is why the order is topological.
"""

from __future__ import annotations

import heapq
import os
from array import array
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from copy import copy
from functools import cached_property
from typing import NamedTuple, overload

from microbp.backward import age
from microbp.explain import export
from microbp.explain.formulas import Form, Formula, Line, Name, Number, equation
from microbp.explain.table import Table
from microbp.explain.templates import tidy
from microbp.explain.textbook import Textbook
from microbp.explain.writing import Writer, application
from microbp.graph.graph import Record
from microbp.value import Value

MAX_INPUTS, KEPT_INPUTS = 24, 8  # a step with more inputs than the first shows only its largest
MAX_ECHOED = 200  # steps that a prompt or a notebook shows unasked


class Share(NamedTuple):
    """A flow, and where it leaves the input."""

    position: int
    input: Value
    local: float
    contribution: float
    passes: bool
    before: float | None  # the input's running total; None while nothing has reached it
    total: float
    waiting: int  # consumers of the input whose steps are still to come
    complete: bool


class Ledger:
    """The running totals, added up in the pass's own order and only as far as a step asks."""

    def __init__(self, record: Record) -> None:
        self.record = record
        self._totals = {record.output: 1.0}
        self._before: list[float | None] = []  # for each edge so far
        self._starts = array("q")  # where each step's edges begin

    def shares(self, index: int) -> list[Share]:
        record, totals = self.record, self._totals
        for node in record.operations[len(self._starts) : index + 1]:
            self._starts.append(len(self._before))
            for _, x, _, contribution, passes in record.flows(node):
                self._before.append(totals.get(x))
                if passes:
                    totals[x] = totals.get(x, 0.0) + contribution

        flows = record.flows(node := record.operations[index])
        last = {flow.input: flow for flow in flows}  # x·x has two edges to one input
        shares = []
        for k, flow in enumerate(flows, self._starts[index]):
            before, x = self._before[k], flow.input
            waiting = bisect_left(record.consumers[x], node.order, key=age)
            total = (before or 0.0) + flow.contribution
            shares.append(Share(*flow, before, total, waiting, not waiting and last[x] is flow))
        return shares


class Step:
    """One operation's turn. `grad` is what reached it: 0 if, behind a closed gate, nothing did."""

    def __init__(self, among: Steps, index: int) -> None:
        self._among, self.index = among, index
        self.node = among.record.operations[index]
        self.reached = self.node in among.record.grads
        self.grad = among.record.grads.get(self.node, 0.0)

    @property
    def name(self) -> str:
        return str(self._among.names[self.node])

    @property
    def title(self) -> str:
        return f"Step {self.index + 1:,} of {len(self._among.record.operations):,}: {self.name}"

    @cached_property
    def flows(self) -> list[Share]:
        return self._among.ledger.shares(self.index)

    def lines(self, every: bool = False, focus: Value | None = None) -> list[Line]:
        """All that a view prints. Of very many inputs: the largest and `focus`, or `every` one."""
        among, node, flows = self._among, self.node, self.flows
        lines = [Line("forward", among.forward(node))]
        if source := among.record.source(node):
            lines.append(Line("source", None, source))
        lines += self._arrival()
        if len(flows) > MAX_INPUTS and not every:
            flows = self._largest(focus)
        for share in flows:
            lines += self._lines_of(share)
        if left_out := len(self.flows) - len(flows):
            note = f"⋯ and {left_out:,} more inputs, in the same way (every=True or --all)."
            lines.append(Line("note", None, note))
        if not flows:
            lines.append(Line("note", None, "It has no inputs, so the gradient stops here."))
        return lines

    def _largest(self, focus: Value | None) -> list[Share]:
        role = self._among.record.role

        def claim(share: Share) -> tuple[bool, bool, bool, float]:
            size = abs(share.contribution)
            return share.input is focus, size != size, role(share.input) != "input", size

        return sorted(heapq.nlargest(KEPT_INPUTS, self.flows, claim), key=lambda s: s.position)

    def _arrival(self) -> list[Line]:
        among, node = self._among, self.node
        if not self.reached:
            note = f"No gradient reaches {self.name}: every way to it leads through a closed gate."
            return [Line("note", None, note)]
        n = len(among.record.consumers[node])
        note = "the pass starts here" if not n else f"the sum over its {n:,} consumers" * (n > 1)
        grad = Number(self.grad, among.digits)
        arrived = equation(among.names.gradient(node), among.textbook.upstream(node), grad)
        unit = among.record.neuron_of.get(node)
        rules = among.textbook.lines(unit) if unit and node is unit.y else []
        if rules and not among.textbook.lecture:  # Nielsen has no e: this is ∂C/∂a itself
            return [rules[0]._replace(kind="gradient", note=rules[0].note or note), *rules[1:]]
        return [Line("gradient", arrived, note), *rules]

    def _lines_of(self, share: Share) -> Iterator[Line]:
        among, node, x = self._among, self.node, share.input
        names, write = among.names, among.writer
        if not share.passes:
            if self.reached:
                yield Line("chain", None, f"The gate to {names[x]} is closed: nothing passes.", x)
            yield self._total(share, None, "")
            return

        op, corner = application(node), write.corner(node)

        def partial(d: int) -> Formula | None:
            return None if corner else op.partial(share.position, write.numbers(d))

        slope = Form("d", names[node], names[x])
        symbols = None if corner else op.partial(share.position, write.symbol)
        simple = symbols if symbols and (not symbols.parts or str(symbols) == "−1") else None
        unit = among.record.neuron_of.get(node)
        if corner:
            note = "a corner: a tie splits evenly" if share.local else "a corner, taken as flat"
            yield Line("local", equation(slope, Number(share.local, among.digits)), note, x)
        elif not simple and not (unit and node is unit.y and x is unit.s):  # there it is g′
            yield Line("local", write.working([slope, symbols], partial, share.local), "", x)

        gradient, delta = names.gradient(node), among.textbook.upstream(node)
        chain = write.working(
            [Form("×", gradient, slope), simple and Form("×", delta or gradient, simple)],
            lambda d: Form("×", Number(self.grad, d), Number(share.local, d)),
            share.contribution,
        )
        yield Line("chain", chain, "", x)
        if delta and simple and among.record.role(x) == "weight":
            yield self._total(share, *among.textbook.weight_rule(delta, tidy(simple)))
        else:
            yield self._total(share, None, "")

    def _total(self, share: Share, rule: Formula | None, rule_name: str) -> Line:
        among, x, before = self._among, share.input, share.before
        names = among.names
        if share.waiting:
            coming = among.record.consumers[x][max(0, share.waiting - 3) : share.waiting]
            listed = ", ".join(str(names[y]) for y in reversed(coming)) + ", …" * (
                share.waiting > 3
            )
            state = (
                f"so far; {share.waiting:,} consumer{'s' * (share.waiting > 1)} to come: {listed}"
            )
        else:
            state = "complete" if share.complete else f"so far; {self.name} uses it again"
        if before is None and not share.passes:
            note = f"gets no gradient{' ' * (not share.complete)}{'' if share.complete else state}"
            return Line("total", None, f"{names[x]} {note}.", x)

        def numbers(d: int) -> Formula | None:
            if before is None or not share.passes:
                return None
            return Form("+", Number(before, d), Number(share.contribution, d))

        alone = before is None and share.complete
        total = among.writer.working(
            [names.gradient(x), rule if alone else None], numbers, share.total
        )
        return Line("total", total, f"{rule_name}; {state}" if rule_name else state, x)

    def text(self, every: bool = False) -> str:
        return export.step_text(self.title, self.lines(every))

    def __str__(self) -> str:
        return self.text()

    __repr__ = __str__


class Steps(Sequence[Step]):
    """One step for each operation, in backward order. Index it by position, name or node."""

    def __init__(self, record: Record, notation: str, digits: int) -> None:
        self.record, self.digits, self.writer = record, digits, Writer(record, notation, digits)
        self.names, self.textbook = self.writer.names, Textbook(self.writer)
        self.heading, self.forward = self.writer.heading, self.writer.forward
        self.update = self.writer.update
        self.ledger = Ledger(record)
        self._indices = range(len(record.operations))

    def __len__(self) -> int:
        return len(self._indices)

    def __iter__(self) -> Iterator[Step]:
        return (Step(self, index) for index in self._indices)

    @overload
    def __getitem__(self, key: int | str | Name | Value) -> Step: ...
    @overload
    def __getitem__(self, key: slice) -> Steps: ...
    def __getitem__(self, key: int | str | Name | Value | slice) -> Step | Steps:
        """A leaf has no step of its own, so it gives the step that completes its gradient."""
        if isinstance(key, slice):
            part = copy(self)
            part._indices = self._indices[key]
            return part
        if isinstance(key, (str, Name)):
            key = self.names.find(str(key))
        if not isinstance(key, Value):
            if not -len(self) <= key < len(self):
                raise IndexError(f"there are {len(self):,} steps, which count from 0; not {key}")
            return Step(self, self._indices[key])
        if key not in self.record.consumers or not self.record.operations:
            raise ValueError("no step leads to that node")
        node = key if key.op is not None else self.record.consumers[key][0]
        return Step(self, bisect_left(self.record.operations, -node.order, key=lambda x: -x.order))

    def table(self, lr: float | None = None, digits: int = 4, every: bool = False) -> Table:
        """Each neuron's s, y, e, g′ and δ; each weight's gradient and, given `lr`, new value."""
        return Table(Textbook(Writer(self.record, self.names.notation.name, digits)), lr, every)

    def text(self, every: bool = False) -> Iterator[str]:
        """The heading, and then each step, a paragraph at a time."""
        yield "\n".join(map(str, self.heading()))
        yield from (step.text(every) for step in self)

    def markdown(self, lr: float | None = None, every: bool = False) -> str:
        """A worked solution: the forward pass, the steps and the table."""
        return export.markdown(self, lr, every)

    def latex(self, lr: float | None = None, every: bool = False) -> str:
        """The same, as a whole LaTeX document."""
        return export.latex(self, lr, every)

    def save(
        self, path: str | os.PathLike[str], lr: float | None = None, every: bool = False
    ) -> None:
        """Write the worked solution as .md, .tex or .txt."""
        export.save(path, self, lr, every)

    def __str__(self) -> str:
        return "\n\n".join(self.text())

    def __repr__(self) -> str:
        if len(self) <= MAX_ECHOED:
            return str(self)
        return (
            f"{self[:3]}\n\n⋯ and {len(self) - 3:,} more steps: index or slice them, or print all."
        )


def steps(output: Value | Record, notation: str = "lecture", digits: int = 4) -> Steps:
    """The backward pass from `output`, step by step. It changes no `.grad`."""
    return Steps(Record.of(output), notation, digits)
