"""A trace's forward and backward pass, spelt out as scalars by replaying its rules."""

from collections import defaultdict

from microbp.compiler.lower.blocks import Block, find_blocks
from microbp.compiler.lower.fused import FUSED_SLOPES
from microbp.compiler.lower.scalars import (
    BACK,
    COLUMN,
    DRAW,
    FIRST_GATE,
    GATE,
    GATED_PRODUCT,
    SLOPE,
    UNIT,
    WEIGHT,
    DataColumn,
    Scalar,
    ScalarProgram,
    Term,
)
from microbp.compiler.lower.stages import common_stages
from microbp.compiler.lower.sums import Sum, gather_sums
from microbp.compiler.trace.listing import Operation, Ref, Trace
from microbp.nn.dropout import mask

OPEN = 0.0  # as the condition on which a gate is closed: never


class Passes:
    """The outputs and, by `respect` ("weights", "inputs" or None), the first one's gradient.

    `gradients` is keyed by the index of the weight or input. It leaves out what a weight gets as
    part of a block, which follows from that block's `x` and `delta`.

    A dense block multiplies the zero of an unreached unit by whatever its inputs hold, so behind
    a gate it may give NaN where the eager pass does not. `dense=False` is slower and always right.
    """

    def __init__(self, trace: Trace, respect: str | None, dense: bool = True) -> None:
        self.trace, self.respect, self.dense = trace, respect, dense
        self.program = program = ScalarProgram()
        self.blocks: list[Block] = []
        self.gated = False  # whether a block may lie behind a gate
        self._nodes, self._shared = gather_sums(trace), trace.shared
        self._rules = {(rules.op, rules.arity): rules for rules in trace.rules}
        self._units = find_blocks(self._nodes, self._shared, dense)
        self._stages = common_stages(self._nodes, self._units)

        inputs: list[Term] = [
            program.new(COLUMN, (), source, DataColumn(source, position))
            for source, width in enumerate(trace.widths)
            for position in range(width)
        ]
        for i, p in enumerate(trace.drops):  # only training drops anything
            inputs.append(mask(program.new(DRAW, (), None, i), p) if respect == "weights" else 1.0)
        self._values: dict[Ref, Term] = dict(zip(trace.inputs, inputs, strict=True))
        self._values.update(trace.constants())
        leaves = {"weights": trace.weights, "inputs": trace.inputs, None: range(0)}[respect]
        self._varying = set(leaves)  # and all that depends on them
        for ref, node in self._nodes.items():
            self._values[ref] = self._forward(ref, node)
            if not self._varying.isdisjoint(node.operands):
                self._varying.add(ref)
        self.outputs = [program.scalar(self._value(ref)) for ref in trace.outputs]

        # For each node, what has reached it: (upstream, local derivative, behind a gate).
        self._flows: dict[Ref, list[tuple[Term, Term, bool]]] = defaultdict(list)
        if respect:
            self._send(trace.outputs[0], 1.0, 1.0, gated=False)
            for ref in reversed(self._nodes):
                self._backward(ref)
        wanted = range(trace.widths[0]) if respect == "inputs" else sorted(self._flows)
        self.gradients: dict[int, Scalar] = {}
        for ref in wanted:
            gradient, _ = self._gradient(ref)
            self.gradients[leaves.index(ref)] = program.scalar(gradient)
        for block in self.blocks:
            block.delta = list(map(program.scalar, block.delta))
        self.groups = program.groups
        self.scalars = sum(map(len, self.groups))
        self.products = sum(len(block.x) * len(block.s) for block in self.blocks)

    def _value(self, ref: Ref) -> Term:
        if ref not in self._values:  # a weight gets a scalar only if it is read outside a block
            self._values[ref] = self.program.new(WEIGHT, (), None, self._shared.index(ref))
        return self._values[ref]

    def _forward(self, ref: Ref, node: Operation | Sum) -> Term:
        program, value = self.program, self._value
        if unit := self._units.get(ref):
            block = unit.block
            if not block.s:
                block.x = [program.scalar(value(x)) for x in block.inputs]
                units, stage = len(block.affine.W), self._stages.get(block.affine, 0)
                block.s = program.product(UNIT, block, block.x, units, stage)
                self.blocks.append(block)
            return program.total([block.s[unit.position], *map(value, unit.other_terms)])
        if isinstance(node, Operation):
            rules = self._rules[node.op, len(node.operands)]
            return program.apply(rules.forward, list(map(value, node.operands)))
        if not node.left:
            return program.total(list(map(value, node.terms)))
        products = zip(map(value, node.left), map(value, node.right))
        return program.dot([*products, *[(value(term), 1.0) for term in node.terms]])

    def _backward(self, ref: Ref) -> None:
        unit = self._units.get(ref)
        if ref in self._flows:
            upstream, gated = self._gradient(ref)
            for operand, local, closed in self._partials(ref):
                if isinstance(closed, Scalar):
                    passed = self.program.compute(GATE if gated else FIRST_GATE, upstream, closed)
                    self._send(operand, passed, local, gated=True)
                elif not closed:
                    self._send(operand, upstream, local, gated)
            if unit:
                unit.block.delta = unit.block.delta or [0.0] * len(unit.block.s)
                unit.block.delta[unit.position] = upstream
                self.gated |= gated and not unit.block.affine.looks_up
        if unit and unit.block.oldest == ref and unit.block.delta:  # now every δ is known
            self._backward_through(unit.block)

    def _backward_through(self, block: Block) -> None:
        if block.affine.looks_up:  # an index has no gradient
            return
        self.gated |= any(type(delta) is float and delta == 0 for delta in block.delta)
        if not self._varying.isdisjoint(block.inputs):
            results = self.program.product(BACK, block, block.delta, len(block.inputs))
            for ref, result in zip(block.inputs, results, strict=True):
                self._send(ref, result, 1.0, gated=False)

    def _send(self, ref: Ref, upstream: Term, local: Term, gated: bool) -> None:
        if ref in self._varying:
            self._flows[ref].append((upstream, local, gated))

    def _partials(self, ref: Ref) -> list[tuple[Ref, Term, Term]]:
        """(operand, local derivative, whether its gate is closed), for operands that need them."""
        if ref in self._units:
            return [(term, 1.0, OPEN) for term in self._units[ref].other_terms]
        if isinstance(node := self._nodes[ref], Sum):
            pairs = zip(node.left + node.right, node.right + node.left)
            return [
                *[(factor, self._value(other), OPEN) for factor, other in pairs],
                *[(term, 1.0, OPEN) for term in node.terms],
            ]

        rules, apply = self._rules[node.op, len(node.operands)], self.program.apply
        inputs, y = list(map(self._value, node.operands)), self._values[ref]
        needed = [i for i, operand in enumerate(node.operands) if operand in self._varying]
        if node.op.lists:
            every: list[Term] = []
            for rule in rules.partials:
                if needed and len(every) <= needed[-1]:
                    every += rule.replay([*inputs, y], apply)
            slopes = [every[i] for i in needed]
        elif isinstance(y, Scalar) and rules.partials == (FUSED_SLOPES.get(rules.forward),):
            slopes = [self.program.compute(SLOPE, y)]
        else:
            slopes = [rules.partials[i].replay([*inputs, y], apply)[0] for i in needed]
        return [
            (node.operands[i], d, rules.gates[i].replay(inputs, apply)[0] if rules.gates else OPEN)
            for i, d in zip(needed, slopes)
        ]

    def _gradient(self, ref: Ref) -> tuple[Term, bool]:
        """The sum of what reached a node, and whether all of it came through gates."""
        flows = self._flows.pop(ref, [])
        products = [
            (self.program.compute(GATED_PRODUCT, upstream, local), 1.0)
            if gated and not (type(local) is float and local == 1)
            else (upstream, local)
            for upstream, local, gated in flows
        ]
        return self.program.dot(products), bool(flows) and all(gated for _, _, gated in flows)
