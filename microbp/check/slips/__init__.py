"""The ways in which people get backprop wrong. Each can be run on a `Graph`.

A slip is named only where running it gives the learner's own numbers.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from microbp.check.slips.passes import Grads, Situation
from microbp.check.slips.table import SLIPS, Slip, slip_named
from microbp.graph import Graph, Node
from microbp.graph.rival import Rival
from microbp.support.nan import agree

# fmt: off
__all__ = [
    "SLIPS", "Grads", "Slip", "WrongPass", "name_slips", "slip_named", "wrong_answers",
    "wrong_pass", "wrong_passes",
]
# fmt: on


class WrongPass(NamedTuple):
    slip: Slip
    how: str  # which variant it is, as a clause: "g′ is left out in the output layer"
    grads: Grads  # of every node

    @property
    def rival(self) -> Rival:
        return Rival(self.slip.id, self.grads, [str(self)])

    def __str__(self) -> str:
        how = self.how if self.how[0] in "gδ" else self.how[0].upper() + self.how[1:]
        return f"{how}. {self.slip.advice}"


def _passes(situation: Situation, slip: Slip) -> Iterator[WrongPass]:
    """The slip's variants, without those that change nothing or repeat an earlier one."""
    nodes = situation.graph.nodes
    seen = set()
    for how, grads in slip.variants(situation):
        if (numbers := tuple([grads[node] for node in nodes])) not in seen:
            seen.add(numbers)
            if not all(agree(grads[node], node.grad or 0.0) for node in nodes):
                yield WrongPass(slip, how, grads)


def wrong_passes(
    graph: Graph,
    slips: Iterable[str] = SLIPS,
    *,
    lr: float | None = None,
    earlier: Grads | None = None,
    carried: Grads | None = None,
) -> Iterator[WrongPass]:
    """Every variant of these slips that applies: that is, gives some other gradient.

    `lr` is the step size η, and `earlier` is what each `.grad` held before this pass. Without
    them, the slips that need them do not apply. `carried` holds gradients that the learner wrote
    down and went on from: each such node passes on that number, whatever reaches it.
    """
    situation = Situation(graph, lr, earlier or {}, carried or {})
    for name in slips:
        yield from _passes(situation, slip_named(name))


def wrong_pass(
    graph: Graph, name: str, *, lr: float | None = None, earlier: Grads | None = None
) -> WrongPass:
    """One slip, to show. The earlier pass, unless it is given, is this one run once before."""
    if earlier is None:
        earlier = {node: node.grad or 0.0 for node in graph.nodes}
    for wrong in wrong_passes(graph, [name], lr=lr, earlier=earlier):
        if not all(agree(wrong.grads[w], w.grad or 0.0) for w in graph.weights):
            return wrong
    slip = slip_named(name)
    raise ValueError(f"the slip {slip.id} changes no weight's gradient here: it needs {slip.needs}")


def name_slips(
    graph: Graph,
    theirs: Grads,
    *,
    rtol: float = 1e-6,
    atol: float = 1e-12,
    lr: float | None = None,
    earlier: Grads | None = None,
    slips: Iterable[str] = SLIPS,
    layers: bool = True,
) -> list[WrongPass]:
    """The slips that give all of the learner's gradients, each by its first variant that does.

    There are none if the gradients are right. Several mean that these numbers cannot tell them
    apart: gradients of more nodes may. `layers=False` is for an engine, which knows only
    operations: it leaves out the variants that go by layers.
    """

    def reproduces(grad: Callable[[Node], float | None]) -> bool:
        return all(agree(grad(node) or 0.0, x, rtol, atol) for node, x in theirs.items())

    if reproduces(lambda node: node.grad):
        return []
    situation = Situation(graph, lr, earlier or {}, theirs=theirs, layers=layers)
    found = (
        next((p for p in _passes(situation, slip_named(name)) if reproduces(p.grads.get)), None)
        for name in slips
    )
    return [wrong for wrong in found if wrong]


def wrong_answers(
    passes: Iterable[WrongPass], quantity: Callable[[Grads], float], right: float
) -> list[tuple[float, WrongPass]]:
    """What the passes give for a quantity that follows from the gradients, where it is not right.

    Each slip gives each of its numbers once. Two slips may give the same number.
    """
    answers: dict[tuple[str, str], tuple[float, WrongPass]] = {}
    for wrong in passes:
        if math.isfinite(number := quantity(wrong.grads)) and not agree(number, right):
            answers.setdefault((wrong.slip.id, f"{number + 0.0:.9g}"), (number, wrong))
    return list(answers.values())
