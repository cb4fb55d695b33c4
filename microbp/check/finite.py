"""Where the first NaN or infinity arose, in the forward pass or in the backward pass."""

from __future__ import annotations

from collections.abc import Iterator
from math import isfinite, isinf

from microbp.backward import CLOSED, age, first_nan
from microbp.explain.formulas import figure
from microbp.graph.graph import Flow, Record
from microbp.support.text import printable
from microbp.value import Value


class Describer:
    """Words for the nodes of one pass, under the names that `steps` and the pictures use."""

    def __init__(self, record: Record, notation: str) -> None:
        self.record, self.notation = record, notation

    def name(self, node: Value) -> str:
        return str(self.record.names(self.notation)[node])

    def names(self, nodes: list[Value]) -> str:
        shown = [self.name(node) for node in nodes[:6]]
        shown += [f"{len(nodes) - 6:,} more"] * (len(nodes) > 6)
        return " and ".join(filter(None, [", ".join(shown[:-1]), shown[-1]]))

    def gradient(self, node: Value) -> str:
        return f"∂{self.name(self.record.output)}/∂{self.name(node)}"

    def call(self, node: Value) -> str:
        """`v3 = log(-4)`, and the line of the user's script if that is known."""
        if node.op is None:
            return f"the leaf {self.name(node)}"
        operands = node.operands
        shown = [figure(self.record.value(x)) for x in operands[:6]] + ["…"] * (len(operands) > 6)
        line = self.record.source(node)
        place = f" [{printable(line)}]" if line else ""
        return f"{self.name(node)} = {printable(node.op)}({', '.join(shown)}){place}"

    def edge(self, x: Value, node: Value) -> str:
        return f"the edge {self.name(x)} → {self.name(node)}"


def non_finite(say: Describer) -> list[str]:
    """A sentence for each place where the numbers first left the finite floats."""
    record = say.record
    if record.output.data != record.output.data:
        return list(_forward_nan(say, first_nan(record.output)))
    broken = [leaf for leaf in record.leaves if not isfinite(record.grads.get(leaf, 0.0))]
    infinite = [node for node in record.nodes if isinf(node.data) and node in record.grads]
    if not broken and isfinite(record.output.data):  # an infinity typed in may be a mask
        infinite = [node for node in infinite if _all_finite(record, node) and node.op]
    sentences = [_forward_infinity(say, infinite[0])] if infinite else []
    return [*sentences, *(_backward(say, broken) if broken else ())]


def stopped_nan(say: Describer) -> list[str]:
    """A note on a NaN that never reaches the output."""
    node = next((node for node in say.record.nodes if node.data != node.data), None)
    if node is None:
        return []
    return [f"A NaN arose in {say.call(node)}, but a closed gate keeps it from the output."]


def _all_finite(record: Record, node: Value) -> bool:
    return all(isfinite(record.value(x)) for x in node.operands)


def _needs(node: Value) -> str:
    return f": {node.op} needs {node.op.domain}" if node.op and node.op.domain else ""


def _forward_nan(say: Describer, node: Value) -> Iterator[str]:
    if node.op is None:
        yield f"The first NaN is in {say.call(node)}, before the forward pass began."
        return
    behind = [x for x in node.inputs if isinf(x.data)]
    seen = set(behind)
    for x in behind:  # back along the infinities, to the one that began them
        fresh = [a for a in dict.fromkeys(x.inputs) if isinf(a.data) and a not in seen]
        seen.update(fresh)
        behind += fresh
    if behind:
        yield _forward_infinity(say, min(behind, key=age))
    needs = "" if behind else _needs(node)
    yield f"The first NaN arose in the forward pass, in {say.call(node)}{needs}."


def _forward_infinity(say: Describer, node: Value) -> str:
    if node.op is None:
        return f"The first infinity is in {say.call(node)}, before the forward pass began."
    pole = any(say.record.value(x) in (0, -1) for x in node.operands) and _needs(node)
    why = pole or (": it overflows" if _all_finite(say.record, node) else "")
    return f"The first infinity arose in the forward pass, in {say.call(node)}{why}."


def _backward(say: Describer, broken: list[Value]) -> Iterator[str]:
    record, feeds = say.record, set(broken)  # the nodes with an open way to a broken leaf
    for node in record.nodes:
        if any(x in feeds and local is not CLOSED for _, x, local in node.edges()):
            feeds.add(node)

    totals, told_infinity = {record.output: 1.0}, False
    flows = ((node, flow) for node in record.operations for flow in record.flows(node))
    for node, flow in flows:
        if not flow.passes or flow.input not in feeds:
            continue
        before = totals.get(flow.input, 0.0)
        totals[flow.input] = total = before + flow.contribution
        if total != total or (isinf(total) and not told_infinity):
            what = "an infinity" if isinf(total) else "a NaN"
            yield (f"The backward pass first makes {what} on {say.edge(flow.input, node)}, "
                   f"where {_how(say, node, flow, before, isinf(total))}.")  # fmt: skip
            told_infinity = True
        if total != total:
            break
    others = f", and {len(broken) - 1:,} more leaves are spoilt too" * (len(broken) > 2)
    shown = broken[:1] if others else broken
    ends = " and ".join(f"{say.gradient(x)} is {figure(record.grads[x])}" for x in shown)
    yield f"So {ends}{others}."


def _how(say: Describer, node: Value, flow: Flow, before: float, infinite: bool) -> str:
    def bad(x: float) -> bool:
        return isinf(x) if infinite else x != x

    if bad(flow.local):
        return f"{say.call(node)} has a local derivative of {figure(flow.local)}"
    if bad(flow.contribution):
        return (
            f"the gradient {figure(say.record.grads[node])} is multiplied by "
            f"{figure(flow.local)}, the local derivative of {say.call(node)}"
        )
    return f"{figure(flow.contribution)} is added to a running total of {figure(before)}"
