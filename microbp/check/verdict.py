"""Reaching a gradient check's verdict.

We ask three questions. Does each node's rule match its own op? Does the graph hold everything
that moves with the inputs? And does the whole gradient match differences of the whole function?
"""

import math
import random
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from microbp.check.rules import Finding, check_node, show_corner, size_of
from microbp.check.subject import Move, Subject
from microbp.graph import Node
from microbp.ops import select
from microbp.support.nan import outside_domain
from microbp.support.slopes import NEGLIGIBLE, ROUNDING, TOLERANCE, Outcome, Slice, Slope
from microbp.support.text import figure, show_call

ONE_BY_ONE = 20  # with more inputs than this, the whole is measured along random directions
DIRECTIONS = 3
SAMPLE = 200  # nodes of each built-in op that are checked while the whole agrees
RANDOM = (
    "No rule was found wrong. But the function gives different results at one point, so "
    "differences mean nothing. If it draws random numbers, fix the seed inside it."
)


@dataclass(frozen=True, repr=False)
class Check:
    """What `gradcheck` found. It prints as sentences, and is true only if the verdict is "ok"."""

    verdict: str  # "ok", "wrong", "corner" or "inconclusive"
    sentences: list[str]
    gradient: list[float]  # as the backward pass gives it
    wrong_ops: list[str] = field(default_factory=list)

    @property
    def ok(self) -> bool:
        return self.verdict == "ok"

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        return "\n".join([f"Gradient check: {self.verdict}.", *self.sentences])


class Checker:
    """The check of one subject, given a name for each of its leaves."""

    def __init__(self, subject: Subject, name: Callable[[Node], str]) -> None:
        self.subject, self.leaves, self.leaf_name = subject, subject.leaves, name
        nodes, self.output = subject.graph.nodes, subject.graph.output
        if math.isnan(self.output.value):
            raise outside_domain(nodes)
        if math.isinf(self.output.value):
            first = next(node for node in nodes if math.isinf(node.value))
            place = show_call(first.op, first.numbers) if first.op else "a leaf"
            raise ValueError(f"the point is outside the function's domain, or it overflows there: "
                             f"{place} is {first.value}")  # fmt: skip

        self.moving = set(self.leaves)  # the nodes that change when the leaves do
        self.suspects: list[Node] = []  # the nodes whose rules the gradient rests on
        self.on_corners: list[Node] = []
        self.size = abs(self.output.value)  # each node's rounding, as the output feels it
        for node in nodes:
            if node.op is None or self.moving.isdisjoint(node.operands):
                continue
            if any(x in self.moving and d is not None for x, d in zip(node.operands, node.slopes)):
                self.moving.add(node)
            switching = node.op is select and node.operands[0] in self.moving
            if node.at_corner or (switching and node.numbers[0] == 0):
                self.on_corners.append(node)
            if node.grad is not None:
                self.suspects.append(node)
                felt = abs(node.grad) * size_of(node.op, node.numbers, node.value)
                self.size += felt if felt < math.inf else 0.0

        if not self.moving.isdisjoint(subject.reused()):
            raise ValueError("the function reuses nodes that were built before it was called: "
                             "build everything from the parameters inside it")  # fmt: skip

    def check(self) -> Check:
        sample = _sample(self.suspects)
        findings = self._check_rules(sample)
        if (wrong := self._wrong_rules(findings)) is not None:
            return wrong

        sealed = True
        if cut := self._find_cut(self.leaves):
            if self.subject.is_random():
                return self._report("inconclusive", RANDOM)
            for probe in self._probes():
                lost = self._measure(probe, lost=True).outcome
                if lost is Outcome.DIFFERS and (sentences := self._explain_cut(probe, cut)):
                    return self._report("wrong", *sentences)
                sealed = sealed and lost is Outcome.AGREES

        doubts = []
        for probe in self._probes():
            if (slope := self._measure(probe)).outcome is not Outcome.AGREES:
                doubts.append((probe, slope))
                if len(probe) > 1:
                    break
        if not doubts:
            return self._report("ok", self._agreement())
        if len(sample) < len(self.suspects):
            findings = self._check_rules(self.suspects)
        wrong = self._wrong_rules(findings)
        return self._weigh(doubts, findings, sealed) if wrong is None else wrong

    def _weigh(self, doubts: list[tuple[Move, Slope]], found: list[Finding], sealed: bool) -> Check:
        """The verdict where no rule is wrong and nothing is lost, yet the whole is in doubt."""
        if self.subject.is_random():
            return self._report("inconclusive", RANDOM)
        rough = (Outcome.CORNER, Outcome.EDGE)
        corners = [str(f) for f in found if f.slope.outcome in rough]
        corners = corners or [
            f"{show_call(node.op, node.numbers)} is exactly at its corner."
            for node in self.on_corners
        ]
        seen = [(probe, slope) for probe, slope in doubts if slope.outcome is Outcome.CORNER]
        probe, slope = seen[0] if seen else doubts[0]
        name, claim = self._name(probe), self._claim(probe)
        if seen and not corners:
            corners = [f"Along {name} the function has {show_corner(slope)}."]
        if not corners and slope.outcome is Outcome.EDGE:
            corners = [f"Along {name}, the function ends at this point, on one side at least."]
        if corners:
            advice = "Differences cannot judge a gradient here: check at a point nearby."
            return self._report("corner", *list(dict.fromkeys(corners))[:3], advice)

        if not math.isfinite(claim):
            return self._report(
                "inconclusive", f"The gradient along {name} is {claim}: diagnose() says why."
            )
        unclear = all(slope.outcome is Outcome.UNCLEAR for _, slope in doubts)
        if unclear and sealed and not found and self._adds_up():
            return self._report(
                "ok",
                f"Round-off hides the slope of the whole function along {name}. But every rule "
                "holds and the graph is not cut, so the chain rule gives the gradient.",
            )
        return self._report(
            "inconclusive",
            f"Along {name} the backward pass gives {figure(claim, 7)}, and differences give about "
            f"{figure(slope.value, 4)}.",
            *map(str, found[:1]),
            "No rule was found wrong. Round-off is too large here to say more: check at a point "
            "where the numbers are closer to 1.",
        )

    def _check_rules(self, nodes: list[Node]) -> list[Finding]:
        return [finding for node in nodes for finding in check_node(node, self.moving)]

    def _wrong_rules(self, findings: list[Finding]) -> Check | None:
        wrong: dict[tuple[str, int], Finding] = {}  # the clearest case for each rule
        differing = (f for f in findings if f.slope.outcome is Outcome.DIFFERS)
        for f in sorted(differing, key=lambda f: f.slope.error / (abs(f.slope.value) or 1e-300)):
            wrong.setdefault((f.op.name, 0 if f.op.lists else f.position), f)
        if not wrong:
            return None
        sentences = [str(wrong[key]) for key in sorted(wrong)]
        return self._report("wrong", *sentences, ops=sorted({name for name, _ in wrong}))

    def _probes(self) -> list[Move]:
        """The directions in which to measure the whole."""
        if len(self.leaves) <= ONE_BY_ONE:
            return [{leaf: 1.0} for leaf in self.leaves]
        return [_direction(self.leaves, seed) for seed in range(DIRECTIONS)]

    def _claim(self, probe: Move) -> float:
        return sum((leaf.grad or 0.0) * v for leaf, v in probe.items())

    def _measure(self, probe: Move, lost: bool = False) -> Slope:
        """The function's slope along a direction, or only the part of it that the graph lacks."""
        f = self.subject.lost if lost else self.subject.value
        origin, size = 1.0, self.size
        if len(probe) == 1:
            origin = next(iter(probe)).value
        else:  # the moved point is rounded too
            size += sum(abs((leaf.grad or 0.0) * leaf.value) for leaf in probe)
        middle = f({}) if lost or self.subject.detached else self.output.value
        line = Slice(lambda h: f(_moved(probe, h)), middle, size, origin)
        return line.measure(0.0 if lost else self._claim(probe))

    def _find_cut(self, leaves: Sequence[Node]) -> str | None:
        rng = random.Random(0)
        near = {w: w.value * (1 + rng.uniform(1e-6, 2e-6)) for w in leaves}
        far = {w: w.value + rng.uniform(1e-6, 2e-6) for w in leaves}  # for leaves at or near 0
        return self.subject.find_cut(near) or self.subject.find_cut(far)

    def _explain_cut(self, probe: Move, cut: str) -> list[str]:
        leaves = list(probe)
        while len(leaves) > 1:  # halve the direction until one leaf is left
            halves = leaves[: len(leaves) // 2], leaves[len(leaves) // 2 :]
            first = self._measure(_direction(halves[0], 0), lost=True).outcome is Outcome.DIFFERS
            leaves = halves[0] if first else halves[1]
        if self._measure({leaves[0]: 1.0}, lost=True).outcome is Outcome.DIFFERS:
            probe = {leaves[0]: 1.0}
        if (slope := self._measure(probe)).outcome is Outcome.AGREES:
            return []  # the cut does no harm
        measured = f"is {figure(slope.value, 7)}" if slope.outcome is Outcome.DIFFERS else "differs"
        return [
            f"Every rule holds, but along {self._name(probe)} the backward pass gives "
            f"{figure(self._claim(probe), 7)} and the slope {measured}: the graph is cut.",
            self._find_cut(list(probe)) or cut,
            "A number read through .data carries no gradient. Compute with the Value itself, or "
            "write .detach() if the cut is meant.",
        ]

    def _adds_up(self) -> bool:
        """Whether the backward pass kept its own digits: large flows may cancel to a small sum."""
        bulk: dict[Node, float] = defaultdict(float, {self.output: 1.0})
        for node in reversed(self.suspects):
            for _, x, local in node.edges():
                bulk[x] += 0.0 if local is None else bulk[node] * abs(local)
        return all(
            ROUNDING * bulk[w] <= TOLERANCE * abs(w.grad or 0.0) + NEGLIGIBLE < math.inf
            for w in self.leaves
        )

    def _name(self, probe: Move) -> str:
        return self.leaf_name(next(iter(probe))) if len(probe) == 1 else "a random direction"

    def _agreement(self) -> str:
        n = len(self.leaves)
        if self.moving.isdisjoint(self.subject.graph.nodes):
            return "The function uses none of the given inputs, so its gradient is 0."
        where = self.leaf_name(self.leaves[0]) if n == 1 else f"each of the {n} inputs"
        if n > ONE_BY_ONE:
            where = f"{DIRECTIONS} random directions through all {n:,} inputs"
        held = ", with detached values held still" if self.subject.detached else ""
        return f"The backward pass agrees with finite differences along {where}{held}."

    def _report(self, verdict: str, *sentences: str, ops: Sequence[str] = ()) -> Check:
        gradient = [leaf.grad or 0.0 for leaf in self.leaves]
        return Check(verdict, list(sentences), gradient, list(ops))


def _direction(leaves: Sequence[Node], seed: int) -> Move:
    """A random direction that moves each leaf in proportion to its size."""
    if len(leaves) == 1:
        return {leaves[0]: 1.0}
    rng = random.Random(seed)
    return {w: rng.choice((-1, 1)) * rng.uniform(0.5, 1) * (abs(w.value) or 1.0) for w in leaves}


def _moved(direction: Move, h: float) -> Move:
    return {leaf: leaf.value + h * v for leaf, v in direction.items()}


def _sample(nodes: list[Node]) -> list[Node]:
    """Every node of a user's op, and an even spread of each built-in op's."""
    by_op: dict[Any, list[Node]] = defaultdict(list)
    for node in nodes:
        by_op[node.op].append(node)
    rng, sample = random.Random(0), []
    for op, some in by_op.items():
        sample += rng.sample(some, SAMPLE) if op.built_in and len(some) > SAMPLE else some
    return sample
