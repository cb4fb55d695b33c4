"""Which slip, if any, gives the learner's own numbers for one equation."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from microbp.check.slips import name_slips, wrong_passes
from microbp.graph import Graph, Node, snapshot
from microbp.nn.losses import squared_error
from microbp.ops import dot
from microbp.support.text import figure
from microbp.testing.backprop.equations import Mismatch
from microbp.testing.findings import common_factor, slip_of_factor

_SUSPECTS = {
    "BP1": ["no-slope", "slope-of-output", "wrong-layer", "no-upstream"],
    "BP2": ["no-slope", "slope-of-output", "updated-weights", "no-transpose", "wrong-layer",
            "overwrite", "no-upstream"],
    "BP3": [],
    "BP4": ["no-transpose", "wrong-layer", "no-upstream"],
}  # fmt: skip


class Named(NamedTuple):
    slip: str | None
    how: str = ""  # a sentence, where it adds to the slip's title


def name(mismatches: Sequence[Mismatch]) -> Named:
    """They are of one equation, in one layer of networks of one size."""
    theirs = [float(x) for wrong in mismatches for x in wrong.theirs.flat]
    factor = common_factor(theirs, [float(x) for wrong in mismatches for x in wrong.right.flat])
    if factor and (slip := slip_of_factor(factor)):
        return Named(slip.id, f"Your numbers are {figure(factor)} times the right ones.")
    suspects, lr, how = _SUSPECTS[mismatches[0].equation], None, ""
    for wrong in mismatches:
        if not suspects or not np.isfinite(wrong.theirs).all():
            return Named(None)
        graph, numbers = _as_graph(wrong)
        if lr is None and "updated-weights" in suspects:
            lr = _step_size(graph, numbers)
        fits = name_slips(graph, numbers, lr=lr, slips=suspects)
        suspects, how = [fit.slip.id for fit in fits], fits[0].how if fits else ""
    if suspects[:1] == ["updated-weights"] and lr:
        return Named(
            suspects[0], f"Your numbers are those of weights updated with η = {figure(lr)}."
        )
    if suspects[:1] == ["wrong-layer"]:  # `how` ends with the place, which the report has already
        return Named(
            suspects[0], f"Your numbers come out if {how.partition(' in ')[0].rstrip(',')}."
        )
    return Named(suspects[0] if suspects else None)


def _as_graph(wrong: Mismatch) -> tuple[Graph, dict[Node, float]]:
    """The network up to the equation's layer, under a cost that gives it the learner's own δ."""
    case, i = wrong.case, wrong.i
    top = i + (wrong.equation == "BP2")
    net = case.network(top + 1)
    outputs = net(case.x.ravel().tolist())
    if wrong.source is None:
        graph = snapshot(squared_error(outputs, case.y.ravel().tolist()))
    else:
        a = case.a[top + 1]
        graph = snapshot(dot(outputs, (wrong.source / (a * (1 - a))).ravel().tolist()))
    neurons = net.layers[i].neurons
    if wrong.equation == "BP4":
        leaves = [w for neuron in neurons for w in neuron.w]
    else:
        leaves = [neuron.b for neuron in neurons if neuron.b is not None]
    numbers = dict(zip(map(graph.find, leaves), wrong.theirs.ravel().tolist(), strict=True))
    # The δ that it starts from is as they have it, so no slip may work by changing that.
    for neuron in net.layers[top].neurons if wrong.source is not None else ():
        if neuron.b is not None:
            bias = graph.find(neuron.b)
            numbers[bias] = bias.grad or 0.0
    return graph, numbers


def _step_size(graph: Graph, theirs: dict[Node, float]) -> float | None:
    """The η that would explain them best. An update moves δ in proportion to it."""
    if (unit := next(wrong_passes(graph, ["updated-weights"], lr=1.0), None)) is None:
        return None
    node = max(theirs, key=lambda node: abs(unit.grads[node] - (node.grad or 0.0)))
    moved = unit.grads[node] - (node.grad or 0.0)
    return (theirs[node] - (node.grad or 0.0)) / moved if moved else None
