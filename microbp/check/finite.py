"""Where the first NaN or infinity arose, in the forward pass or in the backward pass."""

from collections.abc import Iterator
from math import isfinite, isinf, isnan

from microbp.graph import Flow, Ledger, Node, Words
from microbp.support.nan import first_nan
from microbp.support.text import figure


def non_finite(words: Words) -> list[str]:
    """A sentence for each place where the numbers first left the finite floats."""
    graph = words.graph
    if isnan(graph.output.value):
        node = source = first_nan(graph.nodes)
        while infinite := [x for x in source.inputs if isinf(x.value)]:
            source = min(infinite, key=lambda x: x.order)
        return [words.nan(node)] if source is node else [_infinity(words, source), words.nan(node)]
    broken = [leaf for leaf in graph.leaves if not isfinite(leaf.grad or 0.0)]
    infinite = [node for node in graph.nodes if isinf(node.value) and node.grad is not None]
    if not broken and isfinite(graph.output.value):  # an infinity typed in may be a mask
        infinite = [node for node in infinite if node.op and all(map(isfinite, node.numbers))]
    sentences = [_infinity(words, infinite[0])] if infinite else []
    return [*sentences, *_backward(words, broken)] if broken else sentences


def stopped_nan(words: Words) -> list[str]:
    """A note on a NaN that never reaches the output."""
    if (node := next((node for node in words.graph.nodes if isnan(node.value)), None)) is None:
        return []
    return [f"A NaN arose in {words.call(node)}, but a closed gate keeps it from the output."]


def _infinity(words: Words, node: Node) -> str:
    if node.op is None:
        return f"The first infinity is in {words.call(node)}, before the forward pass began."
    why = ": it overflows" if all(map(isfinite, node.numbers)) else ""
    if node.op.domain and not {0, -1}.isdisjoint(node.numbers):  # the poles of 1/a and log1p
        why = f": {node.op} needs {node.op.domain}"
    return f"The first infinity arose in the forward pass, in {words.call(node)}{why}."


def _backward(words: Words, broken: list[Node]) -> Iterator[str]:
    graph, feeds = words.graph, set(broken)  # the nodes with an open way to a broken leaf
    for node in graph.nodes:
        if any(x in feeds and local is not None for _, x, local in node.edges()):
            feeds.add(node)

    ledger, told_infinity = Ledger(graph), False
    steps = enumerate(graph.operations)
    for node, flow in ((node, flow) for k, node in steps for flow in ledger.flows(k)):
        if flow.input in feeds and (isnan(flow.total) or (isinf(flow.total) and not told_infinity)):
            what, edge = (
                "a NaN" if isnan(flow.total) else "an infinity",
                words.edge(flow.input, node),
            )
            how = _how(words, node, flow)
            yield f"The backward pass first makes {what} on {edge}, where {how}."
            if isnan(flow.total):
                break
            told_infinity = True
    ends = [f"{words.gradient(leaf)} is {figure(leaf.grad or 0.0)}" for leaf in broken[:2]]
    if len(broken) > 2:
        ends[1] = f"{len(broken) - 1:,} more gradients are not finite"
    yield f"So {' and '.join(ends)}."


def _how(words: Words, node: Node, flow: Flow) -> str:
    is_bad = isnan if isnan(flow.total) else isinf
    if is_bad(flow.local):
        return f"{words.call(node)} has a local derivative of {figure(flow.local)}"
    if is_bad(flow.contribution):
        return (
            f"the gradient {figure(node.grad or 0.0)} is multiplied by {figure(flow.local)}, "
            f"the local derivative of {words.call(node)}"
        )
    return (
        f"{figure(flow.contribution)} is added to a running total of {figure(flow.before or 0.0)}"
    )
