"""A trace's forward and backward pass, spelt out as scalars by running the op table's rules."""

from collections import defaultdict
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from microbp import ops
from microbp.compiler.scalars import BACK, COLUMN, SLOPE, WEIGHT, Scalar, Scalars, Term
from microbp.compiler.sums import gather_sums
from microbp.compiler.trace.listing import Trace
from microbp.ops import Op
from microbp.support.symbols import Symbol

# Behind a gate, −0.0 is the gradient of a node that was not reached. It is the identity of
# addition, and these three kinds turn every other zero into +0.0.
GATE, FIRST_GATE, GATED_PRODUCT = "gate", "first gate", "gated product"


@dataclass(eq=False)
class Block:
    """`dot` nodes that share their inputs: s = W·x + b."""

    refs: tuple[int, ...]  # of the inputs
    x: tuple[Scalar, ...]
    first: int  # the reference of the oldest node
    W: list[tuple[int, ...]] = field(default_factory=list)  # for each unit, its weights' indices
    b: list[int | None] = field(default_factory=list)
    s: list[Scalar] = field(default_factory=list)
    delta: list[Term] = field(default_factory=list)  # ∂J/∂s; empty if no gradient arrives


class Passes:
    """The outputs and, by `respect` ("weights", "inputs" or None), the first one's gradient.

    A dense block multiplies the zero of an unreached unit by whatever its inputs hold, so behind
    a gate it may give NaN where the eager pass does not. `dense=False` is slower and always right.
    """

    def __init__(self, trace: Trace, respect: str | None, dense: bool = True) -> None:
        self.trace, self.respect, self.dense = trace, respect, dense
        self.program = program = Scalars()
        self.columns = [
            [program.leaf(COLUMN, (source, j), source) for j in range(width)]
            for source, width in enumerate(trace.widths)
        ]
        self.blocks: dict[tuple[int, ...], Block] = {}
        self.gated = False  # whether a block may lie behind a gate
        self._values: dict[int, Term] = dict(enumerate(x for xs in self.columns for x in xs))
        self._nodes = gather_sums(trace)
        self._units: dict[int, tuple[Block, int, tuple[int, ...]]] = {}
        self._varies = set(self._values) if respect == "inputs" else set()
        if respect == "weights":
            self._varies.update(range(-trace.trained, 0))
        for r, (op, refs) in self._nodes.items():
            self._values[r] = self._forward(r, op, refs)
            if not self._varies.isdisjoint(refs[op is ops.weighted_sum :]):
                self._varies.add(r)
        self.outputs = [program.scalar(self._value(r)) for r in trace.outputs]

        # For each node, what has reached it: (upstream, local derivative, behind a gate).
        self._flows: dict[int, list[tuple[Term, Term, bool]]] = defaultdict(list)
        if respect and trace.outputs[0] in self._varies:
            self._flows[trace.outputs[0]].append((1.0, 1.0, False))
        for r in reversed(self._nodes if respect else ()):
            self._backward(r)
        leaves = range(trace.widths[0]) if respect == "inputs" else sorted(self._flows)[::-1]
        self.gradients = {r: program.scalar(self._gradient(r)[0]) for r in leaves}

    def _value(self, r: int) -> Term:
        if r >= 0:
            return self._values[r]
        mark = self.trace.fixed[~r - self.trace.trained] if ~r >= self.trace.trained else None
        return self.program.leaf(WEIGHT, ~r) if mark is None else float.fromhex(mark)

    def _forward(self, r: int, op: Op, refs: tuple[int, ...]) -> Term:
        if op is not ops.weighted_sum:
            return self.program.apply(op, [self._value(x) for x in refs])
        ws, xs, rest = _parts(refs)
        if ws and max(xs) < 0 <= max(ws):
            ws, xs = xs, ws
        if not (self.dense and ws and max(ws) < 0 <= max(xs)):
            products = [self._value(w) * self._value(x) for w, x in zip(ws, xs, strict=True)]
            return ops.total(products + [self._value(x) for x in rest])
        if xs not in self.blocks:
            self.blocks[xs] = Block(xs, tuple(self.program.scalar(self._value(x)) for x in xs), r)
        block, bias = self.blocks[xs], min(rest, default=0)
        if bias < 0:
            rest = rest[: rest.index(bias)] + rest[rest.index(bias) + 1 :]
        self._units[r] = (block, len(block.s), rest)
        block.W.append(tuple(~w for w in ws))
        block.b.append(~bias if bias < 0 else None)
        block.s.append(self.program.new(block, (), None))
        return ops.total([block.s[-1], *map(self._value, rest)])

    def _backward(self, r: int) -> None:
        op, refs = self._nodes[r]
        if r in self._flows:
            upstream, gated = self._gradient(r)
            for x, local, closed in self._partials(r, op, refs):
                if isinstance(closed, Scalar):
                    kind = GATE if gated else FIRST_GATE
                    self._send(x, self.program.compute(kind, upstream, closed), local, True)
                elif not closed:
                    self._send(x, upstream, local, gated)
            if r in self._units:
                block, unit, _ = self._units[r]
                block.delta = block.delta or [0.0] * len(block.s)
                block.delta[unit] = upstream
                self.gated |= gated
        if r in self._units and (block := self._units[r][0]).first == r and block.delta:
            self.gated |= any(type(delta) is float and delta == 0 for delta in block.delta)
            for x in () if self._varies.isdisjoint(block.refs) else block.refs:
                self._send(x, self.program.new(BACK, (), block, block), 1.0, False)

    def _send(self, r: int, upstream: Term, local: Term, gated: bool) -> None:
        if r in self._varies:
            self._flows[r].append((upstream, local, gated))

    def _partials(self, r: int, op: Op, refs: tuple[int, ...]) -> list[tuple[int, Term, Any]]:
        """(input, local derivative, whether its gate is closed), for inputs that need them."""
        if r in self._units:
            return [(x, 1.0, False) for x in self._units[r][2]]
        if op is ops.weighted_sum:
            ws, xs, rest = _parts(refs)
            products = [(a, self._value(b), False) for a, b in zip(ws + xs, xs + ws, strict=True)]
            return products + [(x, 1.0, False) for x in rest]
        inputs, y = [self._value(x) for x in refs], self._values[r]
        if op.lists:
            return [(x, d, False) for x, d in zip(refs, op.slopes(inputs, y), strict=True)]
        if has_slope_kernel(op) and isinstance(y, Scalar):
            slopes = {0: self.program.compute(SLOPE, y)}
        else:
            needed = [i for i, x in enumerate(refs) if x in self._varies]
            slopes = {i: op.partials[i](*inputs, y) for i in needed}
        return [(refs[i], d, op.gates and op.gates[i](*inputs)) for i, d in slopes.items()]

    def _gradient(self, r: int) -> tuple[Term, bool]:
        """The sum of what reached a node, and whether all of it came through gates."""
        flows = self._flows.pop(r, [])
        terms = [
            self.program.compute(GATED_PRODUCT, upstream, local)
            if gated and not (type(local) is float and local == 1)
            else upstream * local
            for upstream, local, gated in flows
        ]
        return ops.total(terms), bool(flows) and all(gated for _, _, gated in flows)


def _parts(refs: tuple[int, ...]) -> tuple[tuple[int, ...], ...]:
    n = refs[0]
    return refs[1 : n + 1], refs[n + 1 : 2 * n + 1], refs[2 * n + 1 :]


class _Probe(Symbol):
    def apply(self, op: Op, operands: Any) -> str:
        raise LookupError


@cache
def has_slope_kernel(op: Op) -> bool:
    """Whether an op of one input has a partial that takes work. One kernel then gives both."""
    if op.built_in and len(op.partials) == 1 and not op.lists:
        try:
            op.partials[0](_Probe(), _Probe())
        except LookupError:
            return True
    return False
