"""A run between two updates. It is rebuilt from the traces, so no live weight is touched."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from microbp import ops
from microbp.compiler import Array, Trainer, evaluate, plan
from microbp.compiler.trace.listing import Ref
from microbp.compiler.trace.tracer import Traced
from microbp.nn.dropout import mask
from microbp.nn.lookup import TAKE, index_in
from microbp.support.arguments import whole
from microbp.support.collector import collector_paused
from microbp.value import Value, record

if TYPE_CHECKING:
    from microbp.graph import Graph

MAX_EDGES = 20_000_000  # in the graph of one batch


class Moment:
    def __init__(self, trainer: Trainer, traced: list[Traced], params: list[Value]) -> None:
        self.trainer, self._traced, self._params = trainer, traced, params
        self.setup, self.updates = trainer.setup, trainer.checkpoint.updates
        self.weights, *self.state = trainer.checkpoint.theta.numbers().copy()
        self.rows = self.setup.course.rows_of(self.updates)  # those of the next update

    def mean_loss(self) -> float:
        """Over all the rows."""
        return self.trainer.mean_loss(self.setup.course.samples)

    @collector_paused()
    def graph(self, rows: Sequence[int] | None = None) -> Graph:
        """The mean loss of the next update's rows, or of these."""
        from microbp.graph import snapshot  # which a run that is never looked at need not load
        from microbp.graph.code.log import log

        chosen = self.rows if rows is None else self._checked(rows)
        shapes = self.setup.places(chosen)[:, 0]
        edges = [sum(len(xs) for _, xs in traced.trace.operations) for traced in self._traced]
        if (count := sum(edges[shape] for shape in shapes)) > MAX_EDGES:
            raise ValueError(
                f"the loss of these {len(chosen):,} rows has {count:,} edges, and the limit is "
                f"{MAX_EDGES:,}: take some of them, as in history.graph(k, rows=[0, 1])"
            )
        shared = self.leaves()
        losses = []
        for row, shape in zip(chosen.tolist(), shapes, strict=True):
            (made, loss), traced = self.nodes(row, shared), self._traced[shape]
            losses.append(loss)
            for ref, original in zip(traced.trace.results, traced.orders, strict=True):
                if getattr(made[ref], "op", None):
                    log.made_again(made[ref].order, original)
        J = losses[0] if len(losses) == 1 else ops.total(losses) / len(losses)
        return snapshot(J, shared[: len(self.weights)])

    def _checked(self, rows: Sequence[int]) -> Any:
        numbers, size = (
            [whole("each of rows", row, 0) for row in rows],
            self.setup.course.samples.size,
        )
        if not numbers or max(numbers) >= size:
            raise ValueError(f"rows must hold some of the numbers 0 to {size - 1}")
        return np.array(numbers, np.int64)

    def leaves(self) -> list[Any]:
        """A twin of each weight, trained or frozen; and the constants."""
        last = self._traced[-1]  # its fixed numbers include all the others'
        constants = [None] * len(self._params) + list(last.trace.fixed)
        numbers = [*self.weights.tolist(), *self.setup.fixed]
        return [
            number if constant else _twin(v, number)
            for number, v, constant in zip(numbers, [*self._params, *last.fixed], constants)
        ]

    def nodes(self, row: int, shared: list[Any]) -> tuple[dict[Ref, Any], Value]:
        """What the eager engine makes for each number of the row's trace; and the row's loss."""
        rows = np.array([row], np.int64)
        group, place = self.setup.course.samples.find(row)
        traced = self._traced[self.setup.places(rows)[0, 0]]
        trace, (x, t) = traced.trace, group.row(place)
        draws = self.setup.draws(rows, self.updates)[0].tolist()
        inputs = [Value(a, role="input") for a in x] + [Value(a, role="target") for a in t]
        made: dict[Ref, Any] = dict(enumerate([*inputs, *map(mask, draws, trace.drops)]))
        made.update(zip(trace.shared, shared))
        for i, (ref, (op, refs)) in enumerate(zip(trace.results, trace.operations)):
            operands = [made[x] for x in refs]
            made[ref] = node = _eagerly(
                op, operands, is_target=refs[0] in range(len(x), len(inputs))
            )
            if i in traced.marks:
                node.label, node.place = traced.marks[i]
        loss = made[trace.outputs[0]]
        return made, loss if isinstance(loss, Value) else Value(loss)

    def values(self, refs: Sequence[Ref], rows: Any) -> Array:
        """Those numbers of the trace, for rows of one length. Nothing is dropped."""
        places = self.setup.places(rows)
        trace = self._traced[places[0, 0]].trace
        frozen = (None,) * trace.trained + trace.fixed
        trace = trace._replace(trained=0, fixed=frozen, outputs=tuple(refs))
        group, _ = self.setup.course.samples.find(rows[0])
        sources = [array[places[:, 1]] for array in group.arrays]
        shared = [*self.weights.tolist(), *self.setup.fixed]
        return evaluate(plan((trace,), None), sources, shared)[0]


def _twin(weight: Value, number: float) -> Value:
    """It has the weight's `order` too, so that a graph finds it by the live weight."""
    twin = Value(number, label=weight.label, role=weight.role)
    twin.order = weight.order
    return twin


def _eagerly(op: ops.Op, operands: list[Any], is_target: bool) -> Any:
    """A trace keeps the way from an input to these, where an eager call only uses its number."""
    if op is TAKE:
        return operands[index_in(operands[-1], len(operands) - 1, "row")]
    node = record(op, *operands)
    if op is ops.detach:
        return node.detach()
    return Value(node.data, role="target") if op is ops.equal and is_target else node
