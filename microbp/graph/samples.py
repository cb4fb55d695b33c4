"""The terms that an output adds up, and which of them belong to one sample."""

import math
from collections.abc import Mapping, Sequence
from itertools import chain
from typing import NamedTuple

from microbp import ops
from microbp.graph.node import Node

_SUMS = (ops.add, ops.subtract, ops.plain_sum)


def summands(output: Node) -> tuple[list[Node], list[Node]]:
    """The additions that lead to the output, scaled subtotals too, and the operations added."""
    top = output
    while top.op not in _SUMS and len(inputs := top.inputs) == 1:  # a mean, or a root
        (top,) = inputs
    sums, terms = [top] if top.op in _SUMS else [], list[Node]()
    seen = {top}
    for node in sums:  # the list grows as we walk it
        for x in node.operands:
            if type(x) is not float and x.op is not None and x not in seen:
                seen.add(x)
                scales = x.op in (ops.multiply, ops.divide) and len(x.inputs) == 1
                adds = (x.inputs[0] if scales else x).op in _SUMS
                (sums if adds else terms).append(x)
    return sums, terms


def find_samples(nodes: Sequence[Node], weights: Sequence[Node]) -> dict[Node, int]:
    """Each operation's sample, or nothing unless there are several.

    Samples are like terms that share a weight and no operation. Terms that do share one, as
    the time steps of a recurrent network do, belong to one sample.
    """
    _, terms = summands(nodes[-1])
    # A term made straight from leaves, such as a penalty w², belongs to no sample.
    terms = [term for term in terms if any(x.op is not None for x in term.inputs)]
    if len(terms) < 2:
        return {}
    term_of = {term: k for k, term in enumerate(sorted(terms, key=lambda term: term.order))}
    parent = list(range(len(terms)))  # union-find: terms with one root share an operation

    def root(k: int) -> int:
        while parent[k] != k:
            parent[k] = parent[parent[k]]
            k = parent[k]
        return k

    for node in reversed(nodes):
        if (k := term_of.get(node)) is not None:
            for x in node.operands:
                if type(x) is not float and x.op and (other := term_of.setdefault(x, k)) != k:
                    low, high = sorted((root(k), root(other)))
                    parent[high] = low
    numbers: dict[int, int] = {}
    samples = [numbers.setdefault(root(k), len(numbers)) for k in range(len(terms))]
    sample_of = {node: samples[k] for node, k in term_of.items()}

    first, last = ([x for x in sample_of if sample_of[x] == k] for k in (0, len(numbers) - 1))
    alike = len(numbers) > 1 and {node.op for node in first} == {node.op for node in last}
    shared = set(weights).intersection(*(chain(*(x.operands for x in xs)) for xs in (first, last)))
    return sample_of if alike and shared else {}


class Batch(NamedTuple):
    """How the output is made of its samples' losses."""

    losses: list[Node | None]  # None where no one node is the sample's whole part of the output
    divisor: int  # their number if the output takes their mean, and otherwise 1


def is_mean(share: float, samples: int) -> bool:
    """Whether terms of this weight make a mean: 1/N; or 1/2N or 1/KN, with the rest a sample's."""
    times = ops.divide(1.0, abs(share) * samples)
    return math.isfinite(times) and round(times) > 0 and math.isclose(times, round(times))


def find_batch(output: Node, sample_of: Mapping[Node, int]) -> Batch:
    terms: dict[int, list[Node]] = {}
    for term in summands(output)[1]:
        if term in sample_of:
            terms.setdefault(sample_of[term], []).append(term)

    n, first = len(terms), min(chain(*terms.values()), key=lambda term: term.order, default=None)
    divisor = n if first and is_mean(first.grad or 0.0, n) else 1

    def whole_loss(parts: list[Node]) -> Node | None:
        is_whole = len(parts) == 1 and math.isclose(parts[0].grad or 0.0, 1 / divisor)
        return parts[0] if is_whole else None

    return Batch([whole_loss(terms[k]) for k in range(n)], divisor)
