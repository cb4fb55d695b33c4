"""A traced graph as a `Trace`: its operations in order, without their numbers."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import count
from typing import Any, NamedTuple

from microbp.compiler.trace.op_table import table_tracer
from microbp.compiler.trace.primitives import SUMS
from microbp.compiler.trace.rules import Rules, RuleTracer
from microbp.nn.lookup import TAKE
from microbp.support.operand import Op, as_float
from microbp.value import Value

Ref = int  # names a number of a trace: it lies in the range `inputs`, `results` or `shared`


class Operation(NamedTuple):
    op: Op
    operands: tuple[Ref, ...]


class Trace(NamedTuple):
    """A function's graph, without its numbers. Equal traces share one compiled program."""

    widths: tuple[int, ...]  # the number of inputs from each source
    drops: tuple[float, ...]  # for each of dropout's masks, its p
    trained: int  # the number of weights being trained
    fixed: tuple[str | None, ...]  # a constant in hex, or None for a frozen weight
    operations: tuple[Operation, ...]
    outputs: tuple[Ref, ...]
    rules: tuple[Rules, ...]  # of the ops used; `take` and standard sums need none
    standard_sums: bool

    @property
    def inputs(self) -> range:
        """Those from the sources, and then the masks."""
        return range(sum(self.widths) + len(self.drops))

    @property
    def results(self) -> range:
        """One for each operation."""
        return _following(self.inputs, len(self.operations))

    @property
    def shared(self) -> range:
        """The numbers that are the same for every sample: `weights`, and then the fixed ones."""
        return _following(self.results, self.trained + len(self.fixed))

    @property
    def weights(self) -> range:
        return self.shared[: self.trained]

    def constants(self) -> dict[Ref, float]:
        fixed = zip(self.shared[self.trained :], self.fixed, strict=True)
        return {ref: float.fromhex(text) for ref, text in fixed if text is not None}

    def uses_weights(self) -> bool:
        uses = (self.outputs, *(operation.operands for operation in self.operations))
        weights = self.weights
        return any(ref in weights for refs in uses for ref in refs)


def _following(earlier: range, length: int) -> range:
    return range(earlier.stop, earlier.stop + length)


def list_operations(
    sources: list[list[Value]],  # the inputs from each source
    weights: Sequence[Value],  # those being trained
    operations: list[Value],  # made by the function, oldest first
    outputs: list[Any],  # nodes, or floats
    start: int,  # nodes with a lower `order` were made before the function ran
    masks: Mapping[Value, float] = {},
    earlier: Sequence[Any] = (),  # the fixed numbers of another trace, which keep their places
) -> tuple[Trace, list[Any]]:
    """The trace, and the `Value` or float behind each of its `fixed` numbers."""
    known = [*(x for source in sources for x in source), *masks, *operations, *weights]
    refs: dict[Any, Ref] = dict(zip(known, count()))
    fixed: list[Any] = []

    def ref(x: Any) -> Ref:
        if isinstance(x, Value) and x in refs:
            return refs[x]
        if isinstance(x, Value) and x.order < start:
            key: Any = x
        else:
            x = as_float(x.data if isinstance(x, Value) else x)
            key = x.hex()
        if key not in refs:
            refs[key] = len(known) + len(fixed)
            fixed.append(x)
        return refs[key]

    for x in earlier:
        ref(x)
    listed = []
    for node in operations:
        assert node.op is not None
        found: list[Any] = list(map(refs.get, node.operands))  # much faster than `ref` for each
        if None in found:
            found = [ref(x) if r is None else r for x, r in zip(node.operands, found)]
        listed.append(Operation(node.op, tuple(found)))
    results = tuple(map(ref, outputs))

    tracer = table_tracer()
    lowered = (TAKE, *SUMS) if tracer.standard_sums else (TAKE,)
    used = dict.fromkeys([(op, len(operands)) for op, operands in listed])
    rules = [
        (tracer if op.built_in else RuleTracer()).rules(op, arity)
        for op, arity in used
        if op not in lowered
    ]
    trace = Trace(
        widths=tuple(map(len, sources)),
        drops=tuple(masks.values()),
        trained=len(weights),
        fixed=tuple([None if isinstance(x, Value) else x.hex() for x in fixed]),
        operations=tuple(listed),
        outputs=results,
        rules=tuple(rules),
        standard_sums=tracer.standard_sums,
    )
    return trace, fixed
