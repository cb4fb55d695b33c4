"""Sums written term by term, such as `sum(w * x for ...) + b`, become one node each.

So a neuron built by hand, or `W @ x` on object arrays, runs as a dense block too.
"""

from collections import Counter
from typing import NamedTuple

from microbp import ops
from microbp.compiler.lower.scalars import SHORT
from microbp.compiler.trace.listing import Operation, Ref, Trace

_ADDITIONS = (ops.add, ops.plain_sum)


class Sum(NamedTuple):
    """Σ left·right + Σ terms. It stands for `dot`, `total` and `+` alike."""

    left: tuple[Ref, ...]
    right: tuple[Ref, ...]
    terms: tuple[Ref, ...]

    @property
    def operands(self) -> tuple[Ref, ...]:
        return self.left + self.right + self.terms


def gather_sums(trace: Trace) -> dict[Ref, Operation | Sum]:
    """The trace's operations, oldest first, without those that a sum has absorbed."""
    pending = dict(zip(trace.results, trace.operations, strict=True))
    if not trace.standard_sums:
        return dict(pending)
    shared, constants = trace.shared, trace.constants()
    uses = Counter([ref for _, operands in trace.operations for ref in operands if ref in pending])
    uses.update(trace.outputs)

    def is_inner_sum(ref: Ref) -> bool:
        return ref in pending and uses[ref] == 1 and pending[ref].op in _ADDITIONS

    def is_inner_product(ref: Ref) -> bool:
        return ref in pending and uses[ref] == 1 and pending[ref].op is ops.multiply

    def is_weight(ref: Ref) -> bool:
        return ref in shared and ref not in constants

    def is_weighted(product: Ref) -> bool:
        """Whether just one of its factors is a weight."""
        a, b = pending[product].operands
        return is_weight(a) != is_weight(b)

    def weight_first(product: Ref) -> tuple[Ref, ...]:
        factors = pending.pop(product).operands
        return factors[::-1] if is_weight(factors[1]) else factors

    def flattened(operands: tuple[Ref, ...]) -> tuple[Ref, ...]:
        """Opens only a sum's first term, which keeps the order of addition."""
        later: list[Ref] = []  # last first
        while operands:
            if len(operands) == 2 and not is_inner_sum(operands[0]) and is_inner_sum(operands[1]):
                operands = operands[::-1]
            if not is_inner_sum(operands[0]):
                break
            later += reversed(operands[1:])
            operands = pending.pop(operands[0]).operands
        return (*operands, *reversed(later))

    def without_zeros(terms: list[Ref]) -> tuple[Ref, ...]:
        """Products do without the 0 that `sum` starts from, or that `dot` has for a bias."""
        return tuple([term for term in terms if constants.get(term) != 0])

    def as_sum(terms: tuple[Ref, ...]) -> Sum:
        products = list(filter(is_inner_product, terms))
        if len(weighted := list(filter(is_weighted, products))) >= 2:
            products = weighted
        elif len(products) < 2 or len(terms) <= SHORT:
            return Sum((), (), terms)
        ws, xs = zip(*map(weight_first, products), strict=True)
        absorbed = set(products)
        return Sum(ws, xs, without_zeros([term for term in terms if term not in absorbed]))

    nodes: dict[Ref, Operation | Sum] = {}
    while pending:  # newest first, so that the outermost sum absorbs the others
        ref, operation = pending.popitem()
        if operation.op is ops.weighted_sum:
            left, right, bias = operation.op.split(operation.operands)
            nodes[ref] = Sum(left, right, without_zeros([bias]))
        elif operation.op in _ADDITIONS:
            nodes[ref] = as_sum(flattened(operation.operands))
        else:
            nodes[ref] = operation
    return dict(reversed(nodes.items()))
