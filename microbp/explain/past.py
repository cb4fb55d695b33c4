"""What the leaves held in the forward pass, if they have changed since, as after an update.

A node keeps its value and its local derivatives, but not its inputs' values. They can nearly
always be read back: ∂(w·x)/∂x is the old w, and a bias is what the sum has left over.
"""

from __future__ import annotations

import math

from microbp.backward import CLOSED
from microbp.explain.templates import close
from microbp.value import Value


def _inputs(node: Value, old: dict[Value, float]) -> list[float]:
    return [x if type(x) is float else old[x] if x in old else float(x.data) for x in node.operands]


def _differ(recorded: float, slope: float) -> bool:
    return recorded is not CLOSED and not close(recorded, slope)


def adds_up(node: Value, old: dict[Value, float]) -> bool:
    """Whether the node's value and local derivatives follow from its inputs, `old` ones first."""
    assert node.op is not None
    inputs = _inputs(node, old)
    y, slopes = node.op.value(inputs), node.op.slopes(inputs, node.data)
    if y != node.data and not close(
        y, node.data
    ):  # where terms cancel, rounding goes by their size and not by y's
        size = sum(abs(x * d) for x, d in zip(inputs, slopes, strict=True))
        if not abs(y - node.data) <= 1e-14 * size < math.inf:
            return False
    return not [i for i, _, d in node.edges() if d != slopes[i] and _differ(d, slopes[i])]


def _recover(node: Value, suspects: set[Value], old: dict[Value, float]) -> dict[Value, float]:
    """Values for the leaves in `suspects` with which the node may add up again."""
    op, edges = node.op, list(node.edges())
    assert op is not None
    found: dict[Value, float] = {}
    letters = dict(zip("abc", op.split(node.operands), strict=False))
    positions = op.split(range(len(node.operands)))
    partials = {i: d for i, _, d in edges if d is not CLOSED}
    for formula, where in zip(op.partial_formulas, positions, strict=False):
        if formula in letters:  # this partial is simply another operand
            xs = letters[formula]
            pairs = zip(where, xs, strict=True) if isinstance(where, range) else [(where, xs)]
            found |= {x: partials[i] for i, x in pairs if i in partials and x in suspects}

    # Any other change shows in the value. If one leaf is left to explain it, solve for that leaf.
    rest = {x for x in suspects if x not in found and x.role not in ("input", "target")}
    rest = rest or suspects - found.keys()
    known = {x: old[x] for _, x, _ in edges if x in old} | found
    gap = node.data - op.value(_inputs(node, known))
    if len(rest) == 1 and gap:
        (leaf,) = rest
        if slope := sum(d for _, x, d in edges if x is leaf):
            solved = leaf.data + gap / slope
            short = round(solved, 10)  # 0, rather than 1e-17
            exact = op.value(_inputs(node, known | {leaf: short})) == node.data
            found[leaf] = short if exact else solved
    return found


def old_values(nodes: list[Value]) -> tuple[dict[Value, float], set[Value]]:
    """The old values of the leaves that have changed; and the leaves that may have, past recall."""
    old: dict[Value, float] = {}
    lost: set[Value] = set()
    unsettled = {node for node in nodes if node.op is None}
    for node in nodes:
        if not unsettled:
            break
        if node.op is None or unsettled.isdisjoint(operands := node.operands):
            continue
        if not adds_up(node, old):
            suspects = unsettled.intersection(operands)
            found = _recover(node, suspects, old)
            if not adds_up(node, {x: old[x] for x in node.inputs if x in old} | found):
                lost |= suspects
                continue
            old |= {x: value for x, value in found.items() if value != x.data}
        unsettled.difference_update([x for _, x, d in node.edges() if d])
    return old, lost & unsettled
