"""Sums written term by term, such as `sum(w * x for ...) + b`, become `dot` and `total` nodes.

So a neuron built by hand, or `W @ x` on object arrays, runs as a dense block too.
"""

from collections import Counter

from microbp.compiler.trace.listing import Node, Trace
from microbp.ops import add, multiply, plain_sum, weighted_sum


def gather_sums(trace: Trace) -> dict[int, Node]:
    """The trace's nodes by reference, without those that a sum has absorbed.

    A `dot` here may end in any number of extra terms, so its node starts with its length.
    """
    nodes = dict(enumerate(trace.nodes, sum(trace.widths)))
    uses = Counter(r for _, refs in trace.nodes for r in refs if r >= 0)
    uses.update(trace.outputs)

    def private(r: int, *ops: object) -> bool:
        return r in nodes and uses[r] == 1 and nodes[r][0] in ops

    def weighted(r: int) -> bool:
        if not private(r, multiply):
            return False
        w, x = sorted(nodes[r][1])
        return w < 0 <= x and (~w < trace.trained or trace.fixed[~w - trace.trained] is None)

    for r in reversed(range(sum(trace.widths), sum(trace.widths) + len(trace.nodes))):
        if r not in nodes:
            continue
        op, refs = nodes[r]
        if op is weighted_sum:
            nodes[r] = (op, (len(refs) // 2, *refs))
        elif op in (add, plain_sum):
            terms: list[int] = []  # last first
            while True:  # opening only a sum's first term keeps the order of addition
                if len(refs) == 2 and not private(refs[0], add, plain_sum):
                    refs = refs[::-1] if private(refs[1], add, plain_sum) else refs
                if not (refs and private(refs[0], add, plain_sum)):
                    break
                terms += refs[:0:-1]
                refs = nodes.pop(refs[0])[1]
            terms = [*refs, *reversed(terms)]
            products = [term for term in terms if weighted(term)]
            if len(products) >= 2:
                rest = [term for term in terms if not weighted(term)]
                ws, xs = zip(*(sorted(nodes.pop(term)[1]) for term in products), strict=True)
                nodes[r] = (weighted_sum, (len(ws), *ws, *xs, *rest))
            else:
                nodes[r] = (plain_sum, tuple(terms))
    return nodes
